package shortlist

import (
	"math"
)

// partition puts nodes into classes, in which they agree in all that the cycle's plugins read but their room and their pods.
type partition struct {
	// classes is by row. The nodes of class 0 are ruled out.
	classes []uint16
	// count includes class 0.
	count int
	// These are only kept to be used again.
	holding, renumbered []uint16
}

// zeroed returns n zero values, in the memory of a slice if it has enough.
func zeroed[T any](s []T, n int) []T {
	return append(s[:0], make([]T, n)...)
}

func fill(s []uint16, value uint16) []uint16 {
	for i := range s {
		s[i] = value
	}
	return s
}

// divide makes the classes for a survey. It returns false if there would be very many.
func (p *partition) divide(n *nodes, survey *Survey) bool {
	p.classes, p.count = fill(zeroed(p.classes, n.Rows()), 1), 2
	for _, trait := range survey.traits() {
		if c := n.columnOf(trait); (len(c.values) > 1 || c.rulesOut) && !p.refine(c.numbers, len(c.values)) {
			return false
		}
	}
	for _, relation := range survey.relations {
		if relation.Images == nil {
			continue
		}
		for names := range relation.Images {
			if p.markHolders(n, names) && !p.refine(p.holding, 2) {
				return false
			}
		}
	}
	return true
}

// markHolders sets holding to 2 for the nodes that list one of the names, and to 1 for the others. It reports whether any does.
func (p *partition) markHolders(n *nodes, names []string) (some bool) {
	for _, name := range names {
		for _, row := range n.holders[name] {
			if !some {
				p.holding, some = fill(zeroed(p.holding, n.Rows()), 1), true
			}
			p.holding[row] = 2
		}
	}
	return some
}

// refine splits each class by a number from 1 to most, and rules out the nodes that have 0.
func (p *partition) refine(numbers []uint16, most int) bool {
	width := most + 1
	if p.count*width > math.MaxUint16 {
		return false
	}
	p.renumbered = zeroed(p.renumbered, p.count*width)
	const unseen, ruledOut = 0, 1 // The classes are stored as one more than they are.
	fill(p.renumbered[:width], ruledOut)
	for class := range p.count {
		p.renumbered[class*width] = ruledOut
	}
	classes, renumbered, count := p.classes, p.renumbered, uint16(1)
	for row, number := range numbers[:len(classes)] {
		pair := &renumbered[int(classes[row])*width+int(number)]
		if *pair == unseen {
			count++
			*pair = count
		}
		classes[row] = *pair - 1
	}
	p.count = int(count)
	return true
}
