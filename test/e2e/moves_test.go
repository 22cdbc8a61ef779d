package e2e

import (
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/berth-scheduler/berth/pkg/apis"
	"github.com/berth-scheduler/berth/test/testbed"
	"github.com/berth-scheduler/berth/test/testbed/images"
	"github.com/berth-scheduler/berth/test/testbed/kubelet"
)

func startingAfter(d string) trait { return annotated(kubelet.AnnotationStartAfter, d) }

func surging(pods int, d *appsv1.Deployment) *appsv1.Deployment {
	d.Spec.Strategy.RollingUpdate = &appsv1.RollingUpdateDeployment{MaxSurge: ptr.To(intstr.FromInt(pods)), MaxUnavailable: ptr.To(intstr.FromInt(1 - min(pods, 1)))}
	return d
}

func recreating(d *appsv1.Deployment) *appsv1.Deployment {
	d.Spec.Strategy.Type = appsv1.RecreateDeploymentStrategyType
	return d
}

func replicaSet(name string, replicas int32, traits ...trait) *appsv1.ReplicaSet {
	return &appsv1.ReplicaSet{ObjectMeta: named(name), Spec: appsv1.ReplicaSetSpec{Replicas: &replicas, Selector: selecting(name), Template: template(name, multi, traits)}}
}

// runInA starts workloads under policies that keep them in zone a, and returns their pods' names by app.
func (e *env) runInA(workloads ...client.Object) map[string]string {
	e.Helper()
	for _, w := range workloads {
		e.applyPolicy(policy(w.GetName(), "a=100"))
		e.apply(w)
	}
	names := map[string]string{}
	for _, w := range workloads {
		e.until(func() error {
			e.must(e.Objects.Get(e.ctx, client.ObjectKeyFromObject(w), w))
			switch w := w.(type) {
			case *appsv1.Deployment:
				return equal(w.Status.AvailableReplicas, *w.Spec.Replicas)
			case *appsv1.ReplicaSet:
				return equal(w.Status.AvailableReplicas, *w.Spec.Replicas)
			}
			return nil
		})
		names[w.GetName()] = e.owned(w.GetName())
	}
	return names
}

func equal[T comparable](got, want T) error {
	if got != want {
		return fmt.Errorf("got %v, want %v", got, want)
	}
	return nil
}

// owned lists an app's pods, and marks those that show any trace of a move.
func (e *env) owned(app string) string {
	var names []string
	for _, pod := range e.pods(app) {
		if metav1.GetControllerOf(&pod) == nil || len(pod.OwnerReferences) != 1 || pod.Annotations[apis.AnnotationDetachedFrom]+pod.Annotations[apis.AnnotationMove] != "" {
			pod.Name += "(moving)"
		}
		names = append(names, pod.Name)
	}
	return strings.Join(names, " ")
}

// expectNothingLost waits for just the pods that an app had, all in their ReplicaSet.
func (e *env) expectNothingLost(app string, had map[string]string) {
	e.Helper()
	e.until(func() error { return equal(e.owned(app), had[app]) })
}

// expectMoving waits for an old pod and its replacement.
func (e *env) expectMoving(app string, replicas int) {
	e.Helper()
	e.until(func() error {
		return errors.Join(contains(e.owned(app), "(moving)"), equal(len(e.pods(app)), replicas+1))
	})
}

func (e *env) measure(app string, minReady time.Duration) func() testbed.Extremes {
	e.Helper()
	stop, err := e.Measure(e.ctx, e.ns, "app="+app, minReady)
	e.must(err)
	return func() testbed.Extremes {
		e.Helper()
		extremes, err := stop()
		e.must(err)
		return extremes
	}
}

func (e *env) annotateNode(name, key, value string) {
	e.Helper()
	e.editNode(name, func(n *v1.Node) { metav1.SetMetaDataAnnotation(&n.ObjectMeta, key, value) })
}

// expectReason wants the policy, berth status and berth explain to give one reason, with these texts.
func (e *env) expectReason(app, reason string, texts ...string) {
	e.Helper()
	e.expectCondition(app, "Balanced", reason, texts...)
	for _, args := range [][]string{{"status"}, {"explain", e.pods(app)[0].Name}} {
		e.expectExit(e.cli(append(args, "-n", e.ns)...), 0, append(texts, fmt.Sprintf("(policy %s): %s", app, reason))...)
	}
}

