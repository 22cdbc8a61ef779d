package decision

import (
	"testing"
	"time"

	"github.com/berth-scheduler/berth/pkg/apis/v1alpha1"
	"github.com/berth-scheduler/berth/pkg/internal/move"
	"github.com/berth-scheduler/berth/pkg/internal/spread"
	"github.com/berth-scheduler/berth/pkg/internal/spread/clusters"
	f "github.com/berth-scheduler/berth/pkg/internal/test/fixture"
)

const (
	onTarget    = v1alpha1.ReasonOnTarget
	noRoom      = v1alpha1.ReasonNoRoom
	unavailable = v1alpha1.ReasonPodsUnavailable
	notMovable  = v1alpha1.ReasonNotMovable
)

func holds(name string, n int) func(*world) { return func(w *world) { w.in(name).capacity = n } }
func unfit(name string) func(*world)        { return func(w *world) { w.in(name).cannotRun = "v1" } }
func lost(name string) func(*world)         { return func(w *world) { w.lose(name) } }

func closed(name string, kind clusters.ObstacleKind) func(*world) {
	return func(w *world) { w.in(name).Closed = &clusters.Obstacle{Kind: kind, Detail: "gpu"} }
}

func unreadable(name string) func(*world) {
	return func(w *world) {
		w.in(name).doubt = &clusters.Obstacle{Kind: clusters.Unreadable, Detail: "forbidden", Since: w.now}
	}
}

func nothing(*world) {}

func TestFirstPlacement(t *testing.T) {
	for name, tc := range map[string]struct {
		replicas                int
		rule                    *spread.Rule
		given                   func(*world)
		counts, reason, message string
	}{
		"by weight":                      {10, ruleOf("a=20;b=80"), nothing, "a=2, b=8", onTarget, ""},
		"no replica is lost to rounding": {5, ruleOf("a=70;b=30"), nothing, "a=4, b=1", onTarget, ""},
		"evenly over the selected":       {10, ruleOf("", onlyAB), nothing, "a=5, b=5", onTarget, ""},
		"a region among its clusters":    {10, ruleOf("east=60;west=40", byRegion), nothing, "a=3, b=3, c=4", onTarget, ""},
		"a minimum comes first":          {3, ruleOf("a=100;b=0, minReplicas: 2"), nothing, "a=1, b=2", onTarget, ""},
		"a maximum":                      {10, ruleOf("a=90, maxReplicas: 3;b=10"), nothing, "a=3, b=7", onTarget, ""},
		"every domain at its maximum":    {4, ruleOf("a=50, maxReplicas: 1;b=50, maxReplicas: 1", onlyAB), nothing, "a=1, b=1", noRoom, "raise a maxReplicas"},
		"a maximum holds in a spill":     {6, ruleOf("a=50, maxReplicas: 4;b=50", onlyAB), holds("b", 1), "a=4, b=1", noRoom, "member b has room for 1"},

		"room for two of three":           {6, ruleOf("a=50;b=50"), holds("b", 2), "a=4, b=2", noRoom, "member b has room for 2: Insufficient cpu"},
		"a platform that it lacks":        {6, ruleOf("a=50;b=50"), unfit("b"), "a=6", noRoom, "member b has no node that can run the pod"},
		"to 0 % before the unlisted":      {4, ruleOf("a=100;c=0"), holds("a", 1), "a=1, c=3", noRoom, ""},
		"to the unlisted at last":         {4, ruleOf("a=100", onlyAB), holds("a", 1), "a=1, b=3", noRoom, ""},
		"never past the selector":         {4, ruleOf("a=50;b=50", onlyAB), func(w *world) { holds("a", 1)(w); holds("b", 1)(w) }, "a=1, b=1", noRoom, ""},
		"strict leaves a share unplaced":  {6, ruleOf("a=50;b=50", f.Strict), holds("b", 2), "a=3, b=2", noRoom, "member b has room for 2"},
		"strict fills a region":           {10, ruleOf("east=60;west=40", byRegion, f.Strict), holds("b", 1), "a=5, b=1, c=4", onTarget, ""},
		"unfit is no discovered domain":   {6, ruleOf("", f.Strict), unfit("b"), "a=3, c=3", onTarget, ""},
		"full is still a discovered one":  {6, ruleOf("", f.Strict), holds("b", 1), "a=2, b=1, c=2", noRoom, "member b"},
		"a value that no cluster has":     {4, ruleOf("a=50;z=50", onlyAB), nothing, "a=4", noRoom, "with the value z"},
		"a key that no cluster has":       {4, ruleOf("", f.Strict, "spec: {spreadConstraints: {topologyKey: typo}}"), nothing, "", noRoom, "no cluster that has the label typo"},
		"a tainted member":                {4, ruleOf("a=50;b=50"), closed("b", clusters.Tainted), "a=4", noRoom, "untolerated taint gpu"},
		"a member without the API":        {4, ruleOf("a=50;b=50"), closed("b", clusters.NoAPI), "a=4", noRoom, "does not serve"},
		"a lost member":                   {4, ruleOf("a=50;b=50"), lost("b"), "a=4", noRoom, "member b has not been Ready"},
		"an error is no lack of room":     {4, ruleOf("a=50;b=50"), unreadable("b"), "a=2", v1alpha1.ReasonMemberUnreadable, "member b cannot be read"},
		"an error in a member not wanted": {4, ruleOf("a=50;b=50"), unreadable("c"), "a=2, b=2", onTarget, ""},
		"a copy that Karmada cannot make": {4, ruleOf("a=50;b=50"), func(w *world) { w.in("b").failure = "already exists" }, "a=2, b=2", v1alpha1.ReasonNotPropagated, "member b: already exists"},
		"past the limit":                  {2_000_000_000, ruleOf("a=50;b=50"), nothing, "", noRoom, "limit of 150000"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, tc.replicas, tc.rule)
			tc.given(w)
			w.settle().expect(tc.counts, tc.reason, tc.message)
		})
	}
}

