package e2e

import (
	"fmt"
	"slices"
	"testing"

	"golang.org/x/sync/errgroup"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	"github.com/berth-scheduler/berth/pkg/apis"
	"github.com/berth-scheduler/berth/test/testbed"
)

func TestScaleDownKeepsTheRatio(t *testing.T) {
	e := setup(t, zoned("a1", "b1", "b2", "b3")...).start()
	web := deployment("web", 10, multi)
	e.applyPolicy(policy("web", "a=50,b=50"))
	e.apply(web)
	inB := sets.New[string]()
	expectTen := func() {
		e.Helper()
		e.expect("web", zone, "a:5 b:5")
		for _, pod := range e.pods("web") {
			if pod.Spec.NodeName != "a1" {
				inB.Insert(pod.Name)
			}
		}
	}
	for _, deleted := range [][]string{nil, {"1", "2", "3", "4"}, {"1", "4", "6", "9"}} {
		e.scale(web, 10)
		expectTen()
		for _, pod := range e.pods("web") {
			if slices.Contains(deleted, pod.Annotations[apis.AnnotationSlot]) {
				e.remove(&pod)
			}
		}
		expectTen()
		e.expectRolledOut(web)
		e.scale(web, 4)
		e.expect("web", zone, "a:2 b:2")
	}
	e.expectEvictions(0)
	// Where a domain has several nodes its pods may trade slots, so that those which share a node go first.
	for _, call := range e.calls() {
		if call.Writes() && call.Resource == "pods" && !inB.Has(call.Name) {
			t.Errorf("pod %s, in a domain of one node, was written to besides its binding", call.Name)
		}
	}
}

func TestSpill(t *testing.T) {
	e := setup(t, holding(1, zoned("a1")[0]), holding(1, zoned("b1")[0]), holding(1, zoned("c1")[0])).start()
	web := deployment("web", 2, multi)
	e.applyPolicy(policy("web", "a=100,b=0"))
	e.apply(web)
	e.expect("web", zone, "a:1 b:1")
	e.scale(web, 3)
	e.expect("web", zone, "a:1 b:1 c:1")
	e.expectEvents("Spilled", 2, "wanted a node with topology.kubernetes.io/zone=a")
	e.expectMetric(2, "berth_split_spills_total", `policy="web"`)
	e.expectMetric(2, "berth_split_skew_pods", `policy="web"`)
	e.expectEvents("FailedScheduling", 0)
	e.scale(web, 1)
	e.expect("web", zone, "a:1")
}

func TestRollingUpdateEndsOnTheRatio(t *testing.T) {
	e := setup(t, zoned("a1", "b1")...).start()
	web := onto(" a = 20%, b=80 %,", deployment("web", 10, multi))
	e.apply(web)
	e.expect("web", zone, "a:2 b:8")
	e.edit(web, func() { web.Spec.Template.Spec.Containers[0].Image = amd64Only })
	e.expectRolledOut(web)
	e.expect("web", zone, "a:2 b:8")
	e.expectEvictions(0)
}

func TestStrictSplit(t *testing.T) {
	e := setup(t, holding(1, zoned("a1")[0]), zoned("b1")[0], zoned("c1")[0]).start()
	e.applyPolicy(policy("web", "a=50,b=50", strict))
	e.apply(deployment("web", 6, multi))
	e.expect("web", zone, "Pending:2 a:1 b:3")
	e.expectPending("web", `has its share under SchedulePolicy "web" (make room on a node with topology.kubernetes.io/zone=a`, "in no domain")
	e.expectVerdict("web", "a:1 b:3", "NoRoom")
	e.apply(holding(1, zoned("a2")[0]))
	e.expect("web", zone, "Pending:1 a:2 b:3")
	e.apply(policy("web", "a=50,b=50"))
	e.expect("web", zone, "a:2 b:4")
}

func TestStrictRolloutWithNoSpareRoom(t *testing.T) {
	e := setup(t, holding(1, zoned("a1")[0]), holding(1, zoned("b1")[0])).start()
	web := deployment("web", 2, multi)
	web.Spec.Strategy.RollingUpdate = &appsv1.RollingUpdateDeployment{MaxSurge: ptr.To(intstr.FromInt(0)), MaxUnavailable: ptr.To(intstr.FromInt(1))}
	e.applyPolicy(policy("web", "a=50,b=50", strict))
	e.apply(web)
	e.expect("web", zone, "a:1 b:1")
	e.edit(web, func() { web.Spec.Template.Spec.Containers[0].Image = amd64Only })
	e.expectRolledOut(web)
	e.expect("web", zone, "a:1 b:1")
}

