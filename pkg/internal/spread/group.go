package spread

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/berth-scheduler/berth/pkg/apis/v1alpha1"
	"github.com/berth-scheduler/berth/pkg/internal/kube/autoscaler"
	"github.com/berth-scheduler/berth/pkg/internal/kube/workload"
	"github.com/berth-scheduler/berth/pkg/internal/spread/home"
)

// GroupKey identifies the pods that are split together.
type GroupKey struct {
	Namespace string
	// Name is for people, such as ReplicaSet/web-5d9c7b.
	Name string
	// UID is the controller's, if the group is one controller's pods.
	UID types.UID
	// rule tells apart groups of the same name that different rules gather.
	rule string
	// Pool is true if the group takes in whole workloads.
	Pool bool
}

// GetNamespace returns the group's namespace.
func (k GroupKey) GetNamespace() string { return k.Namespace }

// Digest returns the key as a label's value.
func (k GroupKey) Digest() string {
	return fmt.Sprintf("%.12x", sha256.Sum256(fmt.Appendf(nil, "%#v", k)))
}

// Group is a pod's group and the rule for it.
type Group struct {
	Key GroupKey
	Choice
	Workload Workload
	// Autoscaled is true if the split is shown to node autoscalers. Zones then holds the values of the second key that the pod lists.
	Autoscaled bool
	Zones      []string
	// Autoscalers holds those that were found. A namespace's label may stand for one that was not.
	Autoscalers autoscaler.Found
	// keepsZones is true while each domain is to have only the zones in which it has nodes, as with no autoscaler.
	keepsZones bool
}

// Workload is what a person would say that a pod belongs to.
type Workload struct {
	Kind, Name string
	// Object is the cached Deployment, StatefulSet or ReplicaSet of that name, or nil.
	Object      runtime.Object
	Annotations map[string]string
	// ReplicaSet is the pod's own, or nil.
	ReplicaSet *appsv1.ReplicaSet
	// Replicas is how many pods the workload wants, or 0 if it does not say.
	Replicas int

	firstOrdinal int
	// uncached is true if an owner that would have a say has not reached the informers.
	uncached bool
}

// String returns the workload as kubectl names it.
func (w Workload) String() string {
	return w.Kind + "/" + w.Name
}

// OwnSlot returns the slot that a StatefulSet's pod has by its ordinal, counted from 1, and 0 for any other pod.
func (w Workload) OwnSlot(pod *v1.Pod) int {
	if w.Kind != workload.StatefulSet {
		return 0
	}
	ordinal, err := strconv.Atoi(strings.TrimPrefix(pod.Name, w.Name+"-"))
	if err != nil || ordinal < w.firstOrdinal {
		return 0
	}
	return ordinal - w.firstOrdinal + 1
}

// IsCounted reports whether a pod takes part in its group's split. A detached pod leaves its slot to its replacement.
func IsCounted(pod *v1.Pod) bool {
	return IsLive(pod) && !IsDetached(pod)
}

// IsLive reports whether a pod is neither terminating nor finished.
func IsLive(pod *v1.Pod) bool {
	return pod.DeletionTimestamp == nil && !workload.Finished(pod)
}

// isApps reports whether a reference is to Kubernetes' own kind, not to a custom resource of the same name.
func isApps(ref *metav1.OwnerReference, kind string) bool {
	return ref != nil && ref.Kind == kind && strings.HasPrefix(ref.APIVersion, "apps/")
}

// isReplicaGroup reports whether a controller's pods are a group, whatever the rule.
func isReplicaGroup(ref *metav1.OwnerReference) bool {
	return isApps(ref, workload.ReplicaSet) || isApps(ref, workload.StatefulSet)
}

// IsRemade reports whether a pod's controller makes it again, at no cost, if it is deleted.
func IsRemade(pod *v1.Pod) bool {
	return isReplicaGroup(metav1.GetControllerOfNoCopy(pod))
}

