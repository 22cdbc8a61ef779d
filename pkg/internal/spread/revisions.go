package spread

import (
	"slices"
	"strconv"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	deploymentutil "k8s.io/kubernetes/pkg/controller/deployment/util"
	"k8s.io/utils/ptr"

	"github.com/berth-scheduler/berth/pkg/internal/kube/watch"
)

// controllerIndex files ReplicaSets under their controller's UID.
const controllerIndex = "berth.dev/controller"

func controllerUID(set *appsv1.ReplicaSet) (string, bool) {
	ref := metav1.GetControllerOfNoCopy(set)
	return string(ptr.Deref(ref, metav1.OwnerReference{}).UID), ref != nil
}

// SetsOf returns the ReplicaSets of an owner. They belong to the cache and must not be changed.
func (r *Resolver) SetsOf(owner types.UID) []*appsv1.ReplicaSet {
	sets, _ := r.sets.ByIndex(controllerIndex, string(owner)) // It fails only if there is no such index.
	return watch.Typed[*appsv1.ReplicaSet](sets)
}

// RevisionOf returns the revision of a Deployment or of one of its ReplicaSets, or 0 if it has none.
func RevisionOf(object metav1.Object) int {
	number, _ := strconv.Atoi(object.GetAnnotations()[deploymentutil.RevisionAnnotation])
	return number
}

// oldSets returns the ReplicaSets of a Deployment's earlier revisions. It learns of its own newest a moment after that has pods.
func (r *Resolver) oldSets(deployment metav1.Object) []*appsv1.ReplicaSet {
	sets, newest := r.SetsOf(deployment.GetUID()), RevisionOf(deployment)
	for _, set := range sets {
		newest = max(newest, RevisionOf(set))
	}
	return slices.DeleteFunc(sets, func(set *appsv1.ReplicaSet) bool { return RevisionOf(set) == 0 || RevisionOf(set) == newest })
}

// Superseded reports whether a workload's ReplicaSet is of a revision that its Deployment is replacing.
func (r *Resolver) Superseded(w Workload) bool {
	deployment, ok := w.Object.(*appsv1.Deployment)
	return ok && slices.ContainsFunc(r.oldSets(deployment), func(set *appsv1.ReplicaSet) bool { return set.UID == w.ReplicaSet.UID })
}
