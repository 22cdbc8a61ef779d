package autoscale

import (
	"fmt"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	quota "k8s.io/apiserver/pkg/quota/v1"
	"k8s.io/kubernetes/pkg/quota/v1/evaluator/core"
	"k8s.io/utils/clock"
)

// evaluator is the one that the API server admits pods with. It needs no lister for that.
var evaluator = core.NewPodEvaluator(nil, clock.RealClock{})

// charges holds what placeholders would use of each ResourceQuota in their group's namespace, by its name.
type charges map[string]v1.ResourceList

// usage is what a room adds to its namespace's. A pod that runs keeps its node meanwhile, so its replacement counts in
// full. One that is Pending is counted already, and has no node.
func (r Room) usage() v1.ResourceList {
	// These fail only for an object that is no pod.
	model, _ := evaluator.Usage(r.Model)
	like, _ := evaluator.Usage(r.Like)
	if r.Like.Spec.NodeName == "" {
		return quota.SubtractWithNonNegativeResult(model, like)
	}
	return quota.Max(model, like) // Admission may have added limits.
}

// withinQuota returns how many of the first rooms a namespace's quotas would admit as pods, beside its other groups'
// placeholders, and what those use. The error names the quota that refuses the next. The lock must be held.
func (p *Placeholders) withinQuota(namespace string, rooms []Room) (int, charges, error) {
	quotas, _ := p.quotas.ResourceQuotas(namespace).List(labels.Everything()) // Listers do not fail.
	own, taken := charges{}, charges{}
	for _, q := range quotas {
		taken[q.Name] = q.Status.Used
		for _, other := range p.granted {
			if other.key.Namespace == namespace {
				taken[q.Name] = quota.Add(taken[q.Name], other.charges[q.Name])
			}
		}
	}
	for i, room := range rooms {
		usage := quota.RemoveZeros(room.usage())
		matching := slices.DeleteFunc(slices.Clone(quotas), func(q *v1.ResourceQuota) bool {
			matches, err := evaluator.Matches(q, room.Model)
			return err == nil && !matches
		})
		for _, q := range matching {
			total := quota.Mask(quota.Add(quota.Add(taken[q.Name], own[q.Name]), usage), quota.ResourceNames(usage))
			if fits, exceeded := quota.LessThanOrEqual(total, q.Status.Hard); !fits {
				return i, own, fmt.Errorf("the ResourceQuota %s has no %s left for one more pod", q.Name, slices.Min(exceeded))
			}
		}
		for _, q := range matching {
			own[q.Name] = quota.Add(own[q.Name], usage)
		}
	}
	return len(rooms), own, nil
}
