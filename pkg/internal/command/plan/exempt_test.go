package plan

import (
	"strings"
	"testing"

	"github.com/berth-scheduler/berth/pkg/apis"
	f "github.com/berth-scheduler/berth/pkg/internal/simulate/fixture"
)

func TestWhereTheWebhookNeverActs(t *testing.T) {
	elsewhere := f.Objects{f.With(f.Deployment("berth-webhook", 0, f.Multi), f.In("tools"))}
	for name, tc := range map[string]struct {
		namespace string
		installed f.Objects
		acts      bool
	}{
		"the system's":              {"kube-system", nil, false},
		"its own, by default":       {"berth-system", nil, false},
		"its own":                   {"tools", elsewhere, false},
		"the default, but not used": {"berth-system", elsewhere, true},
		"any other":                 {"shop", elsewhere, true},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			cluster := append(f.Objects{f.Node("amd"), f.ARMNode("arm")}, tc.installed...)
			manifests := f.Objects{f.With(f.DaemonSet("d", f.AMD64Only), f.In(tc.namespace)), f.With(f.Deployment("web", 1, f.AMD64Only, f.Stock), f.In(tc.namespace))}
			bare := run(t, input(t, cluster, manifests))
			labelled := run(t, input(t, append(cluster, f.Namespace(tc.namespace, f.Label(apis.LabelConstrain, "enabled"))), manifests))
			if labelled.Fits() != tc.acts {
				t.Errorf("with the label: %s", places(labelled))
			}
			if tc.acts {
				f.Expect(t, strings.Join(bare.Notes, "\n"), apis.LabelConstrain, "!never acts")
				return
			}
			for _, result := range []*Result{bare, labelled} {
				f.Expect(t, strings.Join(result.Notes, "\n"), "never acts in "+tc.namespace, "planned as if", "!"+apis.LabelConstrain)
			}
		})
	}
}
