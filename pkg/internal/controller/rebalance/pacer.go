package rebalance

import (
	"slices"
	"sync"
	"time"

	"github.com/berth-scheduler/berth/pkg/internal/spread"
)

// pacer limits the cluster's moves, and gives groups their turns in order of arrival. It is safe for concurrent use.
type pacer struct {
	interval time.Duration
	// wake has the first in line ask again at a time.
	wake func(spread.GroupKey, time.Time)

	mu   sync.Mutex
	line []spread.GroupKey
	next time.Time
}

// take gives a group a turn, or else a place in line.
func (p *pacer) take(key spread.GroupKey, now time.Time) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	waited := slices.Contains(p.line, key)
	if !waited {
		p.line = append(p.line, key)
	}
	if p.line[0] != key {
		return false
	}
	granted := !now.Before(p.next)
	if granted {
		// A group that was waiting and is a little late does not put off the turns after it.
		if !waited || now.Sub(p.next) >= p.interval {
			p.next = now
		}
		p.line, p.next = p.line[1:], p.next.Add(p.interval)
	}
	p.wakeFirst()
	return granted
}

// leave gives up a group's place, if it has one.
func (p *pacer) leave(key spread.GroupKey) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if i := slices.Index(p.line, key); i >= 0 {
		p.line = slices.Delete(p.line, i, i+1)
		p.wakeFirst()
	}
}

func (p *pacer) wakeFirst() {
	if len(p.line) > 0 {
		p.wake(p.line[0], p.next)
	}
}
