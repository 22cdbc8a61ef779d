package move

import v1 "k8s.io/api/core/v1"

// Verb is what an action does to its pod.
type Verb string

// The verbs.
const (
	// Detach starts a move that surges: it takes the old pod out of its ReplicaSet.
	Detach Verb = "Detach"
	// EvictFirst starts a move that does not.
	EvictFirst Verb = "EvictFirst"
	// Finish evicts a detached pod whose replacement is available.
	Finish Verb = "Finish"
	// Demote gives a replacement the least deletion cost, and Discard evicts it. Either comes before Restore.
	Demote  Verb = "Demote"
	Discard Verb = "Discard"
	// Restore returns an old pod to its ReplicaSet.
	Restore Verb = "Restore"
	// Remove evicts an old pod whose ReplicaSet is gone.
	Remove Verb = "Remove"
	// Close stores what came of a move. It has no pod.
	Close Verb = "Close"
	// Renumber mends a pod's slot and deletion cost.
	Renumber Verb = "Renumber"
)

// Action is one write.
type Action struct {
	Verb Verb
	Pod  *v1.Pod
	// Move is the one that the action is part of. Cause is for Close, and says why the move did not succeed.
	Move  Move
	Cause Cause
	// Annotations is for Demote and Renumber. An empty value removes one.
	Annotations map[string]string
}

// Starts reports whether the action starts a move.
func (a Action) Starts() bool {
	return a.Verb == Detach || a.Verb == EvictFirst
}
