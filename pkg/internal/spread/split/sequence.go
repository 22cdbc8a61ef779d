// Package split turns weights into a sequence of slots, each of which belongs to one domain.
//
// The first n slots are the split of n pods. Every such prefix is within one pod of the exact shares, and
// no domain shrinks as n grows, so placing, scaling down and rebalancing can all read the one sequence.
// The rule is from R. Tijdeman, "The chairman assignment problem", Discrete Mathematics 32 (1980).
package split

import (
	"cmp"
	"hash/fnv"
	"math"
	"slices"
)

// Unbounded is the Max of a share that has no maximum.
const Unbounded = math.MaxInt32

// horizon is how many slots are worked out at most. It is above the 150,000 pods of the largest
// supported cluster; the slots past it keep their order within a domain, and no more.
const horizon = 200_000

// Share is one domain's claim on the slots.
type Share struct {
	Domain   string
	Weight   int
	Min, Max int
}

// exhausted reports whether a domain that has this many slots gets no more.
func (s Share) exhausted(slots int) bool {
	return slots >= s.Max || (s.Weight == 0 && slots >= s.Min)
}

// Sequence is the slots of one workload, numbered from 1. It grows on demand and is not safe for
// concurrent use. Domains are identified by their index in Shares.
type Sequence struct {
	// Shares is in the order that breaks ties.
	Shares []Share

	index map[string]int
	// roundRobin is true for equal, unbounded shares, whose slots need no working out.
	roundRobin bool
	// slots holds each domain's slots so far, and length their total.
	slots  [][]int
	length int
}

// New returns the sequence for a workload. The name breaks ties, so that many workloads of one
// replica do not all choose the same domain; the order of the shares has no effect.
func New(workload string, shares []Share) *Sequence {
	type ranked struct {
		Share
		hash uint64
	}
	order := make([]ranked, len(shares))
	for i, share := range shares {
		order[i] = ranked{share, tieBreak(workload, share.Domain)}
	}
	slices.SortFunc(order, func(a, b ranked) int {
		if c := cmp.Or(cmp.Compare(b.Weight, a.Weight), cmp.Compare(a.hash, b.hash)); c != 0 {
			return c
		}
		return cmp.Compare(a.Domain, b.Domain)
	})
	s := &Sequence{
		Shares:     make([]Share, len(order)),
		index:      make(map[string]int, len(order)),
		slots:      make([][]int, len(order)),
		roundRobin: true,
	}
	for d, share := range order {
		s.Shares[d] = share.Share
		s.index[share.Domain] = d
		s.roundRobin = s.roundRobin && share.Weight > 0 && share.Weight == order[0].Weight && share.Min == 0 && share.Max == Unbounded
	}
	return s
}

// tieBreak must give the same answer in every release: running pods carry slots that came from it.
func tieBreak(workload, domain string) uint64 {
	h := fnv.New64a()
	_, _ = h.Write([]byte(workload + "\x00" + domain))
	// FNV leaves names that differ in their last letter close together, so stir.
	x := h.Sum64()
	x = (x ^ x>>33) * 0xff51afd7ed558ccd
	return x ^ x>>33
}

// Index returns the index of a domain in Shares.
func (s *Sequence) Index(domain string) (int, bool) {
	d, ok := s.index[domain]
	return d, ok
}

// Slot returns the slot of domain d's pod number i, counted from 0, or false if d has no such slot.
func (s *Sequence) Slot(d, i int) (int, bool) {
	if s.roundRobin {
		return i*len(s.Shares) + d + 1, true
	}
	if s.Shares[d].exhausted(i) {
		return 0, false
	}
	for len(s.slots[d]) <= i {
		if !s.grow() {
			return horizon + i + 1, true
		}
	}
	return s.slots[d][i], true
}

// The ranks that come after every slot. RankNoSlot, plus its pods, is for a domain that has no slot left,
// and RankOutside for a place in no domain.
const (
	RankNoSlot  = 1 << 29
	RankOutside = 1 << 30
)

// Rank orders the places of pods, the best first. It is for domain d's pod number i, counted from 0.
func (s *Sequence) Rank(d, i int) int {
	if slot, ok := s.Slot(d, i); ok {
		return slot
	}
	return RankNoSlot + i
}

// Owner returns the domain that a slot belongs to and how many of that domain's slots come before it.
func (s *Sequence) Owner(slot int) (d, i int, ok bool) {
	if slot < 1 || len(s.Shares) == 0 {
		return 0, 0, false
	}
	if s.roundRobin {
		return (slot - 1) % len(s.Shares), (slot - 1) / len(s.Shares), true
	}
	s.growTo(slot)
	for d, slots := range s.slots {
		if i, found := slices.BinarySearch(slots, slot); found {
			return d, i, true
		}
	}
	return 0, 0, false
}

// Counts returns how many of the first n slots each domain has. Maxima can leave the sum short of n.
func (s *Sequence) Counts(n int) []int {
	counts := make([]int, len(s.Shares))
	if s.roundRobin {
		for d := range counts {
			counts[d] = (n + len(counts) - 1 - d) / len(counts)
		}
		return counts
	}
	s.growTo(n)
	for d, slots := range s.slots {
		counts[d], _ = slices.BinarySearch(slots, n+1)
	}
	return counts
}

func (s *Sequence) growTo(n int) {
	for s.length < n {
		if !s.grow() {
			return
		}
	}
}

// grow hands out one more slot, and reports false if no domain can take it.
func (s *Sequence) grow() bool {
	if s.length == horizon {
		return false
	}
	d := s.nextBelowMinimum()
	if d < 0 {
		d = s.nextByShare()
	}
	if d < 0 {
		return false
	}
	s.length++
	s.slots[d] = append(s.slots[d], s.length)
	return true
}

// nextBelowMinimum serves the domains that have not reached their minimum, in turn.
func (s *Sequence) nextBelowMinimum() int {
	best := -1
	for d, share := range s.Shares {
		if c := len(s.slots[d]); c < share.Min && (best < 0 || c < len(s.slots[best])) {
			best = d
		}
	}
	return best
}

// nextByShare applies Tijdeman's rule to the k domains that have a weight and are below their maximum.
// With share p, c slots so far and δ = 1/(2k-2), slot n goes to the least (c+1-δ)/p among those with
// np-c ≥ δ. Both sides are multiplied out below, so that no rounding can tip a tie.
func (s *Sequence) nextByShare() int {
	open := func(d int) bool { return s.Shares[d].Weight > 0 && len(s.slots[d]) < s.Shares[d].Max }
	var k, total, n int64 = 0, 0, 1
	for d, share := range s.Shares {
		if open(d) {
			k, total, n = k+1, total+int64(share.Weight), n+int64(len(s.slots[d]))
		}
	}
	m := max(2*k-2, 1) // 1/δ. A lone domain is always exactly one slot behind.
	best, bestDue, bestWeight := -1, int64(0), int64(0)
	for d, share := range s.Shares {
		c, weight := int64(len(s.slots[d])), int64(share.Weight)
		if !open(d) || (n*weight-c*total)*m < total {
			continue
		}
		if due := (c+1)*m - 1; best < 0 || due*bestWeight < bestDue*weight {
			best, bestDue, bestWeight = d, due, weight
		}
	}
	return best
}
