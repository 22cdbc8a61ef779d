package rebalance

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	"github.com/berth-scheduler/berth/pkg/apis"
	"github.com/berth-scheduler/berth/pkg/apis/v1alpha1"
	"github.com/berth-scheduler/berth/pkg/internal/move"
	"github.com/berth-scheduler/berth/pkg/internal/spread"
	"github.com/berth-scheduler/berth/test/testbed"
	"github.com/berth-scheduler/berth/test/testbed/scale"
)

func node(name string, room int64, more ...string) *v1.Node {
	n := testbed.Node(name, "linux/amd64", append(more, v1.LabelTopologyZone, name[:1])...)
	n.Status.Capacity[v1.ResourcePods] = *resource.NewQuantity(room, resource.DecimalSI)
	n.Status.Allocatable = n.Status.Capacity
	return n
}

// app is a Deployment whose pods were placed before its policy wanted them in zone b.
type app struct {
	deployment *appsv1.Deployment
	set        *appsv1.ReplicaSet
	policy     *v1alpha1.SchedulePolicy
}

func newApp(name string, replicas int32, surge int32) *app {
	named := metav1.ObjectMeta{Namespace: "shop", Name: name, UID: types.UID(name)}
	a := &app{
		deployment: &appsv1.Deployment{ObjectMeta: named, Spec: appsv1.DeploymentSpec{Replicas: &replicas}},
		set:        &appsv1.ReplicaSet{ObjectMeta: named},
		policy:     &v1alpha1.SchedulePolicy{ObjectMeta: metav1.ObjectMeta{Name: name, UID: named.UID}},
	}
	a.deployment.UID += "-deployment"
	a.deployment.Spec.Strategy = appsv1.DeploymentStrategy{Type: appsv1.RollingUpdateDeploymentStrategyType, RollingUpdate: &appsv1.RollingUpdateDeployment{MaxSurge: ptr.To(intstr.FromInt32(surge))}}
	a.set.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(a.deployment, appsv1.SchemeGroupVersion.WithKind("Deployment"))}
	podLabels := map[string]string{"app": name, appsv1.DefaultDeploymentUniqueLabelKey: "h"}
	a.set.Spec = appsv1.ReplicaSetSpec{Replicas: &replicas, Selector: &metav1.LabelSelector{MatchLabels: podLabels}, Template: v1.PodTemplateSpec{
		ObjectMeta: metav1.ObjectMeta{Labels: podLabels, Annotations: map[string]string{apis.AnnotationSkipPlatformCheck: "*"}},
		Spec:       v1.PodSpec{SchedulerName: apis.SchedulerName, Containers: []v1.Container{{Name: "main", Image: "app:1"}}},
	}}
	a.policy.Spec.ResourceSelectors.LabelSelectors = []v1alpha1.LabelSelector{{MatchLabels: map[string]v1alpha1.LabelValue{"app": v1alpha1.LabelValue(name)}}}
	a.policy.Spec.SpreadConstraints = v1alpha1.SpreadConstraints{TopologyKey: v1.LabelTopologyZone, PercentageSplit: []v1alpha1.Share{{TopologyValue: "b", Percentage: 100}}}
	return a
}

func readyPod(set *appsv1.ReplicaSet, name, node string) *v1.Pod {
	template := set.Spec.Template.DeepCopy()
	pod := &v1.Pod{ObjectMeta: template.ObjectMeta, Spec: template.Spec}
	pod.Namespace, pod.Name, pod.UID, pod.ResourceVersion, pod.Spec.NodeName = set.Namespace, name, types.UID(name), "1", node
	pod.CreationTimestamp = metav1.Unix(1, 0)
	pod.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(set, appsv1.SchemeGroupVersion.WithKind("ReplicaSet"))}
	pod.Status.Conditions = []v1.PodCondition{{Type: v1.PodReady, Status: v1.ConditionTrue}}
	return pod
}

// on returns the app's objects, with a pod on each of the nodes.
func (a *app) on(nodes ...string) []runtime.Object {
	objects := []runtime.Object{a.deployment, a.set, a.policy}
	for i, node := range nodes {
		objects = append(objects, readyPod(a.set, fmt.Sprint(a.set.Name, "-", i), node))
	}
	return objects
}

func run(t *testing.T, objects ...[]runtime.Object) *harness {
	h := newHarness(t, slices.Concat(objects...)...)
	go h.Run(t.Context())
	return h
}

