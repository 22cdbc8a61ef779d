package status

import (
	"fmt"
	"testing"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-scheduler/berth/pkg/apis"
	f "github.com/berth-scheduler/berth/pkg/internal/test/fixture"
)

func TestWithoutNodes(t *testing.T) {
	const reported = "status: {observedGeneration: 1, groups: [{namespace: default, name: ReplicaSet/web, reason: NoRoom, domains: [{value: a, actual: 2, target: 1}]}]}"
	const seen = "status: {observedGeneration: 1}"
	onTarget := func(pods int) string {
		return fmt.Sprintf("status: {observedGeneration: 1, groups: [{namespace: default, name: ReplicaSet/web, reason: OnTarget, domains: [{value: a, actual: %d, target: %[1]d}]}]}", pods)
	}
	for name, tc := range map[string]struct {
		shares, slots []string
		status, want  string
	}{
		"by the slots":             {[]string{"a=60", "b=40"}, []string{"1", "2"}, seen, "OnTarget [{a 1 1} {b 1 1}] 0 true"},
		"off target by them":       {[]string{"a=60", "b=40"}, []string{"1", "3"}, seen, "OffTarget [{a 2 1} {b 0 1}] 0 false"},
		"a pod with no slot":       {[]string{"a=60", "b=40"}, []string{"1", ""}, seen, "Unknown [] 0 false"},
		"by the leader's word":     {nil, []string{"1", "2"}, reported, "NoRoom [{a 2 1}] 0 false"},
		"on target by it":          {nil, nil, onTarget(2), "OnTarget [{a 2 2}] 0 true"},
		"with no leader":           {nil, nil, onTarget(2), "Unknown [] 0 false"},
		"scaled since":             {nil, nil, onTarget(3), "Unknown [] 0 false"},
		"slots of an earlier spec": {[]string{"a=60", "b=40"}, []string{"1", "2"}, "{}", "Unknown [] 0 false"},
		"discovered domains":       {nil, []string{"1", "1"}, seen, "Unknown [] 0 false"},
	} {
		objects := f.Running(f.Deployment("web", 2, f.Multi), "unseen", "unseen")
		for i, slot := range tc.slots {
			f.With(objects[2+i].(*v1.Pod), f.Annotation(apis.AnnotationSlot, slot))
		}
		berth := led
		if name == "with no leader" {
			berth = leaderless
		}
		split := run(t, berth, objects, f.Objects{f.With(f.Policy("web", tc.shares...), tc.status)}).Splits[0]
		if got := fmt.Sprint(split.Reason, " ", split.Domains, " ", split.Outside, " ", split.Balanced); got != tc.want || split.Missing != nil {
			t.Errorf("%s: got %s, missing %v; want %s", name, got, split.Missing, tc.want)
		}
	}
}
