package spread

import (
	"errors"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	appslisters "k8s.io/client-go/listers/apps/v1"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"

	"github.com/berth-scheduler/berth/pkg/apis"
	"github.com/berth-scheduler/berth/pkg/apis/v1alpha1"
	"github.com/berth-scheduler/berth/pkg/internal/kube/watch"
)

// Resolver answers from informers' caches. It is safe for concurrent use.
type Resolver struct {
	logger klog.Logger
	// policies holds the informer of each kind. Both store SchedulePolicies.
	policies     [2]cache.SharedIndexInformer
	pods         cache.SharedIndexInformer
	loose        func() *looseIndex
	namespaces   corelisters.NamespaceLister
	deployments  appslisters.DeploymentLister
	replicaSets  appslisters.ReplicaSetLister
	statefulSets appslisters.StatefulSetLister

	// version counts the changes that may put pods in other groups.
	version   atomic.Int64
	listeners []func(affects func(*v1.Pod) bool)

	mu           sync.Mutex
	table        *table
	tableVersion int64
}

// NewResolver adds the informers it needs to a factory that has not been started.
func NewResolver(logger klog.Logger, factory informers.SharedInformerFactory, sources Sources) (*Resolver, error) {
	apps, core := factory.Apps().V1(), factory.Core().V1()
	r := &Resolver{
		logger: logger,
		policies: [...]cache.SharedIndexInformer{
			informerFor(factory, &v1alpha1.SchedulePolicy{}, sources.Cluster), informerFor(factory, &v1alpha1.NamespacedSchedulePolicy{}, sources.Namespaced),
		},
		pods:         core.Pods().Informer(),
		namespaces:   core.Namespaces().Lister(),
		deployments:  apps.Deployments().Lister(),
		replicaSets:  apps.ReplicaSets().Lister(),
		statefulSets: apps.StatefulSets().Lister(),
	}
	r.loose = sync.OnceValue(r.indexLoose)
	return r, errors.Join(
		r.pods.AddIndexers(cache.Indexers{kinIndex: watch.IndexBy(kinOf)}),
		r.policies[1].SetTransform(asSchedulePolicy),
		watch.Changes(r.policies[0], r.policyChanged),
		watch.Changes(r.policies[1], r.policyChanged),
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

func informerFor(factory informers.SharedInformerFactory, example runtime.Object, source cache.ListerWatcher) cache.SharedIndexInformer {
	return factory.InformerFor(example, func(kubernetes.Interface, time.Duration) cache.SharedIndexInformer {
		return cache.NewSharedIndexInformer(source, example, 0, cache.Indexers{})
	})
}

func asSchedulePolicy(obj any) (any, error) {
	if policy, ok := obj.(*v1alpha1.NamespacedSchedulePolicy); ok {
		return (*v1alpha1.SchedulePolicy)(policy), nil
	}
	return obj, nil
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
	if before != nil && after != nil && before.Generation == after.Generation && before.UID == after.UID {
		return
	}
	r.version.Add(1)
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

// Policies returns every policy of either kind that splits within the cluster. They belong to the cache and must not be changed.
func (r *Resolver) Policies() []*v1alpha1.SchedulePolicy {
	return slices.DeleteFunc(watch.Typed[*v1alpha1.SchedulePolicy](append(r.policies[0].GetStore().List(), r.policies[1].GetStore().List()...)), ForClusters)
}

// Policy returns the one of those that has a PolicyKey, or nil.
func (r *Resolver) Policy(key string) *v1alpha1.SchedulePolicy {
	for _, informer := range r.policies {
		obj, _, _ := informer.GetStore().GetByKey(key)
		if policy, ok := obj.(*v1alpha1.SchedulePolicy); ok && !ForClusters(policy) {
			return policy
		}
	}
	return nil
}

// RuleOf returns a policy's rule, or nil if the resolver does not apply this generation of it yet.
func (r *Resolver) RuleOf(policy *v1alpha1.SchedulePolicy) *Rule {
	if c := r.currentTable().find(policy); c != nil {
		return c.rule
	}
	return nil
}

func (r *Resolver) currentTable() *table {
	r.mu.Lock()
	defer r.mu.Unlock()
	// The first list raises no events, so a table from before it is complete must not be kept.
	version, synced := r.Version(), r.policies[0].HasSynced() && r.policies[1].HasSynced()
	if r.table != nil && r.tableVersion == version {
		return r.table
	}
	var all []*compiled
	for _, policy := range r.Policies() {
		if c := r.table.find(policy); c != nil {
			all = append(all, c)
		} else {
			all = append(all, compile(r.logger, policy))
		}
	}
	t := newTable(all)
	if synced {
		r.table, r.tableVersion = t, version
	}
	return t
}

// matching returns the policies that select a pod, in order of precedence.
func (r *Resolver) matching(pod *v1.Pod) []*compiled {
	return r.matchingIn(r.currentTable(), pod)
}

func (r *Resolver) matchingIn(t *table, pod *v1.Pod) []*compiled {
	namespaceLabels := labels.Set{v1.LabelMetadataName: pod.Namespace}
	if namespace, err := r.namespaces.Get(pod.Namespace); err == nil {
		namespaceLabels = namespace.Labels
	}
	return t.matching(pod.Labels, pod.Namespace, namespaceLabels)
}
