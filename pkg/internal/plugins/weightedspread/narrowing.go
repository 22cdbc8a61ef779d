package weightedspread

import (
	"math/rand/v2"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/berth-scheduler/berth/pkg/internal/kube/nodelabel"
	"github.com/berth-scheduler/berth/pkg/internal/upstream"
	"github.com/berth-scheduler/berth/pkg/internal/upstream/shortlist"
)

// windowSize is how many of the wanted domain's nodes a first try is offered. The scheduler scores 100 of them.
const windowSize = 200

// relate keeps a shortlist to the nodes of the wanted rank. It rules one out where labels that many nodes share do not decide the rank.
func (s *filterState) relate(survey *shortlist.Survey, domain int) {
	keys, wanted := nodelabel.Sources(s.group.Rule.Keys()...), s.ranks[domain]<<zoneBits
	goesByAge := s.homing != nil && s.homing.waitsFor > 0 && s.homing.domain != domain
	if !goesByAge && !slices.Contains(keys, v1.LabelHostname) {
		survey.Relate(Name, shortlist.Relation{TopologyKeys: keys, Wants: func(node *v1.Node) bool { return s.rankOf(node) <= wanted }})
	}
}

// offerWindow narrows a first try to some of the wanted nodes. Each pod gets another window, as it gets another sample.
func offerWindow(state fwk.CycleState, wanted []*v1.Node, clusterSize int) {
	try := upstream.FirstTryOf(state)
	if try == nil || len(wanted) == 0 || clusterSize <= windowSize {
		return
	}
	try.Enough = 1
	if len(wanted) > windowSize {
		try.Enough = enoughWanted
	}
	try.Window = func() sets.Set[string] {
		start := rand.IntN(len(wanted))
		names := make(sets.Set[string], min(len(wanted), windowSize))
		for i := range min(len(wanted), windowSize) {
			names.Insert(wanted[(start+i)%len(wanted)].Name)
		}
		return names
	}
}
