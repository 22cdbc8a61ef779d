package savings

import (
	"cmp"
	"fmt"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/berth-scheduler/berth/pkg/internal/image"
	"github.com/berth-scheduler/berth/pkg/internal/spread"
	"github.com/berth-scheduler/berth/pkg/internal/spread/split"
)

// place is where a pod is once its split is on target. The zero value is anywhere.
type place struct {
	// rule is nil if there is none, and the zone empty if any will do.
	rule         *spread.Rule
	domain, zone string
	// none is true if the split has no place for the pod.
	none bool
}

func (p place) has(node *v1.Node) bool {
	if p.rule == nil {
		return true
	}
	value, ok := p.rule.ValueOf(node)
	return ok && !p.none && value == p.domain && (p.zone == "" || p.zone == p.rule.ZoneOf(node))
}

// obstacle says why the rule lets the pod onto none of some nodes.
func (p place) obstacle(nodes []judgedClass, noun string) obstacle {
	in := func(test func(*v1.Node) bool) bool {
		return slices.ContainsFunc(nodes, func(c judgedClass) bool { return test(c.example()) })
	}
	switch {
	case !in(p.rule.Admits):
		return obstacle{Policy, fmt.Sprintf("the nodeSelector of %s admits no %s", p.rule, noun)}
	case p.none:
		return obstacle{Policy, fmt.Sprintf("%s has no further place for these pods", p.rule)}
	case in(place{rule: p.rule, domain: p.domain}.has):
		return obstacle{Policy, fmt.Sprintf("%s keeps this share where %s is %s, which has no %s for it", p.rule, p.rule.EvenAcross, p.zone, noun)}
	}
	return obstacle{Policy, fmt.Sprintf("%s keeps this share where %s is %s", p.rule, p.rule.TopologyKey, p.domain)}
}

// allot gives each pod that has a rule its place in the split's target, floors and caps included.
func (s *survey) allot(all []*replica, namespace string) {
	byUID := make(map[types.UID]*replica, len(all))
	for _, p := range all {
		byUID[p.UID], p.place = p, place{rule: p.set.rule, none: p.set.rule != nil}
	}
	wanted := func(pod *v1.Pod) bool { return namespace == "" || pod.Namespace == namespace }
	imagesOf := func(pod *v1.Pod) image.Images {
		if p := byUID[pod.UID]; p != nil {
			return p.set.images
		}
		return s.sim.Checks(pod).Check(s.ctx, pod)
	}
	for _, counts := range s.sim.CountGroups(s.ctx, wanted, imagesOf) {
		var members []*replica
		for _, pod := range counts.Pods {
			if p := byUID[pod.UID]; p != nil && p.node != nil {
				members = append(members, p)
			}
		}
		allotIn(counts, members)
	}
}

func allotIn(counts *spread.Counts, members []*replica) {
	// A pod that is held keeps its place, and so does one that gains nothing by leaving it.
	rank := func(p *replica) int {
		switch {
		case p.held != obstacle{}:
			return 0
		case kindOf(p.node).spot:
			return 1
		}
		return 2
	}
	slices.SortFunc(members, func(a, b *replica) int { return cmp.Or(cmp.Compare(rank(a), rank(b)), cmp.Compare(a.Name, b.Name)) })
	layout := counts.Layout
	inDomain := make([][]*replica, len(counts.Target))
	for i, d := range deal(members, counts.Target, func(p *replica) int {
		if d, ok := layout.DomainOf(p.node); ok {
			return d
		}
		return nowhere
	}) {
		if d != nowhere {
			members[i].place, inDomain[d] = place{rule: counts.Rule, domain: layout.Shares[d].Domain}, append(inDomain[d], members[i])
		}
	}
	if layout.Grid == nil {
		return
	}
	for d, pods := range inDomain {
		target := make([]int, len(counts.Cells.Target))
		copy(layout.Grid.Row(target, d), layout.Grid.Row(counts.Cells.Target, d))
		for i, cell := range deal(pods, target, func(p *replica) int { return layout.CellOf(p.node) }) {
			if cell != nowhere {
				pods[i].place.zone = layout.Grid.Cells[cell].Zone
			}
		}
	}
}

const nowhere = split.NoCell

// deal returns each pod's place under a target: its own while that has room, the earlier pods first, and otherwise
// one that is short, or nowhere.
func deal(pods []*replica, target []int, placeOf func(*replica) int) []int {
	free, places := slices.Clone(target), make([]int, len(pods))
	for i, p := range pods {
		if places[i] = placeOf(p); places[i] != nowhere && (free[places[i]] > 0 || p.held != obstacle{}) {
			free[places[i]]--
		} else {
			places[i] = nowhere
		}
	}
	short := 0
	for i := range places {
		for short < len(free) && free[short] <= 0 {
			short++
		}
		if places[i] == nowhere && short < len(free) && (pods[i].held == obstacle{}) {
			places[i] = short
			free[short]--
		}
	}
	return places
}
