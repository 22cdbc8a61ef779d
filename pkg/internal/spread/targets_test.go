package spread_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-scheduler/berth/pkg/apis"
	"github.com/berth-scheduler/berth/pkg/apis/v1alpha1"
	"github.com/berth-scheduler/berth/pkg/internal/image"
	"github.com/berth-scheduler/berth/pkg/internal/spread"
	f "github.com/berth-scheduler/berth/pkg/internal/test/fixture"
)

// describe writes counts as each domain's actual and target pods, and then whatever else is not zero.
func describe(counts *spread.Counts) string {
	var words []string
	status := counts.Status()
	for _, d := range status.Domains {
		words = append(words, fmt.Sprintf("%s:%d/%d", d.Value, d.Actual, d.Target))
	}
	others := map[string]int{"outside": int(status.Outside), "pending": int(status.Pending), "skew": counts.Skew(), "missing": len(counts.Missing)}
	for _, name := range slices.Sorted(maps.Keys(others)) {
		if others[name] != 0 {
			words = append(words, fmt.Sprint(name, ":", others[name]))
		}
	}
	return strings.Join(words, " ")
}

func TestTargets(t *testing.T) {
	nodes := append(f.Nodes("a1", "b1"), f.Node("a2", f.Label("pool", "web")), f.ARMNode("c1"))
	web := func(replicas int32, on ...string) f.Objects {
		return f.Running(f.Deployment("web", replicas, f.Multi), on...)
	}
	even, amd64 := f.Policy("web", "a=50", "b=50"), f.Deployment("web", 3, f.AMD64Only)
	for name, tc := range map[string]struct {
		policy  *v1alpha1.SchedulePolicy
		objects f.Objects
		want    string
	}{
		"on target":               {f.Policy("web", "b=75", "a=25"), web(4, "a1", "b1", "b1", "b1"), "a:1/1 b:3/3"},
		"off target":              {even, web(4, "a1", "a1", "a2", "a2"), "a:4/2 b:0/2 skew:2"},
		"a Pending pod":           {even, web(2, "a1", ""), "a:1/1 b:0/1 pending:1 skew:1"},
		"pods yet to be created":  {even, web(4, "a1"), "a:1/2 b:0/2 skew:3"},
		"outside, and on no node": {even, web(2, "c1", "gone"), "a:0/1 b:0/1 outside:2 skew:2"},
		"a pod that is going":     {even, append(web(2, "a1", "b1"), f.Replica(amd64, 2, f.On("a1"), f.Terminating)), "a:1/1 b:1/1"},
		"a value of no node":      {f.Policy("web", "a=50", "z=50"), web(2, "a1", "a1"), "a:2/1 z:0/1 missing:1 skew:1"},
		"a minimum":               {f.Policy("web", "a=100", "b=0, minReplicas: 1"), web(2, "a1", "b1"), "a:1/1 b:1/1"},
		"a maximum":               {f.Policy("web", "a=90, maxReplicas: 1", "b=10"), web(3, "a1", "b1", "b1"), "a:1/1 b:2/2"},
		"a node selector": {
			f.With(even.DeepCopy(), "spec: {nodeSelector: {matchLabels: {pool: web}}}"), web(2, "a1", "a2"), "a:1/1 b:0/1 missing:1 outside:1 skew:1",
		},
		"discovered":                    {f.Policy("web"), web(3, "a1", "a2", "b1"), "a:2/1 b:1/1 c:0/1 skew:1"},
		"discovered, where it may run":  {f.Policy("web"), f.Running(amd64, "a1", "b1", "c1"), "a:1/1 b:1/1 outside:1"},
		"discovered, on selected nodes": {f.With(f.Policy("web"), "spec: {nodeSelector: {matchLabels: {pool: web}}}"), web(1, "a2"), "a:1/1"},
		"discovered, with a cordon":     {f.Policy("web"), append(web(3, "a1", "b1", "c1"), f.Node("d1", "spec: {unschedulable: true}")), "a:1/1 b:1/1 c:1/1"},
		"one pod relabelled": {
			even, append(web(4, "a1", "a1", "b1"), f.Policy("debug", "c=100"), f.Replica(amd64, -1, f.On("b1"), f.Label("app", "debug"))), "a:2/2 b:2/2",
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			sim := f.Open(t, f.Cluster(nodes, tc.objects, f.Objects{tc.policy}))
			groups := sim.CountGroups(t.Context(), func(*v1.Pod) bool { return true }, func(pod *v1.Pod) image.Images { return sim.Checks(pod).Check(t.Context(), pod) })
			if len(groups) != 1 {
				t.Fatalf("got %d groups", len(groups))
			}
			if got := describe(groups[0]); got != tc.want || groups[0].OnTarget() == strings.Contains(got, "skew") {
				t.Errorf("got %q, want %q; OnTarget is %t", got, tc.want, groups[0].OnTarget())
			}
		})
	}
}

func TestANumberLeavesOthersDeletionCostsAlone(t *testing.T) {
	const slot, cost = apis.AnnotationSlot, v1.PodDeletionCost
	type annotations = map[string]string
	for name, tc := range map[string]struct {
		has      annotations
		withCost bool
		want     annotations
	}{
		"a new pod":           {nil, true, annotations{slot: "3", cost: "-3"}},
		"with costs off":      {nil, false, annotations{slot: "3"}},
		"numbered already":    {annotations{slot: "3", cost: "-3"}, true, nil},
		"renumbered":          {annotations{slot: "5", cost: "-5"}, true, annotations{slot: "3", cost: "-3"}},
		"someone else's cost": {annotations{slot: "5", cost: "100"}, true, annotations{slot: "3"}},
	} {
		pod := f.Pod("p", f.Multi)
		pod.Annotations = tc.has
		if got := spread.Number(3).Annotations(pod, tc.withCost); !maps.Equal(got, tc.want) {
			t.Errorf("%s: got %v, want %v", name, got, tc.want)
		}
	}
	for text, want := range map[string]spread.Number{"7": 7, "": spread.NoSlot, "-2": spread.NoSlot, "seven": spread.NoSlot} {
		if got := spread.NumberOf(f.Pod("p", f.Multi, f.Annotation(slot, text))); got != want {
			t.Errorf("%q reads as %d", text, got)
		}
	}
}
