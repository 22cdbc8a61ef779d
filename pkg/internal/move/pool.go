package move

import (
	"cmp"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/berth-scheduler/berth/pkg/apis/v1alpha1"
	"github.com/berth-scheduler/berth/pkg/internal/spread"
)

// A pool has one target, and its ReplicaSets move pods toward it one at a time. Each is decided as a group of its own
// that has the pool's counts, so its moves answer to its own health, strategy and budget and to no other's.

// part returns the pool as its ReplicaSet i sees it.
func (g *Group) part(i int) *Group {
	part := *g
	part.Counts, part.Owner, part.Owners = g.Part(g.Pool.Sets[i], g.Topology), g.Owners[i], nil
	return &part
}

// OwnerOf returns what was observed of a pod's ReplicaSet. Its Set is nil if there is none.
func (g *Group) OwnerOf(pod *v1.Pod) Owner {
	ref := spread.ControllerOf(pod)
	for _, owner := range g.Owners {
		if ref != nil && owner.Set != nil && owner.Set.UID == ref.UID {
			return owner
		}
	}
	return g.Owner
}

// Moving returns the groups that have moves under way: the ReplicaSets of a pool, or else the group itself.
func (g *Group) Moving(memory Memory) []*Group {
	if g.Pool == nil {
		return []*Group{g}
	}
	var parts []*Group
	for i, set := range g.Pool.Sets {
		if len(memory.OfSet(set.Key.UID).Evictions) > 0 || slices.ContainsFunc(set.Detached, spread.IsLive) {
			parts = append(parts, g.part(i))
		}
	}
	return parts
}

// OfSet returns a pool's memory as one of its ReplicaSets sees it.
func (s Memory) OfSet(set types.UID) Memory {
	s.Search = s.Searches[set]
	s.Evictions = slices.DeleteFunc(slices.Clone(s.Evictions), func(m spread.Move) bool { return m.ReplicaSetUID != set })
	return s
}

// stepPool carries on the moves under way, and otherwise decides for the pool as a whole.
func (d *decider) stepPool() {
	moving := d.Moving(d.Memory)
	if len(moving) == 0 {
		d.Memory.Evictions, d.Memory.UndoRefusal = nil, Cause{}
		d.Cause = d.steer()
		return
	}
	// Several have moves only if they began them before they were pooled. Those are undone, one ReplicaSet after another.
	part := newDecider(moving[0], d.Memory.OfSet(moving[0].Key.UID), d.Now)
	if part.Cause = part.followMoves(); len(part.moves)+len(part.Actions) == 0 {
		d.adopt(part)
		d.stepPool()
		return
	}
	if len(part.Actions) == 0 && !d.OnTarget() && d.Uncreated() >= 0 {
		if next := part.steer(); next.Kind == AwaitingToken {
			part.Cause = next
		}
	}
	d.adopt(part)
}

// steerPool asks the ReplicaSets with surplus pods in turn, until one moves a pod or is about to.
func (d *decider) steerPool() Cause {
	obstacle, subject := Cause{Kind: NoReplicaSet}, d.Group
	for n, i := range d.setsWithSurplus() {
		g := d.part(i)
		part := newDecider(g, d.Memory.OfSet(g.Key.UID), d.Now)
		part.simulated = d.simulated
		part.Cause = part.steer()
		d.adopt(part)
		if reason := part.Cause.Reason(); part.LookUp != NoLookUp || part.Next.Equal(d.Now) || reason == v1alpha1.ReasonRebalancing ||
			part.Cause.Kind == Settling || part.Cause.Kind == Observing {
			return part.Cause
		}
		if n == 0 || telling(part.Cause) > telling(obstacle) {
			obstacle, subject = part.Cause, g
			obstacle.Workload = g.Workload.String()
		}
	}
	d.Subject = subject
	return obstacle
}

// telling ranks the causes of a pool's ReplicaSets. What holds up a pod that could move says more than that another is left alone.
func telling(cause Cause) int {
	switch cause.Reason() {
	case v1alpha1.ReasonNoRoom:
		return 2
	case v1alpha1.ReasonNotMovable, v1alpha1.ReasonRebalanceOff:
		return 0
	}
	return 1
}

// setsWithSurplus returns the ReplicaSets that have a pod which could move: those whose move mends most first, and
// among equals those that have not had their turn. So one whose moves fail cannot keep the others from theirs.
func (d *decider) setsWithSurplus() []int {
	best := map[types.UID]int{}
	d.eachSurplusPod(func(pod *v1.Pod, mends, _ int) {
		if ref := spread.ControllerOf(pod); ref != nil {
			if other, seen := best[ref.UID]; !seen || mends < other {
				best[ref.UID] = mends
			}
		}
	})
	var waiting, served []int
	for i, set := range d.Pool.Sets {
		if _, has := best[set.Key.UID]; has && set.Key.Name > d.Memory.LastSet {
			waiting = append(waiting, i)
		} else if has {
			served = append(served, i)
		}
	}
	order := slices.Concat(waiting, served)
	if d.Memory.Backoff.Failures == 0 && d.Memory.Retry.Until.IsZero() {
		slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(best[d.Pool.Sets[a].Key.UID], best[d.Pool.Sets[b].Key.UID]) })
	}
	return order
}

// adopt makes a ReplicaSet's decision the pool's.
func (d *decider) adopt(part *decider) {
	set, before := part.Key, d.Memory
	next, spared := d.Next, d.Spared
	d.Decision, d.simulated = part.Decision, part.simulated
	d.Spared = slices.Concat(spared, part.Spared)
	if !next.IsZero() {
		d.AgainAt(next)
	}
	s := &d.Memory
	s.Evictions = append(slices.DeleteFunc(slices.Clone(before.Evictions), func(m spread.Move) bool { return m.ReplicaSetUID == set.UID }), s.Evictions...)
	if !d.ownsSearches {
		s.Searches, d.ownsSearches = d.liveSearches(), true
	}
	s.Searches[set.UID], s.Search = s.Search, Search{}
	if len(d.Actions) > 0 {
		s.LastSet = set.Name
	}
}

// liveSearches copies the searches of the ReplicaSets that are still in the pool.
func (d *decider) liveSearches() map[types.UID]Search {
	live := make(map[types.UID]Search, len(d.Memory.Searches))
	for _, set := range d.Pool.Sets {
		if search, ok := d.Memory.Searches[set.Key.UID]; ok {
			live[set.Key.UID] = search
		}
	}
	return live
}
