package status

import (
	"cmp"
	"slices"
	"time"

	"github.com/berth-scheduler/berth/pkg/apis/v1alpha1"
)

// Move is what a person wants to know of a PodMove.
type Move struct {
	Namespace string `json:"namespace"`
	// Name is the PodMove's, and Pod the old pod's. A step between members names no pod.
	Name        string `json:"name"`
	Workload    string `json:"workload"`
	Pod         string `json:"pod"`
	Replacement string `json:"replacement,omitempty"`
	// From is empty for a node of no domain. For the cause WrongPlatform it is the platform, and To is empty.
	From    string             `json:"from,omitempty"`
	To      string             `json:"to,omitempty"`
	Cause   v1alpha1.MoveCause `json:"cause"`
	Outcome v1alpha1.MovePhase `json:"outcome"`
	// Message says why it did not succeed, or what the pod failed of.
	Message string    `json:"message,omitempty"`
	Started time.Time `json:"started"`
	// Ended is zero while it is under way.
	Ended time.Time `json:"ended,omitzero"`
}

// MovesSince returns the moves that were under way at some time since then, the latest first.
func MovesSince(history []*v1alpha1.PodMove, since time.Time) []Move {
	var moves []Move
	for _, m := range history {
		spec, status := m.Spec, m.Status
		if status.Phase == v1alpha1.MoveRunning || !status.CompletionTime.Time.Before(since) {
			moves = append(moves, Move{
				Namespace: m.Namespace, Name: m.Name, Workload: spec.Workload, Pod: spec.Pod.Name, Replacement: status.Replacement,
				From: spec.Origin(), To: spec.Destination(), Cause: spec.Cause, Outcome: status.Phase, Message: status.Message,
				Started: status.StartTime.UTC(), Ended: status.CompletionTime.UTC(),
			})
		}
	}
	slices.SortFunc(moves, func(a, b Move) int {
		return cmp.Or(b.Started.Compare(a.Started), cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})
	return moves
}
