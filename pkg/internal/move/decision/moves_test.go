package decision

import (
	"strings"
	"testing"
	"time"

	"github.com/berth-scheduler/berth/pkg/apis/v1alpha1"
	"github.com/berth-scheduler/berth/pkg/internal/move"
	"github.com/berth-scheduler/berth/pkg/internal/spread"
	"github.com/berth-scheduler/berth/pkg/internal/spread/clusters"
)

const (
	rebalancing = v1alpha1.ReasonRebalancing
	backingOff  = v1alpha1.ReasonBackingOff
	off         = v1alpha1.ReasonRebalanceOff
)

func even(t *testing.T) *world { return newWorld(t, 10, ruleOf("a=50;b=50")).settle() }

func TestAnEditMovesAtOnce(t *testing.T) {
	for name, tc := range map[string]struct {
		rule         *spread.Rule
		counts       string
		fewest, most int
	}{
		"one at a time":           {ruleOf("a=20;b=80"), "a=2, b=8", 10, 11},
		"three at a time":         {ruleOf("a=0;b=100", "spec: {rebalance: {maxSurge: 3}}"), "b=10", 10, 13},
		"to a new member":         {ruleOf("a=50;c=50"), "a=5, c=5", 10, 11},
		"out of the selector":     {ruleOf("", "spec: {clusterSelector: {matchLabels: {region: west}}}"), "c=10", 10, 11},
		"with no surge":           {ruleOf("a=20;b=80", noSurge), "a=2, b=8", 9, 10},
		"with no surge, two down": {ruleOf("a=10;b=90", noSurge, "spec: {rebalance: {maxUnavailable: 2}}"), "a=1, b=9", 8, 10},
	} {
		t.Run(name, func(t *testing.T) {
			w := even(t)
			w.Rule = tc.rule
			w.run(45 * time.Second).expectOnTarget(tc.counts)
			w.expectExtremes(tc.fewest, tc.most)
		})
	}
}

func TestEqualMembersDoNotTradePlaces(t *testing.T) {
	for _, counts := range []clusters.Counts{{"a": 2, "b": 1}, {"a": 1, "b": 2}} {
		for _, rule := range []*spread.Rule{ruleOf("a=50;b=50"), ruleOf("east=100", byRegion)} {
			w := newWorld(t, 3, rule)
			w.Counts = counts
			w.run(time.Hour).expectOnTarget(counts.String())
		}
	}
}

func TestWhatKeepsAnEditFromMoving(t *testing.T) {
	edit := func(shares string, patches ...string) func(*world) {
		return func(w *world) { w.Rule = ruleOf(shares, patches...) }
	}
	for name, tc := range map[string]struct {
		given           func(*world)
		reason, message string
	}{
		"the mode":              {edit("a=20;b=80", never), off, "rebalance.mode"},
		"an annotation":         {func(w *world) { w.Stays = move.Cause{Kind: move.OptedOut, Subject: "Deployment/web"} }, off, "rebalance: never"},
		"a StatefulSet":         {func(w *world) { w.Mobility, w.Stays = move.Pinned, move.Cause{Kind: move.StatefulInFleet} }, notMovable, "StatefulSet"},
		"no room":               {holds("b", 5), noRoom, "member b has room for 5"},
		"an unreadable member":  {unreadable("b"), v1alpha1.ReasonMemberUnreadable, "member b"},
		"a misspelt member":     {edit("a=50;typo=50"), noRoom, "with the value typo"},
		"a deleted policy":      {func(w *world) { w.FormerPolicyDeleted = true }, v1alpha1.ReasonSettling, "settleTime"},
		"the rate of moves":     {func(w *world) { w.throttled = true }, rebalancing, ""},
		"an unavailable pod":    {func(w *world) { w.in("a").broken, w.in("a").pods[0].available = true, false; w.sync(w.in("a")) }, unavailable, "member a"},
		"a rollout":             {func(w *world) { w.in("a").broken = true; w.rollOut("v2") }, v1alpha1.ReasonRollingOut, "member a"},
		"pods that have to go":  {func(w *world) { w.in("a").silent, w.in("a").status.Replicas, w.in("a").status.Updated = true, 6, 6 }, rebalancing, "surplus pods in member a"},
		"a change not yet seen": {func(w *world) { w.in("a").silent, w.in("a").status.Observed = true, false }, rebalancing, ""},
		"no surge, and an image in doubt": {func(w *world) {
			w.Rule, w.ImagesInDoubt = ruleOf("a=20;b=80", noSurge), func() string { return "web:1" }
		}, notMovable, "image web:1"},
	} {
		t.Run(name, func(t *testing.T) {
			w := even(t)
			w.Rule = ruleOf("a=20;b=80")
			tc.given(w)
			w.run(settleTime-time.Second).expect("a=5, b=5", tc.reason, tc.message)
			w.expectVerb(Begin, 0)
		})
	}
}

