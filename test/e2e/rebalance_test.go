package e2e

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/berth-scheduler/berth/pkg/apis"
	"github.com/berth-scheduler/berth/pkg/apis/v1alpha1"
	"github.com/berth-scheduler/berth/test/testbed"
	"github.com/berth-scheduler/berth/test/testbed/kubelet"
)

// halfAndHalf starts web at 50/50 over the nodes' zones a and b.
func halfAndHalf(e *env, replicas int32, traits ...trait) *appsv1.Deployment {
	e.Helper()
	web := deployment("web", replicas, multi, traits...)
	e.applyPolicy(policy("web", "a=50,b=50"))
	e.apply(web)
	e.expect("web", zone, fmt.Sprintf("a:%d b:%[1]d", replicas/2))
	e.expectVerdict("web", fmt.Sprintf("a:%d b:%[1]d", replicas/2), "OnTarget")
	return web
}

func TestAnEditMovesTheFewestPods(t *testing.T) {
	e := setup(t, zoned("a1", "b1")...).start()
	web := halfAndHalf(e, 10)
	edited := policy("web", "a=20,b=80")
	e.apply(edited)
	e.expectVerdict("web", "a:2 b:8", "OnTarget")
	e.expectEvictions(3)
	e.expectEvents("Rebalanced", 3, "from a to topology.kubernetes.io/zone=b")
	e.expectMetric(3, "berth_split_moves_total", `policy="web"`)
	e.expectSlots("web", 10, minusSlot)
	e.expectExit(e.kubectl("", "get", "schedulepolicies"), 0, "GROUPS   PODS   BALANCED", "1        10     True")

	// Idle, it writes nothing and asks no registry, however often it looks.
	e.nudge()
	calls, asked := len(e.calls()), len(e.Registry.Requests())
	e.nudge()
	if made := slices.DeleteFunc(e.calls()[calls:], func(c testbed.Call) bool { return !c.Writes() }); len(made) > 0 || len(e.Registry.Requests()) > asked {
		t.Errorf("while idle: %v, %v", made, e.Registry.Requests()[asked:])
	}

	e.scale(web, 5)
	e.expectVerdict("web", "a:1 b:4", "OnTarget")
	e.remove(edited)
	e.apply(onto("a", deployment("other", 1, multi)))
	e.nudge()
	e.expectEvictions(3)
}

func TestANewRuleMovesRunningPods(t *testing.T) {
	e := setup(t, zoned("a1", "b1")...).start()
	annotatedOne := deployment("annotated", 4, multi)
	e.apply(deployment("web", 4, multi), annotatedOne)
	e.expect("web", zone, "a:2 b:2")
	e.expect("annotated", zone, "a:2 b:2")
	e.apply(policy("web", "a=25,b=75"))
	e.expect("web", zone, "a:1 b:3")
	for _, step := range [][2]string{{"a=3,b=1", "a:3 b:1"}, {"b", "b:4"}} {
		e.edit(annotatedOne, func() { annotatedOne.Annotations[apis.AnnotationSpreadOnto] = step[0] })
		e.expect("annotated", zone, step[1])
	}
	e.expectEvictions(5)
	e.expectRolledOut(annotatedOne)
	if annotatedOne.Annotations["deployment.kubernetes.io/revision"] != "1" {
		t.Error("the edit caused a rollout")
	}

	var status struct {
		Splits []struct {
			Workload, Policy string
			Balanced         bool
			Domains          []struct{ Actual, Target int }
		}
	}
	e.must(json.Unmarshal([]byte(e.cli("status", "-n", e.ns, "-o", "json").stdout), &status))
	if got := fmt.Sprint(status.Splits); got != "[{Deployment/annotated  true [{4 4}]} {Deployment/web web true [{1 1} {3 3}]}]" {
		t.Errorf("status: %s", got)
	}
}

func TestOneRelabelledPodDoesNotSpeakForItsGroup(t *testing.T) {
	e := setup(t, zoned("a1", "b1")...).start()
	byTier := func(split string) *v1alpha1.SchedulePolicy {
		p := policy("web", split)
		p.Spec.ResourceSelectors.LabelSelectors = []v1alpha1.LabelSelector{{MatchLabels: map[string]v1alpha1.LabelValue{"tier": "front"}}}
		return p
	}
	e.applyPolicy(byTier("a=50,b=50"))
	e.apply(deployment("web", 8, multi, labelled("tier", "front")))
	e.expect("web", zone, "a:4 b:4")
	first := e.pods("web")[0] // The API server lists by name.
	e.edit(&first, func() {
		delete(first.Labels, "tier")
		metav1.SetMetaDataAnnotation(&first.ObjectMeta, apis.AnnotationRebalance, "never")
	})
	e.apply(byTier("a=25,b=75"))
	e.expect("web", zone, "a:2 b:6")
}

