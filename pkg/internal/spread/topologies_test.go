package spread_test

import (
	"fmt"
	"testing"

	v1 "k8s.io/api/core/v1"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/tools/cache"

	"github.com/berth-scheduler/berth/pkg/internal/spread"
	f "github.com/berth-scheduler/berth/pkg/internal/test/fixture"
)

func TestABorrowedTopologyHasEveryChangeBeforeAndNoneAfter(t *testing.T) {
	store, model := cache.NewIndexer(cache.MetaNamespaceKeyFunc, nil), f.Node("a")
	all, joined := spread.NewTopologies(corelisters.NewNodeLister(store)), 0
	inZone := func(topology *spread.Topology) int { return len(topology.Values(v1.LabelTopologyZone)["a"]) }
	for _, tc := range []struct {
		joining int
		reused  bool
	}{{1, true}, {10, true}, {1000, false}, {1, true}} {
		first, before := all.Borrow(), joined
		for range tc.joining {
			node := *model
			node.Name, joined = fmt.Sprint("a", joined), joined+1
			f.Must(t, store.Add(&node))
			all.NodeChanged(node.Name)
		}
		if inZone(first) != before {
			t.Errorf("one that was borrowed with %d nodes has %d", before, inZone(first))
		}
		all.GiveBack(first)
		second := all.Borrow()
		if inZone(second) != joined || (second == first) != tc.reused {
			t.Errorf("after %d more it has %d of %d nodes, and reused is %t", tc.joining, inZone(second), joined, second == first)
		}
		all.GiveBack(second)
	}
}
