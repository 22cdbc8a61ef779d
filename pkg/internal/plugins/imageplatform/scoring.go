package imageplatform

import (
	"context"

	v1 "k8s.io/api/core/v1"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/berth-scheduler/berth/pkg/internal/upstream"
)

const scoreKey fwk.StateKey = "PreScore" + Name

type scoreState func(fwk.NodeInfo) int64

func (s scoreState) Clone() fwk.StateData { return s }

func (p *plugin) PreScore(_ context.Context, state fwk.CycleState, pod *v1.Pod, _ []fwk.NodeInfo) *fwk.Status {
	images, _ := p.checks.Images(state, pod)
	score := p.checks.Checker.Preference(images, p.checks.Preferred(pod))
	if score == nil {
		return fwk.NewStatus(fwk.Skip)
	}
	state.Write(scoreKey, scoreState(score))
	return nil
}

func (*plugin) Score(_ context.Context, state fwk.CycleState, _ *v1.Pod, node fwk.NodeInfo) (int64, *fwk.Status) {
	score, err := upstream.Read[scoreState](state, scoreKey)
	if err != nil {
		return 0, fwk.AsStatus(err)
	}
	return score(node), nil
}

func (*plugin) ScoreExtensions() fwk.ScoreExtensions { return nil }
