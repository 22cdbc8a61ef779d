package main

import (
	"context"
	"errors"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
)

// loseAThird deletes a third of the nodes, and then replaces each of their pods as the controllers would.
func loseAThird(_ context.Context, r *race) (play, error) {
	var lost []*v1.Node
	names := sets.New[string]()
	for _, i := range r.random.Perm(r.size)[:r.size/3] {
		lost = append(lost, r.steady[i])
		names.Insert(r.steady[i].Name)
	}
	orphans := slices.DeleteFunc(slices.Clone(r.residents), func(pod *v1.Pod) bool { return !names.Has(pod.Spec.NodeName) })
	if len(orphans) == 0 {
		return nil, errors.New("the nodes have no resident pods to lose")
	}
	r.afterwards(func(ctx context.Context) error {
		return errors.Join(inParallel(ctx, lost, r.addNode), inParallel(ctx, orphans, r.createPod))
	})
	replace := func(ctx context.Context, orphan *v1.Pod) error {
		pod := orphan.DeepCopy()
		pod.Name, pod.Labels[raceLabel] = orphan.Name+"-again", r.name
		pod.Spec.NodeName, pod.Spec.SchedulerName = "", r.contender.schedulerName()
		return errors.Join(r.deletePod(ctx, orphan), r.createPod(ctx, pod))
	}
	return func(ctx context.Context) (int, error) {
		if err := errors.Join(inParallel(ctx, lost, r.removeNode), inParallel(ctx, orphans, replace)); err != nil {
			return 0, err
		}
		return len(orphans), r.tracker.await(ctx, len(orphans))
	}, nil
}
