package decision

import (
	"slices"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-scheduler/berth/pkg/internal/spread"
)

// maxRenumbered keeps the renumbering of a large group from holding up its other business.
const maxRenumbered = 100

// numbers returns the number that each placed pod should carry. A pod keeps its own if that is one
// of its domain's first and no other pod has kept it.
func (g *Group) numbers() map[*v1.Pod]spread.Number {
	numbers := make(map[*v1.Pod]spread.Number, len(g.Pods))
	for _, pod := range g.Outside {
		numbers[pod] = spread.NoSlot
	}
	for d, pods := range g.Placed {
		free := make(map[spread.Number]int, len(pods))
		for i := range pods {
			free[g.Layout.Number(d, i)]++
		}
		var rest []*v1.Pod
		for _, pod := range pods {
			if number := spread.NumberOf(pod); free[number] > 0 {
				free[number]--
				numbers[pod] = number
			} else {
				rest = append(rest, pod)
			}
		}
		slices.SortFunc(rest, byName)
		for i := 0; len(rest) > 0; i++ {
			if number := g.Layout.Number(d, i); free[number] > 0 {
				free[number]--
				numbers[rest[0]], rest = number, rest[1:]
			}
		}
	}
	return numbers
}

// placedUnderAnotherRule reports whether a pod carries annotations that this rule would not have given it.
func (g *Group) placedUnderAnotherRule() bool {
	for d, pods := range g.Placed {
		for _, pod := range pods {
			number := spread.NumberOf(pod)
			if owner, _, ok := g.Layout.Owner(int(number)); number != spread.NoSlot && !g.Rule.Discovered() && (!ok || owner != d) {
				return true
			}
			if number == spread.NoSlot && g.Layout.Number(d, len(pods)-1) != spread.NoSlot {
				return true
			}
		}
	}
	return slices.ContainsFunc(g.Outside, func(pod *v1.Pod) bool {
		_, costed := pod.Annotations[v1.PodDeletionCost]
		return spread.NumberOf(pod) != spread.NoSlot || (g.Args.SetDeletionCost && !costed)
	})
}

// renumber mends the annotations that steer a ReplicaSet's scale-down, where they disagree with the counts.
func (d *decider) renumber() {
	// While pods come and go the numbers have gaps, which the newcomers fill.
	awaitsScheduler := slices.ContainsFunc(d.Pending, func(pod *v1.Pod) bool { return unschedulable(pod) == nil })
	if d.Set == nil || d.Uncreated() != 0 || awaitsScheduler {
		return
	}
	for pod, number := range d.numbers() {
		changes := number.Annotations(pod, d.Args.SetDeletionCost)
		if len(changes) > 0 && pod.Spec.SchedulerName == d.Representative.Spec.SchedulerName && len(d.Actions) < maxRenumbered {
			d.Actions = append(d.Actions, Action{Verb: Renumber, Pod: pod, Annotations: changes})
		}
	}
}
