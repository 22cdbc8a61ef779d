package e2e

import (
	"fmt"
	"os"
	"strings"
	"testing"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/berth-scheduler/berth/pkg/apis"
	"github.com/berth-scheduler/berth/test/testbed"
)

func TestExplainListsEveryObstacle(t *testing.T) {
	far := testbed.Node("far", "linux/arm64", zone, "b")
	far.Spec.Taints = []v1.Taint{{Key: "gpu", Value: "a100", Effect: v1.TaintEffectNoSchedule}, {Key: "spot", Effect: v1.TaintEffectNoExecute}}
	e := setup(t, far, withShim(testbed.Node("near", "linux/amd64", zone, "a", "wasm", "yes"))).start()
	for i := range 40 {
		e.apply(testbed.Node(fmt.Sprint("many-", i), "linux/amd64", zone, "b"))
	}
	e.editStatus("far", func(s *v1.NodeStatus) { s.Allocatable[v1.ResourceCPU] = resource.MustParse("1") })
	e.applyPolicy(policy("web", "a=100", strict))
	e.apply(spinClass(), deployment("web", 2, wasmImage, withClass, beside(amd64Only), requesting("2"), spec("nodeSelector: {disk: ssd}")))
	e.expect("web", host, "Pending:2")

	out := e.cli("explain", "-n", e.ns, "deploy/web")
	e.expectExit(out, 0, "0 placed, 2 Pending", "wasip1/wasm", "40 linux/amd64 nodes (many-0, many-1, many-10 and 37 more) cannot:",
		"has the taint gpu=a100:NoSchedule", "has the taint spot:NoExecute", "lack the label disk=ssd", "insufficient cpu even when empty: the pod requests 2",
		`amd64-only:1" is built only for linux/amd64`, `lack the "spin" Wasm shim; looked for "spin" in status.runtimeHandlers`, `in no domain of SchedulePolicy "web"`)
	if !strings.HasSuffix(out.stdout, "To use near:\n  - label the node disk=ssd, or take that out of nodeSelector\n") || strings.Count(out.stdout, "\n") > 35 || strings.Contains(out.stdout, "\x1b") {
		t.Errorf("it should be short, plain, and end with the closest node:\n%s", out)
	}
	e.expectExit(e.cli("explain", "-A", "deployments.apps", "web", "-o", "yaml"), 0, `{key: "gpu", operator: Equal, value: "a100"`, "plugin: TaintToleration")

	e.editNode("near", func(n *v1.Node) { n.Labels["disk"] = "ssd" })
	e.expect("web", host, "near:2")
	e.expectExit(e.cli("explain", "-n", e.ns, e.pods("web")[0].Name), 0, "is on node near, where berth put it", "1 linux/amd64 node (near) can take the pod")
	e.expectExit(e.cli("explain", "-n", e.ns, "nothing"), 2, `pod "nothing" not found`)
	e.expectExit(e.cli("explain", "service/web"), 2, "cannot explain")
}

func TestExplainPodsThatBerthDidNotPlace(t *testing.T) {
	e := setup(t, mixedNodes()...)
	e.must(e.Configure(e.ctx, e.settings))
	e.own(e.StartStockScheduler(e.ctx))
	onArm := spec("nodeName: arm")
	e.apply(pod("named", amd64Only, onArm), pod("static", multi, onArm, annotated(v1.MirrorPodAnnotationKey, "x")), pod("orphan", multi, spec("schedulerName: nobody")),
		pod("stock", amd64Only, stock, spec("nodeSelector: {kubernetes.io/arch: arm64}")), cronJob("later", arm64Only), pod("hostile", "a\x1b[2Jb", onArm))
	e.expect("stock", host, "Failing:1")
	for target, want := range map[string][]string{
		"named":         {"set nodeName: arm, so it passed no scheduler", "That node cannot run it"},
		"static":        {"is a static pod", "passed no scheduler"},
		"orphan":        {"is nobody running?"},
		"stock":         {"where default-scheduler put it", "That node cannot run it: it is linux/arm64, but image", "Berth's view"},
		"cronjob/later": {"has no pods", "(arm) can take the pod"},
		"hostile":       {`Image a\u001b[2Jb`},
	} {
		e.expectExit(e.cli("explain", "-n", e.ns, target), 0, want...)
	}
}

