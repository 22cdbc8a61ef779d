package move

import (
	"cmp"
	"fmt"
	"hash/crc32"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"

	"github.com/berth-scheduler/berth/pkg/internal/spread"
	"github.com/berth-scheduler/berth/pkg/internal/spread/split"
)

// timeout is how long a replacement may be refused or unschedulable, as it is while a quota or a volume catches up.
const timeout = 5 * time.Second

// Move is a move under way.
type Move struct {
	spread.Move
	// Old is nil if it was evicted first, and Replacement while the ReplicaSet has made none.
	Old, Replacement *v1.Pod
}

// MovesOf returns a group's moves under way, the latest first. The set may be nil.
func MovesOf(members spread.Members, set *appsv1.ReplicaSet, memory Memory, now time.Time) []Move {
	var moves []Move
	for _, record := range memory.Evictions {
		moves = append(moves, Move{Move: record})
	}
	for _, pod := range members.Detached {
		if record, _ := spread.MoveOf(pod); spread.IsLive(pod) {
			moves = append(moves, Move{Move: record, Old: pod})
		}
	}
	slices.SortFunc(moves, func(a, b Move) int {
		return cmp.Or(b.Newest.Compare(a.Newest.Time), cmp.Compare(len(b.Peers), len(a.Peers)), cmp.Compare(a.Move.Victim, b.Move.Victim))
	})
	// Of several new pods, the one that is furthest from serving is taken for the replacement: it is the one to wait
	// for, and the one to give up. A demoted pod is another move's.
	rank := func(pod *v1.Pod) int {
		switch cost, _ := spread.CostOf(pod); {
		case cost == spread.LeastCost:
			return 3
		case !podutil.IsPodReady(pod):
			return min(len(pod.Spec.NodeName), 1) - 1
		case now.Before(availableAt(pod, set)):
			return 1
		}
		return 2
	}
	for i := range moves {
		for _, pod := range members.Pods {
			if !moves[i].Precedes(pod) || slices.ContainsFunc(moves[:i], func(m Move) bool { return m.Replacement == pod }) {
				continue
			}
			if best := moves[i].Replacement; best == nil || cmp.Or(cmp.Compare(rank(pod), rank(best)), byName(pod, best)) < 0 {
				moves[i].Replacement = pod
			}
		}
	}
	return moves
}

// start begins a move that a simulation has found to gain.
func (d *decider) start(simulation Simulation) {
	record := spread.Move{
		Victim: simulation.Old.UID, ReplicaSet: d.Set.Name, ReplicaSetUID: d.Set.UID, Hash: simulation.Old.Labels[appsv1.DefaultDeploymentUniqueLabelKey],
		Node: simulation.Node.Name, Since: d.Now, Replicas: d.replicas(), Rule: d.ruleDigest(), Pinned: d.countRepair(),
	}
	record.From, record.FromZone = d.nameOf(d.placeOf(d.nodeOf(simulation.Old)))
	record.To, record.ToZone = d.nameOf(d.placeOf(simulation.Node))
	// Other victims count too, since they may return.
	for _, pod := range slices.Concat(d.Pods, d.Detached) {
		if record.Newest.Before(&pod.CreationTimestamp) {
			record.Newest, record.Peers = pod.CreationTimestamp, nil
		}
		if record.Newest.Equal(&pod.CreationTimestamp) {
			record.Peers = append(record.Peers, pod.Name)
		}
	}
	verb := Detach
	if !d.Surges() {
		verb, d.Memory.Evictions = EvictFirst, append(slices.Clip(d.Memory.Evictions), record)
	}
	d.Actions = append(d.Actions, Action{Verb: verb, Pod: simulation.Old, Move: record})
	d.Memory.Search = Search{}
}

func (g *Group) ruleDigest() string {
	return fmt.Sprintf("%08x", crc32.ChecksumIEEE([]byte(g.Rule.Identity)))
}

// followMoves takes the next step of each move under way. It returns the group's cause if any goes on or is undone.
func (d *decider) followMoves() (cause Cause) {
	var goingOn []Move
	d.Memory.Evictions = nil
	for _, m := range d.moves {
		var over bool
		var why Cause
		if m.Old == nil {
			over = d.followEviction(m)
		} else {
			why, over = d.followSurge(m)
		}
		if !over {
			goingOn = append(goingOn, m)
		}
		cause = cmp.Or(cause, why)
	}
	d.moves = goingOn
	if len(d.Actions) == 0 {
		d.Memory.UndoRefusal = Cause{}
	}
	if len(goingOn)+len(d.Actions) > 0 {
		return cmp.Or(d.Memory.UndoRefusal, cause, Cause{Kind: Moving})
	}
	return cause
}

// followEviction reports whether a move that evicted first is over. There is nothing to undo.
func (d *decider) followEviction(m Move) bool {
	if _, cut := d.cutShort(m); cut {
		return true
	}
	if cause, failed := d.failure(m); failed {
		d.Memory.backOff(cause, d.Now)
		return true
	}
	if m.Replacement != nil && d.available(m.Replacement) {
		return true
	}
	if cause, late := d.overdue(m); late {
		d.Memory.backOff(cause, d.Now)
		return true
	}
	d.Memory.Evictions = append(d.Memory.Evictions, m.Move)
	return false
}

