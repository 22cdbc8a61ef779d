package rebalance

import (
	"context"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/klog/v2"

	"github.com/berth-scheduler/berth/pkg/apis/v1alpha1"
	"github.com/berth-scheduler/berth/pkg/internal/controller/status"
	"github.com/berth-scheduler/berth/pkg/internal/kube/metrics"
	"github.com/berth-scheduler/berth/pkg/internal/move"
	"github.com/berth-scheduler/berth/pkg/internal/spread"
)

const (
	// tokenLifetime is how long a group has to use its turn.
	tokenLifetime = 30 * time.Second
	// maxRetryInterval bounds the back-off of requests that keep failing.
	maxRetryInterval = time.Minute
)

// sync observes one group, decides and acts. It returns when to do so again, or zero.
func (c *Controller) sync(ctx context.Context, key spread.GroupKey, e *entry) time.Time {
	began, rules := c.Clock.Now(), c.Resolver.Version()
	members := c.index.Members(key, c.splits)
	if until, waiting := e.expected.await(members, began); waiting {
		return until
	}
	if members.Group == nil {
		defer c.publish(key, c.foreignReport(key), false, rules)
		e.restAfter(began, c.Clock.Now())
		return c.syncUnsplit(ctx, key, e, members)
	}
	if members.Rule.DependsOnUsableNodes() && e.facts.of(key).get().At.IsZero() {
		c.lookUp(ctx, key, e, members, move.Cached) // Its domains or zones depend on its images.
		return time.Time{}
	}
	topology := c.nodes.borrow()
	defer c.nodes.giveBack(topology)
	g := c.observe(ctx, key, e, members, topology.Topology)
	for _, part := range g.Moving(move.State{}) {
		g.Unsound = g.Unsound.Union(c.planner.unsound(ctx, key, part, move.MovesOf(part.Members, part.Set, move.State{}, began)))
	}
	d := move.Decide(g, e.state, c.Clock.Now())
	e.restAfter(began, c.Clock.Now())
	c.nodesLoop.Spend(c.Clock.Since(began))

	g, d = c.complete(ctx, key, e, topology, g, d)
	metrics.Passes.Observe(c.Clock.Since(began).Seconds())
	logDecision(klog.FromContext(ctx), g, d)
	e.state = d.State
	if d.LookUp != move.NoLookUp {
		c.lookUp(ctx, key, e, d.Subject.Members, d.LookUp)
	}
	if d.LayoutExpired {
		c.lookUp(ctx, key, e, g.Members, move.Cached)
	}
	var next time.Time
	d.Cause, next = c.showAutoscalers(ctx, key, g, d)
	// That an edit is due is stored before the pods are renumbered, which wipes out its other traces.
	next = earliest(earliest(next, d.Next), c.report(ctx, e, g, d))
	if len(d.DryRun) > 0 {
		next = began
	}
	next = earliest(next, c.act(ctx, e, actor{c.Client, d.Subject.Workload, d.Subject.Set}, g.Rule, d.Actions))
	moving := len(g.Detached)+len(e.state.Evictions)+len(d.Actions) > 0
	c.publish(key, status.ReportOf(g.Counts, d.Cause.Reason(), d.Cause.Message()), moving, rules)
	return next
}

// complete runs the dry run and takes the turn that a decision asks for, and decides again with them.
func (c *Controller) complete(ctx context.Context, key spread.GroupKey, e *entry, topology *topology, g *move.Group, d move.Decision) (*move.Group, move.Decision) {
	if len(d.DryRun) > 0 {
		// From the dry run to the reservation, no other group may count on the same room.
		c.planner.mu.Lock()
		defer c.planner.mu.Unlock()
		began := c.Clock.Now()
		simulations := c.planner.try(ctx, key, d.Subject, d.DryRun)
		c.roomLoop.Spend(c.Clock.Since(began))
		// The group may have changed during the wait.
		if members := c.index.Members(key, c.splits); members.Group != nil && members.Rule.Identity == g.Rule.Identity {
			c.nodes.renew(topology)
			unsound := g.Unsound
			g = c.observe(ctx, key, e, members, topology.Topology)
			g.Simulations, g.Unsound = simulations, unsound
			d = move.Decide(g, d.State, c.Clock.Now())
		}
	}
	if d.Cause.Kind != move.AwaitingToken {
		c.pacer.Leave(key)
	} else if !g.HasToken && c.pacer.Take(key, c.Clock.Now()) {
		e.tokenUntil, g.HasToken = c.Clock.Now().Add(tokenLifetime), true
		d = move.Decide(g, d.State, c.Clock.Now())
	}
	var reservations []*v1.Pod
	for _, action := range d.Actions {
		if action.Verb == move.Detach || action.Verb == move.EvictFirst {
			e.tokenUntil = time.Time{}
		}
		if action.Verb == move.Detach { // An eviction is in the state already.
			reservations = append(reservations, reservationsOf(d.Subject.Members, d.Subject.Set, []move.Move{{Move: action.Move}})...)
		}
	}
	if d.Cause.Reason() != v1alpha1.ReasonRebalancing {
		e.tokenUntil = time.Time{}
	}
	for _, part := range g.Moving(d.State) {
		reservations = append(reservations, reservationsOf(part.Members, part.Set, move.MovesOf(part.Members, part.Set, d.State.OfSet(part.Key.UID), c.Clock.Now()))...)
	}
	c.reserve(key, reservations)
	return g, d
}

