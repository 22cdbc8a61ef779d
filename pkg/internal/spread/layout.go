package spread

import (
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-scheduler/berth/pkg/internal/spread/split"
)

// Layout is a group's domains and their slots.
type Layout struct {
	*split.Sequence
	// Grid is nil for a split with one key.
	Grid *split.Grid
	rule *Rule
}

// Layout returns the group's layout. If that depends on usable nodes, usable says which its pods could use if they were empty.
func (g *Group) Layout(topology *Topology, usable func(*v1.Node) bool) Layout {
	eligible := func(node *v1.Node) bool { return g.Rule.Admits(node) && usable(node) }
	shares := g.Rule.Shares
	if g.Rule.Discovered() {
		for _, value := range valuesWith(topology.Values(g.Rule.TopologyKey), eligible) {
			shares = append(shares, split.Share{Domain: value, Weight: 1, Max: split.Unbounded})
		}
	}
	l := topology.last
	if topology.lastFor != g.Workload.Name || l.rule == nil || l.rule.Identity != g.Rule.Identity || !l.hasDomains(shares) {
		l = Layout{Sequence: split.New(g.Workload.Name, shares), rule: g.Rule}
	}
	if g.Rule.EvenAcross != "" {
		zones := make([][]string, len(l.Shares))
		offered := g.Zones
		if g.addsZones() && offered == nil {
			offered = slices.DeleteFunc(valuesWith(topology.Values(g.Rule.EvenAcross), eligible), func(zone string) bool { return zone == "" })
		}
		for d, share := range l.Shares {
			if zones[d] = offered; !g.addsZones() {
				zones[d] = valuesWith(topology.Zones(g.Rule, share.Domain), eligible)
			}
		}
		if !l.hasZones(zones) {
			l.Grid = split.NewGrid(g.Workload.Name, l.Sequence, zones)
		}
	}
	topology.lastFor, topology.last = g.Workload.Name, l
	return l
}

// valuesWith returns the values of which some node passes a test.
func valuesWith(nodesOf map[string][]*v1.Node, passes func(*v1.Node) bool) []string {
	var values []string
	for value, nodes := range nodesOf {
		if slices.ContainsFunc(nodes, passes) {
			values = append(values, value)
		}
	}
	return values
}

func (l Layout) hasDomains(shares []split.Share) bool {
	return len(shares) == len(l.Shares) && !slices.ContainsFunc(shares, func(share split.Share) bool {
		_, known := l.Index(share.Domain)
		return !known
	})
}

func (l Layout) hasZones(zones [][]string) bool {
	cells := 0
	for d := range zones {
		if slices.ContainsFunc(zones[d], func(zone string) bool { return l.Cell(d, zone) == split.NoCell }) {
			return false
		}
		cells += len(zones[d])
	}
	return l.Grid != nil && cells == len(l.Grid.Cells)
}

// DomainOf returns the index of the node's domain, or false if it is in none.
func (l Layout) DomainOf(node *v1.Node) (int, bool) {
	value, ok := l.rule.ValueOf(node)
	if !ok {
		return 0, false
	}
	return l.Index(value)
}

// Cell returns the index of one of domain d's zones, or NoCell.
func (l Layout) Cell(d int, zone string) int {
	if l.Grid == nil {
		return split.NoCell
	}
	return l.Grid.Index(split.Cell{Domain: d, Zone: zone})
}

// CellOf returns the index of the node's cell, or NoCell.
func (l Layout) CellOf(node *v1.Node) int {
	if d, ok := l.DomainOf(node); ok {
		return l.Cell(d, l.rule.ZoneOf(node))
	}
	return split.NoCell
}

// Locate returns the domain and the cell of what Rule.PlaceOf returned, or false if that is in no domain.
func (l Layout) Locate(place string) (d, cell int, ok bool) {
	value, zone, _ := strings.Cut(place, placeSeparator)
	if d, ok = l.Index(value); !ok {
		return 0, split.NoCell, false
	}
	return d, l.Cell(d, zone), true
}

// Number returns the number for domain d's pod i, counted from 0. That is its slot, except that on discovered
// domains it is the pod's rank in its domain, so that a new domain renumbers nothing. Ranks tie, which a second key cannot afford.
func (l Layout) Number(d, i int) Number {
	if l.rule.Discovered() && l.Grid == nil {
		return Number(i + 1)
	}
	slot, ok := l.Slot(d, i)
	if !ok && i < l.Shares[d].Max {
		return Overflow
	}
	return Number(slot)
}

// FreeNumber returns the number for a new pod in domain d, of a group that is heading for n pods: the lowest of its
// cell's that is not taken, and otherwise of its domain's.
func (l Layout) FreeNumber(d, cell, n int, taken func(Number) bool) Number {
	if cell != split.NoCell {
		for _, slot := range l.Grid.Slots(cell, n) {
			if !taken(Number(slot)) {
				return Number(slot)
			}
		}
	}
	for i := 0; ; i++ {
		if number := l.Number(d, i); number.Carried() == NoSlot || !taken(number) {
			return number
		}
	}
}

// CellRanks orders each domain's cells for the next pod of a group that is heading for n pods, given its pods by
// domain and by cell. The best has rank 0. ownSlot is the slot of the pod's ordinal, or 0.
func (l Layout) CellRanks(inDomains, inCells []int, n, ownSlot int) []int {
	return l.Grid.Ranks(l.forCells(l.Target(n, inDomains), inDomains, inCells), inCells, n, ownSlot)
}
