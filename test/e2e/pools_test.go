package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/berth-scheduler/berth/pkg/apis/v1alpha1"
	"github.com/berth-scheduler/berth/test/testbed/kubelet"
)

const pooled = "groupBy: {labelKey: team, acrossWorkloads: true}"

// pooling splits the pods that have the label team, as one group for each value.
func pooling(shares string, more ...string) *v1alpha1.SchedulePolicy {
	p := policy("pool", shares, append(more, pooled)...)
	p.Spec.ResourceSelectors.LabelSelectors = []v1alpha1.LabelSelector{{MatchLabels: map[string]v1alpha1.LabelValue{"team": "x"}}}
	return p
}

var inTeam = labelled("team", "x")

func singles(n int) []client.Object {
	all := make([]client.Object, n)
	for i := range all {
		all[i] = deployment(fmt.Sprint("d", i), 1, multi, inTeam)
	}
	return all
}

// podsBut names the namespace's pods and their nodes, but for one app's.
func (e *env) podsBut(app string) string {
	e.Helper()
	pods, err := e.Pods(e.ctx, e.ns, "app!="+app)
	e.must(err)
	var names []string
	for _, pod := range pods {
		names = append(names, pod.Name+"@"+pod.Spec.NodeName)
	}
	slices.Sort(names)
	return strings.Join(names, " ")
}

func TestTenDeploymentsAreOneGroup(t *testing.T) {
	for _, mode := range []string{"ScheduleAnyway", "DoNotSchedule"} {
		t.Run(mode, func(t *testing.T) {
			e := setup(t, zoned("a1", "b1")...).start()
			p, members := pooling("a=70,b=30", noSettle, "spreadConstraints: {whenUnsatisfiable: "+mode+"}"), singles(10)
			e.expectExit(e.run(e.manifest(append(members, p)...), "berth", "plan", "-f", "-", "-n", e.ns), 0, "Pods/team=x", "7/7", "3/3")
			e.applyPolicy(p)
			e.apply(singles(10)...)
			e.expectVerdict("pool", "a:7 b:3", "OnTarget")
			e.expectExit(e.cli("status", "-n", e.ns), 0, "Pods/team=x", "a 7/7, b 3/3")
			e.expectExit(e.cli("explain", "deployment/d3", "-n", e.ns), 0, "Pods/team=x")

			for i := range 10 {
				member := &appsv1.Deployment{ObjectMeta: named(fmt.Sprint("d", i))}
				member.Namespace = e.ns
				others := e.podsBut(member.Name)
				e.edit(member, func() { member.Spec.Template.Spec.Containers[0].Image = amd64Only })
				e.expectRolledOut(member)
				if now := e.podsBut(member.Name); now != others {
					t.Fatalf("the rollout of %s turned %s into %s", member.Name, others, now)
				}
			}
			e.expectVerdict("pool", "a:7 b:3", "OnTarget")
			e.expectEvictions(0)
		})
	}
}

func TestAPoolOfSeveralKindsIsRebalanced(t *testing.T) {
	e := setup(t, zoned("a1", "b1")...).start()
	e.applyPolicy(pooling("a=100"))
	recreated := deployment("recreated", 1, multi, inTeam)
	recreated.Spec.Strategy.Type = appsv1.RecreateDeploymentStrategyType
	closed := closedBudget("d0")
	e.apply(append(singles(4), recreated, closed, statefulSet("db", 1, multi, inTeam), job("job", 1, multi, inTeam), pod("bare", multi, inTeam))...)
	e.expectVerdict("pool", "a:8", "OnTarget")

	e.apply(pooling("a=25,b=75"))
	e.expectVerdict("pool", "a:5 b:3", "BlockedByBudget")
	e.expectCondition("pool", "Balanced", "BlockedByBudget", "Deployment/d0: the PodDisruptionBudget d0")
	e.remove(closed)
	e.expectVerdict("pool", "a:4 b:4", "NotMovable")
	e.expect("recreated", zone, "a:1")
	e.expectEvictions(4)
}

