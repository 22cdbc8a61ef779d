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

// OwnerOf returns what was observed of a pod's controller.
func (g *Group) OwnerOf(pod *v1.Pod) Owner {
	if ref := spread.ControllerOf(pod); ref != nil && g.Pool != nil {
		name := ref.Kind + "/" + ref.Name
		if i, found := slices.BinarySearchFunc(g.Pool.Sets, name, func(set spread.Members, name string) int { return cmp.Compare(set.Key.Name, name) }); found {
			return g.Owners[i]
		}
	}
	return g.Owner
}

// partDecider returns one for the pool's ReplicaSet i.
func (d *decider) partDecider(i int) *decider {
	g, memory := d.part(i), d.Memory
	memory.Search = memory.Searches[g.Key.UID]
	part := newDecider(g, memory, d.Now)
	part.simulated = d.simulated
	return part
}

// stepPool carries on the moves under way, and otherwise decides for the pool as a whole.
func (d *decider) stepPool() {
	i := slices.IndexFunc(d.Owners, Owner.isMoving)
	if i < 0 {
		i = slices.IndexFunc(d.Pool.Sets, func(set spread.Members) bool { return slices.ContainsFunc(set.Detached, spread.IsLive) })
	}
	if i < 0 {
		d.Memory.UndoRefusal = Cause{}
		d.Cause = d.steer()
		return
	}
	// Several have moves only if they began them before they were pooled. Those are undone, one ReplicaSet after another.
	part := d.partDecider(i)
	if part.Cause = part.followMoves(); len(part.Actions) == 0 && !d.OnTarget() && d.Uncreated() >= 0 {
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
		part := d.partDecider(i)
		part.Cause = part.steer()
		d.adopt(part)
		if reason := part.Cause.Reason(); part.LookUp != NoLookUp || part.Next.Equal(d.Now) || reason == v1alpha1.ReasonRebalancing ||
			part.Cause.Kind == Settling || part.Cause.Kind == Observing {
			return part.Cause
		}
		if n == 0 || telling(part.Cause) > telling(obstacle) {
			obstacle, subject = part.Cause, part.Group
			obstacle.Workload = part.Workload.String()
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
	if d.Memory.Retry.Until.IsZero() {
		slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(best[d.Pool.Sets[a].Key.UID], best[d.Pool.Sets[b].Key.UID]) })
	}
	return order
}

// adopt makes a ReplicaSet's decision the pool's.
func (d *decider) adopt(part *decider) {
	set, next, spared := part.Key, d.Next, d.Spared
	d.Decision, d.simulated = part.Decision, part.simulated
	d.Spared = slices.Concat(spared, part.Spared)
	if !next.IsZero() {
		d.AgainAt(next)
	}
	s := &d.Memory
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
