package cloud

import (
	"context"
	"sync"
	"time"

	"k8s.io/klog/v2"
	"k8s.io/utils/clock"
)

const (
	// maxAge is far less than a token's life, so that a change of identity shows soon.
	maxAge = 5 * time.Minute
	// retryAfter is how long a failed fetch is not repeated.
	retryAfter   = 5 * time.Second
	fetchTimeout = 30 * time.Second
	// searchTimeout is the wait for an identity that may not exist. Outside its cloud, a metadata address hangs.
	searchTimeout = 900 * time.Millisecond
)

// fetch returns a new credential, and how long that is valid.
type fetch[T comparable] func(context.Context) (T, time.Duration, error)

// renewed keeps one credential in memory, and replaces it in the background while it is in use.
type renewed[T comparable] struct {
	mu               sync.Mutex
	value            T
	renewAt, expires time.Time
	// failed is true if the last fetch did.
	failed bool
	// fetching is set during a fetch. It closes when that ends, or when its callers, who share one wait, give up.
	fetching <-chan struct{}
}

// wait says how long callers wait for a fetch when there is no valid credential.
type wait struct {
	clock   clock.PassiveClock
	timeout time.Duration
	// expected is true if there is a sign that the credential exists.
	expected bool
}

// get returns a valid credential, or false if there is none in time.
func (r *renewed[T]) get(ctx context.Context, w wait, fetch fetch[T]) (T, bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.fetching == nil && !w.clock.Now().Before(r.renewAt) {
		r.start(context.WithoutCancel(ctx), w, fetch)
	}
	if fetching := r.fetching; fetching != nil && !w.clock.Now().Before(r.expires) {
		r.mu.Unlock()
		select {
		case <-fetching:
		case <-ctx.Done():
		}
		r.mu.Lock()
	}
	return r.value, w.clock.Now().Before(r.expires)
}

// timeout lets a credential that is missing cost one short wait, and one that keeps failing one long wait.
func (r *renewed[T]) timeout(w wait) time.Duration {
	exists := w.expected || !r.expires.IsZero()
	switch {
	case exists && (!r.failed || w.clock.Since(r.renewAt) > maxAge):
		return w.timeout
	case r.failed:
		return 0
	}
	return min(searchTimeout, w.timeout)
}

func (r *renewed[T]) start(ctx context.Context, w wait, fetch fetch[T]) {
	waited, done := context.WithTimeout(ctx, r.timeout(w))
	r.fetching = waited.Done()
	go func() {
		defer done()
		ctx, cancel := context.WithTimeout(ctx, max(fetchTimeout, w.timeout))
		defer cancel()
		value, life, err := fetch(ctx)

		r.mu.Lock()
		defer r.mu.Unlock()
		now := w.clock.Now()
		if err == nil {
			// The last tenth is left for the requests that are made with it.
			r.value, r.renewAt, r.expires = value, now.Add(min(life/2, maxAge)), now.Add(life-life/10)
		} else {
			r.renewAt = now.Add(retryAfter)
			if !r.failed {
				klog.FromContext(ctx).Info("Going on without a new cloud login", "err", err)
			}
		}
		r.fetching, r.failed = nil, err != nil
	}()
}
