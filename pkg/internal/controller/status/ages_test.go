package status

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	clocktesting "k8s.io/utils/clock/testing"

	"github.com/berth-scheduler/berth/pkg/apis/v1alpha1"
	"github.com/berth-scheduler/berth/pkg/internal/kube/metrics"
	"github.com/berth-scheduler/berth/pkg/internal/spread"
)

func TestEachGroupIsTimedOnItsOwn(t *testing.T) {
	says := func(policy, reason string) *Report {
		return &Report{Policy: policy, GroupStatus: v1alpha1.GroupStatus{Reason: reason}}
	}
	// A second passes after each step.
	type step struct {
		group  string
		report *Report
	}
	for name, c := range map[string]struct {
		steps           []step
		counts, longest string
	}{
		"on target": {[]step{{"a", says("p", "OnTarget")}}, "p/OnTarget=1", "p/OnTarget=0"},
		"the longest of several": {
			[]step{{"a", says("p", "NoRoom")}, {"b", says("p", "NoRoom")}, {"a", says("p", "NoRoom")}}, "p/NoRoom=2", "p/NoRoom=3"},
		"a change of reason keeps the time": {
			[]step{{"a", says("p", "BackingOff")}, {"a", says("p", "Rebalancing")}, {"a", says("p", "BackingOff")}}, "p/BackingOff=1", "p/BackingOff=3"},
		"reaching the target starts it again": {
			[]step{{"a", says("p", "NoRoom")}, {"a", says("p", "OnTarget")}, {"a", says("p", "NoRoom")}}, "p/NoRoom=1", "p/NoRoom=1"},
		"groups that take turns do not add up": {
			[]step{{"a", says("", "PodsUnavailable")}, {"b", says("", "PodsUnavailable")}, {"a", nil}, {"c", says("", "PodsUnavailable")}, {"b", nil}},
			"/PodsUnavailable=1", "/PodsUnavailable=2"},
		"a tenant's name is no label": {
			[]step{{"a", says("shop/mine", "NoRoom")}, {"b", says("blog/ours", "NoRoom")}}, "(namespaced)/NoRoom=2", "(namespaced)/NoRoom=2"},
		"another scheduler's pods are no group": {[]step{{"a", says("p", "NoRoom")}, {"a", &Report{Policy: "p", Scheduler: "other"}}}, "", ""},
	} {
		t.Run(name, func(t *testing.T) {
			clock := clocktesting.NewFakeClock(time.Now())
			updater := NewUpdater(nil, nil, nil, clock)
			for _, s := range c.steps {
				updater.Put(spread.GroupKey{Namespace: s.group}, s.report)
				clock.Step(time.Second)
			}
			if counts, longest := written(updater.ages.counts()), written(updater.ages.longest()); counts != c.counts || longest != c.longest {
				t.Errorf("got the counts %q and the ages %q, want %q and %q", counts, longest, c.counts, c.longest)
			}
		})
	}
}

func written(samples []metrics.Sample) string {
	var words []string
	for _, sample := range samples {
		words = append(words, fmt.Sprint(strings.Join(sample.Labels, "/"), "=", sample.Value))
	}
	slices.Sort(words)
	return strings.Join(words, " ")
}
