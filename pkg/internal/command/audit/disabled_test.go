package audit

import (
	"testing"

	schedconfig "k8s.io/kubernetes/pkg/scheduler/apis/config"

	"github.com/berth-scheduler/berth/pkg/internal/image/registry"
	"github.com/berth-scheduler/berth/pkg/internal/simulate"
	f "github.com/berth-scheduler/berth/pkg/internal/test/fixture"
)

func TestNothingIsOKWhereImagePlatformDoesNotFilter(t *testing.T) {
	config, cluster := f.Config(t), f.Cluster(mixed, f.Objects{f.Deployment("web", 1, f.AMD64Only)})
	config.Profiles[0].Plugins.Filter.Disabled = []schedconfig.Plugin{{Name: "ImagePlatform"}}
	sim, err := simulate.Open(f.Context(t), cluster, config, registry.Options{})
	f.Must(t, err)
	result, err := Run(f.Context(t), sim, cluster, "tools", nil, f.NoProgress)
	f.Must(t, err)
	f.Expect(t, result.Workloads[0].Finding, "ImagePlatform is disabled")
}
