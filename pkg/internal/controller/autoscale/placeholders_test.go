package autoscale

import (
	"fmt"
	"slices"
	"testing"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/kubernetes/fake"
	"sigs.k8s.io/yaml"

	"github.com/berth-scheduler/berth/pkg/internal/image/platform"
	"github.com/berth-scheduler/berth/pkg/internal/spread"
	"github.com/berth-scheduler/berth/pkg/internal/spread/home"
	f "github.com/berth-scheduler/berth/pkg/internal/test/fixture"
)

func groupNamed(name string) *spread.Group {
	return &spread.Group{Key: spread.GroupKey{Namespace: "default", Name: name}, Choice: spread.Choice{Rule: &spread.Rule{NodeSelector: labels.Everything()}}}
}

var spot = home.Home{Key: "type", Domain: "spot"}

func TestAPlaceholderNeedsWhatItsModelNeeds(t *testing.T) {
	const apart = "spec: {affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: host, labelSelector: {matchLabels: {app: %s}}}]}}}"
	for name, tc := range map[string]struct {
		model     string
		platforms []platform.Platform
		want      []string
		repelling int
	}{
		"all requests":     {"spec: {overhead: {cpu: 1}, initContainers: [{resources: {requests: {cpu: 3}}}]}", nil, []string{`"requests":{"cpu":"4"}`}, 0},
		"a device":         {f.NeedingGPU, nil, []string{`"limits":{"example.com/gpu":"1"}`}, 0},
		"its selector":     {"spec: {nodeSelector: {disk: ssd}, tolerations: [{key: db}]}", nil, []string{`{"disk":"ssd","type":"spot"}`, `[{"key":"db"}]`}, 0},
		"its platforms":    {"{}", []platform.Platform{{OS: "linux", Arch: "amd64"}, {OS: "linux", Arch: "arm64"}}, []string{`["linux"]`, `["amd64","arm64"]`}, 0},
		"a node each":      {fmt.Sprintf(apart, "web"), nil, []string{`"namespaces":["default"]`, `{"berth.dev/placeholder":"`}, 2},
		"apart from a foe": {fmt.Sprintf(apart, "db"), nil, []string{`"namespaces":["default"]`}, 1},
		"a host port":      {"spec: {containers: [{ports: [{hostPort: 80, containerPort: 80}]}]}", nil, []string{`"kubernetes.io/hostname"`}, 2},
	} {
		t.Run(name, func(t *testing.T) {
			pod := placeholderFor(groupNamed("web"), Room{spot, f.Pod("web-0", f.Multi, tc.model), tc.platforms})
			text, err := yaml.Marshal(pod.Spec)
			f.Must(t, err)
			text, err = yaml.YAMLToJSON(text)
			f.Must(t, err)
			f.Expect(t, string(text), tc.want...)
			if terms := pod.Spec.Affinity.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution; len(terms) != tc.repelling || pod.Labels["app"] != "" {
				t.Errorf("it has the labels %v, and repels %v", pod.Labels, terms)
			}
		})
	}
}

// keeper shows Placeholders its own writes, when it is asked to count.
type keeper struct {
	*testing.T
	*Placeholders
	seen []v1.Pod
}

func (k *keeper) sync(group string, rooms int) error {
	return k.Sync(k.Context(), groupNamed(group), slices.Repeat([]Room{{Home: spot, Model: f.Pod("web-0", f.Multi)}}, rooms), nil)
}

func (k *keeper) expect(want int) {
	k.Helper()
	list, err := k.client.CoreV1().Pods(k.namespace).List(k.Context(), metav1.ListOptions{})
	f.Must(k, err)
	for _, pod := range k.seen {
		k.PodChanged(&pod, nil)
	}
	for _, pod := range list.Items {
		if k.PodChanged(nil, &pod); pod.Status.Conditions[0].Reason != v1.PodReasonUnschedulable {
			k.Fatalf("%s has %v", pod.Name, pod.Status.Conditions)
		}
	}
	if k.seen = list.Items; len(k.seen) != want {
		k.Fatalf("%d placeholders, want %d", len(k.seen), want)
	}
}

func TestPlaceholdersAreLimited(t *testing.T) {
	k := &keeper{T: t, Placeholders: NewPlaceholders(fake.NewSimpleClientset(), "berth")}
	for range 2 { // The second time, the cache is behind.
		f.Must(t, k.sync("web", 10*MaxPerGroup))
	}
	k.expect(MaxPerGroup)
	for i := 1; i < MaxInAll/MaxPerGroup; i++ {
		f.Must(t, k.sync(fmt.Sprint("other", i), MaxPerGroup))
	}
	f.Expect(t, fmt.Sprint(k.sync("late", 5)), "other groups have all the 500")
	k.expect(MaxInAll)
	f.Must(t, k.sync("web", MaxPerGroup-2))
	k.expect(MaxInAll - 2)
	f.Must(t, k.sync("late", 5))
	k.expect(MaxInAll)
}

func TestANewLeaderDeletesThePlaceholdersThatNoGroupClaims(t *testing.T) {
	client := fake.NewSimpleClientset()
	k := &keeper{T: t, Placeholders: NewPlaceholders(client, "berth")}
	f.Must(t, k.sync("web", 2))
	f.Must(t, k.sync("gone", 3))
	k = &keeper{T: t, Placeholders: NewPlaceholders(client, "berth")}
	k.expect(5)
	f.Must(t, k.sync("web", 2))
	f.Must(t, k.Sweep(t.Context()))
	k.expect(2)
}