func nodes(all ...runtime.Object) []runtime.Object { return all }

const (
	inItsSet = "[ReplicaSet:true] app=web,pod-template-hash=h"
	detached = "[Deployment:true] app=web,pod-template-hash=h"
)

func TestASurge(t *testing.T) {
	web := newApp("web", 1, 1)
	h := run(t, nodes(node("a1", 9), node("b1", 9)), web.on("a1"))
	h.until(detached, h.pod("web-0"))
	h.until("Rebalancing", h.reason("web"))
	h.until("Rebalancing RuleEdited", h.conditions("web"))
	h.until("web-0 All", h.evictions)
	h.until("Running", h.phases)

	must(0, h.store.Tracker().Add(readyPod(web.set, "new", "b1")))
	h.until("web-0 All, web-0", h.evictions)
	h.until("Succeeded", h.phases)
	h.until("OnTarget", h.reason("web"))
	h.until("", h.conditions("web"))
}

func TestAMisplacedReplacementIsGivenUp(t *testing.T) {
	web := newApp("web", 1, 1)
	h := run(t, nodes(node("a1", 9), node("b1", 9)), web.on("a1"))
	h.until(detached, h.pod("web-0"))
	must(0, h.store.Tracker().Add(readyPod(web.set, "new", "a1")))
	h.until(inItsSet, h.pod("web-0"))
	if cost, _ := spread.CostOf(must(h.store.CoreV1().Pods("shop").Get(t.Context(), "new", metav1.GetOptions{}))); cost != spread.LeastCost {
		t.Errorf("the replacement costs %d", cost)
	}
	must(0, h.store.CoreV1().Pods("shop").Delete(t.Context(), "new", metav1.DeleteOptions{}))
	h.until("BackingOff", h.reason("web"))
}

func TestARuleThatGoesUndoesItsMove(t *testing.T) {
	web := newApp("web", 1, 1)
	web.policy.Spec.ResourceSelectors.LabelSelectors, web.deployment.Annotations = nil, map[string]string{apis.AnnotationSpreadOnto: "b"}
	h := run(t, nodes(node("a1", 9), node("b1", 9)), web.on("a1"))
	h.until(detached, h.pod("web-0"))
	must(h.store.AppsV1().Deployments("shop").Patch(t.Context(), "web", types.MergePatchType, []byte(`{"metadata": {"annotations": null}}`), metav1.PatchOptions{}))
	h.until(inItsSet, h.pod("web-0"))
	h.until("", h.conditions("web"))
}

func TestHoldAndUndo(t *testing.T) {
	own := &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: "berth", Name: spread.SchedulerDeployment}}
	h := run(t, nodes(node("a1", 9), node("b1", 9), own), newApp("web", 1, 1).on("a1"))
	h.until(detached, h.pod("web-0"))
	old := must(h.store.CoreV1().Pods("shop").Get(t.Context(), "web-0", metav1.GetOptions{}))
	record := h.history.Running()[0]
	must(0, HoldMoves(t.Context(), h.Client, "berth", time.Now().Add(time.Hour)))
	h.until(inItsSet, h.pod("web-0"))
	h.until("RebalanceOff", h.reason("web"))

	// With no controller running.
	web := newApp("web", 1, 1)
	h = newHarness(t, old, web.set, readyPod(web.set, "new", "b1"))
	h.moves[record.Name] = record
	var done []move.Verb
	must(0, UndoMoves(t.Context(), h.Client, h.Moves, func(action move.Action) { done = append(done, action.Verb) }))
	if got := h.pod("web-0")(); got != inItsSet || !slices.Equal(done, []move.Verb{move.Demote, move.Restore, move.Close}) || h.phases() != "Undone" {
		t.Errorf("%s after %v", got, done)
	}

	h = newHarness(t, old)
	h.intercept = func(*http.Request) *apierrors.StatusError {
		return apierrors.NewForbidden(v1.Resource("pods"), "web-0", errors.New("no"))
	}
	if err := UndoMoves(t.Context(), h.Client, h.Moves, nil); !apierrors.IsForbidden(err) {
		t.Errorf("with a pod that cannot be removed: %v", err)
	}
}

