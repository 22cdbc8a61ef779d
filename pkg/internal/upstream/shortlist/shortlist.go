// Package shortlist spares a cycle the nodes that cannot win.
//
// Upstream filters and scores a sample of some hundred nodes for every pod. Most plugins give the next replica the same
// answer for a node that has not changed, and the rest give the same answer for all nodes of a zone that hold none of
// its peers. So those answers are remembered, and only the best node of each such class is judged. A remembered
// answer chooses which nodes are judged, and nothing more: those go through every plugin afresh.
package shortlist

import (
	"context"
	"math/rand/v2"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	schedconfig "k8s.io/kubernetes/pkg/scheduler/apis/config"
	"k8s.io/kubernetes/pkg/scheduler/framework"
	"k8s.io/utils/lru"
	"k8s.io/utils/ptr"
)

const (
	// keptShapes is for how many shapes of pod answers are remembered, at 16 bytes a node.
	keptShapes = 64
	// smallCluster is the size up to which upstream scores every node, as is then done here.
	smallCluster = 100
)

// Shortlister serves one scheduler. Only the goroutine that runs scheduling cycles may use it.
type Shortlister struct {
	// nodes is the snapshot's list as the memos know it, and places is where each node is in it.
	nodes    []fwk.NodeInfo
	places   map[string]int
	memos    *lru.Cache
	profiles map[string]profile
	// recent holds the nodes that the last cycles found, the latest first.
	recent []string
	// These are reused from cycle to cycle.
	related []bool
	unasked []int
}

type profile struct {
	plugins *schedconfig.Plugins
	weights map[string]int32
}

// New returns a shortlister that remembers nothing yet.
func New() *Shortlister {
	return &Shortlister{memos: lru.New(keptShapes), profiles: map[string]profile{}}
}

// Record notes the node that a cycle has found. Upstream's sample moves on from pod to pod, which scatters
// even the pods that no plugin spreads, such as those of Jobs.
func (s *Shortlister) Record(node string) {
	s.recent = slices.Insert(s.recent, 0, node)
	s.recent = s.recent[:min(len(s.recent), lap(len(s.nodes), sampleSize(len(s.nodes)))-1)]
}

// lap is after how many cycles upstream's sample has come round to a node again.
func lap(feasible, sample int) int {
	return max(1, (feasible+sample-1)/sample)
}

// Search is a profile as upstream's search for one pod's node sees it: after PreFilter only the shortlist is left.
type Search struct {
	framework.Framework
	shortlister *Shortlister
	list        list
	survey      *Survey
}

// Search returns the profile to search with in one cycle.
func (s *Shortlister) Search(f framework.Framework) *Search {
	return &Search{Framework: f, shortlister: s}
}

// Shortlisted reports whether the search had a shortlist.
func (s *Search) Shortlisted() bool { return len(s.list.nodes) > 0 }

// RunPreFilterPlugins leaves the result as it is when there is no shortlist.
func (s *Search) RunPreFilterPlugins(ctx context.Context, state fwk.CycleState, pod *v1.Pod) (*fwk.PreFilterResult, *fwk.Status, sets.Set[string]) {
	nodes, err := s.SnapshotSharedLister().NodeInfos().List()
	if err != nil || len(nodes) <= smallCluster || len(s.Extenders()) > 0 {
		return s.Framework.RunPreFilterPlugins(ctx, state, pod)
	}
	survey := &Survey{facts: map[string]string{}, relating: sets.New[string](), crowding: func(*v1.Node) int { return 0 }}
	state.Write(surveyKey, survey)
	result, status, narrowers := s.Framework.RunPreFilterPlugins(ctx, state, pod)
	state.Delete(surveyKey)
	// A plugin that relates may narrow to what it wants. Any other has named the few nodes that there are to choose from.
	if !status.IsSuccess() || narrowers.Difference(survey.relating).Len() > 0 {
		return result, status, narrowers
	}
	if s.list, err = s.shortlister.choose(ctx, &cycle{Framework: s.Framework, state: state, pod: pod, survey: survey, nodes: nodes}); err != nil {
		klog.FromContext(ctx).V(4).Info("Searching without a shortlist", "err", err) // The search will meet the error too.
	}
	if !s.Shortlisted() {
		return result, status, narrowers
	}
	s.survey, result = survey, &fwk.PreFilterResult{NodeNames: make(sets.Set[string], len(s.list.nodes))}
	for _, node := range s.list.nodes {
		result.NodeNames.Insert(node.Node().Name)
	}
	return result, nil, narrowers
}

