package move

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/berth-scheduler/berth/pkg/apis/v1alpha1"
	"github.com/berth-scheduler/berth/pkg/internal/spread"
)

// RetryInterval follows a request that failed, or that a budget refused.
const RetryInterval = 2 * time.Second

// Memory is what one decision about a group leaves to the next. A new leader starts from the zero value.
type Memory struct {
	State
	// Rule is the one that the last decision was for.
	Rule        *spread.Rule
	NoRoomSince time.Time

	// Evictions holds the moves under way that evicted first.
	Evictions []spread.Move
	// Retry follows an eviction that was refused for the time being.
	Retry Wait
	// UndoRefusal stands for as long as the undoing of a move is tried again.
	UndoRefusal Cause
	Search      Search

	// Demand and Repairs are for a group that is shown to autoscalers.
	Demand  Demand
	Repairs Repairs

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

// EditDue reports whether the ReplicaSet records that an edit is due.
func (o Owner) EditDue() bool {
	return spread.ConditionOf(o.Set, spread.ConditionEditDue) != nil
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
		*s, due = Memory{Evictions: s.Evictions}, !d.FormerPolicyDeleted || unreported
	case last.MaxSurge != d.Rule.MaxSurge:
		s.Backoff = Backoff{} // What failed with a surge may work without, and the reverse.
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

func (s *Memory) backOff(cause Cause, now time.Time) {
	s.Backoff = s.Backoff.After(cause.Message(), s.Rule, now)
}

// Refusal is the kind of a failed request.
type Refusal int

// The refusals.
const (
	// Transient is a conflict, or a request that got no answer.
	Transient Refusal = iota
	// ByBudget is a disruption budget's.
	ByBudget
	// Denied is any other, as by an admission webhook.
	Denied
)

// Refused returns the memory after one of a decision's actions has failed, and whether that now holds a wait.
func (s Memory) Refused(action Action, refusal Refusal, detail string, now time.Time) (Memory, bool) {
	if action.Verb == EvictFirst {
		s.Evictions = s.Evictions[:len(s.Evictions)-1]
	}
	cause := Cause{Kind: RequestDenied, Subject: action.Pod.Name, Detail: detail}
	switch {
	case refusal == Transient || action.Verb == Renumber:
		return s, false
	case action.Verb == Restore || action.Verb == Remove:
		cause.Kind = UndoRefused
		s.UndoRefusal = cause
		return s, false
	case refusal == ByBudget:
		cause.Kind = EvictionRefused
		fallthrough
	case action.Verb == Finish: // The move goes on until its deadline.
		s.Retry = Wait{Until: now.Add(RetryInterval), Cause: cause}
	default:
		s.backOff(cause, now)
	}
	return s, true
}
