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
	if after != nil {
		h.guards.putBudget(keyOfBudget(g), &g)
	} else {
		h.guards.putBudget(keyOfBudget(g), nil)
	}
	for _, w := range h.guardedBy(g) {
		h.enqueueKnown(keyOf(w))
	}
}

// workloadChanged files a workload whose pods have other labels now, and queues the budgets that guard it or did.
func (h *Hub) workloadChanged(before, after workload.Object) {
	if h.guards.putWorkload(before, after) {
		h.enqueueGuards(before)
		h.enqueueGuards(after)
	}
}

// enqueueGuards takes any object, or nil.
func (h *Hub) enqueueGuards(object workload.Object) {
	for _, g := range h.guards.guardsOf(object) {
		h.queue.Add(keyOfBudget(g))
	}
}

// guardedBy returns the workloads whose pods a budget selects, in order. The index lags behind the store, so a decision names its own.
func (h *Hub) guardedBy(g decision.Guard, own ...clusters.Key) (guarded []workload.Workload) {
	keys := slices.Concat(h.guards.candidates(g), own)
	slices.SortFunc(keys, compareKeys)
	for _, key := range slices.Compact(keys) {
		if w, exists := workload.Of(h.object(key)); exists && g.Guards(w) {
			guarded = append(guarded, w)
		}
	}
	return guarded
}

func keyOf(w workload.Workload) clusters.Key {
	return clusters.Key{Kind: w.Kind, Namespace: w.GetNamespace(), Name: w.GetName()}
}

func keyOfBudget(g decision.Guard) clusters.Key {
	return clusters.Key{Kind: kindBudget, Namespace: g.Namespace, Name: g.Name}
}

// compareKeys orders the objects of one namespace.
func compareKeys(a, b clusters.Key) int {
	return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Name, b.Name))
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
	for _, g := range h.guards.guardsOf(h.object(key)) {
		budget, _ := h.count(g.PodDisruptionBudget, h.guardedBy(g, key), key, members)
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
