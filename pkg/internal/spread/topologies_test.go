package spread_test

import (
	"fmt"
	"slices"
	"testing"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/tools/cache"
	"pgregory.net/rapid"

	"github.com/berth-scheduler/berth/pkg/internal/kube/watch"
	"github.com/berth-scheduler/berth/pkg/internal/spread"
	f "github.com/berth-scheduler/berth/pkg/internal/test/fixture"
	"github.com/berth-scheduler/berth/test/testbed/property"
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
	third, fourth := all.Borrow(), all.Borrow()
	if got := fmt.Sprint(count(first), count(second), count(third), count(fourth)); got != "10 10 11 11" || read != 12 {
		t.Errorf("they have %s nodes, of which %d were read", got, read)
	}
}

func TestEveryBorrowerGetsTheNodesOfItsTime(t *testing.T) {
	property.Check(t, func(t *rapid.T) {
		store := cache.NewIndexer(cache.MetaNamespaceKeyFunc, nil)
		all := spread.NewTopologies(corelisters.NewNodeLister(store))
		type loan struct {
			*spread.Topology
			nodes sets.Set[*v1.Node]
		}
		var loans []loan
		change := func(apply func(obj any) error) func(*rapid.T) {
			return func(t *rapid.T) {
				node := &v1.Node{ObjectMeta: metav1.ObjectMeta{Name: rapid.StringMatching("[a-d]").Draw(t, "node")}}
				if err := apply(node); err != nil {
					t.Fatal(err)
				}
				all.NodeChanged(node.Name)
			}
		}
		t.Repeat(map[string]func(*rapid.T){
			"put":    change(store.Add),
			"delete": change(store.Delete),
			"borrow": func(*rapid.T) {
				loans = append(loans, loan{all.Borrow(), sets.New(watch.Typed[*v1.Node](store.List())...)})
			},
			"ask and give back": func(t *rapid.T) {
				if len(loans) == 0 {
					t.Skip("none is borrowed")
				}
				i := rapid.IntRange(0, len(loans)-1).Draw(t, "loan")
				got := loans[i].Where(rapid.StringMatching("[xy]").Draw(t, "question"), func(*v1.Node) bool { return true })
				if len(got) != len(loans[i].nodes) || !loans[i].nodes.HasAll(got...) {
					t.Fatalf("it has %d nodes, which are not the %d of its time", len(got), len(loans[i].nodes))
				}
				all.GiveBack(loans[i].Topology)
				loans = slices.Delete(loans, i, i+1)
			},
		})
	})
}
