package rebalance

import (
	"context"
	"slices"
	"sync"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/berth-scheduler/berth/pkg/internal/image"
	"github.com/berth-scheduler/berth/pkg/internal/spread"
	"github.com/berth-scheduler/berth/pkg/internal/spread/split"
)

const (
	// After a move that gained nothing a group rests for its settleTime, or at least minBackoff, and twice as long each time.
	minBackoff = 30 * time.Second
	maxBackoff = 24 * time.Hour
	// imagesMaxAge is how old the knowledge of a group's images may be when a move is decided.
	imagesMaxAge = time.Minute
)

// memory is what is kept of a group between passes. To lose it can delay a move, and nothing worse.
type memory struct {
	rule   *spread.Rule
	reason string
	warned string
	images imageCache

	// urgent waives the settle time. It lasts from a change of rule until the group is on target, or has
	// found no room for as long as the settle time.
	urgent     bool
	driftSince time.Time
	// triedAt is when an eviction was last asked for, whatever came of it.
	triedAt time.Time
	// evicted holds the pods that were evicted, and patched the versions that were patched, while the cache still shows them.
	evicted []types.UID
	patched map[types.UID]string

	// moves counts the evictions not yet judged, made at this size and starting from this distance.
	moves, size, distanceBefore int
	backoff                     time.Duration
	backoffUntil                time.Time
}

// restart forgets the drift and the moves so far.
func (m *memory) restart(urgent bool) {
	m.urgent, m.driftSince, m.moves, m.backoff, m.backoffUntil = urgent, time.Time{}, 0, 0, time.Time{}
}

func (m *memory) withoutEvicted(pods []*v1.Pod) []*v1.Pod {
	evicted := m.evicted
	m.evicted = nil
	return slices.DeleteFunc(pods, func(pod *v1.Pod) bool {
		gone := slices.Contains(evicted, pod.UID)
		if gone {
			m.evicted = append(m.evicted, pod.UID)
		}
		return gone
	})
}

// unplaced counts the pods that are still to be created or scheduled.
func (g *group) unplaced() int {
	return len(g.Pending) + max(g.Uncreated(), 0)
}

// distance measures how far counts are from the target, and every move must lessen it. It adds the
// shortfalls with and without swaps between equal domains: the first is what counts, but the scheduler
// follows the second, so a step that only helps the second can be needed on the way.
func (g *group) distance(counts []int) int {
	return split.Shortfall(counts, g.Layout.Target(g.Size(), counts)) + split.Shortfall(counts, g.Layout.Counts(g.Size()))
}

func (g *group) recordMove(victim *v1.Pod) {
	if g.moves == 0 {
		g.size, g.distanceBefore = g.Size(), g.distance(g.Actual)
	}
	g.moves++
	g.evicted = append(g.evicted, victim.UID)
}

// judgeMoves backs the group off if replacements did not land where their dry runs said.
func (g *group) judgeMoves(now time.Time) {
	if g.moves == 0 || g.size != g.Size() {
		g.moves = 0
		return
	}
	// Each move should gain at least 1, and a pod that is still to be placed can gain at most 2.
	if g.distance(g.Actual)-2*g.unplaced() > g.distanceBefore-g.moves {
		g.backOff(now)
	} else if g.unplaced() == 0 {
		g.moves = 0
	}
}

func (g *group) backOff(now time.Time) {
	g.backoff = min(max(2*g.backoff, g.Rule.SettleTime, minBackoff), maxBackoff)
	g.moves, g.backoffUntil = 0, now.Add(g.backoff)
}

// imageCache holds a group's images. They are fetched aside, so that no registry can stall a pass.
type imageCache struct {
	mu        sync.Mutex
	images    image.Images
	fetchedAt time.Time
	fetching  bool
}

func (c *imageCache) get() (image.Images, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.images, !c.fetchedAt.IsZero()
}

func (c *imageCache) stale(now time.Time) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return now.Sub(c.fetchedAt) > imagesMaxAge
}

func (c *imageCache) fetch(ctx context.Context, checks *image.Checks, pod *v1.Pod, done func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.fetching {
		return
	}
	c.fetching = true
	go func() {
		defer done()
		images := checks.Check(ctx, pod)
		c.mu.Lock()
		defer c.mu.Unlock()
		c.images, c.fetchedAt, c.fetching = images, time.Now(), false
	}()
}
