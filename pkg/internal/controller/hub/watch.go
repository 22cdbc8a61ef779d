package hub

import (
	"cmp"
	"context"
	"errors"
	"maps"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	apiwatch "k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/metadata/metadatainformer"
	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"

	"github.com/berth-scheduler/berth/pkg/apis"
	"github.com/berth-scheduler/berth/pkg/apis/v1alpha1"
	"github.com/berth-scheduler/berth/pkg/internal/kube/karmada"
	"github.com/berth-scheduler/berth/pkg/internal/kube/metrics"
	"github.com/berth-scheduler/berth/pkg/internal/kube/watch"
	"github.com/berth-scheduler/berth/pkg/internal/kube/workload"
	"github.com/berth-scheduler/berth/pkg/internal/spread"
	"github.com/berth-scheduler/berth/pkg/internal/spread/clusters"
)

type listWatcher[L runtime.Object] interface {
	List(context.Context, metav1.ListOptions) (L, error)
	Watch(context.Context, metav1.ListOptions) (apiwatch.Interface, error)
}

func informerOf[L runtime.Object](client listWatcher[L], example runtime.Object) cache.SharedIndexInformer {
	return cache.NewSharedIndexInformer(watch.ListThenWatch(&cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, opts metav1.ListOptions) (runtime.Object, error) {
			return client.List(ctx, opts)
		},
		WatchFuncWithContext: client.Watch,
	}), example, 0, cache.Indexers{cache.NamespaceIndex: cache.MetaNamespaceIndexFunc})
}

// watch makes every event queue the objects that it bears on. The context is that of the members' watches.
func (h *Hub) watch(ctx context.Context, policies cache.ListerWatcher, others metadata.Interface) error {
	h.clusters = h.own(informerOf(h.karmada.Clusters(), &karmada.Cluster{}))
	h.bindings = h.own(informerOf(h.karmada.Bindings(metav1.NamespaceAll), &karmada.ResourceBinding{}))
	h.policies = h.own(informerOf(h.karmada.Policies(metav1.NamespaceAll), &karmada.PropagationPolicy{}))
	h.overrides = h.own(metadatainformer.NewFilteredMetadataInformer(others, karmada.Overrides, metav1.NamespaceAll, 0, cache.Indexers{}, func(opts *metav1.ListOptions) {
		opts.LabelSelector = labelManagedBy + "=" + apis.SchedulerName
	}).Informer())
	h.scripts = h.own(informerOf(h.karmada.Customizations(), &karmada.ResourceInterpreterCustomization{}))
	h.webhooks = h.own(informerOf(h.karmada.WebhookConfigurations(), &karmada.ResourceInterpreterWebhookConfiguration{}))
	var errs []error
	on := func(informer cache.SharedIndexInformer, handler cache.ResourceEventHandler) {
		registration, err := informer.AddEventHandler(handler)
		if errs = append(errs, err); err == nil {
			h.handlers = append(h.handlers, registration.HasSyncedChecker())
		}
	}
	on(h.own(cache.NewSharedIndexInformer(policies, &v1alpha1.SchedulePolicy{}, 0, cache.Indexers{})), watch.Everything(func(before, after *v1alpha1.SchedulePolicy) {
		h.policyChanged(klog.FromContext(ctx), cmp.Or(after, before).Name, after)
	}))
	on(h.clusters, watch.Everything(func(before, after *karmada.Cluster) { h.clusterChanged(ctx, before, after) }))
	on(h.bindings, watch.Everything(func(before, after *karmada.ResourceBinding) {
		ref := cmp.Or(after, before).Spec.Resource
		key := clusters.Key{Kind: ref.Kind, Namespace: ref.Namespace, Name: ref.Name}
		if h.enqueueKnown(key); before == nil || after == nil || before.Generation != after.Generation {
			h.enqueueGuards(h.object(key))
		}
	}))
	on(h.policies, watch.Objects(func(before, after workload.Object) {
		for _, key := range ownersOf(cmp.Or(after, before)) {
			h.queue.Add(key)
			h.enqueueGuards(h.object(key))
		}
	}))
	on(h.overrides, watch.Objects(func(before, after workload.Object) {
		for _, key := range ownersOf(cmp.Or(after, before)) {
			h.queue.Add(key)
		}
	}))
	h.interpret()
	for _, interpreters := range []cache.SharedIndexInformer{h.scripts, h.webhooks} {
		on(interpreters, watch.Objects(func(_, _ workload.Object) {
			h.interpret()
			h.enqueueAll()
		}))
	}
	if k := h.kinds[kindBudget]; k != nil {
		on(k.informer, watch.Everything(h.budgetChanged))
	}
	on(h.informers.Core().V1().Namespaces().Informer(), watch.Everything(h.namespaceChanged))
	on(h.informers.Core().V1().ServiceAccounts().Informer(), cache.ResourceEventHandlerFuncs{})
	for name, k := range h.kinds {
		on(k.informer, watch.Objects(func(before, after workload.Object) {
			object := cmp.Or(after, before)
			key := clusters.Key{Kind: name, Namespace: object.GetNamespace(), Name: object.GetName()}
			if h.workloadChanged(before, after); before == nil {
				h.ruleChanged(key)
			} else {
				h.queue.Add(key)
			}
		}))
	}
	return errors.Join(errs...)
}

