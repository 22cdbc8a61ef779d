package move

import (
	"slices"
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-scheduler/berth/pkg/apis"
	"github.com/berth-scheduler/berth/pkg/internal/spread"
)

// spilled returns an autoscaled Deployment of six at 50/50, all in zone a since b has no room.
func spilled(t *testing.T, prepare ...func(*world)) *world {
	w := newWorld(t, 0)
	w.autoscaled, w.room["b1"] = true, 0
	w.scale(6)
	w.settle()
	for _, change := range prepare {
		change(w)
	}
	w.run(time.Second)
	return w
}

// addRoom is the autoscaler's answer.
func (w *world) addRoom() {
	w.now = w.now.Add(time.Second)
	delete(w.room, "b1")
	w.setReady("b1", true)
}

func (w *world) expectNeeds(want int) {
	w.t.Helper()
	if len(w.last.Needs) != want {
		w.t.Fatalf("at %s it needs room for %d, want %d: %s", w.counts(), len(w.last.Needs), want, w.last.Cause.Message())
	}
}

func TestRoomIsKeptThroughTheSettleTimeAndGivenUpWithEachMove(t *testing.T) {
	w := spilled(t)
	w.editRule(func(r *spread.Rule) { r.SettleTime = 3 * holdover })
	w.run(24 * time.Hour)
	w.expect(AwaitingNode, "", "add a node with zone=b")
	w.expectNeeds(3)
	w.addRoom()
	w.run(2 * holdover)
	w.expect(Settling, "")
	w.expectNeeds(3)

	var left []int
	w.check = func(d Decision) func() {
		if slices.ContainsFunc(d.Actions, func(a Action) bool { return a.Verb == Detach }) {
			left = append(left, len(d.Needs))
		}
		return func() {}
	}
	w.run(2 * holdover)
	w.expect(OnTarget, times(3, "Detach Finish"))
	if w.expectNeeds(0); !slices.Equal(left, []int{2, 1, 0}) {
		t.Errorf("the moves left %v placeholders", left)
	}
}

func TestNoRoomIsAskedForPodsThatWouldNotMove(t *testing.T) {
	mark := func(pods int) func(*world) {
		return func(w *world) {
			for _, pod := range w.pods[:pods] {
				pod.Annotations[apis.AnnotationRebalance] = "never"
			}
		}
	}
	for name, tc := range map[string]struct {
		prepare func(*world)
		want    int
	}{
		"not opted in":       {func(w *world) { w.autoscaled = false }, 0},
		"rebalancing is off": {func(w *world) { w.group.Disabled = true }, 0},
		"the mode is Never":  {func(w *world) { w.editRule(func(r *spread.Rule) { r.Automatic = false }) }, 0},
		"moves are held":     {func(w *world) { w.group.HeldUntil = w.now.Add(time.Hour) }, 0},
		"moves are paused":   {func(w *world) { w.group.Paused = true }, 0},
		"a closed budget":    {func(w *world) { w.minAvailable = 7 }, 0},
		"all are marked":     {mark(6), 0},
		"one can move":       {mark(5), 1},
		"room is there":      {func(w *world) { delete(w.room, "b1") }, 0},
		"they select their zone": {func(w *world) {
			for _, pod := range w.pods {
				pod.Spec.NodeSelector = map[string]string{"zone": "a"}
			}
		}, 0},
	} {
		t.Run(name, func(t *testing.T) { spilled(t, tc.prepare).expectNeeds(tc.want) })
	}
}

func TestSwitchingOffEndsTheAsking(t *testing.T) {
	w := spilled(t)
	w.expectNeeds(3)
	w.group.AskedSince, w.group.Disabled = w.now, true
	w.run(0)
	w.expectNeeds(0)
}

func TestANewLeaderKeepsTheRoom(t *testing.T) {
	w := spilled(t)
	w.addRoom()
	w.restart()
	w.group.AskedSince = w.now
	w.run(time.Minute)
	w.expectNeeds(3)
}

func TestRoomThatHelpsNobodyIsNotBoughtInALoop(t *testing.T) {
	w := spilled(t)
	for _, pause := range []time.Duration{minPause, 2 * minPause, 4 * minPause} {
		w.expectNeeds(3)
		w.now = w.now.Add(time.Second)
		w.setReady("b1", true) // A node that the pods cannot use.
		w.run(holdover)
		w.expect(RoomUnused, "")
		w.run(pause - time.Second)
		w.expectNeeds(0)
		w.run(time.Second)
	}
}

func TestPodsAwayFromHomeMoveFirst(t *testing.T) {
	w := spilled(t, func(w *world) {
		for i, pod := range w.pods {
			pod.Annotations[apis.AnnotationHome] = "zone=" + "bbbaaa"[i:i+1]
		}
	})
	w.addRoom()
	w.run(time.Hour)
	if stayed := w.live(func(pod *v1.Pod) bool { return pod.Annotations[apis.AnnotationHome] == "zone=a" }); len(stayed) != 3 || w.counts() != "3/3/0" {
		t.Errorf("at %s, %d of the three that were at home are left", w.counts(), len(stayed))
	}
}

func TestTheThirdRepairIsPinned(t *testing.T) {
	w := newWorld(t, 2)
	w.autoscaled = true
	var pinned []bool
	for _, quiet := range []time.Duration{0, time.Hour, time.Hour, time.Hour, 2 * repairMemory} {
		w.run(quiet)
		w.landOn = "a1"
		w.terminate(w.live(in("b"))[0])
		w.run(0)
		w.landOn, w.done = "", nil
		w.run(10 * time.Minute)
		w.expect(OnTarget, "Detach Finish")
		pinned = append(pinned, w.done[slices.IndexFunc(w.done, func(a Action) bool { return a.Verb == Detach })].Move.Spec.Pinned)
	}
	if !slices.Equal(pinned, []bool{false, false, true, true, false}) {
		t.Errorf("pinned: %v", pinned)
	}
}

func TestANewLeaderGivesUpANodeThatIsOfNoUse(t *testing.T) {
	w := spilled(t)
	w.group.AskedSince = w.now
	w.run(time.Minute)
	w.setReady("b1", true)
	w.run(time.Minute)
	w.restart()
	w.run(holdover)
	w.expect(RoomUnused, "")
}

func TestANodeThatTakesOnlySomePodsIsNotWaitedOnForEver(t *testing.T) {
	w := spilled(t)
	w.addRoom()
	w.room["b1"] = 1
	w.run(w.rule.SettleTime + holdover + time.Minute)
	w.expect(RoomUnused, "Detach Finish")
}

// An autoscaler sees that such a pod fits a node which the scheduler refuses it.
func TestAStrictSplitAsksForItsPendingPodsWithNoHome(t *testing.T) {
	for homeOfPending, want := range map[string]int{"": 3, "zone=b": 0} {
		w := newWorld(t, 0)
		w.autoscaled, w.room["a1"], w.room["b1"], w.room["c1"] = true, 3, 0, 0
		w.editRule(func(r *spread.Rule) { r.Strict = true })
		w.scale(6)
		w.settle()
		for _, pod := range w.pods[3:] {
			pod.Annotations[apis.AnnotationHome] = homeOfPending
		}
		w.run(time.Second)
		w.expect(AwaitingNode, "", "zone=b")
		w.expectNeeds(want)
	}
}
