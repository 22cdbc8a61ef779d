package spread_test

import (
	"fmt"
	"testing"

	"k8s.io/apimachinery/pkg/runtime"

	"github.com/berth-scheduler/berth/pkg/apis/v1alpha1"
	f "github.com/berth-scheduler/berth/pkg/internal/test/fixture"
)

func TestPrecedence(t *testing.T) {
	const overridable, urgent = "spec: {overridable: true}", "spec: {priority: 100}"
	team := func(namespace, name string, patches ...string) runtime.Object {
		return (*v1alpha1.NamespacedSchedulePolicy)(policy(name, everyPod, append(patches, f.In(namespace))...))
	}
	rule, fallback := policy("rule", everyPod, "spec: {priority: -1}"), policy("fallback", everyPod, overridable, urgent)
	for name, tc := range map[string]struct {
		policies   f.Objects
		annotation string
		// want has the rule, the policies that lost, and whether an annotation did.
		want string
	}{
		"all four ranks":               {f.Objects{fallback, team("default", "own", urgent), rule}, "x", `SchedulePolicy "rule" [default/own fallback] true`},
		"a team's over its annotation": {f.Objects{fallback, team("default", "own")}, "x", `NamespacedSchedulePolicy "default/own" [fallback] true`},
		"an annotation over a default": {f.Objects{fallback}, "x", "annotation berth.dev/spread-onto [fallback] false"},
		"a default alone":              {f.Objects{fallback}, "", `SchedulePolicy "fallback" [] false`},
		"priority within a rank":       {f.Objects{team("default", "a"), team("default", "b", urgent)}, "", `NamespacedSchedulePolicy "default/b" [default/a] false`},
		"name within a rank":           {f.Objects{policy("b", everyPod, overridable), policy("a", everyPod, overridable)}, "", `SchedulePolicy "a" [b] false`},
		"another namespace's":          {f.Objects{fallback, team("other", "own", urgent)}, "", `SchedulePolicy "fallback" [] false`},
		"one name for both kinds":      {f.Objects{fallback, team("default", "fallback")}, "", `NamespacedSchedulePolicy "default/fallback" [fallback] false`},
		"a bad annotation that loses":  {f.Objects{team("default", "own")}, "a=many", `NamespacedSchedulePolicy "default/own" [] true`},
		"a bad one is not passed over": {f.Objects{fallback}, "a=many", "annotation berth.dev/spread-onto is invalid"},
		"a team's that selects no pod": {f.Objects{fallback, team("default", "own", selecting("[{matchLabels: {app: db}}]"))}, "", `SchedulePolicy "fallback" [] false`},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			g, err := f.Open(t, f.Cluster(tc.policies)).Resolver.GroupOf(f.Pod("web", f.Multi, onto(tc.annotation)))
			if err != nil {
				f.Expect(t, err.Error(), tc.want)
			} else if got := fmt.Sprint(g.Rule, " ", g.Shadowed, " ", g.Overridden); got != tc.want {
				t.Errorf("got %s, want %s", got, tc.want)
			}
		})
	}
}
