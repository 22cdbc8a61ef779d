package rebalance

import (
	"cmp"
	"context"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/klog/v2"

	"github.com/berth-scheduler/berth/pkg/internal/controller/autoscale"
	"github.com/berth-scheduler/berth/pkg/internal/kube/workload"
	"github.com/berth-scheduler/berth/pkg/internal/move"
	"github.com/berth-scheduler/berth/pkg/internal/spread"
	"github.com/berth-scheduler/berth/pkg/internal/spread/home"
)

const (
	// sweepInterval is also how long a new leader's groups have to claim the placeholders of the last.
	sweepInterval = 10 * time.Second
	// askInterval follows a request for placeholders that failed.
	askInterval = 30 * time.Second
)

func (c *Controller) newUngater() *autoscale.Ungater {
	return autoscale.NewUngater(autoscale.Options{
		Informers: c.Informers, Resolver: c.Resolver, Index: c.index, Topologies: c.nodes, Splits: c.splits, Client: c.GateClient, Events: c.Events, Clock: c.Clock,
		Refused: c.ScaleUpRefused,
		// No registry may hold a gated pod up. The webhook has put its platforms into its terms.
		Usable: func(pod *v1.Pod) func(*v1.Node) bool {
			return c.Simulator.Checks(pod).Usable(klog.Background(), pod, nil)
		},
	})
}

// showAutoscalers comes before a decision's actions, so that a move's placeholder is gone and its destination known when
// the replacement appears. It returns the cause to report, and when to try again or zero.
func (c *Controller) showAutoscalers(ctx context.Context, key spread.GroupKey, g *move.Group, d move.Decision) (move.Cause, time.Time) {
	var moves []move.Move
	if g.Autoscaled {
		moves = d.Unplaced()
	}
	c.ungater.Expect(key, moves)

	var rooms []autoscale.Room
	bySet := map[types.UID]autoscale.Room{}
	for _, need := range d.Needs[:min(len(d.Needs), autoscale.MaxPerGroup)] {
		room := autoscale.Room{Model: home.Stripped(need.Like)}
		if owner := g.OwnerOf(need.Like); owner.Set != nil {
			if _, modelled := bySet[owner.Set.UID]; !modelled {
				platforms, _ := owner.Facts.Images.Common()
				bySet[owner.Set.UID] = autoscale.Room{Model: c.Simulator.AdmittedElsewhere(g.Model(need.Like), owner.Facts.Images), Platforms: platforms}
			}
			room = bySet[owner.Set.UID]
		}
		room.Home, room.Terms, room.Like = need.Home, need.Terms, need.Like
		rooms = append(rooms, room)
	}
	err := c.placeholders.Sync(ctx, g.Group, rooms, c.ownDeployment())
	if err == nil {
		return d.Cause, time.Time{}
	}
	klog.FromContext(ctx).Error(err, "Cannot keep the group's placeholders")
	if d.Cause.Kind == move.AwaitingNode {
		d.Cause.Kind, d.Cause.Subject, d.Cause.Detail = move.NotAsked, d.Cause.Detail, err.Error()
	}
	return d.Cause, c.Clock.Now().Add(askInterval)
}

// hideFromAutoscalers is for a group that has no rule or no pods. What it fails to delete is swept up.
func (c *Controller) hideFromAutoscalers(ctx context.Context, key spread.GroupKey) {
	c.ungater.Expect(key, nil)
	_ = c.placeholders.Sync(ctx, &spread.Group{Key: key}, nil, nil)
}

// quotaChanged lets the groups that may have placeholders follow what their namespace has left.
func (c *Controller) quotaChanged(before, after *v1.ResourceQuota) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for key := range c.offTarget {
		if key.Namespace == cmp.Or(after, before).Namespace {
			c.queue.Add(key)
		}
	}
}

// ownDeployment returns a reference to the scheduler's, or nil if it runs outside the cluster.
func (c *Controller) ownDeployment() *metav1.OwnerReference {
	own := c.scheduler()
	if own == nil {
		return nil
	}
	return &metav1.OwnerReference{APIVersion: appsv1.SchemeGroupVersion.String(), Kind: workload.Deployment, Name: own.Name, UID: own.UID}
}

func (c *Controller) sweep(ctx context.Context) {
	ticker := c.Clock.NewTicker(sweepInterval)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C():
		}
		if err := c.placeholders.Sweep(ctx); err != nil {
			klog.FromContext(ctx).Error(err, "Cannot delete placeholders")
		}
		c.sweepHistory(ctx)
	}
}
