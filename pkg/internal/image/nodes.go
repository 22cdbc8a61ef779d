package image

import (
	"sync"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/tools/cache"

	"github.com/berth-scheduler/berth/pkg/internal/image/platform"
	"github.com/berth-scheduler/berth/pkg/internal/kube/watch"
)

// NodeKinds returns a function that lists one node of each kind in an informer's store. It goes over the
// store only after a change that may matter, and returns the same list while the kinds are the same.
func NodeKinds(informer cache.SharedInformer) (func() []platform.Node, error) {
	var (
		mu    sync.Mutex
		kinds []platform.Node
		// examples names one node of each kind. It is nil while the kinds are in doubt.
		examples map[platform.Node]string
	)
	_, err := informer.AddEventHandler(watch.Everything(func(before, after *v1.Node) {
		if before != nil && after != nil && platform.NodeOf(before) == platform.NodeOf(after) {
			return
		}
		mu.Lock()
		defer mu.Unlock()
		if (before != nil && examples[platform.NodeOf(before)] == before.Name) || (after != nil && examples[platform.NodeOf(after)] == "") {
			examples = nil
		}
	}))
	return func() []platform.Node {
		mu.Lock()
		defer mu.Unlock()
		if examples == nil {
			examples = map[platform.Node]string{}
			for _, node := range watch.Typed[*v1.Node](informer.GetStore().List()) {
				examples[platform.NodeOf(node)] = node.Name
			}
			if found := sets.KeySet(examples); !found.Equal(sets.New(kinds...)) {
				kinds = found.UnsortedList()
			}
		}
		return kinds
	}, err
}
