package decision

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/berth-scheduler/berth/pkg/internal/move"
	"github.com/berth-scheduler/berth/pkg/internal/spread/clusters"
)

// timeout is how long a step's new pods may be refused before it fails.
const timeout = 5 * time.Second

// followStep ends the step under way if its new pods are available, or if it should not go on.
// It returns the budget that the step waits for, if it does.
func (d *decider) followStep() (closed move.Cause) {
	step := d.State.Step
	if step == nil {
		return closed
	}
	var forbidden move.Cause
	arrived := !slices.ContainsFunc(step.To.Names(), func(member string) bool { return d.available(member) < d.counts[member] })
	if !step.NoSurge && !d.areLost(step.From) {
		if forbidden = d.ownerForbids(step.From); arrived {
			closed = d.budgetForbids(d.serving(d.settled(), nil))
		}
	}
	if arrived && cmp.Or(forbidden, closed).Kind == move.OnTarget {
		d.counts = d.settled()
		d.State.Step, d.State.Backoff = nil, move.Backoff{}
		d.note(Finish, step.From, step.To, "")
	} else if why := cmp.Or(d.interruption(step), forbidden.Message()); why != "" {
		if !step.NoSurge {
			d.counts = d.counts.Minus(step.To)
		}
		d.State.Step = nil
		d.note(CutShort, step.From, step.To, why)
	} else if why := d.failure(step, closed); why != "" {
		d.State.Backoff = d.State.Backoff.After(why, d.rule, d.Now)
		for member := range step.To {
			if d.limit(member).growing {
				d.didNotGrow(member)
				d.limits[member] = limit{keeps: d.counts[member] - step.To[member]}
			}
		}
		if d.counts = d.counts.Minus(step.To); step.NoSurge {
			d.counts = d.counts.Plus(step.From)
		}
		d.State.Step = nil
		d.note(Fail, step.From, step.To, why)
	}
	return closed
}

func (d *decider) interruption(step *Step) string {
	switch {
	case d.Rule == nil:
		return "no rule splits the workload"
	case d.Replicas != step.Replicas:
		return "the workload was scaled"
	case d.edited:
		return "the split or the template was edited"
	case !step.Rescue && !step.NoSurge && step.To.Total() > d.Rule.MaxSurge:
		return "maxSurge was lowered"
	case d.held().Kind != move.OnTarget:
		return d.held().Message()
	case !step.Rescue && d.Stays.Kind != move.OnTarget:
		return d.Stays.Message()
	}
	for _, member := range d.counts.Names() {
		m, exists := d.members[member]
		if !exists {
			return "member " + member + " has left the fleet"
		}
		failover := m.Since.Add(d.Rule.FailoverAfter)
		if m.Closed.Is(clusters.Lost) && (step.To[member] > 0 || (failover.After(step.Since) && !d.Before(failover))) {
			return "member " + member + " " + m.Closed.String()
		}
	}
	return ""
}

func (d *decider) failure(step *Step, closed move.Cause) string {
	if closed.Kind != move.OnTarget && !d.Before(step.Since.Add(d.Deadline)) {
		return fmt.Sprintf("the old pods could not be stopped within %v: %s", d.Deadline, closed.Message())
	}
	for _, member := range step.To.Names() {
		c := d.Copies[member]
		switch {
		case d.available(member) == d.counts[member]:
		case !d.Before(step.Since.Add(d.Deadline)):
			return fmt.Sprintf("the new pods in member %s were not available within %v", member, d.Deadline)
		case d.Before(step.Since.Add(timeout)):
		case c.Failure != "":
			return move.Cause{Kind: move.NotApplied, Subject: member, Detail: c.Failure}.Message()
		case d.limit(member).why != nil:
			return "member " + member + " " + d.limit(member).why.String()
		case c.Pods.Unschedulable > 0 && !d.rolling(member) && !step.Grows:
			return "member " + member + " could not schedule a new pod"
		}
	}
	return ""
}

// held returns why no step is to be taken for now, if none is.
func (d *decider) held() move.Cause {
	switch {
	case d.Paused:
		return move.Cause{Kind: move.Paused}
	case d.rule.Observe:
		return move.Cause{Kind: move.ObservingFleet}
	}
	return move.Cause{}
}

