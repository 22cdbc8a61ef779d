package decision

import (
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/berth-scheduler/berth/pkg/internal/move"
	"github.com/berth-scheduler/berth/pkg/internal/spread"
	"github.com/berth-scheduler/berth/pkg/internal/spread/clusters"
	"github.com/berth-scheduler/berth/pkg/internal/spread/split"
	f "github.com/berth-scheduler/berth/pkg/internal/test/fixture"
	"github.com/berth-scheduler/berth/test/testbed/property"
)

func drawRule(t *rapid.T, patches ...string) *spread.Rule {
	a := rapid.IntRange(0, 10).Draw(t, "a") * 10
	b := rapid.IntRange(0, 10-a/10).Draw(t, "b") * 10
	patches = append(patches, fmt.Sprintf("spec: {rebalance: {maxSurge: %d}}", rapid.IntRange(1, 3).Draw(t, "maxSurge")))
	switch rapid.IntRange(0, 3).Draw(t, "shape") {
	case 0:
		return ruleOf("", patches...)
	case 1:
		return ruleOf(fmt.Sprintf("east=%d;west=%d", a, 100-a), append(patches, byRegion)...)
	}
	return ruleOf(fmt.Sprintf("a=%d;b=%d;c=%d", a, b, 100-a-b), patches...)
}

// The counts are the first slots of the sequence that splits pods in one cluster, on the way up and down.
func TestCountsFollowTheSlotSequence(t *testing.T) {
	property.Check(t, func(t *rapid.T) {
		a, floor := rapid.IntRange(0, 100).Draw(t, "a"), rapid.IntRange(0, 3).Draw(t, "floor")
		b := rapid.IntRange(0, 100-a).Draw(t, "b")
		w := newWorld(t, 0, ruleOf(fmt.Sprintf("a=%d;b=%d, minReplicas: %d;c=%d", a, b, floor, 100-a-b)))
		for range 5 {
			w.scale(rapid.IntRange(1, 40).Draw(t, "replicas"))
			w.run(3 * time.Second)
			sequence, want := split.New("web", w.Rule.Shares), clusters.Counts{}
			for d, n := range sequence.Counts(w.Replicas) {
				want[sequence.Shares[d].Domain] = n
			}
			w.expectOnTarget(want.Compact().String())
			w.expectVerb(Begin, 0)
		}
	})
}

// However edits fall on moves under way, and however late members report, no pod is down and the surge is kept to.
func TestEditsCostNoAvailability(t *testing.T) {
	property.Check(t, func(t *rapid.T) {
		n := rapid.IntRange(1, 12).Draw(t, "replicas")
		w, surge := newWorld(t, n, drawRule(t)).settle(), 0
		for range 30 {
			if rapid.IntRange(0, 3).Draw(t, "edit") == 0 {
				w.Rule = drawRule(t)
			}
			surge = max(surge, w.Rule.MaxSurge)
			for _, c := range w.members {
				c.silent, c.broken = rapid.IntRange(0, 3).Draw(t, "silent") == 0, rapid.IntRange(0, 3).Draw(t, "slow") == 0
			}
			if w.tick(); w.fewest < n || w.Counts.Total() > n+surge {
				t.Fatalf("as few as %d were available: %s", w.fewest, w)
			}
		}
	})
}

