package explain

import (
	"fmt"
	"strings"
	"testing"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-scheduler/berth/pkg/internal/command/render"
	f "github.com/berth-scheduler/berth/pkg/internal/test/fixture"
)

// ask returns what "berth explain KIND/NAME -A" prints. A pod whose name starts with "pinned" named its own node.
func ask(t *testing.T, what string, objects ...f.Objects) string {
	t.Helper()
	text, name, _ := strings.Cut(what, "/")
	kind, err := ParseKind(text)
	if err != nil {
		return err.Error()
	}
	cluster := f.Cluster(objects...)
	target := Target{Kind: kind, Name: name, NamedItsNode: func(pod *v1.Pod) bool { return strings.HasPrefix(pod.Name, "pinned") }}
	result, err := New(f.Open(t, cluster), cluster).Run(f.Context(t), target, f.NoProgress)
	if err != nil {
		return err.Error()
	}
	var out strings.Builder
	result.Print(render.NewPrinter(&out))
	return out.String()
}

func TestEveryObstacleComesWithItsFix(t *testing.T) {
	const affinity = `spec: {affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [
  {matchExpressions: [{key: disk, operator: In, values: [ssd, nvme]}, {key: kubernetes.io/os, operator: Exists}, {key: gpu, operator: Exists}]},
  {matchFields: [{key: metadata.name, operator: NotIn, values: [a1]}]}]}}}}`
	const port = "spec: {containers: [{ports: [{containerPort: 80, hostPort: 80}]}]}"
	for name, tc := range map[string]struct {
		node    *v1.Node
		pod     *v1.Pod
		others  f.Objects
		problem string
		fix     string
	}{
		"a platform":    {f.ARMNode("a1"), f.Pod("p", f.AMD64Only), nil, `is linux/arm64, but image "amd64-only" is built only for linux/amd64`, "build it for linux/arm64 too"},
		"a shim":        {f.Node("a1"), f.Pod("p", f.Wasm, f.OfClass), f.Objects{f.Class("spin")}, `lacks the "spin" Wasm shim; looked for`, "install the shim, and label the node wasm=yes"},
		"a cordon":      {f.Node("a1", "spec: {unschedulable: true}"), f.Pod("p", f.Multi), nil, "is cordoned", "kubectl uncordon"},
		"a taint":       {f.Node("a1", f.Tainted(v1.TaintEffectNoSchedule)), f.Pod("p", f.Multi), nil, "has the taint team=db:NoSchedule", `{key: "team", operator: Equal, value: "db", effect: NoSchedule}`},
		"a bare taint":  {f.Node("a1", "spec: {taints: [{key: k, effect: NoExecute}]}"), f.Pod("p", f.Multi), nil, "has the taint k:NoExecute", `{key: "k", operator: Exists, effect: NoExecute}`},
		"a selector":    {f.Node("a1", f.Label("disk", "hdd")), f.Pod("p", f.Multi, "spec: {nodeSelector: {disk: ssd, kubernetes.io/os: linux}}"), nil, "lacks the label disk=ssd", "label the node disk=ssd"},
		"node affinity": {f.Node("a1"), f.Pod("p", f.Multi, affinity), nil, "disk In [ssd, nvme] and gpu Exists, or metadata.name NotIn [a1]", "loosen the pod's node affinity"},
		"a small node":  {f.Node("a1"), f.Pod("p", f.Multi, f.Requesting("5")), nil, "insufficient cpu even when empty: the pod requests 5", "add a larger node"},
		"a busy node":   {f.Node("a1"), f.Pod("p", f.Multi, f.Requesting("4")), f.Objects{f.Pod("q", f.Multi, f.On("a1"), f.Requesting("1"))}, "insufficient cpu left", "move other pods away"},
		"a full node":   {f.Node("a1", f.Holding(0)), f.Pod("p", f.Multi), nil, "holds as many pods", "maxPods"},
		"a host port":   {f.Node("a1"), f.Pod("p", f.Multi, port), f.Objects{f.Pod("q", f.Multi, f.On("a1"), port)}, "free ports", "free the host port"},
		"a split":       {f.Node("a1"), f.Pod("p", f.Multi), f.Objects{f.With(f.Policy("p", "b=100"), f.Strict)}, `is in no domain of SchedulePolicy "p"`, "make room on a node with topology.kubernetes.io/zone=b"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			answer := ask(t, "pod/p", f.Objects{tc.node, tc.pod}, tc.others)
			f.Expect(t, answer, "(a1) cannot:", tc.problem, "To use a1:", tc.fix)
			if strings.Count(answer, "\n  - ") != 2 {
				t.Errorf("want one obstacle and one fix:\n%s", answer)
			}
		})
	}
}

