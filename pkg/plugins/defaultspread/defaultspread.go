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

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/selection"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/utils/ptr"

	"github.com/berth-scheduler/berth/pkg/internal/spread"
	"github.com/berth-scheduler/berth/pkg/internal/upstream"
)

// Name is the plugin's name in a configuration.
const Name = "DefaultSpread"

const (
	scoreKey fwk.StateKey = "PreScore" + Name
	// These are the maxSkew of upstream's two default constraints.
	hostSkew = 3
	zoneSkew = 5
)

type plugin struct {
	handle     fwk.Handle
	selectorOf func(*v1.Pod) labels.Selector
	index      *upstream.PodIndex[podLabel]
}

var (
	_ fwk.EnqueueExtensions = &plugin{}
	_ fwk.SignPlugin        = &plugin{}
	_ fwk.PreScorePlugin    = &plugin{}
	_ fwk.ScorePlugin       = &plugin{}
)

// podLabel is one label in one namespace. With an empty key it stands for the whole namespace.
type podLabel struct{ namespace, key, value string }

// New builds the plugin. Package profile calls it.
func New(_ context.Context, _ runtime.Object, handle fwk.Handle, _ *spread.Profile) (fwk.Plugin, error) {
	return &plugin{handle: handle, index: upstream.NewPodIndex(labelsOf), selectorOf: upstream.DefaultSelector(handle.SharedInformerFactory())}, nil
}

func labelsOf(pod *v1.Pod, file func(podLabel)) {
	if pod.DeletionTimestamp != nil {
		return
	}
	file(podLabel{namespace: pod.Namespace})
	for key, value := range pod.Labels {
		file(podLabel{pod.Namespace, key, value})
	}
}

func (*plugin) Name() string { return Name }

// EventsToRegister returns none: the plugin refuses no pod.
func (*plugin) EventsToRegister(context.Context) ([]fwk.ClusterEventWithHint, error) { return nil, nil }

// SignPod declines, as upstream does under default constraints.
func (*plugin) SignPod(context.Context, *v1.Pod) ([]fwk.SignFragment, *fwk.Status) {
	return nil, fwk.NewStatus(fwk.Unschedulable, "a pod's scores depend on where its peers went")
}

type scoreState struct {
	peers *upstream.Answer
	// A peer weighs more the more hosts or zones there are to choose from.
	hostWeight, zoneWeight float64
}

func (s *scoreState) Clone() fwk.StateData { return s }

func (p *plugin) PreScore(_ context.Context, state fwk.CycleState, pod *v1.Pod, candidates []fwk.NodeInfo) *fwk.Status {
	// Upstream's plugin serves a pod's own constraints, and skips all other pods.
	if len(pod.Spec.TopologySpreadConstraints) > 0 || len(candidates) == 0 {
		return fwk.NewStatus(fwk.Skip)
	}
	selector := p.selectorOf(pod)
	if selector.Empty() {
		return fwk.NewStatus(fwk.Skip)
	}
	all, err := p.handle.SnapshotSharedLister().NodeInfos().List()
	if err != nil {
		return fwk.AsStatus(err)
	}
	p.index.Sync(state, all)
	zones := sets.New[string]()
	for _, node := range candidates {
		zones.Insert(node.Node().Labels[v1.LabelTopologyZone])
	}
	state.Write(scoreKey, &scoreState{
		peers:      p.rarest(pod.Namespace, selector).Ask(peersOf(pod, selector)),
		hostWeight: math.Log(float64(len(candidates) + 2)),
		zoneWeight: math.Log(float64(len(zones) + 2)),
	})
	return nil
}

// rarest returns the pods that have a label which the selector requires: the label that is on the fewest nodes.
func (p *plugin) rarest(namespace string, selector labels.Selector) *upstream.Bucket {
	rarest := p.index.Bucket(podLabel{namespace: namespace})
	requirements, _ := selector.Requirements()
	for _, r := range requirements {
		values := r.ValuesUnsorted()
		if op := r.Operator(); len(values) != 1 || (op != selection.Equals && op != selection.In) {
			continue
		}
		if file := p.index.Bucket(podLabel{namespace, r.Key(), values[0]}); file.Nodes() <= rarest.Nodes() {
			rarest = file
		}
	}
	return rarest
}

// peersOf asks for a pod's peers by zone. Only the nodes that its selector and affinity allow count toward a zone.
func peersOf(pod *v1.Pod, selector labels.Selector) upstream.Query {
	affinity := nodeaffinity.GetRequiredNodeAffinity(pod)
	return upstream.Query{
		Name:    fmt.Sprintf("%q %q %v", selector, pod.Spec.NodeSelector, ptr.Deref(pod.Spec.Affinity, v1.Affinity{}).NodeAffinity),
		Matches: func(peer *v1.Pod) bool { return selector.Matches(labels.Set(peer.Labels)) },
		DomainOf: func(node *v1.Node) (string, bool) {
			allowed, _ := affinity.Match(node)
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
