package admission

import (
	"context"
	"testing"
	"testing/synctest"
	"time"
)

func TestASlowReadOfALease(t *testing.T) {
	const lease = 15 * time.Second
	for idle, wantRenewed := range map[time.Duration]bool{time.Second: false, time.Minute: true} {
		synctest.Test(t, func(t *testing.T) {
			var r recentTime
			renewed := func(after time.Duration) func(context.Context) (time.Time, error) {
				return func(context.Context) (time.Time, error) {
					<-time.After(after)
					return time.Now().Add(lease), nil
				}
			}
			first := r.get(t.Context(), renewed(0))
			<-time.After(idle)
			if got := r.get(t.Context(), renewed(2*newerTimeout)); !got.After(time.Now()) || got.After(first) != wantRenewed {
				t.Errorf("after %v the lease runs out in %v", idle, time.Until(got))
			}
			<-time.After(rereadTimeout)
		})
	}
}
