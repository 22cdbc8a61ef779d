// Package decision holds the rebalancer's rules. Decide takes what was observed of one group, what is
// remembered of it and the time, and returns what to do and when to look again. It does no I/O.
//
// A Deployment that may surge gets its new pod before it loses the old one: the victim is detached from its
// ReplicaSet, which makes a replacement, and is evicted once that is available. Any other ReplicaSet is evicted first.
package move

import (
	"cmp"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"

	"github.com/berth-scheduler/berth/pkg/apis/v1alpha1"
	"github.com/berth-scheduler/berth/pkg/internal/spread"
)

// Decision is the next step for a group.
type Decision struct {
	// State is what to hand to the next Decide.
	State State
	// Cause is why the group is as it is.
	Cause Cause
	// Actions are taken in order. If one fails, the rest are not.
	Actions []Action
	// Next is when to decide again even if nothing changes, or zero.
	Next time.Time

	// LookUp asks for newer Facts, and DryRun for the Simulations of these victims, in order until one passes Judge.
	LookUp LookUp
	DryRun []*v1.Pod
	// LayoutExpired asks for newer Facts of the whole group, whichever the Subject is.
	LayoutExpired bool

	// Subject is the group that the actions, the look-up and the dry run are for. In a pool that is one of its ReplicaSets.
	Subject *Group

	// Spared says why surplus pods are no candidates.
	Spared []Cause
	// Needs is the room that an autoscaler is to be asked for.
	Needs []Need

	// moves holds those under way.
	moves []Move
}

// LookUp says how new the Facts must be.
type LookUp int

// The kinds of look-up.
const (
	NoLookUp LookUp = iota
	// Cached takes what the image cache has.
	Cached
	// Confirmed asks the registry.
	Confirmed
)

// decider is one call of Decide.
type decider struct {
	*Group
	Decision
	now time.Time
	// unavailable holds the group's pods that serve nobody.
	unavailable []*v1.Pod
	// ownsSearches is true once the state's map of them is a copy.
	ownsSearches bool
}

// Decide returns the next step for a group. It changes neither the group nor the state.
func Decide(g *Group, state State, now time.Time) Decision {
	d := newDecider(g, state, now)
	d.noticeRule()
	if g.Pool != nil {
		d.stepPool()
	} else {
		d.step()
	}
	d.timeNoRoom()
	d.askForRoom()
	d.expireLayout()
	if len(d.moves)+len(d.Actions) == 0 && d.Cause.Reason() != v1alpha1.ReasonRebalancing {
		d.renumber()
	}
	d.Cause = d.blame(d.Cause)
	return d.Decision
}

func newDecider(g *Group, state State, now time.Time) *decider {
	d := &decider{Group: g, Decision: Decision{State: state, Subject: g}, now: now}
	if g.Pool == nil {
		d.moves = MovesOf(g.Members, g.Set, state, now)
	}
	for _, pod := range g.Pods {
		if !d.available(pod) {
			d.unavailable = append(d.unavailable, pod)
		}
	}
	return d
}

// step carries on the moves under way, or starts one.
func (d *decider) step() {
	d.Cause = d.followMoves()
	if len(d.Actions) == 0 {
		// While moves are under way, what holds up another is of no interest.
		next := d.steer()
		if d.Cause.Kind == OnTarget || next.Kind == AwaitingToken {
			d.Cause = next
		}
	}
}

func (d *decider) againAt(when time.Time) {
	if d.Next.IsZero() || when.Before(d.Next) {
		d.Next = when
	}
}

// before reports whether a time is still to come, and if so asks for a decision then.
func (d *decider) before(when time.Time) bool {
	if d.now.Before(when) {
		d.againAt(when)
	}
	return d.now.Before(when)
}

// steer starts a move, or says why not.
func (d *decider) steer() Cause {
	if d.OnTarget() {
		return d.arrive()
	}
	if d.State.DriftSince.IsZero() {
		d.State.DriftSince = d.now
	}
	if cause, found := d.leaveAlone(); found {
		return cause
	}
	if d.before(d.State.Rest.Until) {
		return d.State.Rest.Cause
	}
	if d.Pool != nil {
		return d.steerPool()
	}
	candidates := d.candidates()
	if len(candidates) == 0 {
		return append(d.Spared, Cause{Kind: Moving})[0] // In a pool, what is left to move may be another's.
	}
	if cause, found := d.noPodToSpare(candidates); found {
		return cause
	}
	return d.search(candidates)
}

