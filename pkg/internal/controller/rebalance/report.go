package rebalance

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/klog/v2"

	"github.com/berth-scheduler/berth/pkg/apis/v1alpha1"
	"github.com/berth-scheduler/berth/pkg/internal/controller/status"
	"github.com/berth-scheduler/berth/pkg/internal/move"
	"github.com/berth-scheduler/berth/pkg/internal/spread"
)

const (
	// A reason is stored once it has lasted conditionDelay, which spares most scalings a write.
	conditionDelay = 2 * time.Second
	// messageInterval is how often a new message is stored while the reason stays.
	messageInterval = 10 * time.Second

	reasonOverridden = "AnnotationOverridden"
)

// reported is what has been said of a group.
type reported struct {
	warning, mark string
	// overridden holds a pool's workloads that have been told that their annotations lost.
	overridden sets.Set[string]
	offSince   time.Time
	// stored is true once conditions were written: at storedAt, over this version of the ReplicaSet.
	stored     bool
	storedAt   time.Time
	storedOver string
	patch      string
}

// report says on the workload what no policy's status does. It returns when there will be more to say, or zero.
func (c *Controller) report(ctx context.Context, e *entry, g *move.Group, d move.Decision) time.Time {
	c.warnOfMark(e, d)
	if g.Pool != nil {
		return c.reportPool(ctx, e, g, d)
	}
	if g.Rule.Policy == "" {
		c.warnOnce(e, g.Workload, v1alpha1.ConditionDomainsMissing, status.MissingMessage(g.Rule, g.Missing, g.LabelFault))
	} else {
		c.warnOnce(e, g.Workload, reasonOverridden, g.OverriddenMessage())
	}
	if g.Workload.ReplicaSet == nil {
		return time.Time{}
	}
	return c.storeConditions(ctx, e, g.Workload.ReplicaSet, d.Cause, d.Memory.Due())
}

// reportPool leaves the reason to the status of the policy, which a pool always has. That an edit is due is stored on one ReplicaSet.
func (c *Controller) reportPool(ctx context.Context, e *entry, g *move.Group, d move.Decision) time.Time {
	overridden := sets.New[string]()
	seen := sets.New[types.UID]()
	for _, pod := range g.Pods {
		ref := spread.ControllerOf(pod)
		if ref == nil || seen.Has(ref.UID) {
			continue
		}
		seen.Insert(ref.UID)
		if own, _ := c.Resolver.GroupOf(pod); own != nil && own.Overridden {
			w := c.Resolver.WorkloadOf(pod)
			if !e.reported.overridden.Has(w.String()) && !overridden.Has(w.String()) {
				c.warn(w, reasonOverridden, own.OverriddenMessage())
			}
			overridden.Insert(w.String())
		}
	}
	e.reported.overridden = overridden
	var keeper *appsv1.ReplicaSet
	for _, owner := range g.Owners {
		if owner.Set != nil && (keeper == nil || owner.EditDue() || spread.ConditionOf(owner.Set, spread.ConditionBalanced) != nil) {
			keeper = owner.Set
		}
	}
	if keeper == nil {
		return time.Time{}
	}
	return c.storeConditions(ctx, e, keeper, move.Cause{}, d.Memory.Due())
}

// warnOfMark tells a workload, once, that a value of berth.dev/rebalance which is not known keeps a pod from moving.
func (c *Controller) warnOfMark(e *entry, d move.Decision) {
	causes := append([]move.Cause{d.Cause}, d.Spared...)
	if i := slices.IndexFunc(causes, func(cause move.Cause) bool { return cause.Kind == move.UnknownMark }); i >= 0 && causes[i].Detail != e.reported.mark {
		e.reported.mark = causes[i].Detail
		c.warn(d.Subject.Workload, "UnknownAnnotationValue", causes[i].Message())
	}
}

// warnOnce raises an event unless the message is empty or the last one.
func (c *Controller) warnOnce(e *entry, on spread.Workload, reason, message string) {
	if message != "" && message != e.reported.warning {
		c.warn(on, reason, message)
	}
	e.reported.warning = message
}

