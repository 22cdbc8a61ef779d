package autoscale

import (
	"fmt"
	"slices"
	"testing"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/kubernetes/fake"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/tools/cache"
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
			pod := placeholderFor(groupNamed("web"), Room{Home: spot, Model: f.Pod("web-0", f.Multi, tc.model), Platforms: tc.platforms})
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
	return k.Sync(k.Context(), groupNamed(group), slices.Repeat([]Room{{Home: spot, Model: f.Pod("web-0", f.Multi), Like: f.Pod("web-0", f.Multi, f.On("b1"))}}, rooms), nil)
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
	k := &keeper{T: t, Placeholders: NewPlaceholders(fake.NewSimpleClientset(), quotas(t), "berth")}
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
	k := &keeper{T: t, Placeholders: NewPlaceholders(client, quotas(t), "berth")}
	f.Must(t, k.sync("web", 2))
	f.Must(t, k.sync("gone", 3))
	k = &keeper{T: t, Placeholders: NewPlaceholders(client, quotas(t), "berth")}
	k.expect(5)
	f.Must(t, k.sync("web", 2))
	f.Must(t, k.Sweep(t.Context()))
	k.expect(2)
}

func quotas(t *testing.T, texts ...string) corelisters.ResourceQuotaLister {
	store := cache.NewIndexer(cache.MetaNamespaceKeyFunc, cache.Indexers{cache.NamespaceIndex: cache.MetaNamespaceIndexFunc})
	for i, text := range texts {
		f.Must(t, store.Add(f.With(&v1.ResourceQuota{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: fmt.Sprint("q", i)}}, text)))
	}
	return corelisters.NewResourceQuotaLister(store)
}

func TestPlaceholdersStayWithinQuota(t *testing.T) {
	const threeCPUs = "status: {hard: {requests.cpu: 10}, used: {requests.cpu: 7}}"
	sized := func(cpu string, patches ...string) *v1.Pod {
		pod := f.Pod("web-0", f.Multi, patches...)
		pod.Spec.Containers[0].Resources = v1.ResourceRequirements{Requests: v1.ResourceList{v1.ResourceCPU: resource.MustParse(cpu)}}
		return pod
	}
	running := sized("1", f.On("b1"))
	for name, tc := range map[string]struct {
		quotas      []string
		model, like *v1.Pod
		// first and second are how many each of two groups gets of the two that it wants.
		first, second int
	}{
		"shared by the groups":       {[]string{threeCPUs}, sized("1"), running, 2, 1},
		"the tighter of two":         {[]string{threeCPUs, "status: {hard: {pods: 8}, used: {pods: 7}}"}, sized("1"), running, 1, 0},
		"a template that has grown":  {[]string{threeCPUs}, sized("100"), running, 0, 0},
		"Pending pods count already": {[]string{"status: {hard: {cpu: 7, pods: 7}, used: {cpu: 7, pods: 7}}"}, sized("1"), sized("1"), 2, 2},
		"full of something else":     {[]string{"status: {hard: {requests.example.com/gpu: 1}, used: {requests.example.com/gpu: 2}}"}, sized("1"), running, 2, 2},
		"for other pods":             {[]string{"{spec: {scopes: [Terminating]}, status: {hard: {pods: 0}}}"}, sized("1"), running, 2, 2},
	} {
		t.Run(name, func(t *testing.T) {
			k := &keeper{T: t, Placeholders: NewPlaceholders(fake.NewSimpleClientset(), quotas(t, tc.quotas...), "berth")}
			total := 0
			for i, want := range []int{tc.first, tc.second} {
				err := k.Sync(t.Context(), groupNamed(fmt.Sprint(i)), slices.Repeat([]Room{{Home: spot, Model: tc.model, Like: tc.like}}, 2), nil)
				if total += want; want > 0 {
					f.Must(t, err)
				} else {
					f.Expect(t, fmt.Sprint(err), "the ResourceQuota q")
				}
				k.expect(total)
			}
		})
	}
}
