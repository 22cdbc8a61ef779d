// Package defaultspread gives pods that have no topology spread constraints the scores that upstream's
// default constraints give them, at a fraction of the cost.
//
// Upstream's PodTopologySpread counts a workload's pods anew in every cycle, and cannot be handed the
// counts. Even shown nothing but those pods, it takes time in the square of a workload's size. So this plugin
// keeps counts and applies upstream's formula to them, and its test holds the two to the same scores.
package defaultspread

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"sync"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/utils/ptr"

	"github.com/berth-scheduler/berth/pkg/internal/upstream"
	"github.com/berth-scheduler/berth/pkg/internal/upstream/narrow"
	"github.com/berth-scheduler/berth/pkg/internal/upstream/shortlist"
)

// Name is the plugin's name in a configuration.
const Name = "DefaultSpread"

const (
	peersKey fwk.StateKey = "PreFilter" + Name
	scoreKey fwk.StateKey = "PreScore" + Name
	// These are the maxSkew of upstream's two default constraints.
	hostSkew = 3
	zoneSkew = 5
)

// plugin has no SignPod, which turns batching off, as upstream's default constraints do. To decline each pod would cost more.
type plugin struct {
	handle     fwk.Handle
	selectorOf func(*v1.Pod) labels.Selector
	index      *narrow.Index
}

var (
	_ fwk.EnqueueExtensions = &plugin{}
	_ fwk.PreFilterPlugin   = &plugin{}
	_ fwk.PreScorePlugin    = &plugin{}
	_ fwk.ScorePlugin       = &plugin{}
)

// New builds the plugin. Package profile calls it.
func New(_ context.Context, _ runtime.Object, handle fwk.Handle, index *narrow.Index) (fwk.Plugin, error) {
	return &plugin{handle: handle, index: index, selectorOf: upstream.DefaultSelector(handle.SharedInformerFactory())}, nil
}

func (*plugin) Name() string { return Name }

// EventsToRegister returns none: the plugin refuses no pod.
func (*plugin) EventsToRegister(context.Context) ([]fwk.ClusterEventWithHint, error) { return nil, nil }

type scoreState struct {
	peers *upstream.Answer
	// A peer weighs more the more hosts or zones there are to choose from.
	hostWeight, zoneWeight float64
}

func (s *scoreState) Clone() fwk.StateData { return s }

// PreFilter only tells a shortlist where the pod's peers are, or else how to break ties.
func (p *plugin) PreFilter(_ context.Context, state fwk.CycleState, pod *v1.Pod, _ []fwk.NodeInfo) (*fwk.PreFilterResult, *fwk.Status) {
	survey := shortlist.SurveyOf(state)
	if survey == nil {
		return nil, fwk.NewStatus(fwk.Skip)
	}
	peers, err := p.peersOf(state, pod)
	if err != nil {
		return nil, fwk.AsStatus(err)
	}
	state.Write(peersKey, &scoreState{peers: peers})
	relation := shortlist.Relation{TopologyKeys: []string{v1.LabelHostname, v1.LabelTopologyZone}}
	switch {
	case peers == nil:
		if err := p.breakTies(survey, state, pod); err != nil {
			return nil, fwk.AsStatus(err)
		}
	case len(peers.OnNode) == 0: // To a workload's first pod, one zone is like another.
		relation.TopologyKeys, relation.Traits = []string{v1.LabelHostname}, []shortlist.Trait{shortlist.HasLabel(v1.LabelTopologyZone)}
	default:
		relation.Peers = peers.OnNode
	}
	survey.Relate(Name, relation)
	return nil, fwk.NewStatus(fwk.Skip)
}

// breakTies evens out the zones of a workload that the default constraints pass over, such as a Job. Upstream
// does that by accident: it takes the first of equals, from a list of nodes in which the zones take turns.
func (p *plugin) breakTies(survey *shortlist.Survey, state fwk.CycleState, pod *v1.Pod) error {
	controller := metav1.GetControllerOfNoCopy(pod)
	if controller == nil {
		return nil
	}
	if _, err := p.index.Follow(p.handle, state); err != nil {
		return err
	}
	siblings := p.index.ControlledBy(controller.UID).Ask(upstream.Query{
		Matches:  func(sibling *v1.Pod) bool { return sibling.DeletionTimestamp == nil },
		DomainOf: func(node *v1.Node) (string, bool) { return node.Labels[v1.LabelTopologyZone], true },
	})
	survey.BreakTies(func(node *v1.Node) int { return len(siblings.InDomain[node.Labels[v1.LabelTopologyZone]]) })
	return nil
}

