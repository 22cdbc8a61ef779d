package rebalance

import (
	"cmp"
	"context"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/klog/v2"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"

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
		foreign := c.foreignOf(key)
		defer c.publish(key, foreignReport(foreign), false, false, rules)
		e.coolDown(began, c.Clock.Now())
		return c.syncUnsplit(ctx, key, e, members, len(members.Detached) == 0 && c.arePlain(members) && c.arePlain(foreign))
	}
	if members.Rule.DependsOnUsableNodes() && e.facts.of(key).get().At.IsZero() {
		c.lookUp(ctx, key, e, members, move.Cached) // Its domains or zones depend on its images.
		return time.Time{}
	}
	topology := c.nodes.Borrow()
	defer c.nodes.GiveBack(topology)
	g := c.observe(ctx, key, e, members, topology)
	d, current := c.decide(ctx, key, e, g, began)
	if !current {
		return began
	}
	metrics.Passes.Observe(c.Clock.Since(began).Seconds())
	logDecision(klog.FromContext(ctx), g, d)
	e.memory = d.Memory
	if d.LookUp != move.NoLookUp {
		c.lookUp(ctx, key, e, d.Subject.Members, d.LookUp)
	}
	for _, set := range d.LookAhead {
		c.lookUp(ctx, key, e, set, move.Cached)
	}
	if d.LayoutExpired {
		c.lookUp(ctx, key, e, g.Members, move.Cached)
	}
	var next time.Time
	d.Cause, next = c.showAutoscalers(ctx, key, g, d)
	// That an edit is due is stored before the pods are renumbered, which wipes out its other traces.
	next = earliest(earliest(next, d.Next), c.report(ctx, e, g, d))
	next = earliest(next, c.act(ctx, e, d.Actions))
	c.publish(key, status.ReportOf(g.Counts, d.Cause.Reason(), d.Cause.Message()), d.Busy(), d.Prefers, rules)
	return next
}

// decide hands a decision the dry runs and the token that it may need, and reserves the room of the group's moves.
// It returns false if the group changed during a dry run, so that the move which that allowed must not start.
func (c *Controller) decide(ctx context.Context, key spread.GroupKey, e *entry, g *move.Group, began time.Time) (_ move.Decision, current bool) {
	s := &session{planner: c.planner, ctx: ctx, key: key}
	defer s.end()
	g.Simulate, g.Breaks = s.simulate, s.breaks
	g.TakeToken = func() bool {
		now := c.Clock.Now()
		if !now.Before(e.tokenUntil) && c.pacer.Take(key, now) {
			e.tokenUntil = now.Add(tokenLifetime)
		}
		return now.Before(e.tokenUntil)
	}
	d := move.Decide(g, e.memory, c.Clock.Now())
	e.coolDown(began, c.Clock.Now().Add(-s.waited-s.spent))
	c.roomLoop.Spend(s.spent)

	if d.Starts() && !c.stillHolds(g, d.Subject) {
		return d, false
	}
	if d.Cause.Kind != move.AwaitingToken {
		c.pacer.Leave(key)
	}
	if d.Starts() || d.Cause.Reason() != v1alpha1.ReasonRebalancing {
		e.tokenUntil = time.Time{}
	}
	c.reserve(key, reservationsOf(d.Unplaced()))
	return d, true
}

// stillHolds reports whether the rule, the switches and the subject's pods are as they were observed.
func (c *Controller) stillHolds(g, subject *move.Group) bool {
	pods := c.Informers.Core().V1().Pods().Lister().Pods(g.Key.Namespace)
	changed := func(then *v1.Pod) bool {
		now, err := pods.Get(then.Name)
		return err != nil || now.UID != then.UID || !spread.IsCounted(now) || now.Spec.NodeName != then.Spec.NodeName ||
			podutil.IsPodReady(now) != podutil.IsPodReady(then)
	}
	group, _ := c.Resolver.GroupOf(g.Representative)
	return group != nil && group.Rule.Identity == g.Rule.Identity && !c.paused() && c.heldUntil().Equal(g.HeldUntil) && !slices.ContainsFunc(subject.Pods, changed)
}

