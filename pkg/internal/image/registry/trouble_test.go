package registry

import (
	"maps"
	"net/http"
	"testing"
	"time"

	"github.com/berth-scheduler/berth/test/testbed/images"
)

func TestOnlyTheRegistryCountsAsAnswering(t *testing.T) {
	for name, tc := range map[string]struct {
		origin, mirror images.Fault
		want           map[string]int
		most           time.Duration
	}{
		"its mirror is down":    {images.Fail(http.StatusForbidden), images.Fail(http.StatusServiceUnavailable), map[string]int{"Unauthorized": 40}, 2 * lookupTimeout},
		"only its mirror is up": {images.Hang, nil, map[string]int{"Timeout": 40}, lookupTimeout},
	} {
		origin, mirror := startRegistry(t, images.Open, false), startRegistry(t, images.Open, false)
		request := pushMany(origin, 40, images.Single(arm64))
		origin.SetFault(tc.origin)
		mirror.SetFault(tc.mirror)
		inVirtualTime(t, func(t *testing.T, r *rig) {
			r.credentials.hosts = mirrored(t, origin, mirror).credentials.hosts
			if got, took := r.burst(40, request); !maps.Equal(got, tc.want) || took > tc.most {
				t.Errorf("%s: got %v after %v", name, got, took)
			}
		}, origin, mirror)
	}
}
