package move

import (
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-scheduler/berth/pkg/apis"
	"github.com/berth-scheduler/berth/pkg/apis/v1alpha1"
)

// drifted returns 4 pods that are all in b, since a was away until just now.
func drifted(t *testing.T) *world {
	w := newWorld(t, 4)
	w.setReady("a1", false)
	for _, pod := range w.live(in("a")) {
		w.terminate(pod)
	}
	w.run(time.Hour)
	w.expect(NoRoom, "")
	w.setReady("a1", true)
	return w
}

func TestDriftWaitsForItsDestination(t *testing.T) {
	w := drifted(t)
	w.nodes = append(w.nodes, &v1.Node{ObjectMeta: metav1.ObjectMeta{Name: "a2", Labels: w.node("a1").Labels}})
	w.setReady("a2", false)
	w.alterSimulation = func(simulation *Simulation) { simulation.Rivals = append(simulation.Rivals, w.node("a2")) }
	w.run(5*time.Minute - time.Second)
	w.expect(Settling, "", "until 2026-01-01T02:05:00Z")
	w.run(time.Second)
	w.expect(OnTarget, times(2, "Detach Finish"))
}

func TestTheOldestNodeOfTheDestinationCounts(t *testing.T) {
	w := newWorld(t, 4, "a2", "a3")
	w.landOn = "b1"
	w.scale(8)
	w.run(4 * time.Minute)
	w.landOn = ""
	w.nodes = append(w.nodes, &v1.Node{ObjectMeta: metav1.ObjectMeta{Name: "a4", Labels: w.node("a1").Labels}})
	w.setReady("a4", true)
	w.alterSimulation = func(simulation *Simulation) { simulation.Rivals = append(simulation.Rivals, w.node("a4")) }
	w.run(time.Minute - time.Second)
	w.expect(Settling, "")
	w.run(time.Second)
	w.expect(OnTarget, times(2, "Detach Finish"))
}

func TestWhatMakesAGroupDue(t *testing.T) {
	policyAt := func(generation, observed int64) *v1alpha1.SchedulePolicy {
		return &v1alpha1.SchedulePolicy{ObjectMeta: metav1.ObjectMeta{Generation: generation}, Status: v1alpha1.SchedulePolicyStatus{ObservedGeneration: observed}}
	}
	for name, tc := range map[string]struct {
		event func(*world)
		due   bool
	}{
		"an edit":                             {func(w *world) { w.edit("a=2,b=2") }, true},
		"a deleted policy":                    {func(w *world) { w.edit("a=2,b=2"); w.group.FormerPolicyDeleted, w.group.Policy = true, policyAt(1, 1) }, false},
		"a deleted policy, and a new one":     {func(w *world) { w.edit("a=2,b=2"); w.group.FormerPolicyDeleted, w.group.Policy = true, policyAt(1, 0) }, true},
		"a new leader":                        {func(w *world) { w.restart(); w.group.Policy = policyAt(2, 2) }, false},
		"a policy that never had a status":    {func(w *world) { w.restart(); w.group.Policy = policyAt(1, 0) }, false},
		"a policy edited with no leader":      {func(w *world) { w.restart(); w.group.Policy = policyAt(3, 2) }, true},
		"an annotation edited with no leader": {func(w *world) { w.restart(); w.edit("a=3,b=1") }, true},
		"a slot that no domain has": {func(w *world) {
			w.restart()
			w.newest().Annotations[apis.AnnotationSlot] = "300000"
			w.edit("a=1,b=1,c=0")
		}, true},
		"pods from before any rule":       {func(w *world) { w.restart(); w.eachPod(func(p *v1.Pod) { clear(p.Annotations) }) }, true},
		"a domain dropped with no leader": {func(w *world) { w.restart(); w.edit("a") }, true},
		"unnumbered pods outside":         {func(w *world) { w.restart(); w.edit("a"); w.eachPod(func(p *v1.Pod) { clear(p.Annotations) }) }, true},
		"the same, with no costs written": {func(w *world) {
			w.restart()
			w.edit("a")
			w.eachPod(func(p *v1.Pod) { clear(p.Annotations) })
			w.group.SetDeletionCost = false
		}, false},
		"pods that spilled to a domain at 0 %": {func(w *world) {
			w.restart()
			w.edit("a=1,b=0")
			w.eachPod(func(p *v1.Pod) { clear(p.Annotations) })
		}, false},
	} {
		w := drifted(t)
		tc.event(w)
		w.run(0)
		if moved := w.story() != ""; moved != tc.due {
			t.Errorf("%s: %q after %q", name, w.last.Cause.Message(), w.story())
		}
	}
}

