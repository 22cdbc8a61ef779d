package defaultspread_test

import (
	"context"
	"fmt"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes/fake"
	"k8s.io/klog/v2"
	configv1 "k8s.io/kube-scheduler/config/v1"
	fwk "k8s.io/kube-scheduler/framework"
	schedconfig "k8s.io/kubernetes/pkg/scheduler/apis/config"
	"k8s.io/kubernetes/pkg/scheduler/apis/config/scheme"
	upstream "k8s.io/kubernetes/pkg/scheduler/apis/config/v1"
	schedcache "k8s.io/kubernetes/pkg/scheduler/backend/cache"
	"k8s.io/kubernetes/pkg/scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins"
	frameworkruntime "k8s.io/kubernetes/pkg/scheduler/framework/runtime"
	schedmetrics "k8s.io/kubernetes/pkg/scheduler/metrics"
	st "k8s.io/kubernetes/pkg/scheduler/testing"
	"pgregory.net/rapid"

	"github.com/berth-scheduler/berth/pkg/internal/configfile"
	"github.com/berth-scheduler/berth/pkg/internal/image/registry"
	"github.com/berth-scheduler/berth/pkg/internal/simulate"
	"github.com/berth-scheduler/berth/pkg/internal/wiring"
	"github.com/berth-scheduler/berth/test/testbed/property"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func check(err error) { must(0, err) }

// owners returns workloads and Services whose selectors overlap in every way that the default selector knows.
func owners() []runtime.Object {
	meta := func(name string) metav1.ObjectMeta { return metav1.ObjectMeta{Namespace: "a", Name: name} }
	selector := func(requirement metav1.LabelSelectorRequirement) *metav1.LabelSelector {
		return &metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{requirement}}
	}
	return []runtime.Object{
		&appsv1.ReplicaSet{ObjectMeta: meta("plain"), Spec: appsv1.ReplicaSetSpec{Selector: &metav1.LabelSelector{MatchLabels: map[string]string{"app": "x", "rev": "1"}}}},
		&appsv1.ReplicaSet{ObjectMeta: meta("either"), Spec: appsv1.ReplicaSetSpec{Selector: selector(metav1.LabelSelectorRequirement{Key: "app", Operator: "In", Values: []string{"x", "y"}})}},
		&appsv1.ReplicaSet{ObjectMeta: meta("not"), Spec: appsv1.ReplicaSetSpec{Selector: selector(metav1.LabelSelectorRequirement{Key: "app", Operator: "NotIn", Values: []string{"x"}})}},
		&appsv1.StatefulSet{ObjectMeta: meta("set"), Spec: appsv1.StatefulSetSpec{Selector: selector(metav1.LabelSelectorRequirement{Key: "rev", Operator: "In", Values: []string{"2"}})}},
		&v1.Service{ObjectMeta: meta("y"), Spec: v1.ServiceSpec{Selector: map[string]string{"app": "y"}}},
	}
}

func drawPod(t *rapid.T, name string) *v1.Pod {
	pod := st.MakePod().Name(name).UID(name).Namespace(rapid.SampledFrom([]string{"a", "a", "a", "b"}).Draw(t, "namespace")).
		Label("app", rapid.SampledFrom([]string{"x", "y", "z"}).Draw(t, "app")).Label("rev", rapid.SampledFrom([]string{"1", "2"}).Draw(t, "rev")).
		Req(map[v1.ResourceName]string{v1.ResourceCPU: "100m"})
	switch owner := rapid.SampledFrom([]string{"plain", "either", "not", "set", ""}).Draw(t, "owner"); owner {
	case "":
	case "set":
		pod.OwnerReference(owner, appsv1.SchemeGroupVersion.WithKind("StatefulSet"))
	default:
		pod.OwnerReference(owner, appsv1.SchemeGroupVersion.WithKind("ReplicaSet"))
	}
	switch rapid.IntRange(0, 7).Draw(t, "trait") {
	case 4:
		pod.NodeAffinityIn("disk", []string{rapid.SampledFrom([]string{"ssd", "hdd"}).Draw(t, "disk")}, st.NodeSelectorTypeMatchExpressions)
	case 5:
		pod.Terminating()
	case 6:
		pod.NodeSelector(map[string]string{"disk": "ssd"})
	case 7:
		pod.SpreadConstraint(1, v1.LabelTopologyZone, v1.ScheduleAnyway, st.MakeLabelSelector().Exists("app").Obj(), nil, nil, nil, nil)
	}
	return pod.Obj()
}

func drawNode(t *rapid.T, name string) *v1.Node {
	node := st.MakeNode().Name(name).Label("disk", rapid.SampledFrom([]string{"ssd", "hdd"}).Draw(t, "disk")).
		Capacity(map[v1.ResourceName]string{v1.ResourceCPU: "4", v1.ResourceMemory: "8Gi"})
	if rapid.IntRange(0, 7).Draw(t, "nameless") < 7 {
		node.Label(v1.LabelHostname, name)
	}
	if zone := rapid.SampledFrom([]string{"1", "2", "3", "none", ""}).Draw(t, "zone"); zone != "none" {
		node.Label(v1.LabelTopologyZone, zone)
	}
	return node.Obj()
}

