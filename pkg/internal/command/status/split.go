package status

import (
	"fmt"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"

	"github.com/berth-scheduler/berth/pkg/apis/v1alpha1"
	"github.com/berth-scheduler/berth/pkg/internal/command/render"
	"github.com/berth-scheduler/berth/pkg/internal/image"
	"github.com/berth-scheduler/berth/pkg/internal/kube/workload"
	"github.com/berth-scheduler/berth/pkg/internal/simulate"
	"github.com/berth-scheduler/berth/pkg/internal/spread"
)

// SplitOf summarises a running group, with the reason that the leader gives for it. The policy may be nil.
func SplitOf(counts *spread.Counts, policy *v1alpha1.SchedulePolicy) render.Split {
	split := render.SplitOf(counts)
	give := func(reason, message string) {
		split.Reason, split.Message, split.Balanced = reason, message, false
	}
	for _, pod := range counts.Pods {
		if pod.Spec.NodeName != "" && !podutil.IsPodReady(pod) {
			split.NotReady++
		}
	}
	for _, pod := range slices.SortedFunc(slices.Values(counts.Detached), simulate.ByName) {
		if pod.DeletionTimestamp == nil {
			give(v1alpha1.ReasonRebalancing, "")
		}
		if spread.IsLive(pod) && spread.IsDetached(pod) {
			split.OldPods = append(split.OldPods, render.OldPod{Name: pod.Name, Node: pod.Spec.NodeName})
		}
	}
	if condition := spread.ConditionOf(counts.Workload.ReplicaSet, spread.ConditionBalanced); condition != nil {
		give(condition.Reason, condition.Message)
	}
	if policy == nil || policy.Status.ObservedGeneration != policy.Generation {
		return split
	}
	for _, group := range policy.Status.Groups {
		// Counts that have since come right outdate a reason.
		outdated := split.Balanced && (!slices.Equal(group.Domains, split.Domains) || !slices.Equal(group.Cells, split.Cells))
		if group.Namespace == split.Namespace && group.Name == split.Name && group.Reason != v1alpha1.ReasonOnTarget && !outdated {
			give(group.Reason, group.Message)
		}
	}
	return split
}

// nameMove says which pod of a group is being moved, unless the leader has something more pressing to say.
func nameMove(split *render.Split, counts *spread.Counts, moves simulate.Moves) {
	if m := moveIn(counts, moves); m != nil && (split.Message == "" || split.Reason == v1alpha1.ReasonRebalancing) {
		split.Reason, split.Balanced = v1alpha1.ReasonRebalancing, false
		split.Message = fmt.Sprintf("pod %s is being moved to %s", m.Spec.Pod.Name, m.Spec.Destination())
	}
}

// moveIn returns one of a group's moves that has a destination, or nil.
func moveIn(counts *spread.Counts, moves simulate.Moves) *v1alpha1.PodMove {
	for _, m := range moves {
		if m.Namespace == counts.Key.Namespace && m.Spec.To != "" && slices.ContainsFunc(slices.Concat(counts.Detached, counts.Pods), func(pod *v1.Pod) bool {
			ref := spread.ControllerOf(pod)
			return ref != nil && ref.UID == m.Spec.Controller.UID
		}) {
			return m
		}
	}
	return nil
}

// nameImage says which image keeps a group out of a domain that is short. The leader finds that out only once a move is due.
func nameImage(split *render.Split, counts *spread.Counts, images image.Images) {
	named := slices.ContainsFunc(workload.Images(counts.Representative), func(name string) bool { return strings.Contains(split.Message, name) })
	if named && split.Reason == v1alpha1.ReasonNoRoom {
		return
	}
	switch why := counts.Barred(images.Verdicts().Of); {
	case why == "":
	case split.Reason == v1alpha1.ReasonNoRoom, split.Reason == v1alpha1.ReasonSettling, split.Reason == render.ReasonOffTarget:
		split.Reason, split.Message = v1alpha1.ReasonNoRoom, why
	default:
		split.Message = strings.TrimPrefix(split.Message+"; "+why, "; ")
	}
}

// withoutLeader takes back a reason that promises a move.
func withoutLeader(split *render.Split) {
	if !slices.Contains([]string{v1alpha1.ReasonRebalancing, v1alpha1.ReasonSettling, render.ReasonOffTarget}, split.Reason) {
		return
	}
	split.Reason, split.Message = ReasonNoLeader, "nothing is moved until Berth has a leader"
	if len(split.OldPods) > 0 {
		split.Message = "a move stands still until Berth has a leader; berth undo-moves returns the old pod to its ReplicaSet"
	}
}
