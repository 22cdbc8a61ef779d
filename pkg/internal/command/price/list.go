// Package price reads a user's prices, and says what a CPU costs on each node. It knows no price of its own.
package price

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"
)

// List is a price file. The first entry that matches a node counts.
type List struct {
	entries []entry
	// shapes files the entries by the labels that they read, so that a cloud's whole catalogue costs a node a few look-ups.
	shapes map[string]*shape
}

type entry struct {
	number, line int
	selector     labels.Set
	price        float64
	// perCPU is false if the price is a node's.
	perCPU bool
}

func (e entry) String() string {
	return fmt.Sprintf("entry %d (line %d)", e.number, e.line)
}

// shape holds the entries whose selectors have the same keys.
type shape struct {
	keys []string
	// first holds the number of the first entry for each set of values.
	first map[string]int
}

// valuesOf returns the values of the shape's keys as one text, or false if a label is missing.
func (s *shape) valuesOf(set labels.Labels) (string, bool) {
	var values strings.Builder
	for _, key := range s.keys {
		value, ok := set.Lookup(key)
		if !ok {
			return "", false
		}
		values.WriteString(value + ",")
	}
	return values.String(), true
}

func (l *List) add(e entry) {
	keys := slices.Sorted(maps.Keys(e.selector))
	name := strings.Join(keys, ",")
	if l.shapes[name] == nil {
		l.shapes[name] = &shape{keys, map[string]int{}}
	}
	s := l.shapes[name]
	if values, _ := s.valuesOf(e.selector); s.first[values] == 0 {
		s.first[values] = e.number
	}
	l.entries = append(l.entries, e)
}

// match returns the first entry whose selector the labels meet.
func (l *List) match(set labels.Labels) (entry, bool) {
	first := 0
	for _, s := range l.shapes {
		if values, ok := s.valuesOf(set); ok && s.first[values] > 0 && (first == 0 || s.first[values] < first) {
			first = s.first[values]
		}
	}
	if first == 0 {
		return entry{}, false
	}
	return l.entries[first-1], true
}
