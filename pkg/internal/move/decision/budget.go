package decision

import (
	"time"

	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/berth-scheduler/berth/pkg/apis"
	"github.com/berth-scheduler/berth/pkg/internal/kube/karmada"
	"github.com/berth-scheduler/berth/pkg/internal/kube/workload"
	"github.com/berth-scheduler/berth/pkg/internal/move"
	"github.com/berth-scheduler/berth/pkg/internal/spread/clusters"
)

// Guard is a PodDisruptionBudget with its selector compiled.
type Guard struct {
	*policyv1.PodDisruptionBudget
	Selector labels.Selector
}

// GuardOf compiles a budget's selector. One that is invalid selects nothing.
func GuardOf(budget *policyv1.PodDisruptionBudget) Guard {
	selector, err := metav1.LabelSelectorAsSelector(budget.Spec.Selector)
	if err != nil {
		selector = labels.Nothing()
	}
	return Guard{budget, selector}
}

// Guards reports whether the budget selects a workload's pods.
func (g Guard) Guards(w workload.Workload) bool {
	return g.Selector.Matches(labels.Set(w.PodMeta.Labels)) && g.Namespace == w.GetNamespace() && !clusters.Finished(w.Object)
}

// Budget is a PodDisruptionBudget of the hub, with the workloads that it guards.
type Budget struct {
	*policyv1.PodDisruptionBudget
	// Replicas is what those workloads ask for, and Given what each member has of them.
	Replicas int
	Given    clusters.Counts
	// OthersAvailable counts the available pods of all but the workload that is being decided.
	OthersAvailable int
}

// Add counts one of its workloads, which has these counts. The subject is the one that is being decided.
func (b *Budget) Add(object workload.Object, binding *karmada.ResourceBinding, counts clusters.Counts, members []clusters.Member, subject bool) {
	b.Given = b.Given.Plus(counts)
	if binding.Spec.SchedulerName == apis.SchedulerName {
		b.Replicas += int(binding.Spec.Replicas)
	} else { // Karmada's own scheduler may give each member all of them.
		b.Replicas += counts.Total()
	}
	for _, m := range members {
		if !subject && !m.Closed.Is(clusters.Lost) {
			b.OthersAvailable += min(CopyOf(object, binding.StatusIn(m.Name)).Available, counts[m.Name])
		}
	}
}

// desiredHealthy returns how many pods must serve in the whole fleet. Percentages are rounded up, as in one cluster.
func (b Budget) desiredHealthy() int {
	if most, err := intstr.GetScaledValueFromIntOrPercent(b.Spec.MaxUnavailable, b.Replicas, true); err == nil {
		return max(b.Replicas-most, 0)
	}
	least, _ := intstr.GetScaledValueFromIntOrPercent(b.Spec.MinAvailable, b.Replicas, true) // A budget with neither asks for none.
	return least
}

// Guarded is what one member shows of a budget's pods.
type Guarded struct {
	// Down counts its replicas that are not healthy, and Draining the healthy ones on cordoned nodes.
	Down, Draining int
	// Floor is how many its copy of the budget keeps now.
	Floor int
}

// drainTurn is several times as long as kubectl drain waits to try an eviction again.
const drainTurn = 30 * time.Second

// Floors divides a budget: it returns the minAvailable of each member's copy, given the last answer.
//
// The disruptions that the fleet may have are first set against pods that are down, and then go where a drain waits for them.
// A floor is lowered only by what other members have confirmed of theirs, so that those in force never add up to too few.
func (b Budget) Floors(members map[string]Guarded, former clusters.Counts, t *move.Timer) clusters.Counts {
	allowed := b.Given.Total() - b.desiredHealthy()
	spare, down, next, draining, sure := clusters.Counts{}, clusters.Counts{}, clusters.Counts{}, clusters.Counts{}, clusters.Counts{}
	for name, m := range members {
		n := b.Given[name]
		down[name], draining[name], sure[name] = min(m.Down, n), min(m.Down+m.Draining, n), min(m.Floor, n)
		next[name] = min(down[name]+1, draining[name])
		if floor, written := former[name]; written {
			sure[name] = min(sure[name], floor)
		}
	}
	left := b.Given.Deal(allowed, spare, down)
	// A node may be cordoned with no drain, so members take turns if there is not one for each.
	if asking := draining.Minus(down).Compact().Names(); left > 0 && left < len(asking) {
		turn := t.Now.Truncate(drainTurn)
		first := asking[int(turn.Unix()/int64(drainTurn/time.Second))%len(asking)]
		spare[first]++
		left--
		t.AgainAt(turn.Add(drainTurn))
	}
	for _, most := range []clusters.Counts{next, draining, b.Given} {
		left = b.Given.Deal(left, spare, most)
	}
	floors, slack := clusters.Counts{}, max(sure.Total()-b.desiredHealthy(), 0)
	for _, name := range sure.Names() {
		floors[name] = max(b.Given[name]-spare[name]+max(-allowed, 0), sure[name]-slack)
		slack -= max(sure[name]-floors[name], 0)
	}
	return floors
}

// serving counts the pods that are available, or will be once those that arrive are, and that stay under some counts.
func (d *decider) serving(counts, arriving clusters.Counts) int {
	n := 0
	for member, given := range counts {
		n += min(d.available(member)+arriving[member], given)
	}
	return n
}

// budgetForbids returns the budget that would be broken if only so many of the workload's pods served.
func (d *decider) budgetForbids(serving int) move.Cause {
	for _, b := range d.Budgets() {
		if serving+b.OthersAvailable < b.desiredHealthy() {
			d.AgainAt(d.Now.Add(timeout)) // The other workloads' recovery raises no event for this one.
			return move.Cause{Kind: move.BudgetClosed, Subject: b.Name}
		}
	}
	return move.Cause{}
}

// ownerForbids returns the mark or the budget by which the owner of some members' pods has said no to any move.
// The pods of a lost member are past protecting.
func (d *decider) ownerForbids(from clusters.Counts) move.Cause {
	for _, member := range from.Names() {
		if d.isLost(member) {
			continue
		}
		if cause := d.Keeps(member); cause.Kind != move.OnTarget {
			d.WantsRoom = true // A mark that is taken off a running pod raises no event.
			return cause
		}
		for _, b := range d.Budgets() {
			if move.NeverAllows(b.PodDisruptionBudget) {
				return move.Cause{Kind: move.BudgetClosed, Subject: b.Name}
			}
		}
	}
	return move.Cause{}
}

// forbids returns why a step that has not been added to the counts may not begin. A budget is asked as it will be when the old pods go.
func (d *decider) forbids(step *Step) move.Cause {
	if cause := d.ownerForbids(step.From); cause.Kind != move.OnTarget || d.areLost(step.From) {
		return cause
	}
	if step.NoSurge {
		return d.budgetForbids(d.serving(d.counts.Minus(step.From), nil))
	}
	return d.budgetForbids(d.serving(d.counts.Plus(step.To).Minus(step.From), step.To))
}
