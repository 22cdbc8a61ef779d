package rebalance

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/klog/v2"

	"github.com/berth-scheduler/berth/pkg/apis/v1alpha1"
	"github.com/berth-scheduler/berth/pkg/internal/command/render"
	"github.com/berth-scheduler/berth/pkg/internal/kube/metrics"
	"github.com/berth-scheduler/berth/pkg/internal/spread"
)

// These keep a status small. The first two are also bounds in the CRD.
const (
	maxListedGroups  = 20
	maxListedDomains = 64
	maxListedNames   = 10
)

type explanation struct{ reason, text string }

// explanations is in order of how much a reason needs a person's attention. A policy reports its groups' first.
var explanations = []explanation{
	{v1alpha1.ReasonNoRoom, "no node of a domain that is short can take a pod; see berth explain"},
	{v1alpha1.ReasonBlockedByBudget, "a PodDisruptionBudget forbids the next move"},
	{v1alpha1.ReasonBackingOff, "the last move gained nothing or was refused; see the scheduler's log"},
	{v1alpha1.ReasonNotMovable, "the surplus pods are not a ReplicaSet's, are on cordoned nodes, must not be disrupted or are the last ready one"},
	{v1alpha1.ReasonRebalanceOff, "rebalancing is off"},
	{v1alpha1.ReasonPodsUnavailable, "pods are missing or not ready"},
	{v1alpha1.ReasonRebalancing, "pods are being moved"},
	{v1alpha1.ReasonSettling, "waiting for the drift and its destination to last settleTime"},
	{v1alpha1.ReasonRollingOut, "the workload is in mid-rollout"},
	{v1alpha1.ReasonOnTarget, ""},
}

func severity(reason string) int {
	return slices.IndexFunc(explanations, func(e explanation) bool { return e.reason == reason })
}

// report brings the metrics and each policy's status up to date.
func (p *pass) report(ctx context.Context, groups []*group, uncounted map[string]bool) {
	governed := map[string][]*group{}
	overlaps := map[string][]string{}
	skews := map[string]int{"": 0}
	for _, g := range groups {
		name := g.Rule.Policy
		governed[name] = append(governed[name], g)
		skews[name] += g.Skew()
		for _, loser := range g.Shadowed {
			overlaps[name] = append(overlaps[name], loser+" (loses)")
			overlaps[loser] = append(overlaps[loser], name+" (wins)")
		}
	}
	metrics.Skew.WithLabelValues("").Set(float64(skews[""]))
	for name := range p.generations {
		if p.byName[name] == nil {
			metrics.Skew.DeleteLabelValues(name)
			metrics.Moves.DeleteLabelValues(name)
			metrics.Spills.DeleteLabelValues(name)
		}
	}

	written := p.written
	p.written = map[types.UID]*v1alpha1.SchedulePolicy{}
	for name, object := range p.byName {
		metrics.Skew.WithLabelValues(name).Set(float64(skews[name]))
		if last := written[object.UID]; last != nil {
			if order, err := resourceversion.CompareResourceVersion(last.ResourceVersion, object.ResourceVersion); err == nil && order > 0 {
				object, p.written[object.UID] = last, last
			}
		}
		rule, err := spread.RuleOf(object)
		// A group that was counted under another generation of the policy must not pass for this one's.
		if err != nil || uncounted[name] || slices.ContainsFunc(governed[name], func(g *group) bool { return g.Rule.Generation != object.Generation }) {
			continue
		}
		p.write(ctx, object, statusOf(object, governed[name], overlaps[name], missingMessage(rule, p.topology.Missing(rule))))
	}
}

func (p *pass) write(ctx context.Context, object *v1alpha1.SchedulePolicy, status v1alpha1.SchedulePolicyStatus) {
	if equality.Semantic.DeepEqual(object.Status, status) {
		return
	}
	changed := *object
	changed.Status = status
	saved, err := p.policies.UpdateStatus(ctx, &changed, metav1.UpdateOptions{})
	if err != nil {
		if !apierrors.IsConflict(err) && !apierrors.IsNotFound(err) {
			klog.FromContext(ctx).Error(err, "Cannot write the status", "policy", object.Name)
		}
		p.againAt(p.now.Add(retryInterval))
		return
	}
	p.written[saved.UID] = saved
	before := meta.FindStatusCondition(object.Status.Conditions, v1alpha1.ConditionDomainsMissing)
	after := meta.FindStatusCondition(status.Conditions, v1alpha1.ConditionDomainsMissing)
	if after.Status == metav1.ConditionTrue && (before == nil || before.Message != after.Message) {
		ref := &v1.ObjectReference{APIVersion: v1alpha1.SchemeGroupVersion.String(), Kind: "SchedulePolicy", Name: saved.Name, UID: saved.UID, ResourceVersion: saved.ResourceVersion}
		p.events.Eventf(ref, nil, v1.EventTypeWarning, after.Type, "Splitting", "%.1000s", after.Message)
	}
}

