// Package hub is a second scheduler for a Karmada control plane. It decides how many replicas each member gets,
// and leaves copying the objects and summing their status to Karmada.
package hub

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/events"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/klog/v2"
	"k8s.io/utils/clock"

	"github.com/berth-scheduler/berth/pkg/apis/config"
	"github.com/berth-scheduler/berth/pkg/apis/v1alpha1"
	"github.com/berth-scheduler/berth/pkg/internal/configfile"
	"github.com/berth-scheduler/berth/pkg/internal/controller/history"
	"github.com/berth-scheduler/berth/pkg/internal/controller/status"
	"github.com/berth-scheduler/berth/pkg/internal/controller/throttle"
	"github.com/berth-scheduler/berth/pkg/internal/image/registry"
	"github.com/berth-scheduler/berth/pkg/internal/kube/karmada"
	"github.com/berth-scheduler/berth/pkg/internal/kube/metrics"
	"github.com/berth-scheduler/berth/pkg/internal/kube/watch"
	"github.com/berth-scheduler/berth/pkg/internal/spread"
	"github.com/berth-scheduler/berth/pkg/internal/spread/clusters"
)

const (
	workers        = 8
	requestTimeout = 10 * time.Second
	// maxRoomWait is the longest that a workload which wants room waits to hear that there may be some.
	maxRoomWait = 10 * time.Second
	maxBackoff  = 30 * time.Second
)

// Options is what a hub is made of.
type Options struct {
	REST   *rest.Config
	Config *configfile.Config
	// Resources names the kinds to watch, as kubectl does: "deployments.apps".
	Resources []string
	// Namespace is Berth's own on the control plane. It need not exist.
	Namespace string
	Events    events.EventRecorder
	Clock     clock.WithTickerAndDelayedExecution
}

// Hub splits the objects of one control plane.
type Hub struct {
	Options
	karmada   *karmada.Client
	images    *configfile.Checkers
	rebalance config.Rebalance

	informers informers.SharedInformerFactory
	// custom holds the informers that are not the factory's.
	custom                                  []cache.SharedIndexInformer
	clusters, bindings, policies, overrides cache.SharedIndexInformer
	// scripts and webhooks hold Karmada's interpreters.
	scripts, webhooks cache.SharedIndexInformer
	kinds             map[string]*kind
	handlers          []cache.DoneChecker

	rules spread.HubRules
	// changing is above 0 while a policy applies whose objects are not all in behind yet.
	changing atomic.Int32
	queue    workqueue.TypedRateLimitingInterface[clusters.Key]
	pacer    *throttle.Pacer[clusters.Key]
	roomLoop *throttle.Loop
	updater  *status.Updater
	reports  *reports
	history  *history.Store
	guards   *guardIndex

	// deciding makes decisions take turns, so that each sees the room that the last has reserved. It guards the
	// cluster caches, and is never held during a request.
	deciding sync.Mutex
	members  map[string]*clusterCache

	mu sync.Mutex
	// entries holds the objects that a rule selects, wantRoom those to decide again when room may have grown,
	// and behind those that have not been decided since the rules changed.
	entries          map[clusters.Key]*entry
	wantRoom, behind sets.Set[clusters.Key]
}

