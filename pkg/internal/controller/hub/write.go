package hub

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/berth-scheduler/berth/pkg/apis"
	"github.com/berth-scheduler/berth/pkg/internal/kube/karmada"
	"github.com/berth-scheduler/berth/pkg/internal/move"
	"github.com/berth-scheduler/berth/pkg/internal/move/decision"
	"github.com/berth-scheduler/berth/pkg/internal/spread/clusters"
)

// bindingPatch is a merge patch that applies only to the version of the binding that was decided on.
type bindingPatch struct {
	Metadata struct {
		ResourceVersion string `json:"resourceVersion"`
		// Annotations has nil for one to remove.
		Annotations map[string]*string `json:"annotations,omitempty"`
	} `json:"metadata"`
	Spec struct {
		Clusters []karmada.TargetCluster `json:"clusters,omitzero"`
	} `json:"spec,omitzero"`
	Status *karmada.BindingStatus `json:"status,omitempty"`
}

func (h *Hub) patch(ctx context.Context, s *subject, patch bindingPatch, subresources ...string) error {
	patch.Metadata.ResourceVersion = s.binding.ResourceVersion
	data, err := json.Marshal(patch)
	if err != nil {
		return err
	}
	saved, err := h.karmada.Bindings(s.Namespace).Patch(ctx, s.binding.Name, types.MergePatchType, data, metav1.PatchOptions{}, subresources...)
	if err != nil {
		return fmt.Errorf("patching ResourceBinding %s: %w", s.binding.Name, err)
	}
	s.binding, s.written = saved, saved
	return nil
}

// write stores a decision. The counts and the state go in one patch, so that no restart finds one without the other.
func (h *Hub) write(ctx context.Context, s *subject, d decision.Decision) error {
	var patch bindingPatch
	patch.Metadata.Annotations = map[string]*string{}
	annotate := func(key, value string) {
		if old, has := s.binding.Annotations[key]; value == "" && has {
			patch.Metadata.Annotations[key] = nil
		} else if value != old {
			patch.Metadata.Annotations[key] = &value
		}
	}
	annotate(karmada.AnnotationAppliedPlacement, "")
	annotate(apis.AnnotationSplitState, encode(d.State))
	if report := h.reportOf(s, d); report != nil {
		annotate(apis.AnnotationSplitStatus, encode(report.Report))
	} else {
		annotate(apis.AnnotationSplitStatus, "")
	}
	before := clusters.CountsOf(s.binding.Spec.Clusters)
	rescheduled := !maps.Equal(before, d.Counts)
	if rescheduled {
		patch.Spec.Clusters = d.Counts.Entries()
	}
	if d.Counts.Total() < before.Total() { // With fewer replicas, a member's old part of a rollout could stop them all.
		if err := h.override(ctx, s, d.State); err != nil {
			return err
		}
	}
	if rescheduled || len(patch.Metadata.Annotations) > 0 {
		if err := h.patch(ctx, s, patch); err != nil {
			return err
		}
		h.announce(ctx, s, before, d)
	}
	h.record(ctx, s, d)
	return errors.Join(h.override(ctx, s, d.State), h.unsum(ctx, s, d.State.Unsummed), h.writeStatus(ctx, s, d, rescheduled))
}

// encode returns "" for a value that holds nothing.
func encode[T decision.State | clusters.Report](value T) string {
	text, _ := json.Marshal(value) // Their types all encode.
	return strings.TrimPrefix(string(text), "{}")
}

// writeStatus says what Karmada's controllers wait for.
func (h *Hub) writeStatus(ctx context.Context, s *subject, d decision.Decision, rescheduled bool) error {
	old := &s.binding.Status
	next := &karmada.BindingStatus{SchedulerObservedGeneration: s.binding.Generation, LastScheduledTime: old.LastScheduledTime, Conditions: slices.Clone(old.Conditions)}
	scheduled := metav1.Condition{Type: karmada.ConditionScheduled, Status: metav1.ConditionTrue, Reason: "Success", Message: "Berth has scheduled the binding"}
	if lacking := max(int(s.binding.Spec.Replicas)-d.Counts.Total(), int(d.Status.Pending)); lacking > 0 {
		scheduled.Status, scheduled.Reason = metav1.ConditionFalse, "Unschedulable"
		scheduled.Message = fmt.Sprintf("%d of %d replicas have no member: %s", lacking, lacking+d.Counts.Total(), d.Status.Message)
	} else if d.Cause.Kind == move.NoneOpen {
		scheduled.Status, scheduled.Reason, scheduled.Message = metav1.ConditionFalse, "NoClusterFit", d.Status.Message
	}
	changed := meta.SetStatusCondition(&next.Conditions, scheduled) || old.SchedulerObservedGeneration != s.binding.Generation
	if rescheduled || (old.LastScheduledTime == nil && (len(d.Counts) > 0 || scheduled.Status == metav1.ConditionTrue)) {
		next.LastScheduledTime, changed = ptr.To(metav1.NewTime(h.Clock.Now())), true
	}
	if !changed {
		return nil
	}
	return h.patch(ctx, s, bindingPatch{Status: next}, "status")
}
