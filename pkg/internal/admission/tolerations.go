package admission

import (
	"context"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-scheduler/berth/pkg/internal/image/platform"
	"github.com/berth-scheduler/berth/pkg/internal/spread"
)

// tolerate gives a new pod that Berth will split the tolerations of its rule. A caller that may be anyone learns nothing of policies.
func (s *server) tolerate(ctx context.Context, c *change, pod *v1.Pod) {
	if !c.fromAPIServer || !s.splits(pod.Spec.SchedulerName) {
		return
	}
	namespace := s.cluster.namespace(ctx, pod.Namespace)
	if namespace == nil {
		return
	}
	a := spread.Admission{Namespace: namespace, SpotTaints: s.nodes.spotTaints()}
	a.Rule = s.ruleFor(ctx, pod, namespace.Labels)
	a.Fits = func(node platform.Node) bool {
		images, _ := s.imagesOf(ctx, c.Workload, nil)
		return images.Fit(node)
	}
	for _, t := range a.Tolerate(pod) {
		c.warn("the namespace's tolerationsWhitelist does not allow the toleration of %q that %s needs, so it was left out", t.Key, a.Rule)
	}
}

// ruleFor returns the rule that will split a new pod, or nil. It takes the labels of its namespace.
func (s *server) ruleFor(ctx context.Context, pod *v1.Pod, labels map[string]string) *spread.Rule {
	return s.policies.RuleFor(pod, labels, func(namespace string, ref *metav1.OwnerReference) metav1.Object {
		return s.cluster.owner(ctx, namespace, ref)
	})
}

// keepTolerations lets the file of a pod be applied again, which would otherwise take tolerations away and be refused.
func keepTolerations(old, pod *v1.Pod) {
	added := spread.AddedTolerations(old)
	for _, t := range old.Spec.Tolerations {
		if spread.Matches(added, t) && !spread.Matches(pod.Spec.Tolerations, t) {
			pod.Spec.Tolerations = append(pod.Spec.Tolerations, t)
		}
	}
}
