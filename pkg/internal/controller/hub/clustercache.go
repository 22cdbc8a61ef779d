package hub

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	v1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	apiwatch "k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"

	"github.com/berth-scheduler/berth/pkg/internal/image/evidence"
	"github.com/berth-scheduler/berth/pkg/internal/kube/autoscaler"
	"github.com/berth-scheduler/berth/pkg/internal/kube/karmada"
	"github.com/berth-scheduler/berth/pkg/internal/kube/watch"
	"github.com/berth-scheduler/berth/pkg/internal/kube/workload"
	"github.com/berth-scheduler/berth/pkg/internal/move"
	"github.com/berth-scheduler/berth/pkg/internal/simulate/member"
	"github.com/berth-scheduler/berth/pkg/internal/spread/clusters"
)

const (
	// firstReadTimeout is how long a member may take to list its nodes and pods before it is called unreadable. The lists go on.
	firstReadTimeout = 15 * time.Second
	// rereadInterval is how soon a member is read anew after an error.
	rereadInterval = 2 * time.Second
)

// clusterCache keeps up with one Ready member, through watches of its own. Hub.deciding guards its fields.
type clusterCache struct {
	uid  types.UID
	stop context.CancelFunc
	// cache is nil until the member has been read, and again after an error. doubt then says why.
	cache *member.Cache
	doubt *clusters.Obstacle
	// autoscalers is set with the cache.
	autoscalers *autoscaler.Detector
}

// follow starts reading a member when it turns Ready, and stops when it does not: a watch of a hung member may never end.
func (h *Hub) follow(ctx context.Context, name string, cluster *karmada.Cluster) {
	h.deciding.Lock()
	defer h.deciding.Unlock()
	ready := false
	if cluster != nil {
		ready, _ = cluster.Ready()
	}
	if m := h.members[name]; m != nil {
		if ready && m.uid == cluster.UID {
			return
		}
		m.stop()
		delete(h.members, name)
	}
	if !ready {
		return
	}
	ctx, stop := context.WithCancel(klog.NewContext(ctx, klog.FromContext(ctx).WithValues("member", name)))
	m := &clusterCache{uid: cluster.UID, stop: stop, doubt: notRead}
	h.members[name] = m
	backoff := wait.Backoff{Duration: rereadInterval, Factor: 1.5, Jitter: 0.2, Steps: 4}
	go func() {
		_ = backoff.DelayWithReset(h.Clock, time.Minute).Until(ctx, true, true, func(ctx context.Context) (bool, error) {
			h.unreadable(ctx, m, h.read(ctx, name, m))
			return false, nil
		})
	}()
}

var notRead = &clusters.Obstacle{Kind: clusters.Unread, Detail: "the hub is reading its nodes and pods"}

// unreadable drops a member's cache. The first error is kept, so that each retry does not rewrite every status.
func (h *Hub) unreadable(ctx context.Context, m *clusterCache, err error) {
	h.deciding.Lock()
	defer h.deciding.Unlock()
	if ctx.Err() != nil || m.doubt.Is(clusters.Unreadable) {
		return
	}
	klog.FromContext(ctx).Error(err, "Cannot read a member; it keeps what it has, and gets nothing new")
	m.cache, m.doubt = nil, &clusters.Obstacle{Kind: clusters.Unreadable, Detail: err.Error(), Since: h.Clock.Now()}
	h.roomLoop.Poke()
}

