package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/prometheus/procfs"
	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/berth-scheduler/berth/pkg/apis"
	"github.com/berth-scheduler/berth/test/testbed"
)

// The pods come in threes, so the webhook reads the owners of every third.
const admittedPods, podsPerOwner = 600, 3

// webhook measures a new replica, and gives its CPU for each pod. The API server calls it three times for one.
func webhook(autoscaled bool) func(context.Context, *site) (cost, error) {
	return func(ctx context.Context, s *site) (_ cost, err error) {
		if autoscaled {
			sign := &v1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "cluster-autoscaler-status"}}
			if err := s.Apply(ctx, metav1.NamespaceSystem, sign); err != nil {
				return cost{}, err
			}
			defer func() { err = errors.Join(err, client.IgnoreNotFound(s.Objects.Delete(ctx, sign))) }()
		}
		process, err := s.StartWebhook(ctx)
		if err != nil {
			return cost{}, err
		}
		defer process.Stop()
		proc, err := procfs.NewProc(process.Pid())
		if err := errors.Join(err, s.RouteTo(ctx, process)); err != nil {
			return cost{}, err
		}
		admit := func(ctx context.Context, i int) error { return s.admit(ctx, s.sets[i%len(s.sets)], autoscaled) }
		if err := testbed.Until(ctx, func(ctx context.Context) error { return each(ctx, writers, admit) }); err != nil {
			return cost{}, err
		}
		before, beforeErr := proc.Stat()
		admitErr := each(ctx, admittedPods/podsPerOwner, admit)
		after, afterErr := proc.Stat()
		status, statusErr := proc.NewStatus()
		return cost{1000 * (after.CPUTime() - before.CPUTime()) / admittedPods, float64(status.VmHWM) / (1 << 20)}, errors.Join(beforeErr, admitErr, afterErr, statusErr)
	}
}

// admit creates some pods of a ReplicaSet as dry runs, and checks what the webhook made of them.
func (s *site) admit(ctx context.Context, set *appsv1.ReplicaSet, gated bool) error {
	for range podsPerOwner {
		pod, err := s.Client.CoreV1().Pods(set.Namespace).Create(ctx, podOf(set), metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		if err != nil {
			return err
		}
		if spec := &pod.Spec; spec.SchedulerName != apis.SchedulerName || spec.Affinity == nil || gated != (len(spec.SchedulingGates) > 0) {
			return fmt.Errorf("a pod was admitted for %s, with the gates %v and the affinity %v", spec.SchedulerName, spec.SchedulingGates, spec.Affinity)
		}
	}
	return nil
}
