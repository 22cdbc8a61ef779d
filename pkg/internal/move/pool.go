package move

import (
	"cmp"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/berth-scheduler/berth/pkg/apis/v1alpha1"
	"github.com/berth-scheduler/berth/pkg/internal/kube/workload"
	"github.com/berth-scheduler/berth/pkg/internal/spread"
)

// A pool has one target, and its ReplicaSets move pods toward it in turn. Each is decided as a group of its own
// that has the pool's counts, so its moves answer to its own health, strategy and budget and to no other's.

// turnLength is how long a move keeps the pool's other workloads waiting. One whose new pod never starts lasts ten minutes.
const turnLength = 10 * time.Second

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
	if memory.LastSet != g.Key.Name {
		memory.Retry = Wait{} // It was another's eviction that was refused.
	}
	part := newDecider(g, memory, d.Now)
	part.simulationsLeft = d.simulationsLeft
	return part
}

// hasMoves reports whether the pool's ReplicaSet i has any under way.
func (g *Group) hasMoves(i int) bool {
	return g.Owners[i].isMoving() || slices.ContainsFunc(g.Pool.Sets[i].Detached, spread.IsLive)
}

// stepPool carries on the moves under way, and starts another if it is some workload's turn.
func (d *decider) stepPool() {
	var parts []*decider
	for i := range d.Pool.Sets {
		if d.hasMoves(i) {
			part := d.partDecider(i)
			part.Cause = part.followMoves()
			parts = append(parts, part)
		}
	}
	// A decision's actions are for one workload. The others' come with the next.
	turn := slices.IndexFunc(parts, func(part *decider) bool { return len(part.Actions) > 0 })
	if turn < 0 {
		d.Memory.UndoRefusal = Cause{}
		turn = slices.IndexFunc(parts, (*decider).keepsTurn)
	}
	var others []Move
	for i, part := range parts {
		if i != turn {
			others = append(others, part.moves...)
		}
		if !part.Next.IsZero() && (i == turn || len(part.Actions) == 0) {
			d.AgainAt(part.Next)
		}
	}
	switch {
	case turn >= 0:
		part := parts[turn]
		if len(part.Actions) == 0 && !d.OnTarget() && d.Uncreated() >= 0 && !part.evictsTooMany(others) {
			if next := part.steer(); next.Kind == AwaitingToken {
				part.Cause = next
			}
		}
		d.adopt(part)
	case len(parts) == 0:
		d.Cause = d.steer()
	default:
		if d.elsewhere = others; !d.OnTarget() {
			d.Cause = d.steer()
		}
		if len(d.Actions) == 0 && d.LookUp == NoLookUp && d.Cause.Kind != AwaitingToken {
			d.Cause = parts[0].whySlow()
		}
	}
	d.moves = append(d.moves, others...)
}

func (d *decider) keepsTurn() bool {
	return slices.ContainsFunc(d.moves, func(m Move) bool { return d.Before(m.Status.StartTime.Add(turnLength)) })
}

// evictsTooMany reports whether one more move by this workload would take the pool past maxUnavailable, given the other workloads' moves.
func (d *decider) evictsTooMany(others []Move) bool {
	evicted := slices.DeleteFunc(slices.Concat(others, d.moves), func(m Move) bool { return m.Spec.Method != v1alpha1.MoveByEviction })
	return !d.Surges() && len(evicted) >= d.Rule.MaxUnavailable
}

// whySlow says what a workload's moves are waiting for.
func (d *decider) whySlow() Cause {
	cause := d.Cause
	for _, m := range d.moves {
		if cause.Kind == Moving && m.Replacement != nil && !d.available(m.Replacement) {
			cause = Cause{Kind: AwaitingReplacement, Subject: m.Replacement.Name, Detail: d.ailment(m.Replacement)}
		}
	}
	cause.Workload = d.Workload.String()
	return cause
}

// steerPool asks the ReplicaSets with surplus pods in turn, until one moves a pod or is about to.
func (d *decider) steerPool() Cause {
	obstacle, subject, told := Cause{Kind: NoReplicaSet}, d.Group, false
	order := d.setsWithSurplus()
	for n, i := range order {
		part := d.partDecider(i)
		if d.hasMoves(i) || (len(d.elsewhere) > 0 && part.evictsTooMany(d.elsewhere)) {
			continue
		}
		part.Cause = part.steer()
		d.adopt(part)
		if part.LookUp == Cached {
			d.lookAhead(order[n+1 : min(2*n+1, len(order))])
		}
		if kind := part.Cause.Kind; part.LookUp != NoLookUp || part.Next.Equal(d.Now) || len(part.Actions) > 0 ||
			kind == AwaitingToken || kind == Settling || kind == Observing {
			return part.Cause
		}
		if !told || telling(part.Cause) > telling(obstacle) {
			obstacle, subject, told = part.Cause, part.Group, true
			obstacle.Workload = part.Workload.String()
		}
	}
	d.Subject = subject
	return obstacle
}

// lookAhead asks for the Facts of the ReplicaSets that are next. A decision goes over the whole pool, so one for each look-up
// would take time in the square of its size. It is given as many as have been passed over, so few are asked for in vain.
func (d *decider) lookAhead(sets []int) {
	for _, i := range sets {
		if d.Now.Sub(d.Owners[i].Facts.At) >= factsMaxAge {
			d.LookAhead = append(d.LookAhead, d.Pool.Sets[i])
		}
	}
}

// sickMember names a workload of a pool that lacks pods, cannot shed them, or has none that runs, and says why.
func (d *decider) sickMember() (Cause, bool) {
	if d.Pool == nil {
		return Cause{}, false
	}
	if len(d.Pool.Stalled) > 0 {
		stalled := d.Pool.Stalled[0]
		if stalled.Lacks < 0 {
			return Cause{Kind: Lingering, Workload: stalled.Workload, Detail: stalled.Why}, true
		}
		return Cause{Kind: Missing, Workload: stalled.Workload, Detail: stalled.Why}, true
	}
	if len(d.unavailable) == 0 {
		return Cause{}, false
	}
	for i, set := range d.Pool.Sets {
		if d.Owners[i].RollingOut || len(set.Pods) == 0 {
			continue
		}
		down := !slices.ContainsFunc(set.Pods, func(pod *v1.Pod) bool { return d.available(pod) || d.isStarting(pod) })
		if down || slices.ContainsFunc(set.Pods, func(pod *v1.Pod) bool { return workload.Unschedulable(pod) != nil }) {
			cause := d.partDecider(i).whyUnavailable()
			cause.Workload = set.Workload.String()
			return cause, true
		}
	}
	return Cause{}, false
}

// telling ranks the causes of a pool's ReplicaSets. What holds up a pod that could move says more than that another is left alone.
func telling(cause Cause) int {
	switch cause.Reason() {
	case v1alpha1.ReasonRebalancing:
		return 3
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
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(best[d.Pool.Sets[a].Key.UID], best[d.Pool.Sets[b].Key.UID]) })
	return order
}

// adopt makes a ReplicaSet's decision the pool's.
func (d *decider) adopt(part *decider) {
	set, next, spared, retry := part.Key, d.Next, d.Spared, d.Memory.Retry
	d.Decision, d.simulationsLeft = part.Decision, part.simulationsLeft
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
	} else {
		s.Retry = retry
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
