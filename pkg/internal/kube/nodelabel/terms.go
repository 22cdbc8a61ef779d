package nodelabel

import (
	"slices"
	"strconv"
	"strings"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-scheduler/berth/pkg/apis"
)

// Dialect is the labels in which one cluster says the capacity type. An autoscaler and upstream's plugins know no others.
type Dialect struct {
	spot []spotLabel
	// believed is true if some node really has the label.
	believed bool
}

// DialectOf returns the fewest labels that tell these nodes apart, and the spot nodes that their providers may add.
// Karpenter's is always the first, because it may have made no node yet. With no nodes, any provider may add one.
func DialectOf(nodes []*v1.Node) Dialect {
	d := Dialect{believed: slices.ContainsFunc(nodes, func(node *v1.Node) bool {
		_, labelled := node.Labels[apis.LabelCapacityType]
		return labelled
	})}
	for _, l := range spotLabels {
		needs := func(node *v1.Node) bool {
			if l.provider != "" {
				return hasPrefix(node.Labels, l.provider)
			}
			return l.marks(node.Labels) && !slices.ContainsFunc(d.spot, func(chosen spotLabel) bool { return chosen.marks(node.Labels) })
		}
		if l.provider == karpenter || (l.provider != "" && len(nodes) == 0) || slices.ContainsFunc(nodes, needs) {
			d.spot = append(d.spot, l)
		}
	}
	return d
}

// Accent is all that DialectOf reads of a node, so one node of each accent does for all.
func Accent(node *v1.Node) string {
	var accent strings.Builder
	_, labelled := node.Labels[apis.LabelCapacityType]
	accent.WriteString(strconv.FormatBool(labelled))
	for _, l := range spotLabels {
		accent.WriteString("," + node.Labels[l.key] + "," + strconv.FormatBool(l.provider != "" && hasPrefix(node.Labels, l.provider)))
	}
	return accent.String()
}

func hasPrefix(labels map[string]string, prefix string) bool {
	for key := range labels {
		if strings.HasPrefix(key, prefix) {
			return true
		}
	}
	return false
}

// Terms says requirements, which must all hold, in labels that nodes really have. A node must meet one of the terms,
// so with none no node will do. Unlike in a pod's spec, an empty term is met by every node.
func (d Dialect) Terms(requirements ...v1.NodeSelectorRequirement) []v1.NodeSelectorTerm {
	var others []v1.NodeSelectorRequirement
	spot, onDemand := true, true
	for _, r := range requirements {
		if r.Key == apis.LabelCapacityType {
			spot, onDemand = spot && allows(r, apis.CapacitySpot), onDemand && allows(r, apis.CapacityOnDemand)
		} else {
			others = append(others, r)
		}
	}
	if len(others) == len(requirements) {
		return []v1.NodeSelectorTerm{{MatchExpressions: others}}
	}
	var terms []v1.NodeSelectorTerm
	if d.believed {
		others = append(others, v1.NodeSelectorRequirement{Key: apis.LabelCapacityType, Operator: v1.NodeSelectorOpDoesNotExist})
	}
	add := func(more ...v1.NodeSelectorRequirement) {
		terms = append(terms, v1.NodeSelectorTerm{MatchExpressions: slices.Concat(others, more)})
	}
	switch {
	case spot && onDemand:
		add()
	case spot:
		for _, r := range d.requirements(v1.NodeSelectorOpIn) {
			add(r)
		}
	case onDemand:
		add(d.requirements(v1.NodeSelectorOpNotIn)...)
	}
	if d.believed {
		labelled := v1.NodeSelectorRequirement{Key: apis.LabelCapacityType, Operator: v1.NodeSelectorOpExists}
		terms = append(terms, v1.NodeSelectorTerm{MatchExpressions: append(slices.Clone(requirements), labelled)})
	}
	return terms
}

func (d Dialect) requirements(operator v1.NodeSelectorOperator) []v1.NodeSelectorRequirement {
	var all []v1.NodeSelectorRequirement
	for _, l := range d.spot {
		all = append(all, v1.NodeSelectorRequirement{Key: l.key, Operator: operator, Values: slices.Clone(l.values)})
	}
	return all
}

func allows(r v1.NodeSelectorRequirement, value string) bool {
	switch r.Operator {
	case v1.NodeSelectorOpIn:
		return slices.Contains(r.Values, value)
	case v1.NodeSelectorOpNotIn:
		return !slices.Contains(r.Values, value)
	}
	return r.Operator == v1.NodeSelectorOpExists
}