// bothProfiles returns upstream's default profile and Berth's over one snapshot.
func bothProfiles(ctx context.Context, snapshot *schedcache.Snapshot) [2]framework.Framework {
	schedmetrics.Register() // The framework's constructor expects it.
	berth := must(configfile.Load(""))
	var versioned configv1.KubeSchedulerConfiguration
	var stock schedconfig.KubeSchedulerConfiguration
	upstream.SetObjectDefaults_KubeSchedulerConfiguration(&versioned)
	check(scheme.Scheme.Convert(&versioned, &stock, nil))

	client := fake.NewSimpleClientset(owners()...)
	factory, shared := informers.NewSharedInformerFactory(client, 0), &wiring.Parts{}
	check(shared.Init(klog.Background(), factory, simulate.FixedPolicies(nil), registry.Options{}))
	all := plugins.NewInTreeRegistry()
	check(all.Merge(shared.Plugins()))
	delete(all, "DynamicResources") // It needs a manager of devices, and no pod here has any.
	var built [2]framework.Framework
	for i, p := range []schedconfig.KubeSchedulerProfile{stock.Profiles[0], *berth.Profiles[0].DeepCopy()} {
		p.Plugins.MultiPoint.Enabled = slices.DeleteFunc(p.Plugins.MultiPoint.Enabled, func(p schedconfig.Plugin) bool {
			return all[p.Name] == nil || p.Name == "NodeVolumeLimits"
		})
		built[i] = must(frameworkruntime.NewFramework(ctx, all, &p,
			frameworkruntime.WithInformerFactory(factory), frameworkruntime.WithSnapshotSharedLister(snapshot), frameworkruntime.WithLogger(klog.Background().V(9))))
	}
	factory.Start(ctx.Done())
	factory.WaitForCacheSync(ctx.Done())
	return built
}

func totals(t *rapid.T, f framework.Framework, pod *v1.Pod, candidates []fwk.NodeInfo) map[string]int64 {
	state := framework.NewCycleState()
	_, status, _ := f.RunPreFilterPlugins(t.Context(), state, pod)
	check(status.AsError())
	check(f.RunPreScorePlugins(t.Context(), state, pod, candidates).AsError())
	scores, status := f.RunScorePlugins(t.Context(), state, pod, candidates)
	check(status.AsError())
	byNode := map[string]int64{}
	for _, score := range scores {
		byNode[score.Name] = score.TotalScore
	}
	return byNode
}

// The cluster keeps changing under one instance of the plugin, so its incremental counts are tested too.
func TestPodsWithNoSplitGetStockScores(t *testing.T) {
	snapshot := schedcache.NewEmptySnapshot()
	profiles := bothProfiles(t.Context(), snapshot)
	logger := klog.Background().V(9)
	property.Check(t, func(t *rapid.T) {
		cache := schedcache.New(t.Context(), nil, false, false)
		*snapshot = *schedcache.NewEmptySnapshot()
		nodes := map[string]*v1.Node{}
		var pods []*v1.Pod
		for step := range 80 {
			name := fmt.Sprint("node-", rapid.IntRange(0, 11).Draw(t, "node"))
			switch action := rapid.IntRange(0, 9).Draw(t, "action"); {
			case nodes[name] == nil:
				nodes[name] = drawNode(t, name)
				cache.AddNode(logger, nodes[name])
			case action == 9:
				check(cache.RemoveNode(logger, nodes[name]))
				delete(nodes, name)
			case action == 8:
				old := nodes[name]
				nodes[name] = drawNode(t, name)
				cache.UpdateNode(logger, old, nodes[name])
			case action == 7 && len(pods) > 0:
				check(cache.RemovePod(logger, pods[0]))
				pods = pods[1:]
			default:
				pod := drawPod(t, fmt.Sprint("pod-", step))
				pod.Spec.NodeName, pods = name, append(pods, pod)
				check(cache.AddPod(logger, pod))
			}
			check(cache.UpdateSnapshot(logger, snapshot))
			candidates := slices.DeleteFunc(slices.Clone(must(snapshot.List())), func(fwk.NodeInfo) bool { return rapid.IntRange(0, 3).Draw(t, "filtered out") == 3 })
			if len(candidates) == 0 {
				continue
			}
			pod := drawPod(t, "new")
			if diff := cmp.Diff(totals(t, profiles[0], pod, candidates), totals(t, profiles[1], pod, candidates)); diff != "" {
				t.Fatalf("scores differ (-stock +berth):\n%s", diff)
			}
		}
	})
}
