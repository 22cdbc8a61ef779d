package decision

import (
	"fmt"
	"testing"
	"time"

	policyv1 "k8s.io/api/policy/v1"
	"pgregory.net/rapid"

	"github.com/berth-scheduler/berth/pkg/apis/v1alpha1"
	"github.com/berth-scheduler/berth/pkg/internal/move"
	"github.com/berth-scheduler/berth/pkg/internal/spread/clusters"
	f "github.com/berth-scheduler/berth/pkg/internal/test/fixture"
	"github.com/berth-scheduler/berth/test/testbed/property"
)

var doNotDisrupt = move.Cause{Kind: move.Marked, Subject: "web-1", Detail: "karpenter.sh/do-not-disrupt: true"}

func budgetOf(spec string) *Budget {
	return &Budget{PodDisruptionBudget: f.With(&policyv1.PodDisruptionBudget{}, "{metadata: {name: guard}, spec: {"+spec+"}}")}
}

func TestHowABudgetIsDivided(t *testing.T) {
	type members = map[string]Guarded
	for name, tc := range map[string]struct {
		spec   string
		shown  members
		former clusters.Counts
		want   string
	}{
		"each member gets one before any gets two": {"minAvailable: 8", members{"a": {}, "b": {}}, nil, "a=1, b=7"},
		"the rest go by size":                      {"maxUnavailable: 5", members{"a": {}, "b": {}}, nil, "a=1, b=4"},
		"a percentage is of the fleet":             {"minAvailable: 85%", members{"a": {}, "b": {}}, nil, "a=2, b=7"},
		"and is rounded up once":                   {"maxUnavailable: 5%", members{"a": {}, "b": {}}, nil, "a=2, b=7"},
		"none":                                     {"maxUnavailable: 0", members{"a": {}, "b": {}}, nil, "a=2, b=8"},
		"more than there are":                      {"minAvailable: 11", members{"a": {}, "b": {}}, nil, "a=3, b=9"},
		"a member with none of the pods":           {"minAvailable: 8", members{"a": {}, "b": {}, "c": {}}, nil, "a=1, b=7, c=0"},
		"a copy that was whole":                    {"minAvailable: 8", members{"a": {Floor: 8}, "b": {Floor: 8}}, nil, "a=1, b=7"},
		"pods that are down use it up":             {"minAvailable: 8", members{"a": {}, "b": {Down: 3}}, nil, "a=2, b=6"},
		"a drain takes it from another first":      {"minAvailable: 9", members{"a": {Floor: 2, Draining: 1}, "b": {Floor: 7}}, clusters.Counts{"a": 2, "b": 7}, "a=2, b=8"},
		"and waits for that to be in force":        {"minAvailable: 9", members{"a": {Floor: 2, Draining: 1}, "b": {Floor: 7}}, clusters.Counts{"a": 2, "b": 8}, "a=2, b=8"},
		"and then gets it":                         {"minAvailable: 9", members{"a": {Floor: 2, Draining: 1}, "b": {Floor: 8}}, clusters.Counts{"a": 2, "b": 8}, "a=1, b=8"},
	} {
		b := budgetOf(tc.spec)
		b.Replicas, b.Given = 10, clusters.Counts{"a": 2, "b": 8}
		if got := b.Floors(tc.shown, tc.former, &move.Timer{}).String(); got != tc.want {
			t.Errorf("%s: got %s, want %s", name, got, tc.want)
		}
	}
}

// Members evict whatever their copies allow, and take the hub's changes late. The fleet stays within its budget, and every drain ends.
func TestDrainsKeepToTheBudgetAndEnd(t *testing.T) {
	property.Check(t, func(t *rapid.T) {
		b, shown, names := budgetOf(fmt.Sprint("maxUnavailable: ", rapid.IntRange(1, 4).Draw(t, "maxUnavailable"))), map[string]Guarded{}, []string{"a", "b", "c"}
		b.Given = clusters.Counts{}
		for _, name := range names {
			b.Given[name], shown[name] = rapid.IntRange(0, 6).Draw(t, name), Guarded{}
		}
		b.Replicas = b.Given.Total()
		timer := &move.Timer{Now: time.Unix(0, 0)}
		floors := b.Floors(shown, nil, timer)
		for _, name := range names {
			shown[name] = Guarded{Floor: floors[name]}
		}
		const stirred, calm = 60, 60
		for round := range stirred + calm {
			happens := func(what string) bool { return round >= stirred || rapid.Bool().Draw(t, what) }
			timer.Now = timer.Now.Add(5 * time.Second)
			floors = b.Floors(shown, floors, timer)
			down := 0
			for _, name := range names {
				m := shown[name]
				if round < stirred && rapid.IntRange(0, 9).Draw(t, "cordon") == 0 {
					m.Draining = b.Given[name] - m.Down
				}
				if happens("applied") {
					m.Floor = floors[name]
				}
				if happens("recovered") {
					m.Down = 0
				}
				evicted := max(min(m.Draining, b.Given[name]-m.Down-m.Floor), 0)
				m.Draining, m.Down = m.Draining-evicted, m.Down+evicted
				shown[name], down = m, down+m.Down
			}
			if b.Replicas-down < b.desiredHealthy() {
				t.Fatalf("%d of %s are down: %+v", down, b.Given, shown)
			}
		}
		for name, m := range shown {
			if m.Draining > 0 {
				t.Fatalf("the drain in %s hangs: %+v", name, shown)
			}
		}
	})
}

