package spread

import (
	"cmp"
	"slices"
	"sort"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/kubernetes/pkg/controller"

	"github.com/berth-scheduler/berth/pkg/internal/spread/split"
)

// An old revision gives up its highest slots first, and a new one that took its lowest first would let 1/1/1 pass through 2/1/0.
// So the new revision goes first to the places that the old one is about to leave empty. The Deployment removes an old pod
// the moment that a new one is available, and this needs no write to get there before it.

// Place is a domain and one of its cells, or NoCell.
type Place struct{ Domain, Cell int }

// Arrivals returns the places that a rollout would leave empty, or below their minimum, unless the new revision gets there
// first. It lists at most one in each domain, the most urgent first. inDomains and inCells count the pod's peers, and size
// gives the number of pods that they are heading for.
func (r *Resolver) Arrivals(pod *v1.Pod, l Layout, topology *Topology, inDomains, inCells []int, size func() int) []Place {
	w := r.WorkloadOf(pod)
	deployment, ok := w.Object.(*appsv1.Deployment)
	if !ok || r.Superseded(w) {
		return nil
	}
	oldSets := r.oldSets(deployment)
	if len(oldSets) == 0 {
		return nil
	}
	h := newHandover(l, inDomains, inCells)
	if h.isComplete() {
		return nil
	}
	placeOf := func(pod *v1.Pod) (Place, bool) {
		node := topology.Node(pod.Spec.NodeName)
		if node == nil {
			return Place{}, false
		}
		d, ok := l.DomainOf(node)
		return Place{d, l.CellOf(node)}, ok
	}
	var leaving []Place
	sort.Sort(controller.ReplicaSetsByCreationTimestamp(oldSets))
	for _, set := range oldSets {
		pods := slices.DeleteFunc(r.kin(set.Namespace+"/"+string(set.UID)), func(pod *v1.Pod) bool {
			_, ok := placeOf(pod)
			return !ok
		})
		// Sorting is dear, and the order matters only where the new revision has yet to arrive.
		var waiting []*v1.Pod
		for _, pod := range pods {
			if place, _ := placeOf(pod); h.awaits(place) {
				waiting = append(waiting, pod)
			} else {
				leaving = append(leaving, place)
			}
		}
		for _, pod := range inOrderOfRemoval(waiting) {
			place, _ := placeOf(pod)
			leaving = append(leaving, place)
		}
	}
	if len(leaving) == 0 {
		return nil
	}
	return h.arrivals(leaving, size())
}

// inOrderOfRemoval sorts some of a ReplicaSet's pods as its controller does for a scale-down.
func inOrderOfRemoval(pods []*v1.Pod) []*v1.Pod {
	onNode, ranks := map[string]int{}, make([]int, len(pods))
	for _, pod := range pods {
		onNode[pod.Spec.NodeName]++
	}
	for i, pod := range pods {
		ranks[i] = onNode[pod.Spec.NodeName]
	}
	sort.Sort(controller.ActivePodsWithRanks{Pods: pods, Rank: ranks, Now: metav1.Now()})
	return pods
}

// handover is where a new revision has arrived so far.
type handover struct {
	Layout
	inDomains, inCells []int
	// unreached holds the zones that have none of its pods.
	unreached sets.Set[string]
}

func newHandover(l Layout, inDomains, inCells []int) handover {
	h := handover{l, inDomains, inCells, sets.New[string]()}
	for c := range inCells {
		h.unreached.Insert(l.Grid.Cells[c].Zone)
	}
	for c, pods := range inCells {
		if pods > 0 {
			h.unreached.Delete(l.Grid.Cells[c].Zone)
		}
	}
	return h
}

// lacks returns how many more pods a domain needs before the old revision may leave it.
func (h handover) lacks(d int) int {
	share := h.Shares[d]
	return max(share.Min, min(share.Weight, share.Max, 1)) - h.inDomains[d]
}

// zone returns "" for a place in no cell.
func (h handover) zone(p Place) string {
	if p.Cell == split.NoCell {
		return ""
	}
	return h.Grid.Cells[p.Cell].Zone
}

func (h handover) awaits(p Place) bool {
	return h.lacks(p.Domain) > 0 || (p.Cell != split.NoCell && h.unreached.Has(h.zone(p)))
}

func (h handover) isComplete() bool {
	for d := range h.Shares {
		if h.lacks(d) > 0 {
			return false
		}
	}
	return h.unreached.Len() == 0
}

// arrivals plays the old pods' leaving, and notes each that takes its domain below its need or is the last in its zone.
// It names only places that the split of n pods has room in, so the rollout still ends on target.
func (h handover) arrivals(leaving []Place, n int) []Place {
	old, inZone, both := make([]int, len(h.Shares)), map[string]int{}, slices.Clone(h.inDomains)
	for _, p := range leaving {
		old[p.Domain]++
		both[p.Domain]++
		inZone[h.zone(p)]++
	}
	target := h.Target(n, both)
	short := func(d int) bool { return old[d] < min(h.lacks(d), target[d]-h.inDomains[d]) }
	var arrivals []Place
	listed := make([]bool, len(h.Shares))
	for d := range h.Shares {
		if listed[d] = short(d); listed[d] {
			arrivals = append(arrivals, Place{d, split.NoCell})
		}
	}
	slices.SortStableFunc(arrivals, func(a, b Place) int {
		return cmp.Compare(h.Number(a.Domain, h.inDomains[a.Domain]), h.Number(b.Domain, h.inDomains[b.Domain]))
	})
	for _, p := range leaving {
		d, zone := p.Domain, h.zone(p)
		old[d]--
		inZone[zone]--
		if listed[d] || h.inDomains[d] >= target[d] {
			continue
		}
		emptiesZone := inZone[zone] == 0 && h.unreached.Has(zone)
		if p.Cell != split.NoCell && (emptiesZone || short(d)) && h.staysEven(p.Cell, target, n) {
			arrivals, listed[d] = append(arrivals, p), true
		} else if short(d) {
			arrivals, listed[d] = append(arrivals, Place{d, split.NoCell}), true
		}
	}
	return arrivals
}

// staysEven reports whether some even split of n pods has room for the new revision's pods and for one more in a cell.
func (h handover) staysEven(cell int, target []int, n int) bool {
	inCells := slices.Clone(h.inCells)
	inCells[cell]++
	return split.Shortfall(h.Grid.Target(h.forCells(target, h.inDomains, h.inCells), inCells, n), inCells) == 0
}
