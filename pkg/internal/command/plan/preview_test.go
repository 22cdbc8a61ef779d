package plan

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/berth-scheduler/berth/pkg/apis"
	"github.com/berth-scheduler/berth/pkg/internal/command/live"
	"github.com/berth-scheduler/berth/pkg/internal/configfile"
	"github.com/berth-scheduler/berth/pkg/internal/spread"
	f "github.com/berth-scheduler/berth/pkg/internal/test/fixture"
)

func TestPreview(t *testing.T) {
	const off = "; Deployment/web in default: it would stay off target: "
	even := func(patches ...string) f.Objects {
		return f.Running(f.Deployment("web", 10, f.Multi, patches...), slices.Repeat([]string{"a1", "b1"}, 5)...)
	}
	nodes, before, edited := f.Racked("a1", "a2", "b1", "b2"), f.Objects{f.Policy("web", "a=50", "b=50")}, f.Policy("web", "a=20", "b=80")
	fallback, narrowed := f.With(edited.DeepCopy(), "metadata: {name: x, uid: x}"), f.With(f.Policy("other", "a=50", "b=50"), "metadata: {name: web}")
	for name, tc := range map[string]struct {
		cluster, manifests f.Objects
		want               string
	}{
		"an edit":             {slices.Concat(nodes, before, even()), f.Objects{edited}, "[{a 2 2} {b 8 8}] 3 running pods would move; the counts now are a 5, b 5"},
		"a first policy":      {slices.Concat(nodes, even()), f.Objects{edited}, "[{a 2 2} {b 8 8}] 3 running pods would move; the counts now are a 5, b 5"},
		"no change":           {slices.Concat(nodes, before, even()), before, "[{a 5 5} {b 5 5}] 0 running pods would move; the counts now are a 5, b 5"},
		"room for one":        {slices.Concat(f.Objects{f.Node("a1"), f.Node("b1", f.Holding(6))}, even()), f.Objects{edited}, "[{a 4 2} {b 6 8}] 1 running pod would move; the counts now are a 5, b 5" + off + "no node of a domain that is short can take a pod; see berth explain"},
		"pods that opt out":   {slices.Concat(nodes, even(f.Annotation(apis.AnnotationRebalance, "never"))), f.Objects{edited}, "[{a 5 2} {b 5 8}] 0 running pods would move; the counts now are a 5, b 5" + off + "pod web-0 is marked berth.dev/rebalance: never"},
		"the mode Never":      {slices.Concat(nodes, even()), f.Objects{f.With(edited.DeepCopy(), "spec: {rebalance: {mode: Never}}")}, "[{a 5 2} {b 5 8}] 0 running pods would move; the counts now are a 5, b 5" + off + "rebalancing is off: the policy's rebalance.mode is not Automatic"},
		"a second key":        {slices.Concat(nodes, even()), f.Objects{f.With(f.Policy("web", "a=50", "b=50"), f.EvenAcrossRacks)}, "[{a 5 5} {b 5 5}] 5 running pods would move; the counts now are a 5, b 5"},
		"with its workload":   {slices.Concat(nodes, before, even()), f.Objects{edited, f.Deployment("web", 10, f.Multi)}, "[{a 2 2} {b 8 8}] 3 running pods would move; the counts now are a 5, b 5"},
		"scaling is no move":  {slices.Concat(nodes, before, even()), f.Objects{f.Deployment("web", 4, f.Multi)}, "[{a 2 2} {b 2 2}] 0 running pods would move; the counts now are a 5, b 5"},
		"another policy's":    {slices.Concat(nodes, before, even()), f.Objects{f.Policy("db", "a=100")}, `SchedulePolicy "db" selects no pod that Berth schedules`},
		"another scheduler's": {slices.Concat(nodes, even(f.Stock)), f.Objects{edited}, `SchedulePolicy "web" selects no pod that Berth schedules`},
		"a misspelt domain":   {slices.Concat(nodes, before, even()), f.Objects{f.Policy("web", "a=50", "bb=50")}, "[{a 5 5} {bb 0 5}] 0 running pods would move; the counts now are a 5, (elsewhere) 5" + off + "no node of a domain that is short can take a pod; see berth explain"},
		"other nodes of the same domains": {
			slices.Concat(nodes, before, even()), f.Objects{f.With(f.Policy("web", "a=50", "b=50"), fmt.Sprintf("spec: {nodeSelector: {matchLabels: {%s: '2'}}}", f.Rack))},
			"[{a 5 5} {b 5 5}] 10 running pods would move; the counts now are (elsewhere) 10",
		},
		"the mode Observe": {
			slices.Concat(nodes, even()), f.Objects{f.With(edited.DeepCopy(), "spec: {rebalance: {mode: Observe}}")},
			`[{a 5 2} {b 5 8}] 0 running pods would move; the counts now are a 5, b 5` + off + "pod web-0 would be moved now, but the policy's rebalance.mode is Observe",
		},
		"a policy that loses": {slices.Concat(nodes, before, even()), f.Objects{fallback}, `Deployment/web in default: SchedulePolicy "x" has no effect, because SchedulePolicy "web" prevails`},
		"pods fall to another policy": {
			slices.Concat(nodes, before, f.Objects{fallback}, even()), f.Objects{narrowed},
			`[{a 2 2} {b 8 8}] 3 running pods would move; the counts now are a 5, b 5; SchedulePolicy "web" selects no pod that Berth schedules`,
		},
		"pods fall to their annotation": {
			slices.Concat(nodes, before, even(f.Annotation(apis.AnnotationSpreadOnto, "a=20,b=80"))), f.Objects{f.With(f.Policy("web", "a=50", "b=50"), "spec: {overridable: true}")},
			`[{a 2 2} {b 8 8}] 3 running pods would move; the counts now are a 5, b 5; Deployment/web in default: SchedulePolicy "web" has no effect, because annotation berth.dev/spread-onto prevails`,
		},
		"pods of the files fall to no rule": {
			slices.Concat(nodes, before, even()), f.Objects{narrowed, f.Deployment("web", 10, f.Multi)},
			`Deployment/web in default: it would no longer be split, and its pods would stay where they are; SchedulePolicy "web" selects no pod that Berth schedules`,
		},
		"pods fall to no rule": {
			slices.Concat(nodes, before, even()), f.Objects{narrowed},
			`Deployment/web in default: it would no longer be split, and its pods would stay where they are; SchedulePolicy "web" selects no pod that Berth schedules`,
		},
	} {
		result := run(t, input(t, tc.cluster, tc.manifests))
		var said []string
		for _, split := range result.Splits {
			said = append(said, fmt.Sprint(split.Domains, " ", split.Change))
		}
		got := strings.Join(append(said, result.Notes...), "; ")
		if got != tc.want {
			t.Errorf("%s: got %q, want %q", name, got, tc.want)
		}
	}
}

