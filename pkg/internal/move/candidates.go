package move

import (
	"cmp"
	"math"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/kubernetes/pkg/apis/scheduling"
	"k8s.io/utils/ptr"

	"github.com/berth-scheduler/berth/pkg/internal/spread"
	"github.com/berth-scheduler/berth/pkg/internal/spread/split"
)

// What the move of a pod can mend, the best first. With one key, every move mends all.
const (
	mendsAll = iota
	mendsWeights
	mendsZones
)

// candidates returns the best old pod on each node that holds surplus pods, the best first.
// The pods of a ReplicaSet differ to a dry run only in where they are.
func (d *decider) candidates() []*v1.Pod {
	type candidate struct {
		pod *v1.Pod
		// order is by budget, by nearness to home, by what the move mends, by the user's deletion cost, by place, and
		// then the highest number, which leaves least to renumber.
		order [6]int
	}
	var all []candidate
	d.eachSurplusPod(func(pod *v1.Pod, mends, position int) {
		if cause, spared := d.spare(pod); spared {
			d.Spared = append(d.Spared, cause)
			return
		}
		c := candidate{pod, [6]int{1: d.nearness(pod), 2: mends, 4: position, 5: -cmp.Or(int(spread.NumberOf(pod)), math.MaxInt)}}
		if _, forbids := d.budgetForbids(pod); forbids {
			c.order[0] = 1
		}
		if cost, users := spread.CostOf(pod); users {
			c.order[3] = cost
		}
		all = append(all, c)
	})
	slices.SortFunc(d.Spared, func(a, b Cause) int { return cmp.Compare(a.Subject, b.Subject) })
	slices.SortFunc(all, func(a, b candidate) int { return cmp.Or(slices.Compare(a.order[:], b.order[:]), byName(a.pod, b.pod)) })
	var best []*v1.Pod
	nodes := sets.New[string]()
	for _, c := range all {
		if !nodes.Has(c.pod.Spec.NodeName) {
			nodes.Insert(c.pod.Spec.NodeName)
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

// spare returns why a pod must not be moved.
func (g *Group) spare(pod *v1.Pod) (Cause, bool) {
	because := func(kind Kind, detail string) (Cause, bool) {
		return Cause{Kind: kind, Subject: pod.Name, Detail: detail}, true
	}
	if cause, kept := Keeps(pod, nil, g.Rule); kept {
		return cause, true
	}
	switch {
	case pod.Spec.SchedulerName != g.Representative.Spec.SchedulerName:
		return because(OtherScheduler, pod.Spec.SchedulerName)
	case isCordoned(g.nodeOf(pod)):
		return because(OnCordonedNode, pod.Spec.NodeName)
	case ptr.Deref(pod.Spec.Priority, 0) >= scheduling.SystemCriticalPriority:
		return because(SystemCritical, pod.Spec.PriorityClassName)
	case slices.ContainsFunc(pod.Spec.ResourceClaims, func(c v1.PodResourceClaim) bool { return c.ResourceClaimTemplateName != nil }):
		return because(OwnsDevices, "")
	}
	return Cause{}, false
}