func TestACordonWithNoDrainKeepsNoOtherWaiting(t *testing.T) {
	b, shown := budgetOf("maxUnavailable: 1"), map[string]Guarded{"a": {Draining: 1, Floor: 2}, "b": {Draining: 4, Floor: 8}}
	b.Replicas, b.Given = 10, clusters.Counts{"a": 2, "b": 8}
	first := &move.Timer{Now: time.Unix(0, 0)}
	if now, then := b.Floors(shown, nil, first), b.Floors(shown, nil, &move.Timer{Now: first.Next}); now.String() != "a=1, b=8" || then.String() != "a=2, b=7" {
		t.Errorf("got %s, and then %s", now, then)
	}
}

func TestStepsKeepToBudgetsAndMarks(t *testing.T) {
	const blocked, notMovable = v1alpha1.ReasonBlockedByBudget, v1alpha1.ReasonNotMovable
	edit := func(patches ...string) func(*world) {
		return func(w *world) { w.Rule = ruleOf("a=20;b=80", patches...) }
	}
	drain := closed("a", clusters.Draining)
	for name, tc := range map[string]struct {
		budget string
		marked bool
		change func(*world)

		counts, reason, message string
		fewest                  int
	}{
		"a surge meets a budget that is exactly met": {"minAvailable: 10", false, edit(), "a=2, b=8", v1alpha1.ReasonOnTarget, "", 10},
		"a step with no surge does not":              {"minAvailable: 10", false, edit(noSurge), "a=5, b=5", blocked, "guard", 10},
		"it is as large as the budget allows":        {"minAvailable: 9", false, edit("spec: {rebalance: {maxSurge: 0, maxUnavailable: 3}}"), "a=2, b=8", v1alpha1.ReasonOnTarget, "", 9},
		"a budget that is broken":                    {"minAvailable: 11", false, edit(), "a=5, b=5", blocked, "guard", 10},
		"the owner's no":                             {"maxUnavailable: 0", false, edit(), "a=5, b=5", blocked, "guard", 10},
		"a mark on a running pod":                    {"", true, edit(), "a=5, b=5", notMovable, "do-not-disrupt", 10},
		"a member is emptied within its budget":      {"minAvailable: 10", false, drain, "b=10", v1alpha1.ReasonNoRoom, "untolerated taint", 10},
		"but not against the owner's no":             {"maxUnavailable: 0", false, drain, "a=5, b=5", notMovable, "PodDisruptionBudget guard", 10},
		"or against a mark":                          {"", true, drain, "a=5, b=5", notMovable, "do-not-disrupt", 10},
		"unless it is lost":                          {"maxUnavailable: 0", true, func(w *world) { w.lose("a") }, "b=10", v1alpha1.ReasonNoRoom, "not been Ready", 5},
	} {
		t.Run(name, func(t *testing.T) {
			w := even(t)
			if w.budget = budgetOf(tc.budget); tc.marked {
				w.in("a").mark = doNotDisrupt
			}
			tc.change(w)
			if w.run(3*time.Minute).expect(tc.counts, tc.reason, tc.message); w.fewest != tc.fewest {
				t.Errorf("as few as %d were available", w.fewest)
			}
		})
	}
}

func TestAStepWaitsForABudgetThatClosesUnderIt(t *testing.T) {
	w := even(t)
	w.budget, w.Rule = budgetOf("minAvailable: 12"), ruleOf("a=40;b=60")
	w.budget.OthersAvailable = 2
	w.tick()
	w.budget.OthersAvailable = 1
	w.run(time.Minute).expect("a=5, b=6", v1alpha1.ReasonBlockedByBudget, "guard")
	w.run(deadline-50*time.Second).expect("a=5, b=5", backingOff, "could not be stopped")
	w.budget.OthersAvailable = 2
	w.run(2 * time.Minute).expectOnTarget("a=4, b=6")
}
