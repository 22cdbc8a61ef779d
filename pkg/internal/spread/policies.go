package spread

import (
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"

	"github.com/berth-scheduler/berth/pkg/apis/v1alpha1"
	"github.com/berth-scheduler/berth/pkg/internal/kube/watch"
)

// PolicyCache follows a cluster's policies, and nothing else. It is safe for concurrent use.
type PolicyCache struct {
	logger klog.Logger
	// policies holds the informer of each kind. Both store SchedulePolicies.
	policies [2]cache.SharedIndexInformer
	// version counts the changes that may put pods in other groups.
	version atomic.Int64

	mu           sync.Mutex
	table        *table
	tableVersion int64
}

// NewPolicyCache adds its informers to a factory that has not been started.
func NewPolicyCache(logger klog.Logger, factory informers.SharedInformerFactory, sources Sources) (*PolicyCache, error) {
	r, err := newPolicyCache(logger, factory, sources)
	return r, errors.Join(err, r.watch(func(_, _ *v1alpha1.SchedulePolicy) {}))
}

// newPolicyCache leaves it to the caller to watch.
func newPolicyCache(logger klog.Logger, factory informers.SharedInformerFactory, sources Sources) (*PolicyCache, error) {
	r := &PolicyCache{logger: logger, policies: [...]cache.SharedIndexInformer{
		informerFor(factory, &v1alpha1.SchedulePolicy{}, sources.Cluster), informerFor(factory, &v1alpha1.NamespacedSchedulePolicy{}, sources.Namespaced),
	}}
	return r, r.policies[1].SetTransform(asSchedulePolicy)
}

// watch counts each change to a policy's spec, and then calls a function.
func (r *PolicyCache) watch(then func(before, after *v1alpha1.SchedulePolicy)) error {
	changed := func(before, after *v1alpha1.SchedulePolicy) {
		if before == nil || after == nil || before.Generation != after.Generation || before.UID != after.UID {
			r.version.Add(1)
			then(before, after)
		}
	}
	return errors.Join(watch.Changes(r.policies[0], changed), watch.Changes(r.policies[1], changed))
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

// HasSynced reports whether both kinds have been listed.
func (r *PolicyCache) HasSynced() bool {
	return r.policies[0].HasSynced() && r.policies[1].HasSynced()
}

// RuleFor returns the rule that a Resolver would find for a pod, or nil. It is for a caller that caches no owners.
func (r *PolicyCache) RuleFor(pod *v1.Pod, namespace labels.Set, read OwnerReader) *Rule {
	if neverSplit(pod) {
		return nil
	}
	owners := lineageOf(pod, read)
	annotation, err := fromAnnotations(owners.annotations, pod.Annotations)
	choice, _ := choose(r.currentTable().matching(owners.kind, pod.Labels, pod.Namespace, namespace), annotation, err)
	return choice.Rule
}

// Policies returns every policy of either kind that splits within the cluster. They belong to the cache and must not be changed.
func (r *PolicyCache) Policies() []*v1alpha1.SchedulePolicy {
	return slices.DeleteFunc(watch.Typed[*v1alpha1.SchedulePolicy](append(r.policies[0].GetStore().List(), r.policies[1].GetStore().List()...)), ForClusters)
}

// Policy returns the one of those that has a PolicyKey, or nil.
func (r *PolicyCache) Policy(key string) *v1alpha1.SchedulePolicy {
	for _, informer := range r.policies {
		obj, _, _ := informer.GetStore().GetByKey(key)
		if policy, ok := obj.(*v1alpha1.SchedulePolicy); ok && !ForClusters(policy) {
			return policy
		}
	}
	return nil
}

// RuleOf returns a policy's rule, or nil if the cache does not apply this generation of it yet.
func (r *PolicyCache) RuleOf(policy *v1alpha1.SchedulePolicy) *Rule {
	if c := r.currentTable().find(policy); c != nil {
		return c.rule
	}
	return nil
}

func (r *PolicyCache) currentTable() *table {
	r.mu.Lock()
	defer r.mu.Unlock()
	// The first list raises no events, so a table from before it is complete must not be kept.
	version, synced := r.version.Load(), r.HasSynced()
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
