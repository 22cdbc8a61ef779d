package spread_test

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes/fake"
	"k8s.io/klog/v2"

	"github.com/berth-scheduler/berth/pkg/apis/v1alpha1"
	"github.com/berth-scheduler/berth/pkg/internal/simulate"
	"github.com/berth-scheduler/berth/pkg/internal/spread"
	f "github.com/berth-scheduler/berth/pkg/internal/test/fixture"
)

func TestAPoolsTotalsFollowItsOtherWorkloads(t *testing.T) {
	team := f.Label("team", "x")
	web := f.Deployment("web", 1, f.Multi, team)
	api := func(replicas int32, label string) *appsv1.Deployment {
		return f.Deployment("api", replicas, f.Multi, label)
	}
	set := func(revision int, replicas int32) runtime.Object {
		return f.Revised(f.Running(api(replicas, team)), revision)[1]
	}
	policy := f.With(f.Pooling("a=100"), "spec: {resourceSelectors: {kinds: [Deployment, StatefulSet]}}")
	ctx, client := f.Context(t), fake.NewSimpleClientset(f.Running(web)...)
	factory := informers.NewSharedInformerFactory(client, 0)
	resolver, err := spread.NewResolver(klog.FromContext(ctx), factory, simulate.FixedPolicies([]v1alpha1.SchedulePolicy{*policy}))
	f.Must(t, err)
	factory.Start(ctx.Done())
	factory.WaitForCacheSync(ctx.Done())
	pod := f.Replica(web, 0)
	pool, err := resolver.GroupOf(pod)
	f.Must(t, err)
	expect := func(want string, errs ...error) {
		t.Helper()
		for _, err := range errs {
			f.Must(t, err)
		}
		var got string
		if wait.PollUntilContextTimeout(ctx, time.Millisecond, time.Minute, true, func(context.Context) (bool, error) {
			replicas, superseded := resolver.PoolOf(pool, pod)
			got = fmt.Sprint(replicas, slices.Sorted(slices.Values(superseded)))
			return got == want, nil
		}) != nil {
			t.Fatalf("the pool has %s, want %s", got, want)
		}
	}
	store, resource := client.Tracker(), appsv1.SchemeGroupVersion.WithResource
	update := func(kind string, obj runtime.Object) error {
		return store.Update(resource(kind), obj, metav1.NamespaceDefault)
	}
	expect("1 []")
	expect("6 []", store.Add(f.ReplicaSet("unselected", 7, f.Multi, team)), store.Add(api(2, team)), store.Add(set(1, 2)), store.Add(f.StatefulSet("db", 3, f.Multi, team)))
	expect("6 [ReplicaSet-api-r1]", store.Add(set(2, 1)))
	expect("9 [ReplicaSet-api-r1]", update("deployments", api(5, team)))
	expect("9 []", update("replicasets", set(1, 0)))
	expect("4 []", update("deployments", api(5, f.Label("team", "y"))))
	expect("1 []", store.Delete(resource("statefulsets"), metav1.NamespaceDefault, "db"))
}
