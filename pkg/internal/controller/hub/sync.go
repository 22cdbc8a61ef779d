package hub

import (
	"cmp"
	"context"
	"time"

	v1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/klog/v2"

	"github.com/berth-scheduler/berth/pkg/apis"
	"github.com/berth-scheduler/berth/pkg/apis/v1alpha1"
	"github.com/berth-scheduler/berth/pkg/internal/image"
	"github.com/berth-scheduler/berth/pkg/internal/kube/karmada"
	"github.com/berth-scheduler/berth/pkg/internal/kube/metrics"
	"github.com/berth-scheduler/berth/pkg/internal/kube/workload"
	"github.com/berth-scheduler/berth/pkg/internal/move"
	"github.com/berth-scheduler/berth/pkg/internal/move/decision"
	"github.com/berth-scheduler/berth/pkg/internal/spread"
	"github.com/berth-scheduler/berth/pkg/internal/spread/clusters"
)

const (
	// roomMaxAge is how often an object that wants room is decided again without news, as after a registry's recovery.
	roomMaxAge = 30 * time.Second
	// quietWait is how long a decision may wait for facts before its binding says so.
	quietWait = 2 * time.Second
)

// entry is what the hub remembers of an object that it has to do with. One worker at a time uses it.
type entry struct {
	images image.Background[imagesAnswer]
	// warning is the last one that was raised, and written the binding as the last patch returned it.
	warning string
	written *karmada.ResourceBinding
	// overridden is what was last said of its annotation.
	overridden string
	// refusal is why the last write failed, if it did.
	refusal string
	// unjudgedSince is set while its decisions wait for a member to be read or an image to be looked up.
	unjudgedSince time.Time
	// template is the digest of the pod template of a revision.
	template string
	revision revision
	// overrideWritten is the last write of its OverridePolicy, with the version that the cache had then.
	overrideWritten string
	// decided holds the counts of the last decision. Hub.deciding guards it.
	decided clusters.Counts
}

type revision struct {
	uid        types.UID
	generation int64
}

// subject is an object as one sync finds it.
type subject struct {
	clusters.Key
	*entry
	kind   *kind
	object workload.Object
	// rule is nil if there is none, or if invalid says why it cannot be read.
	rule    *spread.Rule
	choice  spread.Choice
	invalid error
	// policy is the hub's own PropagationPolicy, and binding the one that the hub is to schedule. Either may be nil.
	policy  *karmada.PropagationPolicy
	binding *karmada.ResourceBinding
	// overrides is the hub's own OverridePolicy, or nil.
	overrides *metav1.PartialObjectMetadata
	// guarded holds the workloads of a PodDisruptionBudget, and interpreted is for a kind that is not built in.
	guarded     []workload.Workload
	interpreted karmada.Interpretation
	// cautions says what can go wrong in the members that the decision first gives replicas to.
	cautions []string
}

// sync takes one object through its three steps: observe, decide, act.
func (h *Hub) sync(ctx context.Context, key clusters.Key) error {
	h.mu.Lock()
	wasBehind := h.behind.Has(key)
	h.behind.Delete(key)
	if wasBehind {
		h.changing.Add(1)
	}
	h.mu.Unlock()
	s := h.find(key)
	var d decision.Decision
	if s == nil {
		h.forget(key)
	} else {
		d = h.decide(ctx, s)
	}
	if wasBehind {
		h.changing.Add(-1)
		h.updater.Poke()
	}
	if s == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	return h.act(ctx, s, d)
}