// read keeps a fresh cache of a member until a request fails, and returns why.
func (h *Hub) read(ctx context.Context, name string, m *clusterCache) error {
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	config := h.karmada.Member(name)
	config.ContentType, config.AcceptContentTypes = runtime.ContentTypeProtobuf, runtime.ContentTypeProtobuf+","+runtime.ContentTypeJSON
	client, clientErr := kubernetes.NewForConfig(config)
	records, recordsErr := evidence.NewClient(config)
	cached, cacheErr := member.Open(ctx, h.Config)
	autoscalers, autoscalersErr := autoscaler.NewDetector(h.karmada.Member(name), func(autoscaler.Found) { h.roomLoop.Poke() })
	if err := errors.Join(clientErr, recordsErr, cacheErr, autoscalersErr); err != nil {
		return err
	}
	go autoscalers.Run(ctx)
	var synced []cache.DoneChecker
	for _, informer := range []cache.SharedIndexInformer{
		informerOf(failing(client.CoreV1().Nodes(), fail), &v1.Node{}),
		informerOf(failing(client.CoreV1().Pods(metav1.NamespaceAll), fail), &v1.Pod{}),
		informerOf(failing(client.CoreV1().Namespaces(), fail), &v1.Namespace{}),
		informerOf(failing(client.NodeV1().RuntimeClasses(), fail), &nodev1.RuntimeClass{}),
		informerOf(failing(client.SchedulingV1().PriorityClasses(), fail), &schedulingv1.PriorityClass{}),
		records.Informer(),
	} {
		registration, err := informer.AddEventHandler(watch.Objects(func(before, after workload.Object) { h.memberChanged(cached, before, after) }))
		if err := errors.Join(err, informer.SetTransform(watch.Trim), informer.SetWatchErrorHandler(func(*cache.Reflector, error) {})); err != nil {
			return err
		}
		synced = append(synced, registration.HasSyncedChecker())
		go informer.RunWithContext(ctx)
	}
	soon, cancel := context.WithTimeout(ctx, firstReadTimeout)
	defer cancel()
	if !cache.WaitFor(soon, "", synced...) {
		h.unreadable(ctx, m, fmt.Errorf("no answer within %v", firstReadTimeout))
	}
	if cache.WaitFor(ctx, "", synced...) && cache.WaitForCacheSync(ctx.Done(), autoscalers.HasSettled) {
		h.deciding.Lock()
		m.cache, m.doubt, m.autoscalers = cached, nil, autoscalers
		h.deciding.Unlock()
		klog.FromContext(ctx).V(2).Info("Read a member")
		h.enqueueAll()
	}
	<-ctx.Done()
	return context.Cause(ctx)
}

// failingClient reports the errors that an informer would retry in silence, while its cache grew stale.
type failingClient[L runtime.Object] struct {
	client listWatcher[L]
	fail   context.CancelCauseFunc
}

func failing[L runtime.Object](client listWatcher[L], fail context.CancelCauseFunc) listWatcher[L] {
	return failingClient[L]{client, fail}
}

func (c failingClient[L]) List(ctx context.Context, opts metav1.ListOptions) (L, error) {
	list, err := c.client.List(ctx, opts)
	return list, c.note(err)
}

func (c failingClient[L]) Watch(ctx context.Context, opts metav1.ListOptions) (apiwatch.Interface, error) {
	watcher, err := c.client.Watch(ctx, opts)
	return watcher, c.note(err)
}

func (c failingClient[L]) note(err error) error {
	if err != nil && !apierrors.IsResourceExpired(err) && !apierrors.IsGone(err) {
		c.fail(err)
	}
	return err
}

func (h *Hub) memberChanged(cached *member.Cache, before, after workload.Object) {
	oldPod, _ := before.(*v1.Pod)
	newPod, _ := after.(*v1.Pod)
	replaced := oldPod != nil && newPod != nil && (oldPod.UID != newPod.UID || member.OwnerOf(oldPod) != member.OwnerOf(newPod))
	h.deciding.Lock()
	grew := (after == nil || replaced) && cached.Delete(before)
	grew = (after != nil && cached.Put(after)) || grew
	h.deciding.Unlock()
	if grew {
		h.roomLoop.Poke()
	}
	oldNode, _ := before.(*v1.Node)
	if newNode, _ := after.(*v1.Node); move.IsCordoned(oldNode) != move.IsCordoned(newNode) {
		h.enqueueIf(func(key clusters.Key) bool { return key.Kind == kindBudget })
	}
	// What becomes of a running pod comes with its binding's status.
	if pod := cmp.Or(newPod, oldPod); pod != nil && (oldPod == nil || newPod == nil || oldPod.Spec.NodeName == "" || workload.Finished(newPod)) {
		h.enqueueKnown(member.OwnerOf(pod))
	}
}

func (h *Hub) expireReservations(context.Context) {
	h.deciding.Lock()
	defer h.deciding.Unlock()
	for _, m := range h.members {
		if m.cache != nil && m.cache.Expire(h.Clock.Now()) {
			h.roomLoop.Poke()
		}
	}
}
