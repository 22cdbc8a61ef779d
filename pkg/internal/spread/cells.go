package spread

import (
	"cmp"
	"slices"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-scheduler/berth/pkg/apis/v1alpha1"
	"github.com/berth-scheduler/berth/pkg/internal/spread/split"
)

// CellCounts is a Counts by the second key. Its lists are by cell, and empty for a split with one key. A pod that is in
// a domain and in none of its cells, as when its zone is cordoned, takes no part in it.
type CellCounts struct {
	Placed         [][]*v1.Pod
	Actual, Target []int
}

func (t *Counts) countCells(topology *Topology) {
	grid := t.Layout.Grid
	if grid == nil {
		return
	}
	t.Cells = CellCounts{Placed: make([][]*v1.Pod, len(grid.Cells)), Actual: make([]int, len(grid.Cells))}
	for _, pod := range slices.Concat(t.Placed...) {
		if c := t.Layout.CellOf(topology.Node(pod.Spec.NodeName)); c != split.NoCell {
			t.Cells.Placed[c] = append(t.Cells.Placed[c], pod)
			t.Cells.Actual[c]++
		}
	}
}

// forCells returns how much of each domain's target is left for its cells, given the pods by domain and by cell.
func (l Layout) forCells(target, inDomains, inCells []int) []int {
	sums := l.Grid.Sums(inCells)
	for d := range sums {
		sums[d] = max(target[d]-(inDomains[d]-sums[d]), 0)
	}
	return sums
}

// cellStatus is in order of domain and zone.
func (t *Counts) cellStatus() []v1alpha1.CellStatus {
	var cells []v1alpha1.CellStatus
	for c, actual := range t.Cells.Actual {
		cell := t.Layout.Grid.Cells[c]
		cells = append(cells, v1alpha1.CellStatus{Domain: t.Layout.Shares[cell.Domain].Domain, Value: cell.Zone, Actual: int32(actual), Target: int32(t.Cells.Target[c])})
	}
	slices.SortFunc(cells, func(a, b v1alpha1.CellStatus) int {
		return cmp.Or(cmp.Compare(a.Domain, b.Domain), cmp.Compare(a.Value, b.Value))
	})
	return cells
}

// CellMiss is how far a cell is from its target, either way.
func CellMiss(c v1alpha1.CellStatus) int32 {
	return max(c.Actual-c.Target, c.Target-c.Actual)
}
