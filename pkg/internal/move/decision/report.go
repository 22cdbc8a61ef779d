package decision

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/berth-scheduler/berth/pkg/internal/kube/phrase"
	"github.com/berth-scheduler/berth/pkg/internal/move"
	"github.com/berth-scheduler/berth/pkg/internal/spread/clusters"
)

// causeOf returns an obstacle as the cause of a shortage.
func causeOf(member string, obstacle *clusters.Obstacle) move.Cause {
	cause := move.Cause{Kind: move.MemberFull, Subject: member, Detail: obstacle.String()}
	if obstacle.Is(clusters.Unread) {
		cause.Kind = move.Unjudged
	} else if obstacle.Is(clusters.Unreadable, clusters.GivenUp) {
		cause.Kind = move.MemberUnreadable
	}
	return cause
}

// shortage says why replicas that are lacking somewhere can be neither placed nor moved there.
func (d *decider) shortage(target clusters.Target) move.Cause {
	passed := slices.Sorted(maps.Keys(d.layout.Passed))
	for _, wanted := range []func(string) bool{
		func(member string) bool { return d.layout.Passed[member].InDoubt() },
		func(member string) bool { return d.counts[member] < target.Members[member] },
	} {
		if i := slices.IndexFunc(passed, wanted); i >= 0 {
			return causeOf(passed[i], d.layout.Passed[passed[i]])
		}
	}
	missing := clusters.Missing(d.Rule, d.Members)
	switch {
	case len(missing) > 0:
		return move.Cause{Kind: move.NoDomain, Subject: d.Rule.TopologyKey, Detail: phrase.Some(missing, 10)}
	case len(passed) > 0:
		return causeOf(passed[0], d.layout.Passed[passed[0]])
	case d.Rule.Discovered():
		return move.Cause{Kind: move.NoMember, Subject: d.Rule.TopologyKey}
	}
	return move.Cause{Kind: move.AllAtMaximum}
}

// isStuck reports whether a member has replicas that it cannot go on running.
func (d *decider) isStuck() bool {
	return slices.ContainsFunc(d.counts.Names(), d.hasTooMany)
}

func (d *decider) hasTooMany(member string) bool {
	l := d.limit(member)
	return l.why != nil && d.counts[member] > l.keeps
}

// trouble says what is wrong with the replicas that a member has been given, whatever the split.
func (d *decider) trouble(member string) move.Cause {
	c, closed := d.Copies[member], d.members[member].Closed
	switch {
	case d.counts[member] == 0 || d.Rule == nil:
	case closed.Is(clusters.Lost) && d.Mobility != move.Movable:
		return move.Cause{Kind: move.StaysLost, Subject: member, Detail: d.Stays.Message()}
	case closed.Is(clusters.Lost) && !d.hasTooMany(member):
		return move.Cause{Kind: move.KeepsShare, Subject: member, Until: closed.Since.Add(d.Rule.FailoverAfter)}
	case closed.Is(clusters.Draining, clusters.Leaving) && d.Mobility != move.Movable:
		return move.Cause{Kind: move.Stranded, Subject: member, Detail: closed.String() + ", and keeps its replicas, because " + d.Stays.Message()}
	case d.hasTooMany(member) && d.Singleton && d.available(member) > 0:
		return move.Cause{Kind: move.Stranded, Subject: member, Detail: d.limit(member).why.String() + ", and keeps its replica, because the strategy Recreate allows no second pod; scale it to 0 and back"}
	case d.hasTooMany(member) && d.available(member) > 0 && d.held().Kind != move.OnTarget:
		return d.held()
	case d.stranded[member].Kind != move.OnTarget:
		return move.Cause{Kind: move.Stranded, Subject: member, Detail: d.limit(member).why.String() + ", and keeps its replicas, because " + d.stranded[member].Message()}
	case d.hasTooMany(member) && d.State.Step == nil:
		if d.Now.Before(d.State.Backoff.Until) && !closed.Is(clusters.Lost) {
			return d.State.Backoff.Cause()
		}
		return move.Cause{Kind: move.MemberFull, Subject: member, Detail: d.limit(member).why.String() + "; no other member can take its replicas"}
	case d.limit(member).growing:
		return move.Cause{Kind: move.MemberGrowing, Subject: member}
	case c.Failure != "":
		return move.Cause{Kind: move.NotApplied, Subject: member, Detail: c.Failure}
	case c.Pods.Scheduler != "" && !d.Before(c.Pods.Since.Add(2*timeout)):
		return move.Cause{Kind: move.Unanswered, Subject: member, Detail: c.Pods.Scheduler}
	}
	return move.Cause{}
}

// lag says why a member's pods are not yet those of its count.
func (d *decider) lag(member string) move.Cause {
	c, n := d.Copies[member], d.counts[member]
	switch {
	case d.isLost(member):
	case n > 0 && !c.Applied:
		return move.Cause{Kind: move.Unapplied, Subject: member}
	case !c.Counted:
	case c.Pods.Unschedulable > 0 && n > 0:
		return move.Cause{Kind: move.MemberCannotSchedule, Subject: member}
	case d.rolling(member):
	case c.Replicas < n || (c.Pods.Pending > 0 && n > 0):
		return move.Cause{Kind: move.CatchingUp, Subject: member}
	case c.Replicas > n:
		return move.Cause{Kind: move.Leftover, Subject: member}
	}
	return move.Cause{}
}

// report gives the decision its status. Trouble in a member outranks any word on the split.
func (d *decider) report(target clusters.Target) {
	notes, troubled := map[string]string{}, false
	for _, member := range d.counts.Names() {
		if cause := d.trouble(member); cause.Kind != move.OnTarget {
			notes[member] = cause.Message()
			if !troubled {
				d.Cause, troubled = cause, true
			}
		}
	}
	d.noteTurns(notes)
	if d.Stays.Kind == move.Indivisible {
		for member := range d.counts {
			notes[member] = cmp.Or(notes[member], d.Stays.Message())
		}
	}
	for _, m := range d.Members {
		if d.Cause.Kind == move.OnTarget {
			d.Cause = d.lag(m.Name)
		}
	}
	d.timeCreation()
	d.WantsRoom = d.WantsRoom || len(d.layout.Passed) > 0
	d.Status = d.layout.Status(target, d.counts, d.Replicas, notes)
	d.Status.Reason, d.Status.Message = d.Cause.Reason(), d.Cause.Message()
}

// creationTimeout is how long a member may take to create its pods before that counts as trouble.
const creationTimeout = time.Minute

func (d *decider) timeCreation() {
	s, member := &d.State, d.Cause.Subject
	if d.Cause.Kind != move.CatchingUp || d.Copies[member].Replicas >= d.counts[member] {
		s.UncreatedSince = time.Time{}
	} else if s.UncreatedSince = cmp.Or(s.UncreatedSince, d.Now); !d.Before(s.UncreatedSince.Add(creationTimeout)) {
		d.Cause.Kind = move.Uncreated
	}
}

// passedOver says which members were found unable to take a replica, and why.
func (d *decider) passedOver() string {
	var parts []string
	for _, member := range slices.Sorted(maps.Keys(d.layout.Passed)) {
		if obstacle := d.layout.Passed[member]; !obstacle.InDoubt() {
			parts = append(parts, "member "+member+" "+obstacle.String())
		}
	}
	return strings.Join(parts, "; ")
}
