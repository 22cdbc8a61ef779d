package move

import (
	"time"

	"github.com/berth-scheduler/berth/pkg/apis/v1alpha1"
)

const (
	// RetryInterval follows a request that failed, or that a budget refused.
	RetryInterval = 2 * time.Second
	// recordInterval follows a PodMove that could not be stored, or that the webhook did not answer for.
	recordInterval = 10 * time.Second
)

// Refusal is the kind of a failed request.
type Refusal int

// The refusals.
const (
	// Transient is a conflict, or a request that got no answer.
	Transient Refusal = iota
	// ByBudget is a disruption budget's, and ByThrottling any other that asks for a later try.
	ByBudget
	ByThrottling
	// OfRecord is a PodMove that could not be stored.
	OfRecord
	// ByWebhook is the silence of the webhook that must hand the replacement to Berth.
	ByWebhook
	// Denied is any other, as by an admission webhook.
	Denied
)

// Refused notes that one of a decision's actions has failed. It returns an action to take instead, if there is one, and
// whether the next decision will wait and say why.
func (s *Memory) Refused(action Action, refusal Refusal, detail string, now time.Time) (instead []Action, waits bool) {
	cause, wait := Cause{Kind: RequestDenied, Subject: action.Pod.Name, Detail: detail}, RetryInterval
	switch {
	case refusal == Transient || action.Verb == Renumber:
		return nil, false
	case action.Verb == Restore || action.Verb == Remove:
		cause.Kind = UndoRefused
		s.UndoRefusal = cause
		return nil, false
	case refusal == ByBudget:
		cause.Kind = EvictionRefused
	case refusal == ByThrottling:
		cause.Kind = Throttled
	case refusal == ByWebhook:
		cause.Kind, wait = WebhookDown, recordInterval
	case refusal == OfRecord:
		cause.Kind, wait = NotRecorded, recordInterval
	case action.Starts():
		return []Action{action.Move.closed(v1alpha1.MoveFailed, cause, s.Backoff.After(cause.Message(), s.Rule, now), now)}, true
	}
	s.Retry = Wait{Until: now.Add(wait), Cause: cause}
	return nil, true
}
