package plan

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/berth-scheduler/berth/pkg/internal/command/manifest"
	f "github.com/berth-scheduler/berth/pkg/internal/test/fixture"
)

const (
	rollout  = "apiVersion: argoproj.io/v1alpha1, kind: Rollout"
	cloneSet = "apiVersion: apps.kruise.io/v1alpha1, kind: CloneSet"
	custom   = "apiVersion: example.com/v1, kind: App"
)

// document returns an object named web.
func document(typeMeta, spec string) string {
	return fmt.Sprintf("---\n{%s, metadata: {name: web}, spec: {%s}}\n", typeMeta, spec)
}

func template(container string) string {
	return fmt.Sprintf("template: {metadata: {labels: {app: web}}, spec: {schedulerName: berth, containers: [{%s}]}}", container)
}

// planText plans a file's text, and returns the reader's notes with the plan's.
func planText(t *testing.T, cluster f.Objects, text string) (*Result, error) {
	t.Helper()
	reader, in := &manifest.Reader{Stdin: strings.NewReader(text), Namespace: "default"}, input(t, cluster, nil)
	manifests, err := reader.Read("-")
	if err != nil {
		return nil, err
	}
	in.Manifests, in.PassedOver = manifests, reader.PassedOver
	result, err := Run(f.Context(t), in)
	if err == nil {
		result.Notes = slices.Concat(reader.Notes, result.Notes)
	}
	return result, err
}

func TestAnyKindWithAPodTemplateIsPlanned(t *testing.T) {
	large := template("name: a, image: multi, resources: {requests: {cpu: 2}}")
	three, a1 := "replicas: 3, "+large, f.Nodes("a1")
	lender := document("apiVersion: apps/v1, kind: Deployment", "replicas: 1, selector: {matchLabels: {app: web}}, "+large)
	borrowing := func(scaleDown string) string {
		return document(rollout, "replicas: 2, workloadRef: {apiVersion: apps/v1, kind: Deployment, name: web, scaleDown: "+scaleDown+"}")
	}
	deployed := append(f.Running(f.Deployment("web", 2, f.Multi, f.Requesting("2")), "a1", "a1"), a1...)
	rolledOut := slices.Clone(deployed[1:])
	rolledOut[0] = f.With(f.ReplicaSet("web", 2, f.Multi), f.OwnedBy("argoproj.io/v1alpha1", "Rollout", "web"))
	cloned := append(f.Objects{f.Pod("web-x", f.Multi, f.On("a1"), f.Requesting("3"), f.OwnedBy("apps.kruise.io/v1alpha1", "CloneSet", "web"))}, a1...)
	for name, tc := range map[string]struct {
		cluster          f.Objects
		text, want, note string
	}{
		"a ReplicationController": {a1, document("apiVersion: v1, kind: ReplicationController", "selector: {app: web}, "+three), "web@a1:2 web@none:1", ""},
		"a Rollout":               {a1, document(rollout, "strategy: {canary: {}}, "+three), "web@a1:2 web@none:1", ""},
		"a CloneSet":              {a1, document(cloneSet, three), "web@a1:2 web@none:1", ""},
		"an unknown kind":         {a1, document(custom, three), "web@a1:2 web@none:1", ""},
		"a built-in kind's name":  {a1, document("apiVersion: apps.kruise.io/v1beta1, kind: StatefulSet", three), "web@a1:2 web@none:1", ""},
		"two kinds of one name":   {a1, document(cloneSet, three) + document(custom, three), "web@a1:2 web@none:4", ""},
		"parallelism":             {a1, document(custom, "parallelism: 3, "+large), "web@a1:2 web@none:1", ""},
		"a pod on every node":     {f.Nodes("a1", "b1"), document("apiVersion: apps.kruise.io/v1alpha1, kind: BroadcastJob", "parallelism: 50%, "+large), "web@a1:1 web@b1:1", ""},
		"the wrong platform":      {a1, document(rollout, template("name: a, image: arm64-only")), "web@none:1", ""},
		"a split":                 {append(f.Nodes("a1", "b1"), f.Policy("web", "a=20", "b=80")), document(rollout, "replicas: 5, "+template("name: a, image: multi")), "web@a1:1 web@b1:4", ""},
		"claim templates": {
			a1, document(cloneSet, "volumeClaimTemplates: [{metadata: {name: v}}], "+template("name: a, image: multi, volumeMounts: [{name: v, mountPath: /v}]")), "web@a1:1", "do not exist yet",
		},
		"no replicas and no name": {a1, document("apiVersion: serving.knative.dev/v1, kind: Service", template("image: multi")), "web@a1:1", "states no spec.replicas"},
		"no image":                {a1, document(custom, "replicas: 1, "+template("name: a")), "web@a1:1", "its platforms are not checked"},
		"an incomplete template":  {a1, document(custom, "replicas: 1, "+template("image: multi, volumeMounts: [{name: v, mountPath: /v}]")), "web@a1:1", "unless its controller mends this"},
		"a misspelt field":        {a1, document(rollout, template("name: a, image: multi, resorces: {}")), "web@a1:1", `containers[0].resorces" is left out`},

		"a running Rollout is replaced, and keeps its replicas": {rolledOut, document(rollout, large), "web@a1:2", ""},
		"a running CloneSet is replaced":                        {cloned, document(cloneSet, "replicas: 2, "+large), "web@a1:2", ""},
		"another kind's pods stay":                              {cloned, document(custom, three), "web@none:3", ""},

		"a template from the input":     {a1, borrowing("never") + lender, "web@a1:2 web@none:1", ""},
		"a template from the cluster":   {deployed, borrowing("never"), "web@none:2", ""},
		"its lender is scaled down":     {a1, lender + borrowing("progressively"), "web@a1:2", "Deployment/web is planned with no pods"},
		"a running lender is taken off": {deployed, borrowing("onsuccess"), "web@a1:2", "Deployment/web is planned with no pods"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			result, err := planText(t, tc.cluster, tc.text)
			f.Must(t, err)
			if got := places(result); got != tc.want || len(result.Notes) != min(len(tc.note), 1) {
				t.Errorf("got %q, want %q; the notes are %q", got, tc.want, result.Notes)
			}
			f.Expect(t, strings.Join(result.Notes, "\n"), tc.note)
		})
	}
}

