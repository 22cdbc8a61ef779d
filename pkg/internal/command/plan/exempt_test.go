package plan

import (
	"strings"
	"testing"

	"github.com/berth-scheduler/berth/pkg/apis"
	f "github.com/berth-scheduler/berth/pkg/internal/test/fixture"
)

func TestWhereTheWebhookNeverActs(t *testing.T) {
	for name, tc := range map[string]struct {
		namespace, own string
		acts           bool
	}{
		"the system's":              {"kube-system", "", false},
		"its own, by default":       {"berth-system", "", false},
		"its own":                   {"tools", "tools", false},
		"the default, but not used": {"berth-system", "tools", true},
		"any other":                 {"shop", "tools", true},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			cluster := f.Objects{f.Node("amd"), f.ARMNode("arm"), f.With(f.Deployment("berth-webhook", 0, f.Multi), f.In("shop"))}
			manifests := f.Objects{f.With(f.DaemonSet("d", f.AMD64Only), f.In(tc.namespace)), f.With(f.Deployment("web", 1, f.AMD64Only, f.Stock), f.In(tc.namespace))}
			planOn := func(cluster f.Objects) *Result {
				in := input(t, cluster, manifests)
				in.BerthNamespace = tc.own
				return run(t, in)
			}
			bare, labelled := planOn(cluster), planOn(append(cluster, f.Namespace(tc.namespace, f.Label(apis.LabelConstrain, "enabled"))))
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
