package status

import (
	"cmp"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/berth-scheduler/berth/pkg/apis/v1alpha1"
	"github.com/berth-scheduler/berth/pkg/internal/kube/phrase"
	"github.com/berth-scheduler/berth/pkg/internal/spread"
)

// These keep a status small. The first two are also bounds in the CRD.
const (
	maxListedGroups  = 20
	maxListedDomains = 64
	maxListedNames   = 10
)

// bySeverity is in order of how much a reason needs a person's attention. A policy reports its groups' first.
var bySeverity = []string{
	v1alpha1.ReasonNotPropagated, v1alpha1.ReasonMemberUnreadable, v1alpha1.ReasonNoSuchKey,
	v1alpha1.ReasonNoRoom, v1alpha1.ReasonBlockedByBudget, v1alpha1.ReasonBackingOff, v1alpha1.ReasonNotMovable, v1alpha1.ReasonRebalanceOff,
	v1alpha1.ReasonPaused, v1alpha1.ReasonObserving,
	v1alpha1.ReasonPodsUnavailable, v1alpha1.ReasonRebalancing, v1alpha1.ReasonSettling, v1alpha1.ReasonRollingOut, v1alpha1.ReasonNoSuchValue, v1alpha1.ReasonOnTarget,
}

// ReportOf summarises a group.
func ReportOf(counts *spread.Counts, reason, message string) *Report {
	r := &Report{
		GroupStatus: counts.Status(), Policy: counts.Rule.Policy, Generation: counts.Rule.Generation, Shadowed: counts.Shadowed,
		TopologyKey: counts.Rule.TopologyKey, Pods: len(counts.Pods), Skew: counts.Skew(), LacksLabel: counts.LacksLabel(),
	}
	r.Reason, r.Message = reason, message
	r.Domains = spread.Worst(r.Domains, maxListedDomains, spread.Miss)
	r.Cells = spread.Worst(r.Cells, maxListedDomains, spread.CellMiss)
	return r
}

// MissingMessage names the values that a rule lists and no node or cluster has. It is empty if there are none.
func MissingMessage(rule *spread.Rule, missing []string, fault spread.LabelFault) string {
	if len(missing) == 0 {
		return ""
	}
	holder := "eligible node"
	if rule.ClusterSelector != nil {
		holder = "selected cluster"
	}
	message := fmt.Sprintf("No %s has the label %s with the value %s", holder, rule.TopologyKey, phrase.Some(missing, maxListedNames))
	if fault.Key == rule.TopologyKey && fault.Hint != "" {
		message += "; " + fault.Hint
	}
	return message
}

// invalidStatus is that of a policy which states no rule, and so has no groups and no other condition.
func invalidStatus(policy *v1alpha1.SchedulePolicy, message string) v1alpha1.SchedulePolicyStatus {
	conditions := slices.DeleteFunc(slices.Clone(policy.Status.Conditions), func(c metav1.Condition) bool { return c.Type != v1alpha1.ConditionBalanced })
	meta.SetStatusCondition(&conditions, metav1.Condition{
		Type: v1alpha1.ConditionBalanced, Status: metav1.ConditionFalse, Reason: v1alpha1.ReasonInvalidPolicy, Message: message, ObservedGeneration: policy.Generation,
	})
	return v1alpha1.SchedulePolicyStatus{ObservedGeneration: policy.Generation, Conditions: conditions}
}

