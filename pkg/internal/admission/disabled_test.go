package admission

import (
	"fmt"
	"testing"

	"k8s.io/client-go/kubernetes/fake"

	"github.com/berth-scheduler/berth/pkg/internal/configfile"
)

func TestAProfileWithoutImagePlatformLooksNothingUp(t *testing.T) {
	const named, all = "[{name: ImagePlatform}]", `[{name: "*"}]`
	for plugins, want := range map[string]string{
		"{}": linuxAMD64,
		"{multiPoint: {disabled: " + named + "}}":                                                       "",
		"{multiPoint: {disabled: " + all + ", enabled: [{name: PrioritySort}, {name: DefaultBinder}]}}": "",
		"{filter: {disabled: " + named + "}}":                                                           "",
		"{filter: {disabled: " + all + "}}":                                                             "",
		"{score: {disabled: " + named + "}}":                                                            linuxAMD64,
		"{filter: {disabled: " + all + ", enabled: " + named + "}}":                                     linuxAMD64,
		"{multiPoint: {disabled: " + all + ", enabled: " + named + "}}":                                 linuxAMD64,
		fmt.Sprintf("{multiPoint: {disabled: %s}, preEnqueue: {enabled: %[1]s}, preFilter: {enabled: %[1]s}, filter: {enabled: %[1]s}}", named): linuxAMD64,
	} {
		t.Run(plugins, func(t *testing.T) {
			w := start(t)
			config, err := configfile.Parse(fmt.Appendf(w.Config.Text, "\n  plugins: %s", plugins))
			w.must(err)
			w.server, err = newServer(Options{Config: config}, fake.NewClientset())
			w.must(err)
			before := len(w.registry.Requests())
			w.expect(w.create(pod(amd64Only)), want)
			if asked := len(w.registry.Requests()) > before; asked != (want != "") {
				t.Errorf("asked the registry: %t", asked)
			}
		})
	}
}
