package spread

import (
	"maps"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"
	corelisters "k8s.io/client-go/listers/core/v1"
)

// maxMissed is how many nodes may change before a topology that nobody has borrowed is dropped.
const maxMissed = 256

// Topologies lends each goroutine a topology of its own, since one is not safe for concurrent use.
type Topologies struct {
	lister corelisters.NodeLister

	mu sync.Mutex
	// missed holds, for each topology that is kept, the nodes that have changed since it was borrowed.
	missed map[*Topology]sets.Set[string]
	// spare ends with the one that came back last, so that those of a busy moment fall out of use.
	spare []*Topology
}

// NewTopologies returns those of a lister's nodes.
func NewTopologies(lister corelisters.NodeLister) *Topologies {
	return &Topologies{lister: lister, missed: map[*Topology]sets.Set[string]{}}
}

// NodeChanged must be called once the lister has a change that matters.
func (all *Topologies) NodeChanged(name string) {
	all.mu.Lock()
	defer all.mu.Unlock()
	maps.DeleteFunc(all.missed, func(_ *Topology, missed sets.Set[string]) bool { return missed.Insert(name).Len() > maxMissed })
	all.spare = slices.DeleteFunc(all.spare, func(t *Topology) bool { return all.missed[t] == nil })
}

// Borrow returns a topology that has every change so far, and that stays as it is until it is given back.
func (all *Topologies) Borrow() *Topology {
	t, missed := all.take()
	if missed == nil {
		nodes, _ := all.lister.List(labels.Everything()) // Listers do not fail.
		*t = *NewTopology(nodes)
	}
	for name := range missed {
		node, _ := all.lister.Get(name) // It is nil if it is gone.
		t.Update(t.Node(name), node)
	}
	return t
}

// take returns no changes for a topology that has yet to be filled.
func (all *Topologies) take() (*Topology, sets.Set[string]) {
	all.mu.Lock()
	defer all.mu.Unlock()
	switch len(all.spare) {
	case 0:
		all.spare = append(all.spare, &Topology{})
	case 1: // A copy is left for whoever comes meanwhile.
		copied := all.spare[0].clone()
		all.missed[copied] = all.missed[all.spare[0]].Clone()
		all.spare = slices.Insert(all.spare, 0, copied)
	}
	last := len(all.spare) - 1
	t, missed := all.spare[last], all.missed[all.spare[last]]
	all.spare, all.missed[t] = slices.Delete(all.spare, last, last+1), sets.New[string]()
	return t, missed
}

// GiveBack ends the use of a topology, and of the layouts that were made with it.
func (all *Topologies) GiveBack(t *Topology) {
	all.mu.Lock()
	defer all.mu.Unlock()
	if all.missed[t] == nil {
		return
	}
	// Those that have answered less are better copied anew.
	all.spare = append(slices.DeleteFunc(all.spare, func(other *Topology) bool {
		behind := len(other.groupings) < len(t.groupings)
		if behind {
			delete(all.missed, other)
		}
		return behind
	}), t)
}
