package home

import (
	"cmp"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/utils/ptr"
)

// Karpenter takes every preference for a requirement until it finds no node. It then gives up the first required term,
// and with it the home, before a soft affinity to other pods. It gives up a preferred node affinity only after both.
// So a pod that has such a soft affinity also prefers its home.

// topWeight is the most that a preference can have.
const topWeight = 100

// prefer puts the home first among a pod's preferences, if it needs that. Karpenter heeds only the heaviest of them at
// a time, so the pod's own heaviest is tried together with the home before the home alone.
func prefer(affinity *v1.Affinity, said []v1.NodeSelectorRequirement) {
	attracting := ptr.Deref(affinity.PodAffinity, v1.PodAffinity{}).PreferredDuringSchedulingIgnoredDuringExecution
	repelling := ptr.Deref(affinity.PodAntiAffinity, v1.PodAntiAffinity{}).PreferredDuringSchedulingIgnoredDuringExecution
	if len(attracting)+len(repelling) > 0 && len(said) > 0 {
		own := &affinity.NodeAffinity.PreferredDuringSchedulingIgnoredDuringExecution
		*own = append(preferences(said, *own), *own...)
	}
}

func preferences(said []v1.NodeSelectorRequirement, own []v1.PreferredSchedulingTerm) []v1.PreferredSchedulingTerm {
	alone := v1.PreferredSchedulingTerm{Weight: topWeight, Preference: v1.NodeSelectorTerm{MatchExpressions: said}}
	if len(own) == 0 {
		return []v1.PreferredSchedulingTerm{alone}
	}
	both := slices.MaxFunc(own, func(a, b v1.PreferredSchedulingTerm) int { return cmp.Compare(a.Weight, b.Weight) })
	both.Weight, both.Preference.MatchExpressions = topWeight, slices.Concat(said, both.Preference.MatchExpressions)
	return []v1.PreferredSchedulingTerm{both, alone}
}

// unprefer undoes prefer.
func unprefer(affinity *v1.Affinity, said []v1.NodeSelectorRequirement) {
	if len(said) == 0 {
		return
	}
	all := &affinity.NodeAffinity.PreferredDuringSchedulingIgnoredDuringExecution
	ours := min(len(*all), 2)
	if own := (*all)[ours:]; equality.Semantic.DeepEqual((*all)[:ours], preferences(said, own)) {
		*all = append([]v1.PreferredSchedulingTerm(nil), own...)
	}
}