func TestBounds(t *testing.T) {
	e := setup(t, zoned("a1", "b1")...).start()
	floor, capped := deployment("floor", 1, multi), deployment("capped", 3, multi)
	e.applyPolicy(policy("max", "a=50;maxReplicas: 1,b=50"), policy("floor", "a=0;minReplicas: 2,b=100"), policy("capped", "a=50;maxReplicas: 1,b=50;maxReplicas: 1"))
	e.apply(deployment("max", 6, multi), floor, capped)
	e.expect("max", zone, "a:1 b:5")
	e.expect("floor", zone, "a:1")
	e.scale(floor, 2)
	e.expect("floor", zone, "a:2")
	e.scale(floor, 10)
	e.expect("floor", zone, "a:2 b:8")

	e.expect("capped", zone, "Pending:1 a:1 b:1")
	e.expectPending("capped", "at its maxReplicas")
	e.expectVerdict("capped", "a:1 b:1", "NoRoom")
	pods := e.pods("capped")
	e.remove(&pods[slices.IndexFunc(pods, func(p v1.Pod) bool { return p.Spec.NodeName == "a1" })])
	e.expect("capped", zone, "Pending:1 a:1 b:1")
}

func TestNoDomainShrinksAsTheGroupGrows(t *testing.T) {
	e := setup(t, zoned("a1", "b1", "c1")...).start()
	web := onto("a=170,b=110,c=60", deployment("web", 0, multi))
	e.apply(web)
	for n := range int32(17) {
		e.scale(web, n+1)
		e.expectRolledOut(web)
		counts := e.placement("web", zone)
		for domain, weight := range map[string]int{"a": 170, "b": 110, "c": 60} {
			if miss := counts[domain]*340 - int(n+1)*weight; miss >= 340 || miss <= -340 {
				t.Fatalf("at %d replicas: %v", n+1, counts)
			}
		}
	}
	e.expectEvictions(0)
}

func TestDiscoveredDomains(t *testing.T) {
	tainted, foreign := zoned("c1")[0], testbed.Node("d1", "linux/arm64", zone, "d")
	tainted.Spec.Taints = []v1.Taint{{Key: "other", Effect: v1.TaintEffectNoSchedule}}
	e := setup(t, append(zoned("a1", "b1", "b2", "b3"), tainted, foreign)...).start()
	e.applyPolicy(policy("web", "", strict))
	e.apply(deployment("web", 6, amd64Only))
	e.expect("web", zone, "a:3 b:3")
	e.expectVerdict("web", "a:3 b:3", "OnTarget")
}

func TestDiscoveredDomainsFollowAStatefulSetsImage(t *testing.T) {
	e := setup(t, append(zoned("a1", "b1"), testbed.Node("c1", "linux/arm64", zone, "c"))...).start()
	e.applyPolicy(policy("db", ""))
	db := statefulSet("db", 6, multi)
	e.apply(db)
	e.expectVerdict("db", "a:2 b:2 c:2", "OnTarget")
	e.edit(db, func() { db.Spec.Template = statefulSet("db", 6, amd64Only).Spec.Template })
	e.expectVerdict("db", "a:3 b:3", "OnTarget")
}

func TestMendingTheAnnotationOfABareReplicaSetWakesItsPods(t *testing.T) {
	e := setup(t, zoned("a1", "b1")...).start()
	web := onto("a=x", &appsv1.ReplicaSet{ObjectMeta: named("web"), Spec: appsv1.ReplicaSetSpec{Selector: selecting("web"), Template: template("web", multi, nil)}})
	e.apply(web)
	e.expectPending("web", apis.AnnotationSpreadOnto)
	e.edit(web, func() { web.Annotations[apis.AnnotationSpreadOnto] = "b" })
	e.expect("web", zone, "b:1")
}

