package rebalance

import (
	"context"
	"errors"
	"maps"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/berth-scheduler/berth/pkg/internal/image"
	"github.com/berth-scheduler/berth/pkg/internal/kube/workload"
	"github.com/berth-scheduler/berth/pkg/internal/move"
	"github.com/berth-scheduler/berth/pkg/internal/spread"
)

// lookUpTimeout bounds a look-up that waits in a registry's line.
const lookUpTimeout = 30 * time.Second

// OwnerReader returns the annotations of an object of any kind.
type OwnerReader func(ctx context.Context, namespace string, ref metav1.OwnerReference) (map[string]string, error)

// ReadOwners gets only an owner's metadata.
func ReadOwners(reader client.Reader) OwnerReader {
	return func(ctx context.Context, namespace string, ref metav1.OwnerReference) (map[string]string, error) {
		owner := &metav1.PartialObjectMetadata{TypeMeta: metav1.TypeMeta{APIVersion: ref.APIVersion, Kind: ref.Kind}}
		err := reader.Get(ctx, client.ObjectKey{Namespace: namespace, Name: ref.Name}, owner)
		return owner.Annotations, err
	}
}

// factsCache holds a group's facts under no key, since they state their own.
type factsCache struct{ image.Background[move.Facts] }

func (c *factsCache) get() move.Facts {
	return ptr.Deref(c.Last(""), move.Facts{})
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
	e.facts.of(members.Key).Renew("", func() move.Facts {
		ctx, cancel := context.WithTimeout(ctx, lookUpTimeout)
		defer cancel()
		facts, pod := move.Facts{Confirmed: kind == move.Confirmed, CacheKey: image.CacheKey(members.Representative)}, members.Representative
		if owner := move.OwnerOf(members.Workload); owner.Remakes() {
			pod = owner.Replacement(pod)
		}
		if set := members.Workload.ReplicaSet; set != nil {
			if owner := metav1.GetControllerOfNoCopy(set); owner != nil && members.Workload.Object == nil {
				err := errors.New("it is gone, or has not been seen yet")
				if owner.APIVersion != appsv1.SchemeGroupVersion.String() || owner.Kind != workload.Deployment {
					facts.OwnerAnnotations, err = c.Owners(ctx, set.Namespace, *owner)
				}
				if err != nil {
					facts.OwnerError = err.Error()
				}
			}
		}
		check := c.Simulator.Checks(pod).Check
		if facts.Confirmed {
			check = c.Simulator.Checks(pod).Confirm
		}
		facts.Images = check(ctx, pod)
		facts.At = c.Clock.Now()
		return facts
	}, func() { c.queue.Add(key) })
}