func TestMovesKeepPodsAvailable(t *testing.T) {
	e := setup(t, zoned("a1", "b1")...)
	e.must(e.Configure(e.ctx, e.settings))
	e.berth = e.own(e.StartScheduler(e.ctx, "--leader-elect=false", "-v=4"))
	slow := startingAfter("500ms")
	patient, recreated, bare := deployment("patient", 3, multi, slow), recreating(deployment("recreated", 3, multi, slow)), replicaSet("bare", 3, slow)
	patient.Spec.MinReadySeconds, recreated.Spec.MinReadySeconds, bare.Spec.MinReadySeconds = 7, 2, 2
	e.runInA(patient, recreated, bare, surging(1, deployment("six", 6, multi, slow)), deployment("one", 1, multi, slow),
		surging(0, deployment("no-surge", 3, multi, slow)), surging(2, deployment("wide", 6, multi, slow)), deployment("told", 3, multi, slow))
	cases := map[string]struct {
		minReady  time.Duration
		rebalance string
		want      testbed.Extremes
	}{
		"patient":   {7 * time.Second, "{}", testbed.Extremes{FewestAvailable: 3, MostPods: 4}},
		"six":       {0, "{maxSurge: 3}", testbed.Extremes{FewestAvailable: 6, MostPods: 7}},
		"wide":      {0, "{maxSurge: 3}", testbed.Extremes{FewestAvailable: 6, MostPods: 8}},
		"one":       {0, "{}", testbed.Extremes{FewestAvailable: 1, MostPods: 2}},
		"recreated": {2 * time.Second, "{}", testbed.Extremes{FewestAvailable: 2, MostPods: 3}},
		"bare":      {2 * time.Second, "{}", testbed.Extremes{FewestAvailable: 2, MostPods: 3}},
		"no-surge":  {0, "{maxUnavailable: 5}", testbed.Extremes{FewestAvailable: 1, MostPods: 3}},
		"told":      {0, "{maxSurge: 0}", testbed.Extremes{FewestAvailable: 2, MostPods: 3}},
	}
	measured := map[string]func() testbed.Extremes{}
	for app, tc := range cases {
		measured[app] = e.measure(app, tc.minReady)
		e.apply(policy(app, "b=100", "rebalance: "+tc.rebalance))
	}
	for app, tc := range cases {
		status := e.expectCondition(app, "Balanced", "OnTarget")
		for _, pod := range e.pods(app) {
			if !podutil.IsPodAvailable(&pod, int32(tc.minReady.Seconds()), metav1.Now()) || pod.Spec.NodeName != "b1" {
				t.Errorf("%s is OnTarget with %s not available in b: %+v", app, pod.Name, status.Groups)
			}
		}
		if got := measured[app](); got != tc.want {
			t.Errorf("%s: %+v, want %+v", app, got, tc.want)
		}
	}
	e.expectEvictions(28)
	e.must(contains(e.berth.Output(), `"Started a move"`, `"Evicted a pod to move it"`, `"Dry-ran a move"`, `"Decided"`))
}

