// Package autoscale shows splits to node autoscalers. It must run on the leader alone.
//
// The Ungater gives each gated pod a home and lifts its gate, and Placeholders ask for the room that spilled pods lack.
// Both hear of pods from the rebalancer, whose index of groups and topologies they share.
package autoscale

import (
	"context"
	"slices"
	"sync"
	"time"

	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/events"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/klog/v2"
	"k8s.io/utils/clock"

	"github.com/berth-scheduler/berth/pkg/apis"
	"github.com/berth-scheduler/berth/pkg/internal/kube/metrics"
	"github.com/berth-scheduler/berth/pkg/internal/kube/watch"
	"github.com/berth-scheduler/berth/pkg/internal/move"
	"github.com/berth-scheduler/berth/pkg/internal/spread"
	"github.com/berth-scheduler/berth/pkg/internal/spread/home"
)

const (
	// assigners work out homes, each for a namespace at a time, and writers is how many requests are under way at once.
	assigners = 2
	writers   = 32
	// A pod whose owner is not cached is looked at again after ownerInterval, and ungated as it is after ownerTimeout.
	ownerInterval = 20 * time.Millisecond
	ownerTimeout  = time.Second
	// reviewInterval is how often the homes of Pending pods are held against their rules.
	reviewInterval = 2 * time.Second
	// A request that fails is repeated after minRetry, and then more slowly, down to once in maxRetry.
	minRetry = 10 * time.Millisecond
	maxRetry = 2 * time.Second
)

// Options holds what the package uses.
type Options struct {
	Informers  informers.SharedInformerFactory
	Resolver   *spread.Resolver
	Index      *spread.Index
	Topologies *spread.Topologies
	// Splits reports whether a pod's profile has WeightedSpread, and Usable returns a test for the nodes that it could use.
	Splits func(*v1.Pod) bool
	Usable func(*v1.Pod) func(*v1.Node) bool
	// Refused reports whether Cluster Autoscaler has said that it will add no node for a pod.
	Refused func(*v1.Pod) bool
	// Client must allow as many requests a second as pods are created.
	Client kubernetes.Interface
	Events events.EventRecorder
	Clock  clock.WithTicker
}

// Ungater lifts Berth's gate from every pod that has it.
type Ungater struct {
	Options
	namespaces workqueue.TypedDelayingInterface[string]
	writes     workqueue.TypedRateLimitingInterface[podKey]
	// full holds the pools that have not grown for a pinned pod of late.
	full *cache.LRUExpireCache

	mu sync.Mutex
	// waiting holds, by namespace, the pods that are gated, and those with a home and no node.
	waiting map[string]map[types.UID]*waiter
	// reviewed holds when those with a home were last looked at.
	reviewed map[string]time.Time
	// moves holds, by group, those whose replacements are to have their destinations for a home.
	moves map[spread.GroupKey][]expectedMove
}

type podKey struct {
	namespace string
	uid       types.UID
}

type waiter struct {
	pod   *v1.Pod
	since time.Time
	// grant is nil until it is decided, and remake is true once the pod is to be deleted.
	grant  *grant
	remake bool
}

type expectedMove struct {
	move.Move
	taken bool
}

// NewUngater must be called before the informers start.
func NewUngater(opts Options) *Ungater {
	core := opts.Informers.Core().V1()
	core.PersistentVolumeClaims().Informer()
	core.PersistentVolumes().Informer()
	return &Ungater{
		Options: opts, waiting: map[string]map[types.UID]*waiter{}, reviewed: map[string]time.Time{}, moves: map[spread.GroupKey][]expectedMove{},
		full:       cache.NewLRUExpireCacheWithClock(rememberedPools, opts.Clock),
		namespaces: workqueue.NewTypedDelayingQueueWithConfig(workqueue.TypedDelayingQueueConfig[string]{Clock: opts.Clock}),
		writes: workqueue.NewTypedRateLimitingQueueWithConfig(workqueue.NewTypedItemExponentialFailureRateLimiter[podKey](minRetry, maxRetry),
			workqueue.TypedRateLimitingQueueConfig[podKey]{Name: "berth_release", Clock: opts.Clock}),
	}
}

// PodChanged must be called after the index has had the change. Either state may be nil.
func (u *Ungater) PodChanged(before, after *v1.Pod) {
	waits := func(pod *v1.Pod) bool {
		return pod != nil && pod.Spec.NodeName == "" && spread.IsLive(pod) && (home.IsGated(pod) || home.Of(pod).Key != "")
	}
	if !waits(before) && !waits(after) {
		return
	}
	u.mu.Lock()
	defer u.mu.Unlock()
	if waits(before) && home.IsGated(before) {
		metrics.GatedPods.Dec()
	}
	if waits(before) && (!waits(after) || after.UID != before.UID) {
		if delete(u.waiting[before.Namespace], before.UID); len(u.waiting[before.Namespace]) == 0 {
			delete(u.waiting, before.Namespace)
			delete(u.reviewed, before.Namespace)
		}
	}
	if !waits(after) {
		return
	}
	if u.waiting[after.Namespace] == nil {
		u.waiting[after.Namespace] = map[types.UID]*waiter{}
	}
	w := u.waiting[after.Namespace][after.UID]
	if w == nil {
		w = &waiter{since: u.Clock.Now()}
		u.waiting[after.Namespace][after.UID] = w
		u.namespaces.Add(after.Namespace)
	}
	if w.pod = after; home.IsGated(after) {
		metrics.GatedPods.Inc()
	} else {
		w.grant = nil
	}
}