// Whatever has happened, no member is given what it cannot hold, and when the trouble ends the split comes right and rests.
func TestRandomHistories(t *testing.T) {
	property.Check(t, func(t *rapid.T) {
		mode := rapid.SampledFrom([]string{"{}", "{}", f.Strict}).Draw(t, "mode")
		w := newWorld(t, rapid.IntRange(0, 12).Draw(t, "replicas"), drawRule(t, mode))
		w.Pace = drawPace(t)
		for i := range 12 {
			c := rapid.SampledFrom(w.members).Draw(t, "member")
			switch rapid.IntRange(0, 12).Draw(t, "event") {
			case 0:
				w.Rule = drawRule(t, mode)
			case 1:
				w.scale(rapid.IntRange(0, 12).Draw(t, "replicas"))
			case 2:
				w.rollOut(fmt.Sprint("v", i+2))
				c.cannotRun = rapid.SampledFrom([]string{"", w.Template}).Draw(t, "cannotRun")
			case 3:
				w.lose(c.Name)
			case 4:
				w.restore(c.Name)
			case 5:
				c.capacity = rapid.IntRange(0, 6).Draw(t, "capacity")
			case 6:
				c.broken = !c.broken
			case 7:
				unreadable(c.Name)(w)
			case 8:
				closed(c.Name, rapid.SampledFrom([]clusters.ObstacleKind{clusters.Tainted, clusters.Draining}).Draw(t, "taint"))(w)
			case 9:
				w.now = w.now.Add(deadline)
			case 10:
				c.autoscaled = !c.autoscaled
			case 11:
				c.mark = doNotDisrupt
			case 12:
				w.budget = budgetOf(fmt.Sprint("minAvailable: ", rapid.IntRange(0, 12).Draw(t, "minAvailable")))
			}
			for range rapid.IntRange(1, 8).Draw(t, "seconds") {
				checkedTick(t, w)
			}
		}
		for _, c := range w.members {
			w.restore(c.Name)
			c.capacity, c.cannotRun, c.broken, c.doubt, c.mark, w.budget = 1000, "", false, nil, move.Cause{}, nil
		}
		for range 3 {
			w.run(40 * time.Second)
			w.now = w.now.Add(24 * time.Hour)
		}
		counts, state := w.Counts, w.state
		w.run(2 * time.Second).expectOnTarget(counts.String())
		if available, all := w.totals(); available != w.Replicas || all != w.Replicas || !slices.Equal(state, w.state) || !w.last.Next.IsZero() {
			t.Fatalf("it has not come to rest: %s", w)
		}
	})
}

// checkedTick also decides twice on the same facts, as the hub does when it hears of its own write.
func checkedTick(t *rapid.T, w *world) {
	before, working := maps.Clone(w.Counts), 0
	for _, c := range w.members {
		if !c.lost() {
			working += min(c.count(isAvailable), before[c.Name])
		}
	}
	placed := before.Total()
	if step := w.last.State.Step; step != nil && !step.NoSurge {
		placed -= step.To.Total()
	}
	changes := slices.Concat(w.decide().Changes, w.decide().Changes)
	// stepped reports whether a step has finished that took from a member, and no scale-down came with it.
	stepped := func(member string) bool {
		return !slices.Contains(w.verbs, Remove) && slices.ContainsFunc(changes, func(c Change) bool { return c.Verb == Finish && c.From[member] > 0 })
	}
	kept := 0
	for _, c := range w.members {
		n := w.Counts[c.Name]
		if obstacle := w.room(c.Name, n); n > before[c.Name] && (c.Closed != nil || (obstacle != nil && !obstacle.Autoscaled)) {
			t.Fatalf("%s went from %d to %d: %s", c.Name, before[c.Name], n, w)
		}
		if c.lost() {
			continue
		}
		kept += min(c.count(isAvailable), n)
		if c.mark == doNotDisrupt && n < before[c.Name] && stepped(c.Name) {
			t.Fatalf("a step took marked pods from %s: %s", c.Name, w)
		}
	}
	if w.budget != nil && kept < min(working, w.budget.desiredHealthy()) && slices.ContainsFunc(w.members, func(c *cluster) bool { return !c.lost() && stepped(c.Name) }) {
		t.Fatalf("a step left %d of %d pods, against the budget: %s", kept, working, w)
	}
	if w.Counts.Total() < min(placed, w.Replicas) {
		t.Fatalf("replicas were given up and not replaced, from %s: %s", before, w)
	}
	if kept < min(working, w.Replicas) && !slices.Contains(w.verbs, Finish) {
		t.Fatalf("%d pods worked under %s, and %d are kept: %s", working, before, kept, w)
	}
	w.verbs = nil
	for _, c := range w.members {
		w.sync(c)
	}
	w.now = w.now.Add(time.Second)
}