func TestPreviewPromisesNoMoveThatNeverComes(t *testing.T) {
	const surges = "spec: {strategy: {type: RollingUpdate, rollingUpdate: {maxSurge: 1, maxUnavailable: 0}}}"
	const recreate = "spec: {strategy: {type: Recreate, rollingUpdate: null}}"
	web := func(replicas int32, patches ...string) *appsv1.Deployment {
		return f.Deployment("web", replicas, f.Multi, patches...)
	}
	running := func(d *appsv1.Deployment, more ...runtime.Object) f.Objects {
		return slices.Concat(f.Nodes("a1", "b1"), f.Running(d, slices.Repeat([]string{"a1"}, int(*d.Spec.Replicas))...), more)
	}
	budget := func(patch string) runtime.Object {
		return f.With(&policyv1.PodDisruptionBudget{}, "{metadata: {name: pdb, namespace: default}, spec: {selector: {}}}", patch)
	}
	stateful := append(f.Nodes("a1", "b1"), f.StatefulSet("web", 2, f.Multi))
	for i := range 2 {
		stateful = append(stateful, f.With(f.Replica(web(2), i, f.On("a1")), f.OwnedBy("apps/v1", "StatefulSet", "web")))
	}
	scheduler := f.With(f.Deployment(spread.SchedulerDeployment, 0, f.Multi), f.In(live.InstallNamespace), f.Annotation(apis.AnnotationHoldMoves, "2999-01-01T00:00:00Z"))
	toB := f.Policy("web", "b=100")
	for name, tc := range map[string]struct {
		cluster, manifests f.Objects
		moves              int
		note               string
	}{
		"one replica that surges":   {running(f.With(web(1), surges)), nil, 1, ""},
		"one Recreate replica":      {running(f.With(web(1), recreate)), nil, 0, "last available pod"},
		"the same, in the files":    {running(f.With(web(1), recreate)), f.Objects{f.With(web(1), recreate)}, 0, "last available pod"},
		"two Recreate replicas":     {running(f.With(web(2), recreate)), nil, 2, ""},
		"system-critical pods":      {running(web(2, "spec: {priority: 2000000000}")), nil, 0, "system-critical"},
		"a cordoned node":           {running(web(2), f.Node("a1", "spec: {unschedulable: true}")), nil, 0, "on the cordoned node a1"},
		"an unknown image":          {running(f.With(f.Deployment("web", 2, "127.0.0.1:1/web"), recreate), f.Node("b1", f.Label(v1.LabelArchStable, "arm64"))), nil, 0, "127.0.0.1:1/web"},
		"a budget that says never":  {running(web(2), budget("spec: {maxUnavailable: 0}")), nil, 0, "PodDisruptionBudget pdb"},
		"a budget a surge opens":    {running(f.With(web(1), surges), budget("status: {expectedPods: 1, currentHealthy: 1, desiredHealthy: 1}")), nil, 1, ""},
		"pods that are starting":    {running(f.With(web(2), recreate), f.Replica(web(2), 1, f.On("a1"), "status: {phase: Pending}")), nil, 0, "pod web-1 is not available"},
		"a preferred platform":      {append(running(web(2)), f.Node("a2", f.Label(v1.LabelArchStable, "arm64"))), f.Objects{f.With(f.Policy("web", "a=100"), "spec: {preferredPlatforms: [{platform: linux/arm64, weight: 100}]}")}, 2, ""},
		"a hold":                    {running(web(2), scheduler), nil, 2, "no pod would move yet: rebalancing is off since berth undo-moves"},
		"a StatefulSet":             {stateful, nil, 0, "it would stay off target"},
		"one that the policy opens": {stateful, f.Objects{f.With(toB.DeepCopy(), "spec: {rebalance: {statefulSets: true}}")}, 2, ""},
	} {
		result := run(t, input(t, tc.cluster, append(f.Objects{toB}, tc.manifests...)))
		notes := strings.Join(result.Notes, "\n")
		if len(result.Splits) != 1 || result.Splits[0].Moves != tc.moves || !strings.Contains(notes, tc.note) || (tc.note == "" && notes != "") {
			t.Errorf("%s: got %v and the notes %q", name, result.Splits, notes)
		}
	}
}

