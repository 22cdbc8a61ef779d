package spread

import (
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-scheduler/berth/pkg/apis"
	"github.com/berth-scheduler/berth/pkg/internal/kube/autoscaler"
	"github.com/berth-scheduler/berth/pkg/internal/kube/nodelabel"
	"github.com/berth-scheduler/berth/pkg/internal/spread/home"
)

// karpenterLabel is the one in which Karpenter says the capacity type.
const karpenterLabel = "karpenter.sh/capacity-type"

// Holds reports whether a node, which may be nil, is in a home.
func (r *Rule) Holds(h home.Home, node *v1.Node) bool {
	if node == nil {
		return false
	}
	set := nodelabel.Set(node.Labels)
	value, ok := r.ValueIn(set)
	return ok && h.Key == r.TopologyKey && value == h.Domain && (h.ZoneKey == "" || set.Get(h.ZoneKey) == h.Zone)
}

// Terms says a home and the rule's node selector in labels that nodes really have, since an autoscaler knows no others.
// A node must meet one of the terms, and the first is the one to ask for. There are several only where the home's nodes
// are labelled in several ways, as when Karpenter and managed node groups both supply spot nodes. They must not be changed.
func (g *Group) Terms(h home.Home, topology *Topology) []v1.NodeSelectorTerm {
	key := homeOfRule{g.Rule.Identity, h, g.Autoscalers}
	if _, known := topology.terms[key]; !known {
		topology.terms[key] = g.say(h, topology)
	}
	return topology.terms[key]
}

// homeOfRule is all that terms depend on, besides the nodes.
type homeOfRule struct {
	rule        string
	home        home.Home
	autoscalers autoscaler.Found
}

func (g *Group) say(h home.Home, topology *Topology) []v1.NodeSelectorTerm {
	all := g.Rule.Requirements(h.Domain)
	if h.ZoneKey != "" {
		all = append(all, v1.NodeSelectorRequirement{Key: h.ZoneKey, Operator: v1.NodeSelectorOpIn, Values: []string{h.Zone}})
	}
	slices.SortFunc(all, func(a, b v1.NodeSelectorRequirement) int { return strings.Compare(a.Key, b.Key) })
	all = append(all, home.RequirementsOf(g.Rule.NodeSelector)...)
	if !slices.Contains(g.Rule.Keys(), apis.LabelCapacityType) {
		return []v1.NodeSelectorTerm{{MatchExpressions: all}}
	}
	terms := nodelabel.DialectOf(g.speakers(topology)).Terms(all...)
	if g.Autoscalers.Karpenter || len(terms) < 2 || len(topology.Values(karpenterLabel)) > 0 {
		return terms
	}
	return slices.DeleteFunc(terms, func(term v1.NodeSelectorTerm) bool {
		return slices.ContainsFunc(term.MatchExpressions, func(r v1.NodeSelectorRequirement) bool {
			return r.Key == karpenterLabel && r.Operator == v1.NodeSelectorOpIn
		})
	})
}

// speakers returns the nodes whose labels must be told apart. Under Karpenter alone a provider's own label is left out
// unless a spot node needs it: Karpenter buys no such node, and ignores a pod that names a label which it restricts.
func (g *Group) speakers(topology *Topology) []*v1.Node {
	alone := g.Autoscalers.Karpenter && !g.Autoscalers.ClusterAutoscaler
	var nodes []*v1.Node
	if alone {
		nodes = append(nodes, &v1.Node{}) // With none, every provider's label would be needed.
	}
	for _, alike := range topology.group(question{test: "accent"}, topology.nodes, func(node *v1.Node) (string, bool) { return nodelabel.Accent(node), true }) {
		node := alike[0]
		_, labelled := node.Labels[apis.LabelCapacityType]
		if !alone || labelled || (node.Labels[karpenterLabel] == "" && nodelabel.Set(node.Labels).Get(apis.LabelCapacityType) == apis.CapacitySpot) {
			nodes = append(nodes, node)
		}
	}
	return nodes
}
