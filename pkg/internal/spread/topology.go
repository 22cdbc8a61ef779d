package spread

import (
	"maps"
	"slices"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-scheduler/berth/pkg/internal/kube/nodelabel"
)

// Topology indexes a set of nodes by the values of their labels, one label at a time as it is asked.
// It is not safe for concurrent use.
type Topology struct {
	nodes  []*v1.Node
	byName map[string]*v1.Node
	// groupings holds the answers of Values, Domains, Zones and Where.
	groupings map[question]*grouping
	// missing holds the answers of Missing, and faults those of LabelFault, by the rule's identity.
	missing map[string][]string
	faults  map[string]LabelFault
	// terms holds the answers of Group.Terms.
	terms map[homeOfRule][]v1.NodeSelectorTerm
	// last is the latest layout, and lastFor its workload. Replicas come in runs, and
	// each would otherwise work the sequence out again from its first slot.
	last    Layout
	lastFor string
}

// question names a grouping. It has a label, a rule's identity or a test, and for one domain's zones also the rest.
type question struct{ label, rule, test, domain, zoneLabel string }

// grouping is nodes by a value, which some may lack.
type grouping struct {
	valueOf func(*v1.Node) (string, bool)
	nodes   map[string][]*v1.Node
}

func (g *grouping) add(node *v1.Node) {
	if value, ok := g.valueOf(node); ok {
		g.nodes[value] = append(g.nodes[value], node)
	}
}

func (g *grouping) remove(node *v1.Node) {
	if value, ok := g.valueOf(node); ok {
		if g.nodes[value] = without(g.nodes[value], node); len(g.nodes[value]) == 0 {
			delete(g.nodes, value)
		}
	}
}

func without(nodes []*v1.Node, gone *v1.Node) []*v1.Node {
	if i := slices.Index(nodes, gone); i >= 0 {
		return slices.Delete(nodes, i, i+1)
	}
	return nodes
}

// NewTopology returns the topology of the nodes. Update would change the slice.
func NewTopology(nodes []*v1.Node) *Topology {
	return &Topology{
		nodes: nodes, groupings: map[question]*grouping{},
		missing: map[string][]string{}, faults: map[string]LabelFault{}, terms: map[homeOfRule][]v1.NodeSelectorTerm{},
	}
}

// Update replaces the very node that the topology has with another. Either may be nil. It changes the answers given before.
func (t *Topology) Update(before, after *v1.Node) {
	if before != nil {
		t.nodes = without(t.nodes, before)
		delete(t.byName, before.Name)
		for _, g := range t.groupings {
			g.remove(before)
		}
	}
	if after != nil {
		t.nodes = append(t.nodes, after)
		if t.byName != nil {
			t.byName[after.Name] = after
		}
		for _, g := range t.groupings {
			g.add(after)
		}
	}
	t.forgetAnswers()
}

// ForgetRules drops what was worked out for single rules, which may be gone.
func (t *Topology) ForgetRules() {
	maps.DeleteFunc(t.groupings, func(q question, _ *grouping) bool { return q.rule != "" })
	t.forgetAnswers()
}

// forgetAnswers drops those that are not kept up to date.
func (t *Topology) forgetAnswers() {
	clear(t.missing)
	clear(t.faults)
	clear(t.terms)
}

// clone returns a topology that shares nothing which changes. It takes far less than to read the nodes' labels again.
func (t *Topology) clone() *Topology {
	copied := NewTopology(slices.Clone(t.nodes))
	copied.byName = maps.Clone(t.byName)
	for q, g := range t.groupings {
		nodes := make(map[string][]*v1.Node, len(g.nodes))
		for value, alike := range g.nodes {
			nodes[value] = slices.Clone(alike)
		}
		copied.groupings[q] = &grouping{g.valueOf, nodes}
	}
	return copied
}

// group answers a question, the first time from the nodes that can have a value.
func (t *Topology) group(q question, from []*v1.Node, valueOf func(*v1.Node) (string, bool)) map[string][]*v1.Node {
	g := t.groupings[q]
	if g == nil {
		g = &grouping{valueOf, map[string][]*v1.Node{}}
		for _, node := range from {
			g.add(node)
		}
		t.groupings[q] = g
	}
	return g.nodes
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
	return t.group(question{label: key}, t.nodes, func(node *v1.Node) (string, bool) { return nodelabel.Set(node.Labels).Lookup(key) })
}

// Where returns the nodes that pass a test, which must be the same under the same name.
func (t *Topology) Where(name string, test func(*v1.Node) bool) []*v1.Node {
	return t.group(question{test: name}, t.nodes, func(node *v1.Node) (string, bool) { return "", test(node) })[""]
}

// Domains is Values for a rule's topology key, as Rule.ValueIn reads it.
func (t *Topology) Domains(rule *Rule) map[string][]*v1.Node {
	return t.group(domainsOf(rule), t.nodes, func(node *v1.Node) (string, bool) { return rule.ValueIn(nodelabel.Set(node.Labels)) })
}

// domainsOf is shared by all rules of a key, except those that list apis.OtherValues.
func domainsOf(rule *Rule) question {
	if rule.listsOthers {
		return question{rule: rule.Identity}
	}
	return question{label: rule.TopologyKey}
}

// Zones returns the nodes of one of a rule's domains by their value of its second key. An empty value counts as none.
func (t *Topology) Zones(rule *Rule, domain string) map[string][]*v1.Node {
	q := domainsOf(rule)
	q.domain, q.zoneLabel = domain, rule.EvenAcross
	return t.group(q, t.Domains(rule)[domain], func(node *v1.Node) (string, bool) {
		value, ok := rule.ValueIn(nodelabel.Set(node.Labels))
		zone := rule.ZoneOf(node)
		return zone, ok && value == domain && zone != ""
	})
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
