package admission

import (
	"context"
	"sync/atomic"
	"time"

	"golang.org/x/sync/singleflight"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

const (
	// A reading stands for recentFor. A request that has one waits only newerTimeout for a newer one.
	recentFor     = 100 * time.Millisecond
	newerTimeout  = 500 * time.Millisecond
	rereadTimeout = 10 * time.Second
)

// recentTime is a time that an object in the cluster states. A burst of requests shares one read of it, and
// the last reading stands while the API server is slow or fails.
type recentTime struct {
	reads singleflight.Group
	last  atomic.Pointer[reading]
}

type reading struct{ value, at time.Time }

// hasRunOut reports whether the time has passed since it was read. A lease has most likely been renewed meanwhile.
func (r *reading) hasRunOut() bool {
	return r.value.After(r.at) && r.value.Before(time.Now())
}

// get returns zero if the object does not exist, or has never been read.
func (r *recentTime) get(ctx context.Context, read func(context.Context) (time.Time, error)) time.Time {
	var timedOut <-chan time.Time
	if last := r.last.Load(); last != nil && time.Since(last.at) < recentFor {
		return last.value
	} else if last != nil && !last.hasRunOut() {
		timedOut = time.After(newerTimeout)
	}
	done := r.reads.DoChan("", func() (any, error) {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), rereadTimeout)
		defer cancel()
		value, err := read(ctx)
		if found(ctx, err) || apierrors.IsNotFound(err) {
			r.last.Store(&reading{value, time.Now()})
		}
		return nil, err
	})
	select {
	case <-done:
	case <-timedOut:
	case <-ctx.Done():
	}
	if last := r.last.Load(); last != nil {
		return last.value
	}
	return time.Time{}
}
