package e2e

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"
	v1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/berth-scheduler/berth/pkg/apis"
	"github.com/berth-scheduler/berth/pkg/apis/v1alpha1"
	"github.com/berth-scheduler/berth/test/testbed"
)

const typo = "lookupTimeuot: 5s"

// forRelease gives a test a cluster of its own with these nodes, and a stock scheduler to place Berth's pods.
func forRelease(t *testing.T, nodes ...*v1.Node) *env {
	e := setupAlone(t)
	e.must(e.CreateNamespace(e.ctx, testbed.Namespace, map[string]string{"pod-security.kubernetes.io/enforce": "restricted"}))
	for _, node := range nodes {
		e.apply(node)
	}
	e.own(e.StartStockScheduler(e.ctx))
	return e
}

// step runs a part of a test. The parts build on each other.
func (e *env) step(name string, run func(*env)) {
	e.Run(name, func(t *testing.T) {
		part := *e
		part.T = t
		run(&part)
	})
}

// storedConfig returns the configuration that the commands read.
func (e *env) storedConfig() string {
	e.Helper()
	stored := &v1.ConfigMap{ObjectMeta: ofRelease("berth")}
	e.get(stored)
	return stored.Data["config.yaml"]
}

// expectEvictable waits for the API server to allow so many of a component's pods to be evicted at once.
func (e *env) expectEvictable(component string, want int32) {
	e.Helper()
	e.until(func() error {
		b := &policyv1.PodDisruptionBudget{ObjectMeta: ofRelease("berth-" + component)}
		e.get(b)
		return errors.Join(equal(b.Status.ObservedGeneration, b.Generation), equal(b.Status.CurrentHealthy, 2), equal(b.Status.DisruptionsAllowed, want))
	})
}

func TestTheLifeOfARelease(t *testing.T) {
	controlPlane, windows := testbed.Node("control-plane", "linux/amd64"), testbed.Node("windows", "windows/amd64")
	controlPlane.Spec.Taints = []v1.Taint{{Key: "node-role.kubernetes.io/control-plane", Effect: v1.TaintEffectNoSchedule}}
	e := forRelease(t, zoned("a1")[0], controlPlane, windows)
	e.refuseFixedIDs() // It holds for every pod below: the components', the hook's and the placeholders.
	components := []string{"scheduler", "webhook", "hub"}
	upgradeBoth := func(e *env, values string) {
		e.upgrade(values)
		e.mustHelm(values+"part: hub", "upgrade", "--install", "berth-hub", "manifests/chart")
	}
	upgradeBoth(e, e.chartConfig(""))
	for _, component := range components {
		e.rolledOut(component)
	}

	e.step("the only node that can hold Berth is drained", func(e *env) {
		defer func() { e.expectExit(e.kubectl("", "uncordon", "a1"), 0) }()
		for _, component := range components {
			e.expectEvictable(component, 2)
		}
		e.expectExit(e.kubectl("", "drain", "a1", "--delete-emptydir-data", "--timeout=80s"), 0, "drained")
	})

	e.step("an upgrade on two nodes ends with a replica on each", func(e *env) {
		for _, component := range components {
			e.rolledOut(component)
		}
		// Both old replicas are on a1. Counting them would send both new ones to the roomier b1.
		roomy := zoned("b1")[0]
		roomy.Status.Capacity[v1.ResourceCPU] = roomy.Status.Capacity[v1.ResourcePods]
		e.apply(roomy, pod("filler", multi, stock, requesting("16"), spec("nodeName: a1")), pod("probe", multi, stock, spec("nodeSelector: {%s: b}", zone)))
		e.expect("probe", zone, "b:1")
		upgradeBoth(e, e.chartConfig("lookupTimeout: 5s"))
		for _, component := range components {
			if pods := e.rolledOut(component); pods[0].Spec.NodeName == pods[1].Spec.NodeName {
				e.Errorf("both replicas of the %s are on %s", component, pods[0].Spec.NodeName)
			}
			e.expectEvictable(component, 1)
		}
	})

	e.step("old pods outlive a typo", func(e *env) {
		old := map[string]v1.Pod{}
		for _, component := range components {
			old[component] = e.rolledOut(component)[0]
		}
		upgradeBoth(e, e.chartConfig(typo)+crashes)
		e.must(contains(e.storedConfig(), typo))
		for _, component := range components {
			e.must(errors.Join(contains(e.mounted(e.crashing(component))[configPath], typo), contains(e.mounted(old[component])[configPath], "lookupTimeout: 5s")))
		}
		_, err := e.launch(e.crashing("scheduler"))
		e.must(contains(fmt.Sprint(err), "lookupTimeuot"))
		e.own(e.launch(old["webhook"]))
		scheduler := e.own(e.launch(old["scheduler"]))
		defer scheduler.Stop()
		e.apply(pod("placed", multi))
		e.expect("placed", v1.LabelOSStable, "linux:1")
	})

	e.step("the hook frees gated pods and deletes placeholders", func(e *env) {
		e.upgrade(e.chartConfig(""))
		scheduler, webhook := e.own(e.launch(e.rolledOut("scheduler")[0])), e.own(e.launch(e.rolledOut("webhook")[0]))
		e.expectAnswer(webhook)
		e = e.in(e.namespace(apis.LabelAutoscale))
		e.until(func() error { return equal(len(e.admitted(pod("probe", multi)).SchedulingGates), 1) })
		e.apply(onto("a,z", deployment("web", 4, multi)))
		e.expectPlaceholders(2)
		webhook.Kill()
		scheduler.Kill()
		e.apply(pod("gated", multi, spec("schedulingGates: [{name: %s}]", apis.GateHome)))
		var hook errgroup.Group
		hook.Go(func() error {
			out, err := e.RunJob(e.ctx, "berth-undo-moves")
			return errors.Join(err, contains(out, "Released 1 gated pod and deleted 2 placeholders"))
		})
		e.mustHelm("", "uninstall", "berth", "--timeout", "2m")
		e.must(hook.Wait())
		e.expectHomes("gated", "none:1")
		e.expectPlaceholders(0)
	})
}

