package plan

import (
	"encoding/json"
	"slices"
	"testing"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-scheduler/berth/pkg/apis"
	"github.com/berth-scheduler/berth/pkg/internal/command/price"
	f "github.com/berth-scheduler/berth/pkg/internal/test/fixture"
)

func TestCost(t *testing.T) {
	// Each pod requests a quarter of a CPU, and so costs 0.01 in the zone a, and 0.0025 in b.
	prices, err := price.Parse([]byte(`[{nodeSelector: {topology.kubernetes.io/zone: a}, hourly: 0.16}, {nodeSelector: {topology.kubernetes.io/zone: b}, perCPUHour: 0.01}]`))
	f.Must(t, err)
	small := f.Requesting("250m")
	cluster := func(patches ...string) f.Objects {
		return slices.Concat(f.Nodes("a1", "b1", "c1"), f.Objects{f.Policy("web", "a=50", "b=50"), f.Pod("bystander", f.Multi, small, f.On("a1"))},
			f.Running(f.Deployment("web", 10, f.Multi, append(patches, small)...), slices.Repeat([]string{"a1", "b1"}, 5)...))
	}
	edited := f.Policy("web", "a=20", "b=80")
	const cheaper, nothing = `{"before":0.0625,"after":0.04,"change":-0.0225}`, `{"before":0,"after":0,"change":0}`
	for name, tc := range map[string]struct {
		cluster, manifests f.Objects
		want               string
		said               []string
	}{
		"an edit":           {cluster(), f.Objects{edited}, cheaper, []string{"COST OF 1 WORKLOAD", "0.0625   0.0400   -0.0225", "A month", "29.20", "only when nodes go", "!Left out"}},
		"with its workload": {cluster(), f.Objects{edited, f.Deployment("web", 10, f.Multi, small)}, cheaper, nil},
		"pods that stay":    {cluster(f.Annotation(apis.AnnotationRebalance, "never")), f.Objects{edited}, `{"before":0.0625,"after":0.0625,"change":0}`, []string{"!+"}},
		"more replicas":     {cluster(), f.Objects{f.Deployment("web", 12, f.Multi, small)}, `{"before":0.0625,"after":0.075,"change":0.0125}`, []string{"+0.0125"}},
		"another's policy":  {cluster(), f.Objects{f.Policy("db", "a=100")}, nothing, []string{"change no cost"}},
		"to no price":       {cluster(), f.Objects{f.Policy("web", "a=50", "c=50")}, nothing, []string{"!BEFORE", "!change no cost", "no price: default/Deployment/web", "Nodes with no price: c1"}},
		"pods that do not fit": {
			cluster(), f.Objects{f.Deployment("web", 10, f.Multi, f.Requesting("9"))}, nothing, []string{"!BEFORE", "Left out of the cost", "!Nodes with no price"},
		},
		"a node of no size": {f.Objects{f.With(&v1.Node{}, "metadata: {name: x, labels: {topology.kubernetes.io/zone: a}}")}, f.Objects{f.Deployment("web", 1, f.Multi, small)}, nothing, []string{"Nodes with no price: x"}},
	} {
		t.Run(name, func(t *testing.T) {
			in := input(t, tc.cluster, tc.manifests)
			in.Prices = prices
			result := run(t, in)
			if got, err := json.Marshal(result.Cost.Hourly); err != nil || string(got) != tc.want {
				t.Errorf("got %s, want %s: %v", got, tc.want, err)
			}
			f.Expect(t, printed(result), tc.said...)
		})
	}
}
