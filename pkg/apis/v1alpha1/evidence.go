package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// ImageEvidence is what nodes have shown of one image, for the pods of one namespace. Berth writes it.
// Deleting it makes Berth forget what no pod shows now.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Namespaced,path=imageevidence,singular=imageevidence,categories=berth
// +kubebuilder:printcolumn:name="Image",type=string,JSONPath=`.image`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type ImageEvidence struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Image is the name as pods spell it.
	// +kubebuilder:validation:MaxLength=1024
	Image string `json:"image"`
	// LastUsed is when a pod last had the image, to within a day.
	// +optional
	LastUsed metav1.Time `json:"lastUsed,omitzero"`

	// Runs holds the platforms on which a container of the image was ready, or completed.
	// +kubebuilder:validation:MaxItems=32
	// +listType=atomic
	// +optional
	Runs []ImageRun `json:"runs,omitempty"`
	// Failures holds the platforms on which it could not be pulled or executed.
	// +kubebuilder:validation:MaxItems=32
	// +listType=atomic
	// +optional
	Failures []ImageFailure `json:"failures,omitempty"`

	// FormerDigests holds what the tag named before it last moved, at ChangedAt.
	// +kubebuilder:validation:MaxItems=32
	// +listType=atomic
	// +optional
	FormerDigests []string `json:"formerDigests,omitempty"`
	// +optional
	ChangedAt metav1.Time `json:"changedAt,omitzero"`
}

// ImageSighting is one container on one node.
type ImageSighting struct {
	// Platform is the node's, such as linux/arm64.
	Platform string `json:"platform"`
	// Digest is the one that the node reported, if it did.
	// +optional
	Digest string `json:"digest,omitempty"`
	Pod    string `json:"pod"`
	Node   string `json:"node"`
	// Time is when the container started, or when its failure was seen.
	Time metav1.Time `json:"time"`
}

// ImageRun is a platform on which an image has run.
type ImageRun struct {
	ImageSighting `json:",inline"`
	// Workloads names some that ran it there. Their next images go there first.
	// +kubebuilder:validation:MaxItems=32
	// +listType=atomic
	// +optional
	Workloads []string `json:"workloads,omitempty"`
}

// ImageFailureReason is how a node showed that it cannot run an image.
//
// +kubebuilder:validation:Enum=NoMatchingManifest;ExecFormatError;ExitsAtOnce
type ImageFailureReason string

// The reasons.
const (
	// NoMatchingManifest is a pull that found nothing for the platform.
	NoMatchingManifest ImageFailureReason = "NoMatchingManifest"
	// ExecFormatError is a program that the runtime could not execute.
	ExecFormatError ImageFailureReason = "ExecFormatError"
	// ExitsAtOnce is a program that exits at once, again and again, while the same template is ready on another platform.
	ExitsAtOnce ImageFailureReason = "ExitsAtOnce"
)

// ImageFailure is a platform on which an image has failed.
type ImageFailure struct {
	ImageSighting `json:",inline"`
	Reason        ImageFailureReason `json:"reason"`
	// Command and RuntimeClass are the program that failed, if the pod named one, with a digest of any arguments, and the pod's class.
	// A program's failure closes the platform only to containers that have the same two.
	// +optional
	Command string `json:"command,omitempty"`
	// +optional
	RuntimeClass string `json:"runtimeClass,omitempty"`
	// RegistryDigest is what the registry named at the time, if Berth could read it.
	// +optional
	RegistryDigest string `json:"registryDigest,omitempty"`
	// Count is how often the platform was tried and failed.
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=1000
	Count int32 `json:"count"`
	// Expires is when one pod may try again, unless the image is known to be the same.
	Expires metav1.Time `json:"expires"`
}

// ImageEvidenceList is a list of ImageEvidence.
//
// +kubebuilder:object:root=true
type ImageEvidenceList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []ImageEvidence `json:"items"`
}
