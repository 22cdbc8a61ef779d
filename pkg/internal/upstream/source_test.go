package upstream

import (
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// Packages narrow and shortlist rely on what upstream's code reads, which no interface states.
// When this fails, read upstream's change with that in mind, and then update the sum.
func TestUpstreamReadsWhatItDid(t *testing.T) {
	out, err := exec.CommandContext(t.Context(), "go", "list", "-f", "{{.Dir}}", "k8s.io/kubernetes/pkg/scheduler").Output()
	if err != nil {
		t.Fatal(err)
	}
	for _, tc := range []struct{ files, relied, sum string }{
		{"framework/plugins/interpodaffinity/*.go", "narrow: a pod that no term relates to the new one counts for nothing", "c82788f0f398"},
		{"framework/plugins/podtopologyspread/*.go", "narrow: a domain that was not shown counts as empty, and only the two emptiest are kept", "310580f01c29"},
		{"framework/plugins/noderesources/*.go", "shortlist: load, demand and formula", "c554715949ad"},
		{"framework/plugins/imagelocality/*.go", "shortlist: it reads only which of the pod's images a node lists", "8edb54c0950b"},
		{"framework/plugins/node[anpu]*/*.go", "shortlist: surveyInTree declares what they read", "6b327501079b"},
		{"framework/plugins/tainttoleration/*.go", "shortlist: surveyInTree declares what it reads", "9b59d1406e94"},
		{"framework/plugins/volume[bz]*/*.go", "shortlist: a bound claim only rules out nodes by their labels", "4b8a30c0cb2a"},
		{"backend/cache/*.go", "both: a node's generation changes with it and its pods, and the list is made anew when nodes come or go", "a7d01905c29f"},
		{"framework/runtime/framework.go", "both: a Skip goes by the name of a plugin, and the state holds the sets of those that skip", "024019d3c858"},
		{"framework/sorted_nodes.go", "shortlist: of equal scores, the highest Randomizer wins", "c8e16e69bb08"},
		{"schedule_one.go", "shortlist: sampleSize, and the calls that Search overrides", "f433bed1da82"},
	} {
		paths, _ := filepath.Glob(filepath.Join(strings.TrimSpace(string(out)), tc.files))
		hash := sha256.New()
		for _, path := range paths {
			if !strings.HasSuffix(path, "_test.go") {
				text, err := os.ReadFile(path)
				if err != nil {
					t.Fatal(err)
				}
				hash.Write(text)
			}
		}
		if sum := fmt.Sprintf("%x", hash.Sum(nil)[:6]); sum != tc.sum {
			t.Errorf("%s has changed to %s. Check that this holds: %s.", tc.files, sum, tc.relied)
		}
	}
}
