package e2e

import (
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-scheduler/berth/pkg/apis"
	"github.com/berth-scheduler/berth/test/testbed"
	"github.com/berth-scheduler/berth/test/testbed/walkthrough"
)

const anyWorker = "w1:1 w2:1 w3:1"

// wantedOutcomes is by example and workload. With no counts, it lists the nodes that are used.
var wantedOutcomes = map[string]map[string]string{
	"platforms.yaml":      {"pod": "w1:1", "deployment": "w1:3", "statefulset": "w1:3", "job": "w1:3", "anywhere": anyWorker},
	"blog.yaml":           {"blog": "w1:3", "database": "w1:2"},
	"private.yaml":        {"api": "w1:3", "worker": "w2:3"},
	"daemonset.yaml":      {"agent": "w1:1"},
	"wasm-selector.yaml":  {"hello": "w3:3"},
	"wasm.yaml":           {"hello": "w3:3"},
	"split-pair.yaml":     {"pair": "zone-a:1 zone-b:1"},
	"split-equal.yaml":    {"web": "zone-a:5 zone-b:5"},
	"split-20-80.yaml":    {"web": "zone-a:2 zone-b:8 after 3 moves"},
	"split-70-30.yaml":    {"shop": "zone-a:4 zone-b:1"},
	"split-two-keys.yaml": {"shop": "od-a:2 od-b:2 od-c:2 spot-a:5 spot-b:4 spot-c:5"},
	"taints/1.yaml":       {"front": "w3:3", "back": "w3:3"},
	"taints/2.yaml":       {"front": "3 Pending", "back": "3 Pending"},
	"taints/3.yaml":       {"front": "w1 w2", "back": "3 Pending"},
	"taints/4.yaml":       {"front": "w1 w2", "back": anyWorker},
	"taints/5.yaml":       {"front": anyWorker, "back": "w1:3"},
	"taints/6.yaml":       {"front": "w2:3", "back": "w1:3"},
	"node-choice.yaml":    {"special": "w2:3", "named": "control-plane:1", "agent": anyWorker},
	"taint-effects.yaml":  {"picky": "w1:3"},
}

func places(o walkthrough.Outcome) string {
	return strings.Join(slices.Sorted(maps.Keys(o.Running)), " ")
}

func TestWalkthroughsAndTheirPlans(t *testing.T) {
	e := setup(t).start()
	e.startWebhook()
	run := &walkthrough.Run{Cluster: e.Cluster, Scheduler: apis.SchedulerName}
	t.Cleanup(func() { e.must(e.Empty(e.ctx, run.Namespace)) })
	for _, step := range walkthrough.Steps {
		e.must(walkthrough.Prepare(e.ctx, step, run))
		planned := e.in(run.Namespace).plan("", "-f", filepath.Join("manifests/examples", step.File))
		outcomes, err := run.Play(e.ctx, step)
		e.must(err)
		if len(outcomes) != len(wantedOutcomes[step.File]) {
			t.Errorf("%s: %v", step.File, outcomes)
		}
		for _, outcome := range outcomes {
			if want := wantedOutcomes[step.File][outcome.Workload]; outcome.String() != want && (places(outcome) != want || outcome.Pending+len(outcome.Failing) > 0) {
				t.Errorf("%s: %s is at %q, want %q", step.File, outcome.Workload, outcome, want)
			}
			if step.Heals { // Only now does a plan know where they run.
				e.in(run.Namespace).expectStored(testbed.SampleHost+"/private/worker:1", "fails linux/amd64 ExecFormatError, runs linux/arm64")
				planned = e.in(run.Namespace).plan("", "-f", filepath.Join("manifests/examples", step.File))
			}
			e.expectPlanOfStep(step, outcome, planned)
		}
	}
	e.expectEvictions(3)
}

func (e *env) expectPlanOfStep(step walkthrough.Step, outcome walkthrough.Outcome, planned planResult) {
	e.Helper()
	plan := walkthrough.Outcome{Running: map[string]int{}}
	for _, pod := range planned.of(outcome.Workload) {
		switch {
		case pod.Node == "":
			plan.Pending++
		case step.ByZone:
			plan.Running[map[string]string{"w1": "zone-a", "w2": "zone-b", "w3": "zone-b"}[pod.Node]]++
		default:
			plan.Running[pod.Node]++
		}
	}
	// Among equal nodes the scheduler draws lots, so only a split has counts to compare.
	if plan.Pending != outcome.Pending || places(plan) != places(outcome) || (step.ByZone && !maps.Equal(plan.Running, outcome.Running)) {
		e.Errorf("%s: %s was planned at %q and landed at %q", step.File, outcome.Workload, plan, outcome)
	}
}

func TestDaemonSetsAndMirrorPodsAreNeverSplit(t *testing.T) {
	e := setup(t, zoned("a1", "b1")...).start()
	mirror := pod("static", multi, annotated(v1.MirrorPodAnnotationKey, "x"), spec("nodeName: b1"))
	e.applyPolicy(policy("agent", "a=100,b=0", strict, "resourceSelectors: {labelSelectors: [{}]}"))
	e.apply(daemonSet("agent", multi))
	e.expect("agent", host, "a1:1 b1:1")
	e.apply(zoned("b2")[0], mirror)
	e.expect("agent", host, "a1:1 b1:1 b2:1")
	e.expect("static", host, "b1:1")
	e.applyPolicy(policy("agent", "a=0,b=100", strict, "resourceSelectors: {labelSelectors: [{}]}"))
	if status := e.expectCondition("agent", "Balanced", "NoPods"); status.GroupCount != 0 || e.writes("pods")+e.writes("pods/eviction") != 0 {
		t.Errorf("status %+v, calls %v", status, e.calls())
	}
}

