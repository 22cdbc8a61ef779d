package plan

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"testing"

	v1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilfeature "k8s.io/apiserver/pkg/util/feature"
	gatetesting "k8s.io/component-base/featuregate/testing"
	"k8s.io/kubernetes/pkg/features"

	"github.com/berth-scheduler/berth/pkg/apis"
	"github.com/berth-scheduler/berth/pkg/apis/v1alpha1"
	"github.com/berth-scheduler/berth/pkg/internal/command/manifest"
	"github.com/berth-scheduler/berth/pkg/internal/command/render"
	"github.com/berth-scheduler/berth/pkg/internal/kube/workload"
	f "github.com/berth-scheduler/berth/pkg/internal/test/fixture"
)

func input(t *testing.T, cluster, manifests f.Objects) Input {
	in := Input{Cluster: f.Cluster(cluster), Config: f.Config(t), Progress: f.NoProgress}
	for _, obj := range manifests {
		in.Manifests = append(in.Manifests, manifest.Object{Object: obj.DeepCopyObject().(workload.Object), Origin: "web.yaml", StatesReplicas: true})
	}
	return in
}

func run(t *testing.T, in Input) *Result {
	t.Helper()
	result, err := Run(f.Context(t), in)
	f.Must(t, err)
	return result
}

// places counts the planned pods by workload and node, as in "web@a1:2 web@none:1".
func places(r *Result) string {
	var all []string
	for _, pod := range r.Pods {
		_, name, _ := strings.Cut(pod.Workload, "/")
		all = append(all, name+"@"+cmp.Or(pod.Node, "none"))
	}
	return f.Count(all)
}

func printed(r *Result) string {
	var out strings.Builder
	r.Print(render.NewPrinter(&out))
	return out.String()
}

