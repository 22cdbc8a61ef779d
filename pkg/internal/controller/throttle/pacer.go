package throttle

import (
	"slices"
	"sync"
	"time"
)

// Key identifies a group that asks for tokens.
type Key interface {
	comparable
	GetNamespace() string
}

// Pacer limits the rate of moves. It hands rate-limit tokens to the waiting namespaces round-robin, and to a
// namespace's groups in order of arrival. It is safe for concurrent use.
type Pacer[K Key] struct {
	interval time.Duration
	wake     func(K, time.Time)

	mu sync.Mutex
	// lines holds the waiting groups of each namespace that has any. The first of the first gets the next token.
	lines [][]K
	next  time.Time
}

// NewPacer returns a pacer that calls wake to have the first in line ask again at a time.
func NewPacer[K Key](perMinute int32, wake func(K, time.Time)) *Pacer[K] {
	return &Pacer[K]{interval: time.Minute / time.Duration(perMinute), wake: wake}
}

// Take gives a group a token, or else a place in line.
func (p *Pacer[K]) Take(key K, now time.Time) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	i := p.lineOf(key)
	if i < 0 {
		i, p.lines = len(p.lines), append(p.lines, nil)
	}
	waited := slices.Contains(p.lines[i], key)
	if !waited {
		p.lines[i] = append(p.lines[i], key)
	}
	if p.lines[0][0] != key {
		return false
	}
	granted := !now.Before(p.next)
	if granted {
		// A group that was waiting and is a little late does not put off the tokens after its own.
		if !waited || now.Sub(p.next) >= p.interval {
			p.next = now
		}
		rest := p.lines[0][1:]
		p.lines, p.next = p.lines[1:], p.next.Add(p.interval)
		if len(rest) > 0 {
			p.lines = append(p.lines, rest)
		}
	}
	p.wakeFirst()
	return granted
}

// Leave gives up a group's place, if it has one.
func (p *Pacer[K]) Leave(key K) {
	p.mu.Lock()
	defer p.mu.Unlock()
	i := p.lineOf(key)
	if i < 0 || !slices.Contains(p.lines[i], key) {
		return
	}
	if p.lines[i] = slices.DeleteFunc(p.lines[i], func(other K) bool { return other == key }); len(p.lines[i]) == 0 {
		p.lines = slices.Delete(p.lines, i, i+1)
	}
	p.wakeFirst()
}

func (p *Pacer[K]) lineOf(key K) int {
	return slices.IndexFunc(p.lines, func(line []K) bool { return line[0].GetNamespace() == key.GetNamespace() })
}

func (p *Pacer[K]) wakeFirst() {
	if len(p.lines) > 0 {
		p.wake(p.lines[0][0], p.next)
	}
}
