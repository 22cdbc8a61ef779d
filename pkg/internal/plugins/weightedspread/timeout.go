package weightedspread

import (
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/clock"
)

const (
	// victimTimeout is how long a pod waits for the pods that it has preempted. It then spills.
	victimTimeout = 2 * time.Minute
	// secondLook is how soon after preempting it is tried again in any case.
	secondLook = 2 * time.Second
)

// timeout holds until when each pod that has found no room goes on requiring its share.
type timeout struct {
	clock clock.WithDelayedExecution

	mu    sync.Mutex
	until map[types.UID]time.Time
}

func newTimeout(clock clock.WithDelayedExecution) *timeout {
	return &timeout{clock: clock, until: map[types.UID]time.Time{}}
}

func (p *timeout) lasts(pod types.UID) bool {
	now := p.clock.Now()
	p.mu.Lock()
	defer p.mu.Unlock()
	until, started := p.until[pod]
	return !started || now.Before(until)
}

// start begins a pod's wait, unless it has begun, and calls a function at its end.
func (p *timeout) start(pod types.UID, ended func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if _, started := p.until[pod]; !started {
		p.until[pod] = p.clock.Now().Add(victimTimeout)
		p.clock.AfterFunc(victimTimeout, ended)
	}
}

func (p *timeout) end(pod types.UID) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.until[pod] = time.Time{}
}

func (p *timeout) forget(pod types.UID) {
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.until, pod)
}
