package split

import (
	"cmp"
	"slices"
)

// Target returns the split of n pods that is nearest to the actual counts. It is Counts, except that
// domains with the same weight and bounds may trade places: moving a pod between those gains nothing.
func (s *Sequence) Target(n int, actual []int) []int {
	counts := s.Counts(n)
	peers := map[Share][]int{}
	for d, share := range s.Shares {
		share.Domain = ""
		peers[share] = append(peers[share], d)
	}
	target := make([]int, len(counts))
	for _, domains := range peers {
		// Peers take their slots in the order of Shares, so their counts descend.
		fullestFirst := slices.Clone(domains)
		slices.SortStableFunc(fullestFirst, func(a, b int) int { return cmp.Compare(actual[b], actual[a]) })
		for i, d := range fullestFirst {
			target[d] = counts[domains[i]]
		}
	}
	return target
}

// Shortfall returns how many pods the domains lack in all: the fewest moves or placements that reach the target.
func Shortfall(actual, target []int) int {
	short := 0
	for d := range target {
		short += max(target[d]-actual[d], 0)
	}
	return short
}
