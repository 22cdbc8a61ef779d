package rebalance

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/tools/cache"
	"k8s.io/utils/ptr"

	"github.com/berth-scheduler/berth/pkg/internal/image"
	"github.com/berth-scheduler/berth/pkg/internal/image/evidence"
	"github.com/berth-scheduler/berth/pkg/internal/image/platform"
	"github.com/berth-scheduler/berth/pkg/internal/kube/metrics"
	"github.com/berth-scheduler/berth/pkg/internal/kube/watch"
	"github.com/berth-scheduler/berth/pkg/internal/kube/workload"
	"github.com/berth-scheduler/berth/pkg/internal/move"
	"github.com/berth-scheduler/berth/pkg/internal/spread"
)

// watchOwners registers what cannot be added to informers that have started.
func (c *Controller) watchOwners() {
	c.Resolver.OnChange(func(func(*v1.Pod) bool) { c.rulesLoop.Poke() })
	c.Simulator.Evidence.OnLearnt(func(learnt evidence.Key) {
		c.enqueueIf(func(key spread.GroupKey) bool { return key.Namespace == learnt.Namespace })
		c.roomLoop.Poke()
	})
}

// watchCluster hears of every change that can move a group off target, and of most that can let it back.
// It returns once the index holds every pod.
func (c *Controller) watchCluster(ctx context.Context) error {
	apps, core := c.Informers.Apps().V1(), c.Informers.Core().V1()
	pods, err := core.Pods().Informer().AddEventHandler(watch.Everything(c.podChanged))
	err = errors.Join(err,
		watch.Changes(core.Nodes().Informer(), c.nodeChanged),
		watch.Changes(core.Namespaces().Informer(), c.namespaceChanged),
		watch.Changes(core.ResourceQuotas().Informer(), c.quotaChanged),
		watch.Changes(apps.ReplicaSets().Informer(), c.replicaSetChanged),
		watch.Changes(apps.Deployments().Informer(), c.deploymentChanged),
		watch.Changes(apps.StatefulSets().Informer(), func(before, after *appsv1.StatefulSet) {
			c.ownerChanged(spread.KeyOfOwner(workload.StatefulSet, cmp.Or(after, before)), relabelled(before, after))
			c.enqueuePools(cmp.Or(after, before).Namespace)
		}),
		watch.Changes(c.Informers.Policy().V1().PodDisruptionBudgets().Informer(), c.budgetChanged))
	metrics.SetPaused(c.paused())
	if err == nil && !cache.WaitForCacheSync(ctx.Done(), pods.HasSynced) {
		return ctx.Err()
	}
	return err
}

func (c *Controller) podChanged(before, after *v1.Pod) {
	// The planner comes first, so that a dry run knows at least what its group's decision does.
	c.planner.podChanged(before, after)
	for _, key := range c.index.Update(before, after) {
		if !c.touch(key) && (before == nil || relabelled(before, after)) && !c.isPlain(after) {
			c.queue.Add(key)
		}
	}
	c.ungater.PodChanged(before, after)
	if key, concerned := c.placeholders.PodChanged(before, after); concerned {
		c.queue.Add(key)
	}
	if after == nil && before.Spec.NodeName != "" {
		c.roomLoop.Poke()
	}
}

// relabelled reports whether an update has changed an object in what a pod's rule can depend on.
func relabelled[T interface {
	comparable
	metav1.Object
}](before, after T) bool {
	var none T
	if before == none || after == none {
		return false
	}
	return before.GetUID() != after.GetUID() || !maps.Equal(before.GetLabels(), after.GetLabels()) || !maps.Equal(before.GetAnnotations(), after.GetAnnotations()) ||
		!slices.EqualFunc(before.GetOwnerReferences(), after.GetOwnerReferences(), func(a, b metav1.OwnerReference) bool {
			return a.UID == b.UID && ptr.Equal(a.Controller, b.Controller)
		})
}

