package registry

import (
	"context"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/berth-scheduler/berth/pkg/internal/kube/lru"
)

const (
	slotsPerHost = 16
	// slotsPerNamespace is less, so that one namespace's slow images cannot take all of a host's slots.
	slotsPerNamespace = 8
)

// slots bounds the look-ups that run at once. Hosts share nothing. A host serves in order of arrival, and
// a namespace has only a few places in that line, so its backlog waits behind itself and nobody else does.
type slots struct {
	mu    sync.Mutex
	lines map[lineKey]*line
}

// lineKey names a host's own line, or one namespace's line for that host.
type lineKey struct {
	host, namespace string
	ofHost          bool
}

type line struct {
	*semaphore.Weighted
	users int
}

// take waits for a slot, and returns the function that gives it back.
func (s *slots) take(ctx context.Context, host, namespace string) (func(), error) {
	leaveOwn, err := s.enter(ctx, lineKey{host: host, namespace: namespace}, slotsPerNamespace)
	if err != nil {
		return nil, err
	}
	leaveHost, err := s.enter(ctx, lineKey{host: host, ofHost: true}, slotsPerHost)
	if err != nil {
		leaveOwn()
		return nil, err
	}
	return func() { leaveHost(); leaveOwn() }, nil
}

func (s *slots) enter(ctx context.Context, key lineKey, size int64) (func(), error) {
	s.mu.Lock()
	l := s.lines[key]
	if l == nil {
		l = &line{Weighted: semaphore.NewWeighted(size)}
		s.lines[key] = l
	}
	l.users++
	s.mu.Unlock()

	forget := func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		l.users--
		if l.users == 0 {
			delete(s.lines, key)
		}
	}
	if err := l.Acquire(ctx, 1); err != nil {
		forget()
		return nil, err
	}
	return func() { l.Release(1); forget() }, nil
}

// progress knows when each of several lines last moved, so that waiting in one that moves does not time out.
type progress struct {
	moved *lru.Cache[string, time.Time]
}

func newProgress() progress {
	return progress{lru.New[string, time.Time](cacheSize)}
}

func (p progress) note(line string) {
	p.moved.Add(line, time.Now())
}

func (p progress) since(line string, t time.Time) bool {
	moved, _ := p.moved.Peek(line)
	return moved.After(t)
}

// while returns a context that ends once the line has stood still for some time from now on.
func (p progress) while(ctx context.Context, line string, timeout time.Duration) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(ctx)
	var mu sync.Mutex
	mu.Lock()
	defer mu.Unlock()
	var timer *time.Timer
	timer = time.AfterFunc(timeout, func() {
		mu.Lock()
		defer mu.Unlock()
		moved, _ := p.moved.Peek(line)
		if still := time.Since(moved); still < timeout && ctx.Err() == nil {
			timer.Reset(timeout - still)
		} else {
			cancel()
		}
	})
	return ctx, func() { cancel(); timer.Stop() }
}
