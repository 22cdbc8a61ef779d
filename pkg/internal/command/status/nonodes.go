package status

import (
	"cmp"
	"slices"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-scheduler/berth/pkg/apis/v1alpha1"
	"github.com/berth-scheduler/berth/pkg/internal/command/render"
	"github.com/berth-scheduler/berth/pkg/internal/spread"
)

const (
	// reasonUnknown is for a split that the user may not see enough of.
	reasonUnknown = "Unknown"
	// listedCells is the most that a policy's status has of one group.
	listedCells = 64
)

// withoutNodes is SplitOf for a user who may not list nodes, and so cannot see which domain a pod is in.
// It takes the leader's word from the policy's status, or else from the pods' slots.
func withoutNodes(counts *spread.Counts, policy *v1alpha1.SchedulePolicy) render.Split {
	split := render.SplitOf(counts)
	split.Missing = nil
	if policy != nil && policy.Status.ObservedGeneration == policy.Generation {
		for _, group := range policy.Status.Groups {
			if group.Namespace == split.Namespace && group.Name == split.Name {
				split.GroupStatus, split.Balanced = group, group.Reason == v1alpha1.ReasonOnTarget
				if len(split.Cells) == listedCells { // There may be more, and a part of the grid would have false totals.
					split.Cells, split.Message = nil, cmp.Or(split.Message, noZones(split))
				}
				return split
			}
		}
	}
	if counts.Rule.Discovered() {
		split.GroupStatus = v1alpha1.GroupStatus{Namespace: split.Namespace, Name: split.Name, Reason: reasonUnknown, Message: "its counts cannot be told without the nodes"}
		split.Balanced = false
		return split
	}
	counts.Outside = slices.DeleteFunc(counts.Outside, func(pod *v1.Pod) bool {
		d, _, slotted := counts.Layout.Owner(int(spread.NumberOf(pod)))
		if slotted {
			counts.Actual[d]++
		}
		return slotted
	})
	counts.Target, counts.Missing = counts.Layout.Target(counts.Size(), counts.Actual), nil
	// A slot tells its zone only to one who knows the zones.
	if split = SplitOf(counts, policy); split.EvenAcross != "" && split.Balanced {
		split.Reason, split.Message, split.Balanced = reasonUnknown, noZones(split), false
	}
	return split
}

func noZones(split render.Split) string {
	return "its counts by " + split.EvenAcross + " cannot be told without the nodes"
}