// reservationsOf returns the replacements of some moves, each on the node of its dry run.
func reservationsOf(moves []move.Move) (reservations []*v1.Pod) {
	for _, m := range moves {
		if m.Owner.Remakes() && m.Spec.ToNode != "" {
			pod := m.Owner.Replacement(cmp.Or(m.Old, m.Peer))
			pod.Spec.NodeName, reservations = m.Spec.ToNode, append(reservations, pod)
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

// isPlain reports whether a pod surely has no rule, whichever scheduler places it, and no move.
// Most are plain. A group of them is not kept, and so hears of nothing but what could give it a rule.
func (c *Controller) isPlain(pod *v1.Pod) bool {
	cached := c.Resolver.Cached(pod) // Asked last, it could know of an owner that the rule was found without.
	group, err := c.Resolver.GroupOf(pod)
	return cached && group == nil && err == nil && spread.DetachedFrom(pod) == nil
}

func (c *Controller) arePlain(members spread.Members) bool {
	return members.Representative == nil || (!members.Varied && c.isPlain(members.Representative))
}

// syncUnsplit clears up after a rule that is gone, and then forgets a group that is empty or plain.
func (c *Controller) syncUnsplit(ctx context.Context, key spread.GroupKey, e *entry, members spread.Members, plain bool) time.Time {
	e.memory = move.Memory{}
	c.pacer.Leave(key)
	c.reserve(key, nil)
	c.hideFromAutoscalers(ctx, key)
	// A pod of the default scheduler may have been adopted when its move began.
	members.Detached = slices.DeleteFunc(members.Detached, func(pod *v1.Pod) bool { return !c.serves(pod) && pod.Spec.SchedulerName != v1.DefaultSchedulerName })
	owner := c.ownerOf(key, members)
	set := owner.Set
	var next time.Time
	if set != nil && set.UID == key.UID && (e.reported.stored || members.Representative != nil) {
		next = c.storeConditions(ctx, e, set, move.Cause{}, false)
	}
	if members.Invalid != nil {
		c.warnOnce(e, members.Invalid.Workload, "InvalidSplit", members.Invalid.String())
	} else {
		e.reported.warning = ""
	}
	empty := len(members.Pods)+len(members.Detached) == 0
	if !empty || !c.wantsPods(key) { // Otherwise its pods are in a pool, or about to be made.
		next = earliest(next, c.act(ctx, e, move.Undo(members, owner, true, move.Cause{Kind: move.NoRule}, c.Clock.Now())))
	}
	if next.IsZero() && (empty || (plain && !e.reported.stored)) {
		c.forget(key)
	}
	return next
}

// act takes actions until one fails. It then returns when to try again.
func (c *Controller) act(ctx context.Context, e *entry, actions []move.Action) time.Time {
	for _, action := range actions {
		err := actor{c.Client, c.history, c.Simulator.Adopts}.do(ctx, action)
		now := c.Clock.Now()
		e.expected.add(action, err, now)
		if err == nil {
			c.announce(ctx, e, action)
			continue
		}
		if !apierrors.IsConflict(err) && !apierrors.IsNotFound(err) {
			klog.FromContext(ctx).Error(err, "Cannot rebalance", "action", action.Verb, "pod", action.Pod.Name)
		}
		if instead, waits := e.memory.Refused(action, refusalOf(err), err.Error(), now); waits {
			c.act(ctx, e, instead)
			return now // The next decision says so.
		}
		e.failures++
		return now.Add(min(move.RetryInterval*time.Duration(e.failures), maxRetryInterval))
	}
	e.failures = 0
	return time.Time{}
}

// publish hands a group's report, which may be nil, to the updater. It was made under this version of the rules.
func (c *Controller) publish(key spread.GroupKey, report *status.Report, moving, prefers bool, rules int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.Status.Put(key, report)
	if rules == c.rulesVersion {
		c.behind.Delete(key)
	}
	c.offTarget.Delete(key)
	if prefers || (report != nil && report.Scheduler == "" && report.Reason != v1alpha1.ReasonOnTarget) {
		c.offTarget.Insert(key)
	}
	c.moving.Delete(key)
	if moving {
		c.moving.Insert(key)
	}
}

// coolDown keeps a large group that changes all the time from taking a core.
func (e *entry) coolDown(began, ended time.Time) {
	e.cooldownUntil = ended.Add(min(max(cooldownFactor*ended.Sub(began), minCooldown), maxCooldown))
}

// earliest takes zero for never.
func earliest(a, b time.Time) time.Time {
	if a.IsZero() || (!b.IsZero() && b.Before(a)) {
		return b
	}
	return a
}
