package decision

import (
	"fmt"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/berth-scheduler/berth/pkg/internal/move"
	"github.com/berth-scheduler/berth/pkg/internal/spread/clusters"
	f "github.com/berth-scheduler/berth/pkg/internal/test/fixture"
	"github.com/berth-scheduler/berth/test/testbed/property"
)

func TestAPreviewsMovesAreThoseThatTheHubMakes(t *testing.T) {
	property.Check(t, func(t *rapid.T) {
		w := newWorld(t, rapid.IntRange(1, 14).Draw(t, "replicas"), drawRule(t)).settle()
		for _, c := range w.members {
			c.capacity = max(rapid.IntRange(0, 14).Draw(t, "capacity"), len(c.pods))
		}
		w.budget = budgetOf(fmt.Sprint("minAvailable: ", rapid.IntRange(0, w.Replicas+1).Draw(t, "minAvailable")))
		w.Rule = drawRule(t, rapid.SampledFrom([]string{"{}", "{}", never, f.Strict}).Draw(t, "mode"))
		if rapid.Bool().Draw(t, "noSurge") {
			w.Rule.MaxSurge = 0
		}
		if rapid.IntRange(0, 4).Draw(t, "taint") == 0 {
			w.in("a").Closed = &clusters.Obstacle{Kind: clusters.Draining}
		}
		observed, before := w.observe(), w.Counts
		d, moves := Preview(observed, StateOf(string(w.state)), w.now)
		w.run(3 * time.Minute)
		if got := w.Counts.String(); d.Counts.String() != got || d.Cause.Reason() != w.last.Cause.Reason() || moves != w.Counts.Minus(before).Total() {
			t.Fatalf("from %s the preview has %s after %d moves, %s; the hub has %s", before, d.Counts, moves, d.Cause.Message(), w)
		}
	})
}

func TestAPreviewSeesPastWhatEnds(t *testing.T) {
	w := even(t)
	w.Rule, w.Paused, w.throttled = ruleOf("a=20;b=80", "spec: {rebalance: {mode: Observe}}"), true, true
	if d, moves := Preview(w.observe(), StateOf(string(w.state)), w.now); moves != 3 || d.Cause.Kind != move.OnTarget {
		t.Errorf("got %d moves, and %s", moves, d.Cause.Message())
	}
}
