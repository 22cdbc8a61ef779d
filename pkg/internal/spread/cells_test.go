package spread_test

import (
	"fmt"
	"strings"
	"testing"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-scheduler/berth/pkg/apis"
	"github.com/berth-scheduler/berth/pkg/internal/image"
	"github.com/berth-scheduler/berth/pkg/internal/spread"
	f "github.com/berth-scheduler/berth/pkg/internal/test/fixture"
)

// onlyCounts counts a cluster's one group.
func onlyCounts(t *testing.T, objects ...f.Objects) *spread.Counts {
	t.Helper()
	sim := f.Open(t, f.Cluster(objects...))
	groups := sim.CountGroups(t.Context(), func(*v1.Pod) bool { return true }, func(pod *v1.Pod) image.Images { return sim.Checks(pod).Check(t.Context(), pod) })
	if len(groups) != 1 {
		t.Fatalf("got %d groups", len(groups))
	}
	return groups[0]
}

func TestCellTargets(t *testing.T) {
	square := f.Racked("a1", "a2", "b1", "b2")
	for name, tc := range map[string]struct {
		nodes    f.Objects
		on, want string
		skew     int
	}{
		"even":                          {square, "a1 a2 b1 b2", "a1:1/1 a2:1/1 b1:1/1 b2:1/1", 0},
		"even in total only":            {square, "a1 a1 b2 b2", "a1:2/1 a2:0/1 b1:0/1 b2:2/1", 2},
		"odd pods one way round":        {square, "a1 b2", "a1:1/1 a2:0/0 b1:0/0 b2:1/1", 0},
		"or the other":                  {square, "a2 b1", "a1:0/0 a2:1/1 b1:1/1 b2:0/0", 0},
		"the weights are off":           {square, "a1 a1 a2 a2", "a1:2/1 a2:2/1 b1:0/1 b2:0/1", 2},
		"a zone that a domain lacks":    {f.Racked("a1", "a2", "b1"), "a1 a2 b1 b1", "a1:1/1 a2:1/1 b1:2/2", 0},
		"a cordoned zone takes no part": {append(f.Racked("a1", "b1"), f.RackedNode("a2", "spec: {unschedulable: true}")), "a1 a2 b1 b1", "a1:1/1 b1:2/2", 0},
		"nor does a node with no zone":  {append(f.Racked("a1", "b1"), f.Node("a2")), "a2 a2 b1 b1", "a1:0/0 b1:2/2", 0},
		"nor one that cannot run it":    {append(f.Racked("a1", "b1"), f.ARMNode("a2", f.Label(f.Rack, "2"))), "a1 a1 b1 b1", "a1:2/2 b1:2/2", 0},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			on := strings.Fields(tc.on)
			counts := onlyCounts(t, tc.nodes, f.Running(f.Deployment("web", int32(len(on)), f.AMD64Only), on...), f.Objects{f.With(f.Policy("web", "a=50", "b=50"), f.EvenAcrossRacks)})
			var cells []string
			for _, c := range counts.Status().Cells {
				cells = append(cells, fmt.Sprintf("%s%s:%d/%d", c.Domain, c.Value, c.Actual, c.Target))
			}
			if got := strings.Join(cells, " "); got != tc.want || counts.Skew() != tc.skew || counts.OnTarget() != (tc.skew == 0) {
				t.Errorf("got %q with a skew of %d, want %q with %d; OnTarget is %t", got, counts.Skew(), tc.want, tc.skew, counts.OnTarget())
			}
		})
	}
}

func TestZonesThatAreEvenOnlyInsideEachDomainAreOffTarget(t *testing.T) {
	counts := onlyCounts(t, f.Racked("a1", "a2", "b1", "b2"), f.Running(f.Deployment("web", 2, f.Multi), "a1", "b1"), f.Objects{f.With(f.Policy("web", "a=50", "b=50"), f.EvenAcrossRacks)})
	if counts.OnTarget() || counts.Skew() != 1 {
		t.Errorf("a skew of %d at %v", counts.Skew(), counts.Status().Cells)
	}
}

func TestTheAnnotationOfASecondKey(t *testing.T) {
	resolver := f.Open(t, f.Cluster()).Resolver
	ruleOf := func(key string) (*spread.Rule, error) {
		group, err := resolver.GroupOf(f.Pod("p", f.Multi, onto("a=7,b=3"), f.Annotation(apis.AnnotationSpreadEvenAcross, key)))
		if err != nil {
			return nil, err
		}
		return group.Rule, nil
	}
	one, err := ruleOf("")
	f.Must(t, err)
	two, err := ruleOf(" rack ")
	f.Must(t, err)
	if one.EvenAcross != "" || two.EvenAcross != "rack" || one.Identity == two.Identity {
		t.Errorf("got %+v and %+v", one, two)
	}
	for key, want := range map[string]string{"a b": "is not a label name", v1.LabelTopologyZone: "must differ from " + apis.AnnotationSpreadKey} {
		_, err := ruleOf(key)
		f.Expect(t, fmt.Sprint(err), apis.AnnotationSpreadEvenAcross, want)
	}
}
