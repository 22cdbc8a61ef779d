package simulate_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	v1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	utilfeature "k8s.io/apiserver/pkg/util/feature"
	gatetesting "k8s.io/component-base/featuregate/testing"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/features"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/names"

	"github.com/berth-scheduler/berth/pkg/internal/simulate"
	f "github.com/berth-scheduler/berth/pkg/internal/test/fixture"
)

// outcome returns the node that a pod would get, or the reasons why it gets none.
func outcome(t *testing.T, sim *simulate.Simulator, pod *v1.Pod) string {
	t.Helper()
	placement, err := sim.Place(f.Context(t), pod, sim.Checks(pod).Check(t.Context(), pod))
	f.Must(t, err)
	if placement.Node != nil {
		return placement.Node.Name
	}
	return strings.Join(placement.Reasons, "; ")
}

func onlyOn(node string) string {
	return "spec: {affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [{matchFields: [{key: metadata.name, operator: In, values: [" + node + "]}]}]}}}}"
}

func TestPlace(t *testing.T) {
	tainted, busy := f.Tainted(v1.TaintEffectNoSchedule), f.Pod("busy", f.Multi, f.On("a1"), f.Requesting("3"))
	for name, tc := range map[string]struct {
		cluster f.Objects
		pod     *v1.Pod
		want    string
	}{
		"no nodes":                      {nil, f.Pod("p", f.Multi), "no nodes available to schedule pods"},
		"of equals the first":           {f.Nodes("b1", "a1"), f.Pod("p", f.Multi), "a1"},
		"the highest score":             {append(f.Nodes("a1", "b1"), busy), f.Pod("p", f.Multi), "b1"},
		"scores are normalised":         {f.Objects{f.Node("a1", f.Tainted(v1.TaintEffectPreferNoSchedule)), f.Node("b1")}, f.Pod("p", f.Multi), "b1"},
		"a finished pod takes no room":  {f.Objects{f.Node("a1", f.Holding(1)), f.Pod("done", f.Multi, f.On("a1"), f.Succeeded)}, f.Pod("p", f.Multi), "a1"},
		"a pod on a lost node":          {f.Objects{f.Node("b1"), busy}, f.Pod("p", f.Multi), "b1"},
		"another scheduler's pod":       {f.Objects{f.Node("a1"), f.ARMNode("b1")}, f.Pod("p", f.ARM64Only, f.Stock), "b1"},
		"PreFilter narrows":             {f.Nodes("a1", "b1"), f.Pod("p", f.Multi, onlyOn("b1")), "b1"},
		"only the named node is judged": {f.Objects{f.Node("a1"), f.Node("b1", f.Holding(0))}, f.Pod("p", f.Multi, onlyOn("b1")), "1 Too many pods"},
		"PreFilter refuses":             {f.Nodes("a1"), f.Pod("p", f.Multi, f.OfClass), `RuntimeClass "rc" does not exist (create it)`},
		"each node's first reason": {
			f.Objects{f.Node("a1", tainted, f.Holding(0)), f.Node("b1", f.Holding(0)), f.Node("c1", f.Holding(0))}, f.Pod("p", f.Multi),
			"2 Too many pods; 1 node(s) had untolerated taint(s)",
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			if got := outcome(t, f.Open(t, f.Cluster(tc.cluster)), tc.pod); got != tc.want {
				t.Errorf("got %q, want %q", got, tc.want)
			}
		})
	}
}

func TestEachSearchSamplesFromWhereTheLastStopped(t *testing.T) {
	var nodes f.Objects
	for i := range 250 {
		nodes = append(nodes, f.Node(fmt.Sprintf("n%03d", i)))
	}
	sim := f.Open(t, f.Cluster(nodes))
	scored := sets.New[fwk.NodeInfo]()
	for _, want := range []int{100, 200, 250} {
		placement, err := sim.Place(f.Context(t), f.Pod("p", f.Multi), nil)
		f.Must(t, err)
		if got := scored.Insert(placement.Candidates...).Len(); got != want {
			t.Errorf("%d nodes have been scored, want %d", got, want)
		}
	}
}

func TestASampleIsOfTheWholeClusterThoughNamesGoByZone(t *testing.T) {
	for size, hurry := range map[int]bool{900: false, 90: true} {
		objects := f.Objects{f.ReplicaSet("web", 3, f.Multi)}
		for i := range size {
			objects = append(objects, f.Node(fmt.Sprintf("%c%d", 'a'+i%3, i)))
		}
		place := func() (nodes []string) {
			sim := f.Open(t, f.Cluster(objects))
			sim.Hurry = hurry
			for i := range 3 {
				pod := f.Pod(fmt.Sprint("web-", i), f.Multi, f.Label("app", "web"), `metadata: {ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: web, controller: true}]}`)
				pod.Spec.NodeName = outcome(t, sim, pod)
				f.Must(t, sim.Add(pod))
				nodes = append(nodes, pod.Spec.NodeName)
			}
			return nodes
		}
		nodes := place()
		if sets.New(nodes[0][0], nodes[1][0], nodes[2][0]).Len() != 3 {
			t.Errorf("on %d nodes, three replicas went to %s", size, nodes)
		}
		if again := place(); !slices.Equal(nodes, again) {
			t.Errorf("on %d nodes, they went to %s and then to %s", size, nodes, again)
		}
	}
}

