package spread

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/berth-scheduler/berth/pkg/apis"
	"github.com/berth-scheduler/berth/pkg/apis/v1alpha1"
	"github.com/berth-scheduler/berth/pkg/internal/kube/nodelabel"
	"github.com/berth-scheduler/berth/pkg/internal/kube/phrase"
)

// LabelFault is how a rule misses the labels that its nodes have, as when one is misspelt or another cloud's. The zero value is none.
type LabelFault struct {
	Kind LabelFaultKind
	Key  string
	// Values holds the listed values that no node has, or for OneValue the one that some have.
	Values []string
	// Hint says what the nodes do have. It may be empty.
	Hint string
}

// LabelFaultKind is what is wrong.
type LabelFaultKind int

// The kinds, of which a rule is given the first that it has.
const (
	// NoKey is for the topology key, and NoSecondKey for evenAcross.
	NoKey LabelFaultKind = iota + 1
	NoSecondKey
	// OneValue is for equal shares by a label that nodes either have, with one value, or lack.
	OneValue
	NoValue
)

// Reason returns that of a status.
func (f LabelFault) Reason() string {
	if f.Kind == NoValue {
		return v1alpha1.ReasonNoSuchValue
	}
	return v1alpha1.ReasonNoSuchKey
}

// Message says what is wrong and what to do.
func (f LabelFault) Message() string {
	values := phrase.Some(f.Values, maxHinted)
	switch f.Kind {
	case OneValue:
		return fmt.Sprintf("the label %s is %q or absent on every eligible node, so equal shares by it split nothing; %s", f.Key, values, f.Hint)
	case NoValue:
		return fmt.Sprintf("no eligible node has the label %s with the value %s; %s", f.Key, values, f.Hint)
	}
	return "no eligible node has the label " + f.Key + "; " + cmp.Or(f.Hint, "correct the key, or label the nodes")
}

// LabelFault returns a rule's, by the nodes that it admits. While it admits none, all nodes are asked for its keys.
// With no nodes at all nothing can be said.
func (t *Topology) LabelFault(rule *Rule) LabelFault {
	fault, known := t.faults[rule.Identity]
	if !known && len(t.nodes) > 0 {
		fault = t.findFault(rule)
		t.faults[rule.Identity] = fault
	}
	return fault
}

// findFault goes over all nodes only to describe a fault, or for equal shares by a label that has one value.
func (t *Topology) findFault(rule *Rule) LabelFault {
	admitsNone := !slices.ContainsFunc(t.nodes, rule.Admits)
	asked := func(node *v1.Node) bool { return admitsNone || rule.Admits(node) }
	// found returns up to two of a label's values.
	found := func(key string) (values []string) {
		for value, nodes := range t.Values(key) {
			if len(values) == 2 {
				break
			}
			if slices.ContainsFunc(nodes, asked) {
				values = append(values, value)
			}
		}
		return values
	}
	hint := func(key string, missing []string) string {
		return hintAt(slices.DeleteFunc(slices.Clone(t.nodes), func(node *v1.Node) bool { return !asked(node) }), key, missing)
	}
	key, values := rule.TopologyKey, found(rule.TopologyKey)
	// A tainted node may be for other pods, as the control plane's is.
	lacksKey := func(node *v1.Node) bool {
		return len(node.Spec.Taints) == 0 && !nodelabel.Set(node.Labels).Has(key) && asked(node)
	}
	switch missing := t.Missing(rule); {
	case len(values) == 0:
		return LabelFault{NoKey, key, missing, hint(key, missing)}
	case rule.EvenAcross != "" && len(found(rule.EvenAcross)) == 0:
		return LabelFault{NoSecondKey, rule.EvenAcross, nil, hint(rule.EvenAcross, nil)}
	case rule.Discovered() && len(values) == 1 && key != v1.LabelHostname && slices.ContainsFunc(t.nodes, lacksKey):
		fix := fmt.Sprintf("list that value and %q", apis.OtherValues)
		if len(nodelabel.SpotValues(key)) > 0 {
			fix = useCapacityType
		}
		return LabelFault{OneValue, key, values, fix}
	case len(missing) > 0 && admitsNone:
		return LabelFault{NoValue, key, missing, "no node matches the nodeSelector " + rule.NodeSelector.String()}
	case len(missing) > 0:
		return LabelFault{NoValue, key, missing, hint(key, missing)}
	}
	return LabelFault{}
}

func valuesOf(nodes []*v1.Node, key string) []string {
	return slices.Sorted(maps.Keys(NewTopology(nodes).Values(key)))
}

const (
	maxHinted       = 5
	useCapacityType = "the key " + apis.LabelCapacityType + " is spot or on-demand on any cloud"
)

// hintAt names the labels of nodes that a rule may have meant by a key and some values which they lack.
func hintAt(nodes []*v1.Node, key string, missing []string) string {
	isMeant := func(value string) bool {
		return value != "true" && slices.ContainsFunc(missing, func(wanted string) bool { return fold(wanted) == fold(value) })
	}
	aboutSpot := len(nodelabel.SpotValues(key)) > 0 || isMeant(apis.CapacitySpot) || isMeant(apis.CapacityOnDemand)
	own := valuesOf(nodes, key)
	keys, meant := sets.New[string](), sets.New[string]()
	for _, node := range nodes {
		for other, value := range node.Labels {
			if keys.Insert(other); isMeant(value) {
				meant.Insert(other)
			}
		}
	}
	var have []string
	if len(own) > 0 {
		have = append(have, key+"="+phrase.Some(own, maxHinted))
	}
	for _, other := range sets.List(keys.Delete(key)) {
		if len(have) < maxHinted && (meant.Has(other) || (aboutSpot && len(nodelabel.SpotValues(other)) > 0) || (len(own) == 0 && resembles(key, other))) {
			have = append(have, other+"="+phrase.Some(valuesOf(nodes, other), maxHinted))
		}
	}
	var hints []string
	if len(have) > 0 {
		hints = append(hints, "the nodes have "+strings.Join(have, " and "))
	}
	if aboutSpot && key != apis.LabelCapacityType {
		hints = append(hints, useCapacityType)
	}
	return strings.Join(hints, "; ")
}

// fold makes ON_DEMAND and on-demand the same.
func fold(text string) string {
	return strings.Map(func(r rune) rune {
		if r == '-' || r == '_' {
			return -1
		}
		return r
	}, strings.ToLower(text))
}

// resembles reports whether two keys have the same name, whatever their prefixes, but for one slip of the hand.
func resembles(a, b string) bool {
	a, b = fold(a[strings.LastIndex(a, "/")+1:]), fold(b[strings.LastIndex(b, "/")+1:])
	if min(len(a), len(b)) < 3 {
		return a == b
	}
	for a != "" && b != "" && a[0] == b[0] {
		a, b = a[1:], b[1:]
	}
	for a != "" && b != "" && a[len(a)-1] == b[len(b)-1] {
		a, b = a[:len(a)-1], b[:len(b)-1]
	}
	return max(len(a), len(b)) <= 1 || (len(a) == 2 && len(b) == 2 && a[0] == b[1] && a[1] == b[0])
}

// BlamesLabels reports whether the rule's fault says more of the group than its counts do. With any but NoKey a group
// still has its weights to reach.
func (t *Counts) BlamesLabels() bool {
	return t.LabelFault.Kind == NoKey || (t.LabelFault.Kind != 0 && t.OnTarget())
}
