package decision

import (
	"maps"
	"time"

	"github.com/berth-scheduler/berth/pkg/internal/move"
	"github.com/berth-scheduler/berth/pkg/internal/spread/clusters"
)

// Preview returns the decision with which the hub would come to rest, and how many replicas would have changed members by then.
// It takes new pods to start, and the members to stay as they are. It leaves out a pause and a back-off, since those end.
func Preview(observed *Workload, state State, now time.Time) (d Decision, moves int) {
	w, rule := *observed, *observed.Rule
	w.Rule, w.Copies, w.Paused, w.TakeToken = &rule, maps.Clone(w.Copies), false, func() bool { return true }
	rule.Observe, rule.SettleTime, state.Backoff = false, 0, move.Backoff{}
	// The size of the steps changes only how many there are.
	rule.MaxSurge, rule.MaxUnavailable = min(rule.MaxSurge, 1)*clusters.MaxReplicas, clusters.MaxReplicas
	for {
		d = Decide(&w, state, now)
		if len(d.Changes) == 0 || moves > 2*w.Replicas {
			return d, moves
		}
		for _, c := range d.Changes {
			if c.Verb == Finish || c.Verb == Replace || c.Verb == FailOver {
				moves += c.To.Total()
			}
		}
		for member := range d.Counts.Plus(w.Counts) {
			c, n := w.Copies[member], d.Counts[member]
			if gained := n - w.Counts[member]; gained != 0 || (d.State.Step != nil && d.State.Step.To[member] > 0) {
				available := min(c.Available+max(gained, 0), n)
				w.Copies[member] = Copy{Applied: true, Counted: c.Counted, Observed: true, Generation: w.Generation, Replicas: n, Updated: n, Available: available}
			}
		}
		w.Counts, state = d.Counts, d.State
	}
}
