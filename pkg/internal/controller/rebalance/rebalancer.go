// Package rebalance keeps running groups on their split, and reports on them in the status of policies.
//
// It works in passes. Each pass counts every group from the informers' caches and takes the next step for
// those that are off target, so that all it needs after a restart is the cluster itself.
package rebalance

import (
	"context"
	"errors"
	"maps"
	"time"

	"golang.org/x/time/rate"
	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/events"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/berth-scheduler/berth/pkg/apis/config"
	"github.com/berth-scheduler/berth/pkg/apis/v1alpha1"
	"github.com/berth-scheduler/berth/pkg/internal/configfile"
	"github.com/berth-scheduler/berth/pkg/internal/image/platform"
	"github.com/berth-scheduler/berth/pkg/internal/kube/metrics"
	"github.com/berth-scheduler/berth/pkg/internal/kube/watch"
	"github.com/berth-scheduler/berth/pkg/internal/simulate"
	"github.com/berth-scheduler/berth/pkg/internal/spread"
	"github.com/berth-scheduler/berth/pkg/internal/upstream"
	"github.com/berth-scheduler/berth/pkg/internal/wiring"
)

const (
	// After a pass the rebalancer rests restFactor times as long as it worked, within these bounds.
	restFactor = 30
	minRest    = 50 * time.Millisecond
	maxRest    = 2 * time.Second
	// retryInterval follows a write that failed.
	retryInterval  = 2 * time.Second
	requestTimeout = 10 * time.Second
)

// Rebalancer must run on the leader alone.
type Rebalancer struct {
	informers informers.SharedInformerFactory
	resolver  *spread.Resolver
	args      map[string]*config.WeightedSpreadArgs
	config    *configfile.Config
	sim       *simulate.Simulator
	client    kubernetes.Interface
	policies  *spread.Client
	events    events.EventRecorder
	limiter   *rate.Limiter
	poked     chan struct{}

	// Only passes use the rest.
	groups map[spread.GroupKey]*memory
	// generations holds each policy's as of the last pass. It is nil before the first.
	generations map[string]int64
	// written holds the policies as the last write of their status returned them, which the cache may not show yet.
	written map[types.UID]*v1alpha1.SchedulePolicy
	// invalid holds the warnings of bad annotations that have been given.
	invalid map[string]bool
	// recheckAt is when groups that found no room, or are settling, are next worth a dry run.
	recheckAt time.Time
}

// New returns a rebalancer for a scheduler that has been built and not started. The handle is any of
// its profiles'. It returns nil if no profile splits pods.
func New(ctx context.Context, shared *wiring.Parts, file *configfile.Config, handle fwk.Handle) (*Rebalancer, error) {
	r := &Rebalancer{
		informers: handle.SharedInformerFactory(), resolver: shared.Resolver, args: map[string]*config.WeightedSpreadArgs{}, config: file, events: handle.EventRecorder(), poked: make(chan struct{}, 1),
		groups: map[spread.GroupKey]*memory{}, written: map[types.UID]*v1alpha1.SchedulePolicy{},
	}
	if shared.Resolver == nil {
		return nil, nil
	}
	for _, p := range file.Profiles {
		if args := shared.Spread(p.SchedulerName).Args; args != nil {
			r.args[p.SchedulerName] = args
			if limit := rate.Limit(args.Rebalance.EvictionsPerMinute) / 60; r.limiter == nil || limit < r.limiter.Limit() {
				r.limiter = rate.NewLimiter(limit, 1)
			}
		}
	}
	if r.limiter == nil {
		return nil, nil
	}
	// Clients of its own, so that its writes and the scheduler's bindings do not wait for each other.
	restConfig := *handle.KubeConfig()
	restConfig.Timeout = requestTimeout
	var clientErr, policiesErr, simErr error
	r.client, clientErr = kubernetes.NewForConfig(&restConfig)
	r.policies, policiesErr = spread.NewClient(&restConfig)
	r.sim, simErr = simulate.New(ctx, shared, file, upstream.SourcesOf(handle))
	return r, errors.Join(clientErr, policiesErr, simErr, r.watch())
}

// watch asks for a pass after every change that can move a group off target, and after most that can let it
// back. The rest wait for stuckInterval.
func (r *Rebalancer) watch() error {
	informers := r.informers
	r.resolver.OnChange(func(func(*v1.Pod) bool) { r.poke() })
	return errors.Join(
		watch.Changes(informers.Core().V1().Pods().Informer(), func(_, after *v1.Pod) {
			if after == nil || r.splits(after) {
				r.poke()
			}
		}),
		watch.Changes(informers.Core().V1().Nodes().Informer(), func(before, after *v1.Node) {
			if before == nil || after == nil || nodeChanged(before, after) {
				r.poke()
			}
		}),
		watch.Changes(informers.Apps().V1().ReplicaSets().Informer(), func(_, after *appsv1.ReplicaSet) {
			if after == nil || r.config.Serves(after.Spec.Template.Spec.SchedulerName) {
				r.poke()
			}
		}),
		watch.Changes(informers.Policy().V1().PodDisruptionBudgets().Informer(), func(_, _ *policyv1.PodDisruptionBudget) { r.poke() }),
	)
}

// nodeChanged passes over heartbeats.
func nodeChanged(before, after *v1.Node) bool {
	return !maps.Equal(before.Labels, after.Labels) || platform.NodeOf(before) != platform.NodeOf(after) ||
		!readySince(before).Equal(readySince(after)) || !equality.Semantic.DeepEqual(before.Spec, after.Spec) ||
		!equality.Semantic.DeepEqual(before.Status.Allocatable, after.Status.Allocatable) ||
		len(before.Status.RuntimeHandlers) != len(after.Status.RuntimeHandlers)
}

// splits reports whether the pod belongs to a profile that has WeightedSpread.
func (r *Rebalancer) splits(pod *v1.Pod) bool {
	return r.args[pod.Spec.SchedulerName] != nil
}

func (r *Rebalancer) poke() {
	select {
	case r.poked <- struct{}{}:
	default:
	}
}

// Run makes passes until the context ends. The informers must have synced.
func (r *Rebalancer) Run(ctx context.Context) {
	ctx = klog.NewContext(ctx, klog.FromContext(ctx).WithName("rebalancer"))
	for {
		p := r.newPass()
		p.run(ctx)
		took := time.Since(p.now)
		metrics.Passes.Observe(took.Seconds())

		var due <-chan time.Time
		if !p.next.IsZero() {
			due = time.After(time.Until(p.next))
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(min(max(restFactor*took, minRest), maxRest)):
		}
		select {
		case <-ctx.Done():
			return
		case <-r.poked:
		case <-due:
		}
	}
}
