// Package move says whether, when and how a pod may move. It does no I/O.
//
// The causes, the switches, the marks and State serve one cluster and a fleet alike. Decide applies them to one group of a cluster.
// A Deployment that may surge gets its new pod before it loses the old one: that is detached from its
// ReplicaSet, which makes a replacement, and is evicted once the replacement is available. Any other pod is evicted first.
package move

import (
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-scheduler/berth/pkg/apis/v1alpha1"
	"github.com/berth-scheduler/berth/pkg/internal/spread"
)

// Decision is the next step for a group.
type Decision struct {
	Timer
	// Memory is what to hand to the next Decide.
	Memory Memory
	// Cause is why the group is as it is.
	Cause Cause
	// Actions are taken in order. If one fails, the rest are not.
	Actions []Action

	// LookUp asks for newer Facts.
	LookUp LookUp
	// LookAhead asks for Cached ones of more of a pool's ReplicaSets.
	LookAhead []spread.Members
	// LayoutExpired asks for newer Facts of the whole group, whichever the Subject is.
	LayoutExpired bool

	// Subject is the group that the actions and the look-up are for. In a pool that is one of its ReplicaSets.
	Subject *Group

	// Spared says why surplus pods are no candidates.
	Spared []Cause
	// Needs is the room that an autoscaler is to be asked for.
	Needs []Need
	// Prefers is true if pods wait for a preferred platform. Even a group that is on target must then hear of new room.
	Prefers bool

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
	// simulationsLeft is how many more dry runs the decision may make.
	simulationsLeft int
	// unavailable holds the group's pods that serve nobody.
	unavailable []*v1.Pod
	// elsewhere holds the moves of a pool that have outlasted their turn.
	elsewhere []Move
	// ownsSearches is true once the memory's map of them is a copy.
	ownsSearches bool
}

// Decide returns the next step for a group. It changes neither the group nor the memory.
func Decide(g *Group, memory Memory, now time.Time) Decision {
	d := newDecider(g, memory, now)
	d.noticeRule()
	if g.Pool != nil {
		d.stepPool()
	} else {
		d.step()
	}
	d.timeNoRoom()
	d.askForRoom()
	d.expireLayout()
	if !d.Busy() && d.Cause.Reason() != v1alpha1.ReasonRebalancing {
		d.renumber()
	}
	d.Cause = d.blame(d.Cause)
	return d.Decision
}

func newDecider(g *Group, memory Memory, now time.Time) *decider {
	d := &decider{Group: g, Decision: Decision{Timer: Timer{Now: now}, Memory: memory, Subject: g}}
	d.Memory.Backoff, d.simulationsLeft = g.backoff(), max(maxSimulations, len(g.Owners)/poolPasses)
	if g.Pool == nil {
		d.moves = MovesOf(g.Members, g.Owner, now)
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
		if next := d.steer(); d.Cause.Kind == OnTarget || next.Kind == AwaitingToken {
			d.Cause = next
		}
	}
}

// steer starts a move, or says why not.
func (d *decider) steer() Cause {
	if d.OnTarget() {
		return d.arrive()
	}
	if d.Memory.DriftSince.IsZero() {
		d.Memory.DriftSince = d.Now
	}
	if cause, found := d.leaveAlone(); found {
		return cause
	}
	if d.Before(d.Memory.Backoff.Until) {
		return d.Memory.Backoff.Cause()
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
	s := &d.Memory
	unproven := d.unproven()
	switch {
	case len(d.moves) > 0:
		return Cause{Kind: Moving}
	case d.Uncreated() < 0 && !s.DriftSince.IsZero():
		// The counts are right for a size that will not last, as just after a move was undone.
		if d.Before(s.Backoff.Until) {
			return s.Backoff.Cause()
		}
		return Cause{Kind: Scaling}
	case unproven && d.Before(s.Backoff.Until):
		return s.Backoff.Cause()
	case unproven:
		return d.whyUnavailable()
	}
	if d.hasUnschedulable() && (d.Pool == nil || d.isFull()) {
		*s = Memory{Rule: s.Rule}
		return Cause{Kind: AtMaximum}
	}
	if cause := d.seekPlatforms(); cause.Kind != OnTarget {
		return cause
	}
	if cause, sick := d.sickMember(); sick {
		return cause
	}
	if d.hasUnschedulable() {
		return d.whyUnavailable()
	}
	return Cause{Kind: OnTarget}
}

// leaveAlone returns why none of the group's pods may be moved, whichever it were.
func (d *decider) leaveAlone() (Cause, bool) {
	if d.rollingOut() {
		return Cause{Kind: RollingOut}, true
	}
	if len(d.surplus()) == 0 && len(d.unevenCells()) == 0 && !d.Before(d.Memory.Backoff.Until) {
		if cause, sick := d.sickMember(); sick {
			return cause, true
		}
		if slices.ContainsFunc(d.Owners, func(o Owner) bool { return o.RollingOut }) {
			return Cause{Kind: RollingOut}, true
		}
		return d.whyUnavailable(), true
	}
	return d.immovable()
}

// immovable is the part of that which holds for a group that is on target too.
func (d *decider) immovable() (Cause, bool) {
	if cause, off := d.Off(d.Rule, d.Workload, &d.Timer); off {
		return cause, true
	}
	switch {
	case d.Pool != nil:
		return Cause{Kind: Scaling}, d.Uncreated() < 0
	case !d.hasMovableOwner():
		return Cause{Kind: NoReplicaSet}, true
	case d.missing() < 0 || d.Workload.Replicas != d.replicas():
		return Cause{Kind: Scaling}, true
	}
	return Cause{}, false
}

// noPodToSpare returns why the group's health allows no further move now. A surge costs no availability, and so
// stops only where new pods themselves fail. To evict first needs every pod available.
func (d *decider) noPodToSpare(candidates []*v1.Pod) (Cause, bool) {
	starting := 0
	for _, m := range d.moves {
		if !m.Placed() {
			return Cause{Kind: Moving}, true // The counts that the next move must start from are not known yet.
		}
		if !d.available(m.Replacement) {
			starting++
		}
	}
	switch {
	case len(d.moves)+d.terminating() >= d.limit():
		return Cause{Kind: Moving}, true
	case d.missing() > 0 || len(d.Pending) > 0 || (d.Surges() && d.newPodsFail()) || (!d.Surges() && len(d.unavailable) > starting):
		if cause, forbids := d.budgetForbids(candidates[0]); forbids && !d.hasUnschedulable() {
			return cause, true
		}
		return d.whyUnavailable(), true
	case !d.Surges() && len(d.Pods)-len(d.unavailable) <= 1:
		return Cause{Kind: LastPod}, true
	}
	return Cause{}, false
}

// terminating counts the surge that is still taken, in quotas too, by old pods within their grace period.
func (d *decider) terminating() int {
	n := 0
	for _, pod := range d.Detached {
		if pod.DeletionTimestamp != nil && d.Before(pod.DeletionTimestamp.Add(timeout)) {
			n++
		}
	}
	return n
}

// Starts reports whether the decision starts a move.
func (d *Decision) Starts() bool {
	return slices.ContainsFunc(d.Actions, Action.Starts)
}

// Busy reports whether the group has a move under way, or anything else to do.
func (d *Decision) Busy() bool {
	return len(d.moves)+len(d.Actions) > 0
}
