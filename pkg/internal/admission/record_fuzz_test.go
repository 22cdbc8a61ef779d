package admission

import (
	"testing"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-scheduler/berth/pkg/apis"
	"github.com/berth-scheduler/berth/pkg/internal/kube/workload"
	"github.com/berth-scheduler/berth/test/testbed/property"
)

// FuzzRecord wants no record to take from a pod what the webhook never adds.
func FuzzRecord(f *testing.F) {
	property.Seed(f, `{"images":["app:1"],"platforms":["linux/arm64"],"affinity":[[{"key":"kubernetes.io/os","operator":"In","values":["linux"]}],[]],`+
		`"nodeSelector":{"kubernetes.io/arch":"arm64"},"tolerations":[{"key":"kubernetes.io/arch"}],"userTerms":["1"],"terms":"2"}`,
		`{"nodeSelector":{"own":"yes"},"tolerations":[{"key":"own"}]}`)
	f.Fuzz(func(t *testing.T, text string) {
		pod := &v1.Pod{
			ObjectMeta: metav1.ObjectMeta{Annotations: map[string]string{apis.AnnotationConstrained: text}},
			Spec:       v1.PodSpec{NodeSelector: map[string]string{"own": "yes"}, Tolerations: []v1.Toleration{{Key: "own"}}},
		}
		workload.SetRequiredTerms(&pod.Spec, []v1.NodeSelectorTerm{{MatchExpressions: []v1.NodeSelectorRequirement{in(v1.LabelOSStable, "linux"), in("disk", "ssd")}}})
		w, _ := workload.Of(pod)
		Strip(w)
		if pod.Spec.NodeSelector["own"] != "yes" || len(pod.Spec.Tolerations) != 1 || len(workload.RequiredTerms(&pod.Spec)) != 1 {
			t.Fatalf("the pod is left with %+v", pod.Spec)
		}
	})
}