// touch queues a group that is kept: at once if it has a move under way, and otherwise in its turn, so that many events share a decision.
func (c *Controller) touch(key spread.GroupKey) (kept bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case c.moving.Has(key):
		c.queue.Add(key)
	case c.entries[key] != nil:
		c.touched.Insert(key)
		c.touchedLoop.Poke()
	default:
		return false
	}
	return true
}

// ownerChanged also queues a group that is not kept, if the change may have given it a rule.
func (c *Controller) ownerChanged(key spread.GroupKey, mayGiveRule bool) {
	if !c.touch(key) && mayGiveRule && c.index.Has(key) {
		c.queue.Add(key)
	}
}

func (c *Controller) enqueueTouched() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for key := range c.touched {
		c.queue.Add(key)
	}
	c.touchedLoop.Spend(routineCost(len(c.touched)))
	c.touched = sets.New[spread.GroupKey]()
}

func (c *Controller) enqueueMoving() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for key := range c.moving {
		c.queue.Add(key)
	}
}

func (c *Controller) enqueuePools(namespace string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, key := range c.pools[namespace] {
		c.queue.Add(key)
	}
}

func (c *Controller) namespaceChanged(before, after *v1.Namespace) {
	if cmp.Or(after, before).Name == c.Namespace && spread.IsPaused(before) != spread.IsPaused(after) {
		metrics.SetPaused(spread.IsPaused(after))
		c.enqueueIf(func(key spread.GroupKey) bool { return c.offTarget.Has(key) || c.moving.Has(key) })
	}
}

func (c *Controller) nodeChanged(before, after *v1.Node) {
	name := cmp.Or(after, before).Name
	c.planner.nodeChanged(name) // A dry run also reads the images that a node holds.
	changed := before == nil || after == nil || differs(before, after)
	if changed || !image.SameListing(before.Status.Images, after.Status.Images) {
		c.nodes.NodeChanged(name)
	}
	if !changed {
		return
	}
	for _, key := range c.index.On(name) {
		c.touch(key)
	}
	c.enqueueMoving() // The node may be a destination.
	c.Status.Refresh()
	c.nodesLoop.Poke()
	c.roomLoop.Poke()
}

// differs passes over heartbeats.
func differs(before, after *v1.Node) bool {
	return !maps.Equal(before.Labels, after.Labels) || platform.NodeOf(before) != platform.NodeOf(after) ||
		!move.ReadySince(before).Equal(move.ReadySince(after)) || !equality.Semantic.DeepEqual(before.Spec, after.Spec) ||
		!equality.Semantic.DeepEqual(before.Status.Allocatable, after.Status.Allocatable) ||
		!equality.Semantic.DeepEqual(before.Status.RuntimeHandlers, after.Status.RuntimeHandlers)
}

func (c *Controller) replicaSetChanged(before, after *appsv1.ReplicaSet) {
	set := cmp.Or(after, before)
	c.ownerChanged(spread.KeyOfOwner(workload.ReplicaSet, set), relabelled(before, after))
	c.enqueuePools(set.Namespace)
	if owner := metav1.GetControllerOfNoCopy(set); owner != nil {
		c.touchOwnedBy(owner.UID, false)
	}
}

func (c *Controller) deploymentChanged(before, after *appsv1.Deployment) {
	deployment := cmp.Or(after, before)
	c.touchOwnedBy(deployment.UID, relabelled(before, after))
	c.enqueuePools(deployment.Namespace)
	if deployment.Namespace == c.Namespace && deployment.Name == spread.SchedulerDeployment {
		c.enqueueIf(c.offTarget.Has)
	}
}

func (c *Controller) touchOwnedBy(owner types.UID, mayGiveRule bool) {
	for _, set := range c.Resolver.SetsOf(owner) {
		c.ownerChanged(spread.KeyOfOwner(workload.ReplicaSet, set), mayGiveRule)
	}
}

func (c *Controller) budgetChanged(before, after *policyv1.PodDisruptionBudget) {
	namespace := cmp.Or(after, before).Namespace
	edited := before == nil || after == nil || before.Generation != after.Generation
	c.enqueueIf(func(key spread.GroupKey) bool { return key.Namespace == namespace && (edited || c.offTarget.Has(key)) })
}
