package decision

import (
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/berth-scheduler/berth/pkg/internal/kube/karmada"
	"github.com/berth-scheduler/berth/pkg/internal/kube/workload"
	f "github.com/berth-scheduler/berth/pkg/internal/test/fixture"
)

func TestCopyOf(t *testing.T) {
	const status = `{"generation": 3, "observedGeneration": 2, "resourceTemplateGeneration": 7, "replicas": 4, "availableReplicas": 2}`
	const replicas = "spec: {replicas: 4}"
	for _, tc := range []struct {
		kind   workload.Object
		status string
		want   Copy
	}{
		{f.With(&appsv1.Deployment{}, replicas), status, Copy{Generation: 7, Replicas: 4, Available: 2}},
		{f.With(&appsv1.StatefulSet{}, replicas), status, Copy{Generation: 7, Observed: true, Replicas: 4, Available: 2}},
		{f.With(&appsv1.ReplicaSet{}, replicas), status, Copy{Generation: 7, Replicas: 4, Updated: 4, Available: 2}},
		{f.With(&appsv1.Deployment{}, replicas), `{"generation": 3, "observedGeneration": 3}`, Copy{Observed: true}},
		{f.With(&appsv1.Deployment{}, replicas), `{"availableReplicas": 2, "replicas": "some"}`, Copy{}},
	} {
		tc.want.Counted, tc.want.Applied = true, true
		if got := CopyOf(tc.kind, karmada.MemberStatus{Applied: true, Status: &runtime.RawExtension{Raw: []byte(tc.status)}}); got != tc.want {
			t.Errorf("%T %s: got %+v", tc.kind, tc.status, got)
		}
	}
}