func TestTheSlotsOfAnUnreadableMemberGoOnAfterFailoverAfter(t *testing.T) {
	w := newWorld(t, 4, ruleOf("a=50;b=50")).settle()
	unreadable("b")(w)
	w.scale(8)
	w.run(failoverAfter).expect("a=4, b=2", v1alpha1.ReasonMemberUnreadable, "forbidden")
	w.run(time.Hour).expect("a=6, b=2", v1alpha1.ReasonMemberUnreadable, "forbidden")
}

func TestAWorkloadOnTargetMeasuresNothing(t *testing.T) {
	for _, rule := range []*spread.Rule{ruleOf("a=50;b=50"), ruleOf("")} {
		w := newWorld(t, 6, rule).settle()
		w.Room = func(member string, _ int) *clusters.Obstacle { t.Errorf("%s was measured", member); return nil }
		if d := w.decide(); d.WantsRoom || !d.Next.IsZero() || d.Cause.Kind != move.OnTarget {
			t.Errorf("it is not at rest: %+v", d)
		}
	}
}

func TestScaling(t *testing.T) {
	w := newWorld(t, 10, ruleOf("a=70;b=30")).settle()
	for _, step := range []struct {
		replicas int
		counts   string
	}{{5, "a=4, b=1"}, {20, "a=14, b=6"}, {0, "a=0, b=0"}, {1, "a=1"}} {
		w.scale(step.replicas)
		if w.tick(); w.Counts.String() != step.counts {
			t.Errorf("at %d: got %s at once, want %s", step.replicas, w.Counts, step.counts)
		}
		w.settle().expectOnTarget(step.counts)
	}
}

