package image

import (
	"fmt"
	"testing"

	"github.com/berth-scheduler/berth/pkg/apis/v1alpha1"
	"github.com/berth-scheduler/berth/pkg/internal/image/evidence"
	"github.com/berth-scheduler/berth/pkg/internal/image/platform"
)

func TestEvidencePrevails(t *testing.T) {
	amd, arm := platform.New("linux", "amd64", "", ""), platform.New("linux", "arm64", "", "")
	closed := func(p platform.Platform) evidence.Finding {
		return evidence.Finding{Platform: p.String(), Standing: evidence.Closed, Reason: v1alpha1.ExecFormatError}
	}
	runs := func(p string) evidence.Finding { return evidence.Finding{Platform: p, Standing: evidence.Runs} }
	for name, tc := range map[string]struct {
		image Image
		// want is whether it fits amd64 and arm64, and what the webhook requires.
		want string
	}{
		"unknown, and has run":       {Image{Source: Unknown, Platforms: platform.Of(), Evidence: evidence.Findings{runs("linux/amd64")}}, "true true [] false"},
		"unknown, and has failed":    {Image{Source: Unknown, Platforms: platform.Of(), Evidence: evidence.Findings{closed(arm)}}, "true false [linux/amd64] true"},
		"and runs on a rare one":     {Image{Source: Unknown, Platforms: platform.Of(), Evidence: evidence.Findings{closed(arm), runs("linux/s390x")}}, "true false [linux/amd64 linux/s390x] true"},
		"and has failed on both":     {Image{Source: Unknown, Platforms: platform.Of(), Evidence: evidence.Findings{closed(arm), closed(amd)}}, "false false [] true"},
		"an override that is wrong":  {Image{Source: FromOverride, Platforms: platform.Of(amd, arm), Evidence: evidence.Findings{closed(arm)}}, "true false [linux/amd64] true"},
		"an assumption that is less": {Image{Source: Assumed, Platforms: platform.Of(amd), Evidence: evidence.Findings{runs("linux/arm64")}}, "true true [linux/amd64 linux/arm64] true"},
	} {
		images := Images{tc.image}
		common, restricted := images.Common()
		if got := fmt.Sprint(images.Fit(platform.NodeFor(amd)), images.Fit(platform.NodeFor(arm)), common, restricted); got != tc.want {
			t.Errorf("%s: got %q, want %q", name, got, tc.want)
		}
	}
}
