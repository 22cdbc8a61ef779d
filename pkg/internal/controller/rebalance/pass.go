package rebalance

import (
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/klog/v2"
	"k8s.io/utils/ptr"

	"github.com/berth-scheduler/berth/pkg/apis"
	"github.com/berth-scheduler/berth/pkg/apis/config"
	"github.com/berth-scheduler/berth/pkg/apis/v1alpha1"
	"github.com/berth-scheduler/berth/pkg/internal/image"
	"github.com/berth-scheduler/berth/pkg/internal/spread"
)

// pass is one look at the whole cluster.
type pass struct {
	*Rebalancer
	now time.Time
	// next is when another pass is due even if nothing changes, or zero.
	next time.Time

	nodes    []*v1.Node
	topology *spread.Topology
	byName   map[string]*v1alpha1.SchedulePolicy
	counted  []*group
	// revisions counts each owner's non-empty ReplicaSets.
	revisions func() map[types.UID]int
	// loaded is true once the simulator holds this pass's copy of the cluster.
	loaded bool
	// stuckFor is the time that went into dry runs which led to no move.
	stuckFor time.Duration
	patches  int
}

// group is a group during a pass.
type group struct {
	*spread.Tally
	*memory
	checks *image.Checks
	args   *config.WeightedSpreadArgs
}

func (r *Rebalancer) newPass() *pass {
	p := &pass{Rebalancer: r, now: time.Now(), byName: map[string]*v1alpha1.SchedulePolicy{}}
	p.nodes, _ = r.informers.Core().V1().Nodes().Lister().List(labels.Everything()) // Listers do not fail.
	p.topology = spread.NewTopology(p.nodes)
	for _, object := range r.resolver.Policies() {
		p.byName[object.Name] = object
	}
	p.revisions = sync.OnceValue(func() map[types.UID]int {
		sets, _ := r.informers.Apps().V1().ReplicaSets().Lister().List(labels.Everything())
		return countRevisions(sets)
	})
	return p
}

func countRevisions(sets []*appsv1.ReplicaSet) map[types.UID]int {
	counts := map[types.UID]int{}
	for _, set := range sets {
		if owner := metav1.GetControllerOfNoCopy(set); owner != nil && (ptr.Deref(set.Spec.Replicas, 1) > 0 || set.Status.Replicas > 0) {
			counts[owner.UID]++
		}
	}
	return counts
}

func (p *pass) againAt(when time.Time) {
	if p.next.IsZero() || when.Before(p.next) {
		p.next = when
	}
}

func (p *pass) run(ctx context.Context) {
	groups, uncounted := p.count(ctx)
	p.counted = groups
	// Under the rate limit, the group that has waited longest goes first.
	slices.SortFunc(groups, func(a, b *group) int { return a.triedAt.Compare(b.triedAt) })
	for _, g := range groups {
		reason, err := p.steer(ctx, g)
		if err != nil {
			klog.FromContext(ctx).Error(err, "Cannot rebalance", "namespace", g.Key.Namespace, "group", g.Key.Name)
			reason = v1alpha1.ReasonBackingOff
			p.againAt(p.now.Add(retryInterval))
		}
		g.reason = reason
		if reason != v1alpha1.ReasonRebalancing {
			p.renumber(ctx, g)
		}
		p.warnOfMissingDomains(g)
	}
	p.report(ctx, groups, uncounted)

	p.generations = map[string]int64{}
	for name, object := range p.byName {
		p.generations[name] = object.Generation
	}
	if p.stuckFor > 0 && !p.now.Before(p.recheckAt) {
		p.recheckAt = time.Now().Add(restFactor * p.stuckFor)
	}
	if p.loaded {
		_ = p.sim.Load(nil, nil) // Only to free the copy.
	}
}

// count tallies every group. It also returns the policies with a group that cannot be counted yet.
func (p *pass) count(ctx context.Context) ([]*group, map[string]bool) {
	var groups []*group
	uncounted := map[string]bool{}
	remembered := p.groups
	p.groups = make(map[spread.GroupKey]*memory, len(remembered))
	all, invalid := p.resolver.AllMembers(p.splits)
	p.warnOfInvalid(invalid)
	for _, members := range all {
		g := &group{memory: remembered[members.Key], checks: p.sim.Checks(members.Representative), args: p.args[members.Representative.Spec.SchedulerName]}
		if g.memory == nil {
			g.memory = &memory{}
		}
		p.groups[members.Key] = g.memory
		images, known := g.images.get()
		if members.Rule.Discovered() && !known {
			g.images.fetch(ctx, g.checks, members.Representative, p.poke)
			uncounted[members.Rule.Policy] = true
			continue
		}
		members.Pods = g.withoutEvicted(members.Pods)
		g.Tally = spread.NewTally(members, p.topology, g.checks.Usable(klog.FromContext(ctx), members.Representative, images))
		p.noticeRule(g)
		groups = append(groups, g)
	}
	return groups, uncounted
}

