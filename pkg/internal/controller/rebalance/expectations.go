package rebalance

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/berth-scheduler/berth/pkg/internal/move"
	"github.com/berth-scheduler/berth/pkg/internal/spread"
)

// How long to wait for the cache to show a write that succeeded, and one that got no answer.
const (
	writeTimeout      = 5 * time.Minute
	unansweredTimeout = 30 * time.Second
)

// expectations holds a group's writes until the cache shows them. No decision is made meanwhile.
type expectations map[types.UID]expectation

type expectation struct {
	// patched is the version that a patch replaced. It is empty for an eviction.
	patched string
	until   time.Time
}

func (all *expectations) add(action move.Action, err error, now time.Time) {
	e := expectation{until: now.Add(writeTimeout)}
	switch {
	case action.Verb == move.Close:
		return // The history shows it at once.
	case action.Verb == move.Demote, action.Verb == move.Discard:
		return // The cache shows them before the Restore that follows.
	case err != nil && !mayHaveWorked(err):
		return
	case err != nil:
		e.until = now.Add(unansweredTimeout)
	}
	if slices.Contains([]move.Verb{move.Detach, move.Restore, move.Renumber}, action.Verb) {
		e.patched = action.Pod.ResourceVersion
	}
	if *all == nil {
		*all = expectations{}
	}
	(*all)[action.Pod.UID] = e
}

// await reports whether a write is still to be seen, and until when to wait for it.
func (all *expectations) await(members spread.Members, now time.Time) (time.Time, bool) {
	if len(*all) == 0 {
		return time.Time{}, false
	}
	for _, pod := range slices.Concat(members.Pods, members.Detached) {
		e, expected := (*all)[pod.UID]
		if expected && now.Before(e.until) && pod.DeletionTimestamp == nil && (e.patched == "" || e.patched == pod.ResourceVersion) {
			return e.until, true
		}
	}
	*all = nil
	return time.Time{}, false
}
