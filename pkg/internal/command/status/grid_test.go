package status

import (
	"cmp"
	"fmt"
	"testing"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-scheduler/berth/pkg/apis"
	f "github.com/berth-scheduler/berth/pkg/internal/test/fixture"
)

func TestTwoKeys(t *testing.T) {
	const uneven = `status: {observedGeneration: 1, groups: [{namespace: default, name: ReplicaSet/web, reason: Settling, domains: [{value: a, actual: 2, target: 2}],
  cells: [{domain: a, value: "1", actual: 2, target: 1}, {domain: a, value: "2", actual: 0, target: 1}]}]}`
	for name, tc := range map[string]struct {
		nodes                f.Objects
		second, status, want string
	}{
		"even":                             {f.Racked("a1", "a2"), "a2", "", "true OnTarget [{a 1 1 1} {a 2 1 1}] "},
		"uneven":                           {f.Racked("a1", "a2"), "a1", "", "false OffTarget [{a 1 2 1} {a 2 0 1}] "},
		"with the leader's reason":         {f.Racked("a1", "a2"), "a1", uneven, "false Settling [{a 1 2 1} {a 2 0 1}] "},
		"which even zones outdate":         {f.Racked("a1", "a2"), "a2", uneven, "true OnTarget [{a 1 1 1} {a 2 1 1}] "},
		"without nodes, the leader's grid": {nil, "a1", uneven, "false Settling [{a 1 2 1} {a 2 0 1}] "},
		"or else none":                     {nil, "a1", "", "false Unknown [] its counts by rack cannot be told without the nodes"},
	} {
		objects := f.Running(f.Deployment("web", 2, f.Multi), "a1", tc.second)
		for i, pod := range objects[2:] {
			f.With(pod.(*v1.Pod), f.Annotation(apis.AnnotationSlot, fmt.Sprint(i+1)))
		}
		policy := f.With(f.Policy("web", "a=100"), f.EvenAcrossRacks, cmp.Or(tc.status, "status: {observedGeneration: 1}"))
		split := run(t, led, tc.nodes, objects, f.Objects{policy}).Splits[0]
		if got := fmt.Sprintf("%t %s %v %s", split.Balanced, split.Reason, split.Cells, split.Message); got != tc.want || split.EvenAcross != f.Rack {
			t.Errorf("%s: got %q across %q, want %q", name, got, split.EvenAcross, tc.want)
		}
	}
}
