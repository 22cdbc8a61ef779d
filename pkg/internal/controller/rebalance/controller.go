// Package rebalance keeps running groups on their split. It must run on the leader alone.
//
// Events file pods in an index of groups and put the groups that they touch in a work queue. For each, a worker
// observes a plain value, hands it to package move, and acts on the answer.
package rebalance

import (
	"context"
	"errors"
	"math"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	appslisters "k8s.io/client-go/listers/apps/v1"
	corelisters "k8s.io/client-go/listers/core/v1"
	policylisters "k8s.io/client-go/listers/policy/v1"
	"k8s.io/client-go/tools/events"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/klog/v2"
	"k8s.io/utils/clock"
	"k8s.io/utils/ptr"

	"github.com/berth-scheduler/berth/pkg/apis/config"
	"github.com/berth-scheduler/berth/pkg/apis/v1alpha1"
	"github.com/berth-scheduler/berth/pkg/internal/controller/autoscale"
	"github.com/berth-scheduler/berth/pkg/internal/controller/history"
	"github.com/berth-scheduler/berth/pkg/internal/controller/status"
	"github.com/berth-scheduler/berth/pkg/internal/controller/throttle"
	"github.com/berth-scheduler/berth/pkg/internal/kube/watch"
	"github.com/berth-scheduler/berth/pkg/internal/move"
	"github.com/berth-scheduler/berth/pkg/internal/simulate"
	"github.com/berth-scheduler/berth/pkg/internal/spread"
)

const (
	// workers is enough that requests which hang, as on an admission webhook, hold up no other group.
	workers = 16
	// After a decision its group cools down for cooldownFactor times as long as that took, within these bounds.
	cooldownFactor = 10
	minCooldown    = 20 * time.Millisecond
	maxCooldown    = 2 * time.Second
	// maxGathering bounds how long the events of a group with no move are gathered for one decision.
	maxGathering = 500 * time.Millisecond
	// maxNodesCooldown bounds how long a group goes without hearing of a node that has none of its pods, or that there may be room.
	maxNodesCooldown = time.Minute
	// wakeCost is what a loop is charged for each group that it wakes.
	wakeCost = 500 * time.Microsecond
)

// routineCost is the charge for wakes that seldom lead to anything. It spaces them up to three seconds further apart.
func routineCost(groups int) time.Duration {
	return wakeCost * time.Duration(groups+10*min(groups, 20))
}

// Options holds what the controller uses.
type Options struct {
	Informers informers.SharedInformerFactory
	Resolver  *spread.Resolver
	Simulator *simulate.Simulator
	// Profiles holds the arguments of WeightedSpread by scheduler name, nil where a profile disables it.
	Profiles map[string]*config.WeightedSpreadArgs
	// Namespace is Berth's own.
	Namespace string

	// GateClient is for gated pods alone, which must wait for nothing else.
	Client, GateClient kubernetes.Interface
	// ScaleUpRefused reports whether Cluster Autoscaler has said that it will add no node for a pod.
	ScaleUpRefused func(*v1.Pod) bool

	Moves  history.Client
	Owners OwnerReader
	Status *status.Updater
	Events events.EventRecorder
	Clock  clock.WithTicker
}

// Controller is the rebalancer.
type Controller struct {
	Options
	index   *spread.Index
	queue   workqueue.TypedDelayingInterface[spread.GroupKey]
	history *history.Store
	planner *planner
	pacer   *throttle.Pacer[spread.GroupKey]
	nodes   *spread.Topologies
	since   time.Time

	sets        appslisters.ReplicaSetLister
	deployments appslisters.DeploymentLister
	budgets     policylisters.PodDisruptionBudgetLister
	claims      corelisters.PersistentVolumeClaimLister

	ungater      *autoscale.Ungater
	placeholders *autoscale.Placeholders

	// room counts the times that the cluster may have gained room.
	room                                        atomic.Int64
	roomLoop, nodesLoop, rulesLoop, touchedLoop *throttle.Loop

	mu      sync.Mutex
	entries map[spread.GroupKey]*entry
	// pools holds the keys of the entries that are pools, by namespace.
	pools map[string][]spread.GroupKey
	// offTarget and moving hold the groups that events outside them can concern.
	offTarget, moving sets.Set[spread.GroupKey]
	// touched holds the groups with events of their own that are not queued yet.
	touched sets.Set[spread.GroupKey]
	// behind holds the groups that have not been reported since rulesVersion.
	behind       sets.Set[spread.GroupKey]
	rulesVersion int64
}