// New checks that the server is a Karmada control plane on which the hub may read what it needs.
func New(ctx context.Context, opts Options) (*Hub, error) {
	metrics.Register()
	h := &Hub{
		Options: opts, roomLoop: throttle.New(opts.Clock, maxRoomWait), members: map[string]*clusterCache{}, entries: map[clusters.Key]*entry{},
		wantRoom: sets.New[clusters.Key](), behind: sets.New[clusters.Key](), guards: newGuardIndex(),
		queue: workqueue.NewTypedRateLimitingQueueWithConfig(workqueue.NewTypedItemExponentialFailureRateLimiter[clusters.Key](50*time.Millisecond, maxBackoff),
			workqueue.TypedRateLimitingQueueConfig[clusters.Key]{Name: "berth_hub", Clock: opts.Clock}),
	}
	client, clientErr := kubernetes.NewForConfig(opts.REST)
	others, othersErr := metadata.NewForConfig(opts.REST)
	policies, policiesErr := spread.NewClient(opts.REST)
	moves, movesErr := history.NewClient(opts.REST)
	var karmadaErr, imagesErr error
	h.karmada, karmadaErr = karmada.NewClient(opts.REST)
	h.images, imagesErr = opts.Config.Checkers(registry.Options{Secrets: registry.SecretsFrom(client)})
	if err := errors.Join(clientErr, othersErr, policiesErr, movesErr, karmadaErr, imagesErr); err != nil {
		return nil, err
	}
	h.rebalance = opts.Config.Rebalance()
	h.pacer = throttle.NewPacer(h.rebalance.EvictionsPerMinute, h.enqueueAt)
	h.updater = status.NewUpdater(&h.rules, timely{policies}, opts.Events, opts.Clock)
	h.reports, h.history = newReports(h.updater), history.New(moves, opts.Clock)

	asking, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	if is, err := h.karmada.IsHub(asking); err != nil {
		return nil, err
	} else if !is {
		return nil, fmt.Errorf("%s is not a Karmada control plane: it serves no Clusters or no ResourceBindings (give the kubeconfig of Karmada's own API server)", opts.REST.Host)
	}
	h.informers = informers.NewSharedInformerFactoryWithOptions(client, 0, informers.WithTransform(watch.Trim))
	if err := h.findKinds(asking, client.Discovery(), others); err != nil {
		return nil, err
	}
	if err := mayList(asking, others, karmada.Clusters, karmada.Bindings, karmada.Policies, karmada.Overrides,
		karmada.Customizations, karmada.WebhookConfigurations, namespaces, serviceAccounts); err != nil {
		return nil, err
	}
	if err := mayList(asking, others, v1alpha1.SchemeGroupVersion.WithResource("schedulepolicies")); err != nil && !apierrors.IsNotFound(err) {
		return nil, err
	}
	return h, h.watch(ctx, policies.Sources().Cluster, others)
}

// Run decides until the context ends.
func (h *Hub) Run(ctx context.Context) {
	defer h.queue.ShutDown()
	h.informers.Start(ctx.Done())
	for _, informer := range h.custom {
		go informer.RunWithContext(ctx)
	}
	if !cache.WaitFor(ctx, "", h.handlers...) || h.history.Watch(ctx, func(*v1alpha1.PodMove) {}) != nil {
		return
	}
	h.restorePools()
	metrics.Leader.Set(1)
	klog.FromContext(ctx).Info("Splitting over the members of a Karmada control plane", "members", h.clusters.GetStore().ListKeys())
	go h.updater.Run(ctx, source{h})
	go h.roomLoop.Run(ctx, func() { h.enqueueIf(h.wantRoom.Has) })
	go wait.UntilWithContext(ctx, h.expireReservations, maxRoomWait)
	go wait.UntilWithContext(ctx, h.sweep, sweepInterval)
	for range workers {
		go watch.Drain(h.queue, func(key clusters.Key) { h.work(ctx, key) })
	}
	<-ctx.Done()
}

func (h *Hub) work(ctx context.Context, key clusters.Key) {
	logger := klog.FromContext(ctx).WithValues("kind", key.Kind, "object", klog.KRef(key.Namespace, key.Name))
	if err := h.sync(klog.NewContext(ctx, logger), key); err != nil {
		if !isRace(err) && ctx.Err() == nil {
			logger.Error(err, "Cannot split an object; trying again")
		}
		h.queue.AddRateLimited(key)
	} else {
		h.queue.Forget(key)
	}
}

func (h *Hub) enqueueAt(key clusters.Key, at time.Time) {
	h.queue.AddAfter(key, at.Sub(h.Clock.Now()))
}
