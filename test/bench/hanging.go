package main

import (
	"context"
	"errors"
	"fmt"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-scheduler/berth/pkg/apis"
	"github.com/berth-scheduler/berth/test/testbed"
)

// besideHanging adds n pods whose images are each a different one on the registry that never answers.
func besideHanging(n int, inner stage) stage {
	return func(ctx context.Context, r *race) (play, error) {
		w := r.draw(large, n)[0]
		// Without the opt-out the webhook would hold up each one's creation.
		w.template.Labels[raceLabel], w.template.Labels[apis.LabelAutoscale] = "hanging", "disabled"
		made, err := r.createReplicaSet(ctx, burstNamespace, w)
		if err != nil {
			return nil, err
		}
		if err := inParallel(ctx, made, func(ctx context.Context, pod *v1.Pod) error {
			pod = pod.DeepCopy()
			pod.Spec.Containers[0].Image = fmt.Sprintf("%s/%s:1", r.hanging.Host, pod.Name)
			return r.createPod(ctx, pod)
		}); err != nil {
			return nil, err
		}
		if err := testbed.Until(ctx, func(ctx context.Context) error {
			if waiting, err := r.Metric(ctx, r.scheduler, "berth_image_waiting_pods"); err != nil || int(waiting) != n {
				return errors.Join(fmt.Errorf("%v pods are waiting", waiting), err)
			}
			return nil
		}); err != nil {
			return nil, err
		}
		return inner(ctx, r)
	}
}
