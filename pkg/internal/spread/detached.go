package spread

import (
	"encoding/json"
	"strings"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/berth-scheduler/berth/pkg/apis"
	"github.com/berth-scheduler/berth/pkg/internal/kube/workload"
)

// A pod that is being moved by a surge is detached: its Deployment controls it in place of its ReplicaSet, which
// then makes the replacement. It still belongs to that ReplicaSet's group, and leaves its slot to the replacement.

// DetachedFrom returns the ReplicaSet that a pod says it has left for a move, or nil. It may have returned since.
func DetachedFrom(pod *v1.Pod) *metav1.OwnerReference {
	name, uid, marked := strings.Cut(pod.Annotations[apis.AnnotationDetachedFrom], "/")
	if !marked {
		stored, ok := AnnotatedMoveOf(pod)
		if !ok {
			return nil
		}
		name, uid = stored.ReplicaSet, string(stored.ReplicaSetUID)
	}
	return &metav1.OwnerReference{APIVersion: "apps/v1", Kind: workload.ReplicaSet, Name: name, UID: types.UID(uid)}
}

// IsDetached reports whether a pod is out of its ReplicaSet for a move.
func IsDetached(pod *v1.Pod) bool {
	ref := metav1.GetControllerOfNoCopy(pod)
	return (ref == nil || isApps(ref, workload.Deployment)) && DetachedFrom(pod) != nil
}

// ControllerOf returns a pod's controller. For a detached pod that is the ReplicaSet which it has left.
func ControllerOf(pod *v1.Pod) *metav1.OwnerReference {
	if IsDetached(pod) {
		return DetachedFrom(pod)
	}
	return metav1.GetControllerOfNoCopy(pod)
}

// AnnotatedMove is the annotation berth.dev/move, in which releases before PodMove stored a move under way.
// They also swapped the pod's label pod-template-hash for berth.dev/moving.
type AnnotatedMove struct {
	// Pod makes the record void on a copy of the pod.
	Pod           types.UID   `json:"victim"`
	ReplicaSet    string      `json:"replicaSet"`
	ReplicaSetUID types.UID   `json:"replicaSetUID"`
	Hash          string      `json:"hash"`
	From          string      `json:"from"`
	To            string      `json:"to"`
	Newest        metav1.Time `json:"newest"`
	Peers         []string    `json:"peers"`
}

// AnnotatedMoveOf returns the one that a pod has, if any.
func AnnotatedMoveOf(pod *v1.Pod) (AnnotatedMove, bool) {
	text, ok := pod.Annotations[apis.AnnotationMove]
	if !ok {
		return AnnotatedMove{}, false
	}
	var move AnnotatedMove
	if json.Unmarshal([]byte(text), &move) != nil || move.Pod != pod.UID {
		return AnnotatedMove{}, false
	}
	return move, true
}
