package move

import (
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/berth-scheduler/berth/pkg/internal/kube/workload"
	"github.com/berth-scheduler/berth/pkg/internal/spread"
)

// maxRenumbered keeps the renumbering of a large group from holding up its other business.
const maxRenumbered = 100

// numbers returns the number that each placed pod should carry. A domain's pods share its first numbers. Under a
// second key those are dealt to its cells, and pods in no cell get the last.
func (g *Group) numbers() map[*v1.Pod]spread.Number {
	numbers := make(map[*v1.Pod]spread.Number, len(g.Pods))
	for _, pod := range g.Outside {
		numbers[pod] = spread.NoSlot
	}
	for c, slots := range g.dealtSlots() {
		g.assign(numbers, g.Cells.Placed[c], func(i int) spread.Number { return spread.Number(slots[i]) })
	}
	for d, pods := range g.Placed {
		rest := slices.DeleteFunc(slices.Clone(pods), func(pod *v1.Pod) bool {
			_, numbered := numbers[pod]
			return numbered
		})
		g.assign(numbers, rest, func(i int) spread.Number { return g.Layout.Number(d, len(pods)-len(rest)+i) })
	}
	return numbers
}

// dealtSlots returns the slots for each cell's pods.
func (g *Group) dealtSlots() [][]int {
	if g.Layout.Grid == nil {
		return nil
	}
	held := sets.New[[2]int]()
	for c, pods := range g.Cells.Placed {
		for _, pod := range pods {
			held.Insert([2]int{c, int(spread.NumberOf(pod))})
		}
	}
	return g.Layout.Grid.Deal(g.Cells.Actual, g.Size(), func(cell, slot int) bool { return held.Has([2]int{cell, slot}) })
}

// placedUnderAnotherRule reports whether a pod carries annotations that this rule would not have given it.
func (g *Group) placedUnderAnotherRule() bool {
	for d, pods := range g.Placed {
		for _, pod := range pods {
			number := spread.NumberOf(pod)
			if owner, _, ok := g.Layout.Owner(int(number)); number != spread.NoSlot && !g.Rule.Discovered() && (!ok || owner != d) {
				return true
			}
			if number == spread.NoSlot && g.Layout.Number(d, len(pods)-1).Carried() != spread.NoSlot {
				return true
			}
		}
	}
	return slices.ContainsFunc(g.Outside, func(pod *v1.Pod) bool {
		_, costed := pod.Annotations[v1.PodDeletionCost]
		return spread.NumberOf(pod) != spread.NoSlot || (g.SetDeletionCost && !costed)
	})
}

// renumber mends the annotations that steer a ReplicaSet's scale-down, where they disagree with the counts.
func (d *decider) renumber() {
	// While pods come and go the numbers have gaps, which the newcomers fill.
	awaitsScheduler := slices.ContainsFunc(d.Pending, func(pod *v1.Pod) bool { return workload.Unschedulable(pod) == nil })
	if (d.Set == nil && len(d.Owners) == 0) || d.Uncreated() != 0 || awaitsScheduler {
		return
	}
	numbers := d.numbers()
	costs := spread.CostsFor(numbers)
	// An upgrade rewrites no pod of a split that is on target, not even one that it adopts among Berth's own.
	settled := d.OnTarget() && !slices.ContainsFunc(d.Pods, d.isNew) &&
		slices.ContainsFunc(d.Pods, func(pod *v1.Pod) bool { return pod.Spec.SchedulerName != d.Representative.Spec.SchedulerName })
	for pod, number := range numbers {
		changes := costs.Annotations(pod, number, d.SetDeletionCost)
		if len(changes) > 0 && !d.Foreign.Has(pod.UID) && (!settled || pod.Spec.SchedulerName != v1.DefaultSchedulerName) && len(d.Actions) < maxRenumbered {
			d.Actions = append(d.Actions, Action{Verb: Renumber, Pod: pod, Annotations: changes})
		}
	}
}
