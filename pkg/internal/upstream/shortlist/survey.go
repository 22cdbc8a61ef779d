package shortlist

import (
	"iter"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	fwk "k8s.io/kube-scheduler/framework"
)

const surveyKey fwk.StateKey = "berth.dev/survey"

// Survey is where plugins say in PreFilter what their answers depend on. A cycle gets a shortlist only if every plugin
// that has a say has done so, or is known. Its methods do nothing on nil.
type Survey struct {
	// facts is by plugin.
	facts map[string]string
	// relating holds the plugins whose answers depend on other nodes.
	relating  sets.Set[string]
	relations []Relation
	crowding  func(*v1.Node) int
}

// Relation says what a plugin's answer for a node depends on. It must be the same on any two nodes that are not in Nodes,
// and agree in the TopologyKeys. For the hostname it is enough that both have one.
type Relation struct {
	TopologyKeys []string
	// Nodes hold the pods that the plugin counts. It may be nil.
	Nodes iter.Seq[*v1.Node]
	// Attracts is false if such a pod can only count against its node.
	Attracts bool
	// Wants, unless it is nil, tells by the TopologyKeys the nodes that beat all others.
	Wants func(*v1.Node) bool
}

// SurveyOf returns the cycle's survey, or nil.
func SurveyOf(state fwk.CycleState) *Survey {
	data, _ := state.Read(surveyKey)
	survey, _ := data.(*Survey)
	return survey
}

// Clone implements fwk.StateData.
func (s *Survey) Clone() fwk.StateData { return s }

// Rely declares that a plugin's answer for a node depends only on that node, its pods and a fact.
func (s *Survey) Rely(plugin string, fact func() string) {
	if s != nil {
		s.facts[plugin] = fact()
	}
}

// Relate declares that a plugin's answer depends on other nodes.
func (s *Survey) Relate(plugin string, relation Relation) {
	if s != nil {
		s.relating.Insert(plugin)
		s.relations = append(s.relations, relation)
	}
}

// BreakTies has the least crowded win among nodes of equal score. Crowding must go by the TopologyKeys of a relation.
func (s *Survey) BreakTies(crowding func(*v1.Node) int) {
	if s != nil {
		s.crowding = crowding
	}
}

func (s *Survey) topologyKeys() []string {
	var keys []string
	for _, relation := range s.relations {
		keys = append(keys, relation.TopologyKeys...)
	}
	slices.Sort(keys)
	return slices.Compact(keys)
}

func (s *Survey) attracts() bool {
	return slices.ContainsFunc(s.relations, func(r Relation) bool { return r.Attracts })
}

func (s *Survey) wants(node *v1.Node) bool {
	return !slices.ContainsFunc(s.relations, func(r Relation) bool { return r.Wants != nil && !r.Wants(node) })
}
