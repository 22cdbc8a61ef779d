// Package throttle repeats work after changes, and keeps it to a small share of a core however many there are.
package throttle

import (
	"context"
	"sync/atomic"
	"time"

	"k8s.io/utils/clock"
)

const (
	// A loop cools down for cooldownFactor times as long as its work took, and at least minCooldown.
	cooldownFactor = 30
	minCooldown    = 50 * time.Millisecond
)

// Loop folds many changes into one call. It is safe for concurrent use.
type Loop struct {
	clock       clock.Clock
	maxCooldown time.Duration
	poked       chan struct{}
	spent       atomic.Int64
}

// New returns a loop that never cools down for longer than maxCooldown.
func New(clock clock.Clock, maxCooldown time.Duration) *Loop {
	return &Loop{clock: clock, maxCooldown: maxCooldown, poked: make(chan struct{}, 1)}
}

// Poke asks for a call. It does not block.
func (l *Loop) Poke() {
	select {
	case l.poked <- struct{}{}:
	default:
	}
}

// Spend counts time that the last call led to, in whichever goroutine.
func (l *Loop) Spend(d time.Duration) {
	l.spent.Add(int64(d))
}

// Run makes the calls until the context ends.
func (l *Loop) Run(ctx context.Context, work func()) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-l.poked:
		}
		l.spent.Store(0)
		work()
		for waited, cooldown := time.Duration(0), minCooldown; cooldown > 0; {
			select {
			case <-ctx.Done():
				return
			case <-l.clock.After(cooldown):
			}
			waited += cooldown
			cooldown = min(cooldownFactor*time.Duration(l.spent.Load()), l.maxCooldown) - waited
		}
	}
}
