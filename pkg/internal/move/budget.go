package move

import (
	v1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"
)

// budgetThat returns a budget which covers a pod and passes a test.
func (g *Group) budgetThat(test func(*policyv1.PodDisruptionBudget) bool, pod *v1.Pod) (Cause, bool) {
	for _, budget := range g.Budgets {
		if !test(budget) {
			continue
		}
		if selector, err := metav1.LabelSelectorAsSelector(budget.Spec.Selector); err == nil && selector.Matches(labels.Set(pod.Labels)) {
			return Cause{Kind: BudgetClosed, Subject: budget.Name}, true
		}
	}
	return Cause{}, false
}

// NeverAllows reads the owner's no from a budget's spec. The extra pod of a surge would open its status.
func NeverAllows(budget *policyv1.PodDisruptionBudget) bool {
	most, mostErr := intstr.GetScaledValueFromIntOrPercent(budget.Spec.MaxUnavailable, 100, true)
	least := budget.Spec.MinAvailable
	return (mostErr == nil && most == 0) || (least != nil && least.StrVal == "100%")
}

// isClosed spares the API server an eviction that it would refuse. The API server has the last word.
func isClosed(budget *policyv1.PodDisruptionBudget) bool {
	return budget.Status.DisruptionsAllowed < 1 || budget.Status.ObservedGeneration < budget.Generation || NeverAllows(budget)
}

// staysClosed reports whether a budget would be closed even with one more healthy pod.
func staysClosed(budget *policyv1.PodDisruptionBudget) bool {
	s := &budget.Status
	condition := meta.FindStatusCondition(s.Conditions, policyv1.DisruptionAllowedCondition)
	counted := s.ExpectedPods > 0 && s.ObservedGeneration >= budget.Generation && (condition == nil || condition.Reason != policyv1.SyncFailedReason)
	return isClosed(budget) && (!counted || s.CurrentHealthy < s.DesiredHealthy || NeverAllows(budget))
}

// budgetForbids asks the budgets as they will be when a pod that starts to move now is evicted.
func (g *Group) budgetForbids(pod *v1.Pod) (Cause, bool) {
	if g.Surges() {
		return g.budgetThat(staysClosed, pod)
	}
	return g.budgetThat(isClosed, pod)
}

// mayNotEvict is for the old pod of a surge.
func (d *decider) mayNotEvict(pod *v1.Pod) (Cause, bool) {
	if d.Before(d.Memory.Retry.Until) {
		return d.Memory.Retry.Cause, true
	}
	if !podutil.IsPodReady(pod) {
		return Cause{}, false // A budget may let it go though it allows no disruption, which only the API server can tell.
	}
	return d.budgetThat(isClosed, pod)
}
