package upstream

import (
	"context"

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
	// Enough is set by a plugin that narrows. With fewer feasible nodes than this, the full search follows.
	Enough int
}

// Clone implements fwk.StateData.
func (t *FirstTry) Clone() fwk.StateData { return t }

// FirstTryOf returns the cycle's first try, or nil if this search is its last.
func FirstTryOf(state fwk.CycleState) *FirstTry {
	try, _ := Read[*FirstTry](state, firstTryKey)
	return try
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
		first := shortlister.Search(f)
		result, err := search(ctx, first, state, pod)
		state.Delete(firstTryKey)
		if !first.Shortlisted() && try.Enough > 0 && (err != nil || result.FeasibleNodes < try.Enough) {
			result, err = search(ctx, f, state, pod)
		}
		shortlister.Record(result.SuggestedHost)
		return result, err
	}
}