func TestPoolingRunningWorkloadsAndPartingThemAgain(t *testing.T) {
	e := setup(t, zoned("a1", "b1")...).start()
	apart := pooling("a=70,b=30")
	apart.Spec.GroupBy.AcrossWorkloads = false
	e.applyPolicy(apart.DeepCopy())
	e.apply(singles(10)...)
	e.expectVerdict("pool", "a:10 b:0", "OnTarget")
	e.apply(pooling("a=70,b=30"))
	e.expectVerdict("pool", "a:7 b:3", "OnTarget")
	e.apply(apart)
	e.expectVerdict("pool", "a:10 b:0", "OnTarget")
}

func TestASickMemberHoldsUpNoOtherOfItsPool(t *testing.T) {
	for name, tc := range map[string]struct {
		sicken             func(*env)
		want, reason, says string
	}{
		"a StatefulSet stuck in a scale-down": {func(e *env) {
			db := statefulSet("sick", 3, multi, inTeam)
			db.Spec.PodManagementPolicy = appsv1.OrderedReadyPodManagement
			e.apply(db)
			e.expect("sick", zone, "a:3")
			last := &v1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: e.ns, Name: "sick-2"}}
			e.edit(last, func() { last.Finalizers = []string{"example.com/hold"} })
			e.Cleanup(func() { e.edit(last, func() { last.Finalizers = nil }) })
			e.edit(db, func() { db.Spec.Replicas = ptr.To[int32](1) })
		}, "a:2 b:4", "Settling", "StatefulSet/sick: it has not finished scaling down"},
		"replicas that cannot be created": {func(e *env) {
			e.apply(deployment("sick", 12, multi, inTeam, spec("priorityClassName: absent")))
		}, "a:3 b:3", "PodsUnavailable", "Deployment/sick: pods are missing"},
		"pods that cannot be scheduled": {func(e *env) {
			e.apply(deployment("sick", 12, multi, inTeam, spec("nodeSelector: {absent: label}")))
			e.expect("sick", zone, "Pending:12")
		}, "a:3 b:3", "NoRoom", "Deployment/sick: "},
		"new pods that never start": {func(e *env) {
			e.apply(deployment("sick", 2, multi, inTeam, annotated(kubelet.AnnotationStartAfter, "1h")))
			e.expectVerdict("pool", "a:8", "OnTarget")
		}, "a:3 b:3", "Rebalancing", "Deployment/sick: a move waits for the replacement"},
	} {
		t.Run(name, func(t *testing.T) {
			e := setup(t, zoned("a1", "b1")...).start()
			e.applyPolicy(pooling("a=100"))
			e.apply(deployment("web", 6, multi, inTeam))
			e.expect("web", zone, "a:6")
			tc.sicken(e)
			e.apply(pooling("a=50,b=50"))
			e.expect("web", zone, tc.want)
			e.expectCondition("pool", "Balanced", tc.reason, tc.says)
		})
	}
}

func TestWhatAPolicyForClustersMayNotSay(t *testing.T) {
	e := setup(t)
	for field, more := range map[string]string{"spec.groupBy.acrossWorkloads": pooled, "spec.spreadConstraints.preempt": preempt, "spec.rebalance.statefulSets": "rebalance: {statefulSets: true}"} {
		e.expectExit(e.kubectl(e.manifest(policy("web", "a=100", "clusterSelector: {}", more)), "apply", "-f", "-"), 1, field, "cannot apply to clusters")
	}
}

func TestPodsThatRanBeforeTheirPolicyCountForNewOnes(t *testing.T) {
	e := setup(t, zoned("a1", "b1")...).start()
	e.applyPolicy(policy("other", "a=100"))
	e.apply(pod("web-0", multi, labelled("app", "web"), spec("nodeName: a1")), pod("web-1", multi, labelled("app", "web"), spec("nodeName: a1")))
	e.apply(deployment("other", 1, multi)) // The scheduler files all pods when it first splits one.
	e.expect("other", zone, "a:1")
	e.applyPolicy(policy("web", "a=50,b=50"))
	e.apply(pod("web-2", multi, labelled("app", "web")), pod("web-3", multi, labelled("app", "web")))
	e.expect("web", zone, "a:2 b:2")
}
