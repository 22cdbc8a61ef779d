package rebalance

import (
	"sync"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/labels"
	corelisters "k8s.io/client-go/listers/core/v1"

	"github.com/berth-scheduler/berth/pkg/internal/spread"
)

// topologies lends each worker a topology of its own, since one is not safe for concurrent use.
type topologies struct {
	lister corelisters.NodeLister
	// version counts the changes to nodes.
	version atomic.Int64
	spare   sync.Pool
}

type topology struct {
	*spread.Topology
	version int64
}

func (t *topologies) borrow() *topology {
	spare, ok := t.spare.Get().(*topology)
	if version := t.version.Load(); !ok || spare.version != version {
		nodes, _ := t.lister.List(labels.Everything()) // Listers do not fail.
		return &topology{spread.NewTopology(nodes), version}
	}
	return spare
}

func (t *topologies) giveBack(borrowed *topology) {
	t.spare.Put(borrowed)
}
