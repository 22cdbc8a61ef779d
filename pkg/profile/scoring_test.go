package profile

import (
	"strings"
	"testing"

	configv1 "k8s.io/kube-scheduler/config/v1"
	"sigs.k8s.io/yaml"

	"github.com/berth-scheduler/berth/pkg/internal/plugins/weightedspread"
)

func TestKeepScoring(t *testing.T) {
	for text, want := range map[string]struct {
		preScore, score int
		warning         string
	}{
		`{}`: {},
		`score: {disabled: [{name: ImageLocality}]}`:                              {},
		`score: {disabled: [{name: "*"}]}`:                                        {0, 1, "at score, but WeightedSpread stays"},
		`preScore: {disabled: [{name: "*"}]}`:                                     {1, 0, "at preScore, but WeightedSpread stays"},
		`{preScore: {disabled: [{name: "*"}]}, score: {disabled: [{name: "*"}]}}`: {1, 1, "at score, but WeightedSpread stays"},
		`score: {disabled: [{name: "*"}], enabled: [{name: WeightedSpread}]}`:     {0, 1, ""},
		`score: {disabled: [{name: "*"}, {name: WeightedSpread}]}`:                {0, 0, "will not keep to their splits"},
	} {
		plugins := &configv1.Plugins{}
		if err := yaml.UnmarshalStrict([]byte(text), plugins); err != nil {
			t.Fatal(err)
		}
		warning := keepScoring(plugins)
		if index(plugins.PreScore.Enabled, weightedspread.Name)+1 != want.preScore || index(plugins.Score.Enabled, weightedspread.Name)+1 != want.score ||
			!strings.Contains(warning, want.warning) || (warning == "") != (want.warning == "") {
			t.Errorf("%s: got %q, with %v and %v", text, warning, plugins.PreScore, plugins.Score)
		}
	}
}
