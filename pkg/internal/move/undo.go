package move

import (
	"slices"
	"strconv"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/berth-scheduler/berth/pkg/apis"
	"github.com/berth-scheduler/berth/pkg/internal/spread"
)

// Undo returns the actions that end all of a group's moves with nothing lost. It needs no rule.
// The set is the ReplicaSet that the victims left, or nil if it is gone.
func Undo(members spread.Members, set *appsv1.ReplicaSet, withCost bool, cause Cause, now time.Time) []Action {
	var actions []Action
	for _, m := range MovesOf(members, set, Memory{}, now) {
		actions = undo(actions, m, members.Pods, set, withCost, cause)
	}
	return actions
}

func (d *decider) undo(m Move, cause Cause) {
	d.Actions = undo(d.Actions, m, d.Pods, d.Set, d.SetDeletionCost, cause)
}

// undo adds to the actions those that undo one move.
//
// With the victim back the ReplicaSet has a pod too many, and among ready pods it goes by deletion cost alone.
// So the replacement first gets the least cost. Where that cannot single it out, it is evicted instead, which a
// budget can refuse and which makes the ReplicaSet create yet another.
func undo(actions []Action, m Move, pods []*v1.Pod, set *appsv1.ReplicaSet, withCost bool, cause Cause) []Action {
	act := func(verb Verb, pod *v1.Pod, annotations map[string]string) {
		actions = append(actions, Action{Verb: verb, Pod: pod, Move: m.Move, Cause: cause, Annotations: annotations})
	}
	if set == nil && awaitsReturn(m.Old) {
		act(Remove, m.Old, nil)
		return actions
	}
	size := len(pods)
	for _, earlier := range actions {
		if earlier.Verb == Restore {
			size++
		}
	}
	if m.Replacement != nil && awaitsReturn(m.Old) && size >= int(ptr.Deref(set.Spec.Replicas, 1)) {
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
	return actions
}

// awaitsReturn is false for a victim that someone has returned, or that another controller has adopted.
func awaitsReturn(victim *v1.Pod) bool {
	return metav1.GetControllerOfNoCopy(victim) == nil && victim.Labels[appsv1.DefaultDeploymentUniqueLabelKey] == ""
}