func TestTheSummarySaysHowThePodGotWhereItIs(t *testing.T) {
	const refused = `status: {conditions: [{type: PodScheduled, status: "False", message: no room}]}`
	for name, tc := range map[string]struct {
		pod  *v1.Pod
		want []string
	}{
		"placed":     {f.Pod("p", f.Multi, f.On("a1"), f.Requesting("3")), []string{"is on node a1, where berth put it.", "Image multi", "(a1) can take the pod", "!cannot", "!Berth's view"}},
		"misplaced":  {f.Pod("p", f.ARM64Only, f.On("a1"), f.Stock), []string{"where default-scheduler put it", "That node cannot run it: it is linux/amd64", "What follows is Berth's view"}},
		"pinned":     {f.Pod("pinned", f.Multi, f.On("a1"), f.Stock), []string{"set nodeName: a1, so it passed no scheduler", "!Berth's view"}},
		"static":     {f.Pod("p", f.Multi, f.On("a1"), f.Annotation(v1.MirrorPodAnnotationKey, "x")), []string{"is a static pod"}},
		"gated":      {f.Pod("p", f.Multi, "spec: {schedulingGates: [{name: quota}]}"), []string{"until its scheduling gate quota is removed"}},
		"overlooked": {f.Pod("p", f.Multi), []string{"no scheduler has reported on it: is berth running?"}},
		"refused":    {f.Pod("p", f.Multi, refused), []string{"Pod p is Pending.\n", "!no room"}},
		"in a gang":  {f.Pod("p", f.Multi, refused, "spec: {schedulingGroup: {podGroupName: g}}"), []string{"It is in a PodGroup"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f.Expect(t, ask(t, "po/"+tc.pod.Name, f.Objects{f.Node("a1"), tc.pod}), tc.want...)
		})
	}
	f.Expect(t, ask(t, "po/p", f.Objects{f.Pod("p", f.Multi, refused)}), "The scheduler says: no room")
}

