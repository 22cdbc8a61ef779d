// Package defaultspread gives pods that have no topology spread constraints the scores that upstream's
// default constraints give them, at a fraction of the cost.
//
// Upstream's PodTopologySpread matches every pod in the cluster against the workload's selector in every
// cycle. This plugin runs that very code, but shows it only the nodes and pods that can match.
package defaultspread

import (
	"context"
	"fmt"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/selection"
	utilfeature "k8s.io/apiserver/pkg/util/feature"
	fwk "k8s.io/kube-scheduler/framework"
	schedconfig "k8s.io/kubernetes/pkg/scheduler/apis/config"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/feature"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/helper"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/podtopologyspread"

	"github.com/berth-scheduler/berth/pkg/internal/census"
	"github.com/berth-scheduler/berth/pkg/internal/services"
)

// Name is the plugin's name in a configuration.
const Name = "DefaultSpread"

const scoreKey fwk.StateKey = "PreScore" + Name

type plugin struct {
	handle     fwk.Handle
	selectorOf func(*v1.Pod) labels.Selector
	upstream   *podtopologyspread.PodTopologySpread
	census     *census.Census[podLabel]
	// shown is what upstream takes for the cluster's nodes in this cycle.
	shown *nodeList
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
func New(ctx context.Context, _ runtime.Object, handle fwk.Handle, _ *services.Profile) (fwk.Plugin, error) {
	shown := &nodeList{NodeInfoLister: handle.SnapshotSharedLister().NodeInfos()}
	built, err := podtopologyspread.New(ctx, &schedconfig.PodTopologySpreadArgs{DefaultingType: schedconfig.SystemDefaulting},
		narrowedHandle{handle, narrowedLister{handle.SnapshotSharedLister(), shown}}, feature.NewSchedulerFeaturesFromGates(utilfeature.DefaultFeatureGate))
	if err != nil {
		return nil, err
	}
	upstream, ok := built.(*podtopologyspread.PodTopologySpread)
	if !ok {
		return nil, fmt.Errorf("PodTopologySpread is a %T", built)
	}
	core, apps := handle.SharedInformerFactory().Core().V1(), handle.SharedInformerFactory().Apps().V1()
	svcs, controllers, replicaSets, statefulSets := core.Services().Lister(), core.ReplicationControllers().Lister(),
		apps.ReplicaSets().Lister(), apps.StatefulSets().Lister()
	return &plugin{
		handle: handle, upstream: upstream, shown: shown, census: census.New(labelsOf),
		selectorOf: func(pod *v1.Pod) labels.Selector {
			return helper.DefaultSelector(pod, svcs, controllers, replicaSets, statefulSets)
		},
	}, nil
}

func labelsOf(pod *v1.Pod, file func(podLabel)) {
	file(podLabel{namespace: pod.Namespace})
	for key, value := range pod.Labels {
		file(podLabel{pod.Namespace, key, value})
	}
}

func (*plugin) Name() string { return Name }

// EventsToRegister returns none: the plugin refuses no pod.
func (*plugin) EventsToRegister(context.Context) ([]fwk.ClusterEventWithHint, error) { return nil, nil }

func (p *plugin) SignPod(ctx context.Context, pod *v1.Pod) ([]fwk.SignFragment, *fwk.Status) {
	return p.upstream.SignPod(ctx, pod)
}

// scoreState holds the nodes that may have a matching pod.
type scoreState map[*v1.Node]*census.Holding

func (s scoreState) Clone() fwk.StateData { return s }

func (p *plugin) PreScore(ctx context.Context, state fwk.CycleState, pod *v1.Pod, candidates []fwk.NodeInfo) *fwk.Status {
	// Upstream's own instance serves a pod's own constraints. It skips all other pods, so the two never share a cycle.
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
	p.census.Sync(state, all)

	label := p.rarest(pod.Namespace, selector)
	holders := make(scoreState, p.census.Holders(label))
	// Upstream skips a cluster of no nodes, so there is always one, with no pods.
	p.shown.nodes = append(p.shown.nodes[:0], census.Empty(candidates[0]))
	for holding := range p.census.Holdings(label) {
		holders[holding.Node()] = holding
		p.shown.nodes = append(p.shown.nodes, holding)
	}
	state.Write(scoreKey, holders)
	return p.upstream.PreScore(ctx, state, pod, candidates)
}

// rarest returns, of the labels that every matching pod must have, the one that is on the fewest nodes.
func (p *plugin) rarest(namespace string, selector labels.Selector) podLabel {
	rarest := podLabel{namespace: namespace}
	requirements, _ := selector.Requirements()
	for _, r := range requirements {
		values := r.ValuesUnsorted()
		if op := r.Operator(); len(values) != 1 || (op != selection.Equals && op != selection.In) {
			continue
		}
		if label := (podLabel{namespace, r.Key(), values[0]}); p.census.Holders(label) <= p.census.Holders(rarest) {
			rarest = label
		}
	}
	return rarest
}

func (p *plugin) Score(ctx context.Context, state fwk.CycleState, pod *v1.Pod, node fwk.NodeInfo) (int64, *fwk.Status) {
	holders, err := services.Read[scoreState](state, scoreKey)
	if err != nil {
		return 0, fwk.AsStatus(err)
	}
	holding := holders[node.Node()]
	if holding == nil {
		holding = census.Empty(node)
	}
	return p.upstream.Score(ctx, state, pod, holding)
}

func (p *plugin) ScoreExtensions() fwk.ScoreExtensions { return p.upstream.ScoreExtensions() }

// narrowedHandle, narrowedLister and nodeList change one thing about a handle: the list of nodes.
type (
	narrowedHandle struct {
		fwk.Handle
		lister narrowedLister
	}
	narrowedLister struct {
		fwk.SharedLister
		list *nodeList
	}
	nodeList struct {
		fwk.NodeInfoLister
		nodes []fwk.NodeInfo
	}
)

func (h narrowedHandle) SnapshotSharedLister() fwk.SharedLister { return h.lister }
func (l narrowedLister) NodeInfos() fwk.NodeInfoLister          { return l.list }
func (l *nodeList) List() ([]fwk.NodeInfo, error)               { return l.nodes, nil }
