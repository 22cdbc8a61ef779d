package registry

import (
	"context"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/util/sets"
)

// probes tells a dead registry from a few bad images that hold all the slots. When a host's line stands still,
// its newest caller goes without one, as the one least likely to be of the same batch.
type probes struct {
	mu sync.Mutex
	// waiting holds each host's callers in order of arrival, and running the hosts that have a probe out.
	waiting map[string][]*caller
	running sets.Set[string]
}

type caller struct {
	stopWaiting context.CancelFunc
}

func (p *probes) join(host string, c *caller) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.waiting[host] = append(p.waiting[host], c)
}

// leave reports whether the caller has been chosen as the probe, in which case it must call end.
func (p *probes) leave(host string, c *caller) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	i := slices.Index(p.waiting[host], c)
	if i >= 0 {
		p.remove(host, i)
	}
	return i < 0
}

func (p *probes) remove(host string, i int) {
	if p.waiting[host] = slices.Delete(p.waiting[host], i, i+1); len(p.waiting[host]) == 0 {
		delete(p.waiting, host)
	}
}

// choose takes the newest caller out of the line, unless the host has a probe out.
func (p *probes) choose(host string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if newest := len(p.waiting[host]) - 1; newest >= 0 && !p.running.Has(host) {
		p.waiting[host][newest].stopWaiting()
		p.remove(host, newest)
		p.running.Insert(host)
	}
}

func (p *probes) end(host string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.running.Delete(host)
}

// slotOrProbe waits until a look-up may start, and returns the function to call when it has ended.
func (c *Client) slotOrProbe(ctx context.Context, host, namespace string) (func(), error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	self := &caller{cancel}
	c.probes.join(host, self)
	go func() {
		for ctx.Err() == nil {
			moving, stop := c.answers.while(ctx, host, c.timeout/2)
			<-moving.Done()
			stop()
			if ctx.Err() == nil {
				c.probes.choose(host)
			}
		}
	}()
	release, err := c.slots.take(ctx, host, namespace)
	if !c.probes.leave(host, self) {
		return release, err
	}
	if err == nil {
		release()
	}
	return func() { c.probes.end(host) }, nil
}
