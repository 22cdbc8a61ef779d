package simulate_test

import (
	"cmp"
	"reflect"
	"strings"
	"testing"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-scheduler/berth/pkg/apis"
	"github.com/berth-scheduler/berth/pkg/apis/v1alpha1"
	"github.com/berth-scheduler/berth/pkg/internal/spread"
	f "github.com/berth-scheduler/berth/pkg/internal/test/fixture"
)

func by(key string, shares ...string) *v1alpha1.SchedulePolicy {
	return f.With(f.Policy("web", shares...), "spec: {spreadConstraints: {topologyKey: "+key+"}}")
}

func tolerated(pod *v1.Pod) string {
	var keys []string
	for _, t := range pod.Spec.Tolerations {
		keys = append(keys, t.Key[strings.LastIndex(t.Key, "/")+1:])
	}
	return strings.Join(keys, " ")
}

var (
	scheduled = f.Label(apis.LabelSchedule, "enabled")
	onAKS     = f.Label("kubernetes.azure.com/mode", "system")
)

const dedicated = "spec: {tolerations: [{key: dedicated, operator: Exists}]}"

func TestTheTolerationsOfARule(t *testing.T) {
	const arm = "spec: {preferredPlatforms: [{platform: linux/arm64, weight: 100}]}"
	spot, zonal := by(apis.LabelCapacityType, "spot=70", "on-demand=30"), f.Policy("web", "a=100")
	selecting := func(requirement string) *v1alpha1.SchedulePolicy {
		return f.With(zonal.DeepCopy(), "spec: {nodeSelector: {matchExpressions: ["+requirement+"]}}")
	}
	for name, tc := range map[string]struct {
		policy                      *v1alpha1.SchedulePolicy
		node, namespace, pod, image string
		want                        string
	}{
		"AKS, with no spot node yet":  {policy: spot, want: "scalesetpriority"},
		"GKE":                         {policy: spot, node: f.Label("cloud.google.com/gke-nodepool", "p"), want: "gke-spot"},
		"EKS has no such taint":       {policy: spot, node: f.Label("eks.amazonaws.com/capacityType", "SPOT")},
		"the provider's own label":    {policy: by("kubernetes.azure.com/scalesetpriority", "spot=70", "*=30"), want: "scalesetpriority"},
		"spot among the others":       {policy: by(apis.LabelCapacityType, "on-demand=30", "*=70"), want: "scalesetpriority"},
		"equal shares":                {policy: by(apis.LabelCapacityType), want: "scalesetpriority"},
		"spot at 0 %":                 {policy: by(apis.LabelCapacityType, "spot=0", "on-demand=100")},
		"a split by zone":             {policy: f.Policy("web", "a=50", "*=50")},
		"selected":                    {policy: selecting("{key: berth.dev/capacity-type, operator: NotIn, values: [on-demand]}"), want: "scalesetpriority"},
		"shunned":                     {policy: selecting("{key: berth.dev/capacity-type, operator: NotIn, values: [spot]}")},
		"merely not shunned":          {policy: selecting("{key: kubernetes.io/arch, operator: NotIn, values: [s390x]}")},
		"arm64 by share":              {policy: by(v1.LabelArchStable, "arm64=50", "amd64=50"), want: "arch"},
		"arm64 by preference":         {policy: f.With(spot.DeepCopy(), arm), want: "scalesetpriority arch"},
		"an image that lacks it":      {policy: f.With(spot.DeepCopy(), arm), image: f.AMD64Only, want: "scalesetpriority"},
		"listed":                      {policy: f.With(zonal.DeepCopy(), dedicated), want: "dedicated"},
		"listed, and the pod's own":   {policy: f.With(zonal.DeepCopy(), dedicated), pod: dedicated, want: "dedicated"},
		"one that no pod may have":    {policy: f.With(zonal.DeepCopy(), "spec: {tolerations: [{key: a, operator: Exists, value: b}]}")},
		"no label on the namespace":   {policy: spot, namespace: "{}"},
		"opted out":                   {policy: spot, pod: f.Label(apis.LabelSchedule, "disabled")},
		"another scheduler":           {policy: spot, pod: "spec: {schedulerName: other}"},
		"the default scheduler":       {policy: spot, pod: "spec: {schedulerName: default-scheduler}", want: "scalesetpriority"},
		"those of an earlier rule go": {policy: zonal, pod: `{metadata: {annotations: {berth.dev/tolerations: '[{"key":"old"}]'}}, spec: {tolerations: [{key: own}, {key: old}]}}`, want: "own"},
		"the namespace's whitelist": {
			policy: f.With(spot.DeepCopy(), dedicated), want: "dedicated",
			namespace: `metadata: {labels: {berth.dev/schedule: enabled}, annotations: {scheduler.alpha.kubernetes.io/tolerationsWhitelist: '[{"key":"dedicated","operator":"Exists"}]'}}`,
		},
	} {
		t.Run(name, func(t *testing.T) {
			sim := f.Open(t, f.Cluster(f.Objects{tc.policy, f.Node("a1", cmp.Or(tc.node, onAKS)), f.Namespace("shop", cmp.Or(tc.namespace, scheduled))}))
			pod := f.Pod("web", cmp.Or(tc.image, f.Multi), f.In("shop"), cmp.Or(tc.pod, "{}"))
			before, images := pod.DeepCopy(), sim.Checks(pod).Check(t.Context(), pod)
			once := sim.Admitted(pod, images)
			if got := tolerated(once); got != tc.want {
				t.Errorf("tolerates %q, want %q", got, tc.want)
			}
			if !reflect.DeepEqual(pod, before) || !reflect.DeepEqual(sim.Admitted(once, images), once) {
				t.Error("the original was changed, or a second admission differs")
			}
		})
	}
}