func TestADomainIsLostAndReturns(t *testing.T) {
	e := setup(t, zoned("a1", "b1")...).start()
	halfAndHalf(e, 4)
	e.apply(closedBudget("web"))
	e.remove(&v1.Node{ObjectMeta: named("a1")})
	e.expectVerdict("web", "a:0 b:4", "NoRoom")
	e.expectExit(e.cli("status", "-A"), 0, "(policy web): NoRoom", "a   0/2   ░░", "b   4/2   ██▓▓")

	e.apply(zoned("a1")[0])
	e.expectVerdict("web", "a:0 b:4", "Settling")
	e.apply(policy("web", "a=50,b=50", "rebalance: {settleTime: 2s}"))
	e.expectVerdict("web", "a:0 b:4", "BlockedByBudget")
	e.expectEvictions(0)
	e.apply(budget("web", 3))
	e.expectVerdict("web", "a:2 b:2", "OnTarget")
	e.expectEvictions(2)
}

func TestMovesGoOnAfterARestart(t *testing.T) {
	e := setup(t, zoned("a1", "b1")...).start()
	halfAndHalf(e, 4)
	e.apply(closedBudget("web"))
	e.nudge()
	e.apply(policy("web", "a=0,b=100"))
	e.expectVerdict("web", "a:2 b:2", "BlockedByBudget")
	e.expectSlotsRenumbered()
	e.restart()
	e.apply(budget("web", 3))
	e.expectVerdict("web", "a:0 b:4", "OnTarget")
}

// expectSlotsRenumbered waits until the pods' annotations show nothing of the earlier rule.
func (e *env) expectSlotsRenumbered() {
	e.until(func() error {
		if slices.ContainsFunc(e.pods("web"), func(p v1.Pod) bool { return p.Spec.NodeName == "a1" && p.Annotations[apis.AnnotationSlot] != "" }) {
			return errors.New("a pod at 0 % still has a slot")
		}
		return nil
	})
}

func TestUnreadyPodsUnderABudgetHoldUpNobody(t *testing.T) {
	e := setup(t, zoned("a1", "b1")...).start()
	halfAndHalf(e, 4)
	e.apply(budget("sick", 2), onto("a,b", deployment("sick", 4, multi, annotated(kubelet.AnnotationReady, "false"))))
	e.expect("sick", zone, "a:2 b:2")
	e.apply(policy("sick", "a=0,b=100"), policy("web", "a=0,b=100"))
	e.expectVerdict("sick", "a:2 b:2", "BlockedByBudget")
	e.expectVerdict("web", "a:0 b:4", "OnTarget")
	if slices.ContainsFunc(e.calls(), func(c testbed.Call) bool { return c.Resource == "pods/eviction" && strings.HasPrefix(c.Name, "sick") }) {
		t.Error("asked for an eviction that the budget forbids")
	}
}

func TestTwoMovesAllowedAndRoomForOne(t *testing.T) {
	e := setup(t, zoned("a1")[0], holding(3, zoned("b1")[0])).start()
	halfAndHalf(e, 4)
	e.apply(policy("web", "a=0,b=100", "rebalance: {maxSurge: 0, maxUnavailable: 2}"))
	e.expectVerdict("web", "a:1 b:3", "NoRoom")
	e.nudge()
	e.expectEvictions(1)
}

// editNewPods changes the template of a Deployment's ReplicaSet, which unlike the Deployment's own rolls nothing out.
func (e *env) editNewPods(d *appsv1.Deployment, change trait) {
	e.Helper()
	e.edit(d, func() { d.Spec.Paused = true })
	sets := &appsv1.ReplicaSetList{}
	e.until(func() error {
		e.must(e.Objects.Get(e.ctx, client.ObjectKeyFromObject(d), d))
		return contains(fmt.Sprint(d.Status.Conditions), "DeploymentPaused")
	})
	e.must(e.Objects.List(e.ctx, sets, client.InNamespace(e.ns)))
	e.edit(&sets.Items[0], func() { change(&sets.Items[0].Spec.Template) })
}

func TestMaxUnavailable(t *testing.T) {
	e := setup(t, zoned("a1", "b1")...).start()
	web := halfAndHalf(e, 8)
	e.editNewPods(web, func(t *v1.PodTemplateSpec) { t.Annotations = map[string]string{kubelet.AnnotationReady: "false"} })
	e.apply(policy("web", "a=0,b=100", "rebalance: {maxSurge: 0, maxUnavailable: 2}"))
	e.expectVerdict("web", "a:2 b:6", "Rebalancing")
	e.nudge()
	e.expectEvictions(2)
}

