package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/prometheus/procfs"
	"golang.org/x/sync/errgroup"
	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/berth-scheduler/berth/pkg/apis"
	"github.com/berth-scheduler/berth/pkg/apis/v1alpha1"
	"github.com/berth-scheduler/berth/test/testbed"
)

const (
	warmUpPods = 30
	// qps is high enough that neither scheduler waits for its own rate limiter.
	qps = 5000
)

type result struct {
	cpuMillis, podsPerSecond, p99Seconds, peakMiB float64
}

// measure starts a scheduler afresh, warms it up, and times it over one burst of pods.
func (f *field) measure(ctx context.Context, c contender) (_ result, err error) {
	f.runs++
	process, err := f.start(ctx, c)
	if err != nil {
		return result{}, err
	}
	defer func() {
		process.Kill()
		err = errors.Join(err, f.clear(ctx))
	}()
	proc, err := procfs.NewProc(process.Pid())
	if err != nil {
		return result{}, err
	}
	if _, err := f.burst(ctx, "warm-up", c, warmUpPods); err != nil {
		return result{}, err
	}
	if err := f.hang(ctx, process, c); err != nil {
		return result{}, err
	}

	profiled := f.profile(ctx, process, c)
	before, beforeErr := proc.Stat()
	began := time.Now()
	latencies, burstErr := f.burst(ctx, "measured", c, *pods)
	took := time.Since(began)
	after, afterErr := proc.Stat()
	status, statusErr := proc.NewStatus()
	if err := errors.Join(beforeErr, burstErr, afterErr, statusErr, profiled()); err != nil {
		return result{}, err
	}
	slices.Sort(latencies)
	return result{
		cpuMillis:     1000 * (after.CPUTime() - before.CPUTime()) / float64(*pods),
		podsPerSecond: float64(*pods) / took.Seconds(),
		p99Seconds:    latencies[len(latencies)*99/100].Seconds(),
		peakMiB:       float64(status.VmHWM) / (1 << 20),
	}, nil
}

func (f *field) start(ctx context.Context, c contender) (*testbed.Process, error) {
	if c.scheduler != apis.SchedulerName {
		return f.StartStockScheduler(ctx, fmt.Sprint("--kube-api-qps=", qps), fmt.Sprint("--kube-api-burst=", qps))
	}
	settings := f.Settings()
	settings.ClientConnection.QPS, settings.ClientConnection.Burst = qps, qps
	settings.Trust(f.hanging)
	settings.Images.LookupTimeout.Duration = time.Hour // The hanging pods must wait through the whole run.
	if c.policy != nil {
		policy := &v1alpha1.SchedulePolicy{ObjectMeta: metav1.ObjectMeta{Name: "bench"}, Spec: v1alpha1.SchedulePolicySpec{SpreadConstraints: *c.policy}}
		policy.Spec.ResourceSelectors.LabelSelectors = []v1alpha1.LabelSelector{{MatchExpressions: []v1alpha1.LabelRequirement{{Key: runLabel, Operator: metav1.LabelSelectorOpExists}}}}
		if err := f.Apply(ctx, "", policy); err != nil {
			return nil, err
		}
	}
	if err := f.Configure(ctx, settings); err != nil {
		return nil, err
	}
	return f.StartScheduler(ctx, "--leader-elect=false")
}

func (f *field) clear(ctx context.Context) error {
	ours := []client.DeleteAllOfOption{client.InNamespace(runNamespace), client.HasLabels{runLabel}, client.GracePeriodSeconds(0)}
	return errors.Join(
		f.Objects.DeleteAllOf(ctx, &v1alpha1.SchedulePolicy{}),
		f.Objects.DeleteAllOf(ctx, &appsv1.ReplicaSet{}, ours...),
		f.Objects.DeleteAllOf(ctx, &v1.Pod{}, ours...))
}

