package move

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/berth-scheduler/berth/pkg/apis/v1alpha1"
	"github.com/berth-scheduler/berth/pkg/internal/spread"
)

// Memory is what one decision about a group leaves to the next. A new leader starts from the zero value, and finds
// the back-off and that an edit is due in the cluster. To lose the rest can only delay a move.
type Memory struct {
	State
	// Rule is the one that the last decision was for.
	Rule        *spread.Rule
	NoRoomSince time.Time
	// PreferringSince is DriftSince for the pods that wait for a preferred platform.
	PreferringSince time.Time

	// Retry follows an eviction that was refused for the time being.
	Retry Wait
	// UndoRefusal stands for as long as the undoing of a move is tried again.
	UndoRefusal Cause
	Search      Search

	// Demand is for a group that is shown to autoscalers.
	Demand Demand

	// In a pool each ReplicaSet has a search of its own, and they take turns: LastSet names the one that acted last.
	Searches map[types.UID]Search
	LastSet  string
}

// Wait is a time during which nothing is tried, and why.
type Wait struct {
	Until  time.Time
	Length time.Duration
	Cause  Cause
}

// noticeRule makes a new or edited rule due.
func (d *decider) noticeRule() {
	s, last := &d.Memory, d.Memory.Rule
	unreported := d.Policy != nil && d.Policy.Status.ObservedGeneration != d.Policy.Generation
	due := false
	switch {
	case last == nil && (d.EditDue() || slices.ContainsFunc(d.Owners, Owner.EditDue)):
		s.DueSince, s.DriftSince = d.Now, d.Now
	case last == nil:
		due = d.placedUnderAnotherRule() || (unreported && d.Policy.Status.ObservedGeneration > 0)
	case last.Identity != d.Rule.Identity:
		// Falling back to a rule that was there all along, when a policy is deleted, is only drift.
		*s, due = Memory{State: State{Backoff: s.Backoff}}, !d.FormerPolicyDeleted || unreported
	}
	if s.Rule = d.Rule; due {
		s.DueSince = d.Now
	}
}

// timeNoRoom turns an edit that has found no room for the settle time into drift.
func (d *decider) timeNoRoom() {
	s := &d.Memory
	if !s.Due() || d.Cause.Reason() != v1alpha1.ReasonNoRoom {
		s.NoRoomSince = time.Time{}
		return
	}
	if s.NoRoomSince.IsZero() {
		s.NoRoomSince = d.Now
	}
	s.Lapse(d.Rule, s.NoRoomSince, &d.Timer)
}
