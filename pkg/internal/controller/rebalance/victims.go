package rebalance

import (
	"cmp"
	"math"
	"slices"

	v1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"
	"k8s.io/utils/ptr"

	"github.com/berth-scheduler/berth/pkg/apis/v1alpha1"
	"github.com/berth-scheduler/berth/pkg/internal/spread"
)

// outside stands for the nodes of no domain.
const outside = -1

// maxTries bounds the dry runs for one move. Pods of a ReplicaSet differ only in where they are.
const maxTries = 4

// victim is a pod that might be moved, and the domain it is in.
type victim struct {
	pod    *v1.Pod
	domain int
}

// surplus returns the domains that hold too many pods, the one with the highest slot first.
func (g *group) surplus() []int {
	var domains []int
	unswapped := g.Layout.Counts(g.Size())
	for d, count := range g.Actual {
		if count > g.Target[d] && count > unswapped[d] {
			domains = append(domains, d)
		}
	}
	lastSlot := func(d int) int {
		if slot, ok := g.Layout.Slot(d, g.Actual[d]-1); ok {
			return slot
		}
		return math.MaxInt
	}
	slices.SortFunc(domains, func(a, b int) int { return cmp.Compare(lastSlot(b), lastSlot(a)) })
	if len(g.Outside) > 0 {
		domains = slices.Insert(domains, 0, outside)
	}
	return domains
}

func (g *group) podsIn(domain int) []*v1.Pod {
	if domain == outside {
		return g.Outside
	}
	return g.Placed[domain]
}

// victims returns the pods to try, in order: one from each surplus domain, then another from each.
func (p *pass) victims(g *group) []victim {
	ready := countReady(g.Pods)
	mayLoseReady := ready > 1 && g.unavailable() < g.Rule.MaxUnavailable
	if g.unplaced() >= g.Rule.MaxUnavailable {
		return nil
	}
	var first, second []victim
	for _, d := range g.surplus() {
		pods := slices.DeleteFunc(slices.Clone(g.podsIn(d)), func(pod *v1.Pod) bool {
			return !p.movable(pod) || (podutil.IsPodReady(pod) && !mayLoseReady)
		})
		if len(pods) == 0 {
			continue
		}
		best := slices.MinFunc(pods, evictionOrder)
		first = append(first, victim{best, d})
		if elsewhere := slices.DeleteFunc(pods, func(pod *v1.Pod) bool { return pod.Spec.NodeName == best.Spec.NodeName }); len(elsewhere) > 0 {
			second = append(second, victim{slices.MinFunc(elsewhere, evictionOrder), d})
		}
		if len(first) == maxTries {
			break
		}
	}
	return append(first, second...)[:min(len(first)+len(second), maxTries)]
}

// evictionOrder takes pods that serve nobody first, and then the highest number, which leaves least to renumber.
func evictionOrder(a, b *v1.Pod) int {
	rank := func(pod *v1.Pod) int {
		if !podutil.IsPodReady(pod) {
			return math.MaxInt
		}
		return cmp.Or(int(spread.NumberOf(pod)), math.MaxInt-1)
	}
	return cmp.Or(cmp.Compare(rank(b), rank(a)), cmp.Compare(a.Name, b.Name))
}

func countReady(pods []*v1.Pod) int {
	ready := 0
	for _, pod := range pods {
		if podutil.IsPodReady(pod) {
			ready++
		}
	}
	return ready
}

func (g *group) unavailable() int {
	return len(g.Pods) + g.Uncreated() - countReady(g.Pods)
}

func (p *pass) movable(pod *v1.Pod) bool {
	node := p.topology.Node(pod.Spec.NodeName)
	karpenter, marked := pod.Annotations["karpenter.sh/do-not-disrupt"] // It may also hold a duration.
	return p.splits(pod) && node != nil && !node.Spec.Unschedulable && !optedOut(pod.Annotations) &&
		(!marked || karpenter == "false") && pod.Annotations["karpenter.sh/do-not-evict"] != "true" &&
		pod.Annotations["cluster-autoscaler.kubernetes.io/safe-to-evict"] != "false"
}

func isUnschedulable(pod *v1.Pod) bool {
	_, condition := podutil.GetPodCondition(&pod.Status, v1.PodScheduled)
	return condition != nil && condition.Reason == v1.PodReasonUnschedulable
}

// whyNoVictim returns the reason for a group that is off target and has no pod to move now.
func (p *pass) whyNoVictim(g *group) string {
	surplus := g.surplus()
	switch {
	case slices.ContainsFunc(g.Pending, isUnschedulable):
		return v1alpha1.ReasonNoRoom
	case len(surplus) > 0 && !slices.ContainsFunc(surplus, func(d int) bool { return slices.ContainsFunc(g.podsIn(d), p.movable) }):
		return v1alpha1.ReasonNotMovable
	case g.unavailable() <= 0:
		return v1alpha1.ReasonNotMovable // The surplus is the last ready pod.
	case g.reason == v1alpha1.ReasonRebalancing:
		return g.reason
	}
	return v1alpha1.ReasonPodsUnavailable
}

// budgetForbids spares the API server an eviction that it would refuse. The API server has the last word.
func (p *pass) budgetForbids(pod *v1.Pod) bool {
	budgets, _ := p.informers.Policy().V1().PodDisruptionBudgets().Lister().PodDisruptionBudgets(pod.Namespace).List(labels.Everything())
	for _, budget := range budgets {
		selector, err := metav1.LabelSelectorAsSelector(budget.Spec.Selector)
		if err != nil || !selector.Matches(labels.Set(pod.Labels)) {
			continue
		}
		status, forbids := budget.Status, budget.Status.DisruptionsAllowed < 1
		if !podutil.IsPodReady(pod) {
			forbids = status.CurrentHealthy < status.DesiredHealthy && ptr.Deref(budget.Spec.UnhealthyPodEvictionPolicy, "") != policyv1.AlwaysAllow
		}
		if forbids || status.ObservedGeneration < budget.Generation {
			return true
		}
	}
	return false
}
