package testbed

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"sync"
	"time"

	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	watchtools "k8s.io/client-go/tools/watch"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"
)

// Extremes is the fewest pods that were available, and the most that were not terminating, at any one time.
type Extremes struct{ FewestAvailable, MostPods int }

// Measure follows every change to a namespace's pods that have these labels, until the function is called.
// A pod is available once it has been ready for minReady.
func (c *Cluster) Measure(ctx context.Context, namespace, selector string, minReady time.Duration) (func() (Extremes, error), error) {
	client := c.Client.CoreV1().Pods(namespace)
	list, err := client.List(ctx, metav1.ListOptions{LabelSelector: selector})
	if err != nil {
		return nil, err
	}
	watcher, err := watchtools.NewRetryWatcherWithContext(context.WithoutCancel(ctx), list.ResourceVersion, &cache.ListWatch{
		WatchFuncWithContext: func(ctx context.Context, opts metav1.ListOptions) (watch.Interface, error) {
			opts.LabelSelector = selector
			return client.Watch(ctx, opts)
		},
	})
	if err != nil {
		return nil, err
	}
	m := &measurement{pods: map[types.UID]*v1.Pod{}, minReady: minReady, extremes: Extremes{FewestAvailable: math.MaxInt}}
	for i := range list.Items {
		m.note(&list.Items[i], false)
	}
	m.count()
	done := make(chan error, 1)
	go func() { done <- m.follow(watcher.ResultChan()) }()
	return func() (Extremes, error) {
		err := Until(ctx, func(ctx context.Context) error { return m.hasSeen(c.Pods(ctx, namespace, selector)) })
		watcher.Stop()
		err = errors.Join(err, <-done)
		return m.extremes, err
	}, nil
}

type measurement struct {
	minReady time.Duration

	mu       sync.Mutex
	pods     map[types.UID]*v1.Pod
	extremes Extremes
}

func (m *measurement) follow(changes <-chan watch.Event) error {
	for change := range changes {
		pod, ok := change.Object.(*v1.Pod)
		if !ok {
			return fmt.Errorf("changes to pods were missed: %w", apierrors.FromObject(change.Object))
		}
		m.mu.Lock()
		m.note(pod, change.Type == watch.Deleted)
		m.count()
		m.mu.Unlock()
	}
	return nil
}

func (m *measurement) note(pod *v1.Pod, gone bool) {
	m.pods[pod.UID] = pod
	if gone || pod.DeletionTimestamp != nil {
		delete(m.pods, pod.UID)
	}
}

func (m *measurement) count() {
	available := 0
	for _, pod := range m.pods {
		if podutil.IsPodAvailable(pod, int32(m.minReady.Seconds()), metav1.Now()) {
			available++
		}
	}
	m.extremes = Extremes{min(m.extremes.FewestAvailable, available), max(m.extremes.MostPods, len(m.pods))}
}

// hasSeen returns nil if the watch has caught up with a list.
func (m *measurement) hasSeen(pods []v1.Pod, err error) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if len(pods) != len(m.pods) || slices.ContainsFunc(pods, func(pod v1.Pod) bool { return m.pods[pod.UID] == nil }) {
		return errors.Join(errors.New("the watch of pods is behind"), err)
	}
	return err
}