// entry is what is kept of a group. Only the worker that holds the group's key uses it.
type entry struct {
	memory   move.Memory
	facts    factsCaches
	expected expectations
	// cooldownUntil is when the next decision may be made, and tokenUntil when a turn that was taken runs out.
	cooldownUntil, tokenUntil time.Time
	failures                  int
	reported                  reported
}

// New returns a controller. It must be called before the informers start.
func New(opts Options) *Controller {
	apps, core := opts.Informers.Apps().V1(), opts.Informers.Core().V1()
	c := &Controller{
		Options: opts, index: spread.NewIndex(opts.Resolver), nodes: spread.NewTopologies(core.Nodes().Lister()),
		queue:    workqueue.NewTypedDelayingQueueWithConfig(workqueue.TypedDelayingQueueConfig[spread.GroupKey]{Name: "berth_rebalance", Clock: opts.Clock}),
		roomLoop: throttle.New(opts.Clock, maxNodesCooldown), nodesLoop: throttle.New(opts.Clock, maxNodesCooldown), rulesLoop: throttle.New(opts.Clock, maxCooldown),
		entries: map[spread.GroupKey]*entry{}, offTarget: sets.New[spread.GroupKey](), moving: sets.New[spread.GroupKey](), rulesVersion: -1,
		pools: map[string][]spread.GroupKey{}, touched: sets.New[spread.GroupKey](), touchedLoop: throttle.New(opts.Clock, maxGathering),
		sets: apps.ReplicaSets().Lister(), deployments: apps.Deployments().Lister(),
		budgets: opts.Informers.Policy().V1().PodDisruptionBudgets().Lister(), claims: core.PersistentVolumeClaims().Lister(),
	}
	c.history = history.New(opts.Moves, opts.Clock)
	c.planner = newPlanner(opts.Simulator, core)
	c.ungater, c.placeholders = c.newUngater(), autoscale.NewPlaceholders(opts.Client, core.ResourceQuotas().Lister(), opts.Namespace)
	perMinute := int32(math.MaxInt32)
	for _, args := range opts.Profiles {
		if args != nil {
			perMinute = min(perMinute, args.Rebalance.EvictionsPerMinute)
		}
	}
	c.pacer = throttle.NewPacer(perMinute, c.enqueueAt)
	c.watchOwners()
	return c
}

// Run works until the context ends. The informers must have synced.
func (c *Controller) Run(ctx context.Context) {
	ctx = klog.NewContext(ctx, klog.FromContext(ctx).WithName("rebalancer"))
	defer c.queue.ShutDown()
	if err := c.start(ctx); err != nil {
		klog.FromContext(ctx).Error(err, "Not rebalancing")
		return
	}
	go c.ungater.Run(ctx)
	go c.sweep(ctx)
	go c.Status.Run(ctx, c)
	go c.touchedLoop.Run(ctx, c.enqueueTouched)
	go c.rulesLoop.Run(ctx, c.followRules)
	go c.nodesLoop.Run(ctx, func() {
		c.nodesLoop.Spend(routineCost(c.enqueueIf(func(spread.GroupKey) bool { return true })))
	})
	go c.roomLoop.Run(ctx, func() {
		c.room.Add(1)
		c.roomLoop.Spend(wakeCost * time.Duration(c.enqueueIf(c.offTarget.Has)))
	})
	for range workers {
		go watch.Drain(c.queue, func(key spread.GroupKey) { c.work(ctx, key) })
	}
	wait.UntilWithContext(ctx, c.planner.dropIfIdle, copyMaxIdle)
}

// start fills the index, and reserves the room of the moves that an earlier leader began.
func (c *Controller) start(ctx context.Context) error {
	c.since = c.Clock.Now()
	if err := errors.Join(c.history.Watch(ctx, c.enqueueFor), c.watchCluster(ctx)); err != nil {
		return err
	}
	for _, key := range c.index.Keys() {
		members := c.index.Members(key, c.splits)
		if members.Group == nil {
			continue
		}
		var reservations []*v1.Pod
		for _, part := range ptr.Deref(members.Pool, spread.Pool{Sets: []spread.Members{members}}).Sets {
			moves := move.MovesOf(part, c.ownerOf(part.Key, part), c.since)
			reservations = append(reservations, reservationsOf(slices.DeleteFunc(moves, move.Move.Placed))...)
		}
		c.reserve(key, reservations)
	}
	c.followRules()
	return nil
}

