package move

import (
	"cmp"
	"maps"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/berth-scheduler/berth/pkg/apis/v1alpha1"
	"github.com/berth-scheduler/berth/pkg/internal/kube/phrase"
	"github.com/berth-scheduler/berth/pkg/internal/kube/workload"
	"github.com/berth-scheduler/berth/pkg/internal/spread"
	"github.com/berth-scheduler/berth/pkg/internal/spread/home"
	"github.com/berth-scheduler/berth/pkg/internal/spread/split"
)

// Pods that have spilled are not Pending, so no autoscaler makes room for them where they belong. A group asks for that
// room once a search has found none, and until its pods have moved: nothing else keeps a new, empty node.

const (
	// holdover is how long room is kept while moves get nowhere. The group then asks for none for minPause, and twice as long each time.
	holdover = 10 * time.Minute
	minPause = time.Hour
	// namedHomes is how many a message lists.
	namedHomes = 3
)

// Need is the room for one pod that a place lacks.
type Need struct {
	Home home.Home
	// Terms say the home, and the rule's node selector, in the nodes' labels.
	Terms []v1.NodeSelectorTerm
	// Like is a pod that could go there.
	Like *v1.Pod
}

// Demand is what is remembered of a group's asking for room.
type Demand struct {
	// Since is when it began, and zero while the group does not ask.
	Since time.Time
	// StuckSince is set while something other than a missing node or the settle time holds the moves up.
	StuckSince time.Time
	Pause      Wait
}

// askForRoom follows a step, and sets the decision's Needs.
func (d *decider) askForRoom() {
	if !d.Autoscaled {
		d.Memory.Demand = Demand{}
		return
	}
	s := &d.Memory.Demand
	if _, off := d.Off(d.Rule, d.Workload, &d.Timer); off || d.Rule.Observe || d.Cause.Kind == OnTarget {
		*s = Demand{}
	} else if !s.Since.IsZero() || !d.AskedSince.IsZero() || (d.Cause.Kind == NoRoom && (len(d.Pending) == 0 || d.Rule.Strict)) {
		d.Needs = d.needs()
		d.timeDemand()
	}
	if d.Cause.Kind != NoRoom {
		return
	}
	if awaited := d.awaited(); len(awaited) > 0 {
		d.Cause = Cause{Kind: AwaitingNode, Detail: phrase.Some(awaited, namedHomes), Workload: d.Cause.Workload}
	} else if d.Now.Before(s.Pause.Until) {
		d.Cause = s.Pause.Cause
	}
}

// timeDemand drops the needs of a group that pays for room and does not use it.
func (d *decider) timeDemand() {
	s := &d.Memory.Demand
	if len(d.Needs) == 0 || d.Before(s.Pause.Until) {
		d.Needs, *s = nil, Demand{Pause: s.Pause}
		return
	}
	s.Since = cmp.Or(s.Since, d.AskedSince, d.Now)
	switch kind := d.Cause.Kind; {
	case kind == Settling, kind == AwaitingPlatform, d.Cause.Reason() == v1alpha1.ReasonRebalancing, kind == NoRoom && !d.gotNodeSince(s.Since):
		s.StuckSince = time.Time{}
		return
	case s.StuckSince.IsZero():
		s.StuckSince = d.Now
	}
	if !d.Before(s.StuckSince.Add(holdover)) {
		length := min(max(2*s.Pause.Length, minPause), maxBackoff)
		until := d.Now.Add(length)
		d.Needs, *s = nil, Demand{Pause: Wait{until, length, Cause{Kind: RoomUnused, Until: until}}}
	}
}

// gotNodeSince reports whether a node has become Ready, after a time, in a home that is needed.
func (d *decider) gotNodeSince(since time.Time) bool {
	homes := sets.New[home.Home]()
	for _, need := range d.Needs {
		homes.Insert(need.Home)
	}
	for h := range homes {
		if slices.ContainsFunc(d.Topology.Domains(d.Rule)[h.Domain], func(node *v1.Node) bool { return d.Rule.Holds(h, node) && ReadySince(node).After(since) }) {
			return true
		}
	}
	return false
}