// Expect replaces a group's moves whose replacements have no node. It must be told of a move before that starts.
func (u *Ungater) Expect(key spread.GroupKey, moves []move.Move) {
	u.mu.Lock()
	defer u.mu.Unlock()
	former := u.moves[key]
	delete(u.moves, key)
	for _, next := range moves {
		taken := slices.ContainsFunc(former, func(m expectedMove) bool {
			return m.taken && m.Spec.Pod == next.Spec.Pod && m.Status.StartTime.Sub(next.Status.StartTime.Time).Abs() < time.Millisecond
		})
		u.moves[key] = append(u.moves[key], expectedMove{next, taken})
	}
}

// takeMove returns the move that a new pod is the replacement of, if there is one.
func (u *Ungater) takeMove(key spread.GroupKey, pod *v1.Pod) (move.Move, bool) {
	u.mu.Lock()
	defer u.mu.Unlock()
	for i, m := range u.moves[key] {
		if !m.taken && m.Precedes(pod) && metav1.IsControlledBy(pod, &metav1.ObjectMeta{UID: m.Spec.Controller.UID}) {
			u.moves[key][i].taken = true
			return m.Move, true
		}
	}
	return move.Move{}, false
}

// Run works until the context ends. The index must hold every pod.
func (u *Ungater) Run(ctx context.Context) {
	ctx = klog.NewContext(ctx, klog.FromContext(ctx).WithName("ungater"))
	defer u.namespaces.ShutDown()
	defer u.writes.ShutDown()
	metrics.GatedWait.From(u.longestWait)
	for range assigners {
		go watch.Drain(u.namespaces, u.review)
	}
	for range writers {
		go watch.Drain(u.writes, func(key podKey) { u.write(ctx, key) })
	}
	<-ctx.Done()
}

// review decides for a namespace's waiting pods.
func (u *Ungater) review(namespace string) {
	u.mu.Lock()
	// Each new pod brings a review, but the homes that were given are held against their rules only once in an interval.
	now, waiting := u.Clock.Now(), len(u.waiting[namespace])
	thorough := now.Sub(u.reviewed[namespace]) >= reviewInterval
	var undecided []waiter
	for _, w := range u.waiting[namespace] {
		if w.grant == nil && !w.remake && (thorough || home.IsGated(w.pod)) {
			undecided = append(undecided, *w)
		}
	}
	if thorough && waiting > 0 {
		u.reviewed[namespace] = now
	}
	next := reviewInterval - now.Sub(u.reviewed[namespace])
	u.mu.Unlock()
	if waiting == 0 {
		return
	}
	a := u.newAssignment()
	defer u.Topologies.GiveBack(a.topology)
	slices.SortFunc(undecided, func(a, b waiter) int { return byAge(a.pod, b.pod) })
	for _, w := range undecided {
		switch gated := home.IsGated(w.pod); {
		case gated && !u.Resolver.Cached(w.pod) && u.Clock.Since(w.since) < ownerTimeout:
			next = ownerInterval
		case gated:
			g := a.grantFor(w.pod)
			u.order(w.pod, func(w *waiter) { w.grant = &g })
		case u.Clock.Since(w.since) >= reviewInterval && a.isStranded(w.pod, u.Clock.Since(w.since)):
			u.order(w.pod, func(w *waiter) { w.remake = true })
		}
	}
	u.namespaces.AddAfter(namespace, next)
}

// order notes a decision for a pod that still waits, and has it written.
func (u *Ungater) order(pod *v1.Pod, note func(*waiter)) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if w := u.waiting[pod.Namespace][pod.UID]; w != nil {
		note(w)
		u.writes.Add(podKey{pod.Namespace, pod.UID})
	}
}

func (u *Ungater) write(ctx context.Context, key podKey) {
	u.mu.Lock()
	var w waiter
	if current := u.waiting[key.namespace][key.uid]; current != nil {
		w = *current
	}
	u.mu.Unlock()
	var err error
	logger := klog.FromContext(ctx).WithValues("pod", klog.KObj(w.pod))
	switch {
	case w.remake:
		logger.V(2).Info("Deleting a Pending pod whose home cannot be changed, so that it is made again", "home", home.Of(w.pod))
		// The version makes it fail for a pod that has just been bound.
		err = u.Client.CoreV1().Pods(key.namespace).Delete(ctx, w.pod.Name,
			metav1.DeleteOptions{Preconditions: &metav1.Preconditions{UID: &w.pod.UID, ResourceVersion: &w.pod.ResourceVersion}})
		if err == nil {
			u.Events.Eventf(w.pod, nil, v1.EventTypeNormal, "HomeOutdated", "Deleting", "Deleted the Pending pod, which was not to go on waiting for %.400s", home.Of(w.pod).String())
		}
	case w.grant != nil && home.IsGated(w.pod):
		logger.V(4).Info("Ungating a pod", "home", w.grant.home, "pin", w.grant.pin)
		err = ungate(ctx, u.Client, w.pod, *w.grant)
		if w.grant.home.Key != "" && (apierrors.IsInvalid(err) || apierrors.IsForbidden(err) || apierrors.IsBadRequest(err)) {
			logger.Error(err, "Cannot give a pod its home, and so ungating it with none")
			err = ungate(ctx, u.Client, w.pod, grant{})
		}
	}
	if err == nil || apierrors.IsNotFound(err) {
		u.writes.Forget(key)
		return
	}
	if !apierrors.IsConflict(err) && ctx.Err() == nil {
		logger.Error(err, "Cannot ungate a pod")
		if home.IsGated(w.pod) {
			u.Events.Eventf(w.pod, nil, v1.EventTypeWarning, "GateNotLifted", "Releasing", "Cannot lift the scheduling gate %s, and will try again: %.800v", apis.GateHome, err)
		}
	}
	u.writes.AddRateLimited(key)
}