// noticeRule makes a group urgent when its rule is new or edited.
func (p *pass) noticeRule(g *group) {
	last, object := g.rule, p.byName[g.Rule.Policy]
	g.rule = g.Rule
	switch {
	case last == nil:
		g.urgent = g.placedUnderAnotherRule() || (p.generations == nil && wasUnderWay(object))
	case last.Identity != g.Rule.Identity:
		// Falling back to a rule that was there all along, when a policy is deleted, is only drift.
		deleted := last.Policy != "" && p.byName[last.Policy] == nil
		g.reason = ""
		g.restart(!deleted || (object != nil && object.Generation != p.generations[object.Name]))
	}
}

// wasUnderWay reports whether the last leader left an edit of the policy unseen or its moves unfinished.
func wasUnderWay(object *v1alpha1.SchedulePolicy) bool {
	if object == nil || object.Status.ObservedGeneration == 0 {
		return false
	}
	return object.Status.ObservedGeneration != object.Generation || slices.ContainsFunc(object.Status.Groups, func(g v1alpha1.GroupStatus) bool {
		return g.Reason == v1alpha1.ReasonRebalancing || g.Reason == v1alpha1.ReasonBlockedByBudget
	})
}

// steer takes the next step for a group, and returns the reason to report.
func (p *pass) steer(ctx context.Context, g *group) (string, error) {
	if g.OnTarget() {
		g.restart(false)
		if slices.ContainsFunc(g.Pending, isUnschedulable) {
			return v1alpha1.ReasonNoRoom, nil // Every domain is at its maximum.
		}
		return v1alpha1.ReasonOnTarget, nil
	}
	if g.driftSince.IsZero() {
		g.driftSince = p.now
	}
	if g.reason == v1alpha1.ReasonNoRoom && p.now.Sub(g.driftSince) > g.Rule.SettleTime {
		g.urgent = false
	}
	if reason := p.leaveAlone(g); reason != "" {
		return reason, nil
	}
	g.judgeMoves(p.now)
	if p.now.Before(g.backoffUntil) {
		p.againAt(g.backoffUntil)
		return v1alpha1.ReasonBackingOff, nil
	}
	victims := p.victims(g)
	if len(victims) == 0 {
		return p.whyNoVictim(g), nil
	}
	if p.stillWaiting(g, victims[0].pod) {
		return g.reason, nil
	}
	if g.images.stale(p.now) {
		g.images.fetch(ctx, g.checks, g.Representative, p.poke)
		switch {
		case g.reason != "" && g.reason != v1alpha1.ReasonOnTarget:
			return g.reason, nil
		case g.urgent:
			return v1alpha1.ReasonRebalancing, nil
		}
		return v1alpha1.ReasonSettling, nil
	}
	return p.move(ctx, g, victims)
}

// stillWaiting reports whether the last pass's reason can stand without another dry run, which costs a copy of the cluster.
func (p *pass) stillWaiting(g *group, victim *v1.Pod) bool {
	var until time.Time
	switch g.reason {
	case v1alpha1.ReasonBlockedByBudget:
		return p.budgetForbids(victim) // A change to a budget brings a pass.
	case v1alpha1.ReasonNoRoom, v1alpha1.ReasonSettling:
		until = p.recheckAt
	case v1alpha1.ReasonRebalancing:
		until = time.Now().Add(p.untilNextEviction())
	}
	waiting := time.Now().Before(until)
	if waiting {
		p.againAt(until)
	}
	return waiting
}

// leaveAlone returns why none of a group's pods may be moved now, or "".
func (p *pass) leaveAlone(g *group) string {
	set := g.Workload.ReplicaSet
	switch {
	case set != nil && metav1.GetControllerOfNoCopy(set) != nil && p.revisions()[metav1.GetControllerOfNoCopy(set).UID] > 1:
		return v1alpha1.ReasonRollingOut
	case len(g.surplus()) == 0:
		return p.whyNoVictim(g)
	case !g.Rule.Automatic || !g.args.Rebalance.Enabled || optedOut(g.Workload.Annotations):
		return v1alpha1.ReasonRebalanceOff
	case set == nil || set.DeletionTimestamp != nil:
		return v1alpha1.ReasonNotMovable
	case g.Uncreated() < 0 || g.Workload.Replicas != int(ptr.Deref(set.Spec.Replicas, 1)):
		return v1alpha1.ReasonSettling // It is being scaled.
	}
	return ""
}

func optedOut(annotations map[string]string) bool {
	return strings.EqualFold(strings.TrimSpace(annotations[apis.AnnotationRebalance]), "never")
}
