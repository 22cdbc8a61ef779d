package registry

import (
	"maps"
	"slices"

	"github.com/berth-scheduler/berth/pkg/internal/kube/metrics"
)

// startCounters gives each outcome its series. A name that is invalid is never looked up, and its pod is not placed.
func startCounters() {
	metrics.StartImages(slices.DeleteFunc(slices.Collect(maps.Keys(explanations)), func(f Failure) bool { return f == InvalidName || f == Pending }))
}
