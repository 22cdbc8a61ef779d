package plan

import (
	"context"
	"errors"
	"fmt"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/berth-scheduler/berth/pkg/internal/command/render"
	"github.com/berth-scheduler/berth/pkg/internal/image"
	"github.com/berth-scheduler/berth/pkg/internal/image/platform"
	"github.com/berth-scheduler/berth/pkg/internal/move"
	"github.com/berth-scheduler/berth/pkg/internal/simulate"
	"github.com/berth-scheduler/berth/pkg/internal/spread"
	"github.com/berth-scheduler/berth/pkg/internal/spread/home"
	"github.com/berth-scheduler/berth/pkg/internal/spread/split"
)

// preview moves, in the copy, the running pods that the manifests' policies would have moved. It returns what each group had before.
func (w *world) preview(ctx context.Context, sim *simulate.Simulator, rulings []ruling, planned func(*v1.Pod) bool) (map[spread.GroupKey][]*v1.Pod, error) {
	before, affected := map[spread.GroupKey][]*v1.Pod{}, sets.New[types.UID]()
	for _, r := range rulings {
		if !r.planned && r.group != nil && (r.wasTheirs || w.policies.Has(r.group.Rule.Policy)) {
			affected.Insert(r.pod.UID)
		}
	}
	if len(affected) == 0 {
		return before, nil
	}
	imagesOf := func(pod *v1.Pod) image.Images { return sim.Checks(pod).Check(ctx, pod) }
	for _, counts := range sim.CountGroups(ctx, func(pod *v1.Pod) bool { return affected.Has(pod.UID) }, imagesOf) {
		before[counts.Key] = slices.DeleteFunc(slices.Clone(counts.Pods), planned)
		switch {
		case counts.OnTarget():
		case !slices.ContainsFunc(counts.Pods, sim.Rebalances):
			w.notes = append(w.notes, "rebalancing is off in the scheduler's configuration, so no pod would move")
		case counts.Rule.Observe:
			w.notes = append(w.notes, fmt.Sprintf("%s has the mode Observe, so it would move no pod", counts.Rule))
		}
		for _, pod := range before[counts.Key] {
			if isSurplus(sim, counts, pod) && wouldMove(sim, counts.Rule, pod) {
				if err := relocate(ctx, sim, counts, pod, imagesOf(pod), func(node *v1.Node) bool { return isShort(counts, node) }); err != nil {
					return nil, err
				}
			}
		}
		if len(counts.Rule.PreferredPlatforms) > 0 && counts.OnTarget() {
			if err := previewPlatforms(ctx, sim, counts, before[counts.Key], imagesOf); err != nil {
				return nil, err
			}
		}
	}
	return before, nil
}

