package spread_test

import (
	"strings"
	"testing"

	v1 "k8s.io/api/core/v1"

	f "github.com/berth-scheduler/berth/pkg/internal/test/fixture"
)

func TestAbsentKeys(t *testing.T) {
	const (
		byRow = "spec: {spreadConstraints: {topologyKey: row}}"
		pool  = "spec: {nodeSelector: {matchLabels: {pool: web}}}"
	)
	for name, tc := range map[string]struct {
		nodes   f.Objects
		patches []string
		want    string
		blames  bool
	}{
		"both are there":                    {f.Racked("a1"), []string{f.EvenAcrossRacks}, "", false},
		"one node is enough":                {append(f.Racked("b1"), f.Node("a1")), []string{f.EvenAcrossRacks}, "", false},
		"the weighted key":                  {f.Racked("a1"), []string{byRow}, "row", true},
		"the even one":                      {f.Nodes("a1"), []string{f.EvenAcrossRacks}, "rack", true},
		"which yields to the weights":       {f.Nodes("b1"), []string{f.EvenAcrossRacks}, "rack", false},
		"the weighted one first":            {f.Nodes("a1"), []string{f.EvenAcrossRacks, byRow}, "row", true},
		"only on nodes that it may not use": {append(f.Racked("b1"), f.Node("a1", f.Label("pool", "web"))), []string{f.EvenAcrossRacks, pool}, "rack", true},
		"a pool that is empty for now":      {f.Racked("a1"), []string{f.EvenAcrossRacks, pool}, v1.LabelTopologyZone, false},
		"no nodes":                          {nil, []string{byRow}, "", false},
	} {
		counts := onlyCounts(t, tc.nodes, f.Running(f.Deployment("web", 1, f.Multi), "a1"), f.Objects{f.With(f.Policy("web", "a=100"), tc.patches...)})
		if got := counts.LabelFault; got.Key != tc.want || counts.BlamesLabels() != tc.blames {
			t.Errorf("%s: got %+v, %t", name, got, counts.BlamesLabels())
		}
	}
}

func TestAFaultNamesTheLabelsThatNodesHave(t *testing.T) {
	const gkeSpot, advice = "cloud.google.com/gke-spot", "the key berth.dev/capacity-type is spot or on-demand on any cloud"
	gke := f.Objects{f.Node("a1", f.Label(gkeSpot, "true")), f.Node("b1")}
	for name, tc := range map[string]struct {
		nodes     f.Objects
		key, list string
		want      string
	}{
		"another cloud's key":       {gke, "karpenter.sh/capacity-type", "spot=70 on-demand=30", "; the nodes have " + gkeSpot + "=true; " + advice},
		"a misspelt key":            {gke, "topology.kubernetes.io/zoen", "", "; the nodes have topology.kubernetes.io/zone=a, b"},
		"another key has the value": {gke, "row", "a=100", "; the nodes have topology.kubernetes.io/zone=a, b"},
		"no key is like it":         {gke, "row", "", "; correct the key, or label the nodes"},
		"a value at 0 %":            {gke, v1.LabelTopologyZone, "a=100 c=0", "with the value c; the nodes have topology.kubernetes.io/zone=a, b"},
		"an unknown provider": {
			f.Objects{f.Node("a1"), f.Node("b1", f.Label("lifecycle", "Spot"))}, "berth.dev/capacity-type", "spot=30 on-demand=70",
			"the value spot; the nodes have berth.dev/capacity-type=on-demand and lifecycle=Spot",
		},
		"equal shares by a label of spot nodes": {gke, gkeSpot, "", "split nothing; " + advice},
		"or by one of some others":              {append(f.Racked("a1"), f.Node("b1")), f.Rack, "", `list that value and "*"`},
		"but not beside a tainted node":         {append(f.Racked("a1"), f.Node("b1", f.Tainted(v1.TaintEffectNoSchedule))), f.Rack, "", ""},
		"nor in a single zone":                  {f.Nodes("a1", "a2"), v1.LabelTopologyZone, "", ""},
	} {
		policy := f.With(f.Policy("web", strings.Fields(tc.list)...), "spec: {spreadConstraints: {topologyKey: "+tc.key+"}}")
		counts := onlyCounts(t, tc.nodes, f.Running(f.Deployment("web", 1, f.Multi), "a1"), f.Objects{policy})
		if got := counts.LabelFault.Message(); counts.BlamesLabels() != (tc.want != "") || !strings.HasSuffix(got, tc.want) {
			t.Errorf("%s: %t, %s", name, counts.BlamesLabels(), got)
		}
	}
}
