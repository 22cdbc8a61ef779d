// Package weightedspread splits a workload's replicas over groups of nodes by weight.
//
// PreFilter ranks the domains by their next slot, Filter makes sure that the best domain with room is
// among the nodes that get scored, Score picks it, and Bind records the slot on the pod. Under a second key
// the zones of each domain are ranked too, and decide within it.
package weightedspread

import (
	"context"
	"sync"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/utils/clock"

	"github.com/berth-scheduler/berth/pkg/apis/config"
	"github.com/berth-scheduler/berth/pkg/internal/spread"
	"github.com/berth-scheduler/berth/pkg/internal/upstream"
	"github.com/berth-scheduler/berth/pkg/internal/upstream/nodetable"
)

// Name is the plugin's name in a configuration.
const Name = "WeightedSpread"

type plugin struct {
	handle  fwk.Handle
	profile *spread.Profile
	// mayHoldBack is a function because the profile is not complete when the plugin is built.
	mayHoldBack func() bool
	// preemptor is one too. It returns nil if the profile cannot preempt for a split.
	preemptor func() *upstream.Preemptor
	timeout   *timeout

	// Only scheduling cycles use these, and they run one at a time.
	table           *nodetable.Table
	index           *upstream.PodIndex[spread.GroupKey]
	policiesVersion int64
	topology        *spread.Topology
	// nodes holds, by row, those that the topology has.
	nodes  []*v1.Node
	cursor nodetable.Cursor

	mu sync.Mutex
	// reserved holds the numbers of pods that the snapshot may still show without their annotation.
	reserved map[types.UID]spread.Number
	// waiting holds the pods whose owner was not cached: true while they wait for it, false afterwards.
	waiting map[types.UID]bool
	waker   upstream.Waker
}

var (
	_ fwk.PreEnqueuePlugin  = &plugin{}
	_ fwk.EnqueueExtensions = &plugin{}
	_ fwk.SignPlugin        = &plugin{}
	_ fwk.PreFilterPlugin   = &plugin{}
	_ fwk.FilterPlugin      = &plugin{}
	_ fwk.PostFilterPlugin  = &plugin{}
	_ fwk.PreScorePlugin    = &plugin{}
	_ fwk.ScorePlugin       = &plugin{}
	_ fwk.ReservePlugin     = &plugin{}
	_ fwk.BindPlugin        = &plugin{}
	_ fwk.PostBindPlugin    = &plugin{}
	_ upstream.Searcher     = &plugin{}
)

// Over returns what builds the plugin for the snapshot of a table. Package wiring calls it.
func Over(table *nodetable.Table) func(context.Context, runtime.Object, fwk.Handle, *spread.Profile) (fwk.Plugin, error) {
	return func(ctx context.Context, obj runtime.Object, handle fwk.Handle, profile *spread.Profile) (fwk.Plugin, error) {
		args, err := config.DecodeWeightedSpreadArgs(obj)
		if err != nil {
			return nil, err
		}
		if profile.Args == nil {
			profile.Args = args
		}
		return &plugin{
			handle: handle, profile: profile, table: table,
			mayHoldBack: sync.OnceValue(func() bool { return upstream.FiltersLast(handle, Name) }),
			preemptor:   sync.OnceValue(func() *upstream.Preemptor { return upstream.NewPreemptor(ctx, handle, Name) }),
			timeout:     newTimeout(clock.RealClock{}),
			reserved:    map[types.UID]spread.Number{},
			waiting:     map[types.UID]bool{},
		}, nil
	}
}

func (*plugin) Name() string { return Name }

// SignPod declines for a split pod, whose place depends on where its peers went.
func (p *plugin) SignPod(_ context.Context, pod *v1.Pod) ([]fwk.SignFragment, *fwk.Status) {
	if group, err := p.profile.Resolver.GroupOf(pod); group != nil || err != nil || !p.profile.Resolver.Cached(pod) {
		return nil, fwk.NewStatus(fwk.Unschedulable, "pods that are split are not signable")
	}
	return nil, nil
}

// sync brings the index and the topology up to date with the snapshot.
func (p *plugin) sync(state fwk.CycleState, nodes []fwk.NodeInfo) {
	version := p.profile.Resolver.Version()
	if p.index == nil {
		p.policiesVersion, p.index, p.topology = version, upstream.NewPodIndex(p.table, p.keysOf), spread.NewTopology(nil)
	}
	if p.index.Sync(state, nodes); version != p.policiesVersion {
		p.policiesVersion = version
		p.index.Refile(p.profile.Resolver.Stays)
		p.topology.ForgetRules()
	}
	p.nodes = nodetable.Column(p.table, p.nodes)
	for row := range p.table.NodeChanges(new(p.cursor)) {
		p.topology.Update(p.nodes[row], nil)
		p.nodes[row] = nil
	}
	for row, info := range p.table.NodeChanges(&p.cursor) {
		if info != nil {
			p.nodes[row] = info.Node()
			p.topology.Update(nil, info.Node())
		}
	}
}