// followSurge finishes or undoes a move whose victim still runs, or lets it go on.
func (d *decider) followSurge(m Move) (_ Cause, over bool) {
	if cause, cut := d.cutShort(m); cut {
		d.undo(m, cause)
		return Cause{}, true
	}
	replaced := m.Replacement != nil && d.available(m.Replacement)
	cause, failed := d.failure(m)
	// A victim that has died meanwhile is not worth going back to.
	if replaced && (!d.available(m.Old) || (!failed && d.wholeWithout(m.Old))) {
		blocked, forbids := d.mayNotEvict(m.Old)
		if !forbids {
			if !slices.ContainsFunc(d.Actions, func(a Action) bool { return a.Verb == Finish }) {
				d.Actions = append(d.Actions, Action{Verb: Finish, Pod: m.Old, Move: m.Move})
			}
			return Cause{}, false
		}
		if d.Before(d.deadline(m)) {
			return blocked, false
		}
		cause, failed = Cause{Kind: OldPodStays, Subject: m.Old.Name, Detail: blocked.Message()}, true
	}
	if !failed {
		cause, failed = d.overdue(m)
	}
	if failed {
		d.Memory.backOff(cause, d.Now)
		d.undo(m, cause)
		return d.Memory.Backoff.Cause(), true
	}
	return Cause{}, false
}

// wholeWithout reports whether the group has all its replicas available, with the other victims standing in.
func (d *decider) wholeWithout(victim *v1.Pod) bool {
	available := len(d.Pods) - len(d.unavailable)
	for _, m := range d.moves {
		if m.Old != nil && m.Old != victim && awaitsReturn(m.Old) && d.available(m.Old) {
			available++
		}
	}
	return available >= d.replicas()
}

func (d *decider) mayNotEvict(pod *v1.Pod) (Cause, bool) {
	if d.Before(d.Memory.Retry.Until) {
		return d.Memory.Retry.Cause, true
	}
	if !podutil.IsPodReady(pod) {
		return Cause{}, false // A budget may let it go though it allows no disruption, which only the API server can tell.
	}
	return d.budgetForbids(pod)
}

// cutShort returns what has overtaken a move. That is no failure, and does not rest the group.
func (d *decider) cutShort(m Move) (Cause, bool) {
	if cause, off := d.Off(d.Rule, d.Workload, &d.Timer); off {
		return cause, true
	}
	switch {
	case d.Set == nil || d.Set.DeletionTimestamp != nil || d.Set.UID != m.ReplicaSetUID:
		return Cause{Kind: NoReplicaSet}, true
	case d.RollingOut:
		return Cause{Kind: RollingOut}, true
	case d.replicas() != m.Replicas || d.Workload.Replicas != m.Replicas:
		return Cause{Kind: Scaling}, true
	case d.ruleDigest() != m.Rule:
		return Cause{Kind: RuleChanged}, true
	case m.Old == nil:
		return Cause{}, false
	case !awaitsReturn(m.Old):
		return Cause{Kind: Returned}, true
	case len(d.moves)-len(d.Memory.Evictions) > d.surge():
		return Cause{Kind: SurgeLowered}, true
	}
	return d.spare(m.Old)
}

// failure returns why a move cannot succeed, however long it is given.
func (d *decider) failure(m Move) (Cause, bool) {
	pod := m.Replacement
	if pod == nil {
		refusal := d.creationFailure()
		if refusal == nil || d.Before(m.Since.Add(timeout)) {
			return Cause{}, false
		}
		// The condition has no field that tells a quota from other refusals.
		if m.Old != nil && strings.Contains(refusal.Message, "exceeded quota") {
			return Cause{Kind: QuotaFull, Detail: refusal.Message}, true
		}
		return Cause{Kind: ReplacementRefused, Detail: refusal.Message}, true
	}
	node := d.nodeOf(pod)
	switch refusal := unschedulable(pod); {
	case refusal != nil && d.Rule.Preempt && pod.Status.NominatedNodeName != "":
		return Cause{}, false // It waits for the pods that it has preempted.
	case refusal != nil && m.Old != nil: // After an eviction it may only be waiting for its victim's room.
		return Cause{Kind: ReplacementUnschedulable, Subject: pod.Name, Detail: refusal.Message}, !d.Before(refusal.LastTransitionTime.Add(timeout))
	case node == nil:
		return Cause{}, false
	case !isReady(node) || isCordoned(node):
		return Cause{Kind: ReplacementOnBadNode, Subject: pod.Name, Detail: node.Name}, true
	case m.Old != nil && node.Name != m.Node && DependsOnPeers(pod) && d.Breaks(d.Group, m):
		return Cause{Kind: ReplacementUnsound, Subject: pod.Name, Detail: node.Name}, true
	}
	return Cause{Kind: ReplacementMisplaced, Subject: pod.Name, Detail: node.Name}, !d.mayGain(m)
}

// mayGain reports whether some pod that is new since a move began is better placed than the victim was, or may yet be.
func (d *decider) mayGain(m Move) bool {
	from := d.placeNamed(m.From, m.FromZone)
	if m.FromZone != "" && from.cell == split.NoCell && m.From == m.To {
		return true // The victim's zone is lost, and any place is better.
	}
	return d.Uncreated() > 0 || slices.ContainsFunc(d.Pods, func(pod *v1.Pod) bool {
		return m.Precedes(pod) && (d.nodeOf(pod) == nil || d.effect(d.placeOf(d.nodeOf(pod)), from) > 0)
	})
}

func (d *decider) deadline(m Move) time.Time {
	return m.Since.Add(d.progressDeadline())
}

// overdue says what a move was still waiting for when its time ran out.
func (d *decider) overdue(m Move) (Cause, bool) {
	switch {
	case d.Before(d.deadline(m)):
		return Cause{}, false
	case m.Replacement == nil:
		return Cause{Kind: Overdue, Detail: "no replacement was created"}, true
	case d.available(m.Replacement):
		return Cause{Kind: Overdue, Detail: d.whyUnavailable().Message()}, true
	}
	return Cause{Kind: Overdue, Detail: "the replacement " + m.Replacement.Name + " was not available: " + d.ailment(m.Replacement)}, true
}
