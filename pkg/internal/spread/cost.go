package spread

import (
	"maps"
	"math"
	"math/bits"
	"strconv"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-scheduler/berth/pkg/apis"
)

const (
	// noSlotCost is below every slot's cost. At -2^27 or less, Karpenter would take the pod's node for empty.
	noSlotCost = -1 << 26
	// overflowCost lies between that and the slots' costs. No slot implies it, so a pod notes it as Berth's own.
	overflowCost = -1 << 25
	// LeastCost is Berth's too on a pod with no slot. It marks the pod that its ReplicaSet is to remove next,
	// and pods that v0.1.0 placed may carry it.
	LeastCost = math.MinInt32
	// noOwnCost says that a deletion cost which looks like Berth's is a user's.
	noOwnCost = "none"
)

func (n Number) cost() int {
	switch n {
	case NoSlot:
		return noSlotCost
	case Overflow:
		return overflowCost
	}
	return -int(n)
}

// implies reports whether a deletion cost is taken for Berth's on a pod with the number, unless the pod says otherwise.
func (n Number) implies(cost int) bool {
	return cost == n.cost() || (n == NoSlot && cost == LeastCost)
}

// CostOf returns a pod's deletion cost, and whether a user set it.
func CostOf(pod *v1.Pod) (cost int, users bool) {
	text, has := pod.Annotations[v1.PodDeletionCost]
	cost, _ = strconv.Atoi(text) // The API server takes only numbers.
	if own, noted := pod.Annotations[apis.AnnotationOwnCost]; noted {
		return cost, has && text != own
	}
	return cost, has && !NumberOf(pod).implies(cost)
}

// Costs turns a group's numbers into deletion costs. In the zero value a cost is minus the number.
type Costs struct {
	// The costs are shifted if span is above 0. They then lie between two bounds, and count down from below+span.
	below, above, span int
}

// CostsFor returns the costs for pods that are to carry these numbers. They are shifted only if a pod would
// otherwise go before one to which a user gave a negative cost, and they stay below a user's positive ones.
func CostsFor(numbers map[*v1.Pod]Number) Costs {
	c, least, highest := Costs{below: math.MinInt, above: math.MaxInt32}, 0, NoSlot
	// unslotted is how many values the pods with no slot take.
	unslotted := 1
	for pod, number := range numbers {
		switch cost, users := CostOf(pod); {
		case !users:
			least, highest = min(least, number.cost()), max(highest, number)
			if number == Overflow {
				unslotted = 2
			}
		case cost < 0:
			c.below = max(c.below, cost)
		case cost > 0:
			c.above = min(c.above, cost)
		}
	}
	if least > c.below {
		return Costs{}
	}
	// With room to spare, most scalings leave the other pods' costs as they are.
	if c.span = unslotted + 1<<bits.Len(uint(highest)); c.below+c.span > c.above {
		c.span = int(highest) + unslotted
	}
	return c
}

func (c Costs) of(n Number) int {
	switch {
	case c.span == 0:
		return n.cost()
	case n == NoSlot:
		return c.below + 1
	case n == Overflow:
		return min(c.below+2, c.above-1)
	}
	// Where there are too few values, the pods that would go last share one.
	return min(c.below+c.span+1-int(n), c.above-1)
}

// Annotations is Number.Annotations under these costs.
func (c Costs) Annotations(pod *v1.Pod, n Number, withCost bool) map[string]string {
	wanted := map[string]string{apis.AnnotationSlot: n.text()}
	if cost, users := CostOf(pod); withCost {
		own := ""
		switch {
		case users && n.Carried().implies(cost):
			own = noOwnCost
		case !users && c.of(n) != n.Carried().cost():
			own = strconv.Itoa(c.of(n))
		}
		wanted[apis.AnnotationOwnCost] = own
		if !users {
			wanted[v1.PodDeletionCost] = strconv.Itoa(c.of(n))
		}
	}
	maps.DeleteFunc(wanted, func(key, value string) bool { return pod.Annotations[key] == value })
	return wanted
}
