package karmada

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Karmada's labels, annotations, taints and conditions.
const (
	// AnnotationAppliedPlacement is written by Karmada's scheduler. Karmada's failover evicts from the bindings that have it.
	AnnotationAppliedPlacement = "policy.karmada.io/applied-placement"
	// LabelRetainReplicas set to "true" has each copy keep the replicas that it has.
	LabelRetainReplicas = "resourcetemplate.karmada.io/retain-replicas"

	TaintNotReady    = "cluster.karmada.io/not-ready"
	TaintUnreachable = "cluster.karmada.io/unreachable"

	ConditionReady     = "Ready"
	ConditionScheduled = "Scheduled"

	annotationPolicy        = "propagationpolicy.karmada.io/name"
	annotationClusterPolicy = "clusterpropagationpolicy.karmada.io/name"
	conditionCompleteAPIs   = "CompleteAPIEnablements"
)

// BindingName returns the name of an object's ResourceBinding.
func BindingName(kind, name string) string {
	return strings.ToLower(strings.ReplaceAll(name, ":", ".") + "-" + kind)
}

// StatusIn returns what Karmada last heard of the copy in a member, or the zero value.
func (b *ResourceBinding) StatusIn(member string) MemberStatus {
	if i := slices.IndexFunc(b.Status.AggregatedStatus, func(item MemberStatus) bool { return item.ClusterName == member }); i >= 0 {
		return b.Status.AggregatedStatus[i]
	}
	return MemberStatus{}
}

// Claim is the policy that propagates an object. The first to claim an object keeps it. The zero value is none.
//
// +kubebuilder:object:generate=false
type Claim struct{ Kind, Name string }

// KindPropagationPolicy is the kind of a Claim by a policy of the object's own namespace.
const KindPropagationPolicy = "PropagationPolicy"

// ClaimOn returns the claim on an object or its binding.
func ClaimOn(object metav1.Object) Claim {
	if name := object.GetAnnotations()[annotationPolicy]; name != "" {
		return Claim{KindPropagationPolicy, name}
	}
	if name := object.GetAnnotations()[annotationClusterPolicy]; name != "" {
		return Claim{"ClusterPropagationPolicy", name}
	}
	return Claim{}
}

// Lacks reports whether a member is known not to serve a kind.
func (c *Cluster) Lacks(kind schema.GroupVersionKind) bool {
	if len(c.Status.APIEnablements) == 0 || meta.IsStatusConditionFalse(c.Status.Conditions, conditionCompleteAPIs) {
		return false
	}
	version := kind.GroupVersion().String()
	return !slices.ContainsFunc(c.Status.APIEnablements, func(api APIEnablement) bool {
		return api.GroupVersion == version && slices.Contains(api.Resources, APIResource{kind.Kind})
	})
}

// Ready returns whether a member is Ready, and since when it has been so, or not.
func (c *Cluster) Ready() (bool, metav1.Time) {
	if ready := meta.FindStatusCondition(c.Status.Conditions, ConditionReady); ready != nil {
		return ready.Status == metav1.ConditionTrue, ready.LastTransitionTime
	}
	return false, c.CreationTimestamp
}
