package simulate

import (
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	corehelpers "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/klog/v2"

	"github.com/berth-scheduler/berth/pkg/apis"
	"github.com/berth-scheduler/berth/pkg/internal/image"
	"github.com/berth-scheduler/berth/pkg/internal/image/platform"
	"github.com/berth-scheduler/berth/pkg/internal/spread"
)

// Admitted returns a shallow copy of a pod, with the tolerations that the webhook would give one like it now. A pod that
// runs may be older than its rule, and it is its replacement that has to find a node. It is safe for concurrent use.
func (s *Simulator) Admitted(pod *v1.Pod, images image.Images) *v1.Pod {
	admitted := *pod
	s.admissionOf(pod, images, s.tolerates(pod)).Tolerate(&admitted)
	return &admitted
}

// AdmittedElsewhere is Admitted for the model of a pod in Berth's own namespace, which the admission plugins of the
// team's namespace never judge. Of a team's own policy it gets only the tolerations that a real pod has been allowed.
func (s *Simulator) AdmittedElsewhere(pod *v1.Pod, images image.Images) *v1.Pod {
	admitted, a := *pod, s.admissionOf(pod, images, s.tolerates(pod))
	if a.Rule != nil && a.Rule.IsNamespaced() {
		allowed := *a.Rule
		allowed.Tolerations = nil
		for _, t := range a.Rule.Tolerations {
			if spread.Matches(pod.Spec.Tolerations, t) {
				allowed.Tolerations = append(allowed.Tolerations, t)
			}
		}
		a.Rule = &allowed
	}
	a.Tolerate(&admitted)
	return &admitted
}

// Usable returns a test for the nodes that the next pod like this one could use if they were empty and large enough.
func (s *Simulator) Usable(logger klog.Logger, pod *v1.Pod, images image.Images) func(*v1.Node) bool {
	return s.Checks(pod).Usable(logger, s.Admitted(pod, images), images)
}

// Withheld says why the webhook would not give a pod a toleration that its rule has, and that some node's taint calls for.
// It is empty if there is none.
func (s *Simulator) Withheld(logger klog.Logger, pod *v1.Pod, imagesOf func() image.Images) string {
	wished, a := *pod, s.admissionOf(pod, nil, true)
	a.Fits = func(node platform.Node) bool { return imagesOf().Fit(node) }
	withheld, why := a.Tolerate(&wished), "the namespace's tolerationsWhitelist does not allow it"
	if !s.tolerates(pod) {
		withheld, why = spread.AddedTolerations(&wished), "the webhook adds it only where "+apis.LabelSchedule+" is enabled"
	}
	if len(withheld) == 0 {
		return ""
	}
	for _, node := range s.Nodes() {
		for _, taint := range node.Node().Spec.Taints {
			if corehelpers.TolerationsTolerateTaint(logger, withheld, &taint, false) {
				return fmt.Sprintf("its new pods lack a toleration of %s that %s needs, since %s", taint.ToString(), a.Rule, why)
			}
		}
	}
	return ""
}

func (s *Simulator) admissionOf(pod *v1.Pod, images image.Images, acts bool) spread.Admission {
	a := spread.Admission{Namespace: s.Resolver.Namespace(pod.Namespace), SpotTaints: s.Resolver.SpotTaints(), Fits: images.Fit}
	if acts {
		if group, _ := s.Resolver.GroupOf(pod); group != nil {
			a.Rule = group.Rule
		}
	}
	return a
}

// tolerates reports whether the webhook is asked to give a pod the tolerations of its rule.
func (s *Simulator) tolerates(pod *v1.Pod) bool {
	return (isStock(pod) || s.Config.Serves(pod.Spec.SchedulerName)) && s.profileOf(pod).spread.Args != nil && s.underWebhook(pod)
}

// RecordOwners makes known what an expansion has created, so that its model has its rule. It is only for a simulator from Open.
func (s *Simulator) RecordOwners(created []runtime.Object) (err error) {
	for _, obj := range created {
		switch obj.(type) {
		case *appsv1.ReplicaSet:
			err = s.factory.Apps().V1().ReplicaSets().Informer().GetStore().Add(obj)
		case *batchv1.Job:
			err = s.factory.Batch().V1().Jobs().Informer().GetStore().Add(obj)
		}
		if err != nil {
			break
		}
	}
	return err
}