func statusOf(object *v1alpha1.SchedulePolicy, groups []*group, overlaps []string, missing string) v1alpha1.SchedulePolicyStatus {
	status := v1alpha1.SchedulePolicyStatus{
		ObservedGeneration: object.Generation, GroupCount: int32(len(groups)), Conditions: slices.Clone(object.Status.Conditions),
	}
	slices.SortFunc(groups, func(a, b *group) int {
		return cmp.Or(cmp.Compare(severity(a.reason), severity(b.reason)), cmp.Compare(a.Key.Namespace, b.Key.Namespace), cmp.Compare(a.Key.Name, b.Key.Name))
	})
	off := 0
	for i, g := range groups {
		status.PodCount += int32(len(g.Pods))
		if g.reason != v1alpha1.ReasonOnTarget {
			off++
		}
		if i < maxListedGroups {
			status.Groups = append(status.Groups, g.bounded())
		}
	}
	set := func(conditionType string, holds bool, reason, message string) {
		condition := metav1.Condition{Type: conditionType, Status: metav1.ConditionFalse, Reason: reason, Message: message, ObservedGeneration: object.Generation}
		if holds {
			condition.Status = metav1.ConditionTrue
		}
		meta.SetStatusCondition(&status.Conditions, condition)
	}
	if off == 0 {
		set(v1alpha1.ConditionBalanced, true, v1alpha1.ReasonOnTarget, "")
	} else {
		worst := groups[0]
		set(v1alpha1.ConditionBalanced, false, worst.reason, fmt.Sprintf("%d of %d group(s) are off target; %s in %s: %s",
			off, len(groups), worst.Key.Name, worst.Key.Namespace, explanations[severity(worst.reason)].text))
	}
	if len(overlaps) == 0 {
		set(v1alpha1.ConditionOverlapping, false, "NoOverlap", "")
	} else {
		set(v1alpha1.ConditionOverlapping, true, "SamePods", "Some pods are also selected by "+render.Some(sets.List(sets.New(overlaps...)), maxListedNames))
	}
	if missing == "" {
		set(v1alpha1.ConditionDomainsMissing, false, "AllFound", "")
	} else {
		set(v1alpha1.ConditionDomainsMissing, true, "NoSuchNode", missing)
	}
	return status
}

func (g *group) bounded() v1alpha1.GroupStatus {
	status := g.Status()
	status.Reason = g.reason
	if len(status.Domains) > maxListedDomains {
		slices.SortStableFunc(status.Domains, func(a, b v1alpha1.DomainStatus) int { return cmp.Compare(spread.Miss(b), spread.Miss(a)) })
		status.Domains = status.Domains[:maxListedDomains]
	}
	return status
}

func missingMessage(rule *spread.Rule, missing []string) string {
	if len(missing) == 0 {
		return ""
	}
	return fmt.Sprintf("No eligible node has the label %s with the value %s", rule.TopologyKey, render.Some(missing, maxListedNames))
}

// warnOfMissingDomains does for an annotated workload what the status does for a policy.
func (p *pass) warnOfMissingDomains(g *group) {
	if g.Rule.Policy != "" || g.Workload.Object == nil {
		return
	}
	message := missingMessage(g.Rule, g.Missing)
	if message != "" && message != g.warned {
		p.events.Eventf(g.Workload.Object, nil, v1.EventTypeWarning, v1alpha1.ConditionDomainsMissing, "Splitting", "%.1000s", message)
	}
	g.warned = message
}

// warnOfInvalid tells of each bad annotation once. The running pods give no sign of it.
func (p *pass) warnOfInvalid(all []spread.Invalid) {
	warned := p.invalid
	p.invalid = map[string]bool{}
	for _, invalid := range all {
		message := invalid.String()
		if invalid.Workload.Object != nil && !warned[message] && !p.invalid[message] {
			p.events.Eventf(invalid.Workload.Object, nil, v1.EventTypeWarning, "InvalidSplit", "Splitting", "%.1000s", message)
		}
		p.invalid[message] = true
	}
}
