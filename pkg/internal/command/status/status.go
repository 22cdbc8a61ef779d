// Package status says how far each split is from its target and why, what Berth has moved, and whether it is at work.
package status

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/klog/v2"

	"github.com/berth-scheduler/berth/pkg/apis/v1alpha1"
	"github.com/berth-scheduler/berth/pkg/internal/command/fleet"
	"github.com/berth-scheduler/berth/pkg/internal/command/live"
	"github.com/berth-scheduler/berth/pkg/internal/command/render"
	"github.com/berth-scheduler/berth/pkg/internal/image"
	"github.com/berth-scheduler/berth/pkg/internal/simulate"
	"github.com/berth-scheduler/berth/pkg/internal/spread"
)

// The reasons that only this command gives.
const (
	// ReasonUnknown is for a split that the user may not see enough of.
	ReasonUnknown = fleet.ReasonUnknown
	// ReasonNoLeader is for one that a leader would be mending.
	ReasonNoLeader = "NoLeader"
	// ReasonInvalidAnnotation is for a workload whose annotation states no split.
	ReasonInvalidAnnotation = "InvalidAnnotation"
)

// day is how far back the moves of a Result go.
const day = 24 * time.Hour

// Result is the answer. Its JSON form is a public interface.
type Result struct {
	Totals Totals `json:"totals"`
	// Splits has those off target first, then those that are unknown, and each of the three in order of namespace and name.
	Splits []render.Split `json:"splits"`
	// Moves holds those of the last day, the latest first.
	Moves []Move `json:"moves,omitempty"`
	// PausedSince is set while "berth pause" holds all moves back.
	PausedSince string   `json:"pausedSince,omitempty"`
	Notes       []string `json:"notes,omitempty"`
}

// Run counts every split of Berth's pods in the copy that the simulator was opened on.
func Run(ctx context.Context, sim *simulate.Simulator, cluster *simulate.Cluster, berth live.Installation) Result {
	result := Result{Splits: []render.Split{}}
	imagesOf := func(pod *v1.Pod) image.Images { return sim.Checks(pod).Check(ctx, pod) }
	groups := countGroups(ctx, sim, imagesOf)
	for _, counts := range groups {
		pod, policy := counts.Representative, sim.Resolver.Policy(counts.Rule.Policy)
		split := SplitOf(counts, policy)
		if len(sim.Nodes()) == 0 && len(counts.Outside) > 0 {
			split = withoutNodes(counts, policy, berth.Leader)
		}
		nameMove(&split, counts, sim.Moves)
		if !counts.OnTarget() && len(sim.Nodes()) > 0 {
			nameImage(&split, counts, imagesOf(pod))
		}
		if why := sim.Withheld(klog.FromContext(ctx), pod, func() image.Images { return imagesOf(pod) }); why != "" {
			result.Notes = append(result.Notes, fmt.Sprintf("%s in %s: %s", counts.Workload, pod.Namespace, why))
		}
		result.Splits = append(result.Splits, split)
	}
	result.Notes = slices.Concat(result.Notes, overruledNotes(sim.Resolver, groups), foreignNotes(sim, result.Splits))
	if !berth.PodsHidden {
		result.Splits = slices.Concat(result.Splits, unsplit(sim, cluster.Pods, berth.PoliciesHidden), podless(sim, cluster))
		result.Totals.Pods = countPods(sim, cluster.Pods)
	}
	result.addMoves(cluster.History, berth)
	result.conclude(berth)
	return result
}

func (r *Result) addMoves(history []*v1alpha1.PodMove, berth live.Installation) {
	if !berth.MovesHidden {
		r.Moves = MovesSince(history, berth.Now.Add(-day))
		r.Totals.Moves = countMoves(r.Moves)
	}
}

// countGroups also looks up the images that the answer depends on, all at once, so that a slow registry is waited for only once or twice.
func countGroups(ctx context.Context, sim *simulate.Simulator, imagesOf func(*v1.Pod) image.Images) []*spread.Counts {
	var forLayouts, forCauses []*v1.Pod
	members, _ := sim.Groups(sim.Splits)
	for _, m := range members {
		if m.Rule.DependsOnUsableNodes() {
			forLayouts = append(forLayouts, m.Representative)
		}
	}
	sim.CheckAll(ctx, forLayouts, func(int, int) {})
	groups := sim.CountGroups(ctx, sim.Splits, imagesOf)
	for _, counts := range groups {
		if !counts.OnTarget() && len(sim.Nodes()) > 0 {
			forCauses = append(forCauses, counts.Representative)
		}
	}
	sim.CheckAll(ctx, forCauses, func(int, int) {})
	return groups
}

// conclude orders the splits and sums them.
func (r *Result) conclude(berth live.Installation) {
	if berth.Leader.State == live.NoLeader {
		for i := range r.Splits {
			withoutLeader(&r.Splits[i])
		}
	}
	slices.SortStableFunc(r.Splits, func(a, b render.Split) int {
		return cmp.Or(cmp.Compare(standingOf(a), standingOf(b)), cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})
	r.Totals.Workloads, r.Totals.Leader, r.PausedSince = countWorkloads(r.Splits), berth.Leader, berth.PausedSince
}

// Passes reports whether every split is known to be on target, and Berth is not known to lack a leader.
func (r Result) Passes() bool {
	return r.Totals.Workloads.OnTarget == r.Totals.Workloads.Total && r.Totals.Leader.State != live.NoLeader
}

// OffTarget returns the result without the splits that are on target. Its totals are still those of all.
func (r Result) OffTarget() Result {
	r.Splits = slices.DeleteFunc(slices.Clone(r.Splits), func(s render.Split) bool { return s.Balanced })
	return r
}