func TestAMoveThatCannotFinishLosesNothing(t *testing.T) {
	e := setup(t, zoned("a1", "b1", "c1")...)
	registry := e.registry(images.Open)
	doomed, _ := registry.Push("doomed:1", images.Index("linux/amd64"))
	e.start()
	secured, rationed := e.in(e.namespace()), e.in(e.namespace())
	deadline := func(d *appsv1.Deployment) *appsv1.Deployment {
		d.Spec.ProgressDeadlineSeconds = ptr.To[int32](3)
		return d
	}
	had := e.runInA(deployment("deleted", 2, doomed, pulled(v1.PullAlways)), recreating(deployment("deleted-first", 2, doomed)),
		deadline(deployment("preloaded", 2, "local:1", pulled(v1.PullNever))), recreating(deployment("preloaded-first", 2, "local:1", pulled(v1.PullNever))),
		deadline(deployment("crashing", 2, multi)))
	maps.Copy(had, secured.runInA(deployment("secured", 2, multi), recreating(deployment("secured-first", 3, multi))))
	maps.Copy(had, rationed.runInA(deployment("rationed", 2, multi)))

	registry.Serve(httptest.NewRecorder(), httptest.NewRequest(http.MethodDelete, "/v2/doomed/manifests/1", http.NoBody))
	e.annotateNode("b1", kubelet.AnnotationFault, kubelet.FaultPull)
	e.annotateNode("c1", kubelet.AnnotationFault, kubelet.FaultCrash)
	e.apply(&v1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: secured.ns, Labels: map[string]string{"pod-security.kubernetes.io/enforce": "restricted"}}})
	rationed.apply(&v1.ResourceQuota{ObjectMeta: named("full"), Spec: v1.ResourceQuotaSpec{Hard: v1.ResourceList{v1.ResourcePods: resource.MustParse("2")}}})
	e.until(func() error {
		refused := func(in *env) string {
			probe := pod("probe", multi)
			probe.Namespace = in.ns
			return fmt.Sprint(e.Objects.Create(e.ctx, probe, client.DryRunAll))
		}
		return errors.Join(contains(refused(secured), "violates PodSecurity"), contains(refused(rationed), "exceeded quota"))
	})
	for app := range had {
		if !strings.HasPrefix(app, "deleted") {
			e.apply(policy(app, map[bool]string{true: "c=100", false: "b=100"}[app == "crashing"]))
		}
	}
	e.expectReason("preloaded", "BackingOff", "progressDeadlineSeconds", "ErrImagePull")
	e.expectCondition("crashing", "Balanced", "BackingOff", "CrashLoopBackOff")
	e.expectCondition("preloaded-first", "Balanced", "NotMovable", "pull policy Never, and node b1 does not list it")
	secured.expectReason("secured", "BackingOff", "violates PodSecurity")
	rationed.expectCondition("rationed", "Balanced", "BackingOff", "exceeded quota", "maxSurge: 0")
	// By now the registry's last answer is too old for an eviction.
	for _, app := range []string{"deleted", "deleted-first"} {
		e.apply(policy(app, "b=100"))
		e.expectCondition(app, "Balanced", "NotMovable", "doomed:1 was not found in its registry")
	}
	for _, app := range []string{"deleted", "deleted-first", "preloaded", "preloaded-first", "crashing"} {
		e.expectNothingLost(app, had)
	}
	secured.expectNothingLost("secured", had)
	rationed.expectNothingLost("rationed", had)
	e.expectEvents("MoveUndone", 2, "ErrImagePull")
	e.expectMetric(4, "berth_split_moves_undone_total", `outcome="failed"`)

	// What cannot be foreseen costs a move that evicts first one pod.
	secured.expectCondition("secured-first", "Balanced", "BackingOff", "violates PodSecurity")
	e.nudge()
	e.expectEvictions(1)

	// The advice works.
	e.annotateNode("b1", kubelet.AnnotationFault, "")
	e.apply(policy("rationed", "b=100", "rebalance: {maxSurge: 0}"))
	e.expectVerdict("rationed", "b:2", "OnTarget")
}

func TestTheDryRunModelsTheTemplate(t *testing.T) {
	small := zoned("b1")[0]
	small.Status.Capacity[v1.ResourceCPU] = resource.MustParse("1")
	e := setup(t, zoned("a1")[0], small).start()
	had := e.runInA(recreating(deployment("web", 2, multi, requesting("2"))))
	for _, pod := range e.pods("web") {
		e.expectExit(e.kubectl("", "patch", "pod", pod.Name, "--subresource=resize", "-p", `{"spec": {"containers": [{"name": "main", "resources": {"requests": {"cpu": "250m"}}}]}}`), 0)
	}
	e.apply(policy("web", "b=100"))
	e.expectReason("web", "NoRoom")
	e.expectNothingLost("web", had)
}

func TestBadNodes(t *testing.T) {
	e := setup(t, zoned("a1", "a2", "b1", "c1", "d1", "e1")...).start()
	anywhere, apart := spec("tolerations: [{operator: Exists}]"), map[string]string{"cordoned": "b", "not-ready": "c", "unreachable": "d"}
	had := e.runInA(deployment("cordoned", 1, multi, anywhere), deployment("not-ready", 1, multi, anywhere), deployment("unreachable", 1, multi, anywhere))
	e.editNode("b1", func(n *v1.Node) { n.Spec.Unschedulable = true })
	e.editStatus("c1", func(s *v1.NodeStatus) { s.Conditions[0].Status = v1.ConditionFalse })
	e.must(e.SetReachable(e.ctx, "d1", false))
	for app, domain := range apart {
		e.apply(policy(app, domain+"=100"))
		e.expectCondition(app, "Balanced", "NoRoom", "node "+domain+"1, which is cordoned or not Ready")
		e.expectNothingLost(app, had)
		e.apply(policy(app, "a=100"))
	}

	had = e.runInA(recreating(deployment("web", 3, multi)))
	crowded := map[bool]string{true: "a1", false: "a2"}[e.placement("web", host)["a1"] >= 2]
	e.must(e.SetReachable(e.ctx, crowded, false))
	e.apply(policy("web", "e=100"))
	e.expectReason("web", "PodsUnavailable", "its node "+crowded+" is not Ready")
	e.expectNothingLost("web", had)
	e.must(e.SetReachable(e.ctx, crowded, true))
	e.expectVerdict("web", "e:3", "OnTarget")
	e.expectEvictions(3)
}

