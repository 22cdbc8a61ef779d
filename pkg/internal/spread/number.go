package spread

import (
	"strconv"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-scheduler/berth/pkg/apis"
)

// Number is what a pod carries in its slot annotation. Pods with higher numbers go first in a scale-down.
type Number int

// The numbers of pods that the sequence has no place for. Neither carries a slot annotation, so NumberOf reads both as NoSlot.
const (
	// NoSlot is for a pod in no domain, or beyond its domain's maximum. It goes first in a scale-down.
	NoSlot Number = 0
	// Overflow is for a pod in a domain at 0 %. It goes next, since the scheduler prefers such a domain to no domain.
	Overflow Number = -1
)

// NumberOf reads a pod's slot annotation.
func NumberOf(pod *v1.Pod) Number {
	n, _ := strconv.Atoi(pod.Annotations[apis.AnnotationSlot])
	return Number(max(n, 0))
}

// Annotations returns the annotations that a pod must gain or change to carry the number, where an
// empty value means removal. A user's deletion cost is left alone.
func (n Number) Annotations(pod *v1.Pod, withCost bool) map[string]string {
	return Costs{}.Annotations(pod, n, withCost)
}

// Carried returns what NumberOf reads from a pod that was given the number.
func (n Number) Carried() Number {
	return max(n, NoSlot)
}

func (n Number) text() string {
	if n.Carried() == NoSlot {
		return ""
	}
	return strconv.Itoa(int(n))
}