func TestTheBudgetCanBeChosen(t *testing.T) {
	e := setup(t, zoned("a1")[0], testbed.Node("tainted", "linux/amd64"))
	e.editNode("tainted", func(n *v1.Node) {
		n.Spec.Taints = []v1.Taint{{Key: "team", Value: "ops", Effect: v1.TaintEffectNoSchedule}}
	})
	for values, want := range map[string]string{
		"tolerations: [{key: team, value: ops}]":   "1",
		"tolerations: [{operator: Exists}]":        "1",
		"tolerations: [{key: team, value: other}]": "100%",
		"podDisruptionBudget: {maxUnavailable: 1}": "1",
	} {
		e.expectExit(e.helm("part: hub\n"+values, "template", "--dry-run=server"), 0, "maxUnavailable: "+want+"\n")
	}
	e.expectExit(e.helm("podDisruptionBudget: {maxUnavailable: 0}", "template"), 1, "/podDisruptionBudget/maxUnavailable")
}

func TestThePodsRunAsTheImagesUser(t *testing.T) {
	e := setup(t)
	dockerfile, err := os.ReadFile(filepath.Join(root, "Dockerfile"))
	e.must(err)
	if !regexp.MustCompile(`(?m)^USER [1-9][0-9]*(:[0-9]+)?$`).Match(dockerfile) {
		t.Error("a kubelet would refuse the pods: runAsNonRoot with no runAsUser needs a numeric USER that is not root")
	}
	const foreign = "initContainers: [{name: copy, image: runs-as-root}]"
	e.expectExit(e.helm(foreign, "template"), 0, "runAsUser: 65532")
	if out := e.helm(foreign, "template", "--api-versions=security.openshift.io/v1"); out.code != 0 || strings.Contains(out.stdout, "runAsUser") {
		t.Errorf("OpenShift gets %s", out)
	}
}

