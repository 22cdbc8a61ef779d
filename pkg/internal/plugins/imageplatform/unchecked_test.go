package imageplatform

import (
	"testing"

	"github.com/berth-scheduler/berth/pkg/internal/image"
	"github.com/berth-scheduler/berth/pkg/internal/image/registry"
)

func TestAnImageThatIsNotAllowedHidesNoOtherFailure(t *testing.T) {
	for want, failed := range map[registry.Failure]image.Images{
		registry.NotAllowed:   {{Failure: registry.NotAllowed}},
		registry.Timeout:      {{Failure: registry.NotAllowed}, {Failure: registry.Timeout}},
		registry.Unauthorized: {{Failure: registry.Unauthorized}, {Failure: registry.Timeout}},
	} {
		if got := uncheckedFor(failed); got != want {
			t.Errorf("got %s, want %s", string(got), string(want))
		}
	}
}