func (*plugin) PreFilterExtensions() fwk.PreFilterExtensions { return nil }

func (p *plugin) PreScore(_ context.Context, state fwk.CycleState, pod *v1.Pod, candidates []fwk.NodeInfo) *fwk.Status {
	if len(candidates) == 0 {
		return fwk.NewStatus(fwk.Skip)
	}
	s, err := upstream.Read[*scoreState](state, peersKey)
	if err != nil {
		s = &scoreState{}
		if s.peers, err = p.peersOf(state, pod); err != nil {
			return fwk.AsStatus(err)
		}
	}
	if s.peers == nil {
		return fwk.NewStatus(fwk.Skip)
	}
	zones := sets.New[string]()
	for _, node := range candidates {
		zones.Insert(node.Node().Labels[v1.LabelTopologyZone])
	}
	state.Write(scoreKey, &scoreState{
		peers:      s.peers,
		hostWeight: math.Log(float64(shortlist.SampleSize(state, candidates) + 2)),
		zoneWeight: math.Log(float64(len(zones) + 2)),
	})
	return nil
}

// peersOf returns where a pod's peers are, or nil if the default constraints do not apply to it.
func (p *plugin) peersOf(state fwk.CycleState, pod *v1.Pod) (*upstream.Answer, error) {
	// Upstream's plugin serves a pod's own constraints, and skips all other pods.
	if len(pod.Spec.TopologySpreadConstraints) > 0 {
		return nil, nil
	}
	selector := p.selectorOf(pod)
	if selector.Empty() {
		return nil, nil
	}
	if _, err := p.index.Follow(p.handle, state); err != nil {
		return nil, err
	}
	return p.index.Rarest(pod.Namespace, selector).Ask(byZone(pod, selector)), nil
}

// byZone asks for a pod's peers by zone. Only the nodes that its selector and affinity allow count toward a zone.
func byZone(pod *v1.Pod, selector labels.Selector) upstream.Query {
	affinity := sync.OnceValue(func() nodeaffinity.RequiredNodeAffinity { return nodeaffinity.GetRequiredNodeAffinity(pod) })
	allowing := v1.PodSpec{NodeSelector: pod.Spec.NodeSelector, Affinity: &v1.Affinity{NodeAffinity: ptr.Deref(pod.Spec.Affinity, v1.Affinity{}).NodeAffinity}}
	encoded, _ := allowing.Marshal() // It cannot fail.
	return upstream.Query{
		Name: fmt.Sprintf("%s %q %s", pod.Namespace, selector, encoded),
		Matches: func(peer *v1.Pod) bool {
			return peer.Namespace == pod.Namespace && peer.DeletionTimestamp == nil && selector.Matches(labels.Set(peer.Labels))
		},
		DomainOf: func(node *v1.Node) (string, bool) {
			allowed, _ := affinity().Match(node)
			return node.Labels[v1.LabelTopologyZone], allowed
		},
	}
}

// Score returns how crowded a node's host and zone are.
func (*plugin) Score(_ context.Context, state fwk.CycleState, _ *v1.Pod, info fwk.NodeInfo) (int64, *fwk.Status) {
	s, err := upstream.Read[*scoreState](state, scoreKey)
	if err != nil {
		return 0, fwk.AsStatus(err)
	}
	node, crowding := info.Node(), 0.0
	if _, ok := node.Labels[v1.LabelHostname]; ok {
		crowding += float64(s.peers.OnNode[node])*s.hostWeight + (hostSkew - 1)
	}
	if zone, ok := node.Labels[v1.LabelTopologyZone]; ok {
		crowding += float64(len(s.peers.InDomain[zone]))*s.zoneWeight + (zoneSkew - 1)
	}
	return int64(math.Round(crowding)), nil
}

func (p *plugin) ScoreExtensions() fwk.ScoreExtensions { return p }

// NormalizeScore gives the least crowded node 100, and the others less by their excess as a share of the worst crowding.
func (*plugin) NormalizeScore(_ context.Context, _ fwk.CycleState, _ *v1.Pod, scores fwk.NodeScoreList) *fwk.Status {
	byScore := func(a, b fwk.NodeScore) int { return cmp.Compare(a.Score, b.Score) }
	least, worst := slices.MinFunc(scores, byScore).Score, max(slices.MaxFunc(scores, byScore).Score, 1)
	for i, node := range scores {
		scores[i].Score = fwk.MaxScore * (worst - (node.Score - least)) / worst
	}
	return nil
}