func TestOneFreePlaceIsClaimedOnce(t *testing.T) {
	names, objects := []string{"w", "x", "y", "z"}, nodes(node("a1", 99), node("b1", 1))
	for _, name := range names {
		objects = append(objects, newApp(name, 2, 0).on("a1", "a1")...)
	}
	h := run(t, objects)
	h.until("[NoRoom NoRoom NoRoom Rebalancing]", func() string {
		var reasons []string
		for _, name := range names {
			reasons = append(reasons, h.reason(name)())
		}
		slices.Sort(reasons)
		return fmt.Sprint(reasons)
	})
	evicted := func() string { return fmt.Sprint(strings.Count(h.evictions(), " All")) }
	h.until("1", evicted)
	must(0, h.store.Tracker().Add(node("b2", 2)))
	h.until("3", evicted)
}

func TestAGroupThatIsStuckHoldsUpNoOther(t *testing.T) {
	foreign := newApp("foreign", 2, 0)
	foreign.set.OwnerReferences[0].APIVersion = "example.com/v1"
	huge := newApp("huge", 2_000_000_000, 1)
	huge.policy.Spec.SpreadConstraints.PercentageSplit = []v1alpha1.Share{{TopologyValue: "a", Percentage: 30}, {TopologyValue: "b", Percentage: 70}}
	h := newHarness(t, slices.Concat(nodes(node("a1", 99), node("b1", 99)), foreign.on("a1", "a1"), huge.on("a1"),
		newApp("hung", 1, 1).on("a1"), newApp("guarded", 2, 0).on("a1", "a1"), newApp("throttled", 2, 0).on("a1", "a1"), newApp("denied", 2, 0).on("a1", "a1"), newApp("web", 1, 1).on("a1"))...)
	hung := make(chan struct{})
	h.intercept = func(r *http.Request) *apierrors.StatusError {
		switch r.PathValue("name") {
		case "hung-0":
			close(hung)
			<-r.Context().Done()
		case "guarded-0":
			refusal := apierrors.NewTooManyRequests("the budget", 10)
			refusal.ErrStatus.Details.Causes = []metav1.StatusCause{{Type: policyv1.DisruptionBudgetCause}}
			return refusal
		case "throttled-0":
			return apierrors.NewTooManyRequests("the server is busy", 1)
		case "denied-0":
			return apierrors.NewBadRequest("a webhook")
		}
		select {
		case <-hung:
		case <-r.Context().Done():
		}
		return nil
	}
	go h.Run(t.Context())
	h.until(detached, h.pod("web-0"))
	for policy, want := range map[string]string{"web": "Rebalancing", "guarded": "BlockedByBudget", "denied": "BackingOff", "foreign": "NotMovable", "huge": "PodsUnavailable"} {
		h.until(want, h.reason(policy))
	}
	h.until("true", func() string {
		h.mu.Lock()
		defer h.mu.Unlock()
		groups := h.statuses["throttled"].Groups
		return fmt.Sprint(len(groups) == 1 && groups[0].Reason == "Rebalancing" && strings.Contains(groups[0].Message, "will be tried again: the server is busy"))
	})
}

func TestAHardSpreadHoldsOnceTheOldPodIsGone(t *testing.T) {
	web := newApp("web", 3, 1)
	web.set.Spec.Template.Spec.TopologySpreadConstraints = []v1.TopologySpreadConstraint{{
		MaxSkew: 1, TopologyKey: "rack", WhenUnsatisfiable: v1.DoNotSchedule, LabelSelector: &metav1.LabelSelector{MatchLabels: map[string]string{"app": "web"}},
	}}
	h := run(t, nodes(node("a0", 9, "rack", "0"), node("a1", 9, "rack", "1"), node("a2", 9, "rack", "2"), node("b2", 9, "rack", "2"), node("b0", 0, "rack", "0")), web.on("a0", "a1", "a2"))
	h.until("web-2 All", h.evictions)
	h.until(detached, h.pod("web-2"))
	// The scheduler chooses otherwise than the dry run.
	must(0, h.store.Tracker().Add(readyPod(web.set, "new", "b0")))
	h.until(inItsSet, h.pod("web-2"))
}

// Every group at its dearest: it is off target and gets a dry run, and then waits for its settle time.
func BenchmarkDecideAll(b *testing.B) {
	for _, size := range scale.Sizes {
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			h := newHarness(b, spilled(size)...)
			must(0, h.start(b.Context()))
			b.ReportAllocs()
			for b.Loop() {
				h.planner.drop(b.Context())
				for _, key := range h.index.Keys() {
					h.dryRun(key)
				}
			}
		})
	}
}