// previewPlatforms moves the pods of a group that is on target to the platforms that its rule prefers.
func previewPlatforms(ctx context.Context, sim *simulate.Simulator, t *spread.Counts, pods []*v1.Pod, imagesOf func(*v1.Pod) image.Images) error {
	g := &move.Group{Counts: t, Topology: t.Topology()}
	for _, pod := range pods {
		// It may have been moved once already.
		pod, err := sim.Informers().Core().V1().Pods().Lister().Pods(pod.Namespace).Get(pod.Name)
		if err == nil && sim.Node(pod.Spec.NodeName) != nil && wouldMove(sim, t.Rule, pod) {
			g.Facts.Images = imagesOf(pod)
			err = relocate(ctx, sim, t, pod, g.Facts.Images, func(node *v1.Node) bool { return g.GainsPlatform(pod, node) })
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// wouldMove reports whether a pod is of those that the rebalancer moves.
func wouldMove(sim *simulate.Simulator, rule *spread.Rule, pod *v1.Pod) bool {
	owner := sim.Resolver.WorkloadOf(pod)
	if owner.ReplicaSet == nil {
		return false
	}
	_, off := move.Switches{Disabled: !sim.Rebalances(pod)}.Off(rule, owner, &move.Timer{})
	_, kept := move.Keeps(pod, &owner.ReplicaSet.Spec.Template.Spec, rule)
	return rule.Automatic && !off && !kept
}

// excess returns how many pods a node's domain and cell have over their targets. A node of no domain always has too many.
func excess(t *spread.Counts, node *v1.Node) (inDomain, inCell int) {
	d, ok := t.Layout.DomainOf(node)
	if !ok {
		return 1, 1
	}
	inDomain = t.Actual[d] - t.Target[d]
	if cell := t.Layout.CellOf(node); cell != split.NoCell {
		return inDomain, t.Cells.Actual[cell] - t.Cells.Target[cell]
	}
	return inDomain, inDomain
}

func isSurplus(sim *simulate.Simulator, t *spread.Counts, pod *v1.Pod) bool {
	node := sim.Node(pod.Spec.NodeName)
	if node == nil {
		return false
	}
	_, inCell := excess(t, node.Node())
	return inCell > 0
}

func isShort(t *spread.Counts, node *v1.Node) bool {
	inDomain, inCell := excess(t, node)
	return inDomain < 0 || inCell < 0
}

// relocate places a pod anew, and leaves it there if that gains.
func relocate(ctx context.Context, sim *simulate.Simulator, t *spread.Counts, pod *v1.Pod, images image.Images, gains func(*v1.Node) bool) error {
	from, moved := sim.Node(pod.Spec.NodeName).Node(), sim.Admitted(home.Stripped(pod), images).DeepCopy()
	moved.Spec.NodeName = ""
	removeErr := sim.Remove(ctx, pod)
	placement, err := sim.Place(ctx, moved, images)
	if err := errors.Join(removeErr, err); err != nil {
		return err
	}
	if placement.Node == nil || !gains(placement.Node) {
		return sim.Add(pod)
	}
	for node, change := range map[*v1.Node]int{from: -1, placement.Node: 1} {
		if d, ok := t.Layout.DomainOf(node); ok {
			t.Actual[d] += change
		}
		if cell := t.Layout.CellOf(node); cell != split.NoCell {
			t.Cells.Actual[cell] += change
		}
	}
	for _, victim := range placement.Victims {
		err = errors.Join(err, sim.Remove(ctx, victim))
	}
	moved.Spec.NodeName = placement.Node.Name
	return errors.Join(err, sim.Add(moved), sim.Record(moved))
}

// changeOf compares a group's pods after the plan with those that it had. What a change of size explains is no move.
func changeOf(sim *simulate.Simulator, after *spread.Counts, before []*v1.Pod) render.Change {
	type place struct {
		name     string
		admitted bool
		weight   int64
	}
	change, gained := render.Change{Before: map[string]int{}}, map[place]int{}
	count := func(pods []*v1.Pod, sign int) {
		for _, pod := range pods {
			node := sim.Node(pod.Spec.NodeName)
			if node == nil {
				continue
			}
			var at place
			at.name, at.admitted = after.Rule.PlaceOf(node.Node())
			at.weight = after.Rule.PreferredPlatforms.WeightOf(platform.NodeOf(node.Node()))
			gained[at] += sign
			if d, ok := after.Layout.DomainOf(node.Node()); ok && sign < 0 {
				change.Before[after.Layout.Shares[d].Domain]++
			} else if sign < 0 {
				change.OutsideBefore++
			}
		}
	}
	count(before, -1)
	count(after.Pods, 1)
	left, came := 0, 0
	for _, pods := range gained {
		left, came = left+max(-pods, 0), came+max(pods, 0)
	}
	if slices.ContainsFunc(after.Pods, func(pod *v1.Pod) bool { return wouldMove(sim, after.Rule, pod) }) {
		change.Moves = min(left, came)
	}
	return change
}

// replacedBy returns the running pods that a group's planned pods stand for.
func (w *world) replacedBy(sim *simulate.Simulator, t *spread.Counts, planned func(*v1.Pod) bool) []*v1.Pod {
	var pods []*v1.Pod
	seen := sets.New[workloadName]()
	for _, pod := range t.Pods {
		if name := (workloadName{pod.Namespace, sim.Resolver.WorkloadOf(pod).String()}); planned(pod) && !seen.Has(name) {
			seen.Insert(name)
			pods = append(pods, w.replaced[name]...)
		}
	}
	return pods
}