// arrive is for a group whose counts are right.
func (d *decider) arrive() Cause {
	s := &d.State
	// Until the pods are available, it is too early to call the moves that led here a success.
	unproven := d.Set != nil && len(d.unavailable) > 0 && !s.DriftSince.IsZero() && (s.Due || s.Rest.Length > 0)
	switch {
	case len(d.moves) > 0:
		return Cause{Kind: Moving}
	case d.Uncreated() < 0 && !s.DriftSince.IsZero():
		// The counts are right for a size that will not last, as just after a move was undone.
		if d.before(s.Rest.Until) {
			return s.Rest.Cause
		}
		return Cause{Kind: Scaling}
	case unproven && d.before(s.Rest.Until):
		return s.Rest.Cause
	case unproven:
		return d.whyUnavailable()
	}
	*s = State{Rule: s.Rule, Repairs: Repairs{Count: s.Repairs.Count, Last: s.Repairs.Last}}
	if d.hasUnschedulable() {
		return Cause{Kind: AtMaximum}
	}
	return Cause{Kind: OnTarget}
}

// leaveAlone returns why none of the group's pods may be moved, whichever it were.
func (d *decider) leaveAlone() (Cause, bool) {
	if d.RollingOut {
		return Cause{Kind: RollingOut}, true
	}
	if len(d.surplus()) == 0 && len(d.unevenCells()) == 0 && !d.before(d.State.Rest.Until) {
		if slices.ContainsFunc(d.Owners, func(o Owner) bool { return o.RollingOut }) {
			return Cause{Kind: RollingOut}, true
		}
		return d.whyUnavailable(), true
	}
	if cause, off := d.switchedOff(); off {
		return cause, true
	}
	switch {
	case d.Pool != nil:
		return Cause{Kind: Scaling}, d.Uncreated() < 0
	case d.Set == nil || d.Set.DeletionTimestamp != nil:
		return Cause{Kind: NoReplicaSet}, true
	case d.Uncreated() < 0 || d.Workload.Replicas != d.replicas():
		return Cause{Kind: Scaling}, true
	case d.surge() > 0 && d.Set.Spec.Selector.MatchLabels[appsv1.DefaultDeploymentUniqueLabelKey] == "":
		return Cause{Kind: NoHash}, true
	}
	return Cause{}, false
}

func (d *decider) switchedOff() (Cause, bool) {
	switch {
	case !d.Args.Rebalance.Enabled:
		return Cause{Kind: Disabled}, true
	case !d.Rule.Automatic && !d.Rule.Observe:
		return Cause{Kind: ModeNever}, true
	case spread.OptedOut(d.Workload.Annotations):
		return Cause{Kind: OptedOut, Subject: d.Workload.String()}, true
	case d.Paused:
		return Cause{Kind: Paused}, true
	case d.before(d.HeldUntil):
		return Cause{Kind: Held, Until: d.HeldUntil}, true
	}
	return Cause{}, false
}

// noPodToSpare returns why the group's health allows no further move now.
func (d *decider) noPodToSpare(candidates []*v1.Pod) (Cause, bool) {
	starting := 0
	for _, m := range d.moves {
		if m.Replacement == nil || m.Replacement.Spec.NodeName == "" || (m.Victim != nil && !d.available(m.Victim)) {
			return Cause{Kind: Moving}, true // The counts that the next move must start from are not known yet.
		}
		if !d.available(m.Replacement) {
			starting++
		}
	}
	switch {
	case len(d.moves)+d.terminatingVictims() >= cmp.Or(d.surge(), d.Rule.MaxUnavailable):
		return Cause{Kind: Moving}, true
	case len(d.unavailable) > starting || d.Uncreated() > 0:
		if cause, forbids := d.budgetForbids(candidates[0]); forbids && !d.hasUnschedulable() {
			return cause, true
		}
		return d.whyUnavailable(), true
	case d.surge() == 0 && len(d.Pods)-len(d.unavailable) <= 1:
		return Cause{Kind: LastPod}, true
	}
	return Cause{}, false
}

// terminatingVictims counts the surge that is still taken, in quotas too, by victims within their grace period.
func (d *decider) terminatingVictims() int {
	n := 0
	for _, pod := range d.Detached {
		if pod.DeletionTimestamp != nil && d.before(pod.DeletionTimestamp.Add(timeout)) {
			n++
		}
	}
	return n
}
