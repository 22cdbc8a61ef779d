package spread_test

import (
	"context"
	"fmt"
	"strings"
	"testing"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes/fake"
	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"

	"github.com/berth-scheduler/berth/pkg/apis/v1alpha1"
	kubewatch "github.com/berth-scheduler/berth/pkg/internal/kube/watch"
	"github.com/berth-scheduler/berth/pkg/internal/simulate"
	"github.com/berth-scheduler/berth/pkg/internal/spread"
	f "github.com/berth-scheduler/berth/pkg/internal/test/fixture"
)

// watchingTeams starts a resolver that hears of namespaced policies, and tells which of the pods each change wakes.
func watchingTeams(t testing.TB, pods ...*v1.Pod) (*watch.FakeWatcher, <-chan string) {
	ctx, changes := f.Context(t), watch.NewFake()
	sources := simulate.FixedPolicies(nil)
	sources.Namespaced = kubewatch.ListThenWatch(&cache.ListWatch{
		ListWithContextFunc: func(context.Context, metav1.ListOptions) (runtime.Object, error) {
			return &v1alpha1.NamespacedSchedulePolicyList{}, nil
		},
		WatchFuncWithContext: func(context.Context, metav1.ListOptions) (watch.Interface, error) { return changes, nil },
	})
	factory := informers.NewSharedInformerFactory(fake.NewSimpleClientset(), 0)
	resolver, err := spread.NewResolver(klog.FromContext(ctx), factory, sources)
	f.Must(t, err)
	woken := make(chan string, 1)
	resolver.OnChange(func(affects func(*v1.Pod) bool) {
		var names []string
		for _, pod := range pods {
			if affects(pod) {
				names = append(names, pod.Name)
			}
		}
		woken <- strings.Join(names, " ")
	})
	factory.Start(ctx.Done())
	return changes, woken
}

func selects(app string, generation int) runtime.Object {
	return (*v1alpha1.NamespacedSchedulePolicy)(f.With(f.Policy(app), fmt.Sprintf("metadata: {namespace: default, name: p, generation: %d}", generation)))
}

func TestAPolicysEditWakesOnlyItsPods(t *testing.T) {
	changes, woken := watchingTeams(t, f.Pod("web", f.Multi), f.Pod("db", f.Multi), f.Pod("cache", f.Multi), f.Pod("web-elsewhere", f.Multi, f.In("other")))
	for _, step := range []struct {
		change func(runtime.Object)
		policy runtime.Object
		want   string
	}{{changes.Add, selects("web", 1), "web"}, {changes.Modify, selects("db", 2), "web db"}, {changes.Delete, selects("db", 2), "db"}} {
		step.change(step.policy)
		if got := <-woken; got != step.want {
			t.Errorf("woke %q, want %q", got, step.want)
		}
	}
}

// BenchmarkWakeAfterAnEdit edits a policy that selects one of many Pending pods.
func BenchmarkWakeAfterAnEdit(b *testing.B) {
	for _, pending := range []int{1000, 10000} {
		b.Run(fmt.Sprint("pending=", pending), func(b *testing.B) {
			pods := make([]*v1.Pod, pending)
			for i := range pods {
				pods[i] = f.Pod(fmt.Sprint("app", i), f.Multi)
			}
			changes, woken := watchingTeams(b, pods...)
			for generation := 1; b.Loop(); generation++ {
				if changes.Modify(selects("app7", generation)); <-woken != "app7" {
					b.Fatal("other pods were woken")
				}
			}
		})
	}
}
