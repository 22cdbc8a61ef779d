package decision

import (
	"maps"
	"slices"
	"time"

	"github.com/berth-scheduler/berth/pkg/internal/move"
	"github.com/berth-scheduler/berth/pkg/internal/spread/clusters"
)

// An autoscaler adds a node only for a Pending pod. So a full member that has one is given replicas all the same,
// wherever that stops no pod that serves.

const (
	// growthTimeout is how long a new replica waits for a node before it spills. The extra one of a step has the step's deadline.
	growthTimeout = 2 * time.Minute
	// growthBackoff is how long a member that did not grow is then taken as it is.
	growthBackoff = 10 * time.Minute
)

// mayGrow reports whether a member can be expected to overcome an obstacle. Replicas that could not leave again are not staked on that.
func (d *decider) mayGrow(member string, obstacle *clusters.Obstacle) bool {
	return obstacle.Is(clusters.Full) && obstacle.Autoscaled && d.Mobility == move.Movable && !d.Before(d.State.NoGrowthUntil[member])
}

// lacksRoom reports whether any member that has gained replicas must grow to hold its count.
func (d *decider) lacksRoom(counts, gained clusters.Counts) bool {
	return slices.ContainsFunc(gained.Names(), func(member string) bool { return d.Room(member, counts[member]) != nil })
}

// awaitsNode reports whether a full member's unschedulable pods are still to wait.
func (d *decider) awaitsNode(member string, obstacle *clusters.Obstacle) bool {
	step := d.State.Step
	return d.mayGrow(member, obstacle) && ((step != nil && step.To[member] > 0) || d.Before(d.Copies[member].Pods.UnschedulableSince.Add(growthTimeout)))
}

// didNotGrow has a member taken as it is, until some time after the workload's own back-off.
func (d *decider) didNotGrow(member string) {
	s := &d.State
	until := map[string]time.Time{}
	maps.Copy(until, s.NoGrowthUntil)
	until[member] = d.Now.Add(max(s.Backoff.Until.Sub(d.Now), 0) + growthBackoff)
	s.NoGrowthUntil = until
}

// forgetGrowth drops the waits that are over.
func (d *decider) forgetGrowth() {
	d.State.NoGrowthUntil = maps.Clone(d.State.NoGrowthUntil)
	maps.DeleteFunc(d.State.NoGrowthUntil, func(_ string, until time.Time) bool { return !d.Now.Before(until) })
}

// place finds members for k replicas, beside some counts. Those that fit now come first, and the rest go where nodes may be added.
func (d *decider) place(counts clusters.Counts, k int) (now, later clusters.Counts) {
	d.countsOnGrowth = false
	now = d.layout.Place(counts, nil, k, d.Replicas)
	d.countsOnGrowth = true
	return now, d.layout.Place(counts.Plus(now), nil, k-now.Total(), d.Replicas)
}
