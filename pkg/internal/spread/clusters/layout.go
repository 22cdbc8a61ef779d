package clusters

import (
	"cmp"
	"maps"
	"slices"

	"github.com/berth-scheduler/berth/pkg/internal/spread"
	"github.com/berth-scheduler/berth/pkg/internal/spread/split"
)

// Layout is the domains of one workload and the members in each. A domain's share is divided evenly among its members.
// It is not safe for concurrent use.
type Layout struct {
	// Passed holds the latest obstacle of each member that was wanted for more than it can hold.
	Passed map[string]*Obstacle

	rule     *spread.Rule
	room     Room
	sequence *split.Sequence
	// members is by domain, each in the order that breaks ties. After the domains come the selected members of none.
	members [][]string
	// domainOf lacks the members that the rule does not select.
	domainOf map[string]int
}

// NewLayout lays the members out. Where the rule lists no domains, they are the values of the members for which barred returns nil.
func NewLayout(workload string, rule *spread.Rule, members []Member, room Room, barred func(Member) *Obstacle) *Layout {
	l := &Layout{Passed: map[string]*Obstacle{}, rule: rule, room: room, domainOf: map[string]int{}}
	selected, found := map[string]Member{}, map[string]split.Share{}
	var each []split.Share
	for _, m := range members {
		if !m.SelectedBy(rule) {
			continue
		}
		selected[m.Name], each = m, append(each, evenShare(m.Name))
		if value, labelled := m.Labels[rule.TopologyKey]; labelled && rule.Discovered() {
			if obstacle := barred(m); obstacle != nil {
				l.Passed[m.Name] = obstacle
			} else {
				found[value] = evenShare(value)
			}
		}
	}
	l.sequence = split.New(workload, slices.AppendSeq(slices.Clone(rule.Shares), maps.Values(found)))
	l.members = make([][]string, l.outside()+1)
	for _, share := range split.New(workload, each).Shares {
		value, labelled := rule.ValueIn(selected[share.Domain].Labels)
		d, listed := l.sequence.Index(value)
		if !labelled || !listed {
			d = l.outside()
		}
		l.members[d], l.domainOf[share.Domain] = append(l.members[d], share.Domain), d
	}
	return l
}

func evenShare(name string) split.Share {
	return split.Share{Domain: name, Weight: 1, Max: split.Unbounded}
}

// outside is the index of the members of no domain.
func (l *Layout) outside() int { return len(l.sequence.Shares) }

// byDomain sums counts, with those of selected members of no domain last.
func (l *Layout) byDomain(counts Counts) []int {
	sums := make([]int, len(l.members))
	for name, n := range counts {
		if d, selected := l.domainOf[name]; selected {
			sums[d] += n
		}
	}
	return sums
}

// rank is the sequence's, but knows the members of no domain too.
func (l *Layout) rank(d, i int) int {
	if d == l.outside() {
		return split.RankOutside
	}
	return l.sequence.Rank(d, i)
}

// Ask is the layout's Room, but notes whom it passes over.
func (l *Layout) Ask(member string, n int) *Obstacle {
	obstacle := l.room(member, n)
	if obstacle != nil {
		l.Passed[member] = obstacle
	}
	return obstacle
}

// emptiest returns the member with the fewest replicas, of equals the one with most in prefer and then the first.
func emptiest(members []string, counts, prefer Counts) string {
	return slices.MinFunc(members, func(a, b string) int {
		return cmp.Or(cmp.Compare(counts[a], counts[b]), cmp.Compare(prefer[b], prefer[a]))
	})
}

func without(members []string, name string) []string {
	return slices.DeleteFunc(slices.Clone(members), func(other string) bool { return other == name })
}

// Place finds members for up to k more replicas, one by one as the scheduler of one cluster would: each goes to the
// domain with the lowest next slot that has room. A slot whose member is in doubt is given to nobody.
// The group has size replicas in all, and peers holds those of its other workloads.
func (l *Layout) Place(counts, peers Counts, k, size int) Counts {
	placed, taken := Counts{}, counts.Plus(peers)
	sums, open := l.byDomain(taken), slices.Clone(l.members)
	for k > 0 {
		best, bestRank := -1, 0
		for d := range open {
			if len(open[d]) == 0 || (d != l.outside() && sums[d] >= l.sequence.Shares[d].Max) {
				continue
			}
			if rank := l.rank(d, sums[d]); (best < 0 || rank < bestRank) && (!l.rule.Strict || rank <= size) {
				best, bestRank = d, rank
			}
		}
		if best < 0 {
			break
		}
		member := emptiest(open[best], taken, nil)
		obstacle := l.Ask(member, taken[member]-peers[member]+1)
		if obstacle != nil && !obstacle.InDoubt() {
			open[best] = without(open[best], member)
			continue
		}
		if obstacle == nil {
			placed[member]++
		}
		taken[member]++
		sums[best]++
		k--
	}
	return placed
}

// PlaceAll is Place for the n replicas of a workload that has none yet. Those of an Indivisible one go to one member.
func (l *Layout) PlaceAll(peers Counts, n int, indivisible bool) Counts {
	if !indivisible || n == 0 {
		return l.Place(nil, peers, n, peers.Total()+n)
	}
	whole := *l
	whole.room = func(member string, _ int) *Obstacle { return l.room(member, n) }
	placed := whole.Place(nil, peers, 1, peers.Total()+n)
	for member := range placed {
		placed[member] = n
	}
	return placed
}

// Last returns the member whose last replica has the worst place, of those that have any and pass a test.
func (l *Layout) Last(counts Counts, passes func(member string) bool) (string, bool) {
	sums := l.byDomain(counts)
	var last string
	var worst [3]int
	for name, n := range counts {
		if n == 0 || !passes(name) {
			continue
		}
		order := [3]int{split.RankOutside + 1, n}
		if d, selected := l.domainOf[name]; selected {
			order = [3]int{l.rank(d, sums[d]-1), n, slices.Index(l.members[d], name)}
		}
		if last == "" || cmp.Or(slices.Compare(order[:], worst[:]), cmp.Compare(name, last)) > 0 {
			last, worst = name, order
		}
	}
	return last, last != ""
}

// Next returns the member whose next replica would have the best place, of the domains' members that pass a test.
func (l *Layout) Next(counts Counts, passes func(member string) bool) (string, bool) {
	sums := l.byDomain(counts)
	next, bestRank := "", 0
	for d, members := range l.members[:l.outside()] {
		members = slices.DeleteFunc(slices.Clone(members), func(name string) bool { return !passes(name) })
		if len(members) == 0 {
			continue
		}
		if rank := l.rank(d, sums[d]); next == "" || rank < bestRank {
			next, bestRank = emptiest(members, counts, nil), rank
		}
	}
	return next, next != ""
}
