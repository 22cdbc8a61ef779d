package move

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/berth-scheduler/berth/pkg/apis/v1alpha1"
	"github.com/berth-scheduler/berth/pkg/internal/spread"
)

const (
	// After a failed move a group rests for its settleTime, or at least minRest, and twice as long each time.
	minRest = 30 * time.Second
	maxRest = 24 * time.Hour
	// RetryInterval follows a request that failed, or that a budget refused.
	RetryInterval = 2 * time.Second
)

// State is what is remembered of a group between decisions. A new leader starts from the zero value, and finds
// Due and the moves that surge in the cluster. To lose the rest can delay a move or repeat a failed one.
type State struct {
	// Rule is the one that the last decision was for.
	Rule *spread.Rule
	// Due waives the settle time. It lasts from an edit of the rule until the group is on target, or has found no
	// room for as long as the settle time.
	Due                     bool
	DriftSince, NoRoomSince time.Time

	// Evictions holds the moves under way that evicted first.
	Evictions []spread.Move
	// Rest follows a failed move, and Retry an eviction that was refused for the time being.
	Rest, Retry Wait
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
	s, last := &d.State, d.State.Rule
	unreported := d.Policy != nil && d.Policy.Status.ObservedGeneration != d.Policy.Generation
	switch {
	case last == nil && (d.EditDue() || slices.ContainsFunc(d.Owners, Owner.EditDue)):
		s.Due, s.DriftSince = true, d.now
	case last == nil:
		s.Due = d.placedUnderAnotherRule() || (unreported && d.Policy.Status.ObservedGeneration > 0)
	case last.Identity != d.Rule.Identity:
		// Falling back to a rule that was there all along, when a policy is deleted, is only drift.
		*s = State{Due: !d.FormerPolicyDeleted || unreported, Evictions: s.Evictions}
	case last.MaxSurge != d.Rule.MaxSurge:
		s.Rest = Wait{} // What failed with a surge may work without, and the reverse.
	}
	s.Rule = d.Rule
}

// timeNoRoom turns an edit that has found no room for the settle time into drift.
func (d *decider) timeNoRoom() {
	s := &d.State
	if !s.Due || d.Cause.Reason() != v1alpha1.ReasonNoRoom {
		s.NoRoomSince = time.Time{}
		return
	}
	if s.NoRoomSince.IsZero() {
		s.NoRoomSince = d.now
	}
	s.Due = d.before(s.NoRoomSince.Add(d.Rule.SettleTime))
}

// rest keeps the group from trying again too soon. Moves that fail together count once.
func (s *State) rest(cause Cause, now time.Time) {
	if now.Before(s.Rest.Until) {
		return
	}
	length := min(max(2*s.Rest.Length, s.Rule.SettleTime, minRest), maxRest)
	cause.Until = now.Add(length)
	s.Rest = Wait{cause.Until, length, cause}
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

// Refused returns the state after one of a decision's actions has failed, and whether that now holds a wait.
func (s State) Refused(action Action, refusal Refusal, detail string, now time.Time) (State, bool) {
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
		s.rest(cause, now)
	}
	return s, true
}
