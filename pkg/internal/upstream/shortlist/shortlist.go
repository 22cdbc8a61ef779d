// Package shortlist spares a cycle the nodes that cannot win.
//
// Upstream filters and scores a sample of some hundred nodes for every pod. But each plugin reads little of a node, and
// nodes that agree in all of it differ only in their room. So they are put into classes by what is read, and ranked by room
// from a compact array, and only the best node of each class is judged. That chooses which nodes are judged, and nothing
// more: those go through every plugin.
package shortlist

import (
	"context"
	"math/rand/v2"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/util/workqueue"
	fwk "k8s.io/kube-scheduler/framework"
	schedconfig "k8s.io/kubernetes/pkg/scheduler/apis/config"
	"k8s.io/kubernetes/pkg/scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/metrics"
	"k8s.io/utils/ptr"
)

const (
	// fewNodes is the size up to which a cluster is searched as upstream does.
	fewNodes = 50
	// leastSample is how many nodes upstream scores at least, if there are so many.
	leastSample = 100
	// usualPlugins is about how many declare a relation.
	usualPlugins = 24
)

// Shortlister serves one scheduler. Only the goroutine that runs scheduling cycles may use it.
type Shortlister struct {
	configs  []schedconfig.KubeSchedulerProfile
	profiles map[string]*profile
	// nodes is nil until the first shortlist, and size is how many the last cycle saw.
	nodes *nodes
	size  int
	// recent holds the nodes that the last cycles found, the latest first.
	recent []string

	// These are by row, and each cycle fills them anew. Related are the nodes that hold a pod which some plugin counts, and the recent ones.
	// They have their number of peers if that is all that sets them apart, or else unique.
	partition partition
	related   []int32
	scores    []int32
	// others holds the related rows that are wanted and have room.
	others []int
}

// New returns a shortlister for a scheduler's profiles.
func New(configs []schedconfig.KubeSchedulerProfile) *Shortlister {
	return &Shortlister{configs: configs, profiles: map[string]*profile{}}
}

// Record notes the node that a cycle has found. Upstream's sample moves on from pod to pod, which scatters
// even the pods that no plugin spreads, such as those of Jobs.
func (s *Shortlister) Record(node string) {
	s.recent = slices.Insert(s.recent, 0, node)
	s.recent = s.recent[:min(len(s.recent), lap(s.size, sampleSize(s.size))-1)]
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
	if s.shortlister.size = len(nodes); err != nil || len(nodes) <= fewNodes || len(s.Extenders()) > 0 {
		return s.Framework.RunPreFilterPlugins(ctx, state, pod)
	}
	survey := &Survey{relations: make(map[string]Relation, usualPlugins), crowding: func(*v1.Node) int { return 0 }}
	state.Write(surveyKey, survey)
	result, status, narrowers := s.Framework.RunPreFilterPlugins(ctx, state, pod)
	state.Delete(surveyKey)
	// A plugin that narrows has named the few nodes that there are to choose from.
	if !status.IsSuccess() || len(narrowers) > 0 {
		return result, status, narrowers
	}
	c := &cycle{
		Framework: s.Framework, Shortlister: s.shortlister, profile: s.shortlister.profileOf(s.Framework),
		state: state, pod: pod, survey: survey, sample: sampleSize(len(nodes)), list: list{refused: map[fwk.NodeInfo]*fwk.Status{}},
	}
	c.choose(ctx, nodes)
	s.list = c.list
	if !s.Shortlisted() {
		return result, status, narrowers
	}
	state.Write(sampleKey, sampleState(min(s.list.standsFor, c.sample)))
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

// Parallelizer starts no goroutines to go over a shortlist.
func (s *Search) Parallelizer() fwk.Parallelizer {
	if s.Shortlisted() {
		return InTurn{}
	}
	return s.Framework.Parallelizer()
}

// InTurn is a parallelizer for work that takes less time than goroutines take to start.
type InTurn struct{}

// Until implements fwk.Parallelizer.
func (InTurn) Until(_ context.Context, pieces int, work workqueue.DoWorkPieceFunc, _ string) {
	for i := range pieces {
		work(i)
	}
}

// RunFilterPluginsWithNominatedPods filters no node twice. While many pods preempt, a shortlist judges most nodes in vain.
func (s *Search) RunFilterPluginsWithNominatedPods(ctx context.Context, state fwk.CycleState, pod *v1.Pod, node fwk.NodeInfo) *fwk.Status {
	if slices.Contains(s.list.nodes, node) {
		return nil
	}
	if status := s.list.refused[node]; status != nil {
		return status
	}
	return s.Framework.RunFilterPluginsWithNominatedPods(ctx, state, pod, node)
}

const sampleKey fwk.StateKey = "berth.dev/sample"

type sampleState int

func (s sampleState) Clone() fwk.StateData { return s }

// SampleSize returns how many nodes a PreScore's candidates stand for. Spreading weighs a peer on the same host by that.
func SampleSize(state fwk.CycleState, candidates []fwk.NodeInfo) int {
	data, _ := state.Read(sampleKey)
	size, _ := data.(sampleState)
	return max(int(size), len(candidates))
}

// RunScorePlugins settles a shortlist's ties, by crowding and then by lot. It changes no score. Upstream would take
// the first that a set of names yields, and a small set mostly yields the same one first, which would favour its zone.
func (s *Search) RunScorePlugins(ctx context.Context, state fwk.CycleState, pod *v1.Pod, nodes []fwk.NodeInfo) (_ []fwk.NodePluginScores, status *fwk.Status) {
	if !s.Shortlisted() {
		return s.Framework.RunScorePlugins(ctx, state, pod, nodes)
	}
	began, scores := time.Now(), make([]fwk.NodePluginScores, len(nodes))
	defer func() {
		metrics.FrameworkExtensionPointDuration.WithLabelValues(metrics.Score, status.Code().String(), s.ProfileName()).Observe(metrics.SinceInSeconds(began))
	}()
	for i, node := range nodes { // Upstream would start a goroutine for each.
		const lots = 1000
		scores[i] = fwk.NodePluginScores{Name: node.Node().Name, Randomizer: rand.IntN(lots) - lots*s.survey.crowding(node.Node())}
		if scores[i].RawScores, status = s.RunRawScorePlugins(ctx, state, pod, node); !status.IsSuccess() {
			return nil, status
		}
	}
	return scores, s.NormalizeScores(ctx, state, pod, scores)
}

// sampleSize is how many feasible nodes upstream scores by default.
func sampleSize(nodes int) int {
	return max(leastSample, nodes*max(50-nodes/125, 5)/100)
}

func (s *Shortlister) profileOf(f framework.Framework) *profile {
	name := f.ProfileName()
	if s.profiles[name] == nil {
		i := slices.IndexFunc(s.configs, func(config schedconfig.KubeSchedulerProfile) bool { return config.SchedulerName == name })
		s.profiles[name] = newProfile(f.ListPlugins(), s.configs[i].PluginConfig)
	}
	return s.profiles[name]
}
