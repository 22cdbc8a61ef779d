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
	if d.counts.Total() > 0 {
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
		if !idle && (d.Singleton || d.held().Kind != move.OnTarget || d.Before(d.State.Backoff.Until)) {
			continue
		}
		to := d.layout.Place(d.counts.Minus(rescue.From.Plus(clusters.Counts{member: excess})), nil, excess, d.Replicas)
		if len(to) == 0 {
			continue
		}
		from, problem := clusters.Counts{member: to.Total()}, "member "+member+" "+l.why.String()
		d.counts = d.counts.Plus(to)
		switch {
		case l.why.Is(clusters.Lost):
			// Karmada sums a lost member's pods for as long as it has an entry, and sums again only when another changes.
			from[member] = d.counts[member]
			delete(d.counts, member)
			d.State.DueSince = time.Time{}
			d.note(FailOver, from, to, problem)
		case idle:
			d.counts = d.counts.Minus(from)
			d.note(Replace, from, to, problem)
		default:
			rescue.From, rescue.To, why = rescue.From.Plus(from), rescue.To.Plus(to), problem
		}
	}
	if len(rescue.To) > 0 {
		d.State.Step = rescue
		d.note(Begin, rescue.From, rescue.To, why)
	}
}