func ownersOf(policy metav1.Object) (owners []clusters.Key) {
	for _, owner := range policy.GetOwnerReferences() {
		owners = append(owners, clusters.Key{Kind: owner.Kind, Namespace: policy.GetNamespace(), Name: owner.Name})
	}
	return owners
}

// ruleChanged queues an object, and holds the policies' status back until it has been decided.
func (h *Hub) ruleChanged(key clusters.Key) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.behind.Insert(key)
	h.queue.Add(key)
}

func (h *Hub) enqueueKnown(key clusters.Key) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.entries[key] != nil {
		h.queue.Add(key)
	}
}

// each calls a function for the objects of one namespace, or with none for all.
func (h *Hub) each(namespace string, visit func(clusters.Key, workload.Object)) {
	for name, k := range h.kinds {
		_ = cache.ListAllByNamespace(k.informer.GetIndexer(), namespace, labels.Everything(), func(obj any) {
			if object, ok := obj.(workload.Object); ok {
				visit(clusters.Key{Kind: name, Namespace: object.GetNamespace(), Name: object.GetName()}, object)
			}
		})
	}
}

func (h *Hub) policyChanged(logger klog.Logger, name string, policy *v1alpha1.SchedulePolicy) {
	h.changing.Add(1)
	if affects := h.rules.Put(logger, name, policy); affects != nil {
		h.each(metav1.NamespaceAll, func(key clusters.Key, object workload.Object) {
			if affects(object.GetLabels(), h.namespaceLabels(key.Namespace)) {
				h.ruleChanged(key)
			}
		})
	}
	h.changing.Add(-1)
	h.updater.Touch(name)
}

func (h *Hub) namespaceLabels(name string) labels.Set {
	if namespace, err := h.informers.Core().V1().Namespaces().Lister().Get(name); err == nil {
		return namespace.Labels
	}
	return nil
}

func (h *Hub) namespaceChanged(before, after *v1.Namespace) {
	if cmp.Or(after, before).Name == h.Namespace && spread.IsPaused(before) != spread.IsPaused(after) {
		metrics.SetPaused(spread.IsPaused(after))
		h.enqueueAll()
	}
	if after != nil && (before == nil || !maps.Equal(before.Labels, after.Labels)) {
		h.each(after.Name, func(key clusters.Key, _ workload.Object) { h.ruleChanged(key) })
	}
}

func (h *Hub) clusterChanged(ctx context.Context, before, after *karmada.Cluster) {
	if before != nil && after != nil && before.UID == after.UID && maps.Equal(before.Labels, after.Labels) && before.DeletionTimestamp.Equal(after.DeletionTimestamp) &&
		equality.Semantic.DeepEqual(before.Spec, after.Spec) && equality.Semantic.DeepEqual(before.Status, after.Status) {
		return
	}
	h.follow(ctx, cmp.Or(after, before).Name, after)
	h.enqueueAll()
	h.updater.Refresh()
}

func (h *Hub) enqueueAll() {
	h.enqueueIf(func(clusters.Key) bool { return true })
}

func (h *Hub) enqueueIf(test func(clusters.Key) bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for key := range h.entries {
		if test(key) {
			h.queue.Add(key)
		}
	}
}
