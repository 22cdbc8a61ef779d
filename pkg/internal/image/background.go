package image

import "sync/atomic"

// Background holds the last answer of a look-up that runs aside, so that no registry can stall a controller.
// Its zero value has none. One goroutine at a time may call Renew.
type Background[T any] struct {
	last atomic.Pointer[keyed[T]]
	// running is the look-up under way, or nil.
	running atomic.Pointer[keyed[T]]
}

type keyed[T any] struct {
	key    string
	answer T
}

// Last returns the last answer if it is for this key, and otherwise nil.
func (b *Background[T]) Last(key string) *T {
	if last := b.last.Load(); last != nil && last.key == key {
		return &last.answer
	}
	return nil
}

// Renew starts a look-up, unless one for this key is under way, and calls done after it. One for another key is superseded.
func (b *Background[T]) Renew(key string, lookUp func() T, done func()) {
	if running := b.running.Load(); running != nil && running.key == key {
		return
	}
	own := &keyed[T]{key: key}
	b.running.Store(own)
	go func() {
		if own.answer = lookUp(); b.running.Load() == own {
			b.last.Store(own)
			b.running.CompareAndSwap(own, nil)
		}
		done()
	}()
}