func TestNothingIsEvictedFirstWhileAPeerStarts(t *testing.T) {
	e := setup(t, zoned("a1", "b1")...).start()
	web := recreating(deployment("web", 2, multi))
	e.runInA(web)
	e.annotateNode("a1", kubelet.AnnotationStartAfter, "1h")
	e.scale(web, 3)
	e.expect("web", zone, "Starting:1 a:2")
	e.apply(policy("web", "b=100"))
	e.expectCondition("web", "Balanced", "PodsUnavailable", "ContainerCreating")
	e.nudge()
	e.expectEvictions(0)
	e.annotateNode("a1", kubelet.AnnotationStartAfter, "")
	e.expectVerdict("web", "b:3", "OnTarget")
}

func TestGroupsDoNotCountOnTheSameRoom(t *testing.T) {
	e := setup(t, zoned("a1")[0], holding(1, zoned("b1")[0])).start()
	apps := []string{"one", "two", "three", "four"}
	for _, app := range apps {
		set := replicaSet(app, 2)
		e.runInA(set)
		e.edit(set, func() { set.Spec.Template.Spec.SchedulingGates = []v1.PodSchedulingGate{{Name: "example.com/wait"}} })
	}
	for _, app := range apps {
		e.apply(policy(app, "a=50,b=50"))
	}
	e.until(func() error {
		return equal(strings.Count(e.kubectl("", "get", "schedulepolicies").stdout, "NoRoom"), 3)
	})
	e.nudge()
	e.expectEvictions(1)
}

func TestConstraintsBetweenPods(t *testing.T) {
	var nodes []*v1.Node
	for i := range 8 {
		nodes = append(nodes, testbed.Node(fmt.Sprint("a", i), "linux/amd64", zone, "a", "rack", fmt.Sprint(i)))
	}
	e := setup(t, nodes...).start()
	had := e.runInA(
		deployment("spread", 8, multi, spec("topologySpreadConstraints: [{maxSkew: 1, topologyKey: rack, whenUnsatisfiable: DoNotSchedule, labelSelector: {matchLabels: {app: spread}}}]")),
		deployment("apart", 8, multi, spec("affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: rack, labelSelector: {matchLabels: {app: apart}}}]}}")))
	pods := e.pods("spread")
	first := pods[slices.IndexFunc(pods, func(pod v1.Pod) bool { return pod.Annotations[apis.AnnotationSlot] == "1" })]
	e.apply(testbed.Node("b1", "linux/amd64", zone, "b", "rack", first.Spec.NodeName[1:]), policy("spread", "a=87,b=13"), policy("apart", "a=87,b=13"))
	e.expectVerdict("spread", "a:7 b:1", "OnTarget")
	if racks := e.placement("spread", "rack"); len(racks) != 8 || strings.Contains(e.owned("spread"), first.Name) {
		t.Errorf("the racks hold %v", racks)
	}
	e.expectCondition("apart", "Balanced", "NoRoom", "anti-affinity", "maxSurge: 0")
	e.expectNothingLost("apart", had)
	e.apply(policy("apart", "a=87,b=13", "rebalance: {maxSurge: 0}"))
	e.expectVerdict("apart", "a:7 b:1", "OnTarget")
	e.expectEvictions(2)
}

func TestMarksVolumesAndCosts(t *testing.T) {
	e := setup(t, zoned("a1", "b1")...).start()
	const safe = "cluster-autoscaler.kubernetes.io/safe-to-evict"
	onDisk := spec("volumes: [{name: scratch, emptyDir: {}}]")
	e.runInA(deployment("completing", 1, multi, annotated(safe, "on-completion")), deployment("disk", 1, multi, onDisk),
		deployment("critical", 1, multi, spec("priorityClassName: system-cluster-critical")),
		deployment("memory", 1, multi, spec("volumes: [{name: scratch, emptyDir: {medium: Memory}}]")),
		deployment("safe", 1, multi, onDisk, annotated(safe, "true")), deployment("listed", 1, multi, onDisk, annotated(safe+"-local-volumes", "scratch")),
		deployment("costly", 2, multi))
	for app, says := range map[string]string{"completing": "safe-to-evict: on-completion", "disk": "emptyDir volume scratch", "critical": "system-cluster-critical"} {
		e.apply(policy(app, "b=100"))
		e.expectCondition(app, "Balanced", "NotMovable", says)
	}
	for _, app := range []string{"memory", "safe", "listed"} {
		e.apply(policy(app, "b=100"))
		e.expectVerdict(app, "b:1", "OnTarget")
	}
	if cost, _ := strconv.Atoi(e.pods("disk")[0].Annotations[v1.PodDeletionCost]); cost <= -1<<27 || cost > -1<<20 {
		t.Errorf("a pod with no slot costs %d", cost)
	}

	pods := e.pods("costly")
	dear := &pods[slices.IndexFunc(pods, func(pod v1.Pod) bool { return pod.Annotations[apis.AnnotationSlot] == "2" })]
	e.edit(dear, func() { dear.Annotations[v1.PodDeletionCost] = "1000" })
	e.apply(policy("costly", "a=50,b=50"))
	e.expectVerdict("costly", "a:1 b:1", "OnTarget")
	e.must(contains(e.owned("costly"), dear.Name))
}