func TestNothingIsEvictedTowardAnUnusableDomain(t *testing.T) {
	cordoned, tainted := zoned("b1")[0], zoned("c1")[0]
	cordoned.Spec.Unschedulable, tainted.Spec.Taints = true, []v1.Taint{{Key: "other", Effect: v1.TaintEffectNoSchedule}}
	e := setup(t, zoned("a1")[0], cordoned, tainted, testbed.Node("d1", "linux/arm64", zone, "d")).start()
	e.applyPolicy(policy("web", "a=25,b=25,c=25,d=25", noSettle))
	e.apply(deployment("web", 4, amd64Only))
	e.expectVerdict("web", "a:4 b:0 c:0 d:0", "NoRoom")
	e.expectEvictions(0)
	e.editNode("b1", func(n *v1.Node) { n.Spec.Unschedulable = false })
	e.expectVerdict("web", "a:3 b:1 c:0 d:0", "NoRoom")
	e.expectEvictions(1)
}

func TestTheDryRunKnowsTheWholeProfile(t *testing.T) {
	e := setup(t, zoned("a1", "a2", "b1", "b2")...).start()
	halfAndHalf(e, 4, spec("topologySpreadConstraints: [{maxSkew: 1, topologyKey: %s, whenUnsatisfiable: DoNotSchedule, labelSelector: {matchLabels: {app: web}}}]", host))
	e.apply(policy("web", "a=0,b=100"))
	e.expectVerdict("web", "a:2 b:2", "NoRoom")

	size := v1.ResourceList{v1.ResourceStorage: resource.MustParse("1Gi")}
	modes := []v1.PersistentVolumeAccessMode{v1.ReadWriteMany}
	volume := &v1.PersistentVolume{ObjectMeta: named("in-a"), Spec: v1.PersistentVolumeSpec{
		Capacity: size, AccessModes: modes, PersistentVolumeSource: v1.PersistentVolumeSource{HostPath: &v1.HostPathVolumeSource{Path: "/data"}},
		NodeAffinity: &v1.VolumeNodeAffinity{Required: &v1.NodeSelector{NodeSelectorTerms: []v1.NodeSelectorTerm{{
			MatchExpressions: []v1.NodeSelectorRequirement{{Key: zone, Operator: v1.NodeSelectorOpIn, Values: []string{"a"}}},
		}}}},
	}}
	claim := &v1.PersistentVolumeClaim{
		ObjectMeta: metav1.ObjectMeta{Name: "data", Annotations: map[string]string{"pv.kubernetes.io/bind-completed": "yes"}},
		Spec:       v1.PersistentVolumeClaimSpec{VolumeName: volume.Name, AccessModes: modes, Resources: v1.VolumeResourceRequirements{Requests: size}},
	}
	e.applyPolicy(policy("stored", "a=50,b=50", noSettle))
	e.apply(volume, claim, deployment("stored", 2, multi, spec("volumes: [{name: v, persistentVolumeClaim: {claimName: data}}]")))
	e.expectVerdict("stored", "a:2 b:0", "NoRoom")
	e.expectExit(e.cli("explain", "-n", e.ns, "deploy/stored"), 0, "PersistentVolume's node affinity")
	e.nudge()
	e.expectEvictions(0)
}

func TestAMoveThatGainsNothingIsNotRepeated(t *testing.T) {
	e := setup(t, zoned("a1", "b1")...).start()
	halfAndHalf(e, 4)
	had := map[string]string{"web": e.owned("web")}
	// New pods differ from the running ones in a way that no dry run can see.
	limits := &v1.LimitRange{ObjectMeta: named("large"), Spec: v1.LimitRangeSpec{Limits: []v1.LimitRangeItem{{
		Type: v1.LimitTypeContainer, DefaultRequest: v1.ResourceList{v1.ResourceCPU: resource.MustParse("2")},
	}}}}
	e.editStatus("b1", func(s *v1.NodeStatus) { s.Allocatable[v1.ResourceCPU] = resource.MustParse("1") })
	e.apply(limits)
	e.until(func() error {
		return contains(fmt.Sprint(e.admitted(pod("p", multi)).Containers[0].Resources.Requests), "cpu")
	})
	e.apply(policy("web", "a=0,b=100"))
	e.expectVerdict("web", "a:2 b:2", "BackingOff")
	e.expectNothingLost("web", had)
	e.nudge()
	e.expectEvents("MoveUndone", 1, "landed on node a1")
	e.expectEvictions(0)
}

