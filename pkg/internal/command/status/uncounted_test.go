package status

import (
	"testing"

	appsv1 "k8s.io/api/apps/v1"

	"github.com/berth-scheduler/berth/pkg/apis"
	f "github.com/berth-scheduler/berth/pkg/internal/test/fixture"
)

func TestWhatHasNoCountsIsNotOnTarget(t *testing.T) {
	web := func(patches ...string) *appsv1.Deployment { return f.Deployment("web", 2, f.Multi, patches...) }
	withSet := func(objects f.Objects, patch string) f.Objects {
		f.With(objects[1].(*appsv1.ReplicaSet), patch)
		return objects
	}
	valid, slotted := f.Policy("web", "a=100"), f.Annotation(apis.AnnotationSlot, "1")
	for name, tc := range map[string]struct {
		objects        f.Objects
		policiesHidden bool
		want           string
	}{
		"an invalid policy": {
			objects: append(f.Running(f.With(web(), f.Annotation(apis.AnnotationSpreadOnto, "a=1")), "a1", "a1"), f.Policy("web", "a=99")),
			want:    `Deployment/web false InvalidPolicy: Deployment/web in default is not split, even by an annotation or another policy, while SchedulePolicy "web" is invalid: percentages must sum to 100`,
		},
		"a bad annotation": {
			objects: f.Running(f.With(web(), f.Annotation(apis.AnnotationSpreadOnto, "a=x")), "", ""),
			want:    "Deployment/web false InvalidAnnotation: new pods of Deployment/web in default will stay Pending",
		},
		"pods that are refused": {
			objects: append(withSet(f.Running(web()), "status: {conditions: [{type: ReplicaFailure, message: exceeded quota}]}"), valid),
			want:    "Deployment/web false PodsUnavailable: pods are missing: exceeded quota",
		},
		"a StatefulSet with no pod":       {objects: f.Objects{f.StatefulSet("web", 1, f.Multi), valid}, want: "StatefulSet/web false PodsUnavailable"},
		"a policy that may not be listed": {objects: f.Running(web(slotted), "a1", "a1"), policiesHidden: true, want: "Deployment/web false Unknown"},
		"of which the leader has spoken": {
			objects: withSet(f.Running(web(), "a1", "a1"), "status: {conditions: [{type: berth.dev/Balanced, reason: NoRoom, message: full}]}"), policiesHidden: true,
			want: "Deployment/web false NoRoom: full",
		},

		"scaled to zero":               {objects: append(f.Running(f.Deployment("web", 0, f.Multi)), valid)},
		"no pods, and no rule":         {objects: f.Running(web())},
		"no pods of another scheduler": {objects: append(f.Running(web(f.Stock)), valid)},
		"a policy that is gone":        {objects: f.Running(web(slotted), "a1", "a1")},
		"never split":                  {objects: f.Running(web(), "a1", "a1"), policiesHidden: true},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			berth := led
			berth.PoliciesHidden = tc.policiesHidden
			result := run(t, berth, f.Nodes("a1"), tc.objects)
			if f.Expect(t, verdicts(result), tc.want); len(result.Splits) != min(len(tc.want), 1) || result.Passes() != (tc.want == "") {
				t.Errorf("passes: %t, with %q", result.Passes(), verdicts(result))
			}
		})
	}
}
