package weightedspread

import (
	"slices"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-scheduler/berth/pkg/internal/spread"
	"github.com/berth-scheduler/berth/pkg/internal/spread/split"
)

// zoneBits is the room that refine makes below a domain's rank for that of a zone.
const zoneBits = 20

// zoneRanking orders the zones within each domain, and refuses none. It is the zero value for a split with one key.
type zoneRanking struct {
	layout spread.Layout
	// ranks is by cell.
	ranks []int
	// size counts the pods that the group is heading for, as far as that is known without going over them.
	size int
}

func rankZones(pod *v1.Pod, group *spread.Group, layout spread.Layout, inDomains, inCells []int) zoneRanking {
	if layout.Grid == nil {
		return zoneRanking{}
	}
	size := 1
	for _, count := range inDomains {
		size += count
	}
	size = max(size, group.Workload.Replicas)
	return zoneRanking{layout, layout.CellRanks(inDomains, inCells, size, group.Workload.OwnSlot(pod)), size}
}

// prefer makes a cell the best of its domain. It passes over NoCell.
func (z zoneRanking) prefer(cell int) {
	if cell == split.NoCell {
		return
	}
	own, row := z.ranks[cell], z.layout.Grid.Row(z.ranks, z.layout.Grid.Cells[cell].Domain)
	for i, rank := range row {
		if rank < own {
			row[i]++
		}
	}
	z.ranks[cell] = 0
}

// refine turns the rank of a node's domain into the node's own. Nodes in none of the domain's zones come last in it.
func (z zoneRanking) refine(domain rank, node *v1.Node) rank {
	if domain.refused() {
		return domain
	}
	refined := domain << zoneBits
	if z.layout.Grid == nil {
		return refined
	}
	d, ok := z.layout.DomainOf(node)
	if !ok {
		return refined
	}
	if cell := z.layout.CellOf(node); cell != split.NoCell {
		return refined + rank(z.ranks[cell])
	}
	return refined + rank(len(z.layout.Grid.Row(z.ranks, d)))
}

// best returns a domain's best zone, if it has any.
func (z zoneRanking) best(d int) (string, bool) {
	if z.layout.Grid == nil {
		return "", false
	}
	first, end := z.layout.Grid.Span(d)
	if first == end {
		return "", false
	}
	return z.layout.Grid.Cells[first+slices.Index(z.ranks[first:end], 0)].Zone, true
}
