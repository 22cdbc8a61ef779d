package status

import (
	"cmp"
	"fmt"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-scheduler/berth/pkg/apis"
	"github.com/berth-scheduler/berth/pkg/apis/v1alpha1"
	f "github.com/berth-scheduler/berth/pkg/internal/test/fixture"
)

func TestWhoseReasonIsGiven(t *testing.T) {
	web := f.Deployment("web", 2, f.Multi)
	const noRoom = "status: {conditions: [{type: berth.dev/Balanced, reason: NoRoom, message: stored}]}"
	listed := func(generation, inA int) string {
		return fmt.Sprintf(`status: {observedGeneration: %d, groups: [{namespace: default, name: other, reason: NotMovable}, {namespace: default, name: ReplicaSet/%s,
  reason: BackingOff, message: listed, domains: [{value: a, actual: %d, target: 1}, {value: b, actual: %d, target: 1}]}]}`,
			generation, metav1.GetControllerOf(f.Replica(web, 0)).Name, inA, 2-inA)
	}
	for name, tc := range map[string]struct {
		second, set, policy string
		moving              bool
		want                string
	}{
		"on target":                        {second: "b1", want: "true OnTarget "},
		"nobody has said why":              {second: "a1", want: "false OffTarget "},
		"the ReplicaSet's":                 {second: "a1", set: noRoom, want: "false NoRoom stored"},
		"the policy's before that":         {second: "a1", set: noRoom, policy: listed(1, 2), want: "false BackingOff listed"},
		"not that of an earlier spec":      {second: "a1", policy: listed(0, 2), want: "false OffTarget "},
		"not once the counts are right":    {second: "b1", policy: listed(1, 2), want: "true OnTarget "},
		"unless it was given for those":    {second: "b1", policy: listed(1, 1), want: "false BackingOff listed"},
		"a victim is of no domain's count": {second: "b1", moving: true, want: "false Rebalancing "},
	} {
		objects := f.Running(web, "a1", tc.second)
		for i, obj := range objects {
			set, ok := obj.(*appsv1.ReplicaSet)
			if !ok {
				continue
			}
			objects[i] = f.With(set, cmp.Or(tc.set, "{}"))
			if tc.moving {
				victim := f.Replica(web, 2, f.On("a1"))
				victim.OwnerReferences, victim.Annotations = nil, map[string]string{apis.AnnotationDetachedFrom: set.Name + "/" + string(set.UID)}
				objects = append(objects, victim)
			}
		}
		policy := f.With(f.Policy("web", "a=50", "b=50"), "metadata: {generation: 1}", cmp.Or(tc.policy, "{}"))
		splits := Run(t.Context(), f.Open(t, f.Cluster(f.Nodes("a1", "b1"), objects, f.Objects{policy}))).Splits
		if len(splits) != 1 || fmt.Sprint(splits[0].Balanced, " ", splits[0].Reason, " ", splits[0].Message) != tc.want {
			t.Errorf("%s: %+v", name, splits)
		}
	}
}

func TestAMoveUnderWayIsNamed(t *testing.T) {
	web := f.Deployment("web", 2, f.Multi)
	for phase, want := range map[string]string{"Running": "Rebalancing pod web-9 is being moved to b", "Succeeded": "OnTarget "} {
		record := f.With(&v1alpha1.PodMove{}, fmt.Sprintf("{metadata: {namespace: default}, spec: {pod: {name: web-9}, controller: {uid: %q}, to: b}, status: {phase: %s}}",
			metav1.GetControllerOf(f.Replica(web, 0)).UID, phase))
		cluster := f.Cluster(f.Nodes("a1", "b1"), f.Running(web, "a1", "b1"), f.Objects{f.Policy("web", "a=50", "b=50"), record})
		if split := Run(t.Context(), f.Open(t, cluster)).Splits[0]; split.Reason+" "+split.Message != want {
			t.Errorf("%s: %+v", phase, split)
		}
	}
}