func (c *Controller) warn(on spread.Workload, reason, message string) {
	if on.Object != nil {
		c.Events.Eventf(on.Object, nil, v1.EventTypeWarning, reason, "Splitting", "%.1000s", message)
	}
}

// conditionPatch is an item of a strategic merge patch.
type conditionPatch struct {
	Directive string                         `json:"$patch,omitempty"`
	Type      appsv1.ReplicaSetConditionType `json:"type"`
	Status    v1.ConditionStatus             `json:"status,omitempty"`
	Reason    string                         `json:"reason,omitempty"`
	Message   string                         `json:"message,omitempty"`
	Since     *metav1.Time                   `json:"lastTransitionTime,omitempty"`
}

// storeConditions brings Berth's conditions on a ReplicaSet up to date. It returns when to try again, or zero.
func (c *Controller) storeConditions(ctx context.Context, e *entry, set *appsv1.ReplicaSet, cause move.Cause, due bool) (next time.Time) {
	now, r := c.Clock.Now(), &e.reported
	if cause.Kind == move.OnTarget || r.offSince.IsZero() {
		r.offSince = now
	}
	var changes []conditionPatch
	want := conditionPatch{Type: spread.ConditionBalanced, Status: v1.ConditionFalse, Reason: cause.Reason(), Message: cause.Message(), Since: &metav1.Time{Time: r.offSince}}
	switch has := spread.ConditionOf(set, want.Type); {
	case cause.Kind == move.OnTarget:
		r.offSince = time.Time{}
		if has != nil {
			changes = append(changes, conditionPatch{Directive: "delete", Type: want.Type})
		}
	case has == nil && !due && now.Before(r.offSince.Add(conditionDelay)):
		next = r.offSince.Add(conditionDelay)
	case has == nil || has.Reason != want.Reason:
		changes = append(changes, want)
	case has.Message != want.Message && now.Before(r.storedAt.Add(messageInterval)):
		next = r.storedAt.Add(messageInterval)
	case has.Message != want.Message:
		changes = append(changes, want)
	}
	if stored := spread.ConditionOf(set, spread.ConditionEditDue) != nil; stored && !due {
		changes = append(changes, conditionPatch{Directive: "delete", Type: spread.ConditionEditDue})
	} else if due && !stored {
		changes = append(changes, conditionPatch{Type: spread.ConditionEditDue, Status: v1.ConditionTrue, Reason: "RuleEdited", Since: want.Since})
	}
	if len(changes) == 0 {
		return next
	}
	items, _ := json.Marshal(changes)
	patch := fmt.Sprintf(`{"status": {"conditions": %s}}`, items)
	if r.storedOver == set.ResourceVersion && patch == r.patch { // The cache does not show it yet.
		return next
	}
	_, err := c.Client.AppsV1().ReplicaSets(set.Namespace).Patch(ctx, set.Name, types.StrategicMergePatchType, []byte(patch), metav1.PatchOptions{}, "status")
	if err != nil && !apierrors.IsNotFound(err) {
		klog.FromContext(ctx).Error(err, "Cannot write the ReplicaSet's conditions")
		return now.Add(messageInterval)
	}
	r.stored, r.storedAt, r.storedOver, r.patch = true, now, set.ResourceVersion, patch
	return next
}

// logDecision says why pods were or were not moved.
func logDecision(logger klog.Logger, g *move.Group, d move.Decision) {
	if logger = logger.V(4); !logger.Enabled() {
		return
	}
	for _, cause := range d.Spared {
		logger.Info("Sparing a surplus pod", "pod", cause.Subject, "cause", cause.Message())
	}
	logger.Info("Decided", "reason", d.Cause.Reason(), "cause", d.Cause.Message(), "domains", g.Status().Domains, "cells", g.Status().Cells,
		"due", d.Memory.Due(), "surges", g.Surges(), "actions", len(d.Actions), "next", d.Next)
}