func TestAddAndRemove(t *testing.T) {
	sim, pod, other := f.Open(t, f.Cluster(f.Objects{f.Node("a1", f.Holding(1))})), f.Pod("p", f.Multi), f.Pod("other", f.Multi, f.On("a1"))
	for _, step := range []struct {
		name string
		do   func() error
		want string
	}{
		{"adding to no node", func() error { return sim.Add(f.Pod("lost", f.Multi, f.On("gone"))) }, "a1"},
		{"adding", func() error { return sim.Add(other) }, "1 Too many pods"},
		{"removing a stranger", func() error { return sim.Remove(t.Context(), f.Pod("stranger", f.Multi, f.On("a1"))) }, "1 Too many pods"},
		{"removing", func() error { return sim.Remove(t.Context(), other) }, "a1"},
	} {
		f.Must(t, step.do())
		if got := outcome(t, sim, pod); got != step.want {
			t.Errorf("after %s: got %q, want %q", step.name, got, step.want)
		}
	}
}

func TestObstaclesAreEveryPluginsOrThoseNamed(t *testing.T) {
	sim := f.Open(t, f.Cluster(f.Objects{f.ARMNode("a1", f.Tainted(v1.TaintEffectNoSchedule)), f.Node("b1")}))
	for name, tc := range map[string]struct {
		pod  *v1.Pod
		only []string
		want string
	}{
		"all":               {f.Pod("p", f.AMD64Only), nil, "[[TaintToleration ImagePlatform] []]"},
		"one":               {f.Pod("p", f.AMD64Only, f.OfClass), []string{names.TaintToleration}, "[[TaintToleration] []]"},
		"in the pod itself": {f.Pod("p", f.Multi, f.OfClass), nil, "[[WasmShim! TaintToleration] [WasmShim!]]"},
	} {
		all, err := sim.Obstacles(f.Context(t), tc.pod, sim.Checks(tc.pod).Check(t.Context(), tc.pod), sim.Nodes(), tc.only...)
		f.Must(t, err)
		plugins := make([][]string, len(all))
		for i, obstacles := range all {
			for _, o := range obstacles {
				plugins[i] = append(plugins[i], o.Plugin+map[bool]string{true: "!"}[o.Everywhere])
			}
		}
		if got := fmt.Sprint(plugins); got != tc.want {
			t.Errorf("%s: got %s, want %s", name, got, tc.want)
		}
	}
}

func TestUnfit(t *testing.T) {
	sim := f.Open(t, f.Cluster(f.Objects{f.Node("a1"), f.Node("a2", f.Label("wasm", "yes")), f.ARMNode("b1", f.Tainted(v1.TaintEffectNoSchedule)), f.Class("spin")}))
	for pod, want := range map[*v1.Pod][]string{
		f.Pod("multi", f.Multi):           nil,
		f.Pod("unknown", f.Unknown):       nil,
		f.Pod("arm", f.ARM64Only):         {"a1", "a2"},
		f.Pod("wasm", f.Wasm, f.OfClass):  {"a1", "b1"},
		f.Pod("invalid", "Not An Image!"): {"a1", "a2", "b1"},
	} {
		var got []string
		_, nodes := sim.Fit(pod, sim.Checks(pod).Check(t.Context(), pod), sim.NodeKinds())
		for _, node := range nodes {
			got = append(got, node.Node().Name)
		}
		if !slices.Equal(got, want) {
			t.Errorf("%s cannot run on %q, want %q", pod.Name, got, want)
		}
	}
}

func TestDevicesFollowTheFeatureGates(t *testing.T) {
	const taint, refused = "{key: broken, effect: NoSchedule}", "1 cannot allocate all claims"
	device := func(patches ...string) f.Objects {
		return f.Objects{
			f.Node("a1"), f.With(&resourcev1.DeviceClass{}, "metadata: {name: gpu}"),
			f.With(f.With(&resourcev1.ResourceSlice{}, "{metadata: {name: a1}, spec: {nodeName: a1, driver: d, pool: {name: a1, resourceSliceCount: 1}, devices: [{name: gpu}]}}"), patches...),
			f.With(&resourcev1.ResourceClaim{}, "{metadata: {namespace: default, name: gpu}, spec: {devices: {requests: [{name: gpu, exactly: {deviceClassName: gpu, allocationMode: ExactCount, count: 1}}]}}}"),
		}
	}
	tainted := device("spec: {devices: [{taints: [" + taint + "]}]}")
	ruled := append(device(), f.With(&resourcev1.DeviceTaintRule{}, "{metadata: {name: r}, spec: {deviceSelector: {driver: d}, taint: "+taint+"}}"))
	for name, tc := range map[string]struct {
		cluster f.Objects
		gates   gatetesting.FeatureOverrides
		want    string
	}{
		"a sound device":        {device(), nil, "a1"},
		"with gangs on":         {device(), gatetesting.FeatureOverrides{features.GenericWorkload: true}, "a1"},
		"a taint":               {tainted, nil, refused},
		"a taint, its gate off": {tainted, gatetesting.FeatureOverrides{features.DRADeviceTaints: false, features.DRADeviceTaintRules: false}, "a1"},
		"a rule":                {ruled, nil, refused},
		"a rule, its gate off":  {ruled, gatetesting.FeatureOverrides{features.DRADeviceTaintRules: false}, "a1"},
	} {
		t.Run(name, func(t *testing.T) {
			gatetesting.SetFeatureGatesDuringTest(t, utilfeature.DefaultFeatureGate, tc.gates)
			pod := f.Pod("p", f.Multi, "spec: {resourceClaims: [{name: gpu, resourceClaimName: gpu}]}")
			if got := outcome(t, f.Open(t, f.Cluster(tc.cluster)), pod); got != tc.want {
				t.Errorf("got %q, want %q", got, tc.want)
			}
		})
	}
}
