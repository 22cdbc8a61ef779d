package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// PodMove is the replacement of one pod by a pod in another place. Berth alone writes it. It is the record that a new
// leader resumes from, the source of a workload's back-off, and for seven days its history.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Namespaced,categories=berth
// +kubebuilder:printcolumn:name="Workload",type=string,JSONPath=`.spec.workload`
// +kubebuilder:printcolumn:name="From",type=string,JSONPath=`.spec.from`
// +kubebuilder:printcolumn:name="To",type=string,JSONPath=`.spec.to`
// +kubebuilder:printcolumn:name="Cause",type=string,JSONPath=`.spec.cause`
// +kubebuilder:printcolumn:name="Phase",type=string,JSONPath=`.status.phase`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Pod",type=string,JSONPath=`.spec.pod.name`,priority=1
// +kubebuilder:printcolumn:name="Message",type=string,JSONPath=`.status.message`,priority=1
type PodMove struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec   PodMoveSpec   `json:"spec"`
	Status PodMoveStatus `json:"status"`
}

// PodMoveSpec is what was decided.
type PodMoveSpec struct {
	// Pod is the old pod, and Controller what makes its replacement. A step between the members of a fleet names no pod.
	// +optional
	Pod        Reference `json:"pod,omitzero"`
	Controller Reference `json:"controller"`
	// Workload is what the pod belongs to, such as Deployment/web.
	Workload string `json:"workload"`
	// Policy and PolicyGeneration are empty if an annotation asked for the split.
	Policy           string `json:"policy,omitempty"`
	PolicyGeneration int64  `json:"policyGeneration,omitempty"`

	Cause  MoveCause  `json:"cause"`
	Method MoveMethod `json:"method"`

	// From and To are domains. From is empty for a node of no domain. For the cause WrongPlatform it is the platform, and To is empty.
	// In a fleet they are members, with their counts if several replicas move.
	From string `json:"from,omitempty"`
	To   string `json:"to,omitempty"`
	// FromZone and ToZone are the values of evenAcross.
	FromZone string `json:"fromZone,omitempty"`
	ToZone   string `json:"toZone,omitempty"`
	// FromNode is the old pod's, and ToNode where the dry run put the replacement.
	FromNode string `json:"fromNode,omitempty"`
	ToNode   string `json:"toNode,omitempty"`
	// Pinned is true if the replacement requires its place, because an autoscaler keeps undoing the workload's moves.
	Pinned bool `json:"pinned,omitempty"`

	// Rule is a digest of the split, Replicas the controller's size, and Skew how many pods were off target.
	Rule     string `json:"rule,omitempty"`
	Replicas int64  `json:"replicas,omitempty"`
	Skew     int64  `json:"skew,omitempty"`

	// Newest is when the youngest of the controller's pods was created, and Peers names those of that second.
	// They tell the replacement from its peers by the API server's clock alone, and are dropped when the move ends.
	// +optional
	Newest metav1.Time `json:"newest,omitzero"`
	// +listType=atomic
	Peers []string `json:"peers,omitempty"`
}

// Reference names an object of the same namespace.
type Reference struct {
	Kind string    `json:"kind"`
	Name string    `json:"name"`
	UID  types.UID `json:"uid"`
}

// MoveCause is why a pod is moved.
type MoveCause string

// The causes.
const (
	// MoveForEdit follows a new or edited split.
	MoveForEdit MoveCause = "Edit"
	// MoveForFloor follows a rollout that left a domain below its minReplicas.
	MoveForFloor MoveCause = "Floor"
	// MoveForDrift follows any other difference from the target that has lasted settleTime.
	MoveForDrift MoveCause = "Drift"
	// MoveForPreferredPlatform takes a pod of a split that is on target to a platform that its policy prefers.
	MoveForPreferredPlatform MoveCause = "PreferredPlatform"
	// MoveForWrongPlatform is for a pod whose node cannot run its image.
	MoveForWrongPlatform MoveCause = "WrongPlatform"
	// MoveForEvacuation is for replicas that a member of a fleet cannot go on running.
	MoveForEvacuation MoveCause = "Evacuation"
	// MoveForFailover is for those of a member that is lost.
	MoveForFailover MoveCause = "Failover"
)

// MoveMethod is how a pod is moved.
type MoveMethod string

// The methods.
const (
	// MoveBySurge evicts the old pod once its replacement is available.
	MoveBySurge MoveMethod = "Surge"
	// MoveByEviction evicts it first.
	MoveByEviction MoveMethod = "Evict"
	// MoveByDeletion deletes a pod that cannot run, or scales a member of a fleet down before the new pods are available.
	MoveByDeletion MoveMethod = "Delete"
)

// PodMoveStatus is what came of a move.
type PodMoveStatus struct {
	Phase MovePhase `json:"phase"`
	// Message says why it did not succeed, or what the pod failed of.
	Message string `json:"message,omitempty"`
	// Replacement names the new pod, if there was one when the move ended.
	Replacement string `json:"replacement,omitempty"`

	StartTime metav1.MicroTime `json:"startTime"`
	// +optional
	CompletionTime metav1.MicroTime `json:"completionTime,omitzero"`

	// BackoffUntil is when the controller's pods may move again after a failure, and Failures counts those in a row.
	// +optional
	BackoffUntil metav1.MicroTime `json:"backoffUntil,omitzero"`
	// +kubebuilder:validation:Minimum=0
	Failures int64 `json:"failures,omitempty"`
}

// MovePhase is how far a move has come.
type MovePhase string

// The phases. All but the first are final.
const (
	MoveRunning   MovePhase = "Running"
	MoveSucceeded MovePhase = "Succeeded"
	// MoveUndone leaves the old pod running in its ReplicaSet.
	MoveUndone MovePhase = "Undone"
	// MoveFailed could not start, or its old pod is gone and the replacement has not taken over.
	MoveFailed MovePhase = "Failed"
	// MoveInterrupted was overtaken, as by a rollout, when it could no longer be undone.
	MoveInterrupted MovePhase = "Interrupted"
)

// Origin names the old pod's place for a person. It is empty if that is outside the split.
func (s PodMoveSpec) Origin() string { return inZone(s.From, s.FromZone) }

// Destination names the place that the replacement is meant for.
func (s PodMoveSpec) Destination() string { return inZone(s.To, s.ToZone) }

func inZone(domain, zone string) string {
	if zone == "" {
		return domain
	}
	return domain + " in " + zone
}

// PodMoveList is a list of PodMoves.
//
// +kubebuilder:object:root=true
type PodMoveList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []PodMove `json:"items"`
}
