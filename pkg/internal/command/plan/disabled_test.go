package plan

import (
	"testing"

	schedconfig "k8s.io/kubernetes/pkg/scheduler/apis/config"

	"github.com/berth-scheduler/berth/pkg/apis"
	f "github.com/berth-scheduler/berth/pkg/internal/test/fixture"
)

func TestNothingIsConstrainedWhereImagePlatformDoesNotFilter(t *testing.T) {
	cluster := f.Objects{f.Node("amd"), f.ARMNode("arm"), f.Namespace("default", f.Label(apis.LabelConstrain, "enabled"))}
	in := input(t, cluster, f.Objects{f.DaemonSet("d", f.AMD64Only)})
	in.Config.Profiles[0].Plugins.Filter.Disabled = []schedconfig.Plugin{{Name: "ImagePlatform"}}
	if got := places(run(t, in)); got != "d@amd:1 d@arm:1" {
		t.Errorf("got %q", got)
	}
}