func TestAScaleDownSparesThePodsThatWork(t *testing.T) {
	w := newWorld(t, 10, ruleOf("a=50;b=50"))
	w.in("b").broken = true
	w.settle().scale(4)
	w.tick()
	w.expect("a=4", v1alpha1.ReasonRebalancing, "")
	w.in("b").broken = false
	w.run(20 * time.Second).expectOnTarget("a=2, b=2")
	w.expectExtremes(4, 10)

	w = newWorld(t, 10, ruleOf("a=50;b=50")).settle()
	w.lose("b")
	w.scale(6)
	w.run(time.Second).expect("a=5, b=1", unavailable, "keeps its share")
}

func TestWithNoRuleOnlyAScaleDownCounts(t *testing.T) {
	w := newWorld(t, 6, ruleOf("a=50;b=50")).settle()
	w.Rule = nil
	w.lose("b")
	w.scale(8)
	w.run(time.Hour).expect("a=3, b=3", v1alpha1.ReasonRebalanceOff, "no rule")
	w.restore("b")
	w.scale(4)
	w.settle().expect("a=2, b=2", v1alpha1.ReasonRebalanceOff, "no rule")
}

func TestReplicasThatAMemberCannotScheduleGoOn(t *testing.T) {
	w := newWorld(t, 6, ruleOf("a=50;b=50", never))
	w.decide()
	w.in("b").capacity = 1 // Somebody else's pods came first.
	w.sync(w.in("b"))
	w.run(5*time.Second).expect("a=5, b=1", noRoom, "member b has room for 1")
	w.expectVerb(Replace, 1)
}

func TestAMeasureAloneTakesNothingAway(t *testing.T) {
	w := newWorld(t, 6, ruleOf("a=50;b=50"))
	w.in("b").broken = true
	w.settle().Room = func(member string, _ int) *clusters.Obstacle {
		return map[string]*clusters.Obstacle{"b": {Kind: clusters.Full}}[member]
	}
	w.run(time.Hour).expectOnTarget("a=3, b=3")
}

func TestANewTemplateThatAMemberCannotRun(t *testing.T) {
	w := newWorld(t, 10, ruleOf("a=50;b=50", never)).settle()
	w.in("b").cannotRun = "v2"
	w.rollOut("v2")
	w.tick()
	w.expect("a=10, b=5", v1alpha1.ReasonRebalancing, "")
	w.run(time.Minute).expect("a=10", noRoom, "member b has no node that can run the pod")
	w.expectExtremes(10, 17)

	strict := newWorld(t, 10, ruleOf("a=50;b=50", f.Strict)).settle()
	strict.in("b").cannotRun = "v2"
	strict.rollOut("v2")
	strict.run(time.Hour).expect("a=5, b=5", noRoom, "no other member can take its replicas")
}

func TestTaints(t *testing.T) {
	w := newWorld(t, 4, ruleOf("a=50;b=50")).settle()
	closed("b", clusters.Tainted)(w)
	w.run(time.Hour).expectOnTarget("a=2, b=2")
	w.scale(6)
	w.settle().expect("a=4, b=2", noRoom, "untolerated taint")
	closed("b", clusters.Draining)(w)
	w.run(10*time.Second).expect("a=6", noRoom, "untolerated taint")
	w.expectExtremes(6, 8)
}

func TestALostMember(t *testing.T) {
	w := newWorld(t, 10, ruleOf("a=50;b=50")).settle()
	w.lose("b")
	w.run(failoverAfter).expect("a=5, b=5", unavailable, "member b is not Ready, and keeps its share")
	if !w.last.Next.Equal(w.now) {
		t.Errorf("it looks again at %v, want %v", w.last.Next, w.now)
	}
	// One write both raises the others and removes the entry.
	w.run(time.Second).expect("a=10", noRoom, "member b has not been Ready")
	w.settle().restore("b")
	w.run(settleTime).expect("a=10", v1alpha1.ReasonSettling, "")
	w.run(30 * time.Second).expectOnTarget("a=5, b=5")
	w.expectExtremes(10, 15) // Its old pods still ran.
}

