package rebalance

import (
	"cmp"
	"context"
	"fmt"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/klog/v2"

	"github.com/berth-scheduler/berth/pkg/apis/v1alpha1"
	"github.com/berth-scheduler/berth/pkg/internal/kube/metrics"
	"github.com/berth-scheduler/berth/pkg/internal/kube/workload"
	"github.com/berth-scheduler/berth/pkg/internal/move"
	"github.com/berth-scheduler/berth/pkg/internal/spread"
)

// announce tells of an action that was taken. A move leaves one line in the default log and one event, when it ends.
func (c *Controller) announce(ctx context.Context, e *entry, action move.Action) {
	logger, m := klog.FromContext(ctx), action.Move
	switch action.Verb {
	case move.Renumber:
		logger.V(2).Info("Renumbered a pod", "pod", action.Pod.Name, "annotations", action.Annotations)
	case move.Detach:
		logger.V(2).Info("Started a move", "pod", action.Pod.Name, "from", m.Spec.Origin(), "to", m.Spec.Destination(), "node", m.Spec.ToNode)
	case move.EvictFirst, move.Finish:
		logger.V(2).Info("Evicted a pod to move it", "pod", action.Pod.Name, "from", m.Spec.Origin(), "to", m.Spec.Destination())
		metrics.Moves.WithLabelValues(spread.MetricLabel(m.Spec.Policy)).Inc()
	case move.Demote, move.Discard:
		logger.V(2).Info("Gave up a replacement", "pod", action.Pod.Name)
	case move.Restore, move.Remove:
		if m.Name == "" {
			logger.Info("Undid a move that has no PodMove", "pod", action.Pod.Name, "action", action.Verb)
		}
	case move.Close:
		c.announceEnd(logger, e.memory.Rule, m)
	}
}

// announceEnd takes a rule that may be nil.
func (c *Controller) announceEnd(logger klog.Logger, rule *spread.Rule, m move.Move) {
	spec, status := &m.Spec, &m.Status
	logger.Info("A move has ended", "workload", spec.Workload, "pod", spec.Pod.Name, "from", spec.Origin(), "to", spec.Destination(),
		"cause", spec.Cause, "phase", status.Phase, "message", status.Message)
	eventType, outcome := v1.EventTypeNormal, metrics.MoveCutShort
	if !status.BackoffUntil.IsZero() {
		eventType, outcome = v1.EventTypeWarning, metrics.MoveFailed
	}
	reason, note := "MoveFailed", fmt.Sprintf("The move of pod %s to %s did not finish: %s", spec.Pod.Name, spec.Destination(), status.Message)
	switch status.Phase {
	case v1alpha1.MoveSucceeded:
		reason, note = "Rebalanced", fmt.Sprintf("Evicted pod %s to move it from %s to %s=%s, for %s",
			spec.Pod.Name, cmp.Or(spec.Origin(), "outside the split"), rule.TopologyKey, spec.Destination(), rule)
		if spec.Cause == v1alpha1.MoveForPreferredPlatform {
			note = fmt.Sprintf("Evicted pod %s to move it from node %s to a platform that %s prefers", spec.Pod.Name, spec.FromNode, rule)
		}
	case v1alpha1.MoveUndone:
		reason, note = "MoveUndone", fmt.Sprintf("Undid the move of pod %s to %s: %s", spec.Pod.Name, spec.Destination(), status.Message)
		metrics.MovesUndone.WithLabelValues(spread.MetricLabel(spec.Policy), outcome).Inc()
	case v1alpha1.MoveInterrupted:
		reason = "MoveInterrupted"
	case v1alpha1.MoveRunning, v1alpha1.MoveFailed:
	}
	on := &v1.ObjectReference{APIVersion: "apps/v1", Kind: spec.Controller.Kind, Namespace: m.Namespace, Name: spec.Controller.Name, UID: spec.Controller.UID}
	if set := m.Owner.Set; set != nil {
		if top := metav1.GetControllerOfNoCopy(set); top != nil {
			on.APIVersion, on.Kind, on.Name, on.UID = top.APIVersion, top.Kind, top.Name, top.UID
		}
	}
	// The version keeps two moves of one pod from being folded into one event.
	pod := &v1.ObjectReference{APIVersion: "v1", Kind: workload.Pod, Namespace: m.Namespace, Name: spec.Pod.Name, UID: spec.Pod.UID, ResourceVersion: m.ResourceVersion}
	c.Events.Eventf(on, pod, eventType, reason, "Moving", "%.1000s", note)
}
