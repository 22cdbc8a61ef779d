package weightedspread

import (
	"fmt"
	"math"
	"slices"
	"sync"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-scheduler/berth/pkg/internal/kube/reason"
	"github.com/berth-scheduler/berth/pkg/internal/spread"
	"github.com/berth-scheduler/berth/pkg/internal/spread/split"
)

// rank orders the places that a pod may go. The lowest is best, and a domain's is usually its next slot.
type rank int64

const (
	// rankOwn is for the pod's home, or else the domain that owns the slot of a StatefulSet pod's ordinal.
	// The ranks below it are for the domains that a rollout is about to leave empty.
	rankOwn     rank = 0
	rankOutside rank = split.RankOutside
	// The remaining ranks refuse a node.
	rankPassedOver  rank = math.MaxInt64 - 5
	rankAwaited     rank = math.MaxInt64 - 4
	rankAtMaximum   rank = math.MaxInt64 - 3
	rankHasShare    rank = math.MaxInt64 - 2
	rankNotADomain  rank = math.MaxInt64 - 1
	rankNotSelected rank = math.MaxInt64
)

func (r rank) refused() bool { return r >= rankPassedOver }

// ranking is one pod's view of its group. It does not change once made.
type ranking struct {
	group  *spread.Group
	layout spread.Layout
	homing *homing
	// arrivals holds the places that a rollout needs the pod in, the most urgent first.
	arrivals []spread.Place
	// requiresShare is true for a pod that would rather preempt than spill.
	requiresShare bool
	// counts and ranks are by domain.
	counts []int
	ranks  []rank
	// size counts the pods that the group is heading for.
	size func() int
	// sizesToGrow gives, by domain, the size from which its share has room for the pod.
	sizesToGrow func() []int
	// refusals gives the refusal of each such rank, which is made once however many nodes get it.
	refusals map[rank]func() *reason.Refusal
}

// remade returns the ranking for other counts, or for a pod that requires its share.
func (r *ranking) remade(pod *v1.Pod, counts []int, requiresShare bool) *ranking {
	group, layout := r.group, r.layout
	r = &ranking{group: group, layout: layout, homing: r.homing, arrivals: r.arrivals, requiresShare: requiresShare, counts: counts, ranks: make([]rank, len(counts)), size: r.size}
	r.sizesToGrow = sync.OnceValue(func() []int { return layout.SizesToGrow(counts) })
	for d, count := range counts {
		switch {
		case count >= layout.Shares[d].Max:
			r.ranks[d] = rankAtMaximum
		case r.strict() && !r.isDue(d):
			r.ranks[d] = rankHasShare
		default:
			r.ranks[d] = rank(layout.Rank(d, count))
		}
	}
	for i, place := range r.arrivals {
		if !r.ranks[place.Domain].refused() {
			r.ranks[place.Domain] = rankOwn - rank(len(r.arrivals)-i)
		}
	}
	if r.homing != nil && !r.ranks[r.homing.domain].refused() {
		r.ranks[r.homing.domain] = rankOwn
	} else if own := group.Workload.OwnSlot(pod); own > 0 {
		if d, _, ok := layout.Owner(own); ok && !r.ranks[d].refused() {
			if requiresShare && !group.Rule.Strict { // Another domain's slot would be lost to the pod whose ordinal it is.
				r.ranks = slices.Repeat([]rank{rankHasShare}, len(counts))
			}
			r.ranks[d] = rankOwn
		}
	}
	r.refusals = map[rank]func() *reason.Refusal{}
	for _, refused := range []rank{rankPassedOver, rankAwaited, rankAtMaximum, rankHasShare, rankNotADomain, rankNotSelected} {
		r.refusals[refused] = sync.OnceValue(func() *reason.Refusal { return reason.Refuse(refusal{r, refused}) })
	}
	return r
}

// strict reports whether the pod must keep to its share.
func (r *ranking) strict() bool {
	return r.group.Rule.Strict || r.requiresShare
}

// isDue reports whether a domain's share of the group, at its full size, has room for the pod. The workload's replicas
// mostly spare counting its pods.
func (r *ranking) isDue(d int) bool {
	size := r.sizesToGrow()[d]
	return size > 0 && (size <= r.group.Workload.Replicas || size <= r.size())
}

func (r *ranking) of(node *v1.Node) rank {
	if d, ok := r.layout.DomainOf(node); ok {
		if refusal, refuses := r.homing.refusal(d, r.layout, node); refuses && !r.ranks[d].refused() {
			return refusal
		}
		return r.ranks[d]
	}
	if !r.group.Rule.Admits(node) {
		return rankNotSelected
	}
	if r.strict() {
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

// refusal is why a ranking refuses the nodes of one rank.
type refusal struct {
	*ranking
	rank rank
}

// Words does not name the node's domain: reasons are counted by their text, and a split by
// hostname would have as many as there are nodes.
func (r refusal) Words() reason.Words {
	rule, fix := r.group.Rule, r.wanted()+", or use ScheduleAnyway"
	if !rule.Strict {
		fix = "it spills there only if preemption cannot help"
	}
	switch r.rank {
	case rankPassedOver:
		return reason.Words{Verb: reason.Are, Problem: "new, and passed over while a node of its own home is starting", Fix: "wait for that node"}
	case rankAwaited:
		return reason.Words{Verb: reason.Are, Problem: "the home of a peer that has no node yet", Fix: r.wanted()}
	case rankAtMaximum:
		return reason.Words{Verb: reason.Are, Problem: fmt.Sprintf("in a domain that is at its maxReplicas in %s", rule), Fix: "raise it"}
	case rankHasShare:
		return reason.Words{Verb: reason.Are, Problem: fmt.Sprintf("in a domain that has its share under %s", rule), Fix: fix}
	case rankNotADomain:
		return reason.Words{Verb: reason.Are, Problem: fmt.Sprintf("in no domain of %s", rule), Fix: fix}
	}
	return reason.Words{Verb: reason.Do, Problem: fmt.Sprintf("not match the nodeSelector of %s", rule), Fix: fmt.Sprintf("label one to match %s", rule.NodeSelector)}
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
