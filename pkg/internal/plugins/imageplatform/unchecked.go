package imageplatform

import (
	"github.com/berth-scheduler/berth/pkg/internal/image"
	"github.com/berth-scheduler/berth/pkg/internal/image/registry"
)

// uncheckedFor returns the one failure to count a pod under. NotAllowed is the operator's own choice, and
// may be silenced, so it must not hide another.
func uncheckedFor(failed image.Images) registry.Failure {
	for _, img := range failed {
		if img.Failure != registry.NotAllowed {
			return img.Failure
		}
	}
	return registry.NotAllowed
}
