package upstream

import (
	v1 "k8s.io/api/core/v1"
	utilfeature "k8s.io/apiserver/pkg/util/feature"
	"k8s.io/component-helpers/resource"
	"k8s.io/kubernetes/pkg/features"
)

// IsResizing reports whether a pod is in a cycle only to preempt others for an in-place resize. It runs
// on its node already, so a plugin that chooses nodes must skip it, as upstream's do.
func IsResizing(pod *v1.Pod) bool {
	return resource.IsPodResizeDeferred(pod) && utilfeature.DefaultFeatureGate.Enabled(features.InPlacePodVerticalScalingSchedulerPreemption)
}