func TestAudit(t *testing.T) {
	e := setup(t, mixedNodes()...).start()
	e.own(e.StartStockScheduler(e.ctx))
	e.apply(deployment("anywhere", 3, multi, stock, requesting("1")), deployment("guarded", 1, amd64Only, requesting("1")),
		deployment("selected", 1, amd64Only, stock, spec("nodeSelector: {kubernetes.io/arch: amd64}")), cronJob("exposed", amd64Only, stock),
		daemonSet("agent", amd64Only, stock), pod("static", arm64Only, spec("nodeName: amd"), annotated(v1.MirrorPodAnnotationKey, "x")),
		cronJob("stranded", amd64Only, spec("nodeSelector: {kubernetes.io/arch: arm64}")), pod("unknown", "elsewhere.test/app:1", requesting("1")))
	e.expect("agent", host, "Failing:1 amd:1")
	e.expect("selected", host, "amd:1")
	e.expect("guarded", host, "amd:1")
	e.expect("unknown", host, "amd:1")
	e.expectStored("elsewhere.test/app:1", "runs linux/amd64")
	e.until(func() error { return contains(fmt.Sprint(len(e.pods("anywhere"))), "3") })

	e.expectExit(e.audit("--platform", "linux/arm64"), 0, "PODS linux/amd64 linux/arm64 FINDING",
		"Deployment/anywhere 3 yes yes ok", "Deployment/guarded 1 yes no ok", "Deployment/selected 1 yes no ok",
		"CronJob/exposed 0 yes no could land on linux/arm64", "DaemonSet/agent 2 yes no 1 pod on a node that cannot run it",
		"CronJob/stranded 0 yes no can run on no node", "Pod/static 1 no yes 1 pod on a node", "Pod/unknown 1 yes ? an image is unknown",
		amd64Only+" 1 linux/amd64", "of 5 cores) could move to linux/arm64 today; 20% is blocked and 20% unknown.")
	constrained := e.in(e.namespace(apis.LabelConstrain))
	constrained.apply(cronJob("safe", amd64Only, stock))
	e.expectExit(e.cli("audit", "-n", constrained.ns), 0, "and 0 more could land")
	e.expectExit(e.cli("explain", "-n", e.ns, "ds/agent"), 0, "(amd) can take the pod")
	e.expectExit(e.cli("audit", "-A", "-o", "json", "--platform", "linux/s390x"), 0, `"movableMilliCPU": 0`, `"node": "arm"`)
	e.expectExit(e.cli("audit", "--platform", "arm64"), 2, "want os/architecture")
}

func TestMissingPermissionsGiveAPartialAnswer(t *testing.T) {
	e := setup(t, mixedNodes()...).start()
	e.apply(pod("app", "preloaded", pulled(v1.PullNever), spec("nodeSelector: {disk: ssd}")))
	e.expect("app", host, "Pending:1")
	e.expectExit(e.cli("explain", "-n", e.ns, "app", "--kubeconfig", e.reader(`{apiGroups: [""], resources: [nodes], verbs: [list]}`)), 0,
		"lacks the label disk=ssd", "note: no permission to list pods in other namespaces", "no permission to get configmaps berth-system/berth", "no permission to list schedulepolicies")
	blind := e.reader(`{apiGroups: [""], resources: [namespaces], verbs: [list]}`)
	e.until(func() error {
		return contains(e.cli("explain", "-n", e.ns, "app", "--kubeconfig", blind).String(), "exit 0", "The scheduler says: 0/2 nodes", "no permission to list nodes")
	})
	e.expectExit(e.cli("audit", "-n", e.ns, "--kubeconfig", blind), 0, "no node is known")
	e.expectExit(e.run(e.manifest(pod("p", "preloaded", pulled(v1.PullNever))), "berth", "plan", "-f", "-", "--kubeconfig", blind), 2, "give --nodes")
}

func TestAsAKubectlPlugin(t *testing.T) {
	e := setup(t)
	e.apply(deployment("web", 0, multi))
	for _, name := range []string{"kubectl-berth", "kubectl_complete-berth"} {
		e.must(os.Symlink(options.Berth, e.Path(name)))
		defer os.Remove(e.Path(name))
	}
	e.expectExit(e.run("", "berth-sandbox", "kubectl", "berth", "status", "--context", "berth-sandbox", "-n", e.ns), 0, "No split workloads found.")
	e.expectExit(e.run("", "berth-sandbox", "kubectl", "berth", "plan", "--help"), 0, "kubectl berth plan -f deploy/")
	e.expectExit(e.run("", "berth-sandbox", "kubectl", "__complete", "berth", "explain", "-n", e.ns, "deploy/"), 0, "deploy/web\n")
	e.expectExit(e.cli("completion", "bash"), 0, "__start_berth")
	e.expectExit(e.cli("status", "--context", "other"), 2, `"other"`)
}