// enforceAsAKS adds to every namespaceSelector what AKS's admissions enforcer does, and as that manager.
func (e *env) enforceAsAKS() {
	e.Helper()
	e.until(func() error {
		hooks := e.webhookConfiguration()
		for _, hook := range hooks.Webhooks {
			hook.NamespaceSelector.MatchExpressions = append(hook.NamespaceSelector.MatchExpressions,
				metav1.LabelSelectorRequirement{Key: "control-plane", Operator: metav1.LabelSelectorOpNotIn, Values: []string{"true"}},
				metav1.LabelSelectorRequirement{Key: "kubernetes.azure.com/managedby", Operator: metav1.LabelSelectorOpNotIn, Values: []string{"aks"}})
		}
		return e.Objects.Update(e.ctx, hooks, client.FieldOwner("admissionsenforcer"))
	})
}

func TestAnUpgradeFromTheLastReleaseAndItsRollback(t *testing.T) {
	e := forRelease(t, zoned("a1", "b1")...)
	e.mayBeForbidden = true // After the rollback, the newer pods lack their newer rights.
	dir, released := e.release(lastRelease)
	e.mustHelm(e.chartConfig(""), "install", "berth", filepath.Join(dir, "manifests/chart"))
	e.UseBerth(released)
	leader, webhook := e.own(e.launch(e.rolledOut("scheduler")[0])), e.own(e.launch(e.rolledOut("webhook")[0]))
	e.expectAnswer(webhook)
	e.applyPolicy(policy("web", "a=20,b=80", noSettle))
	e.apply(deployment("web", 10, multi))
	e.expectVerdict("web", "a:2 b:8", v1alpha1.ReasonOnTarget)
	e.expect("web", zone, "a:2 b:8")
	versions := func() string {
		var all []string
		for _, pod := range e.pods("web") {
			all = append(all, pod.Name+"@"+pod.ResourceVersion)
		}
		slices.Sort(all)
		return fmt.Sprint(all)
	}
	before, probes := versions(), 0
	schedules := func() {
		e.Helper()
		probes++
		name := fmt.Sprint("probe-", probes)
		e.apply(pod(name, multi))
		e.expect(name, v1.LabelOSStable, "linux:1")
	}
	// The old pods work on beside the new ones, which take over as soon as they go.
	roll := func(program string) {
		e.Helper()
		schedules()
		e.UseBerth(program)
		nextLeader, nextWebhook := e.own(e.launch(e.rolledOut("scheduler")[0])), e.own(e.launch(e.rolledOut("webhook")[0]))
		e.expectAnswer(webhook)
		leader.Stop()
		webhook.Stop()
		leader, webhook, e.berth = nextLeader, nextWebhook, nextLeader
		schedules()
		e.expectAnswer(webhook)
	}

	e.enforceAsAKS()
	e.upgrade("", "--reuse-values")
	roll(options.Berth)
	e.nudge()
	e.must(equal(versions(), before))

	e.applyPolicy(policy("edited", "a=100"))
	e.apply(deployment("edited", 2, multi))
	e.expect("edited", zone, "a:2")
	e.expectExit(e.cli("pause"), 0)
	e.upgrade(e.chartConfig("lookupTimeout: 5s"))
	hooks := e.webhookConfiguration()
	e.must(errors.Join(contains(e.storedConfig(), "lookupTimeout: 5s"), equal(hooks.Annotations["admissions.enforcer/disabled"], "true"),
		contains(hooks.Webhooks[0].NamespaceSelector.String(), apis.LabelConstrain, "kube-system", "managedby")))
	roll(options.Berth)
	e.expectMetric(1, "berth_paused")
	e.apply(policy("edited", "a=50,b=50"))
	e.expectVerdict("edited", "a:2 b:0", v1alpha1.ReasonPaused)
	e.applyPolicy(policy("edited", "a=100"))
	e.expectExit(e.cli("resume"), 0)

	// The first revision has the selectors as they were before AKS added to them.
	e.expectExit(e.cli("undo-moves"), 0)
	e.mustHelm("", "rollback", "berth", "1", "--force-conflicts")
	roll(released)
	e.applyPolicy(policy("web", "a=20,b=80"))
	e.expectVerdict("web", "a:2 b:8", v1alpha1.ReasonOnTarget)
	e.must(equal(versions(), before))
	e.expectEvictions(0)
}
