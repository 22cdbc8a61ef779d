package weightedspread

import (
	"cmp"
	"context"
	"slices"
	"sync"

	v1 "k8s.io/api/core/v1"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/berth-scheduler/berth/pkg/internal/kube/reason"
	"github.com/berth-scheduler/berth/pkg/internal/spread/home"
	"github.com/berth-scheduler/berth/pkg/internal/spread/split"
	"github.com/berth-scheduler/berth/pkg/internal/upstream"
	"github.com/berth-scheduler/berth/pkg/internal/upstream/shortlist"
)

const filterKey fwk.StateKey = "PreFilter" + Name

type filterState struct {
	*ranking
	zones zoneRanking
	// peers is good only during the scheduling cycle.
	peers peers
	// sample is nil when no node may be held back.
	sample *sample
	// withNominees is the ranking once the peers that have preempted are placed.
	withNominees func() *ranking
	// preemptOn is set by PostFilter, and is then the only node that passes.
	preemptOn string
}

// Clone turns holding back off. The state is cloned to ask "what if": in preemption, and beside
// nominated pods. A node that passes there is no candidate, so it must not displace one. And nominated
// peers count there, or many would evict others for the one slot that a domain has left.
func (s *filterState) Clone() fwk.StateData {
	return &filterState{ranking: s.withNominees(), zones: s.zones, withNominees: s.withNominees, preemptOn: s.preemptOn}
}

func (p *plugin) PreFilter(ctx context.Context, state fwk.CycleState, pod *v1.Pod, nodes []fwk.NodeInfo) (*fwk.PreFilterResult, *fwk.Status) {
	if upstream.IsResizing(pod) {
		return nil, fwk.NewStatus(fwk.Skip)
	}
	group, err := p.profile.Resolver.GroupOf(pod)
	if err != nil {
		return nil, reason.StatusOf(err)
	}
	if group == nil {
		shortlist.SurveyOf(state).Relate(Name, shortlist.Relation{})
		return nil, fwk.NewStatus(fwk.Skip)
	}
	p.sync(state, nodes)
	layout := group.Layout(p.topology, p.topology.LargeEnough(pod, p.profile.Usable(klog.FromContext(ctx), state, home.Stripped(pod))))
	peers := p.peersOf(group, pod)
	counts, inCells := peers.count(layout)
	size := sync.OnceValue(func() int { return p.profile.Resolver.Size(group, pod) })
	nodesOf := p.topology.Domains(group.Rule)
	base := &ranking{group: group, layout: layout, homing: p.homingOf(pod, group, layout), size: size}
	if base.homing == nil { // A home was chosen with the rollout in mind.
		base.arrivals = p.profile.Resolver.Arrivals(pod, layout, p.topology, counts, inCells, size)
	}
	s := &filterState{ranking: base.remade(pod, counts, false), peers: peers}
	if p.mayRequireShare(state, pod, group) {
		s.ranking = cmp.Or(p.requireShare(pod, s.ranking, nodes), s.ranking)
	}
	s.zones = rankZones(pod, group, layout, counts, inCells)
	if s.homing != nil {
		s.zones.prefer(s.homing.cell)
	}
	for _, place := range s.arrivals {
		s.zones.prefer(place.Cell)
	}
	s.withNominees = sync.OnceValue(func() *ranking {
		inDomains := slices.Clone(counts)
		p.addNominees(s.ranking, pod, inDomains, nil)
		return s.remade(pod, inDomains, s.requiresShare)
	})
	if offer := upstream.PreemptionOfferIn(state); offer != nil && s.requiresShare {
		offer.Preemptor, offer.Choice = p.preemptor(), p.choice(s, pod)
	}
	state.Write(filterKey, s)

	wanted := s.best(func(domain string) bool { return len(nodesOf[domain]) > 0 })
	if wanted < 0 {
		return nil, nil
	}
	if p.mayHoldBack() {
		s.sample = &sample{wanted: s.ranks[wanted] << zoneBits, best: rankNotSelected}
	}
	s.relate(shortlist.SurveyOf(state), wanted)
	domain := layout.Shares[wanted].Domain
	best := nodesOf[domain]
	if zone, ok := s.zones.best(wanted); ok {
		best = p.topology.Zones(group.Rule, domain)[zone]
	}
	offerWindow(state, best, len(nodes))
	return nil, nil
}

// addNominees counts the pod's nominated peers in the domains that can fill up. inCells may be nil.
func (p *plugin) addNominees(r *ranking, pod *v1.Pod, inDomains, inCells []int) {
	nodesOf := p.topology.Domains(r.group.Rule)
	for d, share := range r.layout.Shares {
		// A simulation has no queue, and so no nominees.
		if p.waker.Handle == nil || (!r.strict() && share.Max == split.Unbounded) {
			continue
		}
		for _, node := range nodesOf[share.Domain] {
			for _, nominee := range p.handle.NominatedPodsForNode(node.Name) {
				if key, _ := p.profile.Resolver.KeyOf(nominee.GetPod()); key != r.group.Key || nominee.GetPod().UID == pod.UID {
					continue
				}
				inDomains[d]++
				if cell := r.layout.CellOf(node); cell != split.NoCell && inCells != nil {
					inCells[cell]++
				}
			}
		}
	}
}

// PreFilterExtensions is nil: preemption must not make room in a domain by removing the group's own pods.
func (*plugin) PreFilterExtensions() fwk.PreFilterExtensions { return nil }

func (*plugin) Filter(_ context.Context, state fwk.CycleState, _ *v1.Pod, node fwk.NodeInfo) *fwk.Status {
	s, err := upstream.Read[*filterState](state, filterKey)
	if err != nil {
		return fwk.AsStatus(err)
	}
	rank := s.of(node.Node())
	if rank.refused() {
		return s.refusals[rank]().Status()
	}
	if s.preemptOn != "" && s.preemptOn != node.Node().Name {
		return fwk.NewStatus(fwk.UnschedulableAndUnresolvable, "node(s) suit the split less than another")
	}
	if s.sample != nil && !s.sample.admit(s.zones.refine(rank, node.Node())) {
		// Nobody reads this: a node is held back only when another has passed.
		return fwk.NewStatus(fwk.UnschedulableAndUnresolvable, "node(s) were held back for a domain with a lower slot")
	}
	return nil
}
