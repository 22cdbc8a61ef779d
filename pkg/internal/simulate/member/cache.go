// Package member measures how many replicas of a workload a member cluster can hold, by running the real profile
// over a cluster cache of it. The cache has nodes, pods, namespaces and classes, and no volumes, devices or policies.
package member

import (
	"context"
	"maps"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"

	"github.com/berth-scheduler/berth/pkg/apis/v1alpha1"
	"github.com/berth-scheduler/berth/pkg/internal/configfile"
	"github.com/berth-scheduler/berth/pkg/internal/image/platform"
	"github.com/berth-scheduler/berth/pkg/internal/image/registry"
	"github.com/berth-scheduler/berth/pkg/internal/kube/watch"
	"github.com/berth-scheduler/berth/pkg/internal/kube/workload"
	"github.com/berth-scheduler/berth/pkg/internal/move"
	"github.com/berth-scheduler/berth/pkg/internal/simulate"
	"github.com/berth-scheduler/berth/pkg/internal/spread"
	"github.com/berth-scheduler/berth/pkg/internal/spread/clusters"
)

// reservationMaxAge is how long room stays reserved for replicas whose pods do not come, as under a full quota.
const reservationMaxAge = time.Minute

// Cache is the cluster cache of one member. It is not safe for concurrent use.
type Cache struct {
	sim    *simulate.Simulator
	logger klog.Logger

	nodes      map[string]*v1.Node
	pods       map[clusters.Key]map[types.UID]*v1.Pod
	priorities map[string]*schedulingv1.PriorityClass
	// reservations holds the room of replicas that the member has been given, and whose pods have no node yet.
	reservations map[clusters.Key]*reservation

	// admission is nil, and loaded false, when they have to be made again.
	admission *simulate.Admission
	loaded    bool
}

type reservation struct {
	pods  []*v1.Pod
	spec  *v1.PodSpec
	until time.Time
}

// Open returns the cluster cache of a member that has nothing. It is of use until the context ends.
func Open(ctx context.Context, config *configfile.Config) (*Cache, error) {
	sim, err := simulate.Open(ctx, &simulate.Cluster{}, config, registry.Options{})
	return &Cache{
		sim: sim, logger: klog.FromContext(ctx), nodes: map[string]*v1.Node{}, pods: map[clusters.Key]map[types.UID]*v1.Pod{},
		priorities: map[string]*schedulingv1.PriorityClass{}, reservations: map[clusters.Key]*reservation{},
	}, err
}

// OwnerOf returns the object that a pod comes from.
func OwnerOf(pod *v1.Pod) clusters.Key {
	ref := spread.ControllerOf(pod)
	if ref == nil {
		return clusters.Key{Kind: workload.Pod, Namespace: pod.Namespace, Name: pod.Name}
	}
	kind, name := workload.OwnerOf(pod, ref)
	return clusters.Key{Kind: kind, Namespace: pod.Namespace, Name: name}
}

// Put adds an object, or a newer state of it, and reports whether that may have made room. It passes over other kinds.
func (c *Cache) Put(obj runtime.Object) bool { return c.update(obj, true) }

// Delete removes an object, and reports whether that may have made room.
func (c *Cache) Delete(obj runtime.Object) bool { return c.update(obj, false) }

func (c *Cache) update(obj runtime.Object, exists bool) bool {
	inStore := func(informer cache.SharedIndexInformer) {
		if exists {
			c.check(informer.GetStore().Add(obj))
		} else {
			c.check(informer.GetStore().Delete(obj))
		}
	}
	switch o := obj.(type) {
	case *v1.Pod:
		if inStore(c.sim.Informers().Core().V1().Pods().Informer()); exists {
			c.sim.Evidence.Observe(o)
		}
		return c.updatePod(o, exists && !workload.Finished(o))
	case *v1alpha1.ImageEvidence:
		if exists {
			c.sim.Evidence.Put(o)
		} else {
			c.sim.Evidence.Delete(o)
		}
	case *v1.Node:
		inStore(c.sim.Informers().Core().V1().Nodes().Informer())
		old := c.nodes[o.Name]
		set(c.nodes, o.Name, o, exists)
		if exists && old != nil && alike(old, o) {
			return false
		}
		if c.loaded {
			c.sim.SetNodes(map[string]*v1.Node{o.Name: c.nodes[o.Name]})
		}
	case *v1.Namespace:
		inStore(c.sim.Informers().Core().V1().Namespaces().Informer())
		return false
	case *nodev1.RuntimeClass:
		inStore(c.sim.Informers().Node().V1().RuntimeClasses().Informer())
		c.admission = nil
	case *schedulingv1.PriorityClass:
		set(c.priorities, o.Name, o, exists)
		c.admission = nil
	}
	return true
}

func set[K comparable, V any](m map[K]V, key K, value V, exists bool) {
	if exists {
		m[key] = value
	} else {
		delete(m, key)
	}
}