func neverSplit(pod *v1.Pod) bool {
	return workload.IsMirror(pod) || workload.IsDaemon(pod) || home.IsPlaceholder(pod)
}

// WorkloadOf returns what the pod belongs to, as far as the caches know.
func (r *Resolver) WorkloadOf(pod *v1.Pod) Workload {
	ref := ControllerOf(pod)
	switch {
	case ref == nil || ref.Kind == "Node":
		return Workload{Kind: workload.Pod, Name: pod.Name}
	case isApps(ref, workload.StatefulSet):
		w := Workload{Kind: ref.Kind, Name: ref.Name, uncached: true}
		if set, err := r.statefulSets.StatefulSets(pod.Namespace).Get(ref.Name); err == nil && set.UID == ref.UID {
			w.Object, w.Annotations, w.Replicas, w.uncached = set, set.Annotations, int(ptr.Deref(set.Spec.Replicas, 1)), false
			w.firstOrdinal = int(ptr.Deref(set.Spec.Ordinals, appsv1.StatefulSetOrdinals{}).Start)
		}
		return w
	case isApps(ref, workload.ReplicaSet):
		set, err := r.replicaSets.ReplicaSets(pod.Namespace).Get(ref.Name)
		if err != nil || set.UID != ref.UID {
			return Workload{Kind: ref.Kind, Name: ref.Name, uncached: true}
		}
		return r.ownerOf(set)
	}
	return Workload{Kind: ref.Kind, Name: ref.Name}
}

func (r *Resolver) ownerOf(set *appsv1.ReplicaSet) Workload {
	w := Workload{Kind: workload.ReplicaSet, Name: set.Name, ReplicaSet: set, Replicas: int(ptr.Deref(set.Spec.Replicas, 1))}
	ref := metav1.GetControllerOfNoCopy(set)
	if ref == nil {
		// An owned ReplicaSet's annotations are not read: a Deployment copies its own there and never removes them.
		w.Object, w.Annotations = set, set.Annotations
		return w
	}
	w.Kind, w.Name = ref.Kind, ref.Name
	if isApps(ref, workload.Deployment) {
		deployment, err := r.deployments.Deployments(set.Namespace).Get(ref.Name)
		w.uncached = err != nil || deployment.UID != ref.UID
		if !w.uncached {
			w.Object, w.Annotations, w.Replicas = deployment, deployment.Annotations, int(ptr.Deref(deployment.Spec.Replicas, 1))
		}
	}
	return w
}

// Cached reports whether everything that has a say in the pod's rule has reached the informers.
func (r *Resolver) Cached(pod *v1.Pod) bool {
	_, err := r.namespaces.Get(pod.Namespace)
	return err == nil && !r.WorkloadOf(pod).uncached && (!r.currentTable().hasKinds || !lineageOf(pod, r.cachedOwner).incomplete)
}

// GroupOf returns the pod's group, or nil if no rule splits it. The error describes a bad annotation.
func (r *Resolver) GroupOf(pod *v1.Pod) (*Group, error) {
	if neverSplit(pod) {
		return nil, nil
	}
	g := &Group{Workload: r.WorkloadOf(pod)}
	annotation, err := fromAnnotations(g.Workload.Annotations, pod.Annotations)
	if g.Choice, err = choose(r.matching(pod), annotation, err); g.Rule == nil {
		// A bad policy says so in its own status, and its pods run unsplit.
		if _, bad := errors.AsType[*BadPolicy](err); bad {
			return nil, nil
		}
		return nil, err
	}
	r.showToAutoscalers(pod, g)
	ref := ControllerOf(pod)
	value, labelled := pod.Labels[g.Rule.GroupBy]
	pooled := labelled && g.Rule.AcrossWorkloads
	switch {
	case (isReplicaGroup(ref) && !pooled) || (ref != nil && !labelled):
		g.Key = keyOfController(pod, ref)
		return g, nil
	case labelled:
		g.Workload = labelledPods(g.Rule, value)
	default:
		g.Workload = Workload{Kind: "Pods", Name: cmp.Or(g.Rule.Policy, "annotated")}
	}
	g.Key = gatheredKey(pod.Namespace, g.Workload, g.Rule, pooled)
	return g, nil
}

