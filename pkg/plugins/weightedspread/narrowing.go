package weightedspread

import (
	"context"
	"math/rand/v2"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler"
	"k8s.io/kubernetes/pkg/scheduler/framework"
	"k8s.io/utils/ptr"

	"github.com/berth-scheduler/berth/pkg/internal/wiring"
)

const (
	narrowingKey fwk.StateKey = "Narrowing" + Name
	// windowSize is how many of the wanted domain's nodes a first try is offered. The scheduler scores 100 of them.
	windowSize = 200
)

// firstTry lets PreFilter narrow the search, and tells afterwards how many feasible nodes make the result stand.
type firstTry struct{ enough int }

func (t *firstTry) Clone() fwk.StateData { return t }

// SearchWantedDomainFirst saves a large cluster the filtering and scoring of nodes that cannot win. A split
// pod is first offered only nodes of its wanted domain. If too few of those will do, the full search follows
// in the same cycle. PreFilter cannot narrow by itself, since upstream has no way to widen a search again.
//
// It changes no pod's domain. It stands aside where percentageOfNodesToScore asks for a sample of a certain size.
func SearchWantedDomainFirst(sched *scheduler.Scheduler, percentageOfNodesToScore int32) {
	search := sched.SchedulePod
	sched.SchedulePod = func(ctx context.Context, f framework.Framework, state fwk.CycleState, pod *framework.QueuedPodInfo) (scheduler.ScheduleResult, error) {
		if ptr.Deref(f.PercentageOfNodesToScore(), percentageOfNodesToScore) != 0 || pod.Pod.Status.NominatedNodeName != "" || state.IsPodGroupSchedulingCycle() {
			return search(ctx, f, state, pod)
		}
		try := &firstTry{}
		state.Write(narrowingKey, try)
		result, err := search(ctx, f, state, pod)
		state.Delete(narrowingKey)
		if try.enough > 0 && (err != nil || result.FeasibleNodes < try.enough) {
			return search(ctx, f, state, pod)
		}
		return result, err
	}
}

// narrow returns the nodes for a first try, or nil for all. Each pod gets another window, as it gets another sample.
func narrow(state fwk.CycleState, wanted []*v1.Node, clusterSize int) *fwk.PreFilterResult {
	try, err := wiring.Read[*firstTry](state, narrowingKey)
	if err != nil || clusterSize <= windowSize {
		return nil
	}
	try.enough = 1
	if len(wanted) > windowSize {
		try.enough = enoughWanted
	}
	start := rand.IntN(len(wanted))
	names := make(sets.Set[string], min(len(wanted), windowSize))
	for i := range min(len(wanted), windowSize) {
		names.Insert(wanted[(start+i)%len(wanted)].Name)
	}
	return &fwk.PreFilterResult{NodeNames: names}
}