func TestBadTemplatedWorkloadsAreRefused(t *testing.T) {
	for text, want := range map[string]string{
		document(rollout, "workloadRef: {kind: Deployment, name: gone}"):             "(Rollout/web): spec.workloadRef: Deployment/gone is no Deployment or ReplicaSet of the input or the cluster",
		document("apiVersion: v1, kind: ReplicationController", "replcas: 2"):        `unknown field "spec.replcas"`,
		document(rollout, "replicas: 2"):                                             "spec.template.spec.containers: Required",
		document(cloneSet, template("name: a")):                                      "containers[0].image: Required",
		document(custom, "replicas: -1, "+template("image: multi")):                  "spec.replicas: Invalid value: -1",
		document(custom, "replicas: many, "+template("image: multi")):                "spec.replicas: want int32",
		document(custom, "replicas: 200001, "+template("image: multi")):              "past the limit of 200000",
		document(custom, template("image: multi, resources: {requests: {cpu: -1}}")): "resources.requests[cpu]: Invalid value",
	} {
		_, err := planText(t, f.Nodes("a1"), text)
		f.Expect(t, fmt.Sprint(err), want)
	}
}

func TestWhatIsPassedOverIsNamed(t *testing.T) {
	const nova = "---\n{apiVersion: v1, kind: %s, metadata: {name: x, annotations: {nova.elotl.co/spread-onto: a}}}\n"
	text := fmt.Sprintf(nova+nova, "ConfigMap", "Secret") + document("apiVersion: v1, kind: ConfigMap", "") +
		document("apiVersion: policy.elotl.co/v1alpha1, kind: SchedulePolicy", "") + document(custom, "template: text")
	result, err := planText(t, f.Nodes("a1"), text)
	f.Must(t, err)
	f.Expect(t, strings.Join(result.Notes, "\n"), "ConfigMap/x: annotation nova.elotl.co/spread-onto has no effect", "Secret/x: annotation nova.elotl.co/spread-onto has no effect",
		"passed over", "App.example.com (1), ConfigMap (2), SchedulePolicy.policy.elotl.co (1)", "!Secret (")
}
