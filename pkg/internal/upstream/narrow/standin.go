package narrow

import (
	"context"
	"slices"

	v1 "k8s.io/api/core/v1"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/names"

	"github.com/berth-scheduler/berth/pkg/internal/upstream"
	"github.com/berth-scheduler/berth/pkg/internal/upstream/shortlist"
)

// The stand-ins' names in a configuration.
var (
	InterPodAffinity  = upstream.StandInFor(names.InterPodAffinity)
	PodTopologySpread = upstream.StandInFor(names.PodTopologySpread)
)

// scanner is what a stand-in takes over of upstream's plugin. That includes its name, so that a Skip
// reaches the profile's instance, and metrics and statuses name the plugin that people know.
type scanner interface {
	fwk.PreFilterPlugin
	fwk.PreScorePlugin
	fwk.SignPlugin
}

type standIn struct {
	scanner
	blinkers *blinkers
	index    *Index
	// cut makes a pod's excerpt. It returns nil for a pod that cannot be read, of which upstream will say what is wrong.
	cut func(state fwk.CycleState, pod *v1.Pod) (*excerpt, error)
	// complete may add nodes that matter though none of their pods does.
	complete func(ctx context.Context, pod *v1.Pod, e *excerpt, all []fwk.NodeInfo) []fwk.NodeInfo
}

// EventsToRegister returns none: the profile's instance has them.
func (*standIn) EventsToRegister(context.Context) ([]fwk.ClusterEventWithHint, error) {
	return nil, nil
}

func (s *standIn) key() fwk.StateKey { return fwk.StateKey(upstream.StandInFor(s.Name())) }

func (s *standIn) PreFilter(ctx context.Context, state fwk.CycleState, pod *v1.Pod, nodes []fwk.NodeInfo) (*fwk.PreFilterResult, *fwk.Status) {
	e, err := s.cut(state, pod)
	if err != nil {
		return nil, fwk.AsStatus(err)
	}
	s.blinkers.shown = nodes
	if e != nil {
		state.Write(s.key(), e)
		survey := shortlist.SurveyOf(state)
		survey.Follow(s.index.Table())
		survey.Relate(s.Name(), e.relation)
		s.blinkers.shown = s.complete(ctx, pod, e, nodes)
	}
	return s.scanner.PreFilter(ctx, state, pod, s.blinkers.shown)
}

func (s *standIn) PreScore(ctx context.Context, state fwk.CycleState, pod *v1.Pod, candidates []fwk.NodeInfo) *fwk.Status {
	if len(candidates) == 0 {
		return fwk.NewStatus(fwk.Skip)
	}
	e, err := upstream.Read[*excerpt](state, s.key())
	if err != nil { // PreFilter is disabled.
		if e, err = s.cut(state, pod); err != nil {
			return fwk.AsStatus(err)
		}
	}
	// PodTopologySpread skips on a cluster with no nodes.
	s.blinkers.shown = []fwk.NodeInfo{&nodeExcerpt{NodeInfo: candidates[0]}}
	if e != nil && len(e.nodes) > 0 {
		s.blinkers.shown = e.nodes
	}
	// It only counts the candidates, and their domains.
	if size := shortlist.SampleSize(state, candidates); s.Name() == names.PodTopologySpread && len(pod.Spec.TopologySpreadConstraints) > 0 {
		candidates = slices.Repeat(candidates, 1+size/len(candidates))[:size]
	}
	return s.scanner.PreScore(ctx, state, pod, candidates)
}
