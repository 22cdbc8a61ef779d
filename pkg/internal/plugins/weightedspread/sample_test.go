package weightedspread

import (
	"slices"
	"sync"
	"testing"

	"k8s.io/client-go/util/workqueue"
	"pgregory.net/rapid"

	"github.com/berth-scheduler/berth/test/testbed/property"
)

// The scheduler's search is played here as it runs: sixteen at a time, until 100 nodes have passed.
func TestTheBestDomainWithRoomIsInTheSample(t *testing.T) {
	property.Check(t, func(t *rapid.T) {
		var feasible []rank
		// Rank 1 is wanted, and may have no feasible node. The worst come first, which is the hardest order.
		for r, nodes := range slices.Backward(rapid.SliceOfN(rapid.SampledFrom([]int{0, 1, 3, 60, 400}), 1, 65).Draw(t, "nodes by rank")) {
			feasible = append(feasible, slices.Repeat([]rank{rank(r + 1)}, nodes)...)
		}
		if len(feasible) == 0 {
			return
		}
		s := &sample{wanted: 1, best: rankNotSelected}
		var mu sync.Mutex
		var admitted []rank
		workqueue.ParallelizeUntil(t.Context(), 16, len(feasible), func(i int) {
			if s.admit(feasible[i]) {
				mu.Lock()
				defer mu.Unlock()
				admitted = append(admitted, feasible[i])
			}
		})
		if want := slices.Min(feasible); !slices.Contains(admitted[:min(len(admitted), 100)], want) {
			t.Fatalf("rank %d is not among the first 100 of %v", want, admitted)
		}
	})
}