func TestWhoTakesALostMembersShare(t *testing.T) {
	for name, tc := range map[string]struct {
		rule           *spread.Rule
		given          func(*world)
		counts, reason string
	}{
		"the others, by weight":         {ruleOf("a=20;b=50;c=30"), nothing, "a=4, c=6", noRoom},
		"its region first":              {ruleOf("east=60;west=40", byRegion), nothing, "a=6, c=4", onTarget},
		"the others, under Never too":   {ruleOf("a=50;b=50", never), nothing, "a=10", noRoom},
		"as much as there is room for":  {ruleOf("a=50;b=50", onlyAB), holds("a", 7), "a=7, b=3", noRoom},
		"nobody, so it keeps its entry": {ruleOf("a=50;b=50", onlyAB), holds("a", 5), "a=5, b=5", noRoom},
		"nobody, if all are lost":       {ruleOf("a=50;b=50", onlyAB), lost("a"), "a=5, b=5", noRoom},
		"nobody, if strict":             {ruleOf("a=50;b=50", f.Strict), nothing, "a=5, b=5", noRoom},
		"strict but discovered":         {ruleOf("", onlyAB, f.Strict), nothing, "a=10", onTarget},
		"nobody, if it has volumes":     {ruleOf("a=50;b=50"), func(w *world) { w.Mobility, w.Stays = move.Pinned, move.Cause{Kind: move.StatefulInFleet} }, "a=5, b=5", unavailable},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, 10, tc.rule).settle()
			tc.given(w)
			w.lose("b")
			w.run(time.Hour).expect(tc.counts, tc.reason, "")
		})
	}
}

func TestAMemberThatLeavesTheFleetIsReplacedAtOnce(t *testing.T) {
	w := newWorld(t, 6, ruleOf("")).settle()
	w.members = w.members[:2]
	w.run(5 * time.Second).expectOnTarget("a=3, b=3")
}

func TestAJobIsPlacedOnce(t *testing.T) {
	job := func(replicas int, rule *spread.Rule) *world {
		w := newWorld(t, replicas, rule)
		w.Mobility, w.Stays = move.PlacedOnce, move.Cause{Kind: move.RunsOnce, Detail: "Job"}
		return w
	}
	w := job(4, ruleOf("a=50;b=50"))
	unreadable("b")(w)
	w.settle().expect("", v1alpha1.ReasonMemberUnreadable, "")
	w.in("b").doubt = nil
	w.run(time.Second).expect("a=2, b=2", v1alpha1.ReasonSettling, "waiting for Karmada to apply it in member a")
	w.settle().expectOnTarget("a=2, b=2")
	w.Rule = ruleOf("a=0;b=100")
	w.scale(9)
	w.run(time.Hour).expect("a=2, b=2", notMovable, "a Job is placed once")

	indexed := job(4, ruleOf("a=90;b=10"))
	indexed.Indivisible, indexed.in("a").capacity = true, 3
	indexed.settle().expect("b=4", notMovable, "")

	peers := clusters.Counts{}
	for range 10 {
		w := job(1, ruleOf("a=70;b=30"))
		w.Pooled, w.Peers = true, peers
		peers = peers.Plus(w.settle().Counts)
		w.Peers = nil // They have finished.
		w.settle().expectOnTarget(w.Counts.String())
	}
	if peers.String() != "a=7, b=3" {
		t.Errorf("ten Jobs of a pool went to %s", peers)
	}
}

func TestPodsThatNoSchedulerAnswers(t *testing.T) {
	w := newWorld(t, 2, ruleOf("a=50;b=50")).settle()
	waiting := w.Copies["b"]
	waiting.Pods = clusters.Pods{Running: 1, Pending: 1, Scheduler: "berth", Since: w.now}
	w.Copies["b"] = waiting
	first := Decide(&w.Workload, w.last.State, w.now)
	later := Decide(&w.Workload, w.last.State, first.Next)
	if first.Cause.Kind != move.CatchingUp || later.Cause != (move.Cause{Kind: move.Unanswered, Subject: "b", Detail: "berth"}) {
		t.Errorf("got %+v and then %+v", first.Cause, later.Cause)
	}
}
