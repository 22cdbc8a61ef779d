package weightedspread

import (
	"context"

	v1 "k8s.io/api/core/v1"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/berth-scheduler/berth/pkg/internal/upstream"
)

const scoreKey fwk.StateKey = "PreScore" + Name

type scoreState struct {
	*ranking
	// top is the best rank among the nodes being scored.
	top rank
}

func (s *scoreState) Clone() fwk.StateData { return s }

func (*plugin) PreScore(_ context.Context, state fwk.CycleState, _ *v1.Pod, nodes []fwk.NodeInfo) *fwk.Status {
	filtered, err := upstream.Read[*filterState](state, filterKey)
	if err != nil {
		return fwk.NewStatus(fwk.Skip)
	}
	s := &scoreState{ranking: filtered.ranking, top: rankNotSelected}
	for _, node := range nodes {
		s.top = min(s.top, s.of(node.Node()))
	}
	state.Write(scoreKey, s)
	return nil
}

// Score is all or nothing. The plugin outweighs all others together, so they choose within the best domain.
func (*plugin) Score(_ context.Context, state fwk.CycleState, _ *v1.Pod, node fwk.NodeInfo) (int64, *fwk.Status) {
	s, err := upstream.Read[*scoreState](state, scoreKey)
	if err != nil {
		return 0, fwk.AsStatus(err)
	}
	if s.of(node.Node()) == s.top {
		return fwk.MaxScore, nil
	}
	return fwk.MinScore, nil
}

func (*plugin) ScoreExtensions() fwk.ScoreExtensions { return nil }
