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

func TestATopologyThatIsBorrowedMeanwhileReadsNoNodeAgain(t *testing.T) {
	store := cache.NewIndexer(cache.MetaNamespaceKeyFunc, nil)
	all, read := spread.NewTopologies(corelisters.NewNodeLister(store)), 0
	join := func(name string) {
		f.Must(t, store.Add(f.Node(name)))
		all.NodeChanged(name)
	}
	count := func(topology *spread.Topology) int {
		return len(topology.Where("any", func(*v1.Node) bool { read++; return true }))
	}
	for i := range 10 {
		join(fmt.Sprint("a", i))
	}
	all.GiveBack(all.Borrow())
	warm := all.Borrow()
	count(warm)
	all.GiveBack(warm)
	first, second := all.Borrow(), all.Borrow()
	join("b1")
	third := all.Borrow()
	if got := fmt.Sprint(count(first), count(second), count(third)); got != "10 10 11" || read != 11 {
		t.Errorf("they have %s nodes, of which %d were read", got, read)
	}
}
