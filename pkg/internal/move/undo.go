package move

import (
	"slices"
	"strconv"
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-scheduler/berth/pkg/apis"
	"github.com/berth-scheduler/berth/pkg/apis/v1alpha1"
	"github.com/berth-scheduler/berth/pkg/internal/spread"
)

// Undo returns the actions that end all moves of a controller's pods with nothing lost. It needs no rule.
func Undo(members spread.Members, owner Owner, withCost bool, cause Cause, now time.Time) []Action {
	var actions []Action
	for _, m := range MovesOf(members, owner, now) {
		var phase v1alpha1.MovePhase
		actions, phase = undo(actions, m, members.Pods, withCost)
		actions = m.close(actions, phase, cause, Backoff{}, now)
	}
	return actions
}

// undo returns the cause of the back-off, if there is one.
func (d *decider) undo(m Move, cause Cause, backoff Backoff) Cause {
	actions, phase := undo(d.Actions, m, d.Pods, d.SetDeletionCost)
	d.Actions = m.close(actions, phase, cause, backoff, d.Now)
	return backoff.Cause()
}

// close adds the action that ends a move's record, if it has one.
func (m Move) close(actions []Action, phase v1alpha1.MovePhase, cause Cause, backoff Backoff, now time.Time) []Action {
	if m.Name == "" {
		return actions
	}
	return append(actions, m.closed(phase, cause, backoff, now))
}

// undo adds to the actions those that undo one move, and returns how that ends.
//
// With the old pod back the ReplicaSet has a pod too many, and among ready pods it goes by deletion cost alone.
// So the replacement first gets the least cost. Where that cannot single it out, it is evicted instead, which a
// budget can refuse and which makes the ReplicaSet create yet another.
func undo(actions []Action, m Move, pods []*v1.Pod, withCost bool) ([]Action, v1alpha1.MovePhase) {
	act := func(verb Verb, pod *v1.Pod, annotations map[string]string) {
		actions = append(actions, Action{Verb: verb, Pod: pod, Move: m, Annotations: annotations})
	}
	switch {
	case m.Old == nil:
		return actions, v1alpha1.MoveInterrupted
	case spread.DetachedFrom(m.Old) == nil:
		return actions, v1alpha1.MoveUndone
	case m.Owner.Set == nil && m.detached() && len(m.Old.OwnerReferences) > 0: // With no owner at all it is a copy, or was orphaned on purpose.
		act(Remove, m.Old, nil)
		return actions, v1alpha1.MoveInterrupted
	}
	size := len(pods)
	for _, earlier := range actions {
		if earlier.Verb == Restore {
			size++
		}
	}
	if m.Replacement != nil && m.detached() && m.Owner.Set != nil && size >= m.Owner.replicas() {
		_, usersCost := spread.CostOf(m.Replacement)
		tied := slices.ContainsFunc(append(slices.Clip(pods), m.Old), func(pod *v1.Pod) bool {
			cost, _ := spread.CostOf(pod)
			return cost == spread.LeastCost && !m.Precedes(pod)
		})
		if withCost && !usersCost && !tied {
			act(Demote, m.Replacement, map[string]string{apis.AnnotationSlot: "", apis.AnnotationOwnCost: "", v1.PodDeletionCost: strconv.Itoa(spread.LeastCost)})
		} else {
			act(Discard, m.Replacement, nil)
		}
	}
	act(Restore, m.Old, nil)
	return actions, v1alpha1.MoveUndone
}