func TestWhichPodIsExplained(t *testing.T) {
	const ready, newer = `status: {conditions: [{type: Ready, status: "True"}]}`, `metadata: {creationTimestamp: "2026-01-01T00:00:00Z"}`
	web := f.Deployment("web", 2, f.Multi)
	with := func(first, second []string) f.Objects {
		return append(f.Running(web), f.Replica(web, 0, first...), f.Replica(web, 1, second...))
	}
	overQuota := f.Running(web)
	overQuota[1] = f.With(f.ReplicaSet("web", 2, f.Multi), f.OwnedBy("apps/v1", "Deployment", "web"), "status: {conditions: [{type: ReplicaFailure, message: exceeded quota}]}")
	const tiedToA1 = "spec: {affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [{matchFields: [{key: metadata.name, operator: In, values: [a1]}]}]}}}}"
	on := f.On("a1")
	for name, tc := range map[string]struct {
		what    string
		objects f.Objects
		want    []string
	}{
		"a Pending one":           {"deploy/web", with([]string{on, newer}, nil), []string{"Deployment/web has 2 pods: 1 placed, 1 Pending.", "Pod web-1 is Pending"}},
		"one that is not ready":   {"deployments.apps/web", with([]string{on, ready, newer}, []string{on}), []string{"Pod web-1 is on"}},
		"the newest":              {"Deployment/web", with([]string{on}, []string{on, newer}), []string{"Pod web-1 is on"}},
		"none that is going":      {"rs/web", with([]string{f.Terminating}, []string{on}), []string{"ReplicaSet/web has 1 pod:", "Pod web-1 is on"}},
		"the template":            {"sts/db", f.Objects{f.StatefulSet("db", 0, f.ARM64Only)}, []string{"has no pods. This is about one made from its template", "built only for linux/arm64"}},
		"a refused template":      {"job/j", f.Objects{f.Job("j", 1, f.Multi, f.OfClass)}, []string{`It can have none: the API server would refuse the pod: RuntimeClass "rc"`}},
		"a failing ReplicaSet":    {"deploy/web", overQuota, []string{"It can have none: exceeded quota."}},
		"a DaemonSet on any node": {"ds/d", f.Objects{f.DaemonSet("d", f.Multi), f.Pod("d-1", f.Multi, on, tiedToA1, f.OwnedBy("apps/v1", "DaemonSet", "d"))}, []string{"(a1, b1) can take the pod"}},
		"a split":                 {"deploy/web", append(f.Running(web, "a1", "a1"), f.Policy("web", "a=50", "b=50")), []string{"(policy web)", "a   2/1", "b   0/1"}},
		"a missing name":          {"pod/web", f.Objects{web}, []string{`pod "web" not found in any namespace`}},
		"a name in two places":    {"pod/p", f.Objects{f.Pod("p", f.Multi), f.Pod("p", f.Multi, f.In("shop"))}, []string{"several namespaces (default, shop); choose one with -n"}},
		"another kind":            {"service/web", nil, []string{`cannot explain a "service"`}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f.Expect(t, ask(t, tc.what, f.Nodes("a1", "b1"), tc.objects), tc.want...)
		})
	}
}

func TestTheClosestNodesComeFirst(t *testing.T) {
	tainted := f.Tainted(v1.TaintEffectNoSchedule)
	controlPlane := f.Node("a-control", "spec: {taints: [{key: node-role.kubernetes.io/control-plane, effect: NoSchedule}]}")
	pod := f.Pod("p", f.AMD64Only)
	f.Expect(t, ask(t, "pod/p", f.Objects{pod, controlPlane, f.ARMNode("both", tainted), f.ARMNode("c1"), f.Node("d1", tainted), f.Node("d2", tainted)}),
		"2 linux/amd64 nodes (d1, d2) cannot:\n  - have the taint", "(c1) cannot", "(a-control) cannot", "(both) cannot",
		"To use d1, d2:", "To use c1:", "!To use a-control", "!To use both")
	f.Expect(t, ask(t, "pod/p", f.Objects{pod, controlPlane, f.Node("b1")}), "(b1) can take the pod", "(a-control) cannot", "!To use")
}

func TestManyKindsOfNodeFitOnAScreen(t *testing.T) {
	objects := f.Objects{f.Pod("p", f.Multi, f.On("n11"))}
	for i := range 12 {
		objects = append(objects, f.Node(fmt.Sprintf("n%02d", i), fmt.Sprintf("spec: {taints: [{key: k%d, effect: NoSchedule}]}", i)))
	}
	answer := ask(t, "pod/p", objects)
	f.Expect(t, answer, "(n07) cannot", "!(n08)", "(n11) cannot", "3 more nodes of other kinds", "To use n02", "!To use n03")
}

func TestAGatedPodIsReferredToItsEvents(t *testing.T) {
	f.Expect(t, ask(t, "pod/p", f.Objects{f.Node("a1"), f.Pod("p", f.Multi, "spec: {schedulingGates: [{name: berth.dev/home}]}")}), "kubectl events -n default --for pod/p")
}

func TestAnInvalidPolicyIsNamedForThePodsThatItHolds(t *testing.T) {
	const held = `Pod/p in default is not split, even by an annotation or another policy, while SchedulePolicy "p" is invalid: percentages must sum to 100`
	objects := f.Objects{f.Node("a1"), f.Pod("p", f.Multi, f.Annotation("berth.dev/spread-onto", "a=1")), f.Pod("other", f.Multi), f.Policy("p", "a=99")}
	f.Expect(t, ask(t, "pod/p", objects), held)
	f.Expect(t, ask(t, "pod/other", objects), "!invalid")
}