func TestWherePodsLand(t *testing.T) {
	mixed := f.Objects{f.Node("amd"), f.ARMNode("arm")}
	roomForTwo := f.Objects{f.Node("a1", f.Holding(2))}
	constrained := f.Namespace("default", f.Label(apis.LabelConstrain, "enabled"))
	const shunsTheFirst = "spec: {affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {statefulset.kubernetes.io/pod-name: s-0}}}]}}}"
	const besideDB = "spec: {affinity: {podAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: db}}}]}}}"
	for name, tc := range map[string]struct {
		cluster, manifests f.Objects
		want, reason       string
	}{
		"by platform": {mixed, f.Objects{f.Deployment("x", 2, f.AMD64Only), f.StatefulSet("y", 2, f.ARM64Only)}, "x@amd:2 y@arm:2", ""},
		"no platform": {f.Nodes("a1", "a2"), f.Objects{f.Pod("p", f.ARM64Only)}, "p@none:1", "2 node(s) are linux/amd64, but"},
		"pods take room from those that follow": {
			f.Nodes("a1"), f.Objects{f.Deployment("web", 3, f.Multi, f.Requesting("1500m"))}, "web@a1:2 web@none:1", "Insufficient cpu",
		},
		"a StatefulSet runs out of room":    {roomForTwo, f.Objects{f.StatefulSet("s", 9, f.Multi)}, "s@a1:2 s@none:7", "Too many pods"},
		"a StatefulSet's later pod may fit": {f.Objects{f.Node("a1"), f.Pod("db", f.Multi, f.On("a1"), shunsTheFirst)}, f.Objects{f.StatefulSet("s", 3, f.Multi)}, "s@a1:2 s@none:1", "anti-affinity"},
		"running pods take room":            {append(f.Running(f.Deployment("old", 1, f.Multi), "a1"), roomForTwo...), f.Objects{f.Job("j", 2, f.Multi)}, "j@a1:1 j@none:1", "Too many pods"},
		"a namesake is replaced":            {append(f.Running(f.Deployment("web", 2, f.Multi), "a1", "a1"), roomForTwo...), f.Objects{f.Deployment("web", 2, f.Multi)}, "web@a1:2", ""},
		"the last version counts":           {roomForTwo, f.Objects{f.Deployment("web", 5, f.Multi), f.Deployment("web", 1, f.Multi)}, "web@a1:1", ""},
		"an owner stands for what it owns": {
			roomForTwo, f.Running(f.Deployment("web", 2, f.Multi), "a1", "a1"), "web@a1:2", "",
		},
		"a finished pod is not planned": {roomForTwo, f.Objects{f.Pod("done", f.Multi, f.Succeeded)}, "", ""},
		"two kinds of one name":         {f.Nodes("a1"), f.Objects{f.Deployment("x", 1, f.Multi, f.Requesting("3")), f.Job("x", 1, f.Multi, f.Requesting("3"))}, "x@a1:1 x@none:1", "Insufficient cpu"},
		"higher priority goes first": {roomForTwo, f.Objects{
			f.Deployment("low", 2, f.Multi), f.Deployment("high", 2, f.Multi, "spec: {priorityClassName: high}"),
			&schedulingv1.PriorityClass{ObjectMeta: metav1.ObjectMeta{Name: "high"}, Value: 10},
		}, "high@a1:2 low@none:2", "Too many pods"},
		"a named node goes before priority": {roomForTwo, f.Objects{f.Deployment("high", 2, f.Multi, "spec: {priority: 10}"), f.Pod("p", f.Multi, f.On("a1"))}, "high@a1:1 high@none:1 p@a1:1", "Too many pods"},
		"a pod waits for a later one":       {mixed, f.Objects{f.Pod("web", f.Multi, besideDB), f.Pod("db", f.ARM64Only)}, "db@arm:1 web@arm:1", ""},
		"a scheduling gate":                 {mixed, f.Objects{f.StatefulSet("s", 2, f.Multi, "spec: {schedulingGates: [{name: wait}]}")}, "s@none:2", "schedulingGates"},
		"admission refuses":                 {mixed, f.Objects{f.Pod("p", f.Multi, f.OfClass)}, "p@none:1", `would refuse the pod: RuntimeClass "rc" not found`},
		"a named node that is missing":      {mixed, f.Objects{f.Pod("p", f.Multi, f.On("gone"))}, "p@none:1", "there is no such node"},
		"a named node of another platform":  {mixed, f.Objects{f.Pod("p", f.AMD64Only, f.On("arm"))}, "p@none:1", "passes no scheduler, and the pod would fail there"},
		"a named node with NoSchedule":      {f.Objects{f.Node("a1", f.Tainted(v1.TaintEffectNoSchedule))}, f.Objects{f.Pod("p", f.Multi, f.On("a1"))}, "p@a1:1", ""},
		"a named node with NoExecute":       {f.Objects{f.Node("a1", f.Tainted(v1.TaintEffectNoExecute))}, f.Objects{f.Pod("p", f.Multi, f.On("a1"))}, "p@none:1", "evicted for the taint team=db:NoExecute"},
		"a DaemonSet":                       {mixed, f.Objects{f.DaemonSet("d", f.ARM64Only)}, "d@arm:1 d@none:1", "is built only for linux/arm64"},
		"a constrained DaemonSet":           {mixed, f.Objects{constrained, f.DaemonSet("d", f.ARM64Only)}, "d@arm:1", ""},
		"a node that states no room":        {nil, f.Objects{&v1.Node{ObjectMeta: f.Node("a1").ObjectMeta}, f.Deployment("web", 200, f.Multi, f.Requesting("8"))}, "web@a1:200", ""},
		"a team's split": {f.Nodes("a1", "b1"), f.Objects{
			f.With(f.Policy("web", "a=100"), "spec: {overridable: true}"), (*v1alpha1.NamespacedSchedulePolicy)(f.With(f.Policy("web", "b=100"), f.In("default"))), f.Deployment("web", 2, f.Multi),
		}, "web@b1:2", ""},
		"a split": {f.Nodes("a1", "b1"), f.Objects{f.Policy("web", "a=20", "b=80"), f.Deployment("web", 5, f.Multi)}, "web@a1:1 web@b1:4", ""},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			result := run(t, input(t, tc.cluster, tc.manifests))
			if got := places(result); got != tc.want || result.Fits() != (tc.reason == "") {
				t.Errorf("got %q, want %q; Fits is %t", got, tc.want, result.Fits())
			}
			for _, pod := range result.Pods {
				if pod.Node == "" {
					f.Expect(t, strings.Join(pod.Reasons, "\n"), tc.reason)
				} else if pod.Reasons == nil || len(pod.Reasons) > 0 {
					t.Errorf("%s fits, and has the reasons %#v", pod.Name, pod.Reasons)
				}
			}
		})
	}
}