func TestAnnotations(t *testing.T) {
	e := setup(t, zoned("a1", "b1")...).start()
	web := onto("a", deployment("web", 4, multi))
	e.apply(web, deployment("template", 4, multi, annotated(apis.AnnotationSpreadOnto, "a1=1,b1=3"), annotated(apis.AnnotationSpreadKey, host)))
	e.expect("web", zone, "a:4")
	e.expect("template", host, "a1:1 b1:3")
	e.edit(web, func() { web.Annotations[apis.AnnotationSpreadOnto] = "a=1,b" })
	e.expectEvents("InvalidSplit", 1, "new pods of Deployment/web")
	e.expectExit(e.cli("status", "-n", e.ns), 0, "will stay Pending: annotation berth.dev/spread-onto is invalid")
	e.edit(web, func() { delete(web.Annotations, apis.AnnotationSpreadOnto) })
	e.scale(web, 6)
	e.expect("web", zone, "a:4 b:2")

	for i, tc := range [][2]string{{"a=20,a=80", "listed twice"}, {"a=-1", `is "-1"`}, {"a=x", `is "x"`}, {"a=1,b", "only some"}, {"a=0,b=0", "every weight is zero"}} {
		bad := onto(tc[0], deployment(fmt.Sprint("bad-", i), 1, multi))
		e.apply(bad)
		e.expectPending(bad.Name, apis.AnnotationSpreadOnto, tc[1])
		e.edit(bad, func() { bad.Annotations[apis.AnnotationSpreadOnto] = "b" })
		e.expect(bad.Name, zone, "b:1")
	}
}

func TestSelectorsAndPriority(t *testing.T) {
	e := setup(t, append(zoned("a1", "b1"), testbed.Node("b2", "linux/amd64", zone, "b", "disk", "ssd"))...).start()
	gold := e.in(e.namespace("gold"))
	const both = "resourceSelectors: {labelSelectors: [{matchLabels: {app: web}}, {matchExpressions: [{key: tier, operator: Exists}]}]}"
	e.applyPolicy(policy("z-base", "b=100", both), policy("a-base", "a=100", both),
		policy("gold", "b=100", both, "{priority: 1, namespaceSelector: {matchLabels: {gold: enabled}}, nodeSelector: {matchLabels: {disk: ssd}}}"),
		policy("picky", "", "nodeSelector: {matchLabels: {disk: nvme}}"))
	e.apply(onto("b", deployment("web", 2, multi)), deployment("other", 2, multi, labelled("tier", "x")), pod("picky", multi))
	gold.apply(deployment("web", 3, multi))
	e.expect("web", host, "a1:2")
	e.expect("other", host, "a1:2")
	gold.expect("web", host, "b2:3")
	e.expectCondition("a-base", "Overlapping", "SamePods", "gold (wins)", "z-base (loses)")
	e.expectCondition("picky", "Overlapping", "NoOverlap")

	e.expectPending("picky", `3 node(s) do not match the nodeSelector of SchedulePolicy "picky" (label one to match disk=nvme)`)
	e.editNode("b1", func(n *v1.Node) { n.Labels["disk"] = "nvme" })
	e.expect("picky", host, "b1:1")
}

func TestGroupsOfOtherKinds(t *testing.T) {
	e := setup(t, zoned("a1", "b1")...).start()
	e.applyPolicy(policy("batch", "a=25,b=75", "groupBy: {labelKey: queue}"), policy("bare", "a=25,b=75"), policy("job", "a=25,b=75"))
	set := onto("a=1,b=3", statefulSet("set", 8, multi))
	set.Spec.Ordinals = &appsv1.StatefulSetOrdinals{Start: 5}
	e.apply(set, job("job", 4, multi))
	for i := range 8 {
		name := fmt.Sprint("n", i)
		e.apply(job(name, 1, multi, labelled("app", "batch"), labelled("queue", fmt.Sprint(i%2))), pod(name, multi, labelled("app", "bare")))
	}
	for app, want := range map[string]string{"batch": "a:2 b:6", "bare": "a:2 b:6", "job": "a:1 b:3", "set": "a:2 b:6"} {
		e.expect(app, zone, want)
	}
	e.expectVerdict("batch", "a:2 b:6", "OnTarget")
	if status := e.expectCondition("batch", "Balanced", "OnTarget"); status.GroupCount != 2 || status.PodCount != 8 {
		t.Errorf("status: %+v", status)
	}
	// A StatefulSet drops its highest ordinals, whatever their cost, so each pod must have its ordinal's slot.
	e.edit(set, func() { set.Spec.Replicas = ptr.To[int32](4) })
	e.expect("set", zone, "a:1 b:3")
}

