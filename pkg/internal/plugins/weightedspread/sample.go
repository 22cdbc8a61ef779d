package weightedspread

import (
	"sync"
	"sync/atomic"
)

// The scheduler stops filtering once it has a sample of at least 100 feasible nodes. These numbers keep
// that from happening before the wanted domain has been searched.
const (
	// enoughWanted is how many candidates the wanted domain needs before all nodes are let in. It is well
	// above the number of goroutines that filter, so some of them are sure to be in the sample by then.
	enoughWanted = 50
	// A node that ranks better than all before it is always admitted, which happens about ln(k) times
	// among k domains. Up to peersPerRank more of its rank join it, and peersInAll in a cycle.
	peersPerRank = 10
	peersInAll   = 30
)

// sample decides which feasible nodes are admitted for scoring. It holds back only nodes that rank no
// better than one it has admitted, so it never strands a pod, and a full domain spills in the same cycle.
type sample struct {
	wanted      rank
	wantedFound atomic.Int32

	mu                     sync.Mutex
	best                   rank
	peersOfBest, peersUsed int
}

func (s *sample) admit(r rank) bool {
	if r <= s.wanted {
		s.wantedFound.Add(1)
		return true
	}
	if found := s.wantedFound.Load(); found > 0 {
		return found >= enoughWanted
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case r < s.best:
		s.best, s.peersOfBest = r, 0
		return true
	case r == s.best && s.peersOfBest < peersPerRank && s.peersUsed < peersInAll:
		s.peersOfBest++
		s.peersUsed++
		return true
	}
	return false
}
