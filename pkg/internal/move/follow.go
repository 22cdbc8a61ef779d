package move

import (
	"cmp"
	"slices"
	"strings"
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-scheduler/berth/pkg/apis/v1alpha1"
	"github.com/berth-scheduler/berth/pkg/internal/kube/workload"
	"github.com/berth-scheduler/berth/pkg/internal/spread/split"
)

// timeout is how long a replacement may be refused or unschedulable, as it is while a quota or a volume catches up.
const timeout = 5 * time.Second

// followMoves takes the next step of each move under way. It returns the group's cause if any goes on or ends.
func (d *decider) followMoves() (cause Cause) {
	var goingOn []Move
	for _, m := range d.moves {
		var why Cause
		var over bool
		if m.Old == nil {
			why, over = d.followReplacement(m)
		} else {
			why, over = d.followSurge(m)
		}
		if over {
			d.AgainAt(d.Now)
		} else {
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

// followReplacement is for a move whose old pod is gone, so that there is nothing to undo.
func (d *decider) followReplacement(m Move) (_ Cause, over bool) {
	end := func(phase v1alpha1.MovePhase, cause Cause, backoff Backoff) (Cause, bool) {
		d.Actions = append(d.Actions, m.closed(phase, cause, backoff, d.Now))
		return backoff.Cause(), true
	}
	replaced := m.Replacement != nil && d.available(m.Replacement)
	cause, cut := d.cutShort(m)
	failed := false
	if !cut {
		if cause, failed = d.failure(m); failed {
			cause, cut = d.explain(m, cause)
			failed = !cut
		}
	}
	switch {
	case !failed && (replaced || (!cut && m.Replacement == nil && d.missing() <= 0)):
		return end(v1alpha1.MoveSucceeded, Cause{}, Backoff{})
	case cut:
		return end(v1alpha1.MoveInterrupted, cause, Backoff{})
	case !failed:
		cause, failed = d.overdue(m)
	}
	if failed {
		return end(v1alpha1.MoveFailed, cause, d.backOff(m, cause))
	}
	return Cause{}, false
}

// followSurge finishes or undoes a move whose old pod still runs, or lets it go on.
func (d *decider) followSurge(m Move) (_ Cause, over bool) {
	cause, cut := d.cutShort(m)
	if cut {
		return d.undo(m, cause, Backoff{}), true
	}
	cause, failed := d.failure(m)
	switch dead := !d.available(m.Old); {
	case d.missing() < 0: // The ReplicaSet is about to remove a pod, which may be the replacement.
		failed = false
	case m.Replacement == nil && d.missing() == 0:
		return d.followScaleDown(m)
	case d.tookOver(m) && (!failed || dead): // An old pod that has died is not worth going back to.
		blocked, forbids := d.mayNotEvict(m.Old)
		if !forbids {
			d.finish(m)
			return Cause{}, false
		}
		if d.Before(d.deadline(m)) {
			return blocked, false
		}
		cause, failed = Cause{Kind: OldPodStays, Subject: m.Old.Name, Detail: blocked.Message()}, true
	case failed:
		if cause, cut = d.explain(m, cause); cut {
			return d.undo(m, cause, Backoff{}), true
		}
	}
	if !failed {
		cause, failed = d.overdue(m)
	}
	if failed {
		return d.undo(m, cause, d.backOff(m, cause)), true
	}
	return Cause{}, false
}

// followScaleDown is for a ReplicaSet that has dropped the replacement, and is complete without the old pod.
// To evict that is progress if its place has enough pods. Otherwise the ReplicaSet gets it back, and chooses.
func (d *decider) followScaleDown(m Move) (_ Cause, over bool) {
	_, forbids := d.mayNotEvict(m.Old)
	standIns := 0
	for _, other := range d.moves {
		if other.Old != m.Old && other.detached() && d.available(other.Old) {
			standIns++
		}
	}
	switch {
	case forbids || d.lacksPod(d.placeOf(d.nodeOf(m.Old))):
	case len(d.unavailable) <= standIns || !d.available(m.Old):
		d.finish(m)
		return Cause{}, false
	case !slices.ContainsFunc(d.unavailable, func(pod *v1.Pod) bool { return !d.isStarting(pod) }) && d.Before(d.deadline(m)):
		return Cause{}, false
	}
	return d.undo(m, Cause{Kind: Scaling}, Backoff{}), true
}

// tookOver reports whether the group would serve as well without a move's old pod as it would have with no move.
// Peers that were there before have no say in that, and nor have the pods of a scale-up.
func (d *decider) tookOver(m Move) bool {
	excused := m.added()
	for _, other := range d.moves {
		if other.Replacement == nil && other.detached() {
			excused++
		}
	}
	return m.Replacement != nil && d.available(m.Replacement) && d.missing() <= excused
}

// finish evicts one old pod in a decision, so that a budget has seen each before the next.
func (d *decider) finish(m Move) {
	if !slices.ContainsFunc(d.Actions, func(a Action) bool { return a.Verb == Finish }) {
		d.Actions = append(d.Actions, Action{Verb: Finish, Pod: m.Old, Move: m})
	}
}

func (d *decider) backOff(m Move, cause Cause) Backoff {
	if m.Spec.Cause == v1alpha1.MoveForPreferredPlatform {
		return d.backoffOf(m.Spec.Cause).After(cause.Message(), d.Rule, d.Now)
	}
	d.Memory.Backoff = d.Memory.Backoff.After(cause.Message(), d.Rule, d.Now)
	return d.Memory.Backoff
}

// explain returns what has changed under a move whose replacement is misplaced, and otherwise the failure. The next dry run
// will know of such a change, so no back-off follows.
func (d *decider) explain(m Move, failure Cause) (_ Cause, changed bool) {
	if failure.Kind != ReplacementMisplaced {
		return failure, false
	}
	if d.replicas() != int(m.Spec.Replicas) {
		return Cause{Kind: Scaling}, true
	}
	if node := d.Topology.Node(m.Spec.ToNode); node != nil {
		if cause, _ := d.doubtImages(node); cause.Kind == ImageFailed { // The first replacement tried the platform, and was deleted.
			return cause, true
		}
	}
	return failure, false
}

// cutShort returns what has overtaken a move. That is no failure, and no back-off follows.
func (d *decider) cutShort(m Move) (Cause, bool) {
	if cause, off := d.Off(d.Rule, d.Workload, &d.Timer); off {
		return cause, true
	}
	switch {
	case m.Old != nil && !m.detached():
		return Cause{Kind: Returned}, true
	case m.Name == "":
		return Cause{Kind: NoRecord}, true
	case !d.Remakes() || d.controller().GetDeletionTimestamp() != nil || d.controller().GetUID() != m.Spec.Controller.UID:
		return Cause{Kind: NoReplicaSet}, true
	case d.rollingOut():
		return Cause{Kind: RollingOut}, true
	case d.ruleDigest() != m.Spec.Rule:
		return Cause{Kind: RuleChanged}, true
	case m.Old == nil:
		return Cause{}, false
	case len(slices.DeleteFunc(slices.Clone(d.moves), func(other Move) bool { return !other.detached() })) > d.surge():
		return Cause{Kind: SurgeLowered}, true
	}
	if cause, never := d.budgetThat(NeverAllows, m.Old); never {
		return cause, true
	}
	// A drain of the old pod's node is best served by the replacement that is already starting.
	return d.holds(m.Old)
}

// failure returns why a move cannot succeed, however long it is given.
func (d *decider) failure(m Move) (Cause, bool) {
	pod := m.Replacement
	if pod == nil {
		refusal := d.creationFailure()
		if refusal == nil || d.Before(m.Status.StartTime.Add(timeout)) {
			return Cause{}, false
		}
		// The condition has no field that tells a quota from other refusals.
		if m.Old != nil && strings.Contains(refusal.Message, "exceeded quota") {
			return Cause{Kind: QuotaFull, Detail: refusal.Message}, true
		}
		return Cause{Kind: ReplacementRefused, Detail: refusal.Message}, true
	}
	node := d.nodeOf(pod)
	switch refusal := workload.Unschedulable(pod); {
	case refusal != nil && d.Rule.Preempt && pod.Status.NominatedNodeName != "":
		return Cause{}, false // It waits for the pods that it has preempted.
	case refusal != nil && m.Old != nil: // After an eviction it may only be waiting for the old pod's room.
		return Cause{Kind: ReplacementUnschedulable, Subject: pod.Name, Detail: refusal.Message}, !d.Before(refusal.LastTransitionTime.Add(timeout))
	case node == nil:
		return Cause{}, false
	case !isReady(node) || IsCordoned(node):
		return Cause{Kind: ReplacementOnBadNode, Subject: pod.Name, Detail: node.Name}, true
	case m.Old != nil && node.Name != m.Spec.ToNode && DependsOnPeers(pod) && d.Breaks(d.Group, m):
		return Cause{Kind: ReplacementUnsound, Subject: pod.Name, Detail: node.Name}, true
	}
	return Cause{Kind: ReplacementMisplaced, Subject: pod.Name, Detail: node.Name}, !d.mayGain(m)
}

// mayGain reports whether some pod that is new since a move began is better placed than the old pod was, or may yet be.
func (d *decider) mayGain(m Move) bool {
	if m.Spec.Cause == v1alpha1.MoveForPreferredPlatform {
		return d.mayGainPlatform(m)
	}
	from := d.placeNamed(m.Spec.From, m.Spec.FromZone)
	if m.Spec.FromZone != "" && from.cell == split.NoCell && m.Spec.From == m.Spec.To {
		return true // The old pod's zone is lost, and any place is better.
	}
	// Once the old pod is gone, all that counts is that the replacement is where it was meant to be.
	if m.Old == nil && d.placeOf(d.nodeOf(m.Replacement)) == d.placeNamed(m.Spec.To, m.Spec.ToZone) {
		return true
	}
	return d.missing() > 0 || slices.ContainsFunc(d.Pods, func(pod *v1.Pod) bool {
		return m.Precedes(pod) && (d.nodeOf(pod) == nil || d.effect(d.placeOf(d.nodeOf(pod)), from) > 0)
	})
}

func (d *decider) deadline(m Move) time.Time {
	return m.Status.StartTime.Add(d.progressDeadline())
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
