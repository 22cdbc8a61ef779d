package hub

import (
	"cmp"
	"encoding/json"
	"slices"

	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/berth-scheduler/berth/pkg/apis"
	"github.com/berth-scheduler/berth/pkg/internal/kube/karmada"
	"github.com/berth-scheduler/berth/pkg/internal/kube/workload"
	"github.com/berth-scheduler/berth/pkg/internal/move/decision"
	"github.com/berth-scheduler/berth/pkg/internal/spread"
	"github.com/berth-scheduler/berth/pkg/internal/spread/clusters"
)

const kindBudget = "PodDisruptionBudget"

// budgetChanged files a budget, and queues the workloads that it guards or did.
func (h *Hub) budgetChanged(before, after *policyv1.PodDisruptionBudget) {
	if before != nil && after != nil && before.UID == after.UID && before.Generation == after.Generation {
		return
	}
	g := decision.GuardOf(cmp.Or(after, before))
	h.mu.Lock()
	others := slices.DeleteFunc(slices.Clone(h.guards[g.Namespace]), func(other decision.Guard) bool { return other.Name == g.Name })
	if h.guards[g.Namespace] = others; after != nil {
		h.guards[g.Namespace] = append(others, g)
	} else if len(others) == 0 {
		delete(h.guards, g.Namespace)
	}
	h.mu.Unlock()
	for _, w := range h.guardedBy(g) {
		h.enqueueKnown(keyOf(w))
	}
}

// guardsOf returns the budgets of a workload's pods. For one that is gone it returns all that may have been.
func (h *Hub) guardsOf(key clusters.Key) []decision.Guard {
	h.mu.Lock()
	all := h.guards[key.Namespace]
	h.mu.Unlock()
	object := h.object(key)
	if object == nil {
		return all
	}
	var guards []decision.Guard
	if w, builtIn := workload.Of(object); builtIn {
		for _, g := range all {
			if g.Guards(w) {
				guards = append(guards, g)
			}
		}
	}
	return guards
}

func (h *Hub) enqueueGuards(key clusters.Key) {
	for _, g := range h.guardsOf(key) {
		h.queue.Add(clusters.Key{Kind: kindBudget, Namespace: g.Namespace, Name: g.Name})
	}
}

// guardedBy returns the workloads whose pods a budget selects, in order.
func (h *Hub) guardedBy(g decision.Guard) (guarded []workload.Workload) {
	h.each(g.Namespace, func(_ clusters.Key, object workload.Object) {
		if w, builtIn := workload.Of(object); builtIn && g.Guards(w) {
			guarded = append(guarded, w)
		}
	})
	slices.SortFunc(guarded, func(a, b workload.Workload) int { return cmp.Compare(a.String(), b.String()) })
	return guarded
}

func keyOf(w workload.Workload) clusters.Key {
	return clusters.Key{Kind: w.Kind, Namespace: w.GetNamespace(), Name: w.GetName()}
}

// followGuarded gives a budget that no rule selects the rule of a workload that it guards.
func (h *Hub) followGuarded(s *subject, namespace labels.Set) {
	for _, w := range s.guarded {
		if s.choice.Rule == nil && s.invalid == nil && clusters.Divided(w) && !spread.StaysOnHub(s.Kind, s.object) {
			choice, err := h.rules.Choose(w.Kind, w.Object, namespace)
			s.choice.Rule, s.invalid = choice.Rule, err
		}
	}
}

// budgetsOf returns a workload's budgets. The caller holds Hub.deciding.
func (h *Hub) budgetsOf(key clusters.Key, members []clusters.Member) (budgets []decision.Budget) {
	for _, g := range h.guardsOf(key) {
		budget, _ := h.count(g.PodDisruptionBudget, h.guardedBy(g), key, members)
		budgets = append(budgets, budget)
	}
	return budgets
}

// count adds up the workloads of a budget, and reports whether that is to be divided. Pods that every member has all of keep the whole budget there.
func (h *Hub) count(budget *policyv1.PodDisruptionBudget, guarded []workload.Workload, subject clusters.Key, members []clusters.Member) (b decision.Budget, divided bool) {
	b.PodDisruptionBudget = budget
	for _, w := range guarded {
		binding := cached[*karmada.ResourceBinding](h.bindings, w.GetNamespace(), karmada.BindingName(w.Kind, w.GetName()))
		if binding == nil || clusters.BindingFault(binding) != nil {
			continue
		}
		counts := clusters.CountsOf(binding.Spec.Clusters)
		h.mu.Lock()
		if e := h.entries[keyOf(w)]; e != nil && e.decided != nil { // The cache may not show the last decision yet.
			counts = e.decided
		}
		h.mu.Unlock()
		b.Add(w.Object, binding, counts, members, keyOf(w) == subject)
		divided = divided || binding.Spec.SchedulerName == apis.SchedulerName
	}
	return b, divided && !slices.ContainsFunc(guarded, func(w workload.Workload) bool { return !clusters.Divided(w) })
}

// divideBudget decides a budget's members, and each one's part of it. The caller holds Hub.deciding.
func (h *Hub) divideBudget(s *subject, object *policyv1.PodDisruptionBudget) decision.Decision {
	members := h.membersFor(s)
	budget, divided := h.count(object, s.guarded, clusters.Key{}, members)
	d := h.distribute(s, budget.Given)
	former := decision.StateOf(s.binding.Annotations[apis.AnnotationSplitState]).Floors
	if s.rule == nil && s.invalid == nil { // Its pods stay where they are, and so do its parts.
		d.State.Floors = former
		return d
	} else if !divided {
		return d
	}
	shown := map[string]decision.Guarded{}
	for _, m := range members {
		if _, has := d.Counts[m.Name]; !has {
			continue
		}
		var g decision.Guarded
		var status policyv1.PodDisruptionBudgetStatus
		if item := s.binding.StatusIn(m.Name); item.Status != nil && json.Unmarshal(item.Status.Raw, &status) == nil && status.ExpectedPods > 0 {
			g.Floor, g.Down = int(status.DesiredHealthy), max(budget.Given[m.Name]-int(status.CurrentHealthy), 0)
		}
		if m.Closed.Is(clusters.Lost) {
			g.Down = budget.Given[m.Name]
		} else if cluster := h.members[m.Name]; cluster != nil && cluster.cache != nil {
			for _, w := range s.guarded {
				g.Draining += cluster.cache.Pods(keyOf(w), h.Clock.Now()).Draining
			}
		}
		shown[m.Name] = g
	}
	d.Now = h.Clock.Now()
	d.State.Floors = budget.Floors(shown, former, &d.Timer)
	return d
}
