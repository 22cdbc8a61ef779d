package spread

import (
	"slices"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-scheduler/berth/pkg/internal/kube/nodelabel"
)

// Topology indexes a set of nodes by the values of their labels, one label at a time as it is asked.
// It is not safe for concurrent use.
type Topology struct {
	nodes   []*v1.Node
	byName  map[string]*v1.Node
	byLabel map[string]map[string][]*v1.Node
	// byRule holds the answers of Domains for the rules that list apis.OtherValues, by their identity.
	byRule map[string]map[string][]*v1.Node
	// byPair holds the answers of Zones, by the two labels. Such a rule's identity stands in for its first.
	byPair map[[2]string]map[string]map[string][]*v1.Node
	// missing holds the answers of Missing, and faults those of LabelFault, by the rule's identity.
	missing  map[string][]string
	faults   map[string]LabelFault
	extremes map[v1.ResourceName]extremes
	// last is the latest layout, and lastFor its workload. Replicas come in runs, and
	// each would otherwise work the sequence out again from its first slot.
	last    Layout
	lastFor string
}

// NewTopology returns the topology of the nodes.
func NewTopology(nodes []*v1.Node) *Topology {
	return &Topology{
		nodes: nodes, byLabel: map[string]map[string][]*v1.Node{}, byRule: map[string]map[string][]*v1.Node{},
		byPair: map[[2]string]map[string]map[string][]*v1.Node{}, missing: map[string][]string{}, faults: map[string]LabelFault{}, extremes: map[v1.ResourceName]extremes{},
	}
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
			if value, ok := nodelabel.Set(node.Labels).Lookup(key); ok {
				values[value] = append(values[value], node)
			}
		}
		t.byLabel[key] = values
	}
	return values
}

// Domains is Values for a rule's topology key, as Rule.ValueIn reads it.
func (t *Topology) Domains(rule *Rule) map[string][]*v1.Node {
	if !rule.listsOthers {
		return t.Values(rule.TopologyKey)
	}
	domains, ok := t.byRule[rule.Identity]
	if !ok {
		domains = map[string][]*v1.Node{}
		for _, node := range t.nodes {
			value, _ := rule.ValueIn(nodelabel.Set(node.Labels))
			domains[value] = append(domains[value], node)
		}
		t.byRule[rule.Identity] = domains
	}
	return domains
}

// Zones returns the nodes of one of a rule's domains by their value of its second key. An empty value counts as none.
func (t *Topology) Zones(rule *Rule, domain string) map[string][]*v1.Node {
	pair := [2]string{rule.TopologyKey, rule.EvenAcross}
	if rule.listsOthers {
		pair[0] = rule.Identity
	}
	if t.byPair[pair] == nil {
		t.byPair[pair] = map[string]map[string][]*v1.Node{}
	}
	zones, ok := t.byPair[pair][domain]
	if !ok {
		zones = NewTopology(t.Domains(rule)[domain]).Values(rule.EvenAcross)
		delete(zones, "")
		t.byPair[pair][domain] = zones
	}
	return zones
}

// Missing returns the values that a rule lists and that none of the nodes it admits has.
func (t *Topology) Missing(rule *Rule) []string {
	missing, ok := t.missing[rule.Identity]
	if ok {
		return missing
	}
	for _, share := range rule.Shares {
		if !slices.ContainsFunc(t.Domains(rule)[share.Domain], rule.Admits) {
			missing = append(missing, share.Domain)
		}
	}
	t.missing[rule.Identity] = missing
	return missing
}
