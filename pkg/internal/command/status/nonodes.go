package status

import (
	"cmp"
	"slices"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-scheduler/berth/pkg/apis/v1alpha1"
	"github.com/berth-scheduler/berth/pkg/internal/command/live"
	"github.com/berth-scheduler/berth/pkg/internal/command/render"
	"github.com/berth-scheduler/berth/pkg/internal/spread"
)

// listedCells is the most that a policy's status has of one group.
const listedCells = 64

// withoutNodes is SplitOf for a user who may not list nodes, and so cannot see which domain a pod is in.
// It takes the leader's word from the policy's status, or else from the pods' slots.
func withoutNodes(counts *spread.Counts, policy *v1alpha1.SchedulePolicy, leader live.Leader) render.Split {
	split := SplitOf(counts, nil)
	split.Missing = nil
	unknown := func(why string) render.Split {
		split.GroupStatus, split.Balanced = v1alpha1.GroupStatus{Namespace: split.Namespace, Name: split.Name, Reason: ReasonUnknown, Message: why}, false
		return split
	}
	switch {
	case leader.State == live.NoLeader:
		return unknown(noCounts + " or a leader")
	case policy != nil && policy.Status.ObservedGeneration != policy.Generation:
		return unknown(noCounts + " until the leader has seen the policy as it is now")
	case policy != nil:
		for _, group := range policy.Status.Groups {
			if group.Namespace == split.Namespace && group.Name == split.Name {
				if group.Reason == v1alpha1.ReasonOnTarget && len(group.Domains) < listedCells && podsIn(group) != len(counts.Pods) {
					return unknown(noCounts + " until the leader has seen the pods as they are now")
				}
				split.GroupStatus, split.Balanced = group, group.Reason == v1alpha1.ReasonOnTarget
				if len(split.Cells) == listedCells { // There may be more, and a part of the grid would have false totals.
					split.Cells, split.Message = nil, cmp.Or(split.Message, noZones(split))
				}
				return split
			}
		}
	}
	if counts.Rule.Discovered() {
		return unknown(noCounts)
	}
	counts.Outside = slices.DeleteFunc(counts.Outside, func(pod *v1.Pod) bool {
		d, _, slotted := counts.Layout.Owner(int(spread.NumberOf(pod)))
		if slotted {
			counts.Actual[d]++
		}
		return slotted
	})
	if len(counts.Outside) > 0 { // Such as a pod that was adopted.
		return unknown(noCounts)
	}
	counts.Target, counts.Missing = counts.Layout.Target(counts.Size(), counts.Actual), nil
	// A slot tells its zone only to one who knows the zones.
	if split = SplitOf(counts, policy); split.EvenAcross != "" && split.Balanced {
		split.Reason, split.Message, split.Balanced = ReasonUnknown, noZones(split), false
	}
	return split
}

func podsIn(group v1alpha1.GroupStatus) int {
	pods := group.Outside + group.Pending
	for _, domain := range group.Domains {
		pods += domain.Actual
	}
	return int(pods)
}

const noCounts = "its counts cannot be told without the nodes"

func noZones(split render.Split) string {
	return "its counts by " + split.EvenAcross + " cannot be told without the nodes"
}