func TestAWorkloadThatStatesNoReplicasKeepsThoseThatRun(t *testing.T) {
	in := input(t, f.Objects{f.Node("a1"), f.Deployment("web", 3, f.Multi)}, f.Objects{f.Deployment("web", 1, f.Multi)})
	in.Manifests[0].StatesReplicas = false
	if got := places(run(t, in)); got != "web@a1:3" {
		t.Errorf("got %q", got)
	}
}

func TestAGangIsPlannedPodByPodUnderItsGates(t *testing.T) {
	gatetesting.SetFeatureGatesDuringTest(t, utilfeature.DefaultFeatureGate, gatetesting.FeatureOverrides{
		features.GenericWorkload: true, features.TopologyAwareWorkloadScheduling: true, features.DRAWorkloadResourceClaims: true,
	})
	in := input(t, f.Objects{f.Node("a1", f.Holding(2))}, f.Objects{f.Deployment("gang", 3, f.Multi, "spec: {schedulingGroup: {podGroupName: g}}")})
	if got := places(run(t, in)); got != "gang@a1:2 gang@none:1" {
		t.Errorf("got %q", got)
	}
}

func TestNotes(t *testing.T) {
	onto := f.Annotation(apis.AnnotationSpreadOnto, "a,b")
	labelled := func(label string) *v1.Namespace { return f.Namespace("default", f.Label(label, "enabled")) }
	for name, tc := range map[string]struct {
		manifests f.Objects
		want      string
	}{
		"a clean file":                {f.Objects{f.With(f.Deployment("web", 1, f.Multi, f.Annotation("example.com/a", "b")), onto)}, ""},
		"another scheduler":           {f.Objects{f.Pod("p", f.Multi, f.Stock)}, "planned as if schedulerName were berth: Pod/p"},
		"handed over by the webhook":  {f.Objects{labelled(apis.LabelSchedule), f.Pod("p", f.Multi, f.Stock)}, ""},
		"constrained by the webhook":  {f.Objects{labelled(apis.LabelConstrain), f.Pod("p", f.Multi, f.Stock)}, ""},
		"no scheduler":                {f.Objects{f.Pod("p", f.Multi, f.Stock, f.On("amd"))}, ""},
		"an unknown image":            {f.Objects{f.Pod("p", f.Unknown, f.Requesting("1000"))}, `the platforms of image "unknown" are unknown`},
		"a claim that is yet to come": {f.Objects{f.Pod("p", f.Multi, "spec: {volumes: [{name: v, persistentVolumeClaim: {claimName: c}}]}")}, "do not exist yet are left out: Pod/p"},
		"a gang":                      {f.Objects{f.Pod("p", f.Multi, "spec: {schedulingGroup: {podGroupName: g}}")}, "a PodGroup may place all or none: Pod/p"},
		"a node that states no room":  {f.Objects{&v1.Node{ObjectMeta: f.Node("a1").ObjectMeta}}, "room for everything"},
		"a DaemonSet's doomed pods":   {f.Objects{f.DaemonSet("d", f.ARM64Only)}, "makes pods for nodes that cannot run them"},
		"a DaemonSet with no node":    {f.Objects{f.DaemonSet("d", f.Multi, "spec: {nodeSelector: {a: b}}")}, "may use no node"},
		"a misspelt annotation":       {f.Objects{f.Pod("p", f.Multi, f.Annotation("berth.dev/spread-on", "a"))}, "Berth reads none of that name"},
		"a split DaemonSet":           {f.Objects{f.DaemonSet("d", f.Multi, onto)}, "a DaemonSet is never split"},
		"a split on a Job itself":     {f.Objects{f.With(f.Job("j", 1, f.Multi), onto)}, "it belongs on the pod template"},
		"a skip on the workload":      {f.Objects{f.With(f.Deployment("web", 1, f.Multi), f.Annotation(apis.AnnotationSkipPlatformCheck, "*"))}, "it belongs on the pod template"},
		"a key with no split":         {f.Objects{f.Pod("p", f.Multi, f.Annotation(apis.AnnotationSpreadKey, "rack"))}, "it needs berth.dev/spread-onto"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			notes := run(t, input(t, f.Objects{f.Node("amd"), f.ARMNode("arm")}, tc.manifests)).Notes
			if len(notes) != min(len(tc.want), 1) {
				t.Errorf("got the notes %q", notes)
			}
			f.Expect(t, strings.Join(notes, "\n"), tc.want)
		})
	}
}

