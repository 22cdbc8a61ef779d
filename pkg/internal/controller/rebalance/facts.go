package rebalance

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/metadata"
	"k8s.io/utils/ptr"

	"github.com/berth-scheduler/berth/pkg/internal/image"
	"github.com/berth-scheduler/berth/pkg/internal/move"
	"github.com/berth-scheduler/berth/pkg/internal/spread"
)

// lookUpTimeout bounds a look-up that waits in a registry's line.
const lookUpTimeout = 30 * time.Second

// OwnerReader returns the annotations of an object of any kind.
type OwnerReader func(ctx context.Context, namespace string, ref metav1.OwnerReference) (map[string]string, error)

// ReadOwners finds an owner's resource through discovery, and gets only its metadata.
func ReadOwners(kinds discovery.ServerResourcesInterface, client metadata.Interface) OwnerReader {
	return func(ctx context.Context, namespace string, ref metav1.OwnerReference) (map[string]string, error) {
		list, err := kinds.ServerResourcesForGroupVersion(ref.APIVersion)
		if err != nil {
			return nil, fmt.Errorf("discovering %s: %w", ref.APIVersion, err)
		}
		i := slices.IndexFunc(list.APIResources, func(r metav1.APIResource) bool { return r.Kind == ref.Kind && !strings.Contains(r.Name, "/") })
		if i < 0 {
			return nil, fmt.Errorf("%s has no kind %s", ref.APIVersion, ref.Kind)
		}
		if !list.APIResources[i].Namespaced {
			namespace = ""
		}
		resource := schema.FromAPIVersionAndKind(ref.APIVersion, ref.Kind).GroupVersion().WithResource(list.APIResources[i].Name)
		owner, err := client.Resource(resource).Namespace(namespace).Get(ctx, ref.Name, metav1.GetOptions{})
		if err != nil {
			return nil, err
		}
		return owner.Annotations, nil
	}
}

// factsCache holds a group's facts. They are looked up aside, so that no registry can stall a worker.
type factsCache struct {
	facts    atomic.Pointer[move.Facts]
	fetching atomic.Bool
}

func (c *factsCache) get() move.Facts {
	return ptr.Deref(c.facts.Load(), move.Facts{})
}

// factsCaches holds a group's cache, and in a pool one more for each ReplicaSet.
type factsCaches map[types.UID]*factsCache

func (all factsCaches) of(key spread.GroupKey) *factsCache {
	if all[key.UID] == nil {
		all[key.UID] = &factsCache{}
	}
	return all[key.UID]
}

func (all factsCaches) keepOnly(pool spread.Members) {
	live := sets.New(pool.Key.UID)
	for _, set := range pool.Pool.Sets {
		live.Insert(set.Key.UID)
	}
	maps.DeleteFunc(all, func(uid types.UID, _ *factsCache) bool { return !live.Has(uid) })
}

// lookUp renews a group's facts, and then queues it.
func (c *Controller) lookUp(ctx context.Context, key spread.GroupKey, e *entry, members spread.Members, kind move.LookUp) {
	cache := e.facts.of(members.Key)
	if cache.fetching.Swap(true) {
		return
	}
	go func() {
		ctx, cancel := context.WithTimeout(ctx, lookUpTimeout)
		defer cancel()
		facts, pod := move.Facts{Confirmed: kind == move.Confirmed, CacheKey: image.CacheKey(members.Representative)}, members.Representative
		if owner := move.OwnerOf(members.Workload); owner.Remakes() {
			if pod = owner.Replacement(pod); facts.Confirmed {
				pullAlways(pod)
			}
		}
		if set := members.Workload.ReplicaSet; set != nil {
			if owner := metav1.GetControllerOfNoCopy(set); owner != nil && members.Workload.Object == nil {
				var err error
				if facts.OwnerAnnotations, err = c.Owners(ctx, set.Namespace, *owner); err != nil {
					facts.OwnerError = err.Error()
				}
			}
		}
		facts.Images = c.Simulator.Checks(pod).Check(ctx, pod)
		facts.At = c.Clock.Now()
		cache.facts.Store(&facts)
		cache.fetching.Store(false)
		c.queue.Add(key)
	}()
}

// pullAlways makes a look-up revalidate the pod's tags.
func pullAlways(pod *v1.Pod) {
	for _, containers := range [][]v1.Container{pod.Spec.InitContainers, pod.Spec.Containers} {
		for i := range containers {
			if containers[i].ImagePullPolicy != v1.PullNever {
				containers[i].ImagePullPolicy = v1.PullAlways
			}
		}
	}
	for i := range pod.Spec.Volumes {
		if source := pod.Spec.Volumes[i].Image; source != nil && source.PullPolicy != v1.PullNever {
			source.PullPolicy = v1.PullAlways
		}
	}
}
