package main

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	coreinformers "k8s.io/client-go/informers/core/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"
)

// binding is a pod as it was when it was bound, with the times at which a watch showed it first and showed it bound.
type binding struct {
	pod            *v1.Pod
	created, bound time.Time
}

// tracker follows the pods that are created from its start on.
type tracker struct {
	mu       sync.Mutex
	pending  map[types.UID]time.Time
	bindings []binding
	// grown is closed, and replaced, with each binding.
	grown chan struct{}
}

// track follows the pods with some labels until the context ends.
func track(ctx context.Context, client kubernetes.Interface, selector string) (*tracker, error) {
	t := &tracker{pending: map[types.UID]time.Time{}, grown: make(chan struct{})}
	informer := coreinformers.NewFilteredPodInformer(client, metav1.NamespaceAll, 0, nil, func(o *metav1.ListOptions) { o.LabelSelector = selector })
	if _, err := informer.AddEventHandler(cache.ResourceEventHandlerDetailedFuncs{
		AddFunc:    func(obj any, wasThere bool) { t.see(obj, !wasThere) },
		UpdateFunc: func(_, obj any) { t.see(obj, false) },
	}); err != nil {
		return nil, err
	}
	go informer.RunWithContext(ctx)
	cache.WaitForCacheSync(ctx.Done(), informer.HasSynced)
	return t, ctx.Err()
}

func (t *tracker) see(obj any, isNew bool) {
	pod, ok := obj.(*v1.Pod)
	if !ok {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if isNew {
		t.pending[pod.UID] = time.Now()
	}
	if created, ok := t.pending[pod.UID]; ok && pod.Spec.NodeName != "" {
		delete(t.pending, pod.UID)
		t.bindings = append(t.bindings, binding{pod, created, time.Now()})
		close(t.grown)
		t.grown = make(chan struct{})
	}
}

// await waits until n pods are bound.
func (t *tracker) await(ctx context.Context, n int) error {
	for {
		t.mu.Lock()
		bound, grown := len(t.bindings), t.grown
		t.mu.Unlock()
		if bound >= n {
			return nil
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("only %d of %d pods were bound: %w", bound, n, ctx.Err())
		case <-grown:
		}
	}
}

// bound returns the bindings so far, in their order.
func (t *tracker) bound() []binding {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.Clone(t.bindings)
}
