package spread

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/klog/v2"

	"github.com/berth-scheduler/berth/pkg/apis/v1alpha1"
)

// table finds the policies that select a pod, without trying every one.
type table struct {
	// byLabel lists each policy under a label that each of its selectors requires.
	byLabel map[label][]*compiled
	// rest holds the policies with a selector that requires no particular label.
	rest []*compiled
	// rules is by policy.
	rules map[types.UID]*Rule
}

type label struct{ key, value string }

func newTable(logger klog.Logger, policies []*v1alpha1.SchedulePolicy) *table {
	t := &table{byLabel: map[label][]*compiled{}, rules: map[types.UID]*Rule{}}
	for _, policy := range policies {
		c, err := compile(policy)
		if err != nil { // The CRD's validation refuses all such policies.
			logger.Error(err, "Ignoring an invalid SchedulePolicy", "policy", policy.Name)
			continue
		}
		t.rules[policy.UID] = c.rule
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

// matching returns the policies that select a pod, the winner first.
func (t *table) matching(pod, namespace labels.Set) []*compiled {
	var found []*compiled
	try := func(candidates []*compiled) {
		for _, c := range candidates {
			if c.matches(pod, namespace) {
				found = append(found, c)
			}
		}
	}
	try(t.rest)
	for key, value := range pod {
		try(t.byLabel[label{key, value}])
	}
	slices.SortFunc(found, func(a, b *compiled) int {
		return cmp.Or(cmp.Compare(b.priority, a.priority), cmp.Compare(a.rule.Policy, b.rule.Policy))
	})
	return slices.Compact(found)
}
