package spread

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"
	"k8s.io/klog/v2"

	"github.com/berth-scheduler/berth/pkg/apis"
	"github.com/berth-scheduler/berth/pkg/apis/v1alpha1"
	"github.com/berth-scheduler/berth/pkg/internal/kube/reason"
	"github.com/berth-scheduler/berth/pkg/internal/kube/workload"
	"github.com/berth-scheduler/berth/pkg/internal/spread/split"
)

// HubRules finds the rule that splits an object over clusters. The zero value has no policies. It is safe for concurrent use.
type HubRules struct {
	mu       sync.Mutex
	policies map[string]*v1alpha1.SchedulePolicy
	compiled map[string]*compiled
	// table is nil after a change.
	table *table
}

// Put replaces the policy of a name. One that is nil, or not for clusters, removes it. The test that it returns
// picks the objects whose rule may have changed, by their labels and their namespace's; it is nil if there are none.
func (r *HubRules) Put(logger klog.Logger, name string, policy *v1alpha1.SchedulePolicy) func(object, namespace labels.Set) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.policies == nil {
		r.policies, r.compiled = map[string]*v1alpha1.SchedulePolicy{}, map[string]*compiled{}
	}
	var affected []*compiled
	if old := r.compiled[name]; old != nil {
		if policy != nil && policy.UID == old.uid && policy.Generation == old.rule.Generation && policy.Generation != 0 {
			r.policies[name] = policy
			return nil
		}
		affected = append(affected, old)
	}
	delete(r.policies, name)
	delete(r.compiled, name)
	if policy != nil && ForClusters(policy) {
		c := compile(logger, policy)
		r.policies[name], r.compiled[name], affected = policy, c, append(affected, c)
	}
	if len(affected) == 0 {
		return nil
	}
	r.table = nil
	return func(object, namespace labels.Set) bool {
		return slices.ContainsFunc(affected, func(c *compiled) bool { return c.matches(object, namespace) })
	}
}

// Policies returns the policies. They must not be changed.
func (r *HubRules) Policies() []*v1alpha1.SchedulePolicy {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Collect(maps.Values(r.policies))
}

// Policy returns one of those, or nil.
func (r *HubRules) Policy(name string) *v1alpha1.SchedulePolicy {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.policies[name]
}

// RuleOf returns a policy's rule, or nil if another generation of it applies.
func (r *HubRules) RuleOf(policy *v1alpha1.SchedulePolicy) *Rule {
	r.mu.Lock()
	defer r.mu.Unlock()
	if c := r.compiled[policy.Name]; c != nil && c.uid == policy.UID && c.rule.Generation == policy.Generation {
		return c.rule
	}
	return nil
}

func (r *HubRules) currentTable() *table {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.table == nil {
		r.table = newTable(slices.Collect(maps.Values(r.compiled)))
	}
	return r.table
}

// Choose returns an object's rule, and those that lost to it. The error describes a bad annotation or policy.
func (r *HubRules) Choose(kind string, object workload.Object, namespace labels.Set) (Choice, error) {
	if StaysOnHub(kind, object) {
		return Choice{}, nil
	}
	annotation, err := fromClustersAnnotation(object)
	return choose(r.currentTable().matching(kind, object.GetLabels(), object.GetNamespace(), namespace), annotation, err)
}

// StaysOnHub reports whether an object is one that no rule selects: every cluster has its own, or its owner makes it.
func StaysOnHub(kind string, object metav1.Object) bool {
	name, namespace := kind+"/"+object.GetName(), object.GetNamespace()
	return strings.HasPrefix(namespace, "kube-") || strings.HasPrefix(namespace, "karmada-") || metav1.GetControllerOfNoCopy(object) != nil ||
		name == "ConfigMap/kube-root-ca.crt" || name == "ServiceAccount/default" || (name == "Service/kubernetes" && namespace == metav1.NamespaceDefault)
}

// fromClustersAnnotation returns the rule that an object's or else its pod template's annotation states, or nil.
func fromClustersAnnotation(object workload.Object) (*Rule, error) {
	var template map[string]string
	if w, ok := workload.Of(object); ok {
		template = w.PodMeta.Annotations
	}
	for _, key := range []string{apis.AnnotationSpreadClusters, apis.AnnotationNovaSpreadOnto} {
		text := cmp.Or(strings.TrimSpace(object.GetAnnotations()[key]), strings.TrimSpace(template[key]))
		if text == "" {
			continue
		}
		shares, err := split.Parse(text)
		if err != nil {
			return nil, reason.Refuse(BadAnnotation{key, err})
		}
		var names []string
		for _, share := range shares {
			if share.Domain == apis.OtherValues {
				return nil, reason.Refuse(BadAnnotation{key, errors.New(`"*" is no cluster's name; only a SchedulePolicy can give the other clusters a share`)})
			}
			names = append(names, share.Domain)
		}
		listed, err := labels.NewRequirement(v1.LabelMetadataName, selection.In, names)
		if err != nil {
			return nil, reason.Refuse(BadAnnotation{key, err})
		}
		return annotated(key, v1.LabelMetadataName, shares, labels.NewSelector().Add(*listed)), nil
	}
	return nil, nil
}
