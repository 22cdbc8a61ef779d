package spread

import (
	"errors"
	"maps"
	"sync"
	"sync/atomic"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/informers"
	appslisters "k8s.io/client-go/listers/apps/v1"
	batchlisters "k8s.io/client-go/listers/batch/v1"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"

	"github.com/berth-scheduler/berth/pkg/apis"
	"github.com/berth-scheduler/berth/pkg/apis/v1alpha1"
	"github.com/berth-scheduler/berth/pkg/internal/image/platform"
	"github.com/berth-scheduler/berth/pkg/internal/kube/autoscaler"
	"github.com/berth-scheduler/berth/pkg/internal/kube/nodelabel"
	"github.com/berth-scheduler/berth/pkg/internal/kube/watch"
)

// Resolver answers from informers' caches. It is safe for concurrent use.
type Resolver struct {
	*PolicyCache
	// SpotTaints returns those that the cluster's clouds put on spot nodes.
	SpotTaints func() []v1.Taint

	pods         cache.SharedIndexInformer
	loose        func() *looseIndex
	namespaces   corelisters.NamespaceLister
	deployments  appslisters.DeploymentLister
	replicaSets  appslisters.ReplicaSetLister
	statefulSets appslisters.StatefulSetLister
	jobs         batchlisters.JobLister
	// workloads holds the informers of the three kinds of apps, and sets is the store of the ReplicaSets'.
	workloads []cache.SharedIndexInformer
	sets      cache.Indexer
	poolIndex poolIndex
	// autoscalers is nil until SetAutoscalers.
	autoscalers atomic.Pointer[autoscaler.Found]

	listeners []func(affects func(*v1.Pod) bool)
}

// NewResolver adds the informers it needs to a factory that has not been started.
func NewResolver(logger klog.Logger, factory informers.SharedInformerFactory, sources Sources) (*Resolver, error) {
	apps, core := factory.Apps().V1(), factory.Core().V1()
	policies, policiesErr := newPolicyCache(logger, factory, sources)
	spotTaints, taintsErr := nodelabel.FollowSpotTaints(core.Nodes().Informer())
	r := &Resolver{
		PolicyCache: policies, SpotTaints: spotTaints,
		jobs:         factory.Batch().V1().Jobs().Lister(),
		pods:         core.Pods().Informer(),
		namespaces:   core.Namespaces().Lister(),
		deployments:  apps.Deployments().Lister(),
		replicaSets:  apps.ReplicaSets().Lister(),
		statefulSets: apps.StatefulSets().Lister(),
		workloads:    []cache.SharedIndexInformer{apps.Deployments().Informer(), apps.ReplicaSets().Informer(), apps.StatefulSets().Informer()},
		sets:         apps.ReplicaSets().Informer().GetIndexer(),
	}
	r.loose = sync.OnceValue(r.indexLoose)
	return r, errors.Join(
		r.pods.AddIndexers(cache.Indexers{kinIndex: watch.IndexBy(kinOf), homedIndex: watch.IndexBy(homedKinOf)}),
		policiesErr, taintsErr, r.watch(r.policyChanged),
		factory.Batch().V1().Jobs().Informer().SetTransform(trimJob),
		apps.ReplicaSets().Informer().AddIndexers(cache.Indexers{controllerIndex: watch.IndexBy(controllerUID)}),
		r.watchPools(),
		watch.Changes(core.Namespaces().Informer(), r.namespaceChanged),
		watch.Changes(apps.Deployments().Informer(), func(before, after *appsv1.Deployment) {
			if before != nil && after != nil {
				r.workloadChanged(before, after, before.Spec.Replicas, after.Spec.Replicas)
			}
		}),
		watch.Changes(apps.ReplicaSets().Informer(), func(before, after *appsv1.ReplicaSet) {
			if before != nil && after != nil && metav1.GetControllerOfNoCopy(after) == nil {
				r.workloadChanged(before, after, before.Spec.Replicas, after.Spec.Replicas)
			}
		}),
		watch.Changes(apps.StatefulSets().Informer(), func(before, after *appsv1.StatefulSet) {
			if before != nil && after != nil {
				r.workloadChanged(before, after, before.Spec.Replicas, after.Spec.Replicas)
			}
		}),
	)
}

// OnChange asks for a call whenever the rule or the size of some pods may have changed.
// It must be called before the informers start.
func (r *Resolver) OnChange(listener func(affects func(*v1.Pod) bool)) {
	r.listeners = append(r.listeners, listener)
}

func (r *Resolver) announce(affects func(*v1.Pod) bool) {
	for _, listener := range r.listeners {
		listener(affects)
	}
}

func (r *Resolver) policyChanged(before, after *v1alpha1.SchedulePolicy) {
	var both []*compiled
	for _, policy := range []*v1alpha1.SchedulePolicy{before, after} {
		if policy != nil {
			both = append(both, compile(r.logger, policy))
		}
	}
	either := newTable(both)
	r.announce(func(pod *v1.Pod) bool { return len(r.matchingIn(either, pod)) > 0 })
}

func (r *Resolver) namespaceChanged(before, after *v1.Namespace) {
	if after == nil || (before != nil && maps.Equal(before.Labels, after.Labels)) {
		return
	}
	if before != nil {
		r.version.Add(1)
	}
	r.announce(func(pod *v1.Pod) bool { return pod.Namespace == after.Name })
}

func (r *Resolver) workloadChanged(before, after metav1.Object, replicasBefore, replicasAfter *int32) {
	scaled, changed := replicasBefore == nil || replicasAfter == nil || *replicasBefore != *replicasAfter, false
	for _, key := range []string{apis.AnnotationSpreadOnto, apis.AnnotationSpreadKey, apis.AnnotationSpreadEvenAcross, apis.AnnotationRebalance} {
		changed = changed || before.GetAnnotations()[key] != after.GetAnnotations()[key]
	}
	if changed && len(r.currentTable().poolLabels) > 0 {
		r.version.Add(1) // An annotation takes a workload out of the pool of an overridable policy.
	}
	if scaled || changed {
		r.announce(func(pod *v1.Pod) bool {
			return pod.Namespace == after.GetNamespace() && r.WorkloadOf(pod).Name == after.GetName()
		})
	}
}

// Version changes whenever pods may have changed groups without changing themselves.
func (r *Resolver) Version() int64 {
	return r.version.Load()
}

// matching returns the policies that select a pod, in order of precedence.
func (r *Resolver) matching(pod *v1.Pod) []*compiled {
	return r.matchingIn(r.currentTable(), pod)
}

func (r *Resolver) matchingIn(t *table, pod *v1.Pod) []*compiled {
	var kind string
	if t.hasKinds {
		kind = lineageOf(pod, r.cachedOwner).kind
	}
	return t.matching(kind, pod.Labels, pod.Namespace, r.Namespace(pod.Namespace).Labels)
}

// Namespace returns the cached namespace, or one that has only its name.
func (r *Resolver) Namespace(name string) *v1.Namespace {
	if namespace, err := r.namespaces.Get(name); err == nil {
		return namespace
	}
	return &v1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{v1.LabelMetadataName: name}}}
}

// PreferredPlatforms returns those of a pod's rule.
func (r *Resolver) PreferredPlatforms(pod *v1.Pod) platform.Preferences {
	if r.currentTable().hasPreferences {
		if group, _ := r.GroupOf(pod); group != nil {
			return group.Rule.PreferredPlatforms
		}
	}
	return nil
}
