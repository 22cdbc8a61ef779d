package nodelabel

import (
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"sigs.k8s.io/yaml"

	"github.com/berth-scheduler/berth/manifests"
	"github.com/berth-scheduler/berth/pkg/apis"
)

// The chart has its own list of the labels.
func TestTheChartAvoidsEverySpotLabel(t *testing.T) {
	_, rest, _ := strings.Cut(string(manifests.Install), "\nkind: Deployment\n")
	document, _, _ := strings.Cut(rest, "\n---\n")
	var d appsv1.Deployment
	if err := yaml.Unmarshal([]byte(document), &d); err != nil {
		t.Fatal(err)
	}
	terms, err := nodeaffinity.NewPreferredSchedulingTerms(d.Spec.Template.Spec.Affinity.NodeAffinity.PreferredDuringSchedulingIgnoredDuringExecution)
	if err != nil {
		t.Fatal(err)
	}
	prefers := func(key, value string) bool {
		return terms.Score(&v1.Node{ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{key: value}}}) > 0
	}
	for _, key := range Sources(apis.LabelCapacityType) {
		for _, value := range SpotValues(key) {
			if prefers(key, value) || !prefers(key, "other") {
				t.Errorf("install.yaml does not tell %s=%s from other nodes", key, value)
			}
		}
	}
}
