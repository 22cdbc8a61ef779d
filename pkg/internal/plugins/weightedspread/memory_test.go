package weightedspread_test

import (
	"fmt"
	"runtime"
	"slices"
	"testing"

	v1 "k8s.io/api/core/v1"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes/fake"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/berth-scheduler/berth/pkg/internal/image"
	"github.com/berth-scheduler/berth/pkg/internal/image/registry"
	"github.com/berth-scheduler/berth/pkg/internal/plugins/weightedspread"
	"github.com/berth-scheduler/berth/pkg/internal/simulate"
	f "github.com/berth-scheduler/berth/pkg/internal/test/fixture"
	"github.com/berth-scheduler/berth/pkg/internal/upstream"
	"github.com/berth-scheduler/berth/pkg/internal/wiring"
	"github.com/berth-scheduler/berth/test/testbed/scale"
)

type cyclePlugin interface {
	fwk.PreFilterPlugin
	fwk.PreScorePlugin
	fwk.ReservePlugin
}

// retainedByGroup returns the bytes that the plugin keeps of each group under an equal split by hostname.
// Each has one pod, which is reserved and waits to be bound, as most do in a burst.
func retainedByGroup(t testing.TB, hosts, groups int) float64 {
	policy := f.With(f.Policy("web"), f.ByHost)
	ctx, client, parts, snapshot := f.Context(t), fake.NewSimpleClientset(), &wiring.Parts{}, upstream.NewSnapshot()
	factory := informers.NewSharedInformerFactory(client, 0)
	f.Must(t, parts.Init(klog.FromContext(ctx), factory, simulate.FixedPolicies(f.Cluster(f.Objects{policy}).Policies), registry.Options{}))
	sources, err := upstream.OfflineSources(ctx, client, factory)
	f.Must(t, err)
	pipeline, err := upstream.NewPipeline(ctx, &f.Config(t).Profiles[0], parts.Plugins(), snapshot, sources)
	f.Must(t, err)
	plugin := pipeline.PreFilters[slices.IndexFunc(pipeline.PreFilters, func(p fwk.PreFilterPlugin) bool { return p.Name() == weightedspread.Name })].(cyclePlugin)
	factory.Start(ctx.Done())
	factory.WaitForCacheSync(ctx.Done())

	nodes, pods, states := make([]*v1.Node, hosts), make([]*v1.Pod, groups+1), make([]fwk.CycleState, groups+1)
	for i := range nodes {
		nodes[i] = f.Node(fmt.Sprint("n", i))
	}
	for i := range pods {
		pods[i] = f.Pod(fmt.Sprint("web-", i), f.Multi, f.OwnedBy("batch/v1", "Job", fmt.Sprint("job-", i)), f.On(nodes[i%hosts].Name))
	}
	snapshot.Load(nodes, nil)
	reserve := func(i int) {
		pod := *pods[i]
		pod.Spec.NodeName, states[i] = "", upstream.NewCycleState()
		image.Pin(states[i], nil)
		_, status := plugin.PreFilter(ctx, states[i], &pod, snapshot.Nodes())
		if !status.IsSuccess() || !plugin.PreScore(ctx, states[i], &pod, snapshot.Nodes()[:1]).IsSuccess() || !plugin.Reserve(ctx, states[i], &pod, pods[i].Spec.NodeName).IsSuccess() {
			t.Fatalf("%s was not reserved: %v", pod.Name, status)
		}
		f.Must(t, snapshot.Add(pods[i]))
	}
	reserve(groups) // It indexes the nodes, for all.
	defer runtime.KeepAlive([]any{plugin, states, pods})
	return scale.Retained(groups, reserve)
}

func TestWhatIsKeptOfAGroupDoesNotGrowWithTheNodes(t *testing.T) {
	if few, many := retainedByGroup(t, 100, 100), retainedByGroup(t, 1000, 100); many > few+2048 {
		t.Errorf("%.0f bytes a group on 100 hosts, and %.0f on 1,000", few, many)
	}
}

func BenchmarkRetainedByHostname(b *testing.B) {
	for _, hosts := range []int{500, 5000} {
		b.Run(fmt.Sprint(hosts, " hosts"), func(b *testing.B) {
			for b.Loop() {
				b.ReportMetric(retainedByGroup(b, hosts, 500), "retained-B/group")
			}
		})
	}
}
