package upstream

import (
	"context"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler"
	schedconfig "k8s.io/kubernetes/pkg/scheduler/apis/config"
	"k8s.io/kubernetes/pkg/scheduler/framework"
	"k8s.io/utils/ptr"

	"github.com/berth-scheduler/berth/pkg/internal/upstream/shortlist"
)

const firstTryKey fwk.StateKey = "berth.dev/first-try"

// FirstTry lets a PreFilter narrow the search for nodes, at no risk of stranding the pod.
type FirstTry struct {
	// Window returns the nodes to try, where there is no shortlist. With fewer feasible ones than Enough, the full search follows.
	Window func() sets.Set[string]
	Enough int
}

// Clone implements fwk.StateData.
func (t *FirstTry) Clone() fwk.StateData { return t }

// FirstTryOf returns the cycle's first try, or nil if this search is its last.
func FirstTryOf(state fwk.CycleState) *FirstTry {
	try, _ := Read[*FirstTry](state, firstTryKey)
	return try
}

// narrowed is a profile whose PreFilter leaves a shortlist, or else a window.
type narrowed struct {
	*shortlist.Search
	try *FirstTry
}

func (n narrowed) RunPreFilterPlugins(ctx context.Context, state fwk.CycleState, pod *v1.Pod) (*fwk.PreFilterResult, *fwk.Status, sets.Set[string]) {
	result, status, narrowers := n.Search.RunPreFilterPlugins(ctx, state, pod)
	if status.IsSuccess() && !n.Shortlisted() && n.try.Window != nil {
		result = result.Merge(&fwk.PreFilterResult{NodeNames: n.try.Window()})
	}
	return result, status, narrowers
}

// SearchTwice gives each cycle a first try, with a shortlist if there can be one, except where percentageOfNodesToScore asks for a sample of a certain size.
// If a plugin narrows that try and too few nodes will do, the full search follows in the same cycle. PreFilter cannot
// narrow by itself, since upstream has no way to widen a search again.
func SearchTwice(sched *scheduler.Scheduler, percentageOfNodesToScore int32, profiles []schedconfig.KubeSchedulerProfile) {
	search, shortlister := sched.SchedulePod, shortlist.New(profiles)
	sched.SchedulePod = func(ctx context.Context, f framework.Framework, state fwk.CycleState, pod *framework.QueuedPodInfo) (scheduler.ScheduleResult, error) {
		if ptr.Deref(f.PercentageOfNodesToScore(), percentageOfNodesToScore) != 0 || pod.Pod.Status.NominatedNodeName != "" || state.IsPodGroupSchedulingCycle() {
			return search(ctx, f, state, pod)
		}
		try := &FirstTry{}
		state.Write(firstTryKey, try)
		first := narrowed{shortlister.Search(f), try}
		result, err := search(ctx, first, state, pod)
		state.Delete(firstTryKey)
		if !first.Shortlisted() && try.Enough > 0 && (err != nil || result.FeasibleNodes < try.Enough) {
			result, err = search(ctx, f, state, pod)
		}
		shortlister.Record(result.SuggestedHost)
		return result, err
	}
}
