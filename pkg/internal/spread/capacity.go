package spread

import (
	"slices"
	"sync"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-scheduler/berth/pkg/internal/upstream"
)

// LargeEnough narrows a test for nodes to those that could hold the pod if they were empty. The pod may be nil.
//
// A request that no node can meet rules out none. Either an extender or a DRA driver serves it, or the pod is
// better told what it lacks than that it has no domain.
func (t *Topology) LargeEnough(pod *v1.Pod, usable func(*v1.Node) bool) func(*v1.Node) bool {
	if pod == nil {
		return usable
	}
	telling := sync.OnceValue(func() v1.ResourceList {
		requests := upstream.Requests(pod)
		for name, request := range requests {
			if !slices.ContainsFunc(t.nodes, func(node *v1.Node) bool { return request.Cmp(node.Status.Allocatable[name]) <= 0 }) {
				delete(requests, name)
			}
		}
		return requests
	})
	return func(node *v1.Node) bool {
		for name, request := range telling() {
			if request.Cmp(node.Status.Allocatable[name]) > 0 {
				return false
			}
		}
		return usable(node)
	}
}
