package move

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-scheduler/berth/pkg/apis"
	"github.com/berth-scheduler/berth/pkg/internal/spread"
)

// Pods start in 20 s, and an autoscaler adds or removes one every 15 s.
func TestMovesFinishWhileAWorkloadIsResized(t *testing.T) {
	took := func(step int32) time.Duration {
		w := newWorld(t, 0)
		w.edit("a=1,b=0")
		w.scale(20)
		w.run(time.Hour)
		w.startAfter = 20 * time.Second
		w.edit("a=1,b=1")
		began := w.now
		for seconds := 0; seconds == 0 || w.last.Cause.Kind != OnTarget; seconds++ {
			if seconds%15 == 0 {
				w.scale(20 + step*int32(seconds/15%2))
			}
			if w.run(time.Second); len(w.live(w.serves)) < 20 || seconds > 600 {
				t.Fatalf("after %d s it is at %s, with %d available: %s", seconds, w.counts(), len(w.live(w.serves)), w.phases())
			}
		}
		if strings.Contains(w.phases(), "Undone") {
			t.Errorf("the moves were %s", w.phases())
		}
		return w.now.Sub(began)
	}
	if still, resized := took(0), took(1); resized > still*5/4 {
		t.Errorf("it takes %v, against %v when it is still", resized, still)
	}
}

// Each case is a move from 2/2 to 1/3, whose replacement is still starting.
func TestScalingInMidMove(t *testing.T) {
	for name, tc := range map[string]struct {
		event                 func(*world)
		story, phases, counts string
	}{
		"up":                         {func(w *world) { w.scale(8) }, "Detach Finish", "Succeeded", "2/6/0"},
		"down":                       {func(w *world) { w.scale(3) }, "Detach Finish", "Succeeded", "1/2/0"},
		"to nothing":                 {func(w *world) { w.scale(0) }, "Detach Finish", "Succeeded", "0/0/0"},
		"to nothing, under a budget": {func(w *world) { w.scale(0); w.minAvailable = 1 }, "Detach Restore", "Undone", "0/0/0"},
		"down, and the old pod is needed for a sick one": {func(w *world) {
			sick := w.live(owned, in("b"))[0]
			w.crash(sick)
			w.scale(3)
		}, "Detach Restore", "Undone", "2/1/0"},
	} {
		t.Run(name, func(t *testing.T) {
			w, _ := midMove(t)
			tc.event(w)
			w.noToken = true
			if w.run(time.Minute); w.story() != tc.story || w.phases() != tc.phases || w.counts() != tc.counts || w.backoff().Failures > 0 {
				t.Errorf("at %s after %q, which %s", w.counts(), w.story(), w.phases())
			}
		})
	}
}

func TestASickPodHoldsUpNoOther(t *testing.T) {
	w := newWorld(t, 20)
	w.crash(w.live(in("a"))[3])
	w.startAfter = 20 * time.Second
	w.check = func(Decision) func() {
		return func() {
			if available := len(w.live(w.serves)); available < 19 {
				t.Fatalf("%d are available after %s", available, w.story())
			}
		}
	}
	w.edit("b")
	w.run(4 * time.Minute)
	w.expect(OnTarget, times(10, "Detach Finish"))
}

func TestAStatefulSet(t *testing.T) {
	for name, tc := range map[string]struct {
		setup func(*world)
		kind  Kind
		moves int
	}{
		"moves one pod at a time":      {func(w *world) { w.startAfter = time.Hour }, Moving, 1},
		"moves them all":               {func(*world) {}, OnTarget, 4},
		"only if the policy says":      {func(w *world) { w.rule.StatefulSets = false }, NoReplicaSet, 0},
		"not with an update held back": {func(w *world) { w.stateful.Status.UpdateRevision = "new" }, RollingOut, 0},
		"only where its volumes can follow": {func(w *world) {
			w.alterSimulation = func(s *Simulation) {
				if s.Old.Name != "web-2" {
					s.Node = w.nodeOf(s.Old)
				}
			}
		}, NoRoom, 1},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, 4)
			w.becomeStateful()
			w.rule.MaxUnavailable = 3
			tc.setup(w)
			w.edit("c")
			w.run(0)
			w.restart()
			w.run(time.Minute)
			w.expect(tc.kind, times(tc.moves, "EvictFirst"))
		})
	}
}

func (w *world) nodeOf(pod *v1.Pod) *v1.Node { return w.node(pod.Spec.NodeName) }

func TestAMoveFromTheLastReleaseIsUndone(t *testing.T) {
	w, old := midMove(t)
	w.run(28 * time.Second)
	spec := w.history[0].Spec
	record, _ := json.Marshal(spread.AnnotatedMove{Pod: old.UID, ReplicaSet: w.set.Name, ReplicaSetUID: w.set.UID, Newest: spec.Newest, Peers: spec.Peers})
	old.OwnerReferences, w.history, w.noToken = nil, nil, true
	annotate(old, map[string]string{apis.AnnotationDetachedFrom: "", apis.AnnotationMove: string(record)})
	w.restart()
	w.run(time.Minute)
	w.expect(AwaitingToken, undone)
	w.expectNothingLost()
}
