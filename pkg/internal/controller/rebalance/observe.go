package rebalance

import (
	"context"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/klog/v2"
	"k8s.io/utils/ptr"

	"github.com/berth-scheduler/berth/pkg/internal/kube/watch"
	"github.com/berth-scheduler/berth/pkg/internal/kube/workload"
	"github.com/berth-scheduler/berth/pkg/internal/move"
	"github.com/berth-scheduler/berth/pkg/internal/spread"
)

// observe gathers what the caches know of a group.
func (c *Controller) observe(ctx context.Context, key spread.GroupKey, e *entry, members spread.Members, topology *spread.Topology) *move.Group {
	pod := members.Representative
	args := c.Profiles[pod.Spec.SchedulerName]
	g := &move.Group{
		Topology: topology, Owner: c.ownerOf(e, members), LeaderSince: c.since, SetDeletionCost: args.SetDeletionCost,
		Switches: move.Switches{Disabled: !args.Rebalance.Enabled, Paused: c.paused(), HeldUntil: c.heldUntil()},
		Policy:   c.Resolver.Policy(members.Rule.Policy), Room: c.room.Load(), AskedSince: c.placeholders.Since(key),
	}
	g.Counts = spread.Count(members, topology, c.Simulator.Usable(klog.FromContext(ctx), pod, g.Facts.Images))
	g.Budgets, _ = c.Informers.Policy().V1().PodDisruptionBudgets().Lister().PodDisruptionBudgets(key.Namespace).List(labels.Everything())
	if former := e.memory.Rule; former != nil && former.Policy != "" {
		g.FormerPolicyDeleted = c.Resolver.Policy(former.Policy) == nil
	}
	if members.Pool != nil {
		for _, set := range members.Pool.Sets {
			g.Owners = append(g.Owners, c.ownerOf(e, set))
		}
		e.facts.keepOnly(members)
	}
	return g
}

func (c *Controller) ownerOf(e *entry, members spread.Members) move.Owner {
	o := move.Owner{Set: members.Workload.ReplicaSet, Facts: e.facts.of(members.Key).get()}
	o.Facts.Images = o.Facts.Images.Informed(c.Simulator.Evidence, members.Representative)
	if len(members.Detached) > 0 {
		o.Set = c.setOf(members.Key)
	}
	if o.Set != nil {
		if owner := metav1.GetControllerOfNoCopy(o.Set); owner != nil {
			o.RollingOut = slices.ContainsFunc(c.setsOf(owner.UID), func(other *appsv1.ReplicaSet) bool {
				return other.UID != o.Set.UID && (ptr.Deref(other.Spec.Replicas, 1) > 0 || other.Status.Replicas > 0)
			})
		}
	}
	return o
}

// setOf returns the ReplicaSet of a key's name, which may have been made anew, or nil.
func (c *Controller) setOf(key spread.GroupKey) *appsv1.ReplicaSet {
	name, ok := strings.CutPrefix(key.Name, workload.ReplicaSet+"/")
	if !ok {
		return nil
	}
	set, _ := c.Informers.Apps().V1().ReplicaSets().Lister().ReplicaSets(key.Namespace).Get(name)
	return set
}

func (c *Controller) setsOf(owner types.UID) []*appsv1.ReplicaSet {
	owned, _ := c.Informers.Apps().V1().ReplicaSets().Informer().GetIndexer().ByIndex(ownerIndex, string(owner)) // It fails only if there is no such index.
	return watch.Typed[*appsv1.ReplicaSet](owned)
}

// scheduler returns Berth's own Deployment, or nil.
func (c *Controller) scheduler() *appsv1.Deployment {
	own, _ := c.Informers.Apps().V1().Deployments().Lister().Deployments(c.Namespace).Get(spread.SchedulerDeployment)
	return own
}

func (c *Controller) paused() bool {
	own, _ := c.Informers.Core().V1().Namespaces().Lister().Get(c.Namespace)
	return spread.IsPaused(own)
}

// heldUntil reads the hold that UndoMoves puts on the scheduler.
func (c *Controller) heldUntil() time.Time {
	if own := c.scheduler(); own != nil {
		return spread.HeldUntil(own)
	}
	return time.Time{}
}
