package spread

import (
	"errors"
	"maps"
	"slices"
	"sync"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"
	"k8s.io/utils/ptr"

	"github.com/berth-scheduler/berth/pkg/internal/kube/watch"
	"github.com/berth-scheduler/berth/pkg/internal/kube/workload"
)

// replicated is a Deployment, a StatefulSet, or a ReplicaSet of no Deployment.
type replicated struct {
	*metav1.ObjectMeta
	kind     string
	template *v1.PodTemplateSpec
	replicas int
}

func replicatedOf(obj runtime.Object) (replicated, bool) {
	switch o := obj.(type) {
	case *appsv1.Deployment:
		return replicated{&o.ObjectMeta, workload.Deployment, &o.Spec.Template, int(ptr.Deref(o.Spec.Replicas, 1))}, true
	case *appsv1.StatefulSet:
		return replicated{&o.ObjectMeta, workload.StatefulSet, &o.Spec.Template, int(ptr.Deref(o.Spec.Replicas, 1))}, true
	case *appsv1.ReplicaSet:
		return replicated{&o.ObjectMeta, workload.ReplicaSet, &o.Spec.Template, int(ptr.Deref(o.Spec.Replicas, 1))}, !isApps(metav1.GetControllerOfNoCopy(o), workload.Deployment)
	}
	return replicated{}, false
}

// templateIndex files replicated workloads under each label of their template, as "namespace/key=value".
const templateIndex = "berth.dev/template-label"

func templateLabels(obj any) (keys []string, _ error) {
	object, _ := obj.(runtime.Object)
	if w, ok := replicatedOf(object); ok {
		for key, value := range w.template.Labels {
			keys = append(keys, w.Namespace+"/"+key+"="+value)
		}
	}
	return keys, nil
}

// poolOf returns the pool that a workload's new pods join, or the zero key.
func (r *Resolver) poolOf(w replicated) GroupKey {
	annotation, err := fromAnnotations(w.Annotations, w.template.Annotations)
	owners := []metav1.OwnerReference{*metav1.NewControllerRef(w, appsv1.SchemeGroupVersion.WithKind(w.kind))}
	policies := r.matching(&v1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: w.Namespace, Labels: w.template.Labels, OwnerReferences: owners}})
	choice, _ := choose(policies, annotation, err)
	rule := choice.Rule
	if rule == nil || !rule.AcrossWorkloads || w.DeletionTimestamp != nil || !metav1.HasLabel(w.template.ObjectMeta, rule.GroupBy) {
		return GroupKey{}
	}
	return gatheredKey(w.Namespace, labelledPods(rule, w.template.Labels[rule.GroupBy]), rule, true)
}

// workloadsIn returns a pool's workloads, even those that have no pod at the moment.
func (r *Resolver) workloadsIn(pool *Group) []runtime.Object {
	var all []runtime.Object
	for _, informer := range r.workloads {
		labelled, _ := informer.GetIndexer().ByIndex(templateIndex, pool.Key.Namespace+"/"+pool.Workload.Name) // It fails only if there is no such index.
		all = append(all, watch.Typed[runtime.Object](labelled)...)
	}
	return slices.DeleteFunc(all, func(obj runtime.Object) bool {
		w, _ := replicatedOf(obj)
		return r.poolOf(w) != pool.Key
	})
}

// poolIndex keeps what placing a pod must know of its pool's other workloads, so that no placement goes over them all.
// A pool is added when it is first asked about, and from then on follows the informers' events.
type poolIndex struct {
	mu sync.Mutex
	// version is the resolver's, as of which the workloads are filed.
	version int64
	pools   map[GroupKey]*poolTotals
	// filed holds the pool of each workload in those.
	filed map[types.UID]*poolTotals
}

type poolTotals struct {
	key GroupKey
	// replicas is by workload, and sum their total.
	replicas map[types.UID]int
	sum      int
	// superseded holds, by Deployment, the ReplicaSets of old revisions that still have pods.
	superseded map[types.UID][]types.UID
}

func (r *Resolver) watchPools() error {
	var errs []error
	for _, informer := range r.workloads {
		_, err := informer.AddEventHandler(watch.Objects(r.poolMemberChanged))
		errs = append(errs, err, informer.AddIndexers(cache.Indexers{templateIndex: templateLabels}))
	}
	return errors.Join(errs...)
}

func (r *Resolver) poolMemberChanged(before, after runtime.Object) {
	x := &r.poolIndex
	x.mu.Lock()
	defer x.mu.Unlock()
	if len(x.pools) == 0 {
		return
	}
	if w, ok := replicatedOf(before); ok {
		defer x.dropIfEmpty(x.unfile(w.UID))
	}
	r.fileInPool(after)
	for _, obj := range []runtime.Object{before, after} {
		if set, ok := obj.(*appsv1.ReplicaSet); ok {
			if deployment, ok := r.ownerOf(set).Object.(*appsv1.Deployment); ok {
				r.fileInPool(deployment)
			}
		}
	}
}

// fileInPool files a workload anew, and passes over any other object.
func (r *Resolver) fileInPool(obj runtime.Object) {
	w, ok := replicatedOf(obj)
	if !ok {
		return
	}
	x := &r.poolIndex
	x.unfile(w.UID)
	totals := x.pools[r.poolOf(w)]
	if totals == nil {
		return
	}
	x.filed[w.UID], totals.replicas[w.UID] = totals, w.replicas
	totals.sum += w.replicas
	for _, set := range r.oldSets(w) {
		if ptr.Deref(set.Spec.Replicas, 1) > 0 || set.Status.Replicas > 0 {
			totals.superseded[w.UID] = append(totals.superseded[w.UID], set.UID)
		}
	}
}

// unfile returns the pool that the workload was in, or nil.
func (x *poolIndex) unfile(workload types.UID) *poolTotals {
	totals := x.filed[workload]
	if totals != nil {
		totals.sum -= totals.replicas[workload]
		delete(totals.replicas, workload)
		delete(totals.superseded, workload)
		delete(x.filed, workload)
	}
	return totals
}

func (x *poolIndex) dropIfEmpty(totals *poolTotals) {
	if totals != nil && len(totals.replicas) == 0 && x.pools[totals.key] == totals {
		delete(x.pools, totals.key)
	}
}

// PoolOf returns how many replicas the workloads of a pod's pool want, and the ReplicaSets whose pods their rollouts are replacing.
// Events come a moment after the caches change, so the pod's own workload is read afresh.
func (r *Resolver) PoolOf(pool *Group, pod *v1.Pod) (replicas int, superseded []types.UID) {
	x := &r.poolIndex
	x.mu.Lock()
	defer x.mu.Unlock()
	if version := r.Version(); x.pools == nil || x.version != version {
		x.version, x.pools, x.filed = version, map[GroupKey]*poolTotals{}, map[types.UID]*poolTotals{}
	}
	totals := x.pools[pool.Key]
	if totals == nil {
		totals = &poolTotals{key: pool.Key, replicas: map[types.UID]int{}, superseded: map[types.UID][]types.UID{}}
		x.pools[pool.Key] = totals
		for _, obj := range r.workloadsIn(pool) {
			r.fileInPool(obj)
		}
	}
	r.fileInPool(r.WorkloadOf(pod).Object)
	x.dropIfEmpty(totals)
	return totals.sum, slices.Concat(slices.Collect(maps.Values(totals.superseded))...)
}
