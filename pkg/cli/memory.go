package cli

import (
	"fmt"
	"math"
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

// defaultMemory is what a plan may take unless GOMEMLIMIT says otherwise. In 4 GB of address space the heap ends at 2 GiB.
const defaultMemory = 1536 << 20

// withinMemory gives up on work that outgrows Go's memory limit, where the runtime would go on until the system ends it.
// The limits on text cannot rule that out, since replicas multiply what a template holds.
func withinMemory(work func() error) error {
	if os.Getenv("GOMEMLIMIT") == "" {
		debug.SetMemoryLimit(defaultMemory)
	}
	done := make(chan error, 1)
	go func() { done <- work() }()
	for tick := time.Tick(10 * time.Millisecond); ; {
		select {
		case err := <-done:
			return err
		case <-tick:
			// The rest is the collector's room to work.
			if limit := debug.SetMemoryLimit(-1); liveBytes() > limit/4*3 {
				return fmt.Errorf("the plan needs more than the limit of %d MiB of memory: plan fewer manifests at a time, or set GOMEMLIMIT, as to 8GiB", limit>>20)
			}
		}
	}
}

// liftMemoryLimit is for reading a live cluster, whose size is not the user's choice. What it returns sets the limit
// again, with room for that copy and for what the simulator makes of it.
func liftMemoryLimit() (restore func()) {
	limit := debug.SetMemoryLimit(math.MaxInt64)
	return func() {
		runtime.GC()
		debug.SetMemoryLimit(max(limit, limit+3*liveBytes())) // With no limit, the sum wraps around.
	}
}

func liveBytes() int64 {
	sample := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(sample)
	return int64(sample[0].Value.Uint64())
}
