package weightedspread_test

import (
	"fmt"
	"slices"
	"testing"

	f "github.com/berth-scheduler/berth/pkg/internal/test/fixture"
)

func TestPlacementInAPool(t *testing.T) {
	member := func(name string, replicas int32, nodes ...string) f.Objects {
		return f.Running(f.Deployment(name, replicas, f.Multi, f.Label("team", "x"), f.Label("app", "web")), nodes...)
	}
	var ten f.Objects
	for i := range 10 {
		ten = append(ten, member(fmt.Sprint("d", i), 1, "")...)
	}
	ab, smallB := f.Nodes("a1", "b1"), f.Objects{f.Node("a1"), f.Node("b1", f.Holding(1))}
	anyway, strictly := f.Objects{f.Pooling("a=70", "b=30")}, f.Objects{f.With(f.Pooling("a=70", "b=30"), f.Strict)}
	// Three pods are 2/1, and four 3/1.
	others := member("api", 2, "a1", "a1")
	for name, tc := range map[string]struct {
		nodes, policy, workloads f.Objects
		want                     string
	}{
		"ten of one replica": {ab, anyway, ten, "a1:7 b1:3"},
		"strictly":           {smallB, strictly, ten, "Pending:2 a1:7 b1:1"},
		"a new revision takes its old one's slot": {
			ab, strictly, slices.Concat(others, f.Revised(member("ui", 1, "b1"), 1), f.Revised(member("ui", 1, ""), 2)[1:]), "a1:2 b1:2",
		},
		"an old revision's pod is not stranded": {
			ab, strictly, slices.Concat(others, f.Revised(member("ui", 1, ""), 1), f.Revised(member("ui", 1, "b1"), 2)[1:]), "a1:3 b1:1",
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f.Schedule(t, f.Cluster(tc.nodes, tc.policy, tc.workloads)).Await("web", tc.want)
		})
	}
}
