package decision

import (
	"slices"
	"testing"
	"time"

	"github.com/berth-scheduler/berth/pkg/apis/v1alpha1"
	"github.com/berth-scheduler/berth/pkg/internal/move"
)

// outgrown wants 5/5 where b has room for three, and an autoscaler.
func outgrown(t *testing.T) *world {
	w := newWorld(t, 10, ruleOf("a=50;b=50"))
	w.in("b").capacity, w.in("b").autoscaled = 3, true
	return w
}

func TestAFullMemberGrows(t *testing.T) {
	w := outgrown(t)
	w.run(time.Minute).expect("a=5, b=5", noRoom, "waiting for the autoscaler of member b")
	w.in("b").capacity = 5
	w.run(5 * time.Second).expectOnTarget("a=5, b=5")
	w.expectVerb(Replace, 0)
}

func TestTheShareGoesElsewhereIfNoNodeComes(t *testing.T) {
	w := outgrown(t)
	w.run(growthTimeout+5*time.Second).expect("a=7, b=3", noRoom, "has room for 3")
	w.settle().run(growthBackoff-2*time.Minute).expectVerb(Begin, 0)

	w.run(4*time.Minute).expect("a=7, b=4", noRoom, "waiting for the autoscaler of member b")
	w.run(deadline).expect("a=7, b=3", noRoom, "has room for 3")
	w.run(growthBackoff+3*time.Minute).expect("a=7, b=4", noRoom, "waiting for the autoscaler of member b")
	w.in("b").capacity = 5
	w.run(time.Minute).expectOnTarget("a=5, b=5")
	w.expectExtremes(10, 11)
}

func TestWhatIsNotStakedOnGrowth(t *testing.T) {
	pinned := outgrown(t)
	pinned.Mobility, pinned.Stays = move.Pinned, move.Cause{Kind: move.StatefulInFleet}
	pinned.settle().expect("a=7, b=3", noRoom, "has room for 3")

	w := newWorld(t, 10, ruleOf("a=70;b=30")).settle()
	w.in("b").capacity, w.in("b").autoscaled, w.Rule = 3, true, ruleOf("a=50;b=50", noSurge)
	w.run(time.Minute).expect("a=7, b=3", noRoom, "has room for 3")
}

func TestAFailoverGivesUpOnlyWhatItHasReplaced(t *testing.T) {
	cutOff := func() *world {
		w := newWorld(t, 10, ruleOf("a=20;b=80", onlyAB)).settle()
		w.in("a").capacity = 3
		w.lose("b")
		return w
	}
	w := cutOff()
	if w.run(failoverAfter+5*time.Second).expect("a=3, b=7", noRoom, "no other member"); !slices.Equal(w.last.State.Unsummed, []string{"b"}) {
		t.Errorf("b is still summed: %s", w)
	}
	w.restore("b")
	if w.run(5 * time.Second); w.in("b").count(isAvailable) != 7 || len(w.last.State.Unsummed) > 0 {
		t.Errorf("after its return: %s", w)
	}

	w = cutOff()
	w.in("a").autoscaled = true
	w.run(failoverAfter+time.Minute).expect("a=10, b=7", noRoom, "waiting for the autoscaler of member a")
	w.in("a").capacity = 10
	w.run(5*time.Second).expect("a=10", noRoom, "not been Ready")
}

func TestWhatKarmadaCannotDivideStaysWhole(t *testing.T) {
	whole := func() *world {
		w := newWorld(t, 4, ruleOf("a=30;b=70"))
		w.Indivisible, w.Mobility, w.Stays = true, move.PlacedOnce, move.Cause{Kind: move.Indivisible, Detail: "FlinkDeployment"}
		return w
	}
	w := whole()
	w.settle().expectOnTarget("b=4")
	w.scale(6)
	w.settle().expectOnTarget("b=6")
	if got := w.last.Status.Clusters[1].Message; got != w.Stays.Message() {
		t.Errorf("the member's message is %q", got)
	}

	w = whole()
	w.Counts = map[string]int{"a": 0, "b": 0} // As the last release copied it.
	w.settle().expect("a=0, b=0", v1alpha1.ReasonNotMovable, "cannot divide")
}
