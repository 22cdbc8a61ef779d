package spread

import (
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/berth-scheduler/berth/pkg/apis"
	"github.com/berth-scheduler/berth/pkg/internal/kube/nodelabel"
	"github.com/berth-scheduler/berth/pkg/internal/spread/split"
)

// Lists reports whether the rule has a share for a value.
func (r *Rule) Lists(value string) bool {
	return slices.ContainsFunc(r.Shares, func(share split.Share) bool { return share.Domain == value })
}

// Admits reports whether the rule's node selector lets pods onto the node.
func (r *Rule) Admits(node *v1.Node) bool {
	return r.NodeSelector.Matches(nodelabel.Set(node.Labels))
}

// ValueIn returns the value of the topology key among a node's or a cluster's labels. Where the rule lists
// apis.OtherValues, that stands for a value that is not listed, and for none.
func (r *Rule) ValueIn(set labels.Labels) (string, bool) {
	value, ok := set.Lookup(r.TopologyKey)
	if r.listsOthers && (!ok || !r.Lists(value)) {
		return apis.OtherValues, true
	}
	return value, ok
}

// ValueOf returns the node's value of the topology key, if it has one and the rule admits it.
func (r *Rule) ValueOf(node *v1.Node) (string, bool) {
	value, ok := r.ValueIn(nodelabel.Set(node.Labels))
	return value, ok && r.Admits(node)
}

// ZoneOf returns the node's value of the second key, or "".
func (r *Rule) ZoneOf(node *v1.Node) string {
	return nodelabel.Set(node.Labels).Get(r.EvenAcross)
}

// PlaceOf is ValueOf for both keys. Nodes of one place are alike to the rule.
func (r *Rule) PlaceOf(node *v1.Node) (string, bool) {
	value, ok := r.ValueOf(node)
	if r.EvenAcross != "" {
		value += placeSeparator + r.ZoneOf(node)
	}
	return value, ok
}

// placeSeparator is in no label's value.
const placeSeparator = "/"

// Keys returns every label that the rule reads of a node, as the rule names it.
func (r *Rule) Keys() []string {
	keys := []string{r.TopologyKey}
	if r.EvenAcross != "" {
		keys = append(keys, r.EvenAcross)
	}
	requirements, _ := r.NodeSelector.Requirements()
	for _, requirement := range requirements {
		keys = append(keys, requirement.Key())
	}
	return keys
}

// Requirements returns what a node of a domain meets, as the rule names it. A nodelabel.Dialect says that in the nodes' own labels.
func (r *Rule) Requirements(domain string) []v1.NodeSelectorRequirement {
	if domain != apis.OtherValues {
		return []v1.NodeSelectorRequirement{{Key: r.TopologyKey, Operator: v1.NodeSelectorOpIn, Values: []string{domain}}}
	}
	var listed []string
	for _, share := range r.Shares {
		if share.Domain != domain {
			listed = append(listed, share.Domain)
		}
	}
	if len(listed) == 0 {
		return nil
	}
	slices.Sort(listed)
	return []v1.NodeSelectorRequirement{{Key: r.TopologyKey, Operator: v1.NodeSelectorOpNotIn, Values: listed}}
}
