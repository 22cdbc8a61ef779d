package decision

import (
	"fmt"
	"reflect"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	"pgregory.net/rapid"

	"github.com/berth-scheduler/berth/pkg/internal/kube/workload"
	f "github.com/berth-scheduler/berth/pkg/internal/test/fixture"
	"github.com/berth-scheduler/berth/test/testbed/property"
)

func drawPace(t *rapid.T) *Pace {
	surge := rapid.IntRange(0, 3).Draw(t, "surge")
	return &Pace{surge, rapid.IntRange(1-min(surge, 1), 3).Draw(t, "unavailable")}
}

// paced has nine replicas.
func paced(t tester, shares string, pace Pace) *world {
	w := newWorld(t, 9, ruleOf(shares))
	w.Pace = &pace
	return w.settle()
}

func (w *world) updated() (n int) {
	for _, c := range w.members {
		n += c.count(func(p pod) bool { return p.available && p.template == w.Template })
	}
	return n
}

func TestThePaceOfAStrategy(t *testing.T) {
	for _, tc := range []struct {
		object workload.Object
		want   *Pace
	}{
		{f.With(&appsv1.Deployment{}, "spec: {strategy: {rollingUpdate: {maxSurge: 25%, maxUnavailable: 25%}}}"), &Pace{3, 2}},
		{f.With(&appsv1.Deployment{}, "spec: {strategy: {rollingUpdate: {maxSurge: 0, maxUnavailable: 5%}}}"), &Pace{0, 1}},
		{f.With(&appsv1.Deployment{}, "spec: {strategy: {type: Recreate}}"), nil},
		{&appsv1.StatefulSet{}, &Pace{0, 1}},
		{f.With(&appsv1.StatefulSet{}, "spec: {updateStrategy: {rollingUpdate: {maxUnavailable: 3}}}"), &Pace{0, 3}},
		{f.With(&appsv1.StatefulSet{}, "spec: {updateStrategy: {rollingUpdate: {partition: 1}}}"), nil},
		{f.With(&appsv1.StatefulSet{}, "spec: {updateStrategy: {type: OnDelete}}"), nil},
		{&appsv1.ReplicaSet{}, nil},
	} {
		if got := paceOf(tc.object, 10); !reflect.DeepEqual(got, tc.want) {
			t.Errorf("%+v: got %v, want %v", tc.object, got, tc.want)
		}
	}
}

func TestABrokenRolloutStopsAtTheFleetsLimit(t *testing.T) {
	w := paced(t, "", Pace{MaxUnavailable: 2})
	w.rollOut(brokenTemplate)
	w.syncAll()
	w.run(time.Minute).expectExtremes(7, 9)
	w.rollOut("v3")
	if w.run(time.Minute).expectExtremes(7, 9); w.updated() != 9 {
		t.Errorf("the mended template did not roll out: %s", w)
	}
}

func TestALostMembersReplicasCountAsUnavailable(t *testing.T) {
	w := paced(t, "", Pace{MaxUnavailable: 2})
	w.lose("c")
	w.settle().rollOut("v2")
	w.syncAll()
	w.run(30*time.Second).expectExtremes(6, 6)
	if w.run(3 * time.Minute); w.updated() != 9 {
		t.Errorf("it did not roll out after the failover: %s", w)
	}
}

func TestARolloutMendsPodsThatAreAllDown(t *testing.T) {
	w := paced(t, "", Pace{MaxUnavailable: 1})
	for _, c := range w.members {
		for i := range c.pods {
			c.template, c.pods[i] = brokenTemplate, pod{template: brokenTemplate, bound: true}
		}
	}
	w.rollOut("v2")
	if w.run(time.Minute); w.updated() != 9 {
		t.Errorf("it is stuck: %s", w)
	}
}

func TestPartsShrinkWithTheWhole(t *testing.T) {
	w := newWorld(t, 20, ruleOf("a=50;b=50"))
	w.Pace = &Pace{5, 5}
	w.settle().rollOut(brokenTemplate)
	w.run(time.Minute).expectExtremes(15, 25)
	w.scale(4)
	w.Pace = &Pace{1, 1}
	w.run(time.Minute).expectExtremes(3, 25)
}

func TestARolloutThatIsTakenOverGoesNoFurther(t *testing.T) {
	w := newWorld(t, 12, ruleOf(""))
	w.settle().rollOut(brokenTemplate)
	w.run(time.Minute).Pace = &Pace{3, 3}
	w.run(time.Minute).expectExtremes(9, 15)
}

func TestAMemberSaysWhomItWaitsFor(t *testing.T) {
	w := paced(t, "", Pace{MaxSurge: 1})
	w.rollOut(brokenTemplate)
	f.Expect(t, w.run(time.Minute).last.Status.Clusters[2].Message, "waits to roll out until the rollout has ended in a")
}

func TestNoMemberMayStopPodsBeforeItHasShownOldOnes(t *testing.T) {
	w := paced(t, "", Pace{MaxUnavailable: 1})
	w.rollOut("v2")
	for member, pace := range w.decide().State.Paces {
		if pace != (Pace{}) {
			t.Errorf("%s has %+v", member, pace)
		}
	}
}

func TestOneMemberHasTheWholeStrategy(t *testing.T) {
	if w := paced(t, "a=100", Pace{1, 1}); w.last.State.Paces != nil {
		t.Errorf("got %s", w)
	}
}

// However templates follow each other, and however late members report, the fleet keeps to the strategy and gets there.
func TestRolloutsKeepToTheStrategy(t *testing.T) {
	property.Check(t, func(t *rapid.T) {
		n, pace := rapid.IntRange(1, 14).Draw(t, "replicas"), drawPace(t)
		w := newWorld(t, n, drawRule(t))
		w.Pace = pace
		w.settle()
		for i := range 40 {
			if rapid.IntRange(0, 7).Draw(t, "edit") == 0 {
				w.rollOut(rapid.SampledFrom([]string{brokenTemplate, fmt.Sprint("v", i+2)}).Draw(t, "template"))
				w.syncAll() // Members may get it before the hub has heard of it.
			}
			for _, c := range w.members {
				c.silent, c.broken = rapid.IntRange(0, 3).Draw(t, "silent") == 0, rapid.IntRange(0, 3).Draw(t, "slow") == 0
			}
			w.tick()
		}
		for _, c := range w.members {
			c.silent, c.broken = false, false
		}
		w.rollOut("last")
		w.syncAll()
		if w.run(2 * time.Minute); w.fewest < n-pace.MaxUnavailable || w.most > n+pace.MaxSurge || w.updated() != n {
			t.Fatalf("as few as %d were available, there were as many as %d, and %d are updated: %s", w.fewest, w.most, w.updated(), w)
		}
	})
}
