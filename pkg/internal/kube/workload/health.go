package workload

import (
	"slices"

	v1 "k8s.io/api/core/v1"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"
)

// Failing reports whether one of a pod's containers has crashed, or cannot be pulled or created.
func Failing(pod *v1.Pod) bool {
	return slices.ContainsFunc(slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses), func(c v1.ContainerStatus) bool {
		waiting := c.State.Waiting
		return (c.RestartCount > 0 && !c.Ready) || (waiting != nil && !slices.Contains([]string{"", "ContainerCreating", "PodInitializing"}, waiting.Reason))
	})
}

// Unschedulable returns the scheduler's refusal of a pod, or nil.
func Unschedulable(pod *v1.Pod) *v1.PodCondition {
	if _, scheduled := podutil.GetPodCondition(&pod.Status, v1.PodScheduled); scheduled != nil && scheduled.Reason == v1.PodReasonUnschedulable {
		return scheduled
	}
	return nil
}
