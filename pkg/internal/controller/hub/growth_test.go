package hub

import (
	"fmt"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/utils/clock"

	"github.com/berth-scheduler/berth/pkg/apis/v1alpha1"
	"github.com/berth-scheduler/berth/pkg/internal/controller/status"
	"github.com/berth-scheduler/berth/pkg/internal/kube/workload"
	"github.com/berth-scheduler/berth/pkg/internal/move/decision"
	"github.com/berth-scheduler/berth/pkg/internal/spread"
	"github.com/berth-scheduler/berth/pkg/internal/spread/clusters"
	f "github.com/berth-scheduler/berth/pkg/internal/test/fixture"
)

// watching returns a hub that knows of Deployments and budgets, and runs nothing.
func watching(t testing.TB) *Hub {
	informer := cache.NewSharedIndexInformer(&cache.ListWatch{}, &appsv1.Deployment{}, 0, cache.Indexers{cache.NamespaceIndex: cache.MetaNamespaceIndexFunc})
	h := &Hub{
		kinds: map[string]*kind{workload.Deployment: {informer: informer}}, guards: newGuardIndex(),
		queue: workqueue.NewTypedRateLimitingQueue(workqueue.DefaultTypedControllerRateLimiter[clusters.Key]()),
	}
	t.Cleanup(h.queue.ShutDown)
	return h
}

func (h *Hub) add(t testing.TB, d *appsv1.Deployment) {
	f.Must(t, h.kinds[workload.Deployment].informer.GetStore().Add(d))
	h.workloadChanged(nil, d)
}

func atTwoSizes(b *testing.B, run func(b *testing.B, workloads int)) {
	for _, workloads := range []int{200, 2000} {
		b.Run(fmt.Sprint(workloads), func(b *testing.B) { run(b, workloads) })
	}
}

// BenchmarkBudgets pairs a namespace's Deployments with their budgets, one each, in both directions. All share a label.
func BenchmarkBudgets(b *testing.B) {
	atTwoSizes(b, func(b *testing.B, workloads int) {
		h := watching(b)
		var budgets []*policyv1.PodDisruptionBudget
		for i := range workloads {
			d := f.Deployment(fmt.Sprint("app-", i), 2, f.Multi)
			d.Spec.Template.Labels = map[string]string{"app": d.Name, "team": "shop"}
			h.add(b, d)
			budgets = append(budgets, &policyv1.PodDisruptionBudget{
				ObjectMeta: d.ObjectMeta, Spec: policyv1.PodDisruptionBudgetSpec{Selector: &metav1.LabelSelector{MatchLabels: d.Spec.Template.Labels}},
			})
			h.budgetChanged(nil, budgets[i])
		}
		for b.Loop() {
			for _, budget := range budgets {
				guarded := h.guardedBy(decision.GuardOf(budget))
				if len(guarded) != 1 || len(h.guards.guardsOf(guarded[0].Object)) != 1 {
					b.Fatalf("%s guards %v", budget.Name, guarded)
				}
			}
		}
	})
}

// BenchmarkPool counts the peers of each workload of one pool, and stores its report, as its decision does.
func BenchmarkPool(b *testing.B) {
	atTwoSizes(b, func(b *testing.B, workloads int) {
		for b.Loop() {
			all := newReports(status.NewUpdater(&spread.HubRules{}, nil, nil, clock.RealClock{}))
			for i := range workloads {
				key, r, member := clusters.Key{Kind: workload.Job, Name: fmt.Sprint("job-", i)}, &report{}, fmt.Sprint("member-", i%3)
				r.Name, r.Reason = "pool", v1alpha1.ReasonOnTarget
				r.Domains, r.Clusters = []v1alpha1.DomainStatus{{Value: member, Actual: 1, Target: 1}}, []v1alpha1.ClusterStatus{{Name: member, Actual: 1, Target: 1}}
				if peers := all.peers(key, groupKey("", r.Name, "")); peers.Total() != i {
					b.Fatalf("%s has the peers %v", key, peers)
				}
				all.put(key, r)
			}
		}
	})
}