func TestEqualDomainsAreNotShuffled(t *testing.T) {
	e := setup(t, zoned("a", "b", "c")...).start()
	e.applyPolicy(policy("web", "", byHost, noSettle))
	e.apply(deployment("web", 3, multi))
	e.expectVerdict("web", "a:1 b:1 c:1", "OnTarget")
	e.apply(zoned("d")[0], zoned("e")[0], zoned("f")[0], zoned("g")[0])
	e.expectVerdict("web", "a:1 b:1 c:1 d:0 e:0 f:0 g:0", "OnTarget")
	e.editNode("a", func(n *v1.Node) { n.Spec.Unschedulable = true })
	e.expectVerdict("web", "b:1 c:1 d:0 e:0 f:0 g:0", "OnTarget")
	e.expectEvictions(0)
	if e.writes("pods") > 0 {
		t.Error("a joining node renumbered pods")
	}
}

func TestWhatIsNeverMoved(t *testing.T) {
	e := setup(t, zoned("a1")...).start()
	optedOut, rolling := deployment("opted-out", 2, multi), deployment("rolling", 2, multi)
	optedOut.Annotations = map[string]string{apis.AnnotationRebalance: "never"}
	e.apply(job("job", 2, multi), statefulSet("set", 2, multi), recreating(deployment("last", 1, multi)), optedOut, rolling, deployment("disabled", 2, multi), deployment("moved", 2, multi),
		deployment("own", 2, multi, annotated(apis.AnnotationRebalance, "never")), deployment("foreign", 2, multi, stock, spec("nodeName: a1")),
		deployment("autoscaler", 2, multi, annotated("cluster-autoscaler.kubernetes.io/safe-to-evict", "false")),
		deployment("karpenter", 2, multi, annotated("karpenter.sh/do-not-disrupt", "true")))
	e.expectRolledOut(rolling)
	e.edit(rolling, func() { rolling.Spec.Template.Annotations = map[string]string{kubelet.AnnotationReady: "false"} })
	e.expect("rolling", zone, "a:3")
	reasons := map[string]string{
		"job": "NotMovable", "set": "NotMovable", "own": "NotMovable", "autoscaler": "NotMovable", "karpenter": "NotMovable", "opted-out": "RebalanceOff",
	}
	for _, app := range append(slices.Collect(maps.Keys(reasons)), "disabled", "moved", "foreign") {
		e.expect(app, zone, "a:2")
	}
	e.expect("last", zone, "a:1")
	e.apply(zoned("b1")[0])
	for app, reason := range reasons {
		e.apply(policy(app, "b=100", noSettle))
		e.expectVerdict(app, "b:0", reason)
	}
	e.apply(policy("last", "b=100"), policy("rolling", "b=100"), policy("disabled", "b=100", never), policy("foreign", "b=100"), policy("moved", "b=100"))
	e.expectVerdict("last", "b:0", "NotMovable")
	e.expectVerdict("rolling", "b:0", "RollingOut")
	e.expectVerdict("disabled", "b:0", "RebalanceOff")
	e.expectVerdict("foreign", "", "OtherScheduler")
	e.expectVerdict("moved", "b:2", "OnTarget")

	e.editNode("b1", func(n *v1.Node) { n.Spec.Unschedulable = true })
	e.nudge()
	e.apply(policy("moved", "a=100"))
	e.expectVerdict("moved", "a:0", "NotMovable")
	e.expectEvictions(2)
}

func TestTheSwitchAndTheRateLimit(t *testing.T) {
	e := setup(t, zoned("a1", "b1")...)
	e.settings.Spread.Rebalance.Enabled = false
	web := halfAndHalf(e.start(), 10)
	e.apply(policy("web", "a=0,b=100", noSettle))
	e.expectVerdict("web", "a:5 b:5", "RebalanceOff")
	// With no moves, a scale-down still heads for the new split.
	e.expectSlotsRenumbered()
	e.scale(web, 8)
	e.expect("web", zone, "a:3 b:5")
	e.expectEvictions(0)

	e.settings.Spread.Rebalance.Enabled, e.settings.Spread.Rebalance.EvictionsPerMinute = true, 1
	e.restart()
	e.expectVerdict("web", "a:2 b:6", "Rebalancing")
	second := onto("a", deployment("second", 2, multi))
	e.apply(second)
	e.expect("second", zone, "a:2")
	e.edit(second, func() { second.Annotations[apis.AnnotationSpreadOnto] = "b" })
	e.nudge()
	e.expectEvictions(1)
}
