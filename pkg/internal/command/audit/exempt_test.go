package audit

import (
	"testing"

	"github.com/berth-scheduler/berth/pkg/apis"
	f "github.com/berth-scheduler/berth/pkg/internal/test/fixture"
)

func TestALabelGuardsNothingWhereTheWebhookNeverActs(t *testing.T) {
	const atRisk = "could land on linux/arm64"
	for namespace, finding := range map[string]string{"kube-system": atRisk, "tools": atRisk, "shop": "ok"} {
		for _, label := range []string{apis.LabelConstrain, apis.LabelSchedule, apis.LabelAutoscale} {
			_, text := run(t, nil, mixed, f.Objects{
				f.With(f.Deployment("berth-webhook", 0, f.Multi), f.In("shop")),
				f.Namespace(namespace, f.Label(label, "enabled")), f.With(f.Deployment("web", 1, f.AMD64Only, f.Stock), f.In(namespace)),
			})
			f.Expect(t, text, namespace+" Deployment/web 0 yes no "+finding)
		}
	}
}
