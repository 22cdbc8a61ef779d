package decision

import (
	"maps"
	"slices"
	"time"

	"github.com/berth-scheduler/berth/pkg/internal/move"
	"github.com/berth-scheduler/berth/pkg/internal/spread/clusters"
)

// placeOnce waits until no member that it wants is in doubt, since it cannot add that member's share later.
func (d *decider) placeOnce() {
	if d.Stays.Kind == move.Indivisible && len(d.counts) == 1 { // Its size is its own affair.
		d.counts[d.counts.Names()[0]] = d.Replicas
	}
	if d.isPlaced() {
		return
	}
	placed := d.layout.PlaceAll(d.Peers, d.Replicas, d.Indivisible)
	if placed.Total() < d.Replicas && slices.ContainsFunc(slices.Collect(maps.Values(d.layout.Passed)), (*clusters.Obstacle).InDoubt) {
		return
	}
	if placed.Total() > 0 {
		d.counts = placed
		d.note(Place, nil, placed, d.passedOver())
	}
}

// isPlaced is for a workload that is placed once. One that Karmada cannot divide runs even where its entry is 0.
func (d *decider) isPlaced() bool {
	return d.counts.Total() > 0 || (d.Stays.Kind == move.Indivisible && len(d.counts) > 0)
}

func (d *decider) scaleUp() {
	placed := d.layout.Place(d.counts, nil, d.Replicas-d.counts.Total(), d.Replicas)
	d.counts = d.counts.Plus(placed)
	d.note(Place, nil, placed, d.passedOver())
}

// scaleDown takes the highest slots away, but no available pod while there is no other to spare. What that
// leaves off target is due at once.
func (d *decider) scaleDown() {
	removed, spare := clusters.Counts{}, -d.Replicas
	working := func(member string) int {
		if d.Mobility == move.Pinned && !d.isLost(member) { // Its split could not be mended afterwards.
			return d.counts[member]
		}
		return d.available(member)
	}
	for member := range d.counts {
		spare += working(member)
	}
	for range d.counts.Total() - d.Replicas {
		member, _ := d.layout.Last(d.counts, func(string) bool { return true })
		idle := func(member string) bool { return d.counts[member] > working(member) }
		if !idle(member) && spare <= 0 {
			member, _ = d.layout.Last(d.counts, idle)
			if !d.isLost(member) && !d.State.Due() {
				d.State.DueSince = d.Now
			}
		}
		if !idle(member) {
			spare--
		}
		d.counts[member]--
		removed[member]++
	}
	d.note(Remove, removed, nil, "")
}

// replace finds other members for the replicas that theirs cannot go on running. Those that do not run are given
// to the others at once. Those that do, on an old template or under a taint, all start elsewhere before they stop:
// a stuck rollout uses up the surge, so steps of maxSurge would never end.
func (d *decider) replace() {
	rescue := &Step{From: clusters.Counts{}, To: clusters.Counts{}, Rescue: true, Since: d.Now, Replicas: d.Replicas}
	var why string
	for _, member := range d.counts.Names() {
		l := d.limit(member)
		excess := d.counts[member] - l.keeps
		if l.why == nil || excess <= 0 {
			continue
		}
		d.layout.Passed[member] = l.why
		idle := d.available(member) == 0 || (!d.rolling(member) && d.available(member) <= l.keeps)
		waits := d.held().Kind != move.OnTarget || d.Before(d.State.Backoff.Until)
		if !idle && (d.Singleton || waits) {
			continue
		}
		to, later := d.place(d.counts.Minus(rescue.From.Plus(clusters.Counts{member: excess})), excess)
		// A lost member may only be cut off. It gives up at once what has room elsewhere, and the rest once that runs.
		if !l.why.Is(clusters.Lost) {
			to, later = to.Plus(later), nil
		}
		from, problem := clusters.Counts{member: to.Total()}, "member "+member+" "+l.why.String()
		evacuate := func(to clusters.Counts) {
			d.counts = d.counts.Plus(to)
			rescue.From, rescue.To, why = rescue.From.Plus(clusters.Counts{member: to.Total()}), rescue.To.Plus(to), problem
		}
		switch {
		case len(to) == 0:
		case l.why.Is(clusters.Lost):
			d.counts, d.State.DueSince = d.counts.Plus(to).Minus(from), time.Time{}
			if d.counts[member] == 0 {
				delete(d.counts, member)
			}
			d.note(FailOver, from, to, problem)
		case idle:
			if d.counts = d.counts.Plus(to).Minus(from); l.why.Autoscaled {
				d.didNotGrow(member)
			}
			d.note(Replace, from, to, problem)
		default:
			if d.stranded[member] = d.forbids(&Step{From: rescue.From.Plus(from), To: to}); d.stranded[member].Kind == move.OnTarget {
				evacuate(to)
			}
		}
		if len(later) > 0 && !waits {
			evacuate(later)
		}
	}
	if len(rescue.To) > 0 {
		d.State.Step, rescue.Grows = rescue, d.lacksRoom(d.counts, rescue.To)
		d.note(Begin, rescue.From, rescue.To, why)
	}
}
