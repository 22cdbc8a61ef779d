package hub

import (
	"slices"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-scheduler/berth/pkg/internal/kube/workload"
	"github.com/berth-scheduler/berth/pkg/internal/move/decision"
	f "github.com/berth-scheduler/berth/pkg/internal/test/fixture"
)

func budgetOf(name, selector string) *policyv1.PodDisruptionBudget {
	budget := f.With(&policyv1.PodDisruptionBudget{}, "spec: {selector: "+selector+"}")
	budget.Namespace, budget.Name = f.Deployment(name, 1, f.Multi).Namespace, name
	return budget
}

func TestTheIndexPairsWhatTheSelectorsDo(t *testing.T) {
	h := watching(t)
	budgets := []*policyv1.PodDisruptionBudget{
		budgetOf("all", "{}"), budgetOf("none", "null"), budgetOf("web", "{matchLabels: {app: web}}"),
		budgetOf("both", "{matchLabels: {app: web, tier: front}}"),
		budgetOf("either", "{matchExpressions: [{key: app, operator: In, values: [web, db, web]}]}"),
		budgetOf("other", "{matchExpressions: [{key: app, operator: NotIn, values: [web]}]}"),
		budgetOf("invalid", "{matchExpressions: [{key: app, operator: Near}]}"),
	}
	deployments := []*appsv1.Deployment{f.Deployment("web", 1, f.Multi), f.Deployment("db", 1, f.Multi), f.Deployment("front", 1, f.Multi), f.Deployment("web", 1, f.Multi)}
	deployments[2].Spec.Template.Labels, deployments[3].Namespace = map[string]string{"app": "web", "tier": "front"}, "elsewhere"
	for _, budget := range budgets {
		h.budgetChanged(nil, budget)
	}
	for _, d := range deployments {
		h.add(t, d)
	}
	for _, budget := range budgets {
		for _, d := range deployments {
			g, times := decision.GuardOf(budget), 0
			w, _ := workload.Of(d)
			for _, guarded := range h.guardedBy(g) {
				if guarded.Object == w.Object {
					times++
				}
			}
			listed := slices.ContainsFunc(h.guards.guardsOf(d), func(g decision.Guard) bool { return g.Name == budget.Name })
			if want := g.Guards(w); times > 1 || (times == 1) != want || listed != want {
				t.Errorf("%s and %s in %s: guarded %d times and listed %t, want %t", budget.Name, d.Name, d.Namespace, times, listed, want)
			}
		}
	}
	for _, budget := range budgets {
		h.budgetChanged(budget, nil)
	}
	for _, d := range deployments {
		h.workloadChanged(d, nil)
	}
	if x := h.guards; len(x.budgets)+len(x.workloads)+len(x.filed) > 0 {
		t.Errorf("left %v, %v and %v", x.budgets, x.workloads, x.filed)
	}
}

func TestADeletedWorkloadQueuesOnlyItsOwnBudget(t *testing.T) {
	h, web := watching(t), f.Deployment("web", 1, f.Multi)
	h.add(t, web)
	h.budgetChanged(nil, budgetOf("web", "{matchLabels: {app: web}}"))
	h.budgetChanged(nil, budgetOf("db", "{matchLabels: {app: db}}"))
	h.workloadChanged(web, nil)
	if h.queue.Len() != 1 {
		t.Fatalf("queued %d budgets", h.queue.Len())
	}
	if key, _ := h.queue.Get(); key.Name != "web" {
		t.Errorf("queued %v", key)
	}
}

func TestABudgetCountsTheWorkloadThatIsDecidedBeforeTheIndexHasIt(t *testing.T) {
	h, d := watching(t), f.Deployment("web", 2, f.Multi)
	f.Must(t, h.kinds[workload.Deployment].informer.GetStore().Add(d))
	w, _ := workload.Of(d)
	g := decision.GuardOf(&policyv1.PodDisruptionBudget{
		ObjectMeta: d.ObjectMeta, Spec: policyv1.PodDisruptionBudgetSpec{Selector: &metav1.LabelSelector{MatchLabels: d.Spec.Template.Labels}},
	})
	early := h.guardedBy(g, keyOf(w))
	if h.workloadChanged(nil, d); len(early) != 1 || len(h.guardedBy(g, keyOf(w))) != 1 {
		t.Errorf("it guards %v, and then %v", early, h.guardedBy(g, keyOf(w)))
	}
}
