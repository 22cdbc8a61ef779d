package registry

import (
	"context"
	"sync"

	"golang.org/x/sync/semaphore"
)

const (
	turnsPerHost = 16
	// turnsPerNamespace is less, so that one namespace's slow images cannot take all of a host's turns.
	turnsPerNamespace = 8
)

// turns bounds the look-ups that run at once. Hosts share nothing. A host serves in order of arrival, and
// a namespace has only a few places in that line, so its backlog waits behind itself and nobody else does.
type turns struct {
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

// take waits for a turn, and returns the function that gives it back.
func (t *turns) take(ctx context.Context, host, namespace string) (func(), error) {
	leaveOwn, err := t.enter(ctx, lineKey{host: host, namespace: namespace}, turnsPerNamespace)
	if err != nil {
		return nil, err
	}
	leaveHost, err := t.enter(ctx, lineKey{host: host, ofHost: true}, turnsPerHost)
	if err != nil {
		leaveOwn()
		return nil, err
	}
	return func() { leaveHost(); leaveOwn() }, nil
}

func (t *turns) enter(ctx context.Context, key lineKey, size int64) (func(), error) {
	t.mu.Lock()
	l := t.lines[key]
	if l == nil {
		l = &line{Weighted: semaphore.NewWeighted(size)}
		t.lines[key] = l
	}
	l.users++
	t.mu.Unlock()

	forget := func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		l.users--
		if l.users == 0 {
			delete(t.lines, key)
		}
	}
	if err := l.Acquire(ctx, 1); err != nil {
		forget()
		return nil, err
	}
	return func() { l.Release(1); forget() }, nil
}