// find returns nil for an object that the hub has nothing to do with.
func (h *Hub) find(key clusters.Key) *subject {
	s := &subject{Key: key, kind: h.kinds[key.Kind], object: h.object(key)}
	namespace := h.namespaceLabels(key.Namespace)
	if s.object == nil || s.object.GetDeletionTimestamp() != nil || namespace == nil {
		return nil
	}
	s.choice, s.invalid = h.rules.Choose(key.Kind, s.object, namespace)
	switch object := s.object.(type) {
	case *policyv1.PodDisruptionBudget:
		s.guarded = h.guardedBy(decision.GuardOf(object))
		h.followGuarded(s, namespace)
	case *metav1.PartialObjectMetadata:
		s.interpreted = *s.kind.interpreted.Load()
	}
	s.rule, s.overrides = s.choice.Rule, cached[*metav1.PartialObjectMetadata](h.overrides, key.Namespace, key.OwnClaim().Name)
	if policy := cached[*karmada.PropagationPolicy](h.policies, key.Namespace, key.OwnClaim().Name); policy != nil && policy.Spec.SchedulerName == apis.SchedulerName {
		s.policy = policy
	}
	if s.rule == nil && s.invalid == nil && s.policy == nil && s.overrides == nil {
		return nil
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	if s.entry = h.entries[key]; s.entry == nil {
		s.entry = &entry{}
		h.entries[key] = s.entry
	}
	s.binding = h.bindingOf(s)
	return s
}

func (h *Hub) forget(key clusters.Key) {
	h.mu.Lock()
	delete(h.entries, key)
	h.wantRoom.Delete(key)
	h.mu.Unlock()
	h.pacer.Leave(key)
	h.reports.put(key, nil)
}

// decide also reports to the policy's status, and arranges for the next decision.
func (h *Hub) decide(ctx context.Context, s *subject) decision.Decision {
	h.deciding.Lock()
	defer h.deciding.Unlock()
	began := h.Clock.Now()
	var d decision.Decision
	budget, isBudget := s.object.(*policyv1.PodDisruptionBudget)
	s.decided = nil
	switch claim := karmada.ClaimOn(s.object); {
	case claim != karmada.Claim{} && claim != s.OwnClaim():
		s.binding, d.Cause = nil, move.Cause{Kind: move.Claimed, Subject: claim.Kind + " " + claim.Name}
	case s.binding == nil:
		d.Cause = move.Cause{Kind: move.Unbound}
	case clusters.BindingFault(s.binding) != nil:
		s.binding, d.Cause = nil, move.Cause{Kind: move.BadBinding, Detail: clusters.BindingFault(s.binding).Error()}
	case s.binding.Spec.Suspension.Scheduling:
		s.binding, d.Cause = nil, move.Cause{Kind: move.Suspended}
	case clusters.Finished(s.object):
		d.Counts = clusters.CountsOf(s.binding.Spec.Clusters)
	case isBudget:
		d = h.divideBudget(s, budget)
	case !s.hasReplicas():
		d = h.distribute(s, nil)
	default:
		d = h.divide(ctx, s)
	}
	d.Status.Reason, d.Status.Message = d.Cause.Reason(), d.Cause.Message()
	reported := d
	if s.refusal != "" && s.binding != nil {
		reported.Cause = move.Cause{Kind: move.NotWritten, Detail: s.refusal}
		reported.Status.Reason, reported.Status.Message = reported.Cause.Reason(), reported.Cause.Message()
		h.warn(s, reported.Status.Reason, reported.Status.Message)
	}
	h.reports.put(s.Key, h.reportOf(s, reported))
	if !d.WantsToken {
		h.pacer.Leave(s.Key)
	}
	if !d.Next.IsZero() {
		h.enqueueAt(s.Key, d.Next)
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.wantRoom.Has(s.Key) {
		h.roomLoop.Spend(h.Clock.Since(began))
	}
	if h.wantRoom.Delete(s.Key); d.WantsRoom {
		h.wantRoom.Insert(s.Key)
		h.queue.AddAfter(s.Key, roomMaxAge)
	}
	metrics.Passes.Observe(h.Clock.Since(began).Seconds())
	klog.FromContext(ctx).V(4).Info("Decided", "counts", d.Counts, "reason", d.Status.Reason, "message", d.Status.Message)
	return d
}

func (h *Hub) act(ctx context.Context, s *subject, d decision.Decision) error {
	if message := s.choice.OverriddenMessage(); message != s.overridden {
		if s.overridden = message; message != "" {
			h.event(s, v1.EventTypeWarning, "AnnotationOverridden", message)
		}
	}
	if h.isPremature(s, d) {
		return nil
	}
	if s.binding == nil && (d.Cause.Kind != move.Unbound || (s.rule == nil && s.Kind != kindBudget)) { // No member is to wait for a turn that the hub will not give.
		if err := h.override(ctx, s, decision.State{}); err != nil {
			return err
		}
	} else if s.binding != nil {
		err := h.write(ctx, s, d)
		if err != nil {
			if !isRace(err) {
				s.refusal = err.Error()
			}
			return err
		}
		if s.refusal != "" {
			s.refusal = ""
			h.queue.Add(s.Key) // The policy's status still has it.
		}
	}
	switch {
	case s.invalid != nil:
		h.warn(s, "InvalidSplit", s.invalid.Error()+"; nothing is added or moved until it is mended")
	case s.rule == nil:
		return h.release(ctx, s)
	case d.Cause.Kind == move.Unbound:
		return h.claim(ctx, s)
	case needsAttention(d.Cause):
		h.warn(s, d.Status.Reason, d.Status.Message)
	case d.Cause.Kind == move.OnTarget:
		s.warning = ""
	}
	return nil
}

// needsAttention reports whether a cause may last until a person acts.
func needsAttention(c move.Cause) bool {
	switch c.Reason() {
	case v1alpha1.ReasonOnTarget, v1alpha1.ReasonRebalancing, v1alpha1.ReasonSettling, v1alpha1.ReasonRollingOut, v1alpha1.ReasonRebalanceOff, v1alpha1.ReasonBackingOff,
		v1alpha1.ReasonPaused, v1alpha1.ReasonObserving:
		return c.Kind == move.UnknownMark
	}
	return c.Kind != move.MemberUnavailable && c.Kind != move.MemberGrowing
}

// isPremature reports whether a decision only says that it waits for facts which most often come in a moment.
func (h *Hub) isPremature(s *subject, d decision.Decision) bool {
	if d.Cause.Kind != move.Unjudged || len(d.Changes) > 0 {
		s.unjudgedSince = time.Time{}
		return false
	}
	s.unjudgedSince = cmp.Or(s.unjudgedSince, h.Clock.Now())
	if h.Clock.Since(s.unjudgedSince) >= quietWait {
		return false
	}
	h.enqueueAt(s.Key, s.unjudgedSince.Add(quietWait))
	return true
}

// isRace reports whether a write met a change that the cache is about to show. Karmada writes to a binding whenever
// a member reports, so that is common.
func isRace(err error) bool {
	return apierrors.IsConflict(err) || apierrors.IsNotFound(err)
}
