package autoscale

import (
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-scheduler/berth/pkg/internal/spread"
	"github.com/berth-scheduler/berth/pkg/internal/spread/home"
)

// Cluster Autoscaler takes all of a pod's terms alike, so only a pin makes it grow the right pool. A pin cannot be
// taken back. So a pod whose pool cannot grow is deleted, and its group's next pods for that home are not pinned.

const (
	// spillFor is how long they are not. Cluster Autoscaler first tries a pool that has failed again after five minutes.
	spillFor = 10 * time.Minute
	// rememberedPools bounds the memory of that.
	rememberedPools = 4096
)

// pool is the nodes of one home, as far as they would do for one group.
type pool struct {
	group spread.GroupKey
	home  home.Home
}

// waitsForScaleUp reports whether a new pod, which is not counted yet, is to be pinned to its home in domain d.
func (a *assignment) waitsForScaleUp(pod *v1.Pod, group *spread.Group, homes *counted, d int, h home.Home) bool {
	// Beside Karpenter, Cluster Autoscaler would refuse the pods that Karpenter is buying for.
	if !group.Autoscalers.ClusterAutoscaler || group.Autoscalers.Karpenter {
		return false
	}
	// Behind another gate, a pod would use its time up before the autoscaler has seen it.
	if !spread.IsRemade(pod) || inheritsHome(a.Resolver.WorkloadOf(pod)) || len(pod.Spec.SchedulingGates) > 1 {
		return false
	}
	// A workload must not wait with all its pods for one domain, while another has room.
	if homes.InDomains[d] == 0 && homes.layout.Target(homes.size, homes.InDomains)[d] >= homes.size {
		return false
	}
	_, spills := a.full.Get(pool{group.Key, h})
	return !spills
}

// givesUp reports whether a pinned pod, whose split may spill, has waited enough.
func (a *assignment) givesUp(pod *v1.Pod, group *spread.Group, waited time.Duration) bool {
	if waited < pinTimeout && (home.PinOf(pod) != home.ForScaleUp || !a.Refused(pod)) {
		return false
	}
	a.full.Add(pool{group.Key, home.Of(pod)}, nil, spillFor)
	return true
}
