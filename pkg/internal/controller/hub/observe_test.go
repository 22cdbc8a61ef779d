package hub

import (
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/berth-scheduler/berth/pkg/apis"
	"github.com/berth-scheduler/berth/pkg/apis/config"
	"github.com/berth-scheduler/berth/pkg/internal/controller/hub/decision"
	"github.com/berth-scheduler/berth/pkg/internal/kube/karmada"
	"github.com/berth-scheduler/berth/pkg/internal/kube/workload"
	"github.com/berth-scheduler/berth/pkg/internal/spread/clusters"
	f "github.com/berth-scheduler/berth/pkg/internal/test/fixture"
)

func subjectOf(kind string, object workload.Object, binding string) *subject {
	return &subject{Key: clusters.Key{Kind: kind, Name: object.GetName()}, object: object, binding: f.With(&karmada.ResourceBinding{}, binding)}
}

func TestWhatMayBeMoved(t *testing.T) {
	web := func(patches ...string) *appsv1.Deployment { return f.Deployment("web", 2, f.Multi, patches...) }
	never := f.Annotation(apis.AnnotationRebalance, "never")
	for name, tc := range map[string]struct {
		kind     string
		object   workload.Object
		mobility decision.Mobility
		stays    decision.Kind
	}{
		"a Deployment":        {"Deployment", web(), decision.Movable, decision.OnTarget},
		"a ReplicaSet":        {"ReplicaSet", f.ReplicaSet("web", 2, f.Multi), decision.Movable, decision.OnTarget},
		"opted out":           {"Deployment", f.With(web(), never), decision.Movable, decision.OptedOut},
		"its pods marked":     {"Deployment", web(f.Annotation("karpenter.sh/do-not-disrupt", "true")), decision.Movable, decision.Marked},
		"with an emptyDir":    {"Deployment", web("spec: {volumes: [{name: v, emptyDir: {}}]}"), decision.Movable, decision.LocalData},
		"with a claim":        {"Deployment", f.With(web("spec: {volumes: [{name: v, persistentVolumeClaim: {claimName: c}}]}"), never), decision.Pinned, decision.HasVolume},
		"a StatefulSet":       {"StatefulSet", f.StatefulSet("db", 2, f.Multi), decision.Pinned, decision.Stateful},
		"another kind":        {"CloneSet", &metav1.PartialObjectMetadata{}, decision.Pinned, decision.UnknownKind},
		"a Job":               {"Job", f.Job("j", 2, f.Multi), decision.PlacedOnce, decision.RunsOnce},
		"a pod":               {"Pod", f.Pod("p", f.Multi), decision.PlacedOnce, decision.RunsOnce},
		"its counts are void": {"Deployment", f.With(web(), f.Label(karmada.LabelRetainReplicas, "true")), decision.PlacedOnce, decision.Retained},
	} {
		s := subjectOf(tc.kind, tc.object, "{}")
		w, builtIn := s.workload()
		if mobility, stays := (&Hub{rebalance: config.Rebalance{Enabled: true}}).mobility(s, w, builtIn); mobility != tc.mobility || stays.Kind != tc.stays {
			t.Errorf("%s: got %d, %q", name, mobility, stays.Message())
		}
	}
	s := subjectOf("Deployment", web(), "{}")
	w, _ := s.workload()
	if _, stays := (&Hub{}).mobility(s, w, true); stays.Kind != decision.Disabled {
		t.Errorf("with rebalancing off: %q", stays.Message())
	}
}

func TestWhatHasReplicas(t *testing.T) {
	other := &metav1.PartialObjectMetadata{}
	for name, tc := range map[string]struct {
		object  workload.Object
		binding string
		want    bool
	}{
		"a Deployment of none":         {f.Deployment("web", 0, f.Multi), "{}", true},
		"a DaemonSet":                  {f.DaemonSet("d", f.Multi), "{}", false},
		"another kind":                 {other, "{}", false},
		"one that Karmada can count":   {other, "spec: {replicas: 2}", true},
		"one that was scaled to zero":  {other, f.Annotation(apis.AnnotationSplitState, "{}"), true},
		"one of none, with a template": {other, "spec: {replicaRequirements: {}}", true},
	} {
		if got := subjectOf("", tc.object, tc.binding).hasReplicas(); got != tc.want {
			t.Errorf("%s: got %t", name, got)
		}
	}
}

func TestCopyOf(t *testing.T) {
	const status = `{"generation": 3, "observedGeneration": 2, "resourceTemplateGeneration": 7, "replicas": 4, "availableReplicas": 2}`
	for _, tc := range []struct {
		kind, status string
		want         decision.Copy
	}{
		{"Deployment", status, decision.Copy{Generation: 7, Replicas: 4, Available: 2}},
		{"ReplicaSet", status, decision.Copy{Generation: 7, Replicas: 4, Updated: 4, Available: 2}},
		{"Deployment", `{"generation": 3, "observedGeneration": 3}`, decision.Copy{Observed: true}},
		{"Deployment", `{"availableReplicas": 2, "replicas": "some"}`, decision.Copy{}},
	} {
		tc.want.Counted, tc.want.Applied = true, true
		if got := copyOf(tc.kind, true, karmada.MemberStatus{Applied: true, Status: &runtime.RawExtension{Raw: []byte(tc.status)}}); got != tc.want {
			t.Errorf("%s %s: got %+v", tc.kind, tc.status, got)
		}
	}
}

func TestPolicyNamesAreValidAndDistinct(t *testing.T) {
	seen := map[string]bool{}
	for _, name := range []string{"web", "system:reader", strings.Repeat("a", 253), strings.Repeat("a", 252) + "b", strings.Repeat("a.", 126) + "a"} {
		policy := clusters.Key{Kind: "Role", Name: name}.OwnClaim().Name
		if errs := validation.IsDNS1123Subdomain(policy); len(errs) > 0 || seen[policy] {
			t.Errorf("%s: %v", policy, errs)
		}
		seen[policy] = true
	}
}
