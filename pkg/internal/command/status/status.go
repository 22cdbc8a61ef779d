// Package status says how far each split is from its target, and why.
package status

import (
	"context"
	"fmt"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/klog/v2"

	"github.com/berth-scheduler/berth/pkg/apis/v1alpha1"
	"github.com/berth-scheduler/berth/pkg/internal/command/render"
	"github.com/berth-scheduler/berth/pkg/internal/image"
	"github.com/berth-scheduler/berth/pkg/internal/simulate"
	"github.com/berth-scheduler/berth/pkg/internal/spread"
)

// Result is the answer. Its JSON form is a public interface.
type Result struct {
	Splits []render.Split `json:"splits"`
	// PausedSince is set while "berth pause" holds all moves back.
	PausedSince string   `json:"pausedSince,omitempty"`
	Notes       []string `json:"notes,omitempty"`
}

// Print writes the answer for a person.
func (r Result) Print(p *render.Printer) {
	if r.PausedSince != "" {
		p.Linef(render.Caution, "Moves have been paused since %s; berth resume allows them.", r.PausedSince)
		p.Blank()
	}
	if len(r.Splits) == 0 {
		p.Linef(render.Plain, "No split workloads found.")
	}
	for i, split := range r.Splits {
		if i > 0 {
			p.Blank()
		}
		p.Split(split)
	}
}

// Run counts every split of Berth's pods in the copy.
func Run(ctx context.Context, sim *simulate.Simulator) Result {
	result := Result{Splits: []render.Split{}}
	ours := func(pod *v1.Pod) bool { return sim.Splits(pod) }
	groups := sim.CountGroups(ctx, ours, func(pod *v1.Pod) image.Images { return sim.Checks(pod).Check(ctx, pod) })
	for _, counts := range groups {
		summarise := SplitOf
		if len(sim.Nodes()) == 0 && len(counts.Outside) > 0 {
			summarise = withoutNodes
		}
		split, pod := summarise(counts, sim.Resolver.Policy(counts.Rule.Policy)), counts.Representative
		if m := moveIn(counts, sim.Moves); m != nil && (split.Message == "" || split.Reason == v1alpha1.ReasonRebalancing) {
			split.Reason, split.Balanced = v1alpha1.ReasonRebalancing, false
			split.Message = fmt.Sprintf("pod %s is being moved to %s", m.Spec.Pod.Name, m.Spec.Destination())
		}
		if !split.Balanced && split.Message == "" { // The leader has nowhere to say it, as for a StatefulSet's annotation.
			split.Message = counts.Barred(sim.Checks(pod).Check(ctx, pod).Verdicts().Of)
		}
		if why := sim.Withheld(klog.FromContext(ctx), pod, func() image.Images { return sim.Checks(pod).Check(ctx, pod) }); why != "" {
			result.Notes = append(result.Notes, fmt.Sprintf("%s in %s: %s", counts.Workload, pod.Namespace, why))
		}
		result.Splits = append(result.Splits, split)
	}
	_, invalid := sim.Groups(ours)
	for _, workload := range invalid {
		result.Notes = append(result.Notes, workload.String())
	}
	result.Notes = slices.Concat(result.Notes, heldNotes(sim), overruledNotes(sim.Resolver, groups), foreignNotes(sim, result.Splits))
	return result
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

// Held says which invalid policy keeps one of Berth's pods from being split. It is empty if none does.
func Held(sim *simulate.Simulator, pod *v1.Pod) string {
	bad := sim.Resolver.HeldBy(pod)
	if bad == nil || !sim.Splits(pod) {
		return ""
	}
	return fmt.Sprintf("%s in %s is not split, even by an annotation or another policy, while %v", sim.Resolver.WorkloadOf(pod), pod.Namespace, bad)
}

func heldNotes(sim *simulate.Simulator) []string {
	notes := sets.New[string]()
	pods, _ := sim.Informers().Core().V1().Pods().Lister().List(labels.Everything())
	for _, pod := range pods {
		if spread.IsLive(pod) {
			notes.Insert(Held(sim, pod))
		}
	}
	return sets.List(notes.Delete(""))
}

// SplitOf summarises a running group, with the reason that the leader gives for it. The policy may be nil.
func SplitOf(counts *spread.Counts, policy *v1alpha1.SchedulePolicy) render.Split {
	split := render.SplitOf(counts)
	give := func(reason, message string) {
		split.Reason, split.Message, split.Balanced = reason, message, false
	}
	if slices.ContainsFunc(counts.Detached, func(pod *v1.Pod) bool { return pod.DeletionTimestamp == nil }) {
		give(v1alpha1.ReasonRebalancing, "")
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
