package move

import (
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-scheduler/berth/pkg/internal/image"
	"github.com/berth-scheduler/berth/pkg/internal/spread"
	"github.com/berth-scheduler/berth/pkg/internal/spread/split"
)

// Preview plays the moves that Decide would start, as if the rule had just been edited and each move succeeded at once.
// For each it calls replace, which makes it in the world that g.Simulate sees and returns the new pod.
//
// It changes the group's counts. If they end off target, the cause says why no further pod would move.
func Preview(g *Group, now time.Time, replace func(Simulation) *v1.Pod) (moves int, _ Cause) {
	cause, found := newDecider(g, Memory{}, now).leaveAlone()
	if found && !g.OnTarget() {
		return 0, cause
	}
	var all []*rehearsal
	for _, part := range g.parts() {
		all = append(all, newRehearsal(part, g.Counts, now))
	}
	// The controllers of a pool take turns, first with the moves that mend most. One that has none waits until the others are done.
	for mends := mendsAll; mends <= mendsZones && !g.OnTarget(); {
		before := moves
		for turns := slices.Clone(all); len(turns) > 0; {
			turns = slices.DeleteFunc(turns, func(r *rehearsal) bool {
				starts := r.mends(mends) && r.starts(r.steer)
				if starts {
					r.finish(r.last, replace(r.last))
					moves++
				}
				return !starts
			})
		}
		if mends++; moves > before {
			mends = mendsAll
		}
	}
	if g.OnTarget() {
		for _, r := range all {
			for len(g.Rule.PreferredPlatforms) > 0 && r.starts(r.seekPlatform) {
				r.finish(r.last, replace(r.last))
				moves++
			}
		}
		return moves, Cause{}
	}
	for _, r := range all {
		if r.Cause.Kind != OnTarget && (!found || telling(r.Cause) > telling(cause)) {
			if cause, found = r.Cause, true; g.Pool != nil {
				cause.Workload = r.Workload.String()
			}
		}
	}
	if !found {
		cause = Cause{Kind: NoReplicaSet}
	}
	return moves, g.blame(cause)
}

// Stays returns why none of some pods would be moved, even if they were in the wrong place and there was room in the right one.
func (g *Group) Stays(now time.Time, among func(*v1.Pod) bool) (cause Cause, stays bool) {
	for _, part := range g.parts() {
		if !slices.ContainsFunc(part.Pods, among) {
			continue
		}
		r := newRehearsal(part, g.Counts, now)
		r.show(func([]*v1.Pod) []*v1.Pod { return nil })
		r.Outside, r.Memory.DueSince = part.Pods, now
		if cause, stays = r.holdsAll(); !stays {
			break
		}
	}
	return cause, stays
}

// holdsAll asks what steer does, but for the dry run.
func (r *rehearsal) holdsAll() (Cause, bool) {
	if cause, found := r.leaveAlone(); found {
		return cause, true
	}
	candidates := r.candidates()
	if len(candidates) == 0 {
		return r.Spared[0], true
	}
	if cause, found := r.noPodToSpare(candidates); found {
		return cause, true
	}
	return r.heldUp(candidates[0])
}

// parts returns the group as each of its controllers sees it.
func (g *Group) parts() []*Group {
	if g.Pool == nil {
		return []*Group{g}
	}
	parts := make([]*Group, len(g.Pool.Sets))
	for i := range parts {
		parts[i] = g.part(i)
	}
	return parts
}

// rehearsal is one controller's part in a preview. Its decider sees only the best pod of each place, where that
// leads to the same move, so that a move does not cost a look at every pod.
type rehearsal struct {
	*decider
	// whole counts the group, and in a pool all its controllers.
	whole *spread.Counts
	// queues holds the pods of each place and platform, the first to go first.
	queues map[queueKey][]*v1.Pod
	// alike is true if a dry run says the same of all pods in one place.
	alike bool
	// first is the best candidate of the last search, and last the dry run that ended it.
	first *v1.Pod
	last  Simulation
}

type queueKey struct {
	place
	weight int64
}

func (r *rehearsal) keyOf(pod *v1.Pod) queueKey {
	return queueKey{r.placeOf(r.nodeOf(pod)), r.weightOf(r.nodeOf(pod))}
}

