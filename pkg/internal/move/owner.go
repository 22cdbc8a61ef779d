package move

import (
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/utils/ptr"

	"github.com/berth-scheduler/berth/pkg/apis/v1alpha1"
	"github.com/berth-scheduler/berth/pkg/internal/image"
	"github.com/berth-scheduler/berth/pkg/internal/kube/workload"
	"github.com/berth-scheduler/berth/pkg/internal/spread"
)

// Owner is what was observed of the controller of some pods.
type Owner struct {
	// Set or Stateful makes the pods. Both are nil for any other controller, and for one that is gone.
	Set      *appsv1.ReplicaSet
	Stateful *appsv1.StatefulSet
	// RollingOut is true if the set's owner has another ReplicaSet that is not empty.
	RollingOut bool
	// History holds its PodMoves, in the order in which they started.
	History []*v1alpha1.PodMove
	Facts   Facts
}

// Facts is what only a registry or a request to the API server can tell. It is looked up aside, when asked for.
type Facts struct {
	// At is zero before the first look-up.
	At        time.Time
	Confirmed bool
	// CacheKey is that of the group's representative at the time.
	CacheKey string
	Images   image.Images
	// OwnerAnnotations and OwnerError are for an owner of the ReplicaSet that no informer has.
	OwnerAnnotations map[string]string
	OwnerError       string
}

// OwnerOf returns the controller of a workload's pods, with nothing else observed.
func OwnerOf(w spread.Workload) Owner {
	stateful, _ := w.Object.(*appsv1.StatefulSet)
	return Owner{Set: w.ReplicaSet, Stateful: stateful}
}

// HasOtherRevision reports whether any other of the ReplicaSets of a set's owner is not empty.
func HasOtherRevision(set *appsv1.ReplicaSet, all []*appsv1.ReplicaSet) bool {
	return slices.ContainsFunc(all, func(other *appsv1.ReplicaSet) bool {
		return other.UID != set.UID && (ptr.Deref(other.Spec.Replicas, 1) > 0 || other.Status.Replicas > 0)
	})
}

// Remakes reports whether there is a controller that would replace a pod.
func (o Owner) Remakes() bool {
	return o.Set != nil || o.Stateful != nil
}

// controller needs Remakes to hold.
func (o Owner) controller() workload.Workload {
	var obj runtime.Object = o.Set
	if o.Set == nil {
		obj = o.Stateful
	}
	w, _ := workload.Of(obj)
	return w
}

// FromTemplate returns a pod as the controller asks for it, before admission. It needs Remakes to hold.
func (o Owner) FromTemplate() *v1.Pod {
	controller := o.controller()
	pod := controller.Pod()
	pod.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(controller, appsv1.SchemeGroupVersion.WithKind(controller.Kind))}
	return pod
}

func (o Owner) replicas() int {
	return o.controller().Replicas
}

func (o Owner) minReady() time.Duration {
	switch {
	case o.Set != nil:
		return time.Duration(o.Set.Spec.MinReadySeconds) * time.Second
	case o.Stateful != nil:
		return time.Duration(o.Stateful.Spec.MinReadySeconds) * time.Second
	}
	return 0
}

// EditDue reports whether the cluster records that an edit is due. A StatefulSet has only its last move to show it.
func (o Owner) EditDue() bool {
	if o.Stateful != nil && len(o.History) > 0 {
		last := o.History[len(o.History)-1]
		return last.Spec.Cause == v1alpha1.MoveForEdit && !ended(last)
	}
	return spread.ConditionOf(o.Set, spread.ConditionEditDue) != nil
}

func (o Owner) isMoving() bool {
	return slices.ContainsFunc(o.History, func(m *v1alpha1.PodMove) bool { return m.Status.Phase == v1alpha1.MoveRunning })
}