func TestMissingDomain(t *testing.T) {
	e := setup(t, zoned("a1")...).start()
	e.applyPolicy(policy("web", "a=50,typo=50"))
	e.apply(deployment("web", 4, multi), onto("a,slip", deployment("annotated", 1, multi)))
	e.expect("web", zone, "a:4")
	e.expectCondition("web", "DomainsMissing", "NoSuchNode", "typo")
	e.until(func() error {
		return contains(fmt.Sprint(e.events("Spilled")), "zone=typo, but no node has that value")
	})
	e.until(func() error { return contains(fmt.Sprint(e.in("default").events("DomainsMissing")), "value typo") })
	e.expectEvents("DomainsMissing", 1, "value slip")
}

func TestPreemptionKeepsToTheSplit(t *testing.T) {
	e := setup(t, holding(3, zoned("a1")[0]), holding(3, zoned("b1")[0]), holding(3, zoned("c1")[0])).start()
	class := &schedulingv1.PriorityClass{ObjectMeta: named("high"), Value: 100}
	e.apply(class, deployment("filler", 9, multi))
	e.expect("filler", zone, "a:3 b:3 c:3")
	e.applyPolicy(policy("strict", "a=67,b=33", strict), policy("capped", "b=50;maxReplicas: 1,c=50", "nodeSelector: {matchExpressions: [{key: "+zone+", operator: In, values: [b, c]}]}"))
	high := spec("priorityClassName: high")
	e.apply(deployment("strict", 3, multi, high))
	e.expect("strict", zone, "a:2 b:1")
	e.apply(deployment("capped", 5, multi, high))
	e.expect("capped", zone, "Pending:1 b:1 c:3")
	e.expect("filler", zone, "Pending:7 a:1 b:1")
}

func TestPreemptorsShareOutTheSlots(t *testing.T) {
	e := setup(t)
	for _, name := range []string{"a1", "a2", "a3", "a4", "b1", "b2", "b3", "b4"} {
		// The victims in a are the cheaper, and all take their time to go.
		victim := pod(name, multi, labelled("app", "victim"), spec("nodeName: %s\npriorityClassName: %s", name, map[byte]string{'a': "''", 'b': "middle"}[name[0]]))
		victim.Finalizers = []string{"example.com/slow"}
		e.apply(&schedulingv1.PriorityClass{ObjectMeta: named("middle"), Value: 50}, &schedulingv1.PriorityClass{ObjectMeta: named("high"), Value: 100}, holding(1, zoned(name)[0]))
		e.until(func() error { return e.Apply(e.ctx, e.ns, victim) })
		t.Cleanup(func() { _ = e.Edit(e.ctx, victim, func() { victim.Finalizers = nil }) })
	}
	e.start().applyPolicy(policy("web", "a=25,b=75", strict))
	e.apply(deployment("web", 4, multi, spec("priorityClassName: high")))
	e.expect("victim", zone, "a:3 b:1")
}

func TestDeletionCostOfOthersIsLeftAlone(t *testing.T) {
	e := setup(t, zoned("a1", "b1")...).start()
	web := onto("a,b", deployment("web", 2, multi, annotated(v1.PodDeletionCost, "7")))
	e.apply(web)
	e.expect("web", zone, "a:1 b:1")
	e.edit(web, func() { web.Annotations[apis.AnnotationSpreadOnto] = "b" })
	e.expect("web", zone, "b:2")
	e.expectSlots("web", 2, func(int) string { return "7" })

	e.settings.Spread.SetDeletionCost = false
	e.restart()
	e.apply(onto("a,b", deployment("costless", 2, multi)))
	e.expectSlots("costless", 2, func(int) string { return "" })
}

// expectSlots waits for an app's pods to carry the slots from 1 to n, each with its cost.
func (e *env) expectSlots(app string, n int, cost func(slot int) string) {
	e.Helper()
	want := map[string]int{}
	for slot := 1; slot <= n; slot++ {
		want[fmt.Sprint(slot, "/", cost(slot))] = 1
	}
	e.until(func() error {
		got := map[string]int{}
		for _, pod := range e.pods(app) {
			got[pod.Annotations[apis.AnnotationSlot]+"/"+pod.Annotations[v1.PodDeletionCost]]++
		}
		if format(got) != format(want) {
			return fmt.Errorf("%s has the slots and costs %s", app, format(got))
		}
		return nil
	})
}

func minusSlot(slot int) string { return fmt.Sprint(-slot) }

