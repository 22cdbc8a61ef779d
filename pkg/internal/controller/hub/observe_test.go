package hub

import (
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/berth-scheduler/berth/pkg/apis"
	"github.com/berth-scheduler/berth/pkg/internal/kube/karmada"
	"github.com/berth-scheduler/berth/pkg/internal/kube/workload"
	"github.com/berth-scheduler/berth/pkg/internal/move/decision"
	"github.com/berth-scheduler/berth/pkg/internal/spread/clusters"
	f "github.com/berth-scheduler/berth/pkg/internal/test/fixture"
)

func subjectOf(kind string, object workload.Object, binding string) *subject {
	return &subject{Key: clusters.Key{Kind: kind, Name: object.GetName()}, object: object, binding: f.With(&karmada.ResourceBinding{}, binding)}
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
