package live

import (
	"testing"

	f "github.com/berth-scheduler/berth/pkg/internal/test/fixture"
)

func TestTheConfigurationIsReadWhereBerthIsInstalled(t *testing.T) {
	config, err := answers{
		"/apis/rbac.authorization.k8s.io/v1/clusterrolebindings/berth-scheduler": `{"subjects": [{"kind": "ServiceAccount", "namespace": "ops"}]}`,
		"/api/v1/namespaces/ops/configmaps/berth": `{"data": {"config.yaml":
			"{apiVersion: kubescheduler.config.k8s.io/v1, kind: KubeSchedulerConfiguration, profiles: [{schedulerName: ours}]}"}}`,
	}.reader(t).Config(t.Context())
	f.Must(t, err)
	if !config.Serves("ours") {
		t.Errorf("it read %s", config.Text)
	}
}
