package simulate

import (
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/berth-scheduler/berth/pkg/internal/plugins/weightedspread"
	"github.com/berth-scheduler/berth/pkg/internal/spread"
	"github.com/berth-scheduler/berth/pkg/internal/spread/home"
)

// A split filters last, and turns a node down for its place alone. So once it has turned one down, a search that has a
// candidate passes over the rest of that place. It would otherwise filter most of a cluster for a pod that a small domain is due.

// rememberedRules bounds the memory of places.
const rememberedRules = 16

// places numbers the places of one rule, by the position of their nodes in Shuffled. Zero is for a node not looked at yet.
type places struct {
	of      []int32
	numbers map[string]int32
}

// unadmitted stands for the nodes that are in no place, and need not be alike.
const unadmitted = -1

// turnedDown is the places that a split has turned down in one search. Its methods do nothing on nil.
type turnedDown struct {
	*places
	rule *spread.Rule
	has  map[int32]bool
}

// newTurnedDown returns nil unless a split is searching a sample of Shuffled. Beside a home, nodes also differ by their age.
func (s *Simulator) newTurnedDown(c *cycle) *turnedDown {
	if len(s.Nodes()) <= sampleSize || len(c.narrowed) > 0 || home.Of(c.pod).Key != "" {
		return nil
	}
	group, _ := s.Resolver.GroupOf(c.pod)
	if group == nil {
		return nil
	}
	if s.placesVersion != s.NodesVersion() || len(s.places) > rememberedRules {
		s.places, s.placesVersion = map[string]*places{}, s.NodesVersion()
	}
	if s.places[group.Rule.Identity] == nil {
		s.places[group.Rule.Identity] = &places{make([]int32, len(s.Nodes())), map[string]int32{}}
	}
	return &turnedDown{s.places[group.Rule.Identity], group.Rule, map[int32]bool{}}
}

func (t *turnedDown) number(position int, node fwk.NodeInfo) int32 {
	if t.of[position] == 0 {
		t.of[position] = unadmitted
		if place, ok := t.rule.PlaceOf(node.Node()); ok {
			if t.numbers[place] == 0 {
				t.numbers[place] = int32(len(t.numbers) + 1)
			}
			t.of[position] = t.numbers[place]
		}
	}
	return t.of[position]
}

func (t *turnedDown) note(position int, node fwk.NodeInfo, obstacle Obstacle) {
	if t != nil && obstacle.Plugin == weightedspread.Name && t.number(position, node) != unadmitted {
		t.has[t.of[position]] = true
	}
}

func (t *turnedDown) covers(position int, node fwk.NodeInfo) bool {
	return t != nil && len(t.has) > 0 && t.has[t.number(position, node)]
}
