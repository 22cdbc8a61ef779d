package move

import (
	v1 "k8s.io/api/core/v1"

	"github.com/berth-scheduler/berth/pkg/internal/spread"
)

// Verb is what an action does to its pod.
type Verb string

// The verbs.
const (
	// Detach starts a move that surges: it takes the old pod out of its ReplicaSet.
	Detach Verb = "Detach"
	// EvictFirst starts a move that does not.
	EvictFirst Verb = "EvictFirst"
	// Finish evicts a detached old pod whose replacement is available.
	Finish Verb = "Finish"
	// Demote gives a replacement the least deletion cost, and Discard evicts it. Either comes before Restore.
	Demote  Verb = "Demote"
	Discard Verb = "Discard"
	// Restore returns an old pod to its ReplicaSet.
	Restore Verb = "Restore"
	// Remove evicts an old pod whose ReplicaSet is gone.
	Remove Verb = "Remove"
	// Renumber mends a pod's slot and deletion cost.
	Renumber Verb = "Renumber"
)

// Action is one write to one pod.
type Action struct {
	Verb Verb
	Pod  *v1.Pod
	// Move is the one that the action is part of, and Cause why it is undone.
	Move  spread.Move
	Cause Cause
	// Annotations is for Demote and Renumber. An empty value removes one.
	Annotations map[string]string
}
