package autoscale

import (
	"time"

	"github.com/berth-scheduler/berth/pkg/internal/kube/metrics"
	"github.com/berth-scheduler/berth/pkg/internal/spread/home"
)

// longestWait is that of the pod which has been gated longest. A count cannot tell it: in a busy cluster some pod always is.
func (u *Ungater) longestWait() []metrics.Sample {
	u.mu.Lock()
	defer u.mu.Unlock()
	now := u.Clock.Now()
	var longest time.Duration
	for _, waiters := range u.waiting {
		for _, w := range waiters {
			if home.IsGated(w.pod) {
				longest = max(longest, now.Sub(w.since))
			}
		}
	}
	return []metrics.Sample{{Value: longest.Seconds()}}
}