func TestTooManyPodsAreRefused(t *testing.T) {
	_, err := Run(f.Context(t), input(t, f.Nodes("a1"), f.Objects{f.Deployment("web", maxPods, f.Multi), f.DaemonSet("d", f.Multi)}))
	f.Expect(t, fmt.Sprint(err), "web.yaml", "200001 pods, past the limit of 200000")
}

func TestTheManifestsSecretsComeBeforeTheClusters(t *testing.T) {
	secret := func(name string, kind v1.SecretType) *v1.Secret {
		return &v1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: name}, Type: kind}
	}
	w, err := newWorld(f.Cluster(), []manifest.Object{{Object: secret("pull", "file")}})
	f.Must(t, err)
	live := func(_ context.Context, _, name string) (*v1.Secret, error) { return secret(name, "cluster"), nil }
	for name, want := range map[string]v1.SecretType{"pull": "file", "other": "cluster"} {
		if got, err := w.secretsOver(live)(t.Context(), "default", name); err != nil || got.Type != want {
			t.Errorf("%s: got %v, %v", name, got, err)
		}
	}
	_, err = w.secretsOver(nil)(t.Context(), "shop", "pull")
	f.Expect(t, fmt.Sprint(err), "not found")
}

func TestPrint(t *testing.T) {
	var many []string
	for i := range 9 {
		many = append(many, fmt.Sprint("n", i))
	}
	for name, tc := range map[string]struct {
		cluster, manifests f.Objects
		want               []string
	}{
		"nothing": {f.Nodes("a1"), nil, []string{"The manifests make no pods."}},
		"a column for each node": {
			f.Nodes("a1", "b1"), f.Objects{f.Policy("web", "a=25", "b=75"), f.Deployment("web", 4, f.Multi), f.Job("arm", 2, f.ARM64Only)},
			[]string{
				"FIT   a1   b1\n", "Deployment/web   4/4   1    3\n", "Job/arm          0/2   .    .\n",
				"Job/arm in default has no node for 2 pods:\n  2 node(s) are linux/amd64", "(policy web): OnTarget", "4 of 6 pods fit.",
			},
		},
		"the fullest of many nodes": {
			f.Nodes(many...), f.Objects{f.DaemonSet("d", f.Multi), f.Job("j", 3, f.Multi, f.On("n7"))},
			[]string{"FIT   NODES\n", "n0 (1), n1 (1)", "4 more", "n7 (3)\n"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f.Expect(t, printed(run(t, input(t, tc.cluster, tc.manifests))), tc.want...)
		})
	}
}

func TestNotesOnRulesThatDoNothing(t *testing.T) {
	web := func(patches ...string) f.Objects { return f.Objects{f.Deployment("web", 1, f.Multi, patches...)} }
	for want, manifests := range map[string]f.Objects{
		`Deployment/web in default: its annotation has no effect, because SchedulePolicy "web" prevails`:        append(web(f.Annotation(apis.AnnotationSpreadOnto, "b")), f.Policy("web", "a=100")),
		`Deployment/web in default: SchedulePolicy "web" has no effect, because SchedulePolicy "pool" prevails`: append(web(f.Label("team", "x")), f.Policy("web", "a=100"), f.Pooling("a=100")),
		`Deployment/web in default: its pods lack the label team, so SchedulePolicy "pool" does not pool them`:  append(web(), f.Pooling("a=100")),
	} {
		f.Expect(t, strings.Join(run(t, input(t, f.Nodes("a1"), manifests)).Notes, "\n"), want)
	}
}