// failBindings makes the API server refuse the bindings for which an expression is true, until the function is called.
func (e *env) failBindings(expression string) (mend func()) {
	e.Helper()
	rule := &admissionv1.ValidatingAdmissionPolicy{ObjectMeta: named("fail-bindings"), Spec: admissionv1.ValidatingAdmissionPolicySpec{
		MatchConstraints: &admissionv1.MatchResources{ResourceRules: []admissionv1.NamedRuleWithOperations{{RuleWithOperations: admissionv1.RuleWithOperations{
			Operations: []admissionv1.OperationType{admissionv1.Create},
			Rule:       admissionv1.Rule{APIGroups: []string{""}, APIVersions: []string{"v1"}, Resources: []string{"pods/binding"}},
		}}}},
		Validations: []admissionv1.Validation{{Expression: "object.metadata.name != 'probe' && !(" + expression + ")", Message: "INJECTED", Reason: ptr.To(metav1.StatusReasonInvalid)}},
	}}
	binding := &admissionv1.ValidatingAdmissionPolicyBinding{ObjectMeta: named(rule.Name), Spec: admissionv1.ValidatingAdmissionPolicyBindingSpec{
		PolicyName: rule.Name, ValidationActions: []admissionv1.ValidationAction{admissionv1.Deny},
	}}
	e.apply(rule, binding)
	mend = func() { e.remove(binding, rule) }
	e.Cleanup(mend)
	e.until(func() error {
		probe := &v1.Binding{ObjectMeta: named("probe"), Target: v1.ObjectReference{Name: "none"}}
		return contains(fmt.Sprint(e.Client.CoreV1().Pods(e.ns).Bind(e.ctx, probe, metav1.CreateOptions{})), "INJECTED")
	})
	return mend
}

func TestExactOnALargeCluster(t *testing.T) {
	e := setupAlone(t)
	e.must(e.Install(e.ctx))
	var writers errgroup.Group
	writers.SetLimit(8)
	for i := range 2000 {
		name := fmt.Sprint("a", i)
		if i%700 == 350 {
			name = fmt.Sprint("b", i)
		}
		writers.Go(func() error { return e.Apply(e.ctx, "", holding(200, zoned(name)[0])) })
	}
	e.must(writers.Wait())
	e.settings.Spread.Rebalance.Enabled = false
	e.start()
	e.apply(onto("a=20,b=80", deployment("burst", 200, multi)))
	e.expect("burst", zone, "a:40 b:160")
	e.expectSlots("burst", 200, minusSlot)
	e.expectEvents("FailedScheduling", 0)

	// With a sample size of the user's own, holding nodes back is all that keeps the split exact.
	e.berth.Kill()
	e.settings.PercentageOfNodesToScore = ptr.To[int32](5)
	leader := e.replica()
	e.berth = e.replica()
	mend := e.failBindings("object.metadata.name.matches('[b-j]$')")
	e.apply(onto("a=20,b=80", deployment("rough", 200, multi)))
	e.until(func() error { return contains(fmt.Sprint(e.events("FailedScheduling")), "INJECTED") })
	leader.Kill()
	mend()
	e.expect("rough", zone, "a:40 b:160")
	e.expectSlots("rough", 200, minusSlot)

	// 280 places are left in b. The rest spill, and never fail an attempt.
	e.settings.PercentageOfNodesToScore = nil
	e.restart()
	e.apply(onto("b", deployment("spilling", 300, multi)))
	e.expect("spilling", zone, "a:20 b:280")
	e.expectMetric(300, "scheduler_schedule_attempts_total")
	e.expectMetric(20, "berth_split_spills_total")
	if e.metric("rest_client_requests_total") == 0 {
		t.Error("upstream's client metrics are missing")
	}
}

func TestWithoutTheCRD(t *testing.T) {
	e := setupAlone(t)
	e.must(e.Install(e.ctx))
	e.expectExit(e.kubectl("", "delete", "crd", "schedulepolicies.berth.dev"), 0)
	e.apply(zoned("a1")[0], zoned("b1")[0])
	e.start().apply(onto("b", deployment("annotated", 2, multi)), deployment("web", 4, multi))
	e.expect("annotated", zone, "b:2")
	e.expect("web", zone, "a:2 b:2")
	e.must(contains(e.berth.Output(), "CRD is not installed; running without that kind"))
	e.expectExit(e.cli("status", "-n", e.ns), 0, "Deployment/annotated")

	e.must(e.Install(e.ctx))
	e.applyPolicy(policy("web", "a=100"))
	e.expect("web", zone, "a:4")
}
