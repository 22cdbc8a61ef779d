package spread

import (
	v1 "k8s.io/api/core/v1"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/berth-scheduler/berth/pkg/apis/config"
)

// Profile is what one scheduler profile splits pods with.
type Profile struct {
	Resolver *Resolver
	// Usable returns, within a scheduling cycle, a test for the nodes that the pod could use if they were empty.
	Usable func(klog.Logger, fwk.CycleState, *v1.Pod) func(*v1.Node) bool
	// Args is set by WeightedSpread, and so is nil if the profile disables it.
	Args *config.WeightedSpreadArgs
}
