package weightedspread

import (
	"context"
	"sync"
	"sync/atomic"

	v1 "k8s.io/api/core/v1"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/berth-scheduler/berth/pkg/internal/services"
)

const filterKey fwk.StateKey = "PreFilter" + Name

type filterState struct {
	*ranking
	// sample is nil when no node may be held back.
	sample *sample
}

// Clone turns holding back off. The state is cloned to ask "what if": in preemption, and beside
// nominated pods. A node that passes there is no candidate, so it must not displace one.
func (s *filterState) Clone() fwk.StateData {
	return &filterState{ranking: s.ranking}
}

func (p *plugin) PreFilter(ctx context.Context, state fwk.CycleState, pod *v1.Pod, nodes []fwk.NodeInfo) (*fwk.PreFilterResult, *fwk.Status) {
	group, err := p.profile.Policies.GroupOf(pod)
	if err != nil {
		return nil, fwk.NewStatus(fwk.UnschedulableAndUnresolvable, err.Error())
	}
	if group == nil {
		return nil, fwk.NewStatus(fwk.Skip)
	}
	p.sync(state, nodes)
	images, _ := p.profile.Images(state, pod)
	layout := group.Layout(p.topology, p.profile.Usable(klog.FromContext(ctx), pod, images))
	counts := make([]int, len(layout.Shares))
	for holding := range p.census.Holdings(group.Key) {
		if d, ok := layout.DomainOf(holding.Node()); ok {
			counts[d] += len(holding.GetPods())
		}
	}
	size := 0
	if group.Rule.Strict {
		size = p.profile.Policies.Size(group, pod)
	}
	s := &filterState{ranking: newRanking(pod, group, layout, counts, size)}
	state.Write(filterKey, s)

	nodesOf := p.topology.Values(group.Rule.TopologyKey)
	wanted := s.best(func(domain string) bool { return len(nodesOf[domain]) > 0 })
	if wanted < 0 {
		return nil, nil
	}
	if p.mayHoldBack() {
		s.sample = &sample{wanted: s.ranks[wanted], best: rankNotSelected}
	}
	return narrow(state, nodesOf[layout.Shares[wanted].Domain], len(nodes)), nil
}

// PreFilterExtensions is nil: preemption must not make room in a domain by removing the group's own pods.
func (*plugin) PreFilterExtensions() fwk.PreFilterExtensions { return nil }

func (*plugin) Filter(_ context.Context, state fwk.CycleState, _ *v1.Pod, node fwk.NodeInfo) *fwk.Status {
	s, err := services.Read[*filterState](state, filterKey)
	if err != nil {
		return fwk.AsStatus(err)
	}
	rank := s.of(node.Node())
	if rank.refused() {
		return fwk.NewStatus(fwk.UnschedulableAndUnresolvable, s.reasons[rank]())
	}
	if s.sample != nil && !s.sample.admit(rank) {
		// Nobody reads this: a node is held back only when another has passed.
		return fwk.NewStatus(fwk.UnschedulableAndUnresolvable, "node(s) were held back for a domain with a lower slot")
	}
	return nil
}

// The scheduler stops filtering once it has a sample of at least 100 feasible nodes. These numbers keep
// that from happening before the wanted domain has been searched.
const (
	// enoughWanted is how many candidates the wanted domain needs before all nodes are let in. It is well
	// above the number of goroutines that filter, so some of them are sure to be in the sample by then.
	enoughWanted = 50
	// A node that ranks better than all before it is always admitted, which happens about ln(k) times
	// among k domains. Up to peersPerRank more of its rank join it, and peersInAll in a cycle.
	peersPerRank = 10
	peersInAll   = 30
)

// sample decides which feasible nodes are admitted for scoring. It holds back only nodes that rank no
// better than one it has admitted, so it never strands a pod, and a full domain spills in the same cycle.
type sample struct {
	wanted      rank
	wantedFound atomic.Int32

	mu                     sync.Mutex
	best                   rank
	peersOfBest, peersUsed int
}

func (s *sample) admit(r rank) bool {
	if r <= s.wanted {
		s.wantedFound.Add(1)
		return true
	}
	if found := s.wantedFound.Load(); found > 0 {
		return found >= enoughWanted
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case r < s.best:
		s.best, s.peersOfBest = r, 0
		return true
	case r == s.best && s.peersOfBest < peersPerRank && s.peersUsed < peersInAll:
		s.peersOfBest++
		s.peersUsed++
		return true
	}
	return false
}
