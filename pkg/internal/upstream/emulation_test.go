package upstream

import (
	"fmt"
	"strings"
	"testing"

	apiversion "k8s.io/apimachinery/pkg/version"
	baseversion "k8s.io/component-base/version"
)

func TestChooseEmulation(t *testing.T) {
	for _, tc := range []struct {
		server        apiversion.Info
		emulate, says string
	}{
		{apiversion.Info{Minor: "37"}, "", " <nil>"},
		{apiversion.Info{Minor: "34+"}, "1.34", "Emulating Kubernetes 1.34"},
		{apiversion.Info{Minor: "38", EmulationMinor: "36"}, "1.36", "Emulating"},
		{apiversion.Info{Minor: "38"}, "", "newer than the 1.37"},
		{apiversion.Info{Minor: "33"}, "", "is Kubernetes 1.33, and this Berth supports 1.34 to 1.37"},
		{apiversion.Info{}, "", "set --emulated-version"},
	} {
		emulate, notice, err := chooseEmulation(&tc.server)
		if said := fmt.Sprint(notice, " ", err); emulate != tc.emulate || !strings.Contains(said, tc.says) {
			t.Errorf("%q/%q: emulates %q and says %q", tc.server.Minor, tc.server.EmulationMinor, emulate, said)
		}
	}
}

func TestBuiltMinorFollowsGoMod(t *testing.T) {
	if got := fmt.Sprint("1.", builtMinor); got != baseversion.DefaultKubeBinaryVersion {
		t.Errorf("builtMinor says %s, and the code inside is %s", got, baseversion.DefaultKubeBinaryVersion)
	}
}