// labelledPods stands for the pods that have one value of the label by which a rule gathers.
func labelledPods(rule *Rule, value string) Workload {
	return Workload{Kind: "Pods", Name: rule.GroupBy + "=" + value}
}

// gatheredKey returns the key of pods that a rule gathers, as opposed to those of one controller.
func gatheredKey(namespace string, pods Workload, rule *Rule, pool bool) GroupKey {
	return GroupKey{Namespace: namespace, Name: pods.String(), rule: cmp.Or(rule.Policy, rule.Identity), Pool: pool}
}

// HeldBy returns the invalid policy that keeps a pod from being split, or nil.
func (r *Resolver) HeldBy(pod *v1.Pod) *BadPolicy {
	if neverSplit(pod) {
		return nil
	}
	annotation, err := fromAnnotations(r.WorkloadOf(pod).Annotations, pod.Annotations)
	_, err = choose(r.matching(pod), annotation, err)
	bad, _ := errors.AsType[*BadPolicy](err)
	return bad
}

// RuleUnder returns a function that gives the rule which a pod would have, or nil, if these were all the policies.
func (r *Resolver) RuleUnder(policies []v1alpha1.SchedulePolicy) func(*v1.Pod) *Rule {
	var all []*compiled
	for i := range policies {
		if !ForClusters(&policies[i]) {
			all = append(all, compile(r.logger, &policies[i]))
		}
	}
	t := newTable(all)
	return func(pod *v1.Pod) *Rule {
		if neverSplit(pod) {
			return nil
		}
		annotation, err := fromAnnotations(r.WorkloadOf(pod).Annotations, pod.Annotations)
		choice, _ := choose(r.matchingIn(t, pod), annotation, err)
		return choice.Rule
	}
}

func keyOfController(pod *v1.Pod, ref *metav1.OwnerReference) GroupKey {
	return GroupKey{Namespace: pod.Namespace, Name: ref.Kind + "/" + ref.Name, UID: ref.UID}
}

// KeyOfOwner returns the key of the pods of a ReplicaSet or a StatefulSet.
func KeyOfOwner(kind string, owner metav1.Object) GroupKey {
	return GroupKey{Namespace: owner.GetNamespace(), Name: kind + "/" + owner.GetName(), UID: owner.GetUID()}
}

// KeyOf returns the group that a pod counts in, if any. For most pods it is much cheaper than GroupOf,
// because it gives the key of a ReplicaSet or StatefulSet without asking whether a rule splits it.
func (r *Resolver) KeyOf(pod *v1.Pod) (GroupKey, bool) {
	if !IsCounted(pod) {
		return GroupKey{}, false
	}
	key := r.keyOf(pod)
	return key, key != GroupKey{}
}

// Stays reports whether KeyOf is sure to give a pod the key that it gave under earlier rules.
func (r *Resolver) Stays(pod *v1.Pod, key GroupKey) bool {
	return !key.Pool && isReplicaGroup(metav1.GetControllerOfNoCopy(pod)) && !r.currentTable().mayPool(pod.Namespace, pod.Labels)
}

// keyOf is also for a detached pod. It is zero for a pod of no group.
func (r *Resolver) keyOf(pod *v1.Pod) GroupKey {
	ref := ControllerOf(pod)
	if !isReplicaGroup(ref) || r.currentTable().mayPool(pod.Namespace, pod.Labels) {
		if g, _ := r.GroupOf(pod); g != nil {
			return g.Key
		}
	}
	if isReplicaGroup(ref) {
		return keyOfController(pod, ref)
	}
	return GroupKey{}
}
