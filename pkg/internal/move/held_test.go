package move

import (
	"testing"
	"time"

	"github.com/berth-scheduler/berth/pkg/internal/spread"
)

func TestAPauseUndoesTheMoveAndKeepsTheEdit(t *testing.T) {
	w := newWorld(t, 10)
	w.startAfter = 10 * time.Second
	w.edit("a=2,b=8")
	w.run(time.Second)
	w.group.Paused = true
	w.run(time.Hour)
	w.restart()
	w.run(time.Hour)
	w.expect(Paused, "Detach Demote Restore", "berth resume")
	w.group.Paused, w.startAfter, w.done = false, 0, nil
	w.run(0)
	w.expect(OnTarget, times(3, "Detach Finish"))
}

func TestObserveDecidesAndMovesNothing(t *testing.T) {
	mode := func(observe bool) func(*spread.Rule) {
		return func(r *spread.Rule) { r.Automatic, r.Observe = !observe, observe }
	}
	w := newWorld(t, 10)
	w.autoscaled, w.room["b1"] = true, 5
	w.editRule(mode(true))
	w.edit("a=2,b=8")
	w.run(time.Hour)
	w.expect(NoRoom, "")
	w.expectNeeds(0)
	w.addRoom()
	w.run(time.Minute)
	w.expect(Settling, "")
	w.run(time.Hour)
	w.expect(Observing, "", "would be moved now")
	w.editRule(mode(false))
	w.run(0)
	w.expect(OnTarget, times(3, "Detach Finish"))
}
