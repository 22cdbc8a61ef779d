package hub

import (
	"context"
	"fmt"
	"sync/atomic"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	v1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/discovery/cached/memory"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/metadata/metadatainformer"
	"k8s.io/client-go/restmapper"
	"k8s.io/client-go/tools/cache"

	"github.com/berth-scheduler/berth/pkg/internal/kube/karmada"
	"github.com/berth-scheduler/berth/pkg/internal/kube/watch"
	"github.com/berth-scheduler/berth/pkg/internal/kube/workload"
	"github.com/berth-scheduler/berth/pkg/internal/spread/clusters"
)

var (
	namespaces      = v1.SchemeGroupVersion.WithResource("namespaces")
	serviceAccounts = v1.SchemeGroupVersion.WithResource("serviceaccounts")
	// readWhole holds the resources of which the hub needs more than the metadata.
	readWhole = sets.New(serviceAccounts, v1.SchemeGroupVersion.WithResource("pods"),
		appsv1.SchemeGroupVersion.WithResource("deployments"), appsv1.SchemeGroupVersion.WithResource("replicasets"),
		appsv1.SchemeGroupVersion.WithResource("statefulsets"), appsv1.SchemeGroupVersion.WithResource("daemonsets"),
		batchv1.SchemeGroupVersion.WithResource("jobs"), batchv1.SchemeGroupVersion.WithResource("cronjobs"),
		policyv1.SchemeGroupVersion.WithResource("poddisruptionbudgets"))
)

// kind is one of those that the hub watches.
type kind struct {
	schema.GroupVersionKind
	informer    cache.SharedIndexInformer
	interpreted atomic.Pointer[karmada.Interpretation]
}

func (h *Hub) findKinds(ctx context.Context, server discovery.DiscoveryInterface, client metadata.Interface) error {
	h.kinds = map[string]*kind{}
	mapper := restmapper.NewDeferredDiscoveryRESTMapper(memory.NewMemCacheClient(server))
	for _, name := range h.Resources {
		gvk, err := mapper.KindFor(schema.ParseGroupResource(name).WithVersion(""))
		if err != nil {
			return fmt.Errorf("resource %q: %w", name, err)
		}
		mapping, err := mapper.RESTMapping(gvk.GroupKind(), gvk.Version)
		switch other := h.kinds[gvk.Kind]; {
		case err != nil:
			return fmt.Errorf("resource %q: %w", name, err)
		case mapping.Scope.Name() != meta.RESTScopeNameNamespace:
			return fmt.Errorf("resource %q: it is not namespaced", name)
		case other != nil && other.Group != gvk.Group:
			return fmt.Errorf("resource %q: its bindings would have the same names as those of %s", name, other.GroupKind())
		case other != nil:
			continue
		}
		if err := mayList(ctx, client, mapping.Resource); err != nil {
			return err
		}
		k := &kind{GroupVersionKind: gvk}
		if readWhole.Has(mapping.Resource) {
			typed, err := h.informers.ForResource(mapping.Resource)
			if err != nil {
				return err
			}
			k.informer = typed.Informer()
		} else {
			byNamespace := cache.Indexers{cache.NamespaceIndex: cache.MetaNamespaceIndexFunc}
			k.informer = h.own(metadatainformer.NewFilteredMetadataInformer(client, mapping.Resource, metav1.NamespaceAll, 0, byNamespace, nil).Informer())
		}
		h.kinds[gvk.Kind] = k
	}
	return nil
}

// interpret notes what Karmada's interpreters can do with each kind. Calls take turns, so that the last has the last word.
func (h *Hub) interpret() {
	h.mu.Lock()
	defer h.mu.Unlock()
	scripts := watch.Typed[*karmada.ResourceInterpreterCustomization](h.scripts.GetStore().List())
	webhooks := watch.Typed[*karmada.ResourceInterpreterWebhookConfiguration](h.webhooks.GetStore().List())
	for _, k := range h.kinds {
		k.interpreted.Store(new(karmada.Interpret(k.GroupVersionKind, scripts, webhooks)))
	}
}

// mayList turns a missing permission into an error, where an informer would wait for ever.
func mayList(ctx context.Context, client metadata.Interface, resources ...schema.GroupVersionResource) error {
	for _, resource := range resources {
		if _, err := client.Resource(resource).List(ctx, metav1.ListOptions{Limit: 1}); err != nil {
			return fmt.Errorf("listing %s: %w", resource.GroupResource(), err)
		}
	}
	return nil
}

// own has the hub run an informer that is not the factory's.
func (h *Hub) own(informer cache.SharedIndexInformer) cache.SharedIndexInformer {
	_ = informer.SetTransform(watch.Trim) // It fails only once the informer has started.
	h.custom = append(h.custom, informer)
	return informer
}

// object returns an object of the cache, or nil.
func (h *Hub) object(key clusters.Key) workload.Object {
	if k := h.kinds[key.Kind]; k != nil {
		return cached[workload.Object](k.informer, key.Namespace, key.Name)
	}
	return nil
}

// cached returns an informer's object, or nil.
func cached[T runtime.Object](informer cache.SharedInformer, namespace, name string) T {
	obj, _, _ := informer.GetStore().GetByKey(cache.NewObjectName(namespace, name).String())
	typed, _ := obj.(T)
	return typed
}
