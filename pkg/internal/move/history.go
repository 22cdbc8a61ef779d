package move

import (
	"cmp"
	"fmt"
	"hash/crc32"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-scheduler/berth/pkg/apis/v1alpha1"
)

const (
	// The replacements are pinned once a group's repair has been undone this often.
	maxUndone = 2
	// repairMemory is long, since Cluster Autoscaler takes ten minutes and more to undo one.
	repairMemory = 6 * time.Hour
)

func (g *Group) ruleDigest() string {
	return fmt.Sprintf("%08x", crc32.ChecksumIEEE([]byte(g.Rule.Identity)))
}

func (g *Group) method() v1alpha1.MoveMethod {
	if g.Surges() {
		return v1alpha1.MoveBySurge
	}
	return v1alpha1.MoveByEviction
}

// backoff returns what the last failed move has left. An edit of the rule ends it, and so does another method: what failed with a surge may work without.
func (g *Group) backoff() Backoff {
	return g.backoffOf(v1alpha1.MoveForDrift)
}

// backoffOf keeps the moves for a preferred platform apart from all others, so that their failures delay no repair of the split.
func (g *Group) backoffOf(cause v1alpha1.MoveCause) Backoff {
	var lastSuccess time.Time
	for _, m := range slices.Backward(g.History) {
		switch s := &m.Status; {
		case (m.Spec.Cause == v1alpha1.MoveForPreferredPlatform) != (cause == v1alpha1.MoveForPreferredPlatform):
		case m.Spec.Method != g.method() || m.Spec.PolicyGeneration != g.Rule.Generation || m.Spec.Rule != g.ruleDigest():
		case s.Phase == v1alpha1.MoveSucceeded:
			lastSuccess = cmp.Or(lastSuccess, s.StartTime.Time)
		case s.BackoffUntil.IsZero():
		case lastSuccess.After(s.CompletionTime.Time):
			return Backoff{}
		default:
			return Backoff{Until: s.BackoffUntil.Time, Failures: int(max(s.Failures, 0)), Why: s.Message}
		}
	}
	return Backoff{}
}

// ended reports whether a move brought its group onto its target.
func ended(m *v1alpha1.PodMove) bool {
	return m.Status.Phase == v1alpha1.MoveSucceeded && m.Spec.Skew == 1
}

// pins reports whether a replacement is to require its place. An autoscaler that does not heed homes undoes each repair of drift.
func (d *decider) pins() bool {
	repairs, since := 0, d.Now
	for _, m := range slices.Backward(d.History) {
		if m.Spec.Cause != v1alpha1.MoveForDrift || m.Spec.Rule != d.ruleDigest() || since.Sub(m.Status.StartTime.Time) > repairMemory {
			continue
		}
		if since = m.Status.StartTime.Time; ended(m) {
			repairs++
		}
	}
	return d.Autoscaled && !d.Memory.Due() && repairs >= maxUndone
}

// unproven reports whether the last move has left a replacement that is not available.
func (d *decider) unproven() bool {
	if len(d.History) == 0 {
		return false
	}
	last := d.History[len(d.History)-1].Status
	return last.Phase != v1alpha1.MoveSucceeded && slices.ContainsFunc(d.unavailable, func(pod *v1.Pod) bool { return pod.Name == last.Replacement })
}
