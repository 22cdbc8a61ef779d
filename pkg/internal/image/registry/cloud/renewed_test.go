package cloud

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/utils/clock"
)

// The clock is synctest's, so the waits are exact and take no time.
func TestRenewed(t *testing.T) {
	const timeout, never = 8 * time.Second, time.Hour
	type step struct {
		after time.Duration
		// A fetch that starts now takes this long, and gives this token for an hour. No token is a failure.
		takes time.Duration
		gives string
		// The caller gets this token after this wait.
		gets  string
		waits time.Duration
	}
	for name, test := range map[string]struct {
		expected bool
		steps    []step
	}{
		"missing, and granted later": {steps: []step{
			{takes: never, waits: searchTimeout},
			{takes: never},
			{after: time.Hour, takes: never},
			{after: time.Minute, takes: time.Second, gives: "a"},
			{after: 2 * time.Second, gets: "a"},
		}},
		"slow, with no sign of it": {steps: []step{
			{takes: 3 * time.Second, gives: "a", waits: searchTimeout},
			{after: 3 * time.Second, gets: "a"},
			{after: time.Hour, takes: 3 * time.Second, gives: "b", gets: "b", waits: 3 * time.Second},
		}},
		"renewed early, and nobody waits": {expected: true, steps: []step{
			{takes: 3 * time.Second, gives: "a", gets: "a", waits: 3 * time.Second},
			{after: maxAge - time.Second, gives: "too early", gets: "a"},
			{after: time.Second, takes: time.Second, gives: "b", gets: "a"},
			{after: 2 * time.Second, gets: "b"},
		}},
		"kept through an outage, until it is about to expire": {expected: true, steps: []step{
			{gives: "a", gets: "a"},
			{after: 50 * time.Minute, gets: "a"},
			{after: 5 * time.Minute},
		}},
		"failing, and waited for again after a lull": {expected: true, steps: []step{
			{takes: never, waits: timeout},
			{after: fetchTimeout - timeout + time.Second, gives: "too early"},
			{after: retryAfter, takes: never},
			{after: time.Hour, takes: time.Second, gives: "a", gets: "a", waits: time.Second},
		}},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var r renewed[string]
				for i, s := range test.steps {
					<-time.After(s.after)
					began := time.Now()
					got, ok := r.get(t.Context(), wait{clock.RealClock{}, timeout, test.expected}, func(ctx context.Context) (string, time.Duration, error) {
						select {
						case <-time.After(s.takes):
						case <-ctx.Done():
						}
						if s.gives == "" {
							return "", 0, errors.New("no identity")
						}
						return s.gives, time.Hour, nil
					})
					if waited := time.Since(began); ok != (s.gets != "") || (ok && got != s.gets) || waited != s.waits {
						t.Errorf("step %d: got %q, %t after %v, want %q after %v", i, got, ok, waited, s.gets, s.waits)
					}
					synctest.Wait()
				}
			})
		})
	}
}
