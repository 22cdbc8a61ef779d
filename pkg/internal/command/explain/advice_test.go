package explain

import (
	"fmt"
	"strings"
	"testing"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-scheduler/berth/pkg/internal/command/render"
	"github.com/berth-scheduler/berth/pkg/internal/configfile"
	"github.com/berth-scheduler/berth/pkg/internal/image/registry"
	"github.com/berth-scheduler/berth/pkg/internal/simulate"
	f "github.com/berth-scheduler/berth/pkg/internal/test/fixture"
)

// withTaints returns a patch that gives a node each key with both effects, as the node controller does.
func withTaints(keys ...string) string {
	var taints []string
	for _, key := range keys {
		taints = append(taints, fmt.Sprintf("{key: %[1]s, effect: NoSchedule}, {key: %[1]s, effect: NoExecute}", key))
	}
	return "spec: {taints: [" + strings.Join(taints, ", ") + "]}"
}

func TestTheStateOfANodeIsNoTaintToTolerate(t *testing.T) {
	const cordon = "spec: {unschedulable: true}"
	for _, tc := range []struct {
		patches      []string
		problem, fix string
	}{
		{[]string{withTaints(v1.TaintNodeUnreachable)}, "is down (unreachable)", "bring the node back"},
		{[]string{withTaints(v1.TaintNodeNotReady)}, "is down (not ready)", "bring the node back"},
		{[]string{withTaints(v1.TaintNodeOutOfService)}, "is down (shut down)", "bring the node back"},
		{[]string{withTaints(v1.TaintNodeUnschedulable), cordon}, "is cordoned", "kubectl uncordon"},
		{[]string{withTaints(v1.TaintNodeDiskPressure)}, "is short of disk space", "free disk space"},
		{[]string{withTaints(v1.TaintNodeMemoryPressure)}, "is short of memory", "free memory"},
		{[]string{withTaints("karpenter.sh/disrupted")}, "is being removed (taint karpenter.sh/disrupted)", "wait for the node that replaces it"},
		{[]string{withTaints(v1.TaintNodeUnschedulable, "ToBeDeletedByClusterAutoscaler"), cordon}, "is being removed", "!uncordon"},
		{[]string{withTaints("startup-taint.cluster-autoscaler.kubernetes.io/gpu")}, "is still starting", "wait for the node"},
		{[]string{withTaints("node.cilium.io/agent-not-ready")}, "is still starting (taint node.cilium.io/agent-not-ready)", "wait for the node"},
	} {
		t.Run(tc.problem, func(t *testing.T) {
			t.Parallel()
			answer := ask(t, "pod/p", f.Objects{f.Node("a1", tc.patches...), f.Pod("p", f.AMD64Only)})
			f.Expect(t, answer, "(a1) cannot:", tc.problem, "To use a1:", tc.fix, "!tolerat")
			if strings.Count(answer, "\n  - ") != 2 {
				t.Errorf("want one obstacle and one fix:\n%s", answer)
			}
		})
	}
}

func TestAPodOnANodeThatIsDown(t *testing.T) {
	pod := f.Pod("p", f.Multi, f.On("a1"), "spec: {tolerations: [{operator: Exists}]}")
	for _, patch := range []string{withTaints(v1.TaintNodeUnreachable), "status: {conditions: [{type: Ready, status: Unknown}]}"} {
		f.Expect(t, ask(t, "pod/p", f.Objects{f.Node("a1", patch), pod}), "is on node a1", "That node is down (unreachable).")
	}
	f.Expect(t, ask(t, "pod/p", f.Objects{f.Node("a1", `status: {conditions: [{type: Ready, status: "True"}]}`), pod}), "is on node a1", "!down")
}

func TestNoAdviceToMislabelANode(t *testing.T) {
	answer := ask(t, "pod/p", f.Objects{f.Node("a1"), f.Pod("p", f.Multi, "spec: {nodeSelector: {kubernetes.io/arch: arm64}}")})
	f.Expect(t, answer, "add a node that has kubernetes.io/arch=arm64", "!label the node")
	answer = ask(t, "pod/p", f.Objects{f.Node("a1"), f.Pod("p", f.Multi, requiring("{key: topology.kubernetes.io/zone, operator: In, values: [b]}"))})
	f.Expect(t, answer, "add a node that matches", "!label the node")
}

func requiring(expression string) string {
	return "spec: {affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [{matchExpressions: [" + expression + "]}]}}}}"
}

func TestSelectorsAreShownAsWritten(t *testing.T) {
	node := f.Node("a1", f.Label("disk", "hdd"))
	for expression, want := range map[string]string{
		"{key: disk, operator: In, values: [ssd, nvme, are]}": "disk In [ssd, nvme, are]\n",
		"{key: disk, operator: NotIn, values: [tape, hdd]}":   "disk NotIn [tape, hdd]\n",
		`{key: disk, operator: In, values: [""]}`:             `disk In [""]` + "\n",
		"{key: disk, operator: DoesNotExist}":                 "disk DoesNotExist\n",
	} {
		f.Expect(t, ask(t, "pod/p", f.Objects{node, f.Pod("p", f.Multi, requiring(expression))}), want)
	}

	config, err := configfile.Parse([]byte(`{apiVersion: kubescheduler.config.k8s.io/v1, kind: KubeSchedulerConfiguration, profiles: [{pluginConfig: [
  {name: WasmShim, args: {shims: [{handler: spin, nodeSelector: {matchExpressions: [{key: pool, operator: In, values: [edge, wasm]}, {key: tier, operator: NotIn, values: [a, b]}]}}]}}]}]}`))
	f.Must(t, err)
	cluster := f.Cluster(f.Objects{node, f.Class("spin"), f.Pod("p", "app", f.OfClass, "spec: {containers: [{imagePullPolicy: Never}]}")})
	sim, err := simulate.Open(f.Context(t), cluster, config, registry.Options{})
	f.Must(t, err)
	result, err := New(sim, cluster).Run(f.Context(t), Target{Kind: "Pod", Name: "p"}, f.NoProgress)
	f.Must(t, err)
	var out strings.Builder
	result.Print(render.NewPrinter(&out))
	const selector = "match pool in (edge,wasm),tier notin (a,b)\n"
	f.Expect(t, out.String(), `lacks the "spin" Wasm shim; looked for labels that `+selector, "install the shim, and label the node to "+selector)
}