func TestOwnersOfOtherKinds(t *testing.T) {
	e := setup(t, zoned("a1", "b1")...).start()
	e.mayBeForbidden = true
	for _, tc := range []struct{ app, group, kind, annotations, reason, says string }{
		{"opted-out", "argoproj.io", "Rollout", "{berth.dev/rebalance: never}", "RebalanceOff", "Rollout/opted-out has berth.dev/rebalance: never"},
		{"moved", "argoproj.io", "Rollout", "{}", "OnTarget", ""},
		{"unread", "example.com", "Widget", "{}", "NotMovable", "Widget/unread cannot be read"},
	} {
		plural := strings.ToLower(tc.kind) + "s"
		e.expectExit(e.kubectl(fmt.Sprintf(`
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: %[1]s.%[2]s}
spec:
  group: %[2]s
  scope: Namespaced
  names: {kind: %[3]s, plural: %[1]s}
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]
`, plural, tc.group, tc.kind), "apply", "-f", "-"), 0)
		var created outcome
		e.until(func() error {
			owner := fmt.Sprintf("apiVersion: %s/v1\nkind: %s\nmetadata: {name: %s, annotations: %s}", tc.group, tc.kind, tc.app, tc.annotations)
			created = e.kubectl(owner, "create", "-f", "-", "-o", "jsonpath={.metadata.uid}")
			return equal(created.stderr, "")
		})
		set := replicaSet(tc.app, 2)
		set.OwnerReferences = []metav1.OwnerReference{{APIVersion: tc.group + "/v1", Kind: tc.kind, Name: tc.app, UID: types.UID(created.stdout), Controller: ptr.To(true)}}
		e.runInA(set)
		e.apply(policy(tc.app, "b=100"))
		e.expectCondition(tc.app, "Balanced", tc.reason, tc.says)
	}
	e.expectEvictions(2)
}

func TestAnAnnotatedWorkloadHasAReasonToo(t *testing.T) {
	e := setup(t, zoned("a1", "b1")...).start()
	web := onto("a", deployment("web", 2, multi))
	e.apply(web, closedBudget("web"))
	e.expectRolledOut(web)
	e.edit(web, func() { web.Annotations[apis.AnnotationSpreadOnto] = "b" })
	e.expectSlotsRenumbered()
	e.restart()
	for _, args := range [][]string{{"status"}, {"explain", "deploy/web"}} {
		e.until(func() error {
			return contains(e.cli(append(args, "-n", e.ns)...).stdout, "(annotation): BlockedByBudget", "PodDisruptionBudget web allows no eviction")
		})
	}
	// The edit is still due, so the settle time of five minutes does not apply.
	e.apply(budget("web", 1))
	e.expect("web", zone, "b:2")
	e.until(func() error { return equal(e.kubectl("", "get", "rs", "-o", "jsonpath={..conditions}").stdout, "") })
}

func TestAHugeWorkloadDelaysNoOther(t *testing.T) {
	e := setup(t, zoned("a1", "b1")...).start()
	greedy := e.in(e.namespace())
	greedy.apply(&v1.ResourceQuota{ObjectMeta: named("few"), Spec: v1.ResourceQuotaSpec{Hard: v1.ResourceList{v1.ResourcePods: resource.MustParse("3")}}})
	e.applyPolicy(policy("huge", "a=30,b=70"))
	greedy.apply(replicaSet("huge", 2_000_000_000))
	e.expectCondition("huge", "Balanced", "PodsUnavailable", "exceeded quota")
	e.runInA(deployment("web", 10, multi))
	e.apply(policy("web", "b=100"))
	e.expectVerdict("web", "b:10", "OnTarget")
}
