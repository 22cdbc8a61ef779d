package weightedspread_test

import (
	"testing"

	f "github.com/berth-scheduler/berth/pkg/internal/test/fixture"
)

func TestATieGoesToWhicheverDomainHasRoom(t *testing.T) {
	holding := func(a, b, c int) f.Objects {
		return f.Objects{f.Node("a1", f.Holding(a)), f.Node("b1", f.Holding(b)), f.Node("c1", f.Holding(c))}
	}
	halves, quarters := f.Objects{strict("a=50", "b=50")}, f.Objects{strict("a=25", "b=25", "c=50")}
	for name, tc := range map[string]struct {
		nodes, policy f.Objects
		replicas      int
		want          string
	}{
		"to b":                         {holding(1, 9, 9), halves, 3, "a1:1 b1:2"},
		"to a":                         {holding(9, 1, 9), halves, 3, "a1:2 b1:1"},
		"but no more than the tie":     {holding(0, 9, 9), halves, 3, "Pending:1 b1:2"},
		"and not between unequals":     {holding(0, 0, 9), quarters, 2, "Pending:1 c1:1"},
		"among equals beside a larger": {holding(0, 9, 9), quarters, 2, "b1:1 c1:1"},
		"among discovered domains":     {holding(1, 1, 9), f.Objects{strict()}, 5, "Pending:1 a1:1 b1:1 c1:2"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f.Schedule(t, f.Cluster(tc.nodes, tc.policy, pending(tc.replicas))).Await("web", tc.want)
		})
	}
}

func TestATieIsNoSpill(t *testing.T) {
	for want, nodes := range map[string]f.Objects{"a1:1": {f.Node("a1"), f.Node("b1", f.Holding(0))}, "b1:1": {f.Node("a1", f.Holding(0)), f.Node("b1")}} {
		s := f.Schedule(t, f.Cluster(nodes, pending(1), f.Objects{f.Policy("web", "a=50", "b=50")}))
		s.Await("web", want)
		s.AwaitEvent("Scheduled")
		s.Apply(f.Pod("later", f.Multi))
		s.Await("later", want)
		f.Expect(t, s.Events(), "!Spilled")
	}
}
