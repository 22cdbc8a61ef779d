package simulate

import (
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-scheduler/berth/pkg/apis"
)

// Adopts reports whether a pod is the default scheduler's, and the webhook is asked to hand its replacement to Berth.
// It is safe for concurrent use.
func (s *Simulator) Adopts(pod *v1.Pod) bool {
	return isStock(pod) && !s.Config.Serves(v1.DefaultSchedulerName) && s.underWebhook(pod)
}

// Splits reports whether a pod counts as Berth's in a split. It is safe for concurrent use.
func (s *Simulator) Splits(pod *v1.Pod) bool {
	return s.Config.Serves(pod.Spec.SchedulerName) || s.Adopts(pod)
}

// CouldSplit reports whether a pod counts as Berth's, or would once its namespace was handed to Berth.
func (s *Simulator) CouldSplit(pod *v1.Pod) bool {
	return s.Config.Serves(pod.Spec.SchedulerName) || (isStock(pod) && s.openToWebhook(pod))
}

func isStock(pod *v1.Pod) bool {
	return pod.Spec.SchedulerName == "" || pod.Spec.SchedulerName == v1.DefaultSchedulerName
}

// underWebhook reports whether the route /schedule is asked to act on pods like this one.
func (s *Simulator) underWebhook(pod *v1.Pod) bool {
	return s.Resolver.Namespace(pod.Namespace).Labels[apis.LabelSchedule] == "enabled" && s.openToWebhook(pod)
}

// openToWebhook reports whether it would be if the pod's namespace had the label.
func (s *Simulator) openToWebhook(pod *v1.Pod) bool {
	if pod.Namespace == metav1.NamespaceSystem || pod.Namespace == s.BerthNamespace {
		return false
	}
	owner, known := s.Resolver.WorkloadOf(pod).Object.(metav1.Object)
	return pod.Labels[apis.LabelSchedule] != "disabled" && (!known || owner.GetLabels()[apis.LabelSchedule] != "disabled")
}
