package move

import (
	"cmp"
	"math"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/berth-scheduler/berth/pkg/internal/spread"
	"github.com/berth-scheduler/berth/pkg/internal/spread/home"
	"github.com/berth-scheduler/berth/pkg/internal/spread/split"
)

// What the move of a pod can mend, the best first. With one key, every move mends all.
const (
	mendsAll = iota
	mendsWeights
	mendsZones
)

type candidate struct {
	pod *v1.Pod
	// order is by budget, by nearness to home, by what the move mends, by the user's deletion cost, by place, by the platform
	// that is least preferred, which spares a second move, and then the highest number, which leaves least to renumber.
	order [7]int
}

func (g *Group) rank(pod *v1.Pod, mends, position int) candidate {
	c := candidate{pod, [7]int{1: g.nearness(pod), 2: mends, 4: position, 5: int(g.weightOf(g.nodeOf(pod))), 6: -cmp.Or(int(spread.NumberOf(pod)), math.MaxInt)}}
	if _, forbids := g.budgetForbids(pod); forbids {
		c.order[0] = 1
	}
	if cost, users := spread.CostOf(pod); users {
		c.order[3] = cost
	}
	return c
}

func (c candidate) compare(other candidate) int {
	return cmp.Or(slices.Compare(c.order[:], other.order[:]), byName(c.pod, other.pod))
}

// candidates returns the best surplus pod of each kind, the best first.
func (d *decider) candidates() []*v1.Pod {
	return d.candidatesAmong(d.eachSurplusPod)
}

func (d *decider) candidatesAmong(each func(consider func(pod *v1.Pod, mends, position int))) []*v1.Pod {
	var all []candidate
	each(func(pod *v1.Pod, mends, position int) {
		if cause, spared := d.spare(pod); spared {
			d.Spared = append(d.Spared, cause)
			return
		}
		all = append(all, d.rank(pod, mends, position))
	})
	slices.SortFunc(d.Spared, func(a, b Cause) int { return cmp.Compare(a.Subject, b.Subject) })
	slices.SortFunc(all, candidate.compare)
	var best []*v1.Pod
	kinds := sets.New[string]()
	for _, c := range all {
		if !kinds.Has(d.kindOf(c.pod)) {
			kinds.Insert(d.kindOf(c.pod))
			best = append(best, c.pod)
		}
	}
	return best
}

// eachSurplusPod calls a function with every pod whose move could gain, what that would mend, and its place's position among those.
func (g *Group) eachSurplusPod(consider func(pod *v1.Pod, mends, position int)) {
	surplus := g.surplus()
	for position, domain := range surplus {
		pods := g.Outside
		if domain != outside {
			pods = g.Placed[domain]
		}
		for _, pod := range pods {
			if cell := g.placeOf(g.nodeOf(pod)).cell; cell != split.NoCell && g.excess(cell) <= 0 {
				consider(pod, mendsWeights, position)
			} else {
				consider(pod, mendsAll, position)
			}
		}
	}
	for position, cell := range g.unevenCells() {
		if !slices.Contains(surplus, g.Layout.Grid.Cells[cell].Domain) {
			for _, pod := range g.Cells.Placed[cell] {
				consider(pod, mendsZones, position)
			}
		}
	}
}

// kindOf is the same for pods that are alike to a dry run. Those of a ReplicaSet differ only in where they are.
func (g *Group) kindOf(pod *v1.Pod) string {
	if g.Stateful != nil {
		return pod.Name
	}
	return pod.Spec.NodeName
}

// nearness is 0 for a pod outside its home's domain, 1 for one outside its zone, and otherwise 2. To move a pod that
// is at home, and keep one that is not, would leave the autoscaler to move that one too.
func (g *Group) nearness(pod *v1.Pod) int {
	h, node := home.Of(pod), g.nodeOf(pod)
	domain, _, ok := g.Layout.HomeIn(h)
	switch {
	case !ok || g.Rule.Holds(h, node):
		return 2
	case g.placeOf(node).domain == domain:
		return 1
	}
	return 0
}