func TestDemo(t *testing.T) {
	e := setup(t)
	out := e.run("", "berth-sandbox", "demo")
	e.expectExit(out, 0, "FAIL (exec format error)", "FAIL (no match for platform)", "FAIL (no such runtime handler)", "after 3 moves", "fewest available: 10\n", ", 0 under Berth.")
}

// startSandbox runs the sandbox with its files in dir, as "make sandbox" does, and returns what it has printed once it is up.
func (e *env) startSandbox(dir string, args ...string) (cmd *exec.Cmd, greeting string) {
	e.Helper()
	log := e.file("log", "")
	out, err := os.OpenFile(log, os.O_WRONLY, 0)
	e.must(err)
	defer out.Close()
	cmd = exec.CommandContext(e.Context(), options.Sandbox, args...)
	cmd.Env, cmd.Stdout, cmd.Stderr = []string{"TMPDIR=" + dir}, out, out
	cmd.Cancel, cmd.WaitDelay = func() error { return cmd.Process.Signal(syscall.SIGINT) }, testbed.Timeout
	e.must(cmd.Start())
	e.Cleanup(func() { _ = cmd.Wait() })
	e.until(func() error {
		text, _ := os.ReadFile(log)
		greeting = string(text)
		return contains(greeting, "Ctrl-C")
	})
	return cmd, greeting
}

func TestSandboxLeavesNothingBehind(t *testing.T) {
	e := setup(t)
	dir := t.TempDir()
	cmd, _ := e.startSandbox(dir)
	homes, _ := filepath.Glob(filepath.Join(dir, "*"))
	e.expectExit(e.run("", filepath.Join(homes[0], "bin/kubectl"), "--kubeconfig", filepath.Join(homes[0], "kubeconfig"), "get", "nodes"), 0, "control-plane", "w3")

	e.must(cmd.Process.Signal(syscall.SIGINT))
	e.must(cmd.Wait())
	if left, _ := os.ReadDir(dir); len(left) > 0 {
		t.Errorf("left files: %v", left)
	}
	commands, _ := filepath.Glob("/proc/[0-9]*/cmdline")
	for _, path := range commands {
		if command, _ := os.ReadFile(path); strings.Contains(string(command), dir) {
			t.Errorf("left a process: %q", command)
		}
	}
}

func TestBadConfigurationStopsStartUp(t *testing.T) {
	e := setup(t)
	const head = "apiVersion: kubescheduler.config.k8s.io/v1\nkind: KubeSchedulerConfiguration\n"
	mistyped := e.file("bad.yaml", head+"profiles: [{pluginConfig: [{name: ImagePlatform, args: {registries: [{host: a, plainHttp: true}]}}]}]")
	for _, command := range []string{"scheduler", "webhook"} {
		e.expectExit(e.cli(command, "--config", mistyped), 1, `bad.yaml: profiles[0].pluginConfig[0] (ImagePlatform): args: unknown field "registries[0].plainHttp"`)
	}
	// A file saved on Windows starts it, and what it writes out starts it again.
	saved := e.file("saved.yaml", strings.ReplaceAll(fmt.Sprintf("\ufeff---\n---\n%sclientConnection: {kubeconfig: %s}\n---\n", head, e.Kubeconfig), "\n", "\r\n"))
	for range 2 {
		e.expectExit(e.cli("scheduler", "--config", saved, "--secure-port=0", "--write-config-to", saved), 0)
		written, err := os.ReadFile(saved)
		e.must(err)
		e.must(contains(string(written), "schedulerName: berth", "resourceName: berth", "name: WeightedSpread", "name: TaintToleration"))
	}
	e.expectExit(e.cli("version"), 0, "berth ", "Kubernetes v1.37.2")
}

func TestNoConfigurationServesBerth(t *testing.T) {
	e := setup(t, mixedNodes()...)
	kubeconfig, err := e.KubeconfigFor(e.ctx, testbed.Namespace, "berth-scheduler")
	e.must(err)
	cmd := exec.CommandContext(t.Context(), options.Berth, "scheduler", "--kubeconfig", kubeconfig, "--secure-port=0")
	e.must(cmd.Start())
	e.apply(pod("app", "preloaded", pulled(v1.PullNever), spec("nodeSelector: {kubernetes.io/arch: arm64}")))
	e.expect("app", host, "arm:1")
	e.must(cmd.Process.Signal(syscall.SIGTERM))
	e.must(cmd.Wait())
}

func TestBadPoliciesAreRefused(t *testing.T) {
	e := setup(t)
	for want, p := range map[string]string{
		"percentages must sum to 100":             e.manifest(policy("p", "a=20,b=70")),
		"Duplicate value":                         e.manifest(policy("p", "a=20,a=80")),
		"greater than or equal to 0":              e.manifest(policy("p", "a=-20,b=100")),
		"minReplicas must not exceed maxReplicas": e.manifest(policy("p", "a=100;minReplicas: 3;maxReplicas: 2")),
		"must be a label name":                    e.manifest(policy("p", "", "spreadConstraints: {topologyKey: 'a b'}")),
		"give at least one selector":              e.manifest(policy("p", "", "resourceSelectors: {labelSelectors: []}")),
		"every key must be a label name":          e.manifest(policy("p", "", "nodeSelector: {matchLabels: {'a b': c}}")),
		"In and NotIn need values":                e.manifest(policy("p", "", "namespaceSelector: {matchExpressions: [{key: a, operator: In}]}")),
		`Unsupported value: "Sometimes"`:          e.manifest(policy("p", "", "rebalance: {mode: Sometimes}")),
		"must be a duration":                      strings.Replace(e.manifest(policy("p", "", noSettle)), "0s", "5 minutes", 1),
	} {
		e.expectExit(e.kubectl(p, "apply", "-f", "-"), 1, want)
	}
}
