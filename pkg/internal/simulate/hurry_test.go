package simulate_test

import (
	"fmt"
	"testing"

	"github.com/berth-scheduler/berth/pkg/internal/simulate"
	f "github.com/berth-scheduler/berth/pkg/internal/test/fixture"
)

func TestAHurriedSearchIsShortAndStillFindsTheSplitsDomain(t *testing.T) {
	// Each domain of the split comes before a better one, and the wanted one has the last node of all.
	objects, shares := f.Objects{f.Node("z1")}, []string{"z=45"}
	for i := range 200 {
		objects = append(objects, f.Node(fmt.Sprintf("%c%d", 'a'+i%10, i)))
	}
	for i := range 10 {
		shares = append(shares, fmt.Sprintf("%c=%d", 'a'+i, i+1))
	}
	sim := f.Open(t, f.Cluster(objects, f.Objects{f.Policy("web", shares...)}))
	sim.Hurry = true
	placement, err := sim.Place(f.Context(t), f.Pod("web", f.Multi), nil)
	f.Must(t, err)
	if placement.Node.Name != "z1" {
		t.Errorf("the split's pod went to %s", placement.Node.Name)
	}
	placement, err = sim.Place(f.Context(t), f.Pod("other", f.Multi), nil)
	f.Must(t, err)
	if len(placement.Candidates) != simulate.HurriedSampleSize {
		t.Errorf("%d nodes were scored", len(placement.Candidates))
	}
}
