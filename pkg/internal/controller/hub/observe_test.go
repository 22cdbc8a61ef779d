package hub

import (
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/berth-scheduler/berth/pkg/apis"
	"github.com/berth-scheduler/berth/pkg/internal/kube/karmada"
	"github.com/berth-scheduler/berth/pkg/internal/kube/workload"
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
		"one of several templates":     {other, "spec: {components: [{name: a}]}", true},
		"one of none, with a template": {other, "spec: {replicaRequirements: {}}", true},
	} {
		if got := subjectOf("", tc.object, tc.binding).hasReplicas(); got != tc.want {
			t.Errorf("%s: got %t", name, got)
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