// statusOf takes the reports of the groups that a policy governs or loses.
func statusOf(policy *v1alpha1.SchedulePolicy, reports []*Report, missing string, fault spread.LabelFault) v1alpha1.SchedulePolicyStatus {
	var groups []*Report
	overlaps, winners, schedulers := sets.New[string](), sets.New[string](), sets.New[string]()
	var advice string
	for _, r := range reports {
		if r.Scheduler != "" {
			schedulers.Insert(phrase.Clip(r.Scheduler, 253))
			continue
		}
		if r.Policy != spread.PolicyKey(policy) {
			overlaps.Insert(cmp.Or(r.Policy, "an annotation") + " (wins)")
			winners.Insert(cmp.Or(r.Policy, "an annotation"))
			if !spread.ForClusters(policy) {
				advice = cmp.Or(advice, spread.AdviceOnOverlap(string(policy.Spec.SpreadConstraints.TopologyKey), r.TopologyKey))
			}
			continue
		}
		groups = append(groups, r)
		for _, loser := range r.Shadowed {
			overlaps.Insert(loser + " (loses)")
		}
	}
	slices.SortFunc(groups, func(a, b *Report) int {
		return cmp.Or(cmp.Compare(slices.Index(bySeverity, a.Reason), slices.Index(bySeverity, b.Reason)), cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})
	status := v1alpha1.SchedulePolicyStatus{
		ObservedGeneration: policy.Generation, GroupCount: int32(len(groups)), Conditions: slices.Clone(policy.Status.Conditions),
	}
	off := 0
	for i, g := range groups {
		status.PodCount += int32(g.Pods)
		if g.Reason != v1alpha1.ReasonOnTarget {
			off++
		}
		if i < maxListedGroups {
			status.Groups = append(status.Groups, g.GroupStatus)
		}
	}
	set := func(conditionType string, holds bool, reason, message string) {
		condition := metav1.Condition{Type: conditionType, Status: metav1.ConditionFalse, Reason: reason, Message: message, ObservedGeneration: policy.Generation}
		if holds {
			condition.Status = metav1.ConditionTrue
		}
		meta.SetStatusCondition(&status.Conditions, condition)
	}
	switch {
	case fault.Kind != 0 && fault.Kind != spread.NoValue:
		set(v1alpha1.ConditionBalanced, false, fault.Reason(), fault.Message())
	case len(groups) == 0 && len(winners) > 0:
		set(v1alpha1.ConditionBalanced, false, v1alpha1.ReasonOverruled,
			"it splits no pod, because all that it selects are split by "+phrase.Some(sets.List(winners), maxListedNames)+advice)
	case len(schedulers) > 0 && len(groups)+len(overlaps) == 0:
		set(v1alpha1.ConditionBalanced, false, v1alpha1.ReasonOtherScheduler, fmt.Sprintf(
			"all pods that it selects belong to the scheduler %s, which does not split them; give them Berth's schedulerName", phrase.Some(sets.List(schedulers), maxListedNames)))
	case len(groups) > 0 && !slices.ContainsFunc(groups, func(g *Report) bool { return g.LacksLabel == "" }):
		set(v1alpha1.ConditionBalanced, false, v1alpha1.ReasonNoSuchKey,
			"no pod that it selects has the label "+groups[0].LacksLabel+", so none is pooled; correct groupBy.labelKey, or label the pod templates")
	case off == 0 && fault.Kind == spread.NoValue:
		set(v1alpha1.ConditionBalanced, false, fault.Reason(), fault.Message())
	case len(groups) == 0:
		meta.SetStatusCondition(&status.Conditions, metav1.Condition{
			Type: v1alpha1.ConditionBalanced, Status: metav1.ConditionUnknown, Reason: v1alpha1.ReasonNoPods, ObservedGeneration: policy.Generation,
			Message: "it selects no pod that could be split; if it should, check its selectors",
		})
	case off == 0:
		set(v1alpha1.ConditionBalanced, true, v1alpha1.ReasonOnTarget, "")
	default:
		worst := groups[0]
		set(v1alpha1.ConditionBalanced, false, worst.Reason, fmt.Sprintf("%d of %d group(s) are off target; %s in %s: %s",
			off, len(groups), worst.Name, worst.Namespace, worst.Message))
	}
	if len(overlaps) == 0 {
		set(v1alpha1.ConditionOverlapping, false, "NoOverlap", "")
	} else {
		set(v1alpha1.ConditionOverlapping, true, "SamePods", "Some pods are also selected by "+phrase.Some(sets.List(overlaps), maxListedNames)+advice)
	}
	if missing == "" {
		set(v1alpha1.ConditionDomainsMissing, false, "AllFound", "")
	} else {
		set(v1alpha1.ConditionDomainsMissing, true, "NoSuchNode", missing)
	}
	return status
}