// needs pairs what the places lack with the pods that could move there. No room is asked for a pod that a budget holds.
func (d *decider) needs() []Need {
	var movable []*v1.Pod
	leaving := sets.New[*v1.Pod]()
	for _, action := range d.Actions {
		if action.Starts() {
			leaving.Insert(action.Pod)
		}
	}
	asking := !d.Memory.Demand.Since.IsZero()
	d.eachSurplusPod(func(pod *v1.Pod, _, _ int) {
		_, spared := d.spare(pod)
		_, held := d.budgetForbids(pod)
		if !spared && (asking || !held) && !leaving.Has(pod) && d.mayMoveAny(pod) {
			movable = append(movable, pod)
		}
	})
	slices.SortFunc(movable, byName)
	var needs []Need
	lacks, astray := d.lacks()
	movable = slices.Concat(astray, movable)
	for _, p := range slices.SortedFunc(maps.Keys(lacks), place.compare) {
		h := d.HomeAt(d.Layout, p.domain, p.cell)
		terms := d.Terms(h, d.Topology)
		for range lacks[p] {
			if i := slices.IndexFunc(movable, func(pod *v1.Pod) bool { return home.Suits(terms, home.Stripped(pod)) }); i >= 0 {
				needs, movable = append(needs, Need{h, terms, movable[i]}), slices.Delete(movable, i, i+1)
			}
		}
	}
	return needs
}

// mayMoveAny reports whether a pod is of a ReplicaSet that has not opted out of moves, as one in a pool may have.
func (g *Group) mayMoveAny(pod *v1.Pod) bool {
	set := g.OwnerOf(pod).Set
	return set != nil && (g.Pool == nil || !slices.ContainsFunc(g.Pool.Sets, func(m spread.Members) bool {
		return m.Key.UID == set.UID && hasOptedOut(m.Workload.Annotations)
	}))
}

// lacks returns how many pods each place is short of, less those that are on their way and so ask for themselves.
// It also returns the pods that a strict split keeps Pending, and whose specs do not tell an autoscaler where they must go.
func (d *decider) lacks() (lacks map[place]int, astray []*v1.Pod) {
	lacks = map[place]int{}
	for domain, target := range d.Target {
		if d.Layout.Grid == nil || d.HomeAt(d.Layout, domain, d.firstCell(domain)).ZoneKey == "" {
			lacks[place{domain, split.NoCell}] = target - d.Actual[domain]
			continue
		}
		for cell, end := d.Layout.Grid.Span(domain); cell < end; cell++ {
			lacks[place{domain, cell}] = -d.excess(cell)
		}
	}
	coming := func(p place) bool {
		if _, listed := lacks[p]; !listed {
			p.cell = split.NoCell
		}
		lacks[p]--
		return lacks[p] >= 0
	}
	for _, pod := range slices.SortedFunc(slices.Values(d.Pending), byName) {
		domain, cell, homed := d.Layout.HomeIn(home.Of(pod))
		// The leader has a pod with a wrong home made again, if it can.
		mended := (homed && coming(place{domain, cell})) || (home.Of(pod).Key != "" && spread.IsRemade(pod))
		if d.Rule.Strict && !mended && workload.Unschedulable(pod) != nil {
			astray = append(astray, pod)
		}
	}
	for _, m := range d.Unplaced() {
		if m.Replacement == nil || home.Of(m.Replacement).Key == "" {
			coming(d.placeNamed(m.Spec.To, m.Spec.ToZone))
		}
	}
	maps.DeleteFunc(lacks, func(_ place, pods int) bool { return pods <= 0 })
	return lacks, astray
}

// firstCell returns a cell of a domain, or NoCell if it has none.
func (g *Group) firstCell(domain int) int {
	if cell, end := g.Layout.Grid.Span(domain); cell < end {
		return cell
	}
	return split.NoCell
}

// Unplaced returns the moves whose replacements have no node yet, with one that the decision starts.
func (d *Decision) Unplaced() []Move {
	return slices.DeleteFunc(slices.Clone(d.moves), Move.Placed)
}

// awaited names the homes in which placeholders or the group's own pods wait for a node.
func (d *decider) awaited() []string {
	homes := sets.New[string]()
	for _, need := range d.Needs {
		homes.Insert(need.Home.String())
	}
	for _, pod := range d.Pending {
		if h := home.Of(pod); h.Key != "" && workload.Unschedulable(pod) != nil {
			homes.Insert(h.String())
		}
	}
	return sets.List(homes)
}
