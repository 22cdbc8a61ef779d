// Package v1alpha1 holds the resources SchedulePolicy, NamespacedSchedulePolicy, PodMove and ImageEvidence.
//
// +groupName=berth.dev
// +kubebuilder:object:generate=true
package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// SchemeGroupVersion is the group and version of this package's types.
var SchemeGroupVersion = schema.GroupVersion{Group: "berth.dev", Version: "v1alpha1"}

// AddToScheme registers this package's types.
func AddToScheme(scheme *runtime.Scheme) error {
	scheme.AddKnownTypes(SchemeGroupVersion, &SchedulePolicy{}, &SchedulePolicyList{}, &NamespacedSchedulePolicy{}, &NamespacedSchedulePolicyList{},
		&ImageEvidence{}, &ImageEvidenceList{}, &PodMove{}, &PodMoveList{})
	metav1.AddToGroupVersion(scheme, SchemeGroupVersion)
	return nil
}
