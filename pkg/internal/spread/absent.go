package spread

import (
	"slices"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-scheduler/berth/pkg/internal/kube/nodelabel"
)

// AbsentKey is a key of a rule that none of its nodes has, as when it is misspelt. It is empty if there is none.
type AbsentKey string

// Message says what is wrong and what to do.
func (k AbsentKey) Message() string {
	return "no eligible node has the label " + string(k) + "; correct the key, or label the nodes"
}

// AbsentKey returns the first of a rule's keys that is on none of the nodes it admits. While it admits none, all nodes
// are asked. With no nodes at all nothing can be said of a key.
func (t *Topology) AbsentKey(rule *Rule) AbsentKey {
	absent, known := t.absent[rule.Identity]
	if known || len(t.nodes) == 0 {
		return absent
	}
	admitsAny := slices.ContainsFunc(t.nodes, rule.Admits)
	for _, key := range []string{rule.EvenAcross, rule.TopologyKey} {
		has := func(node *v1.Node) bool {
			return nodelabel.Set(node.Labels).Has(key) && (!admitsAny || rule.Admits(node))
		}
		if key != "" && !slices.ContainsFunc(t.nodes, has) {
			absent = AbsentKey(key)
		}
	}
	t.absent[rule.Identity] = absent
	return absent
}

// BlamesKey reports whether an absent key says more of the group than its counts do. Without its second key a
// group still has its weights to reach.
func (t *Counts) BlamesKey() bool {
	return t.AbsentKey != "" && (string(t.AbsentKey) == t.Rule.TopologyKey || t.OnTarget())
}