func TestTheLastPodMovesOnlyWithASurge(t *testing.T) {
	for name, tc := range map[string]struct {
		rule           *spread.Rule
		singleton      bool
		counts, reason string
	}{
		"a surge":   {ruleOf("b=100"), false, "b=1", onTarget},
		"no surge":  {ruleOf("b=100", noSurge), false, "a=1", notMovable},
		"singleton": {ruleOf("b=100"), true, "a=1", notMovable},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, 1, ruleOf("a=100")).settle()
			w.Rule, w.Singleton = tc.rule, tc.singleton
			w.run(time.Hour).expect(tc.counts, tc.reason, "")
			if w.fewest != 1 {
				t.Error("the pod was down")
			}
		})
	}
}

func TestAnEditCanEmptyAMemberThatIsInTrouble(t *testing.T) {
	for name, trouble := range map[string]func(*world){
		"lost":        lost("b"),
		"not applied": func(w *world) { w.in("b").failure, w.in("b").pods, w.in("b").status = "already exists", nil, Copy{} },
		"crashing":    func(w *world) { w.in("b").broken, w.in("b").pods = true, nil },
	} {
		t.Run(name, func(t *testing.T) {
			w := even(t)
			trouble(w)
			w.run(time.Second).Rule = ruleOf("a=100;b=0")
			w.run(30 * time.Second).expectOnTarget("a=10")
		})
	}
}

func TestAMoveThatFailsIsUndoneAndRests(t *testing.T) {
	for name, tc := range map[string]struct {
		patch        string
		during       string
		fewest, most int
	}{"a surge": {"{}", "a=5, b=6", 10, 11}, "no surge": {noSurge, "a=4, b=6", 9, 11}} {
		t.Run(name, func(t *testing.T) {
			w := even(t)
			w.Rule, w.in("b").broken = ruleOf("a=20;b=80", tc.patch), true
			w.run(deadline).expect(tc.during, rebalancing, "")
			w.run(settleTime).expect("a=5, b=5", backingOff, "the new pods in member b were not available within 10m0s")
			w.run(deadline+2*settleTime).expect("a=5, b=5", backingOff, "")
			w.expectVerb(Fail, 2)
			w.in("b").broken = false
			w.run(20 * time.Second).expectOnTarget("a=2, b=8")
			w.expectExtremes(tc.fewest, tc.most)
		})
	}
}

func TestAnEditEndsARest(t *testing.T) {
	for name, edit := range map[string]func(*world){
		"of the weights":  func(w *world) { w.Rule = ruleOf("a=10;b=90") },
		"of maxSurge":     func(w *world) { w.Rule = ruleOf("a=20;b=80", noSurge) },
		"of the template": func(w *world) { w.rollOut("v2") },
	} {
		w := even(t)
		w.Rule, w.in("b").broken = ruleOf("a=20;b=80"), true
		w.run(deadline+time.Second).expect("a=5, b=5", backingOff, "")
		edit(w)
		if backoff := w.decide().State.Backoff; backoff != (move.Backoff{}) {
			t.Errorf("after an edit %s it backs off: %+v", name, backoff)
		}
	}
}

func TestARefusedPodFailsItsMoveSoon(t *testing.T) {
	for message, refuse := range map[string]func(*world){
		"member b has room for 5":     holds("b", 5),
		"in member b: denied":         func(w *world) { w.in("b").failure = "denied" },
		"member b could not schedule": func(w *world) { w.in("b").capacity, w.Room = 5, func(string, int) *clusters.Obstacle { return nil } },
	} {
		w := even(t)
		w.Rule = ruleOf("a=20;b=80")
		w.decide()
		refuse(w)
		w.run(timeout+time.Second).expectVerb(Fail, 1)
		if why := w.last.State.Backoff.Why; w.Counts.String() != "a=5, b=5" || !strings.Contains(why, message) {
			t.Errorf("got %s, because %s; want %q", w.Counts, why, message)
		}
	}
}

func TestWhatCutsAMoveShort(t *testing.T) {
	for name, tc := range map[string]struct {
		event  func(*world)
		counts string
	}{
		"the rule goes":           {func(w *world) { w.Rule = nil }, "a=5, b=5"},
		"the edit is taken back":  {func(w *world) { w.Rule = ruleOf("a=50;b=50") }, "a=5, b=5"},
		"moves are switched off":  {func(w *world) { w.Stays = move.Cause{Kind: move.Disabled} }, "a=5, b=5"},
		"maxSurge is lowered":     {func(w *world) { w.Rule, w.throttled = ruleOf("a=20;b=80", noSurge), true }, "a=5, b=5"},
		"a rollout":               {func(w *world) { w.rollOut("v2") }, "a=5, b=5"},
		"a scale-up":              {func(w *world) { w.scale(12) }, "a=5, b=7"},
		"the destination is lost": {lost("b"), "a=5, b=5"},
		"the destination leaves":  {func(w *world) { w.members = w.members[:1] }, "a=10"},
	} {
		t.Run(name, func(t *testing.T) {
			w := even(t)
			w.Rule, w.in("b").broken = ruleOf("a=20;b=80"), true
			w.run(time.Minute).expect("a=5, b=6", rebalancing, "")
			tc.event(w)
			w.tick()
			if w.expectVerb(CutShort, 1); w.Counts.String() != tc.counts || w.last.State.Backoff != (move.Backoff{}) {
				t.Errorf("want %s and no back-off: %s", tc.counts, w)
			}
		})
	}
}

