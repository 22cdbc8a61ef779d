package clusters

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/berth-scheduler/berth/pkg/internal/kube/custom"
	"github.com/berth-scheduler/berth/pkg/internal/kube/karmada"
)

// MaxReplicas is the most that one workload may have. It is the size of the largest supported cluster.
const MaxReplicas = 150_000

// Counts holds the replicas of each member.
type Counts map[string]int

// CountsOf reads a binding's entries.
func CountsOf(entries []karmada.TargetCluster) Counts {
	counts := make(Counts, len(entries))
	for _, entry := range entries {
		counts[entry.Name] = int(entry.Replicas)
	}
	return counts
}

// Entries returns the counts as a binding holds them.
func (c Counts) Entries() []karmada.TargetCluster {
	entries := make([]karmada.TargetCluster, 0, len(c))
	for _, name := range c.Names() {
		entries = append(entries, karmada.TargetCluster{Name: name, Replicas: int32(c[name])})
	}
	return entries
}

// Names returns the members in order.
func (c Counts) Names() []string {
	return slices.Sorted(maps.Keys(c))
}

// Total returns the sum.
func (c Counts) Total() int {
	total := 0
	for _, n := range c {
		total += n
	}
	return total
}

// Plausible reports whether the counts are such as the hub writes. Those that were read from an object need not be.
// In the middle of a move a workload may have twice its replicas.
func (c Counts) Plausible() bool {
	for _, n := range c {
		if n < 0 || n > 2*MaxReplicas {
			return false
		}
	}
	return c.Total() <= 2*MaxReplicas
}

// BindingFault says why nothing can be decided from a binding, or is nil.
func BindingFault(binding *karmada.ResourceBinding) error {
	if fault := custom.FaultOf(binding); fault != nil {
		return fault
	}
	if binding.Spec.Replicas < 0 || !CountsOf(binding.Spec.Clusters).Plausible() {
		return fmt.Errorf("its counts of replicas are negative, or add up to more than %d", 2*MaxReplicas)
	}
	return nil
}

// Plus returns the sum for each member, in counts of its own.
func (c Counts) Plus(other Counts) Counts {
	sum := make(Counts, len(c))
	maps.Copy(sum, c)
	for name, n := range other {
		sum[name] += n
	}
	return sum
}

// Minus returns what is left for each member that c has, which is never less than 0.
func (c Counts) Minus(other Counts) Counts {
	left := make(Counts, len(c))
	for name, n := range c {
		left[name] = max(n-other[name], 0)
	}
	return left
}

// Compact removes the members that have none, and returns c.
func (c Counts) Compact() Counts {
	maps.DeleteFunc(c, func(_ string, n int) bool { return n == 0 })
	return c
}

// String returns the counts as in "a=2, b=8".
func (c Counts) String() string {
	var parts []string
	for _, name := range c.Names() {
		parts = append(parts, fmt.Sprintf("%s=%d", name, c[name]))
	}
	return strings.Join(parts, ", ")
}

// Deal adds up to n to what the members hold, and returns how many are left over. Each goes to the member that has most
// replicas for what it holds, so every member has one before any has two. None is dealt beyond its entry in most.
func (c Counts) Deal(n int, held, most Counts) int {
	names := c.Names()
	for ; n > 0; n-- {
		best := ""
		for _, name := range names {
			if held[name] < most[name] && (best == "" || cmp.Or(cmp.Compare(c[name]*held[best], c[best]*held[name]), cmp.Compare(c[name], c[best])) > 0) {
				best = name
			}
		}
		if best == "" {
			break
		}
		held[best]++
	}
	return n
}