// rebalance begins a step toward the target, or says why not.
func (d *decider) rebalance(target clusters.Target) move.Cause {
	s := &d.State
	switch {
	case d.Rule == nil:
		return move.Cause{Kind: move.NoRule}
	case s.Step != nil:
		return move.Cause{Kind: move.Moving}
	case d.layout.Reached(target, d.counts) && d.counts.Total() == d.Replicas && (!d.Indivisible || len(d.counts) <= 1):
		s.DueSince, s.DriftSince = time.Time{}, time.Time{}
		if !d.isStuck() {
			s.Backoff = move.Backoff{}
		}
		return move.Cause{}
	case d.Mobility == move.PlacedOnce && d.isPlaced():
		s.DueSince = time.Time{}
		return d.Stays
	}
	step := d.plan(target, 1, func(string) bool { return true })
	if len(step.To) == 0 {
		cause := d.shortage(target)
		if cause.Kind != move.MemberUnreadable && cause.Kind != move.Unjudged {
			s.DriftSince = time.Time{}
			s.Lapse(d.Rule, s.DueSince, &d.Timer)
		}
		return cause
	}
	if d.Stays.Kind != move.OnTarget {
		return d.Stays
	}
	s.DriftSince = cmp.Or(s.DriftSince, d.Now)
	settles := func(member string) time.Time { return s.SettlesAt(d.Rule, d.members[member].Since) }
	size := d.Rule.MaxSurge
	if !d.surges() {
		size = min(d.Rule.MaxUnavailable, d.counts.Total()-1)
		for size > 1 && d.budgetForbids(d.serving(d.counts, nil)-size).Kind != move.OnTarget {
			size--
		}
	}
	first := step.To.Names()[0]
	switch step = d.plan(target, size, func(member string) bool { return !d.Before(settles(member)) }); {
	case size == 0:
		return move.Cause{Kind: move.LastReplica}
	case d.Before(s.Backoff.Until):
		return s.Backoff.Cause()
	case len(step.To) == 0:
		return move.Cause{Kind: move.Settling, Until: settles(first)}
	}
	step.NoSurge = !d.surges()
	return d.begin(step, target)
}

// surges reports whether a step starts its new pods before it stops the old.
func (d *decider) surges() bool {
	return d.rule.MaxSurge > 0 && !d.Singleton
}

// plan returns a step of up to size replicas, from members over their target to those under it that have room and pass a test.
func (d *decider) plan(target clusters.Target, size int, passes func(member string) bool) *Step {
	step, counts := &Step{From: clusters.Counts{}, To: clusters.Counts{}, Since: d.Now, Replicas: d.Replicas}, d.counts.Plus(nil)
	for range size {
		from, over := d.layout.Last(counts, func(member string) bool { return counts[member] > target.Members[member] })
		if !over {
			break
		}
		to, short := d.layout.Next(counts, func(member string) bool {
			return counts[member] < target.Members[member] && d.layout.Ask(member, counts[member]+1) == nil && passes(member)
		})
		if !short {
			break
		}
		counts[from], counts[to] = counts[from]-1, counts[to]+1
		step.From[from]++
		step.To[to]++
	}
	return step
}

func (d *decider) begin(step *Step, target clusters.Target) move.Cause {
	for _, m := range d.Members {
		// A member that is being emptied, or is lost when its share is cut, may be why. A surge takes nothing from it that works.
		excused := !step.NoSurge && step.From[m.Name] > 0 && (target.Members[m.Name] == 0 || (d.isLost(m.Name) && d.State.Due()))
		if cause := d.unsteady(m.Name, excused); cause.Kind != move.OnTarget {
			return cause
		}
	}
	if cause := d.forbids(step); cause.Kind != move.OnTarget {
		return cause
	}
	if step.NoSurge {
		if image := d.ImagesInDoubt(); image != "" {
			d.WantsRoom = true
			return move.Cause{Kind: move.ImageInDoubt, Subject: image}
		}
	}
	if cause := d.held(); cause.Kind != move.OnTarget {
		return cause
	}
	if d.WantsToken = !d.TakeToken(); d.WantsToken {
		return move.Cause{Kind: move.AwaitingToken}
	}
	step.Grows = d.lacksRoom(d.counts.Plus(step.To), step.To)
	// A lost member has no pod to wait for, and its replicas go at once to members that have room now.
	if d.areLost(step.From) && !step.Grows {
		d.counts = d.counts.Plus(step.To).Minus(step.From)
		d.note(Replace, step.From, step.To, "member "+step.From.Names()[0]+" is not Ready, and its share was cut")
		return move.Cause{Kind: move.Moving}
	}
	if d.counts = d.counts.Plus(step.To); step.NoSurge {
		d.counts = d.counts.Minus(step.From)
	}
	d.State.Step = step
	d.AgainAt(d.Now.Add(timeout))
	d.note(Begin, step.From, step.To, "")
	return move.Cause{Kind: move.Moving}
}

// unsteady returns why a member keeps a step from beginning. An excused one need not have its pods available.
func (d *decider) unsteady(member string, excused bool) move.Cause {
	c, n := d.Copies[member], d.counts[member]
	_, listed := d.Workload.Counts[member]
	switch {
	case d.isLost(member) && (n == 0 || excused):
	case n > 0 && d.rolling(member) && !excused:
		return move.Cause{Kind: move.MemberRollingOut, Subject: member}
	case !d.rolling(member) && (c.Replicas > n || (c.Pods.Running > n && (listed || d.members[member].SelectedBy(d.rule)))):
		d.AgainAt(d.Now.Add(timeout)) // The end of a grace period raises no event.
		return move.Cause{Kind: move.Leftover, Subject: member}
	case excused || n == 0:
	case !c.Observed:
		return move.Cause{Kind: move.Moving}
	case d.available(member) < n:
		return move.Cause{Kind: move.MemberUnavailable, Subject: member}
	}
	return move.Cause{}
}
