package throttle

import (
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/utils/clock"
)

func TestCooldown(t *testing.T) {
	for spent, want := range map[time.Duration]time.Duration{0: minCooldown, 10 * time.Millisecond: 300 * time.Millisecond, time.Hour: time.Second} {
		synctest.Test(t, func(t *testing.T) {
			loop, calls := New(clock.RealClock{}, time.Second), make(chan time.Time, 9)
			go loop.Run(t.Context(), func() {
				loop.Spend(spent)
				calls <- time.Now()
			})
			loop.Poke()
			first := <-calls
			for range 5 {
				loop.Poke()
			}
			if waited := (<-calls).Sub(first); waited != want {
				t.Errorf("after %v of work it waited %v, want %v", spent, waited, want)
			}
			<-time.After(time.Hour)
			if len(calls) > 0 {
				t.Error("five pokes led to more than one call")
			}
		})
	}
}
