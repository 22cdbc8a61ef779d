package move

import (
	"time"

	"github.com/berth-scheduler/berth/pkg/internal/image"
)

// layoutMaxAge is how long a group that is off target believes the images from which its domains follow.
const layoutMaxAge = 2 * time.Minute

// expireLayout asks anew for the images that decide a group's domains, or may be why it is off target. A StatefulSet or a pool keeps its
// key when its images change, and a registry that was down leaves domains in which no pod can run.
func (d *decider) expireLayout() {
	d.LayoutExpired = (d.Rule.DependsOnUsableNodes() || (d.Cause.Kind == NoReplicaSet || d.Cause.Kind == NoRoom) && d.Pool == nil) &&
		(d.Facts.CacheKey != image.CacheKey(d.Representative) || (!d.OnTarget() && !d.Before(d.Facts.At.Add(layoutMaxAge))))
}
