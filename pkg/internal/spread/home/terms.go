package home

import (
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"github.com/berth-scheduler/berth/pkg/internal/kube/workload"
)

// Listed returns the values of a label to which a pod's own selector or terms confine it, or nil if they do not.
func Listed(pod *v1.Pod, key string) []string {
	if value, ok := pod.Spec.NodeSelector[key]; ok && !selector(pod).Has(key) {
		return []string{value}
	}
	terms, listed := workload.RequiredTerms(&pod.Spec), sets.New[string]()
	if isMarked(pod) {
		terms = Undouble(terms)
	}
	for _, term := range terms {
		var values sets.Set[string]
		for _, r := range term.MatchExpressions {
			switch {
			case r.Key != key || r.Operator != v1.NodeSelectorOpIn:
			case values == nil:
				values = sets.New(r.Values...)
			default:
				values = values.Intersection(sets.New(r.Values...))
			}
		}
		if values == nil {
			return nil
		}
		listed = listed.Union(values)
	}
	if listed.Delete("").Len() == 0 {
		return nil
	}
	return sets.List(listed)
}

// Suits reports whether some node of a home, which the terms say, could meet a pod's own selector and terms.
func Suits(said []v1.NodeSelectorTerm, pod *v1.Pod) bool {
	selected := RequirementsOf(labels.SelectorFromValidatedSet(pod.Spec.NodeSelector))
	return slices.ContainsFunc(said, func(term v1.NodeSelectorTerm) bool {
		return agree(term.MatchExpressions, selected) && Meets([]v1.NodeSelectorTerm{term}, workload.RequiredTerms(&pod.Spec))
	})
}

// Meets is Suits for any terms, such as a volume's. With none it is true.
func Meets(said, terms []v1.NodeSelectorTerm) bool {
	return len(terms) == 0 || slices.ContainsFunc(said, func(ours v1.NodeSelectorTerm) bool {
		return slices.ContainsFunc(terms, func(theirs v1.NodeSelectorTerm) bool { return agree(ours.MatchExpressions, theirs.MatchExpressions) })
	})
}

// agree reports whether one node could meet both, to judge by the labels that both name.
func agree(ours, theirs []v1.NodeSelectorRequirement) bool {
	for _, own := range ours {
		other := func(r v1.NodeSelectorRequirement) bool { return r.Key != own.Key }
		shared := slices.DeleteFunc(slices.Clone(theirs), other)
		if len(shared) == 0 {
			continue
		}
		shared = append(shared, own)
		// The node lacks the label, has a value that nobody names, or has one that somebody does.
		candidates := []map[string]string{nil, {own.Key: "?"}}
		for _, r := range shared {
			for _, value := range r.Values {
				candidates = append(candidates, map[string]string{own.Key: value})
			}
		}
		both := nodeaffinity.NewLazyErrorNodeSelector(&v1.NodeSelector{NodeSelectorTerms: []v1.NodeSelectorTerm{{MatchExpressions: shared}}})
		if !slices.ContainsFunc(candidates, func(set map[string]string) bool {
			matches, _ := both.Match(&v1.Node{ObjectMeta: metav1.ObjectMeta{Labels: set}})
			return matches
		}) {
			return false
		}
	}
	return true
}

// operators holds those that a policy's selector can have.
var operators = map[selection.Operator]v1.NodeSelectorOperator{
	selection.Equals: v1.NodeSelectorOpIn, selection.In: v1.NodeSelectorOpIn, selection.NotIn: v1.NodeSelectorOpNotIn,
	selection.Exists: v1.NodeSelectorOpExists, selection.DoesNotExist: v1.NodeSelectorOpDoesNotExist,
}

// RequirementsOf returns a policy's selector of nodes as a part of a term.
func RequirementsOf(selector labels.Selector) []v1.NodeSelectorRequirement {
	var all []v1.NodeSelectorRequirement
	requirements, _ := selector.Requirements()
	for _, r := range requirements {
		all = append(all, v1.NodeSelectorRequirement{Key: r.Key(), Operator: operators[r.Operator()], Values: r.Values().List()})
	}
	slices.SortFunc(all, func(a, b v1.NodeSelectorRequirement) int { return strings.Compare(a.String(), b.String()) })
	return all
}

func sameTerm(a, b v1.NodeSelectorTerm) bool {
	return sameRequirements(a.MatchExpressions, b.MatchExpressions) && sameRequirements(a.MatchFields, b.MatchFields)
}

func sameRequirements(a, b []v1.NodeSelectorRequirement) bool {
	return slices.EqualFunc(a, b, func(a, b v1.NodeSelectorRequirement) bool {
		return a.Key == b.Key && a.Operator == b.Operator && slices.Equal(a.Values, b.Values)
	})
}
