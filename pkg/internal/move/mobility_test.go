package move_test

import (
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-scheduler/berth/pkg/apis"
	"github.com/berth-scheduler/berth/pkg/internal/kube/karmada"
	"github.com/berth-scheduler/berth/pkg/internal/kube/workload"
	"github.com/berth-scheduler/berth/pkg/internal/move"
	"github.com/berth-scheduler/berth/pkg/internal/spread"
	f "github.com/berth-scheduler/berth/pkg/internal/test/fixture"
)

func TestMobilityInAFleet(t *testing.T) {
	web := func(patches ...string) *appsv1.Deployment { return f.Deployment("web", 2, f.Multi, patches...) }
	never := f.Annotation(apis.AnnotationRebalance, "never")
	for name, tc := range map[string]struct {
		kind     string
		object   workload.Object
		mobility move.Mobility
		stays    move.Kind
	}{
		"a Deployment":          {"Deployment", web(), move.Movable, move.OnTarget},
		"a ReplicaSet":          {"ReplicaSet", f.ReplicaSet("web", 2, f.Multi), move.Movable, move.OnTarget},
		"opted out":             {"Deployment", f.With(web(), never), move.Movable, move.OptedOut},
		"a misspelt mark":       {"Deployment", f.With(web(), f.Annotation(apis.AnnotationRebalance, "nevr")), move.Movable, move.UnknownMark},
		"its pods marked":       {"Deployment", web(f.Annotation("karpenter.sh/do-not-disrupt", "true")), move.Movable, move.Marked},
		"with an emptyDir":      {"Deployment", web("spec: {volumes: [{name: v, emptyDir: {}}]}"), move.Movable, move.LocalData},
		"one pod, and Recreate": {"Deployment", f.With(web(), "spec: {replicas: 1, strategy: {type: Recreate, rollingUpdate: null}}"), move.Movable, move.LastReplica},
		"with a claim":          {"Deployment", f.With(web("spec: {volumes: [{name: v, persistentVolumeClaim: {claimName: c}}]}"), never), move.Pinned, move.VolumeStaysBehind},
		"a StatefulSet":         {"StatefulSet", f.StatefulSet("db", 2, f.Multi), move.Pinned, move.StatefulInFleet},
		"another kind":          {"CloneSet", &metav1.PartialObjectMetadata{}, move.Pinned, move.UnknownKind},
		"a Job":                 {"Job", f.Job("j", 2, f.Multi), move.PlacedOnce, move.RunsOnce},
		"a pod":                 {"Pod", f.Pod("p", f.Multi), move.PlacedOnce, move.RunsOnce},
		"its counts are void":   {"Deployment", f.With(web(), f.Label(karmada.LabelRetainReplicas, "true")), move.PlacedOnce, move.Retained},
	} {
		if mobility, stays := (move.Switches{}).Mobility(tc.kind, tc.object, &spread.Rule{Automatic: true, MaxSurge: 1}); mobility != tc.mobility || stays.Kind != tc.stays {
			t.Errorf("%s: got %d, %q", name, mobility, stays.Message())
		}
	}
	if _, stays := (move.Switches{Disabled: true}).Mobility("Deployment", web(), &spread.Rule{Automatic: true}); stays.Kind != move.Disabled {
		t.Errorf("with rebalancing off: %q", stays.Message())
	}
}
