package autoscale

import (
	"testing"
	"time"

	"github.com/berth-scheduler/berth/pkg/internal/spread/home"
	f "github.com/berth-scheduler/berth/pkg/internal/test/fixture"
)

func TestOnlyPodsThatAreStillGatedWait(t *testing.T) {
	l := lead(t, seventyThirty())
	expect := func(want float64) {
		t.Helper()
		if got := l.longestWait()[0].Value; got != want {
			t.Errorf("got %v seconds, want %v", got, want)
		}
	}
	expect(0)
	first, second := gate(f.Pod("first", f.Multi)), gate(f.Pod("second", f.Multi))
	l.hear(first)
	l.clock.Step(3 * time.Second)
	l.hear(second)
	l.clock.Step(2 * time.Second)
	expect(5)

	// With a home, it waits for a node.
	ungated := f.Pod("first", f.Multi)
	ungated.UID = first.UID
	f.Homed(ungated, "a", home.Unpinned)
	l.PodChanged(first, ungated)
	expect(2)
	l.PodChanged(second, nil)
	expect(0)
}
