package image

import (
	"fmt"
	"strings"
	"testing"

	"github.com/berth-scheduler/berth/pkg/apis/config"
	"github.com/berth-scheduler/berth/pkg/internal/image/platform"
	"github.com/berth-scheduler/berth/pkg/internal/kube/reason"
	"github.com/berth-scheduler/berth/test/testbed/images"
)

func TestOnlyThePodsOSFits(t *testing.T) {
	r := newRig(t, config.ImagePlatformArgs{})
	both, linux, unknown := r.push("both:1", images.Index(amd64, arm64, windows)), r.push("linux:1", images.Single(amd64)), r.server.Host+"/unknown:1"
	const field, label = "spec: {os: {name: windows}}\n", "metadata: {labels: {kubernetes.io/os: linux}}\n"
	for name, tc := range map[string]struct {
		image, pod   string
		fits, common string
		reason       string
	}{
		"neither":           {both, "", "linux windows", "[linux/amd64 linux/arm64 windows/amd64] true", ""},
		"spec.os":           {both, field, "windows", "[windows/amd64] true", `node(s) are linux, but the pod's spec.os is "windows" (`},
		"the label":         {both, label, "linux", "[linux/amd64 linux/arm64] true", `are windows, but the pod's label kubernetes.io/os is "linux"`},
		"the two differ":    {both, field + label, "", "[] true", "the pod's label"},
		"an empty label":    {unknown, `metadata: {labels: {kubernetes.io/os: ""}}`, "", "[] true", `kubernetes.io/os is ""`},
		"the image differs": {linux, field, "", "[] true", "built only for linux/amd64"},
		"an unknown image":  {unknown, field, "windows", "[windows/*] true", "spec.os"},
		"unknown, with any": {unknown, "", "linux windows", "[] false", ""},
		"a skipped image":   {linux, field + `metadata: {annotations: {berth.dev/skip-platform-check: "*"}}`, "windows", "[windows/*] true", "spec.os"},
	} {
		pod := podOf(tc.image, tc.pod)
		all := r.Check(t.Context(), pod)
		var fits, reasons []string
		for _, p := range []string{amd64, windows} {
			node := platform.NodeOf(nodeOf(p))
			if all.Fit(node) {
				fits = append(fits, node.OS())
				if !all.Constraint()(nodeOf(p)) {
					t.Errorf("%s: the constraint shuts %s", name, p)
				}
			}
			for _, why := range all.Verdicts().Of(nodeOf(p)).Reasons() {
				reasons = append(reasons, reason.Message(why))
			}
		}
		if got := strings.Join(fits, " "); got != tc.fits || fmt.Sprint(all.Common()) != tc.common || !strings.Contains(fmt.Sprint(reasons), tc.reason) {
			t.Errorf("%s: fits %q, with %s in common, because %q", name, got, fmt.Sprint(all.Common()), reasons)
		}
		if !all.Fit(platform.NodeOf(nodeOf("/"))) {
			t.Errorf("%s: a node that states no OS is refused", name)
		}
		if (CacheKey(pod) == CacheKey(podOf(tc.image, ""))) != (tc.pod == "") {
			t.Errorf("%s: the question is %s", name, CacheKey(pod))
		}
	}
}