func (c *Controller) work(ctx context.Context, key spread.GroupKey) {
	c.mu.Lock()
	e := c.entries[key]
	if e == nil {
		e = &entry{facts: factsCaches{}}
		c.entries[key] = e
		if key.Pool {
			c.pools[key.Namespace] = append(c.pools[key.Namespace], key)
		}
	}
	c.mu.Unlock()
	next := e.cooldownUntil
	if !c.Clock.Now().Before(next) {
		logger := klog.FromContext(ctx).WithValues("namespace", key.Namespace, "group", key.Name)
		next = c.sync(klog.NewContext(ctx, logger), key, e)
	}
	if !next.IsZero() {
		c.enqueueAt(key, next)
	}
}

// forget drops a group that has no pods, or only plain ones.
func (c *Controller) forget(key spread.GroupKey) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.entries, key)
	if key.Pool {
		c.pools[key.Namespace] = slices.DeleteFunc(c.pools[key.Namespace], func(other spread.GroupKey) bool { return other == key })
		if len(c.pools[key.Namespace]) == 0 {
			delete(c.pools, key.Namespace)
		}
	}
}

func (c *Controller) enqueueAt(key spread.GroupKey, when time.Time) {
	c.queue.AddAfter(key, when.Sub(c.Clock.Now()))
}

// enqueueIf queues the known groups that pass a test, which runs under the lock, and counts them.
func (c *Controller) enqueueIf(test func(spread.GroupKey) bool) (queued int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for key := range c.entries {
		if test(key) {
			c.queue.Add(key)
			queued++
		}
	}
	return queued
}

// serves reports whether a pod belongs to one of the profiles or is adopted, and splits whether that has WeightedSpread.
func (c *Controller) serves(pod *v1.Pod) bool {
	return c.Simulator.Splits(pod)
}

func (c *Controller) splits(pod *v1.Pod) bool {
	return c.serves(pod) && c.argsFor(pod) != nil
}

// argsFor takes the main profile for a pod that is adopted.
func (c *Controller) argsFor(pod *v1.Pod) *config.WeightedSpreadArgs {
	return c.Profiles[c.Simulator.Config.Profile(pod.Spec.SchedulerName).SchedulerName]
}

// followRules queues every group after a change to the policies or to a namespace's labels.
func (c *Controller) followRules() {
	c.mu.Lock()
	defer c.mu.Unlock()
	version := c.Resolver.Version()
	if version == c.rulesVersion {
		return
	}
	c.room.Add(1) // Other tolerations or preferences may open other nodes.
	c.rulesVersion, c.behind = version, sets.KeySet(c.entries).Insert(c.index.Keys()...)
	for key := range c.behind {
		c.queue.Add(key)
	}
	c.Status.Refresh()
}

// Behind implements status.Source.
func (c *Controller) Behind() sets.Set[string] {
	c.followRules()
	c.mu.Lock()
	keys := c.behind.UnsortedList()
	c.mu.Unlock()
	policies := sets.New[string]()
	for _, key := range keys {
		if members := c.index.Members(key, c.splits); members.Group != nil {
			policies.Insert(members.Rule.Policy).Insert(members.Shadowed...)
		} else if report := foreignReport(c.foreignOf(key)); report != nil {
			policies.Insert(report.Policy).Insert(report.Shadowed...)
		}
	}
	return policies
}

// Missing implements status.Source.
func (c *Controller) Missing(rule *spread.Rule) []string {
	topology := c.nodes.Borrow()
	defer c.nodes.GiveBack(topology)
	return topology.Missing(rule)
}

// LabelFault implements status.Source.
func (c *Controller) LabelFault(rule *spread.Rule) spread.LabelFault {
	topology := c.nodes.Borrow()
	defer c.nodes.GiveBack(topology)
	return topology.LabelFault(rule)
}

// enqueueFor queues the groups that a PodMove may concern.
func (c *Controller) enqueueFor(m *v1alpha1.PodMove) {
	if m.Status.Phase == v1alpha1.MoveRunning || c.Clock.Now().Before(m.Status.BackoffUntil.Time) {
		controller := m.Spec.Controller
		c.queue.Add(spread.KeyOfOwner(controller.Kind, &metav1.ObjectMeta{Namespace: m.Namespace, Name: controller.Name, UID: controller.UID}))
		c.enqueuePools(m.Namespace)
	}
}

// sweepHistory also looks again at each move under way, since one whose pods are all gone raises no event.
func (c *Controller) sweepHistory(ctx context.Context) {
	for _, m := range c.history.Running() {
		c.enqueueFor(m)
	}
	if err := c.history.Sweep(ctx); err != nil {
		klog.FromContext(ctx).Error(err, "Cannot bring the PodMoves up to date")
	}
}
