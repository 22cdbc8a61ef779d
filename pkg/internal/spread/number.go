package spread

import (
	"math"
	"strconv"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-scheduler/berth/pkg/apis"
)

// Number is what a pod carries in its slot annotation. Pods with higher numbers go first in a scale-down.
type Number int

// NoSlot is the number of a pod that the sequence has no place for. It carries no slot annotation.
const NoSlot Number = 0

const (
	// noSlotCost is below every slot's cost. At -2^27 or less, Karpenter would take the pod's node for empty.
	noSlotCost = -1 << 26
	// LeastCost is Berth's too on a pod with no slot. It marks the pod that its ReplicaSet is to remove next,
	// and pods that v0.1.0 placed may carry it.
	LeastCost = math.MinInt32
)

// NumberOf reads a pod's slot annotation.
func NumberOf(pod *v1.Pod) Number {
	n, _ := strconv.Atoi(pod.Annotations[apis.AnnotationSlot])
	return Number(max(n, 0))
}

func (n Number) cost() int {
	if n == NoSlot {
		return noSlotCost
	}
	return -int(n)
}

// CostOf returns a pod's deletion cost, and whether a user set it: whether it does not follow from the pod's number.
func CostOf(pod *v1.Pod) (cost int, users bool) {
	text, has := pod.Annotations[v1.PodDeletionCost]
	cost, _ = strconv.Atoi(text) // The API server takes only numbers.
	number := NumberOf(pod)
	return cost, has && cost != number.cost() && (number != NoSlot || cost != LeastCost)
}

// Annotations returns the annotations that a pod must gain or change to carry the number, where an
// empty value means removal. A user's deletion cost is left alone.
func (n Number) Annotations(pod *v1.Pod, withCost bool) map[string]string {
	changes := map[string]string{}
	slot := ""
	if n != NoSlot {
		slot = strconv.Itoa(int(n))
	}
	if pod.Annotations[apis.AnnotationSlot] != slot {
		changes[apis.AnnotationSlot] = slot
	}
	if cost, users := CostOf(pod); withCost && !users && cost != n.cost() {
		changes[v1.PodDeletionCost] = strconv.Itoa(n.cost())
	}
	return changes
}
