package simulate_test

import (
	"fmt"
	"testing"

	v1 "k8s.io/api/core/v1"

	f "github.com/berth-scheduler/berth/pkg/internal/test/fixture"
)

func TestASearchPassesOverThePlacesThatASplitTurnsDown(t *testing.T) {
	sim := f.Open(t, f.Cluster(f.Busy(600, 0, 1), f.Objects{f.Policy("web", "a=80", "b=15", "c=5")}))
	expect := func(zone string, least int) {
		t.Helper()
		placement, err := sim.Place(f.Context(t), f.Pod("web", f.Multi), nil)
		f.Must(t, err)
		found := 0
		for _, node := range placement.Candidates {
			if node.Node().Labels[v1.LabelTopologyZone] == zone {
				found++
			}
		}
		if placement.Node == nil || placement.Node.Labels[v1.LabelTopologyZone] != zone || found < least {
			t.Errorf("%d candidates are in %s, and the pod goes to %v", found, zone, placement.Node)
		}
	}
	expect("a", 90)

	// All of a's nodes leave, and the one that is relabelled to it was known to be elsewhere.
	changed := map[string]*v1.Node{"c2": f.Node("c2", f.Label(v1.LabelTopologyZone, "a"))}
	for i := 0; i < 600; i += 3 {
		changed[fmt.Sprint("a", i)] = nil
	}
	sim.SetNodes(changed)
	expect("a", 1)
	sim.SetNodes(map[string]*v1.Node{"c2": f.Node("c2")})
	expect("b", 1)
	sim.SetNodes(map[string]*v1.Node{"c2": f.Node("c2", f.Label(v1.LabelTopologyZone, "a"))})
	expect("a", 1)
}