func TestPreviewWarnsOfABadAnnotationThatAPolicyHid(t *testing.T) {
	web := f.Running(f.Deployment("web", 2, f.Multi, f.Annotation(apis.AnnotationSpreadOnto, "a=x")), "a1", "b1")
	cluster := slices.Concat(f.Nodes("a1", "b1"), f.Objects{f.Policy("web", "a=50", "b=50")}, web)
	result := run(t, input(t, cluster, f.Objects{f.With(f.Policy("other", "a=100"), "metadata: {name: web}")}))
	f.Expect(t, strings.Join(result.Notes, "\n"), "Deployment/web in default: its new pods would stay Pending: annotation berth.dev/spread-onto is invalid")
}

func TestWorkloadsWithOneFaultShareANote(t *testing.T) {
	cluster := f.Nodes("a1")
	for i := range 7 {
		cluster = append(cluster, f.Running(f.Deployment(fmt.Sprint("web", i), 1, f.Multi), "a1")...)
	}
	notes := run(t, input(t, cluster, f.Objects{f.Pooling("a=100")})).Notes
	if len(notes) != 1 {
		t.Fatalf("got the notes %q", notes)
	}
	f.Expect(t, notes[0], "Deployment/web0 in default, ", "Deployment/web4 in default and 2 more: its pods lack the label team")
}

func TestPreviewWithRebalancingOff(t *testing.T) {
	in := input(t, slices.Concat(f.Nodes("a1", "b1"), f.Running(f.Deployment("web", 2, f.Multi), "a1", "a1")), f.Objects{f.Policy("web", "a=50", "b=50")})
	var err error
	in.Config, err = configfile.Parse([]byte(`{apiVersion: kubescheduler.config.k8s.io/v1, kind: KubeSchedulerConfiguration, profiles: [{pluginConfig: [
  {name: ImagePlatform, args: {allowedRegistries: ["127.0.0.1:1"]}}, {name: WeightedSpread, args: {rebalance: {enabled: false}}}]}]}`))
	f.Must(t, err)
	result := run(t, in)
	if result.MovesPods() {
		t.Errorf("got %v", result.Splits[0].Change)
	}
	f.Expect(t, strings.Join(result.Notes, "\n"), "rebalancing is off")
}