// hang creates pods whose images are each a different one on the registry that never answers.
func (f *field) hang(ctx context.Context, process *testbed.Process, c contender) error {
	if c.hanging == 0 {
		return nil
	}
	model, err := f.createReplicaSet(ctx, runNamespace, fmt.Sprint("hanging-", f.runs), c.hanging, labels.Set{runLabel: "hanging"}, c)
	if err != nil {
		return err
	}
	return errors.Join(inParallel(ctx, c.hanging, func(ctx context.Context, i int) error {
		pod := model.DeepCopy()
		pod.Name, pod.Spec.Containers[0].Image = fmt.Sprintf("hanging-%d-%d", f.runs, i), fmt.Sprintf("%s/image-%d:1", f.hanging.Host, i)
		_, err := f.Client.CoreV1().Pods(runNamespace).Create(ctx, pod, metav1.CreateOptions{})
		return err
	}), testbed.Until(ctx, func(ctx context.Context) error {
		if waiting, err := f.Metric(ctx, process, "berth_image_waiting_pods"); err != nil || int(waiting) != c.hanging {
			return errors.Join(fmt.Errorf("%v pods are waiting", waiting), err)
		}
		return nil
	}))
}

// profile starts a CPU profile if profiles are wanted, and returns the function that waits for it and adds one of the heap.
func (f *field) profile(ctx context.Context, process *testbed.Process, c contender) func() error {
	if *profiles == "" {
		return func() error { return nil }
	}
	save := func(kind, path string) error {
		data, err := f.Get(ctx, process, path)
		name := strings.Join(strings.FieldsFunc(c.name, func(r rune) bool { return strings.ContainsRune(" ,/", r) }), "-")
		return errors.Join(err, os.WriteFile(filepath.Join(*profiles, fmt.Sprintf("%s-%d.%s", name, len(f.nodes), kind)), data, 0o600))
	}
	var group errgroup.Group
	group.Go(func() error { return save("cpu", "/debug/pprof/profile?seconds=10") })
	return func() error { return errors.Join(group.Wait(), save("heap", "/debug/pprof/heap?gc=1")) }
}

// burst creates n pods as fast as it can, checks where they land, and returns each one's time from creation to binding.
func (f *field) burst(ctx context.Context, phase string, c contender, n int) ([]time.Duration, error) {
	phase = fmt.Sprint(phase, "-", f.runs)
	models := make([]*v1.Pod, (n+*replicas-1) / *replicas)
	for i := range models {
		var err error
		if models[i], err = f.createReplicaSet(ctx, runNamespace, fmt.Sprint(phase, "-", i), min(*replicas, n-i**replicas), labels.Set{runLabel: phase}, c); err != nil {
			return nil, err
		}
	}
	ctx, cancel := context.WithTimeout(ctx, 10*time.Minute)
	defer cancel()
	watch, err := f.Client.CoreV1().Pods(runNamespace).Watch(ctx, metav1.ListOptions{LabelSelector: runLabel + "=" + phase, FieldSelector: "spec.nodeName!=", ResourceVersion: "0"})
	if err != nil {
		return nil, err
	}
	defer watch.Stop()

	var mu sync.Mutex
	created := map[string]time.Time{}
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error {
		return inParallel(ctx, n, func(ctx context.Context, i int) error {
			pod := *models[i / *replicas]
			pod.Name = fmt.Sprint(phase, "-", i)
			mu.Lock()
			created[pod.Name] = time.Now()
			mu.Unlock()
			_, err := f.Client.CoreV1().Pods(runNamespace).Create(ctx, &pod, metav1.CreateOptions{})
			return err
		})
	})
	var latencies []time.Duration
	landed := map[string][]*v1.Node{}
	group.Go(func() error {
		for len(latencies) < n {
			select {
			case <-ctx.Done():
				return fmt.Errorf("only %d of %d pods were bound: %w", len(latencies), n, ctx.Err())
			case event := <-watch.ResultChan():
				pod, ok := event.Object.(*v1.Pod)
				if !ok {
					return errors.New("the watch ended")
				}
				mu.Lock()
				if at, waiting := created[pod.Name]; waiting {
					delete(created, pod.Name)
					latencies, landed[pod.Labels["app"]] = append(latencies, time.Since(at)), append(landed[pod.Labels["app"]], f.nodes[pod.Spec.NodeName])
				}
				mu.Unlock()
			}
		}
		return nil
	})
	errs := []error{group.Wait()}
	for _, nodes := range landed {
		errs = append(errs, c.check(nodes))
	}
	return latencies, errors.Join(errs...)
}