// alike passes over heartbeats.
func alike(a, b *v1.Node) bool {
	return maps.Equal(a.Labels, b.Labels) && platform.NodeOf(a) == platform.NodeOf(b) && equality.Semantic.DeepEqual(a.Spec, b.Spec) &&
		equality.Semantic.DeepEqual(a.Status.Allocatable, b.Status.Allocatable) && equality.Semantic.DeepEqual(a.Status.RuntimeHandlers, b.Status.RuntimeHandlers)
}

// updatePod files a pod under its owner. One that changes owners must be deleted in its old state first.
func (c *Cache) updatePod(pod *v1.Pod, exists bool) bool {
	owner := OwnerOf(pod)
	old := c.pods[owner][pod.UID]
	if c.pods[owner] == nil {
		c.pods[owner] = map[types.UID]*v1.Pod{}
	}
	set(c.pods[owner], pod.UID, pod, exists)
	set(c.pods, owner, c.pods[owner], len(c.pods[owner]) > 0)
	wasBound := old != nil && old.Spec.NodeName != ""
	if wasBound {
		c.remove(old)
	}
	if !exists {
		return wasBound
	}
	c.add(pod)
	if reservation := c.reservations[owner]; reservation != nil && !wasBound && pod.Spec.NodeName != "" {
		c.release(owner, len(reservation.pods)-1)
	}
	return false
}

// release keeps no more than a number of a workload's reservations.
func (c *Cache) release(owner clusters.Key, keep int) {
	reservation := c.reservations[owner]
	if reservation == nil {
		return
	}
	first := max(len(reservation.pods)-keep, 0)
	c.remove(reservation.pods[:first]...)
	reservation.pods = reservation.pods[first:]
	set(c.reservations, owner, reservation, len(reservation.pods) > 0)
}

// Expire ends the reservations that are too old, and reports whether there were any.
func (c *Cache) Expire(now time.Time) bool {
	c.sim.Evidence.Sweep()
	before := len(c.reservations)
	for owner, reservation := range c.reservations {
		if now.After(reservation.until) {
			c.release(owner, 0)
		}
	}
	return len(c.reservations) < before
}

func (c *Cache) add(pods ...*v1.Pod) {
	for _, pod := range pods {
		if c.loaded {
			c.check(c.sim.Add(pod))
		}
	}
}

func (c *Cache) remove(pods ...*v1.Pod) {
	for _, pod := range pods {
		if c.loaded {
			c.check(c.sim.Remove(klog.NewContext(context.Background(), c.logger), pod))
		}
	}
}

// check has the simulator loaded again after a change that it refused.
func (c *Cache) check(err error) {
	if err != nil {
		c.logger.Error(err, "Cannot update the cluster cache of a member")
		c.loaded = false
	}
}

// load brings the simulator and the admission up to date.
func (c *Cache) load() {
	if c.admission == nil {
		var classes simulate.Cluster
		for _, class := range c.priorities {
			classes.Add(class)
		}
		for _, class := range watch.Typed[runtime.Object](c.sim.Informers().Node().V1().RuntimeClasses().Informer().GetStore().List()) {
			classes.Add(class)
		}
		c.admission = simulate.NewAdmission(&classes)
	}
	if c.loaded {
		return
	}
	var pods []*v1.Pod
	for _, owned := range c.pods {
		pods = slices.AppendSeq(pods, maps.Values(owned))
	}
	for _, reservation := range c.reservations {
		pods = append(pods, reservation.pods...)
	}
	c.sim.Load(slices.Collect(maps.Values(c.nodes)), pods)
	c.loaded = true
}

// Live returns a workload's pods that are not terminating, in order of name.
func (c *Cache) Live(owner clusters.Key) []*v1.Pod {
	return slices.DeleteFunc(slices.SortedFunc(maps.Values(c.pods[owner]), simulate.ByName), func(pod *v1.Pod) bool { return !spread.IsLive(pod) })
}

// Pods returns what the member shows of a workload's pods.
func (c *Cache) Pods(owner clusters.Key, now time.Time) clusters.Pods {
	var pods clusters.Pods
	for _, pod := range c.pods[owner] {
		if pod.DeletionTimestamp == nil || now.Before(pod.DeletionTimestamp.Time) {
			pods.Running++
		}
		if pod.DeletionTimestamp == nil && move.IsCordoned(c.nodes[pod.Spec.NodeName]) && podutil.IsPodReady(pod) {
			pods.Draining++
		}
		if pod.DeletionTimestamp != nil || pod.Spec.NodeName != "" {
			continue
		}
		pods.Pending++
		switch _, scheduled := podutil.GetPodCondition(&pod.Status, v1.PodScheduled); {
		case scheduled != nil && scheduled.Reason == v1.PodReasonUnschedulable:
			if pods.Unschedulable++; pods.Unschedulable == 1 || pod.CreationTimestamp.Time.Before(pods.UnschedulableSince) {
				pods.UnschedulableSince = pod.CreationTimestamp.Time
			}
		case scheduled == nil && (pods.Scheduler == "" || pod.CreationTimestamp.Time.Before(pods.Since)):
			pods.Scheduler, pods.Since = pod.Spec.SchedulerName, pod.CreationTimestamp.Time
		}
	}
	return pods
}
