package simulate

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	v1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	corev1defaults "k8s.io/kubernetes/pkg/apis/core/v1"
	"k8s.io/kubernetes/pkg/apis/scheduling"
	"k8s.io/utils/ptr"
)

// Admission does to new pods what the API server's defaults and admission plugins would.
type Admission struct {
	classes    map[string]*nodev1.RuntimeClass
	priorities map[string]int32
	accounts   map[types.NamespacedName]*v1.ServiceAccount
	claims     map[types.NamespacedName]bool
	// Namespaces holds the labels of each.
	Namespaces map[string]labels.Set
}

// NewAdmission indexes what admission reads from a cluster.
func NewAdmission(cluster *Cluster) *Admission {
	a := &Admission{
		classes: map[string]*nodev1.RuntimeClass{}, priorities: map[string]int32{},
		accounts: map[types.NamespacedName]*v1.ServiceAccount{}, claims: map[types.NamespacedName]bool{},
		Namespaces: map[string]labels.Set{},
	}
	for _, obj := range cluster.Others {
		switch o := obj.(type) {
		case *v1.Namespace:
			a.Namespaces[o.Name] = o.Labels
		case *nodev1.RuntimeClass:
			a.classes[o.Name] = o
		case *schedulingv1.PriorityClass:
			a.priorities[o.Name] = o.Value
			if o.GlobalDefault {
				a.priorities[""] = o.Value
			}
		case *v1.ServiceAccount:
			a.accounts[types.NamespacedName{Namespace: o.Namespace, Name: o.Name}] = o
		case *v1.PersistentVolumeClaim:
			a.claims[types.NamespacedName{Namespace: o.Namespace, Name: o.Name}] = true
		}
	}
	return a
}

// Admit completes a pod. The error is why the API server would refuse it.
func (a *Admission) Admit(pod *v1.Pod) error {
	corev1defaults.SetObjectDefaults_Pod(pod)
	spec := &pod.Spec
	priority, exists := a.priorities[spec.PriorityClassName]
	// Every cluster has the system's classes. Without them the list is not a cluster's, and a class may be missing only from it.
	if _, complete := a.priorities[scheduling.SystemNodeCritical]; complete && !exists && spec.PriorityClassName != "" {
		return fmt.Errorf("the API server would refuse the pod: PriorityClass %q not found", spec.PriorityClassName)
	}
	spec.Priority = cmp.Or(spec.Priority, &priority)
	account := a.accounts[types.NamespacedName{Namespace: pod.Namespace, Name: cmp.Or(spec.ServiceAccountName, "default")}]
	if account != nil && len(spec.ImagePullSecrets) == 0 {
		spec.ImagePullSecrets = account.ImagePullSecrets
	}
	name := ptr.Deref(spec.RuntimeClassName, "")
	if name == "" {
		return nil
	}
	class := a.classes[name]
	if class == nil {
		return fmt.Errorf("the API server would refuse the pod: RuntimeClass %q not found", name)
	}
	if class.Overhead != nil {
		spec.Overhead = class.Overhead.PodFixed
	}
	placement := ptr.Deref(class.Scheduling, nodev1.Scheduling{})
	selector := map[string]string{}
	maps.Copy(selector, spec.NodeSelector)
	for _, key := range slices.Sorted(maps.Keys(placement.NodeSelector)) {
		if own, ok := selector[key]; ok && own != placement.NodeSelector[key] {
			return fmt.Errorf("the API server would refuse the pod: its nodeSelector and RuntimeClass %q disagree on %s", name, key)
		}
		selector[key] = placement.NodeSelector[key]
	}
	spec.NodeSelector, spec.Tolerations = selector, slices.Concat(spec.Tolerations, placement.Tolerations)
	return nil
}

// DropUnmade removes from a pod that does not exist yet the volumes and devices that do not either, and
// reports whether there were any. The scheduler would call them missing, though they come with the pod.
func (a *Admission) DropUnmade(pod *v1.Pod) bool {
	spec := &pod.Spec
	volumes := slices.DeleteFunc(slices.Clone(spec.Volumes), func(v v1.Volume) bool {
		return v.Ephemeral != nil ||
			(v.PersistentVolumeClaim != nil && !a.claims[types.NamespacedName{Namespace: pod.Namespace, Name: v.PersistentVolumeClaim.ClaimName}])
	})
	dropped := len(volumes) < len(spec.Volumes) || len(spec.ResourceClaims) > 0
	spec.Volumes, spec.ResourceClaims = volumes, nil
	return dropped
}
