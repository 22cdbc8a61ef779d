package main

import (
	"context"
	"errors"
	"fmt"
	"slices"

	v1 "k8s.io/api/core/v1"
)

// burst creates the pods of one kind of workload as fast as it can, and checks where they land.
func burst(k kind) stage {
	return func(ctx context.Context, r *race) (play, error) { return r.stageBurst(ctx, r.draw(k, *pods)) }
}

func (r *race) stageBurst(ctx context.Context, workloads []*workload) (play, error) {
	r.random.Shuffle(len(workloads), func(i, j int) { workloads[i], workloads[j] = workloads[j], workloads[i] })
	made := make([][]*v1.Pod, len(workloads))
	err := inParallel(ctx, upTo(len(workloads)), func(ctx context.Context, i int) (err error) {
		made[i], err = r.createReplicaSet(ctx, burstNamespace, workloads[i])
		return err
	})
	all := slices.Concat(made...)
	return func(ctx context.Context) (int, error) {
		if err := inParallel(ctx, all, r.createPod); err != nil {
			return 0, err
		}
		if err := r.tracker.await(ctx, len(all)); err != nil {
			return 0, err
		}
		return len(all), r.judge(workloads)
	}, err
}

// judge checks and rates where the workloads' pods were bound.
func (r *race) judge(workloads []*workload) error {
	landed := map[string][]placed{}
	for _, b := range r.tracker.bound() {
		landed[b.pod.Labels[appLabel]] = append(landed[b.pod.Labels[appLabel]], placed{b.pod, r.nodes[b.pod.Spec.NodeName]})
	}
	for _, w := range workloads {
		pods := landed[w.name]
		var err error
		if w.kind.check != nil && r.contender != floor {
			err = w.kind.check(pods)
		}
		if w.kind.checkBerth != nil && r.contender == berth {
			err = errors.Join(err, w.kind.checkBerth(pods))
		}
		if err != nil {
			return fmt.Errorf("%s: %w", w.name, err)
		}
		if len(pods) > 1 {
			r.result.hasPeers = true
			r.result.doubledUp += float64(doubledUp(pods))
			r.result.zoneSkew += float64(zoneSkew(pods)) / float64(len(workloads))
		}
	}
	return nil
}
