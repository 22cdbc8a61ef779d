package rebalance

import (
	"context"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/klog/v2"
	"k8s.io/utils/ptr"

	"github.com/berth-scheduler/berth/pkg/internal/kube/workload"
	"github.com/berth-scheduler/berth/pkg/internal/move"
	"github.com/berth-scheduler/berth/pkg/internal/spread"
)

// observe gathers what the caches know of a group.
func (c *Controller) observe(ctx context.Context, key spread.GroupKey, e *entry, members spread.Members, topology *spread.Topology) *move.Group {
	pod := members.Representative
	args := c.argsFor(pod)
	g := &move.Group{
		Topology: topology, Owner: c.withFacts(e, members), LeaderSince: c.since, SetDeletionCost: args.SetDeletionCost,
		Switches: move.Switches{Disabled: !args.Rebalance.Enabled, Paused: c.paused(), HeldUntil: c.heldUntil()},
		Policy:   c.Resolver.Policy(members.Rule.Policy), Room: c.room.Load(), AskedSince: c.placeholders.Since(key),
	}
	g.Counts = spread.Count(members, topology, c.Simulator.Usable(klog.FromContext(ctx), pod, g.Facts.Images))
	g.Budgets, _ = c.budgets.PodDisruptionBudgets(key.Namespace).List(labels.Everything())
	g.Claims = c.claims.PersistentVolumeClaims(key.Namespace)
	if former := e.memory.Rule; former != nil && former.Policy != "" {
		g.FormerPolicyDeleted = c.Resolver.Policy(former.Policy) == nil
	}
	if members.Pool != nil {
		for _, set := range members.Pool.Sets {
			g.Owners = append(g.Owners, c.withFacts(e, set))
		}
		e.facts.keepOnly(members)
	}
	return g
}

// ownerOf is for the pods of one key, whether or not a rule splits them.
func (c *Controller) ownerOf(key spread.GroupKey, members spread.Members) move.Owner {
	var o move.Owner
	if members.Group != nil {
		o = move.OwnerOf(members.Workload)
	}
	if members.Group == nil || len(members.Detached) > 0 {
		o.Set = c.setOf(key)
	}
	o.History = c.history.Of(key.Namespace, key.UID)
	if o.Set != nil {
		if owner := metav1.GetControllerOfNoCopy(o.Set); owner != nil {
			o.RollingOut = move.HasOtherRevision(o.Set, c.Resolver.SetsOf(owner.UID))
		}
	}
	return o
}

// withFacts is ownerOf for a group that a rule splits.
func (c *Controller) withFacts(e *entry, members spread.Members) move.Owner {
	o := c.ownerOf(members.Key, members)
	o.Facts = e.facts.of(members.Key).get()
	o.Facts.Images = o.Facts.Images.Informed(c.Simulator.Evidence, members.Representative)
	return o
}

// setOf returns the ReplicaSet of a key's name, which may have been made anew, or nil.
func (c *Controller) setOf(key spread.GroupKey) *appsv1.ReplicaSet {
	name, ok := strings.CutPrefix(key.Name, workload.ReplicaSet+"/")
	if !ok {
		return nil
	}
	set, _ := c.sets.ReplicaSets(key.Namespace).Get(name)
	return set
}

// scheduler returns Berth's own Deployment, or nil.
func (c *Controller) scheduler() *appsv1.Deployment {
	own, _ := c.deployments.Deployments(c.Namespace).Get(spread.SchedulerDeployment)
	return own
}

func (c *Controller) paused() bool {
	return spread.PausedIn(c.Informers, c.Namespace)
}

// heldUntil reads the hold that UndoMoves puts on the scheduler.
func (c *Controller) heldUntil() time.Time {
	if own := c.scheduler(); own != nil {
		return spread.HeldUntil(own)
	}
	return time.Time{}
}

// wantsPods reports whether a key is that of a ReplicaSet or a StatefulSet that has replicas.
func (c *Controller) wantsPods(key spread.GroupKey) bool {
	kind, name, _ := strings.Cut(key.Name, "/")
	ref := metav1.OwnerReference{APIVersion: "apps/v1", Kind: kind, Name: name, UID: key.UID, Controller: ptr.To(true)}
	w := c.Resolver.WorkloadOf(&v1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: key.Namespace, OwnerReferences: []metav1.OwnerReference{ref}}})
	if w.ReplicaSet != nil {
		return ptr.Deref(w.ReplicaSet.Spec.Replicas, 1) > 0
	}
	return w.Replicas > 0
}
