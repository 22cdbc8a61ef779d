package imagetrial

import (
	"context"
	"math"
	"slices"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/berth-scheduler/berth/pkg/internal/image"
	"github.com/berth-scheduler/berth/pkg/internal/image/evidence"
	"github.com/berth-scheduler/berth/pkg/internal/image/platform"
	"github.com/berth-scheduler/berth/pkg/internal/kube/workload"
	"github.com/berth-scheduler/berth/pkg/internal/upstream"
)

// rank orders platforms by how likely they are to run a pod. The lowest is best, and 0 is certain.
type rank int

// An untried platform's rank is the sum of those of these that hold.
const (
	notARM64 rank = 1 << iota
	notAMD64
	notRanBefore
	// untried counts once for each image.
	untried
	failed    rank = 1 << 20
	suspected rank = 1 << 21
	// unranked is for a node of a kind that has only just joined.
	unranked rank = 1 << 22
)

// ranking is one pod's view of the cluster's platforms. It does not change once made.
type ranking struct {
	images image.Images
	ranks  map[platform.Node]rank
	best   rank
}

// newRanking returns nil if no platform that is open is in doubt.
func newRanking(images image.Images, kinds []platform.Node, ranBefore []string) *ranking {
	r := &ranking{images: images, ranks: make(map[platform.Node]rank, len(kinds)), best: math.MaxInt}
	doubtful := false
	for _, kind := range kinds {
		if images.Fit(kind) {
			own := rankOf(images.Doubt(kind), evidence.PlatformOfKind(kind), ranBefore)
			r.ranks[kind], r.best, doubtful = own, min(r.best, own), doubtful || own > 0
		}
	}
	if !doubtful {
		return nil
	}
	return r
}

func rankOf(doubt image.Doubt, name string, ranBefore []string) rank {
	if doubt == (image.Doubt{}) {
		return 0
	}
	sum := untried * rank(doubt.Untried)
	for part, holds := range map[rank]bool{
		notARM64: name != "linux/arm64", notAMD64: name != "linux/amd64", notRanBefore: !slices.Contains(ranBefore, name),
		failed: doubt.Failed, suspected: doubt.Suspected,
	} {
		if holds {
			sum += part
		}
	}
	return sum
}

func (r *ranking) of(node *v1.Node) rank {
	if own, ok := r.ranks[platform.NodeOf(node)]; ok {
		return own
	}
	return unranked
}

// isFirstChoice reports whether a platform takes any number of pods although it is untried: nothing is better,
// and it is linux/amd64 or where the workload ran before.
func (r *ranking) isFirstChoice(own rank) bool {
	return own == r.best && own < failed && own&(notAMD64|notRanBefore) != notAMD64|notRanBefore
}

const scoreKey fwk.StateKey = "PreScore" + Name

type scoreState struct {
	*ranking
	// present holds the ranks of the nodes being scored, in order.
	present []rank
	// wish is how much the pod's preferences want a node, and bar the most that they want one of the best rank.
	wish func(fwk.NodeInfo) int64
	bar  int64
}

func (s *scoreState) Clone() fwk.StateData { return s }

func isOfJob(pod *v1.Pod) bool {
	ref := metav1.GetControllerOfNoCopy(pod)
	return ref != nil && ref.Kind == workload.Job
}

func preferredTerms(pod *v1.Pod) []v1.PreferredSchedulingTerm {
	if affinity := pod.Spec.Affinity; affinity != nil && affinity.NodeAffinity != nil {
		return affinity.NodeAffinity.PreferredDuringSchedulingIgnoredDuringExecution
	}
	return nil
}

func (p *plugin) PreScore(_ context.Context, state fwk.CycleState, pod *v1.Pod, nodes []fwk.NodeInfo) *fwk.Status {
	c, err := upstream.Read[*cycle](state, stateKey)
	if err != nil {
		return fwk.NewStatus(fwk.Skip)
	}
	terms, preference := preferredTerms(pod), p.checks.Checker.Preference(c.images, p.checks.Preferred(pod))
	if isOfJob(pod) { // It may have no retry to spend on a preference.
		terms, preference = nil, c.images.Locality()
	}
	affinity, err := nodeaffinity.NewPreferredSchedulingTerms(terms)
	if err != nil {
		return fwk.AsStatus(err)
	}
	s := &scoreState{ranking: c.ranking, wish: func(node fwk.NodeInfo) int64 {
		if preference == nil {
			return affinity.Score(node.Node())
		}
		return affinity.Score(node.Node()) + preference(node)
	}}
	for _, node := range nodes {
		if own := s.of(node.Node()); !slices.Contains(s.present, own) {
			s.present = append(s.present, own)
		}
	}
	slices.Sort(s.present)
	for _, node := range nodes {
		if s.of(node.Node()) == s.present[0] {
			s.bar = max(s.bar, s.wish(node))
		}
	}
	state.Write(scoreKey, s)
	return nil
}

// Score outweighs all plugins but WeightedSpread, so the others choose among the best platform's nodes, and any that
// the pod prefers to those. The second best still counts, for a split's domain that lacks the best.
func (*plugin) Score(_ context.Context, state fwk.CycleState, _ *v1.Pod, node fwk.NodeInfo) (int64, *fwk.Status) {
	s, err := upstream.Read[*scoreState](state, scoreKey)
	if err != nil {
		return 0, fwk.AsStatus(err)
	}
	own := s.of(node.Node())
	if own < suspected && s.wish(node) > s.bar {
		return fwk.MaxScore, nil
	}
	place, _ := slices.BinarySearch(s.present, own)
	return fwk.MaxScore >> place, nil
}

func (*plugin) ScoreExtensions() fwk.ScoreExtensions { return nil }
