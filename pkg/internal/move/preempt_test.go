package move

import (
	"testing"
	"time"

	"github.com/berth-scheduler/berth/pkg/internal/spread"
)

func TestAReplacementMayWaitForThePodsThatItHasPreempted(t *testing.T) {
	for preempt, story := range map[bool]string{true: "Detach", false: "Detach Demote Restore"} {
		w := newWorld(t, 2)
		w.room = map[string]int{"a1": 0, "b1": 0, "c1": 0}
		w.alterSimulation = func(simulation *Simulation) { simulation.Node = w.node("b1") }
		w.editRule(func(r *spread.Rule) { r.Preempt = preempt })
		w.edit("b")
		w.run(0)
		w.newest().Status.NominatedNodeName = "b1"
		if w.run(25 * time.Second); w.story() != story {
			t.Errorf("with preempt: %t it comes to %q, want %q", preempt, w.story(), story)
		}
	}
}
