package admission

import (
	"strings"
	"testing"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-scheduler/berth/pkg/apis"
	"github.com/berth-scheduler/berth/pkg/internal/kube/workload"
)

func TestTolerations(t *testing.T) {
	const secretRoute = "/schedule/secret"
	onAKS, shop := node("a", "linux", "amd64"), &v1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "shop"}}
	onAKS.Labels["kubernetes.azure.com/mode"] = "system"
	led, leaderless := start(t, leaseOf(0), onAKS, shop), start(t, onAKS, shop)
	for _, w := range []*webhook{led, leaderless} {
		w.paths.current.Store(&[]string{secretRoute})
	}
	split := pod(multi, annotated(apis.AnnotationSpreadOnto, "spot=7,on-demand=3"), annotated(apis.AnnotationSpreadKey, apis.LabelCapacityType),
		annotated(apis.AnnotationSpreadEvenAcross, v1.LabelArchStable), spec("schedulerName: default-scheduler"))
	tolerated := func(object workload.Workload) (values string) {
		for _, t := range object.PodSpec.Tolerations {
			values += " " + t.Value
		}
		return strings.TrimSpace(values)
	}
	for name, tc := range map[string]struct {
		webhook *webhook
		route   string
		object  workload.Workload
		want    string
	}{
		"handed to Berth":               {led, secretRoute, split, "spot arm64"},
		"an amd64-only image":           {led, secretRoute, edited(split, running(amd64Only)), "spot"},
		"an image that may run there":   {led, secretRoute, edited(split, running(unreadable)), "spot arm64"},
		"left to the default scheduler": {leaderless, secretRoute, split, ""},
		"Berth's own, with no leader":   {leaderless, secretRoute, edited(split, spec("schedulerName: berth")), "spot arm64"},
		"opted out":                     {led, secretRoute, edited(split, spec("schedulerName: berth"), labelled(apis.LabelSchedule, disabled)), ""},
		"asked by anyone":               {led, "/schedule", split, ""},
	} {
		tc.webhook.route = tc.route
		if got := tolerated(tc.webhook.create(tc.object)); got != tc.want {
			t.Errorf("%s: tolerates %q, want %q", name, got, tc.want)
		}
	}
	led.route = secretRoute
	stored := led.create(split)
	if got := tolerated(led.create(edited(stored, beside(amd64Only)))); got != "spot" {
		t.Errorf("after an amd64-only sidecar was injected it tolerates %q", got)
	}
	if got := tolerated(led.update(stored, split)); got != "spot arm64" {
		t.Errorf("after its file was applied again it tolerates %q", got)
	}
}
