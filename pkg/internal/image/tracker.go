package image

import (
	"context"
	"slices"
	"sync"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/clock"

	"github.com/berth-scheduler/berth/pkg/internal/image/platform"
	"github.com/berth-scheduler/berth/pkg/internal/image/registry"
	"github.com/berth-scheduler/berth/pkg/internal/kube/metrics"
)

// A pod with an unknown or unconfirmed image asks again after as long as it has waited, within these bounds. The
// registry client's own back-off decides how many of those queries reach the network.
const (
	minPause = time.Second
	maxPause = 5 * time.Second
)

// Tracker holds the images of the pods in a scheduler's queue. None of its methods blocks, so they
// may be called under the queue's lock and in a scheduling cycle.
type Tracker struct {
	ctx     context.Context
	checker *Checker
	wake    func(*v1.Pod)
	clock   clock.WithDelayedExecution

	mu   sync.Mutex
	pods map[types.UID]*tracked
}

type tracked struct {
	// uses is the query, and images the answer, which is nil until the first look-up ends.
	uses, images Images
	// nodes holds the kinds of node that the cluster had when it was last made.
	nodes []platform.Node
	// stop ends the goroutine that is looking the images up. It is nil if there is none.
	stop context.CancelFunc
	// recheck is nil unless the first answer came from the cache.
	recheck clock.Timer
}

// NewTracker returns a tracker that calls wake, from a goroutine of its own, when a pod's images
// become known or change. Its look-ups end with the context.
func NewTracker(ctx context.Context, checker *Checker, wake func(*v1.Pod)) *Tracker {
	return &Tracker{ctx: ctx, checker: checker, wake: wake, clock: clock.RealClock{}, pods: map[types.UID]*tracked{}}
}

// Images returns the pod's images, or false if a look-up has to end first.
func (t *Tracker) Images(pod *v1.Pod) (Images, bool) {
	return t.get(pod, false)
}

// Refresh is Images, but also brings an earlier answer up to date, in the background if need be.
func (t *Tracker) Refresh(pod *v1.Pod) (Images, bool) {
	return t.get(pod, true)
}

// Last returns the pod's images if they are known, and starts no look-up.
func (t *Tracker) Last(uid types.UID) Images {
	t.mu.Lock()
	defer t.mu.Unlock()
	if entry := t.pods[uid]; entry != nil {
		return entry.images
	}
	return nil
}

func (t *Tracker) get(pod *v1.Pod, refresh bool) (Images, bool) {
	uses := list(pod)
	t.mu.Lock()
	defer t.mu.Unlock()
	entry := t.pods[pod.UID]
	if entry == nil || !slices.EqualFunc(entry.uses, uses, sameUse) {
		t.forget(pod.UID)
		entry, refresh = &tracked{uses: uses}, true
		t.pods[pod.UID] = entry
	}
	if entry.stop == nil && t.checker.copies.listMore(entry.images) {
		entry.images, refresh = nil, true
	}
	if refresh && entry.stop == nil {
		nodes := t.checker.nodes()
		images, fresh := t.checker.Peek(pod)
		if fresh && entry.images == nil && entry.recheck == nil {
			entry.recheck = t.clock.AfterFunc(images.maxAge(), func() { t.recheck(pod, entry) })
		}
		// A new kind of node may pick a child of an index that nobody has checked, so the pod waits for that.
		if fresh || entry.images == nil || (slices.ContainsFunc(entry.images, isIndex) && !slices.Equal(entry.nodes, nodes)) {
			entry.images, entry.nodes = images, nodes
		}
		if !fresh || worthRetrying(images) {
			t.start(pod, entry)
		}
	}
	return entry.images, entry.images != nil
}

// recheck is for a pod that is still Pending when the cached answer that it got has expired. Its tag may have moved
// just before it was made, and no event would tell.
func (t *Tracker) recheck(pod *v1.Pod, entry *tracked) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.pods[pod.UID] == entry && entry.stop == nil {
		t.start(pod, entry)
	}
}

// maxAge is the time after which all of the answers have expired.
func (all Images) maxAge() time.Duration {
	if slices.ContainsFunc(all, func(image Image) bool { return image.Source == FromRegistry && image.pullPolicy != v1.PullAlways }) {
		return registry.TagMaxAge
	}
	return registry.AlwaysMaxAge
}

func (t *Tracker) start(pod *v1.Pod, entry *tracked) {
	ctx, stop := context.WithCancel(t.ctx)
	entry.stop = stop
	go t.follow(ctx, pod, entry, entry.images)
}

// follow looks a pod's images up until they are known or the pod is forgotten.
func (t *Tracker) follow(ctx context.Context, pod *v1.Pod, entry *tracked, last Images) {
	for began, again := time.Now(), false; ; {
		if last == nil {
			metrics.WaitingPods.Inc()
		}
		images := t.checker.check(ctx, pod, t.checker.imagesOf(pod), again)
		if last == nil {
			metrics.WaitingPods.Dec()
		}
		if ctx.Err() != nil {
			return
		}
		again = worthRetrying(images)
		t.mu.Lock()
		entry.images = images
		if !again {
			entry.stop()
			entry.stop = nil
		}
		t.mu.Unlock()
		// Waking takes the queue's lock, under which the queue calls Refresh: so never under ours.
		if !slices.EqualFunc(last, images, sameAnswer) {
			t.wake(pod)
		}
		last = images
		if !again {
			return
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(pauseAfter(time.Since(began))):
		}
	}
}

func pauseAfter(waited time.Duration) time.Duration {
	return min(max(waited, minPause), maxPause)
}

func isIndex(image Image) bool {
	return !image.Platforms.Direct
}

func sameAnswer(a, b Image) bool {
	return a.Digest == b.Digest && a.Failure == b.Failure && slices.Equal(a.Platforms.Missing(), b.Platforms.Missing())
}

func worthRetrying(images Images) bool {
	return slices.ContainsFunc(images, func(image Image) bool {
		return image.stale || len(image.Platforms.Missing()) > 0 || (image.Failure != "" && !image.Failure.Permanent())
	})
}

// Forget drops a pod that was bound or deleted, and ends its look-ups.
func (t *Tracker) Forget(uid types.UID) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.forget(uid)
}

func (t *Tracker) forget(uid types.UID) {
	entry := t.pods[uid]
	if entry != nil && entry.stop != nil {
		entry.stop()
	}
	if entry != nil && entry.recheck != nil {
		entry.recheck.Stop()
	}
	delete(t.pods, uid)
}