func TestAPlaceholderGetsNoTolerationThatATeamHasOnlyAskedFor(t *testing.T) {
	team := f.With(by(apis.LabelCapacityType, "spot=100"), dedicated, f.In("shop"))
	sim := f.Open(t, f.Cluster(f.Objects{team, f.Node("a1", onAKS), f.Namespace("shop", scheduled)}))
	old := f.Pod("web", f.Multi, f.In("shop"))
	if got := tolerated(sim.AdmittedElsewhere(old, nil)); got != "scalesetpriority" {
		t.Errorf("before any pod was allowed it: %q", got)
	}
	if got := tolerated(sim.AdmittedElsewhere(sim.Admitted(old, nil), nil)); got != "dedicated scalesetpriority" {
		t.Errorf("afterwards: %q", got)
	}
}

// The webhook reads owners one by one, and must find the rule that the scheduler finds in its caches.
func TestKinds(t *testing.T) {
	web, operated := f.Deployment("web", 1, f.Multi), f.With(f.StatefulSet("operated", 1, f.Multi), f.OwnedBy("example.com/v1", "Database", "db"))
	nightly := f.With(f.Job("nightly", 1, f.Multi), f.OwnedBy("batch/v1", "CronJob", "nightly"))
	objects := append(f.Running(web), operated, nightly, f.Job("once", 1, f.Multi))
	pods := map[string]*v1.Pod{
		"Deployment": f.Replica(web, 0), "Pod": f.Pod("web", f.Multi),
		"Database": f.Pod("web", f.Multi, f.OwnedBy("apps/v1", "StatefulSet", "operated")),
		"CronJob":  f.Pod("web", f.Multi, f.OwnedBy("batch/v1", "Job", "nightly")),
		"Job":      f.Pod("web", f.Multi, f.OwnedBy("batch/v1", "Job", "once")),
	}
	read := func(_ string, ref *metav1.OwnerReference) metav1.Object {
		for _, obj := range objects {
			if owner := obj.(metav1.Object); owner.GetUID() == ref.UID {
				return owner
			}
		}
		return nil
	}
	for _, listed := range []string{"Deployment", "Pod", "Database", "CronJob", "Job", "ReplicaSet", "StatefulSet"} {
		sim := f.Open(t, f.Cluster(objects, f.Objects{f.With(f.Policy("web", "a=100"), "spec: {resourceSelectors: {kinds: ["+listed+"]}}")}))
		for kind, pod := range pods {
			group, _ := sim.Resolver.GroupOf(pod)
			if inWebhook := sim.Resolver.RuleFor(pod, nil, spread.OwnerReader(read)); (group != nil) != (kind == listed) || (inWebhook != nil) != (kind == listed) {
				t.Errorf("kinds: [%s] gives a %s's pod the group %v, and in the webhook the rule %v", listed, kind, group, inWebhook)
			}
		}
	}
}