func TestAnEditStaysDue(t *testing.T) {
	for name, block := range map[string]func(*world, bool){
		"a budget":   func(w *world, on bool) { w.minAvailable = map[bool]int{true: 5}[on] },
		"the switch": func(w *world, on bool) { w.group.Disabled = on },
	} {
		w := newWorld(t, 4)
		block(w, true)
		w.edit("a=1,b=3")
		w.run(time.Hour) // The pods are renumbered, and so show nothing of the edit.
		w.restart()
		block(w, false)
		w.run(0)
		if w.story() != "Detach Finish" || w.memory.Due() {
			t.Errorf("after %s: %q, due %t", name, w.story(), w.memory.Due())
		}
	}
}

func TestAnEditWithNoRoomBecomesDrift(t *testing.T) {
	for stuck, want := range map[time.Duration]Kind{5*time.Minute - time.Second: OnTarget, 5 * time.Minute: Settling} {
		w := newWorld(t, 4)
		w.setReady("c1", false)
		w.group.Disabled = true
		w.edit("c")
		w.run(time.Hour) // Only the time with no room counts.
		w.group.Disabled = false
		w.run(stuck)
		w.setReady("c1", true)
		w.run(0)
		if w.last.Cause.Kind != want {
			t.Errorf("after %v: %q", stuck, w.last.Cause.Message())
		}
	}
}

func TestOnTargetOnlyOnceTheMovedPodsAreAvailable(t *testing.T) {
	w := newWorld(t, 4)
	w.surge(0)
	w.set.Spec.MinReadySeconds = 7
	w.edit("a=1,b=3")
	w.run(time.Second)
	w.expect(Moving, "EvictFirst")
	w.restart()
	w.run(5 * time.Second)
	w.expect(Moving, "EvictFirst")
	w.run(time.Second)
	w.expect(OnTarget, "EvictFirst")

	// A pod that is down for a cause of its own is none of the split's business, even after an edit or a scaling.
	w.crash(w.newest())
	w.edit("a=2,b=6")
	w.run(0)
	w.expect(OnTarget, "EvictFirst")
	w.scale(8)
	w.decide()
	w.run(0)
	w.expect(OnTarget, "EvictFirst")
}

func TestDriftWithNoRoomDoesNotBecomeDue(t *testing.T) {
	w := newWorld(t, 4)
	w.landOn, w.room["a1"] = "b1", 2
	w.scale(6)
	w.run(time.Minute)
	w.expect(NoRoom, "")
	w.landOn, w.room["a1"] = "", 3
	w.group.Room++
	w.run(0)
	w.expect(Settling, "")
}

func TestReadySince(t *testing.T) {
	created, changed := metav1.Unix(1, 0), metav1.Unix(2, 0)
	for name, tc := range map[string]struct {
		conditions []v1.NodeCondition
		want       time.Time
	}{
		"Ready":          {[]v1.NodeCondition{{Type: v1.NodeReady, Status: v1.ConditionTrue, LastTransitionTime: changed}}, changed.Time},
		"with no time":   {[]v1.NodeCondition{{Type: v1.NodeReady, Status: v1.ConditionTrue}}, created.Time},
		"with no word":   {nil, created.Time},
		"not heard from": {[]v1.NodeCondition{{Type: v1.NodeReady, Status: v1.ConditionUnknown, LastTransitionTime: changed}}, time.Time{}},
	} {
		if got := ReadySince(&v1.Node{ObjectMeta: metav1.ObjectMeta{CreationTimestamp: created}, Status: v1.NodeStatus{Conditions: tc.conditions}}); !got.Equal(tc.want) {
			t.Errorf("%s: %v", name, got)
		}
	}
}
