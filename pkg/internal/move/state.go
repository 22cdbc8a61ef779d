package move

import (
	"slices"
	"time"

	"github.com/berth-scheduler/berth/pkg/internal/spread"
)

// After a failed move a workload backs off for its settleTime, or at least minBackoff, and twice as long each time.
const (
	minBackoff = 30 * time.Second
	maxBackoff = 24 * time.Hour
)

// State says when a workload may next move, in one cluster or over several. A hub stores it, so the fields must keep their meaning.
type State struct {
	// DueSince is set from an edit of the rule until the workload is on target, or has found no room for the settle time.
	DueSince time.Time `json:"dueSince,omitzero"`
	// DriftSince is set while it is off target.
	DriftSince time.Time `json:"driftSince,omitzero"`
	Backoff    Backoff   `json:"rest,omitzero"`
}

// Due reports whether the settle time is waived.
func (s State) Due() bool {
	return !s.DueSince.IsZero()
}

// SettlesAt returns when the drift, and a destination that has been ready since a time, will have lasted the settle time.
func (s State) SettlesAt(rule *spread.Rule, readySince time.Time) time.Time {
	if s.Due() {
		return time.Time{}
	}
	return slices.MaxFunc([]time.Time{s.DriftSince, readySince}, time.Time.Compare).Add(rule.SettleTime)
}

// Lapse turns an edit into drift once it has found no room for the settle time.
func (s *State) Lapse(rule *spread.Rule, noRoomSince time.Time, t *Timer) {
	if !t.Before(noRoomSince.Add(rule.SettleTime)) {
		s.DueSince = time.Time{}
	}
}

// Backoff follows a move that failed.
type Backoff struct {
	Until time.Time `json:"until"`
	// Failures counts those in a row, and Why describes the last.
	Failures int    `json:"failures"`
	Why      string `json:"why"`
}

// After returns the back-off that follows one more failure. Moves that fail together count once.
func (b Backoff) After(why string, rule *spread.Rule, now time.Time) Backoff {
	if now.Before(b.Until) {
		return b
	}
	first := min(max(rule.SettleTime, minBackoff), maxBackoff)
	return Backoff{Until: now.Add(min(first<<min(b.Failures, 12), maxBackoff)), Failures: b.Failures + 1, Why: why}
}

// Cause returns the back-off as the reason for which nothing moves.
func (b Backoff) Cause() Cause {
	if b.Until.IsZero() {
		return Cause{}
	}
	return Cause{Kind: BackingOff, Detail: b.Why, Until: b.Until}
}

// Timer is the time of a decision.
type Timer struct {
	Now time.Time
	// Next is when to decide again even if nothing changes, or zero.
	Next time.Time
}

// AgainAt asks for a decision at a time, or sooner.
func (t *Timer) AgainAt(when time.Time) {
	if t.Next.IsZero() || when.Before(t.Next) {
		t.Next = when
	}
}

// Before reports whether a time is still to come, and if so asks for a decision then.
func (t *Timer) Before(when time.Time) bool {
	if t.Now.Before(when) {
		t.AgainAt(when)
	}
	return t.Now.Before(when)
}
