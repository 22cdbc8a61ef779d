package hub

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"strings"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/klog/v2"

	"github.com/berth-scheduler/berth/pkg/apis/v1alpha1"
	"github.com/berth-scheduler/berth/pkg/internal/kube/karmada"
	"github.com/berth-scheduler/berth/pkg/internal/kube/metrics"
	"github.com/berth-scheduler/berth/pkg/internal/kube/phrase"
	"github.com/berth-scheduler/berth/pkg/internal/move/decision"
	"github.com/berth-scheduler/berth/pkg/internal/spread/clusters"
)

// warn raises an event, unless it is the last one again.
func (h *Hub) warn(s *subject, reason, message string) {
	if message != s.warning {
		s.warning = message
		h.event(s, v1.EventTypeWarning, reason, message)
	}
}

func (h *Hub) event(s *subject, eventType, reason, message string) {
	ref := &v1.ObjectReference{
		APIVersion: s.kind.GroupVersion().String(), Kind: s.Kind, Namespace: s.Namespace, Name: s.Name, UID: s.object.GetUID(),
		ResourceVersion: s.object.GetResourceVersion(),
	}
	// The recorder folds events that differ only in their note, so each is tied to a version of the binding.
	var related runtime.Object
	if b := cmp.Or(s.written, s.binding); b != nil {
		related = &v1.ObjectReference{
			APIVersion: karmada.Bindings.GroupVersion().String(), Kind: "ResourceBinding", Namespace: b.Namespace, Name: b.Name, UID: b.UID,
			ResourceVersion: b.ResourceVersion,
		}
	}
	h.Events.Eventf(ref, related, eventType, reason, "Splitting", "%s", phrase.Clip(message, 1000))
}

// announce tells of a decision that has been stored, in events, the log and metrics.
func (h *Hub) announce(ctx context.Context, s *subject, before clusters.Counts, d decision.Decision) {
	policy := ""
	if s.rule != nil {
		policy = s.rule.Policy
	}
	say := func(eventType, reason, format string, args ...any) {
		message := fmt.Sprintf(format, args...)
		klog.FromContext(ctx).V(2).Info(message, "counts", d.Counts)
		h.event(s, eventType, reason, message)
	}
	if !s.hasReplicas() && !maps.Equal(before, d.Counts) {
		say(v1.EventTypeNormal, "Placed", "Given to the members %s, for %s", strings.Join(d.Counts.Names(), ", "), s.rule)
	}
	for _, c := range d.Changes {
		switch c.Verb {
		case decision.Place:
			say(v1.EventTypeNormal, "Placed", "Added the replicas %s, for %s", c.To, s.rule)
			metrics.Spills.WithLabelValues(policy).Add(float64(spilled(c.To, d.Status)))
			if c.Why != "" {
				say(v1.EventTypeWarning, "PassedOver", "%s", c.Why)
			}
		case decision.Remove:
			say(v1.EventTypeNormal, "ScaledDown", "Removed the replicas %s", c.From)
		case decision.Replace:
			metrics.Spills.WithLabelValues(policy).Add(float64(c.To.Total()))
			say(v1.EventTypeWarning, "Spilled", "Replaced the replicas %s with %s, because %s", c.From, c.To, c.Why)
		case decision.FailOver:
			metrics.Spills.WithLabelValues(policy).Add(float64(c.To.Total()))
			say(v1.EventTypeWarning, "FailedOver", "Replaced the replicas %s with %s, because %s", c.From, c.To, c.Why)
		case decision.Begin:
			if c.Why != "" {
				say(v1.EventTypeWarning, "Evacuating", "Starting the replicas %s to take the place of %s, because %s", c.To, c.From, c.Why)
			}
		case decision.Finish:
			metrics.Moves.WithLabelValues(policy).Add(float64(c.To.Total()))
			say(v1.EventTypeNormal, "Rebalanced", "Replaced the replicas %s with %s, which are available", c.From, c.To)
		case decision.Fail:
			metrics.MovesUndone.WithLabelValues(policy, metrics.MoveFailed).Inc()
			say(v1.EventTypeWarning, "MoveUndone", "Gave up replacing the replicas %s with %s: %s", c.From, c.To, c.Why)
		case decision.CutShort:
			metrics.MovesUndone.WithLabelValues(policy, metrics.MoveCutShort).Inc()
			say(v1.EventTypeNormal, "MoveUndone", "Stopped replacing the replicas %s with %s: %s", c.From, c.To, c.Why)
		}
	}
	for _, caution := range s.cautions {
		say(v1.EventTypeWarning, "MixedMember", "%s", caution)
	}
}

// spilled counts those of some new replicas that put their members over target.
func spilled(placed clusters.Counts, group v1alpha1.GroupStatus) int {
	n := 0
	for _, member := range group.Clusters {
		n += min(placed[member.Name], int(max(member.Actual-member.Target, 0)))
	}
	return n
}