func TestAFailoverDoesNotWaitForAMove(t *testing.T) {
	w := newWorld(t, 9, ruleOf("")).settle()
	w.Rule, w.in("b").broken = ruleOf("a=20;b=50;c=30"), true
	w.tick()
	w.lose("c")
	w.run(failoverAfter+time.Second).expectVerb(FailOver, 1)
}

func TestAnEditThatFindsNoRoomBecomesDrift(t *testing.T) {
	for wait, counts := range map[time.Duration]string{settleTime / 2: "a=2, b=8", 2 * settleTime: "a=5, b=5"} {
		w := even(t)
		w.Rule, w.in("b").capacity = ruleOf("a=20;b=80"), 5
		w.run(wait).in("b").capacity = 100
		if w.run(20 * time.Second); w.Counts.String() != counts {
			t.Errorf("with room after %v: got %s, want %s", wait, w.Counts, counts)
		}
		w.run(2 * settleTime).expectOnTarget("a=2, b=8")
	}
}

func TestAStaleStatusOfAReturnedMemberProvesNothing(t *testing.T) {
	w := even(t)
	stale := w.in("b").status
	w.lose("b")
	w.run(2 * failoverAfter).restore("b")
	w.in("b").status, w.in("b").silent, w.in("b").broken = stale, true, true
	w.run(time.Hour).expect("a=10", v1alpha1.ReasonSettling, "still removing its old copy")
}

func TestABindingOfKarmadasSchedulerIsTakenOver(t *testing.T) {
	w := newWorld(t, 4, nil)
	w.Counts, w.Replicas = clusters.Counts{"a": 4, "b": 4, "c": 4}, 12 // It was Duplicated.
	w.settle().Rule, w.Replicas = ruleOf("a=75;b=25"), 4
	w.run(10 * time.Second).expectOnTarget("a=3, b=1")
	w.expectExtremes(4, 12)
}

func TestEveryCauseHasWords(t *testing.T) {
	for kind := move.Moving; kind <= move.Retained; kind++ {
		if cause := (move.Cause{Kind: kind, Subject: "s", Detail: "d"}); cause.Reason() == "" || cause.Message() == "" || strings.Contains(cause.Message(), "{") {
			t.Errorf("kind %d: %q, %q", kind, cause.Reason(), cause.Message())
		}
	}
}

func TestWhatADrainLeavesBehindIsReported(t *testing.T) {
	for message, given := range map[string]func(*world){
		"allows no second pod": func(w *world) { w.Singleton = true },
		"StatefulSet":          func(w *world) { w.Mobility, w.Stays = move.Pinned, move.Cause{Kind: move.StatefulInFleet} },
	} {
		w := newWorld(t, 1, ruleOf("a=100;b=0")).settle()
		given(w)
		closed("a", clusters.Draining)(w)
		w.run(time.Hour).expect("a=1", notMovable, message)
		w.expectExtremes(1, 1)
	}
}

func TestAMemberThatCreatesNoPodsIsReported(t *testing.T) {
	w := even(t)
	w.in("b").silent = true
	w.scale(12)
	w.run(creationTimeout/2).expect("a=6, b=6", v1alpha1.ReasonSettling, "member b")
	w.run(creationTimeout).expect("a=6, b=6", unavailable, "member b has not created all its pods")
}

func TestPauseAndObserveHoldEveryStepBack(t *testing.T) {
	const observe = "spec: {rebalance: {mode: Observe}}"
	for name, tc := range map[string]struct {
		given          func(*world)
		reason, counts string
	}{
		"an edit, paused":   {func(w *world) { w.Paused, w.Rule = true, ruleOf("a=20;b=80") }, v1alpha1.ReasonPaused, "a=2, b=8"},
		"an edit, observed": {func(w *world) { w.Rule = ruleOf("a=20;b=80", observe) }, v1alpha1.ReasonObserving, "a=2, b=8"},
		"a drain, paused":   {func(w *world) { w.Paused = true; closed("a", clusters.Draining)(w) }, v1alpha1.ReasonPaused, "b=10"},
		"a step under way": {func(w *world) {
			w.Rule, w.in("b").broken = ruleOf("a=20;b=80"), true
			w.run(time.Second).Paused = true
			w.run(time.Second).in("b").broken = false
		}, v1alpha1.ReasonPaused, "a=2, b=8"},
	} {
		t.Run(name, func(t *testing.T) {
			w := even(t)
			tc.given(w)
			w.run(time.Hour).expect("a=5, b=5", tc.reason, "")
			if w.Paused = false; w.Rule.Observe {
				w.Rule = ruleOf("a=20;b=80")
			}
			if w.run(20 * time.Second); w.Counts.String() != tc.counts || w.fewest != 10 {
				t.Errorf("want %s with none down: %s", tc.counts, w)
			}
		})
	}
}