// PercentageOfNodesToScore has all of a shortlist scored.
func (s *Search) PercentageOfNodesToScore() *int32 {
	if s.Shortlisted() {
		return ptr.To[int32](100)
	}
	return s.Framework.PercentageOfNodesToScore()
}

// RunFilterPluginsWithNominatedPods does not filter a shortlisted node twice.
func (s *Search) RunFilterPluginsWithNominatedPods(ctx context.Context, state fwk.CycleState, pod *v1.Pod, node fwk.NodeInfo) *fwk.Status {
	if slices.Contains(s.list.nodes, node) {
		return nil
	}
	return s.Framework.RunFilterPluginsWithNominatedPods(ctx, state, pod, node)
}

// RunPreScorePlugins repeats a shortlist to the length of the sample that it stands for. Spreading weighs a
// peer on the same host by the number of candidates.
func (s *Search) RunPreScorePlugins(ctx context.Context, state fwk.CycleState, pod *v1.Pod, nodes []fwk.NodeInfo) *fwk.Status {
	if size := min(s.list.standsFor, sampleSize(len(s.shortlister.nodes))); size > len(nodes) {
		nodes = slices.Repeat(nodes, 1+size/len(nodes))[:size]
	}
	return s.Framework.RunPreScorePlugins(ctx, state, pod, nodes)
}

// RunScorePlugins settles a shortlist's ties, by crowding and then by lot. It changes no score. Upstream would take
// the first that a set of names yields, and a small set mostly yields the same one first, which would favour its zone.
func (s *Search) RunScorePlugins(ctx context.Context, state fwk.CycleState, pod *v1.Pod, nodes []fwk.NodeInfo) ([]fwk.NodePluginScores, *fwk.Status) {
	scores, status := s.Framework.RunScorePlugins(ctx, state, pod, nodes)
	if s.Shortlisted() {
		const lots = 1000
		for i := range scores {
			scores[i].Randomizer = rand.IntN(lots) - lots*s.survey.crowding(nodes[i].Node())
		}
	}
	return scores, status
}

// sampleSize is how many feasible nodes upstream scores by default.
func sampleSize(nodes int) int {
	return max(smallCluster, nodes*max(50-nodes/125, 5)/100)
}

func (s *Shortlister) choose(ctx context.Context, c *cycle) (list, error) {
	profile := s.profileOf(c.Framework)
	if !c.survey.covers(profile.plugins, c.state.GetSkipFilterPlugins()) {
		return list{}, nil
	}
	s.follow(c.nodes)
	clear(s.related)
	for _, relation := range c.survey.relations {
		if relation.Nodes != nil {
			for node := range relation.Nodes {
				s.related[s.places[node.Name]] = true
			}
		}
	}
	for _, name := range s.recent {
		place, exists := s.places[name]
		if exists {
			s.related[place] = true
		} else {
			place = -1
		}
		c.recent = append(c.recent, place)
	}
	c.memo, c.weights, c.related, c.sample = s.memoOf(shapeOf(c.pod, c.survey)), profile.weights, s.related, sampleSize(len(c.nodes))
	s.unasked = c.memo.dropOutdated(c.nodes, rand.IntN(len(c.nodes)), s.unasked[:0])
	return c.choose(ctx, s.unasked)
}

// follow forgets all when a node has come or gone: ImageLocality divides by their number.
func (s *Shortlister) follow(nodes []fwk.NodeInfo) {
	if len(nodes) == len(s.nodes) && &nodes[0] == &s.nodes[0] { // Upstream makes a new list for any such change.
		return
	}
	s.nodes, s.places, s.related = nodes, make(map[string]int, len(nodes)), make([]bool, len(nodes))
	for i, node := range nodes {
		s.places[node.Node().Name] = i
	}
	s.memos.Clear()
}

func (s *Shortlister) memoOf(shape string) *memo {
	cached, _ := s.memos.Get(shape)
	// Classes whose nodes are gone are never removed, so a memo with too many starts again.
	m, ok := cached.(*memo)
	if !ok || len(m.classes) > 2*len(s.nodes) {
		m = &memo{answers: make([]answer, len(s.nodes)), classes: map[string]int32{}}
		s.memos.Add(shape, m)
	}
	return m
}

func (s *Shortlister) profileOf(f framework.Framework) profile {
	p, known := s.profiles[f.ProfileName()]
	if !known {
		p = profile{f.ListPlugins(), map[string]int32{}}
		for _, plugin := range p.plugins.Score.Enabled {
			p.weights[plugin.Name] = plugin.Weight
		}
		s.profiles[f.ProfileName()] = p
	}
	return p
}
