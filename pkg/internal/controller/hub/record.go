package hub

import (
	"cmp"
	"context"
	"errors"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/klog/v2"

	"github.com/berth-scheduler/berth/pkg/apis/v1alpha1"
	"github.com/berth-scheduler/berth/pkg/internal/move/decision"
	"github.com/berth-scheduler/berth/pkg/internal/spread/clusters"
)

// sweepInterval is how often old PodMoves are deleted.
const sweepInterval = time.Minute

// record keeps a PodMove for each change by which replicas left one member for another. These are only history:
// a step resumes from its binding, so one that cannot be recorded goes on.
func (h *Hub) record(ctx context.Context, s *subject, d decision.Decision) {
	var errs []error
	end := func(phase v1alpha1.MovePhase, why string) {
		for _, m := range h.history.Of(s.Namespace, s.object.GetUID()) {
			if m.Status.Phase == v1alpha1.MoveRunning {
				errs = append(errs, h.history.Close(ctx, h.ended(m, phase, why)))
			}
		}
	}
	for _, c := range d.Changes {
		switch c.Verb {
		case decision.Begin:
			_, err := h.history.Start(ctx, h.moveOf(s, c))
			errs = append(errs, err)
		case decision.Replace, decision.FailOver:
			errs = append(errs, h.history.Close(ctx, h.ended(h.moveOf(s, c), v1alpha1.MoveSucceeded, "")))
		case decision.Finish:
			end(v1alpha1.MoveSucceeded, "")
		case decision.Fail, decision.CutShort:
			end(v1alpha1.MoveUndone, c.Why)
		case decision.Place, decision.Remove:
		}
	}
	if d.State.Step == nil {
		end(v1alpha1.MoveInterrupted, "the hub stopped before it had recorded the outcome")
	}
	if err := errors.Join(errs...); err != nil {
		klog.FromContext(ctx).Error(err, "Cannot store a PodMove")
	}
}

func (h *Hub) moveOf(s *subject, c decision.Change) *v1alpha1.PodMove {
	place := func(counts clusters.Counts) string {
		if counts.Total() == 1 {
			return counts.Plus(nil).Compact().Names()[0]
		}
		return counts.String()
	}
	m := &v1alpha1.PodMove{
		ObjectMeta: metav1.ObjectMeta{Namespace: s.Namespace},
		Spec: v1alpha1.PodMoveSpec{
			Controller: v1alpha1.Reference{Kind: s.Kind, Name: s.Name, UID: s.object.GetUID()}, Workload: s.String(),
			Cause: c.Cause, Method: c.Method, From: place(c.From), To: place(c.To), Replicas: int64(s.binding.Spec.Replicas),
		},
		Status: v1alpha1.PodMoveStatus{Phase: v1alpha1.MoveRunning, Message: c.Why, StartTime: metav1.NewMicroTime(h.Clock.Now())},
	}
	if s.rule != nil {
		m.Spec.Policy, m.Spec.PolicyGeneration = s.rule.Policy, s.rule.Generation
	}
	return m
}

func (h *Hub) ended(m *v1alpha1.PodMove, phase v1alpha1.MovePhase, why string) *v1alpha1.PodMove {
	m = m.DeepCopy()
	m.Status.Phase, m.Status.Message, m.Status.CompletionTime = phase, cmp.Or(why, m.Status.Message), metav1.NewMicroTime(h.Clock.Now())
	return m
}

// sweep ends the records of workloads that are gone, and deletes the old ones.
func (h *Hub) sweep(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, sweepInterval)
	defer cancel()
	var errs []error
	for _, m := range h.history.Running() {
		ref := m.Spec.Controller
		if object := h.object(clusters.Key{Kind: ref.Kind, Namespace: m.Namespace, Name: ref.Name}); object == nil || object.GetUID() != ref.UID {
			errs = append(errs, h.history.Close(ctx, h.ended(m, v1alpha1.MoveInterrupted, "the workload was deleted")))
		}
	}
	if err := errors.Join(append(errs, h.history.Sweep(ctx))...); err != nil {
		klog.FromContext(ctx).Error(err, "Cannot bring the PodMoves up to date")
	}
}
