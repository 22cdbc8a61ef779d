package weightedspread

import (
	"iter"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/berth-scheduler/berth/pkg/internal/spread"
	"github.com/berth-scheduler/berth/pkg/internal/spread/split"
	"github.com/berth-scheduler/berth/pkg/internal/upstream"
)

// byPlace holds pods by their nodes' place. It belongs to the index, and must not be changed.
type byPlace = map[string]sets.Set[fwk.PodInfo]

// peers is the pods that count beside a pod: all of its group's, less those of some ReplicaSets.
type peers struct {
	all  byPlace
	less map[types.UID]byPlace
}

// keysOf files a pod under its group, and a pool's pod also under its controller's part of that.
func (p *plugin) keysOf(pod fwk.PodInfo, file func(spread.GroupKey)) {
	key, ok := p.profile.Resolver.KeyOf(pod.GetPod())
	if !ok {
		return
	}
	file(key)
	if ref := spread.ControllerOf(pod.GetPod()); key.Pool && ref != nil && ref.UID != "" {
		file(partOf(key, ref.UID))
	}
}

func partOf(pool spread.GroupKey, controller types.UID) spread.GroupKey {
	pool.UID = controller
	return pool
}

// peersOf leaves out of a pool the pods that rollouts are replacing, so that their successors take their slots. A pod that
// is itself of an old revision has no slot in the pool, and is split with its own ReplicaSet's.
func (p *plugin) peersOf(group *spread.Group, pod *v1.Pod) peers {
	placed := func(key spread.GroupKey) byPlace {
		return p.index.Bucket(key).Ask(upstream.Query{Name: group.Rule.Identity, DomainOf: group.Rule.PlaceOf}).InDomain
	}
	if !group.Key.Pool {
		return peers{all: placed(group.Key)}
	}
	resolver := p.profile.Resolver
	if own := resolver.WorkloadOf(pod); resolver.Superseded(own) {
		return peers{all: placed(partOf(group.Key, own.ReplicaSet.UID))}
	}
	_, superseded := resolver.PoolOf(group, pod)
	less := make(map[types.UID]byPlace, len(superseded))
	for _, set := range superseded {
		less[set] = placed(partOf(group.Key, set))
	}
	return peers{placed(group.Key), less}
}

// count returns the peers by domain, and by cell if there is a second key.
func (p peers) count(layout spread.Layout) (inDomains, inCells []int) {
	inDomains = make([]int, len(layout.Shares))
	if layout.Grid != nil {
		inCells = make([]int, len(layout.Grid.Cells))
	}
	add := func(placed byPlace, sign int) {
		for place, pods := range placed {
			if d, cell, ok := layout.Locate(place); ok {
				inDomains[d] += sign * len(pods)
				if cell != split.NoCell {
					inCells[cell] += sign * len(pods)
				}
			}
		}
	}
	add(p.all, 1)
	for _, placed := range p.less {
		add(placed, -1)
	}
	return inDomains, inCells
}

// in yields the peers in domain d.
func (p peers) in(layout spread.Layout, d int) iter.Seq[*v1.Pod] {
	left := func(pod *v1.Pod) bool {
		ref := spread.ControllerOf(pod)
		return ref != nil && p.less[ref.UID] != nil
	}
	return func(yield func(*v1.Pod) bool) {
		for place, pods := range p.all {
			if domain, _, ok := layout.Locate(place); !ok || domain != d {
				continue
			}
			for peer := range pods {
				if (len(p.less) == 0 || !left(peer.GetPod())) && !yield(peer.GetPod()) {
					return
				}
			}
		}
	}
}
