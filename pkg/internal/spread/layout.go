package spread

import (
	"slices"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-scheduler/berth/pkg/internal/spread/split"
)

// Topology indexes a set of nodes by the values of their labels, one label at a time as it is asked.
// It is not safe for concurrent use.
type Topology struct {
	nodes   []*v1.Node
	byName  map[string]*v1.Node
	byLabel map[string]map[string][]*v1.Node
	// missing holds the answers of Missing, by the rule's identity.
	missing map[string][]string
	// last is the latest layout of listed domains, and lastFor its workload. Replicas come in runs, and
	// each would otherwise work the sequence out again from its first slot.
	last    Layout
	lastFor string
}

// NewTopology returns the topology of the nodes.
func NewTopology(nodes []*v1.Node) *Topology {
	return &Topology{nodes: nodes, byLabel: map[string]map[string][]*v1.Node{}, missing: map[string][]string{}}
}

// Node returns the node of a name, or nil.
func (t *Topology) Node(name string) *v1.Node {
	if t.byName == nil {
		t.byName = make(map[string]*v1.Node, len(t.nodes))
		for _, node := range t.nodes {
			t.byName[node.Name] = node
		}
	}
	return t.byName[name]
}

// Values returns the nodes that have each value of a label.
func (t *Topology) Values(key string) map[string][]*v1.Node {
	values, ok := t.byLabel[key]
	if !ok {
		values = map[string][]*v1.Node{}
		for _, node := range t.nodes {
			if value, ok := node.Labels[key]; ok {
				values[value] = append(values[value], node)
			}
		}
		t.byLabel[key] = values
	}
	return values
}

// Missing returns the values that a rule lists and that none of the nodes it admits has.
func (t *Topology) Missing(rule *Rule) []string {
	missing, ok := t.missing[rule.Identity]
	if ok {
		return missing
	}
	for _, share := range rule.Shares {
		if !slices.ContainsFunc(t.Values(rule.TopologyKey)[share.Domain], rule.Admits) {
			missing = append(missing, share.Domain)
		}
	}
	t.missing[rule.Identity] = missing
	return missing
}

// Layout is a group's domains and their slots.
type Layout struct {
	*split.Sequence
	rule *Rule
}

// Layout returns the group's layout. If its domains are discovered, usable says which nodes its pods
// could use if they were empty.
func (g *Group) Layout(topology *Topology, usable func(*v1.Node) bool) Layout {
	if !g.Rule.Discovered() {
		if topology.lastFor != g.Workload.Name || topology.last.rule == nil || topology.last.rule.Identity != g.Rule.Identity {
			topology.lastFor, topology.last = g.Workload.Name, Layout{split.New(g.Workload.Name, g.Rule.Shares), g.Rule}
		}
		return topology.last
	}
	var shares []split.Share
	for value, nodes := range topology.Values(g.Rule.TopologyKey) {
		if slices.ContainsFunc(nodes, func(node *v1.Node) bool { return g.Rule.Admits(node) && usable(node) }) {
			shares = append(shares, split.Share{Domain: value, Weight: 1, Max: split.Unbounded})
		}
	}
	return Layout{split.New(g.Workload.Name, shares), g.Rule}
}

// DomainOf returns the index of the node's domain, or false if it is in none.
func (l Layout) DomainOf(node *v1.Node) (int, bool) {
	value, ok := l.rule.ValueOf(node)
	if !ok {
		return 0, false
	}
	return l.Index(value)
}

// Number returns the number for domain d's pod i, counted from 0. That is its slot, except that on
// discovered domains it is the pod's rank in its domain, so that a new domain renumbers nothing.
func (l Layout) Number(d, i int) Number {
	if l.rule.Discovered() {
		return Number(i + 1)
	}
	slot, _ := l.Slot(d, i)
	return Number(slot)
}
