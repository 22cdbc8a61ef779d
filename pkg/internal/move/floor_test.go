package move

import (
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	deploymentutil "k8s.io/kubernetes/pkg/controller/deployment/util"

	"github.com/berth-scheduler/berth/pkg/apis/v1alpha1"
	"github.com/berth-scheduler/berth/pkg/internal/spread"
	"github.com/berth-scheduler/berth/pkg/internal/spread/split"
)

func TestOnlyAFloorThatARolloutEmptiedNeedNotSettle(t *testing.T) {
	for name, tc := range map[string]struct {
		floor    int
		revision string
		// ago is when the rollout ended.
		ago           time.Duration
		flapped, want bool
	}{
		"after a rollout":          {1, "2", time.Second, false, true},
		"no floor":                 {0, "2", time.Second, false, false},
		"the first revision":       {1, "1", time.Second, false, false},
		"long after a rollout":     {1, "2", 10 * time.Minute, false, false},
		"a node that has returned": {1, "2", time.Second, true, false},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, 4)
			w.editRule(func(r *spread.Rule) {
				r.Shares = []split.Share{{Domain: "a", Weight: 1, Min: tc.floor, Max: split.Unbounded}, {Domain: "b", Weight: 1, Max: split.Unbounded}}
			})
			w.run(time.Hour)
			w.deployment.Annotations = map[string]string{deploymentutil.RevisionAnnotation: tc.revision}
			w.deployment.Status.Conditions = []appsv1.DeploymentCondition{{Type: appsv1.DeploymentProgressing, LastUpdateTime: metav1.NewTime(w.now.Add(-tc.ago))}}
			for _, pod := range w.live(in("a")) {
				pod.Spec.NodeName = "b1"
			}
			if tc.flapped {
				w.setReady("a1", true)
			}
			w.changed = true
			w.run(time.Minute)
			// What the domain lacks above its floor is ordinary drift.
			w.expect(Settling, map[bool]string{true: "Detach Finish"}[tc.want])
			if tc.want && w.history[0].Spec.Cause != v1alpha1.MoveForFloor {
				t.Errorf("the cause is %s", w.history[0].Spec.Cause)
			}
		})
	}
}
