package shortlist

import (
	"iter"
	"slices"
	"strconv"

	v1 "k8s.io/api/core/v1"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/berth-scheduler/berth/pkg/internal/upstream/nodetable"
)

const surveyKey fwk.StateKey = "berth.dev/survey"

// Survey is where plugins say in PreFilter what they read of a node. A cycle gets a shortlist only if every plugin
// that has a say has done so, or is known. Its methods do nothing on nil.
type Survey struct {
	table *nodetable.Table
	// relations is by plugin.
	relations map[string]Relation
	crowding  func(*v1.Node) int
}

// Relation says what a plugin's answer for a node depends on. It must be the same on any two nodes that are not in Nodes,
// agree in the TopologyKeys, the Traits and the Peers, and hold the same of the Images. For the hostname it is enough that both have one.
type Relation struct {
	TopologyKeys []string
	Traits       []Trait
	// Images has, for each image, the names that a node may list it by.
	Images iter.Seq[[]string]
	// Nodes hold the pods that the plugin counts.
	Nodes iter.Seq[*v1.Node]
	// Peers takes the place of Nodes for the one plugin that reads only how many such pods a node holds.
	Peers map[*v1.Node]int
	// Attracts is false if such a pod can only count against its node.
	Attracts bool
	// Wants tells by the TopologyKeys and the Traits the nodes that beat all others.
	Wants func(*v1.Node) bool
	// Singular tells the nodes whose refusal by the plugin says nothing of those that are like them.
	Singular func(fwk.NodeInfo) bool
}

// Trait is something that is read of a Node object. It is read again only when that has changed.
type Trait struct {
	// Name must differ between traits that can have different values.
	Name string
	// Of returns false for a node that the trait rules out.
	Of func(*v1.Node) (value string, fits bool)
}

// SurveyOf returns the cycle's survey, or nil.
func SurveyOf(state fwk.CycleState) *Survey {
	data, _ := state.Read(surveyKey)
	survey, _ := data.(*Survey)
	return survey
}

// Clone implements fwk.StateData.
func (s *Survey) Clone() fwk.StateData { return s }

// Follow hands over the table of the scheduler's snapshot.
func (s *Survey) Follow(table *nodetable.Table) {
	if s != nil {
		s.table = table
	}
}

// Relate declares what a plugin's answers depend on. Any part of the relation may be left out.
func (s *Survey) Relate(plugin string, relation Relation) {
	if s != nil {
		s.relations[plugin] = relation
	}
}

// BreakTies has the least crowded win among nodes of equal score. Crowding must go by the TopologyKeys of a relation.
func (s *Survey) BreakTies(crowding func(*v1.Node) int) {
	if s != nil {
		s.crowding = crowding
	}
}

func (s *Survey) attracts() bool {
	for _, r := range s.relations {
		if r.Attracts {
			return true
		}
	}
	return false
}

func (s *Survey) wants(node *v1.Node) bool {
	for _, r := range s.relations {
		if r.Wants != nil && !r.Wants(node) {
			return false
		}
	}
	return true
}

// traits returns those of all relations, each once. A topology key counts as one.
func (s *Survey) traits() []Trait {
	var all []Trait
	add := func(trait Trait) {
		if !slices.ContainsFunc(all, func(t Trait) bool { return t.Name == trait.Name }) {
			all = append(all, trait)
		}
	}
	for _, r := range s.relations {
		for _, key := range r.TopologyKeys {
			add(label(key))
		}
		for _, trait := range r.Traits {
			add(trait)
		}
	}
	return all
}

func label(key string) Trait {
	if key == v1.LabelHostname {
		return HasLabel(key)
	}
	return Trait{"label " + key, func(node *v1.Node) (string, bool) {
		value, has := node.Labels[key]
		if !has {
			return " ", true // No label has that value.
		}
		return value, true
	}}
}

// HasLabel tells the nodes that have a label, of whatever value, from the others.
func HasLabel(key string) Trait {
	return Trait{"has " + key, func(node *v1.Node) (string, bool) {
		_, has := node.Labels[key]
		return strconv.FormatBool(has), true
	}}
}