// reservationsOf returns the replacements that have no node yet, each on the node of its dry run. The set may be nil.
func reservationsOf(members spread.Members, set *appsv1.ReplicaSet, moves []move.Move) []*v1.Pod {
	var reservations []*v1.Pod
	for _, m := range moves {
		if set != nil && (m.Replacement == nil || m.Replacement.Spec.NodeName == "") {
			pod := replacementOf(set, members.Representative)
			pod.Spec.NodeName, reservations = m.Node, append(reservations, pod)
		}
	}
	return reservations
}

// reserve keeps the room of a group's replacements from other groups' dry runs.
func (c *Controller) reserve(key spread.GroupKey, reservations []*v1.Pod) {
	if c.planner.reserve(key, reservations) {
		c.roomLoop.Poke()
	}
}

// syncUnsplit clears up after a rule that is gone.
func (c *Controller) syncUnsplit(ctx context.Context, key spread.GroupKey, e *entry, members spread.Members) time.Time {
	e.state = move.State{}
	c.pacer.Leave(key)
	c.reserve(key, nil)
	c.hideFromAutoscalers(ctx, key)
	members.Detached = slices.DeleteFunc(members.Detached, func(pod *v1.Pod) bool { return !c.serves(pod) })
	set := c.setOf(key)
	var next time.Time
	if set != nil && set.UID == key.UID && (e.reported.stored || members.Representative != nil) {
		next = c.storeConditions(ctx, e, set, move.Cause{}, false)
	}
	if members.Invalid != nil {
		c.warnOnce(e, members.Invalid.Workload, "InvalidSplit", members.Invalid.String())
	} else {
		e.reported.warning = ""
	}
	if len(members.Pods)+len(members.Detached) == 0 && next.IsZero() {
		c.forget(key)
	}
	actions := move.Undo(members, set, true, move.Cause{Kind: move.NoRule}, c.Clock.Now())
	return earliest(next, c.act(ctx, e, actor{client: c.Client, set: set}, &spread.Rule{}, actions))
}

// act takes actions until one fails. It then returns when to try again.
func (c *Controller) act(ctx context.Context, e *entry, a actor, rule *spread.Rule, actions []move.Action) time.Time {
	for _, action := range actions {
		err := a.do(ctx, action)
		now := c.Clock.Now()
		e.expected.add(action, err, now)
		if err == nil {
			c.announce(ctx, a, rule, action)
			continue
		}
		if !apierrors.IsConflict(err) && !apierrors.IsNotFound(err) {
			klog.FromContext(ctx).Error(err, "Cannot rebalance", "action", action.Verb, "pod", action.Pod.Name)
		}
		var waits bool
		if e.state, waits = e.state.Refused(action, refusalOf(err), err.Error(), now); waits {
			return now // The next decision says so.
		}
		e.failures++
		return now.Add(min(move.RetryInterval*time.Duration(e.failures), maxRetryInterval))
	}
	e.failures = 0
	return time.Time{}
}

// publish hands a group's report, which may be nil, to the updater. It was made under this version of the rules.
func (c *Controller) publish(key spread.GroupKey, report *status.Report, moving bool, rules int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.Status.Put(key, report)
	if rules == c.rulesVersion {
		c.behind.Delete(key)
	}
	c.offTarget.Delete(key)
	if report != nil && report.Scheduler == "" && report.Reason != v1alpha1.ReasonOnTarget {
		c.offTarget.Insert(key)
	}
	c.moving.Delete(key)
	if moving {
		c.moving.Insert(key)
	}
}

// restAfter keeps a large group that changes all the time from taking a core.
func (e *entry) restAfter(began, ended time.Time) {
	e.restUntil = ended.Add(min(max(restFactor*ended.Sub(began), minRest), maxRest))
}

// earliest takes zero for never.
func earliest(a, b time.Time) time.Time {
	if a.IsZero() || (!b.IsZero() && b.Before(a)) {
		return b
	}
	return a
}
