package spread_test

import (
	"testing"

	"github.com/berth-scheduler/berth/pkg/internal/spread"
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
		want    spread.AbsentKey
		blames  bool
	}{
		"both are there":                    {f.Racked("a1"), []string{f.EvenAcrossRacks}, "", false},
		"one node is enough":                {append(f.Racked("b1"), f.Node("a1")), []string{f.EvenAcrossRacks}, "", false},
		"the weighted key":                  {f.Racked("a1"), []string{byRow}, "row", true},
		"the even one":                      {f.Nodes("a1"), []string{f.EvenAcrossRacks}, "rack", true},
		"which yields to the weights":       {f.Nodes("b1"), []string{f.EvenAcrossRacks}, "rack", false},
		"the weighted one first":            {f.Nodes("a1"), []string{f.EvenAcrossRacks, byRow}, "row", true},
		"only on nodes that it may not use": {append(f.Racked("b1"), f.Node("a1", f.Label("pool", "web"))), []string{f.EvenAcrossRacks, pool}, "rack", true},
		"a pool that is empty for now":      {f.Racked("a1"), []string{f.EvenAcrossRacks, pool}, "", false},
		"no nodes":                          {nil, []string{byRow}, "", false},
	} {
		counts := onlyCounts(t, tc.nodes, f.Running(f.Deployment("web", 1, f.Multi), "a1"), f.Objects{f.With(f.Policy("web", "a=100"), tc.patches...)})
		if counts.AbsentKey != tc.want || counts.BlamesKey() != tc.blames {
			t.Errorf("%s: got %q, %t", name, counts.AbsentKey, counts.BlamesKey())
		}
	}
}
