package spread

import (
	"slices"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"
	"k8s.io/apimachinery/pkg/types"

	"github.com/berth-scheduler/berth/pkg/apis/v1alpha1"
)

// table finds the policies that select a pod, without trying every one.
type table struct {
	// byLabel lists each policy under a label that each of its selectors requires.
	byLabel map[label][]*compiled
	// rest holds the policies with a selector that requires no particular label.
	rest []*compiled
	// byNamespace holds the namespaced policies, so that one namespace's cost no other's pods anything.
	byNamespace map[string][]*compiled
	byUID       map[types.UID]*compiled
	// poolLabels holds the labels by which policies pool workloads, under their namespace or else "".
	poolLabels map[string][]string
	// hasKinds and hasPreferences are true if some policy lists any.
	hasKinds, hasPreferences bool
}

type label struct{ key, value string }

func newTable(policies []*compiled) *table {
	t := &table{byLabel: map[label][]*compiled{}, byNamespace: map[string][]*compiled{}, byUID: map[types.UID]*compiled{}, poolLabels: map[string][]string{}}
	for _, c := range policies {
		t.byUID[c.uid] = c
		t.hasKinds, t.hasPreferences = t.hasKinds || len(c.kinds) > 0, t.hasPreferences || len(c.rule.PreferredPlatforms) > 0
		if c.rule.AcrossWorkloads && !slices.Contains(t.poolLabels[c.namespace], c.rule.GroupBy) {
			t.poolLabels[c.namespace] = append(t.poolLabels[c.namespace], c.rule.GroupBy)
		}
		if c.namespace != "" {
			t.byNamespace[c.namespace] = append(t.byNamespace[c.namespace], c)
			continue
		}
		for _, selector := range c.pods {
			requirements, _ := selector.Requirements()
			i := slices.IndexFunc(requirements, func(r labels.Requirement) bool { return r.Operator() == selection.Equals })
			if i < 0 {
				t.rest = append(t.rest, c)
				continue
			}
			required := label{requirements[i].Key(), requirements[i].ValuesUnsorted()[0]}
			t.byLabel[required] = append(t.byLabel[required], c)
		}
	}
	return t
}

// find returns this generation of a policy, or nil. The table may be nil.
func (t *table) find(policy *v1alpha1.SchedulePolicy) *compiled {
	if t == nil {
		return nil
	}
	if c := t.byUID[policy.UID]; c != nil && c.rule.Policy == PolicyKey(policy) && c.rule.Generation == policy.Generation {
		return c
	}
	return nil
}

// matching returns the policies that select a pod, in order of precedence. The kind matters only if the table has kinds.
func (t *table) matching(kind string, pod labels.Set, namespace string, namespaceLabels labels.Set) []*compiled {
	var found []*compiled
	try := func(candidates []*compiled) {
		for _, c := range candidates {
			if (len(c.kinds) == 0 || slices.Contains(c.kinds, v1alpha1.Kind(kind))) && c.matches(pod, namespaceLabels) {
				found = append(found, c)
			}
		}
	}
	try(t.rest)
	try(t.byNamespace[namespace])
	for key, value := range pod {
		try(t.byLabel[label{key, value}])
	}
	slices.SortFunc(found, byPrecedence)
	return slices.Compact(found)
}

// mayPool reports whether a pod has a label by which some policy pools workloads.
func (t *table) mayPool(namespace string, pod labels.Set) bool {
	return slices.ContainsFunc(t.poolLabels[""], pod.Has) || slices.ContainsFunc(t.poolLabels[namespace], pod.Has)
}