func newRehearsal(g *Group, whole *spread.Counts, now time.Time) *rehearsal {
	own, counts := *g, *g.Counts
	own.Counts, own.History, counts.Detached = &counts, nil, nil // An edit ends the moves under way, and the back-off.
	own.Facts.At, own.Facts.Confirmed, own.TakeToken = now, true, func() bool { return true }
	own.Facts.CacheKey = image.CacheKey(g.Representative)
	r := &rehearsal{decider: newDecider(&own, Memory{}, now), whole: whole, queues: map[queueKey][]*v1.Pod{}, alike: g.Stateful == nil && !DependsOnPeers(g.Representative)}
	own.Simulate = func(_ *Group, candidates []*v1.Pod) []Simulation {
		all := g.Simulate(&own, candidates)
		if r.first == nil {
			r.first = candidates[0]
		}
		if len(all) > 0 {
			r.last = all[len(all)-1]
		}
		return all
	}
	var ranked []candidate
	var spared []*v1.Pod
	for _, pod := range slices.SortedFunc(slices.Values(slices.Concat(g.Outside, slices.Concat(g.Placed...))), byName) {
		if _, is := g.spare(pod); is {
			spared = append(spared, pod)
		} else {
			ranked = append(ranked, g.rank(pod, 0, 0))
		}
	}
	slices.SortFunc(ranked, candidate.compare)
	for _, c := range ranked {
		r.enqueue(c.pod)
	}
	for _, pod := range spared {
		r.enqueue(pod)
	}
	return r
}

func (r *rehearsal) enqueue(pod *v1.Pod) {
	p := r.keyOf(pod)
	r.queues[p] = append(r.queues[p], pod)
}

// show lets the decider see a part of each queue.
func (r *rehearsal) show(part func([]*v1.Pod) []*v1.Pod) {
	r.Target, r.Cells.Target = r.whole.Target, r.whole.Cells.Target
	r.Outside, r.Placed, r.Cells.Placed = nil, make([][]*v1.Pod, len(r.Actual)), make([][]*v1.Pod, len(r.Cells.Actual))
	for p, queue := range r.queues {
		if len(queue) == 0 {
			continue
		}
		if p.domain == outside {
			r.Outside = append(r.Outside, part(queue)...)
			continue
		}
		if r.Placed[p.domain] = append(r.Placed[p.domain], part(queue)...); p.cell != split.NoCell {
			r.Cells.Placed[p.cell] = append(r.Cells.Placed[p.cell], part(queue)...)
		}
	}
}

func heads(queue []*v1.Pod) []*v1.Pod { return queue[:1] }

// mends reports whether the controller has a surplus pod whose move would mend enough.
func (r *rehearsal) mends(enough int) (has bool) {
	r.show(heads)
	r.Cause = Cause{}
	r.eachSurplusPod(func(_ *v1.Pod, mends, _ int) { has = has || mends <= enough })
	return has
}

// starts reports whether a step of the decider's starts a move, which is then the last dry run's.
func (r *rehearsal) starts(steer func() Cause) bool {
	r.show(heads)
	r.Cause = r.steerOnce(steer)
	if !r.alike && r.first != nil && (!r.Starts() || r.last.Old != r.first) {
		r.show(func(queue []*v1.Pod) []*v1.Pod { return queue })
		r.Cause = r.steerOnce(steer)
	}
	return r.Starts()
}

// steerOnce takes a new search to its end.
func (r *rehearsal) steerOnce(steer func() Cause) Cause {
	r.Decision, r.first = Decision{Timer: Timer{Now: r.Now}, Memory: Memory{State: State{DueSince: r.Now}}}, nil
	for {
		r.simulationsLeft, r.Next = maxSimulations, time.Time{}
		if cause := steer(); !r.Next.Equal(r.Now) {
			return cause
		}
	}
}

// finish ends a move at once.
func (r *rehearsal) finish(simulation Simulation, replacement *v1.Pod) {
	from := r.keyOf(simulation.Old)
	queue := r.queues[from]
	i := slices.Index(queue, simulation.Old)
	copy(queue[1:], queue[:i])
	r.queues[from] = queue[1:]
	r.enqueue(replacement)
	r.whole.Shift(r.nodeOf(simulation.Old), simulation.Node)
}
