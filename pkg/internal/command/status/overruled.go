package status

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/berth-scheduler/berth/pkg/internal/spread"
)

// overruledNotes names the policies that select some of the groups, and split none.
func overruledNotes(resolver *spread.Resolver, groups []*spread.Counts) []string {
	winners := sets.New[string]()
	for _, g := range groups {
		winners.Insert(g.Rule.Policy)
	}
	var notes []string
	for _, g := range groups {
		for _, loser := range g.Shadowed {
			if !winners.Has(loser) {
				notes = append(notes, fmt.Sprintf("%s %q splits none of these pods, because %s prevails%s", spread.PolicyKind(loser), loser, g.Rule, resolver.Advice(g.Group, loser)))
			}
		}
	}
	slices.Sort(notes)
	return slices.Compact(notes)
}
