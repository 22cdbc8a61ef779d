package status

import (
	"fmt"
	"slices"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-scheduler/berth/pkg/internal/command/render"
	"github.com/berth-scheduler/berth/pkg/internal/simulate"
)

// foreignNotes names the policies that have none of the splits, and that select pods of other schedulers.
func foreignNotes(sim *simulate.Simulator, splits []render.Split) []string {
	var notes []string
	groups, _ := sim.Groups(func(pod *v1.Pod) bool { return !sim.Splits(pod) })
	for _, g := range groups {
		if g.Rule.Policy != "" && !slices.ContainsFunc(splits, func(s render.Split) bool { return s.Policy == g.Rule.Policy }) {
			notes = append(notes, fmt.Sprintf("%s selects pods of the scheduler %s, which does not split them", g.Rule, g.Representative.Spec.SchedulerName))
		}
	}
	slices.Sort(notes)
	return slices.Compact(notes)
}
