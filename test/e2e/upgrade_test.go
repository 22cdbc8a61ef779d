package e2e

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"
	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	flowcontrolv1 "k8s.io/api/flowcontrol/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/client-go/rest"

	"github.com/berth-scheduler/berth/manifests"
	"github.com/berth-scheduler/berth/pkg/apis"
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

	e.step("a drain of one of two nodes leaves a replica, and ends", func(e *env) {
		defer func() { e.expectExit(e.kubectl("", "uncordon", "b1"), 0) }()
		e.expectExit(e.kubectl("", "drain", "b1", "--delete-emptydir-data", "--force", "--timeout=80s"), 0, "drained")
		for _, component := range components {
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
	requiring := func(terms string) string {
		return "tolerations: [{operator: Exists}]\naffinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [" + terms + "]}}}"
	}
	for values, want := range map[string]string{
		"tolerations: [{key: team, value: ops}]":   "1",
		"tolerations: [{operator: Exists}]":        "1",
		"tolerations: [{key: team, value: other}]": "100%",
		"podDisruptionBudget: {maxUnavailable: 1}": "1",

		requiring("{matchExpressions: [{key: " + zone + ", operator: In, values: [a]}]}"):                                                           "100%",
		requiring("{matchExpressions: [{key: " + zone + ", operator: NotIn, values: [b]}]}"):                                                        "1",
		requiring("{matchFields: [{key: metadata.name, operator: In, values: [a1]}]}"):                                                              "100%",
		requiring("{matchExpressions: [{key: " + zone + ", operator: Exists}]}, {matchExpressions: [{key: " + zone + ", operator: DoesNotExist}]}"): "1",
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

func TestTheDefaultsLetNodesGoAndTheLeaderStay(t *testing.T) {
	e := setup(t)
	for _, manifest := range []string{string(manifests.Install), e.helm("", "template").stdout, e.helm("part: hub", "template", "--dry-run=server").stdout} {
		objects, err := testbed.Decode([]byte(manifest))
		e.must(errors.Join(err, contains(manifest, "kind: PodDisruptionBudget", "kind: Deployment")))
		for _, object := range objects {
			switch o := object.(type) {
			case *policyv1.PodDisruptionBudget:
				e.must(equal(o.Spec.MaxUnavailable.String(), "1"))
			case *appsv1.Deployment:
				e.must(equal(o.Spec.Template.Annotations["cluster-autoscaler.kubernetes.io/safe-to-evict"], "true"))
			}
		}
	}

	level := &flowcontrolv1.PriorityLevelConfiguration{ObjectMeta: named("leader-election")}
	e.get(level)
	scheduler, err := rest.HTTPClientFor(e.configOf("berth-scheduler"))
	e.must(err)
	for path, want := range map[string]bool{"/apis/coordination.k8s.io/v1/namespaces/kube-system/leases/berth": true, "/api/v1/nodes": false} {
		e.until(func() error {
			resp, err := scheduler.Get(e.Config.Host + path)
			if err != nil {
				return err
			}
			defer resp.Body.Close()
			return equal(resp.Header.Get(flowcontrolv1.ResponseHeaderMatchedPriorityLevelConfigurationUID) == string(level.UID), want)
		})
	}
}
