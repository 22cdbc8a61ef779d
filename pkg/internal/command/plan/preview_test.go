package plan

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/berth-scheduler/berth/pkg/apis"
	"github.com/berth-scheduler/berth/pkg/internal/configfile"
	f "github.com/berth-scheduler/berth/pkg/internal/test/fixture"
)

func TestPreview(t *testing.T) {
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
		"room for one":        {slices.Concat(f.Objects{f.Node("a1"), f.Node("b1", f.Holding(6))}, even()), f.Objects{edited}, "[{a 4 2} {b 6 8}] 1 running pod would move; the counts now are a 5, b 5"},
		"pods that opt out":   {slices.Concat(nodes, even(f.Annotation(apis.AnnotationRebalance, "never"))), f.Objects{edited}, "[{a 5 2} {b 5 8}] 0 running pods would move; the counts now are a 5, b 5"},
		"the mode Never":      {slices.Concat(nodes, even()), f.Objects{f.With(edited.DeepCopy(), "spec: {rebalance: {mode: Never}}")}, "[{a 5 2} {b 5 8}] 0 running pods would move; the counts now are a 5, b 5"},
		"a second key":        {slices.Concat(nodes, even()), f.Objects{f.With(f.Policy("web", "a=50", "b=50"), f.EvenAcrossRacks)}, "[{a 5 5} {b 5 5}] 5 running pods would move; the counts now are a 5, b 5"},
		"with its workload":   {slices.Concat(nodes, before, even()), f.Objects{edited, f.Deployment("web", 10, f.Multi)}, "[{a 2 2} {b 8 8}] 3 running pods would move; the counts now are a 5, b 5"},
		"scaling is no move":  {slices.Concat(nodes, before, even()), f.Objects{f.Deployment("web", 4, f.Multi)}, "[{a 2 2} {b 2 2}] 0 running pods would move; the counts now are a 5, b 5"},
		"another policy's":    {slices.Concat(nodes, before, even()), f.Objects{f.Policy("db", "a=100")}, `SchedulePolicy "db" selects no pod that Berth schedules`},
		"another scheduler's": {slices.Concat(nodes, even(f.Stock)), f.Objects{edited}, `SchedulePolicy "web" selects no pod that Berth schedules`},
		"a misspelt domain":   {slices.Concat(nodes, before, even()), f.Objects{f.Policy("web", "a=50", "bb=50")}, "[{a 5 5} {bb 0 5}] 0 running pods would move; the counts now are a 5, (elsewhere) 5"},
		"other nodes of the same domains": {
			slices.Concat(nodes, before, even()), f.Objects{f.With(f.Policy("web", "a=50", "b=50"), fmt.Sprintf("spec: {nodeSelector: {matchLabels: {%s: '2'}}}", f.Rack))},
			"[{a 5 5} {b 5 5}] 10 running pods would move; the counts now are (elsewhere) 10",
		},
		"the mode Observe": {
			slices.Concat(nodes, even()), f.Objects{f.With(edited.DeepCopy(), "spec: {rebalance: {mode: Observe}}")},
			`[{a 5 2} {b 5 8}] 0 running pods would move; the counts now are a 5, b 5; SchedulePolicy "web" has the mode Observe, so it would move no pod`,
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
