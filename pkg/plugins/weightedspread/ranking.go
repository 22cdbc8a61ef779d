package weightedspread

import (
	"fmt"
	"math"
	"sync"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-scheduler/berth/pkg/internal/spread"
)

// rank orders the places that a pod may go. The lowest is best, and a domain's is usually its next slot.
type rank int64

const (
	// rankOwnOrdinal is for the domain that owns the slot of a StatefulSet pod's ordinal.
	rankOwnOrdinal rank = 0
	// rankNoSlot, plus its pods, is for a domain at 0 %.
	rankNoSlot  rank = 1 << 40
	rankOutside rank = 1 << 41
	// The remaining ranks refuse a node.
	rankAtMaximum   rank = math.MaxInt64 - 3
	rankHasShare    rank = math.MaxInt64 - 2
	rankNotADomain  rank = math.MaxInt64 - 1
	rankNotSelected rank = math.MaxInt64
)

func (r rank) refused() bool { return r >= rankAtMaximum }

// ranking is one pod's view of its group. It does not change once made.
type ranking struct {
	group  *spread.Group
	layout spread.Layout
	// counts and ranks are by domain.
	counts []int
	ranks  []rank
	// size counts the pods that the group is heading for.
	size func() int
	// reasons gives the text of each refusal, which is made once however many nodes get it.
	reasons map[rank]func() string
}

func newRanking(pod *v1.Pod, group *spread.Group, layout spread.Layout, counts []int, size func() int) *ranking {
	r := &ranking{group: group, layout: layout, counts: counts, ranks: make([]rank, len(counts)), size: size}
	for d, count := range counts {
		slot, hasSlot := layout.Slot(d, count)
		switch {
		case count >= layout.Shares[d].Max:
			r.ranks[d] = rankAtMaximum
		case group.Rule.Strict && (!hasSlot || !r.isDue(rank(slot))):
			r.ranks[d] = rankHasShare
		case hasSlot:
			r.ranks[d] = rank(slot)
		default:
			r.ranks[d] = rankNoSlot + rank(count)
		}
	}
	if ordinal, ok := group.Workload.Ordinal(pod); ok {
		if d, _, ok := layout.Owner(ordinal + 1); ok && !r.ranks[d].refused() {
			r.ranks[d] = rankOwnOrdinal
		}
	}
	r.reasons = map[rank]func() string{}
	for _, refusal := range []rank{rankAtMaximum, rankHasShare, rankNotADomain, rankNotSelected} {
		r.reasons[refusal] = sync.OnceValue(func() string { return r.reason(refusal) })
	}
	return r
}

// isDue reports whether the group, at its full size, reaches a slot. The workload's replicas mostly spare counting its pods.
func (r *ranking) isDue(slot rank) bool {
	return slot <= rank(r.group.Workload.Replicas) || slot <= rank(r.size())
}

func (r *ranking) of(node *v1.Node) rank {
	if d, ok := r.layout.DomainOf(node); ok {
		return r.ranks[d]
	}
	if !r.group.Rule.Admits(node) {
		return rankNotSelected
	}
	if r.group.Rule.Strict {
		return rankNotADomain
	}
	return rankOutside
}

// best returns the best domain of those that pass a test, or -1.
func (r *ranking) best(passes func(domain string) bool) int {
	best := -1
	for d, rank := range r.ranks {
		if !rank.refused() && (best < 0 || rank < r.ranks[best]) && passes(r.layout.Shares[d].Domain) {
			best = d
		}
	}
	return best
}

// reason explains a refusal. It does not name the node's domain: reasons are counted by their text, and a split by
// hostname would have as many as there are nodes.
func (r *ranking) reason(refusal rank) string {
	rule := r.group.Rule
	switch refusal {
	case rankAtMaximum:
		return fmt.Sprintf("node(s) are in a domain that is at its maxReplicas in %s (raise it)", rule)
	case rankHasShare:
		return fmt.Sprintf("node(s) are in a domain that has its share under %s (%s, or use ScheduleAnyway)", rule, r.wanted())
	case rankNotADomain:
		return fmt.Sprintf("node(s) are in no domain of %s (%s, or use ScheduleAnyway)", rule, r.wanted())
	}
	return fmt.Sprintf("node(s) do not match the nodeSelector of %s (label one to match %s)", rule, rule.NodeSelector)
}

func (r *ranking) wanted() string {
	if d := r.best(func(string) bool { return true }); d >= 0 {
		return fmt.Sprintf("make room on a node with %s=%s", r.group.Rule.TopologyKey, r.layout.Shares[d].Domain)
	}
	if len(r.ranks) == 0 {
		return "label a usable node with " + r.group.Rule.TopologyKey
	}
	return "raise a maxReplicas"
}
