package weightedspread

import (
	"context"

	v1 "k8s.io/api/core/v1"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/berth-scheduler/berth/pkg/internal/upstream"
)

const scoreKey fwk.StateKey = "PreScore" + Name

type scoreState struct {
	*filterState
	// top is the best rank among the nodes being scored.
	top rank
}

func (s *scoreState) Clone() fwk.StateData { return s }

func (s *filterState) rankOf(node *v1.Node) rank {
	return s.zones.refine(s.of(node), node)
}

func (*plugin) PreScore(_ context.Context, state fwk.CycleState, _ *v1.Pod, nodes []fwk.NodeInfo) *fwk.Status {
	filtered, err := upstream.Read[*filterState](state, filterKey)
	if err != nil {
		return fwk.NewStatus(fwk.Skip)
	}
	s := &scoreState{filterState: filtered, top: rankNotSelected}
	for _, node := range nodes {
		s.top = min(s.top, s.rankOf(node.Node()))
	}
	state.Write(scoreKey, s)
	return nil
}

// Score is all or nothing. The plugin outweighs all others together, so they choose within the best domain, or its best zone.
func (*plugin) Score(_ context.Context, state fwk.CycleState, _ *v1.Pod, node fwk.NodeInfo) (int64, *fwk.Status) {
	s, err := upstream.Read[*scoreState](state, scoreKey)
	if err != nil {
		return 0, fwk.AsStatus(err)
	}
	if s.rankOf(node.Node()) == s.top {
		return fwk.MaxScore, nil
	}
	return fwk.MinScore, nil
}

func (*plugin) ScoreExtensions() fwk.ScoreExtensions { return nil }
