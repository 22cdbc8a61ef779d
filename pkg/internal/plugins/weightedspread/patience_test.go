package weightedspread

import (
	"testing"
	"time"

	clocktesting "k8s.io/utils/clock/testing"
)

func TestAPodWaitsForItsVictimsOnlySoLong(t *testing.T) {
	clock, woken := clocktesting.NewFakeClock(time.Unix(1, 0)), 0
	p := newTimeout(clock)
	for range 2 { // A retry does not prolong it.
		p.start("web", func() { woken++ })
		if !p.lasts("web") || woken != 0 {
			t.Fatalf("it ended at %v", clock.Now())
		}
		clock.Step(victimTimeout / 2)
	}
	if p.lasts("web") || woken != 1 || !p.lasts("other") {
		t.Errorf("at its end it lasts: %t; the pod was woken %d times", p.lasts("web"), woken)
	}
}
