package spread

import (
	"encoding/json"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/berth-scheduler/berth/pkg/apis"
	"github.com/berth-scheduler/berth/pkg/internal/kube/workload"
)

// Move is the replacement of one pod, the victim, by a pod in another domain. Where the victim outlives the
// start of its move it carries this as the annotation berth.dev/move, so the fields must keep their meaning.
type Move struct {
	// Victim makes the record void on a copy of the pod.
	Victim        types.UID `json:"victim"`
	ReplicaSet    string    `json:"replicaSet"`
	ReplicaSetUID types.UID `json:"replicaSetUID"`
	// Hash is the victim's pod-template-hash.
	Hash string `json:"hash"`

	// From is empty for a node of no domain. Node is where the dry run put the replacement.
	From  string    `json:"from,omitempty"`
	To    string    `json:"to"`
	Node  string    `json:"node"`
	Since time.Time `json:"since"`

	// FromZone and ToZone are the values of evenAcross, if the rule has it and the pods are in cells.
	FromZone string `json:"fromZone,omitempty"`
	ToZone   string `json:"toZone,omitempty"`

	// Pinned is true if the replacement is to require that place, since an autoscaler keeps undoing the group's repairs.
	Pinned bool `json:"pinned,omitempty"`

	// Replicas and Rule are what the move was decided for.
	Replicas int    `json:"replicas"`
	Rule     string `json:"rule"`

	// Newest is when the youngest of the group's pods was created, and Peers names those of that second.
	// They tell the replacement from its peers by the API server's clock alone.
	Newest metav1.Time `json:"newest"`
	Peers  []string    `json:"peers"`
}

// MoveOf returns the move that is recorded on a pod, if there is one.
func MoveOf(pod *v1.Pod) (Move, bool) {
	var move Move
	text, ok := pod.Annotations[apis.AnnotationMove]
	return move, ok && json.Unmarshal([]byte(text), &move) == nil && move.Victim == pod.UID
}

// Precedes reports whether a pod was created after the move began.
func (m Move) Precedes(pod *v1.Pod) bool {
	return m.Newest.Before(&pod.CreationTimestamp) || (m.Newest.Equal(&pod.CreationTimestamp) && !slices.Contains(m.Peers, pod.Name))
}

// ControllerOf returns a pod's controller. For the victim of a move that is the ReplicaSet which it has left.
func ControllerOf(pod *v1.Pod) *metav1.OwnerReference {
	if ref := metav1.GetControllerOfNoCopy(pod); ref != nil {
		return ref
	}
	if move, ok := MoveOf(pod); ok {
		return &metav1.OwnerReference{APIVersion: "apps/v1", Kind: workload.ReplicaSet, Name: move.ReplicaSet, UID: move.ReplicaSetUID}
	}
	return nil
}

// isDetached reports whether a pod has left its ReplicaSet for a move.
func isDetached(pod *v1.Pod) bool {
	_, moving := MoveOf(pod)
	return moving && metav1.GetControllerOfNoCopy(pod) == nil
}

// Origin names the victim's place for a person. It is empty if that is outside the split.
func (m Move) Origin() string { return inZone(m.From, m.FromZone) }

// Destination names the place that the replacement is meant for.
func (m Move) Destination() string { return inZone(m.To, m.ToZone) }

func inZone(domain, zone string) string {
	if zone == "" {
		return domain
	}
	return domain + " in " + zone
}
