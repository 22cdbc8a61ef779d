package upstream

import (
	"slices"
	"testing"

	"github.com/go-logr/logr"
	v1 "k8s.io/api/core/v1"
	fwk "k8s.io/kube-scheduler/framework"
	schedconfig "k8s.io/kubernetes/pkg/scheduler/apis/config"
	st "k8s.io/kubernetes/pkg/scheduler/testing"
	tf "k8s.io/kubernetes/pkg/scheduler/testing/framework"
)

func TestUntolerated(t *testing.T) {
	node := st.MakeNode().Unschedulable(true).Taints([]v1.Taint{
		{Key: "hard", Effect: v1.TaintEffectNoSchedule}, {Key: "soft", Effect: v1.TaintEffectPreferNoSchedule}, {Key: "evicts", Effect: v1.TaintEffectNoExecute},
	}).Obj()
	for tolerated, want := range map[string][]string{
		"hard":                    {"evicts", v1.TaintNodeUnschedulable},
		v1.TaintNodeUnschedulable: {"hard", "evicts"},
	} {
		var got []string
		for _, taint := range Untolerated(logr.Discard(), st.MakePod().Toleration(tolerated).Obj(), node) {
			got = append(got, taint.Key)
		}
		if !slices.Equal(got, want) {
			t.Errorf("tolerating %s leaves %q, want %q", tolerated, got, want)
		}
	}
}

// filtering is a profile that has only filters and extenders.
type filtering struct {
	fwk.Handle
	filters   []schedconfig.Plugin
	extenders []fwk.Extender
}

func (f filtering) Extenders() []fwk.Extender { return f.extenders }

func (f filtering) ListPlugins() *schedconfig.Plugins {
	return &schedconfig.Plugins{Filter: schedconfig.PluginSet{Enabled: f.filters}}
}

func TestFiltersLast(t *testing.T) {
	mine, other := schedconfig.Plugin{Name: "Mine"}, schedconfig.Plugin{Name: "Other"}
	extender := &tf.FakeExtender{Predicates: []tf.FitPredicate{tf.TruePredicateExtender}}
	for name, tc := range map[string]struct {
		profile filtering
		want    bool
	}{
		"last":               {filtering{filters: []schedconfig.Plugin{other, mine}}, true},
		"before another":     {filtering{filters: []schedconfig.Plugin{mine, other}}, false},
		"before an extender": {filtering{filters: []schedconfig.Plugin{mine}, extenders: []fwk.Extender{extender}}, false},
		"no filters":         {filtering{}, false},
	} {
		if got := FiltersLast(tc.profile, mine.Name); got != tc.want {
			t.Errorf("%s: got %t", name, got)
		}
	}
}

func TestHint(t *testing.T) {
	hint := Hint(func(_ *v1.Pod, before, _ *v1.Node) bool { return before == nil })
	for name, tc := range map[string]struct {
		before any
		want   fwk.QueueingHint
		fails  bool
	}{
		"it helps":     {nil, fwk.Queue, false},
		"it does not":  {&v1.Node{}, fwk.QueueSkip, false},
		"another type": {&v1.Pod{}, fwk.Queue, true},
	} {
		if got, err := hint(logr.Discard(), &v1.Pod{}, tc.before, &v1.Node{}); got != tc.want || (err != nil) != tc.fails {
			t.Errorf("%s: got %v, %v", name, got, err)
		}
	}
}
