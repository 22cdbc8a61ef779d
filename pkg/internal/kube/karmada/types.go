// Package karmada holds the parts of Karmada's API that Berth uses, so that Karmada stays out of go.mod.
// The types leave fields out, so an object that Karmada stores is only ever patched.
//
// +kubebuilder:object:generate=true
// +kubebuilder:skip
package karmada

import (
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
)

// Cluster is a member of the fleet.
//
// +kubebuilder:object:root=true
type Cluster struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`

	Spec   ClusterSpec   `json:"spec"`
	Status ClusterStatus `json:"status"`
}

// ClusterSpec is what an operator says of a member.
type ClusterSpec struct {
	Taints []v1.Taint `json:"taints,omitempty"`
}

// ClusterStatus is what Karmada last saw of a member.
type ClusterStatus struct {
	Conditions     []metav1.Condition `json:"conditions,omitempty"`
	APIEnablements []APIEnablement    `json:"apiEnablements,omitempty"`
}

// APIEnablement lists what a member serves of one API version.
type APIEnablement struct {
	GroupVersion string        `json:"groupVersion"`
	Resources    []APIResource `json:"resources,omitempty"`
}

// APIResource is one of those.
type APIResource struct {
	Kind string `json:"kind"`
}

// ClusterList is a list of Clusters.
//
// +kubebuilder:object:root=true
type ClusterList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata"`

	Items []Cluster `json:"items"`
}

// ResourceBinding says which members get one object, and how many of its replicas each.
//
// +kubebuilder:object:root=true
type ResourceBinding struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`

	Spec   BindingSpec   `json:"spec"`
	Status BindingStatus `json:"status"`
}

// BindingSpec is written by Karmada, but for Clusters, which is its scheduler's.
type BindingSpec struct {
	Resource            Reference            `json:"resource"`
	SchedulerName       string               `json:"schedulerName,omitempty"`
	Replicas            int32                `json:"replicas,omitempty"`
	ReplicaRequirements *ReplicaRequirements `json:"replicaRequirements,omitempty"`
	Components          []Component          `json:"components,omitempty"`
	Placement           Placement            `json:"placement,omitzero"`
	Suspension          Suspension           `json:"suspension,omitzero"`
	Clusters            []TargetCluster      `json:"clusters,omitempty"`
}

// Component is one of several pod templates of an object.
type Component struct {
	Name string `json:"name"`
}

// Reference names an object.
type Reference struct {
	APIVersion string    `json:"apiVersion"`
	Kind       string    `json:"kind"`
	Namespace  string    `json:"namespace,omitempty"`
	Name       string    `json:"name"`
	UID        types.UID `json:"uid,omitempty"`
}

// ReplicaRequirements is what Karmada knows of one replica.
type ReplicaRequirements struct {
	NodeClaim       NodeClaim       `json:"nodeClaim,omitzero"`
	ResourceRequest v1.ResourceList `json:"resourceRequest,omitempty"`
}

// NodeClaim is what a replica asks of a node.
type NodeClaim struct {
	HardNodeAffinity *v1.NodeSelector  `json:"hardNodeAffinity,omitempty"`
	NodeSelector     map[string]string `json:"nodeSelector,omitempty"`
	Tolerations      []v1.Toleration   `json:"tolerations,omitempty"`
}

// Placement is how a PropagationPolicy wants its objects placed.
type Placement struct {
	ClusterTolerations []v1.Toleration   `json:"clusterTolerations,omitempty"`
	ReplicaScheduling  ReplicaScheduling `json:"replicaScheduling,omitzero"`
}

// ReplicaScheduling says whether replicas are Divided among members or Duplicated in each.
type ReplicaScheduling struct {
	Type string `json:"replicaSchedulingType"`
}

// Suspension holds a binding back.
type Suspension struct {
	Scheduling bool `json:"scheduling,omitempty"`
}

// TargetCluster is one member's share. An entry of 0 keeps an empty copy, and no entry deletes it.
type TargetCluster struct {
	Name     string `json:"name"`
	Replicas int32  `json:"replicas,omitempty"`
}

// BindingStatus is written by the binding's scheduler, but for AggregatedStatus, which is Karmada's.
type BindingStatus struct {
	SchedulerObservedGeneration int64              `json:"schedulerObservedGeneration,omitempty"`
	LastScheduledTime           *metav1.Time       `json:"lastScheduledTime,omitempty"`
	Conditions                  []metav1.Condition `json:"conditions,omitempty"`
	AggregatedStatus            []MemberStatus     `json:"aggregatedStatus,omitempty"`
}

// MemberStatus is what Karmada last heard of one copy. It stays as it is while the member is lost.
type MemberStatus struct {
	ClusterName    string `json:"clusterName"`
	Applied        bool   `json:"applied,omitempty"`
	AppliedMessage string `json:"appliedMessage,omitempty"`
	// Status has a shape that depends on the object's kind.
	Status *runtime.RawExtension `json:"status,omitempty"`
}

// ReplicaStatus is the shape of MemberStatus.Status for a Deployment, a ReplicaSet or a StatefulSet.
type ReplicaStatus struct {
	// Generation and ObservedGeneration are the copy's. A StatefulSet's lacks the second.
	Generation         int64 `json:"generation"`
	ObservedGeneration int64 `json:"observedGeneration"`
	// ResourceTemplateGeneration is the generation of the hub's object that the copy was made from.
	ResourceTemplateGeneration int64 `json:"resourceTemplateGeneration"`

	Replicas          int `json:"replicas"`
	UpdatedReplicas   int `json:"updatedReplicas"`
	AvailableReplicas int `json:"availableReplicas"`
}

// ResourceBindingList is a list of ResourceBindings.
//
// +kubebuilder:object:root=true
type ResourceBindingList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata"`

	Items []ResourceBinding `json:"items"`
}

// PropagationPolicy has Karmada make a binding for each object that it selects.
//
// +kubebuilder:object:root=true
type PropagationPolicy struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`

	Spec PropagationSpec `json:"spec"`
}

// PropagationSpec is copied to the bindings.
type PropagationSpec struct {
	ResourceSelectors []Reference `json:"resourceSelectors"`
	SchedulerName     string      `json:"schedulerName"`
	PropagateDeps     bool        `json:"propagateDeps"`
	Placement         Placement   `json:"placement"`
}

// PropagationPolicyList is a list of PropagationPolicies.
//
// +kubebuilder:object:root=true
type PropagationPolicyList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata"`

	Items []PropagationPolicy `json:"items"`
}
