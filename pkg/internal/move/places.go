package move

import (
	"cmp"
	"math"
	"slices"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-scheduler/berth/pkg/internal/spread/split"
)

// outside stands for the nodes of no domain.
const outside = -1

// place is a domain and, under a second key, one of its cells.
type place struct{ domain, cell int }

func (p place) compare(other place) int {
	return cmp.Or(cmp.Compare(p.domain, other.domain), cmp.Compare(p.cell, other.cell))
}

// placeOf returns the place of a node, which may be nil.
func (g *Group) placeOf(node *v1.Node) place {
	if node != nil {
		if domain, ok := g.Layout.DomainOf(node); ok {
			return place{domain, g.Layout.CellOf(node)}
		}
	}
	return place{outside, split.NoCell}
}

// placeNamed returns the place that the record of a move names.
func (g *Group) placeNamed(domain, zone string) place {
	if d, listed := g.Layout.Index(domain); listed {
		return place{d, g.Layout.Cell(d, zone)}
	}
	return place{outside, split.NoCell}
}

// nameOf is the reverse.
func (g *Group) nameOf(p place) (domain, zone string) {
	if p.domain != outside {
		domain = g.Layout.Shares[p.domain].Domain
	}
	if p.cell != split.NoCell {
		zone = g.Layout.Grid.Cells[p.cell].Zone
	}
	return domain, zone
}

// effect is negative if moving a pod brings the group nearer to its target, which every move must, and positive if
// it takes it further. The weighted key outranks the even one, which has a say only in moves within a domain.
func (g *Group) effect(from, to place) int {
	if from.domain != to.domain {
		return cmp.Compare(g.distance(moved(g.Actual, from.domain, to.domain)), g.distance(g.Actual))
	}
	if from.cell == split.NoCell || to.cell == split.NoCell {
		return 0
	}
	grid := g.Layout.Grid
	return cmp.Compare(grid.Unevenness(moved(g.Cells.Actual, from.cell, to.cell)), grid.Unevenness(g.Cells.Actual))
}

// distance measures how far counts by domain are from the target. It adds the shortfalls with and without swaps
// between equal domains: the first is what counts, but the scheduler follows the second, so a step that only helps
// the second can be needed on the way.
func (g *Group) distance(counts []int) int {
	return split.Shortfall(counts, g.Layout.Target(g.Size(), counts)) + split.Shortfall(counts, g.Layout.Counts(g.Size()))
}

// moved returns counts with one pod moved.
func moved(counts []int, from, to int) []int {
	counts = slices.Clone(counts)
	if from != outside {
		counts[from]--
	}
	if to != outside {
		counts[to]++
	}
	return counts
}

// surplus returns the domains that hold too many pods, the one with the highest slot first.
func (g *Group) surplus() []int {
	var domains []int
	unswapped := g.Layout.Counts(g.Size())
	for d, count := range g.Actual {
		if count > g.Target[d] && count > unswapped[d] {
			domains = append(domains, d)
		}
	}
	lastSlot := func(d int) int {
		if slot, ok := g.Layout.Slot(d, g.Actual[d]-1); ok {
			return slot
		}
		return math.MaxInt
	}
	slices.SortFunc(domains, func(a, b int) int { return cmp.Compare(lastSlot(b), lastSlot(a)) })
	if len(g.Outside) > 0 {
		domains = slices.Insert(domains, 0, outside)
	}
	return domains
}

// unevenCells returns the cells that hold too many of the pods which their domains have now. Those that are above
// their target come first. While pods are missing there are none: the newcomers may even the zones out.
func (g *Group) unevenCells() []int {
	grid := g.Layout.Grid
	if grid == nil || g.AwaitsPods() {
		return nil
	}
	var cells []int
	for c, surplus := range grid.Surplus(grid.Sums(g.Cells.Actual), g.Cells.Actual) {
		if surplus {
			cells = append(cells, c)
		}
	}
	slices.SortStableFunc(cells, func(a, b int) int { return cmp.Compare(g.excess(b), g.excess(a)) })
	return cells
}

// excess is how many pods a cell has above its target.
func (g *Group) excess(cell int) int {
	return g.Cells.Actual[cell] - g.Cells.Target[cell]
}

// lacksPod reports whether a place has fewer pods than its target.
func (g *Group) lacksPod(p place) bool {
	return (p.domain != outside && g.Actual[p.domain] < g.Target[p.domain]) || (p.cell != split.NoCell && g.excess(p.cell) < 0)
}

// bringsHome reports whether a node is in the domain of a StatefulSet pod's ordinal, and the pod is not. The scheduler sends it
// there whatever the counts. That is a step on the way even if the domain is full, since it then holds a pod that belongs elsewhere.
func (g *Group) bringsHome(pod *v1.Pod, node *v1.Node) bool {
	slot := g.Workload.OwnSlot(pod)
	if slot == 0 || g.IsPart() {
		return false
	}
	own, _, ok := g.Layout.Owner(slot)
	return ok && g.placeOf(node).domain == own && g.placeOf(g.nodeOf(pod)).domain != own
}

// isFull reports whether every domain is at its maximum, or has no share.
func (g *Group) isFull() bool {
	return slices.Equal(g.Layout.Counts(g.Size()), g.Layout.Counts(g.Size()+1))
}
