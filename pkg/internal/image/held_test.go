package image

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/berth-scheduler/berth/pkg/apis/config"
	"github.com/berth-scheduler/berth/test/testbed/images"
)

func TestHeldBy(t *testing.T) {
	sum := "@sha256:" + strings.Repeat("a", 64)
	for _, tc := range []struct {
		image, listed string
		want          bool
	}{
		{"nginx", "docker.io/library/nginx:latest", true},
		{"docker.io/library/nginx:1", "nginx:1", true},
		{"shop/api:1", "docker.io/shop/api:1", true},
		{"example.com/app:1", "example.com/app:2", false},
		{"example.com/app:1", "example.com/app" + sum, false},
		{"example.com/app:1" + sum, "example.com/app" + sum, true},
		{"example.com/app:1" + sum, "example.com/app:1", false},
		{"Not A Name", "nginx:1", false},
	} {
		if got := (Image{Name: tc.image}).HeldBy(nodeOf(amd64, "other:1", tc.listed)); got != tc.want {
			t.Errorf("%s on a node with %s: held is %t", tc.image, tc.listed, got)
		}
	}
}

func TestADeletedTagIsMissingThoughItsAnswerStands(t *testing.T) {
	r := newRig(t, config.ImagePlatformArgs{})
	pod := podOf(r.push("app:1", images.Single(arm64)), "")
	for i, step := range []struct {
		fault   images.Fault
		missing bool
	}{
		{nil, false},
		{images.Fail(http.StatusBadGateway), false},
		{images.Fail(http.StatusNotFound), true},
		{images.Fail(http.StatusBadGateway), true},
		{nil, false},
	} {
		r.server.SetFault(step.fault)
		r.time.Step(time.Hour)
		if got := r.Check(t.Context(), pod)[0]; got.Missing() != step.missing || !got.Known() {
			t.Errorf("step %d: %+v", i, got)
		}
	}
	if !r.Check(t.Context(), podOf(r.server.Host+"/never:1", ""))[0].Missing() {
		t.Error("a tag that never was is not missing")
	}
}
