package karmada

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Karmada knows a kind that is not Kubernetes' own through an interpreter: one that it ships, a script, or a webhook.

// ResourceInterpreterCustomization holds the scripts for one kind.
//
// +kubebuilder:object:root=true
type ResourceInterpreterCustomization struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`

	Spec CustomizationSpec `json:"spec"`
}

// CustomizationSpec names the kind, and has its scripts.
type CustomizationSpec struct {
	Target         metav1.TypeMeta `json:"target"`
	Customizations Scripts         `json:"customizations"`
}

// Scripts says which of those are there.
type Scripts struct {
	ComponentResource *Script `json:"componentResource,omitempty"`
	ReplicaRevision   *Script `json:"replicaRevision,omitempty"`
}

// Script leaves out its text.
type Script struct{}

// ResourceInterpreterCustomizationList is a list of those.
//
// +kubebuilder:object:root=true
type ResourceInterpreterCustomizationList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata"`

	Items []ResourceInterpreterCustomization `json:"items"`
}

// ResourceInterpreterWebhookConfiguration lists webhooks.
//
// +kubebuilder:object:root=true
type ResourceInterpreterWebhookConfiguration struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`

	Webhooks []Webhook `json:"webhooks"`
}

// Webhook is one of its webhooks.
type Webhook struct {
	Rules []WebhookRule `json:"rules,omitempty"`
}

// WebhookRule says what a webhook does for which kinds. Any list may hold "*".
type WebhookRule struct {
	Operations  []string `json:"operations"`
	APIGroups   []string `json:"apiGroups"`
	APIVersions []string `json:"apiVersions"`
	Kinds       []string `json:"kinds"`
}

// ResourceInterpreterWebhookConfigurationList is a list of those.
//
// +kubebuilder:object:root=true
type ResourceInterpreterWebhookConfigurationList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata"`

	Items []ResourceInterpreterWebhookConfiguration `json:"items"`
}

// Interpretation is what Karmada can do with a kind.
type Interpretation struct {
	// Revises is true if it can set a copy's replicas. Without that each member gets the whole object.
	Revises bool
	// Components is true if the kind has pods of several templates. Karmada counts those only behind a feature gate.
	Components bool
}

// shipped holds the interpreters that come with Karmada v1.18, as far as they do either.
var shipped = map[metav1.TypeMeta]Interpretation{
	{APIVersion: "apps.kruise.io/v1alpha1", Kind: "BroadcastJob"}:          {Revises: true},
	{APIVersion: "apps.kruise.io/v1alpha1", Kind: "CloneSet"}:              {Revises: true},
	{APIVersion: "apps.kruise.io/v1alpha1", Kind: "UnitedDeployment"}:      {Revises: true},
	{APIVersion: "apps.kruise.io/v1beta1", Kind: "StatefulSet"}:            {Revises: true},
	{APIVersion: "argoproj.io/v1alpha1", Kind: "Workflow"}:                 {Revises: true},
	{APIVersion: "ray.io/v1", Kind: "RayService"}:                          {Revises: true},
	{APIVersion: "batch.volcano.sh/v1alpha1", Kind: "Job"}:                 {Components: true},
	{APIVersion: "flink.apache.org/v1beta1", Kind: "FlinkDeployment"}:      {Components: true},
	{APIVersion: "kubeflow.org/v1", Kind: "PyTorchJob"}:                    {Components: true},
	{APIVersion: "kubeflow.org/v1", Kind: "TFJob"}:                         {Components: true},
	{APIVersion: "kubeflow.org/v2beta1", Kind: "MPIJob"}:                   {Components: true},
	{APIVersion: "ray.io/v1", Kind: "RayCluster"}:                          {Components: true},
	{APIVersion: "ray.io/v1", Kind: "RayJob"}:                              {Components: true},
	{APIVersion: "sparkoperator.k8s.io/v1beta2", Kind: "SparkApplication"}: {Components: true},
}

// Interpret returns what a kind's interpreters do together.
func Interpret(kind schema.GroupVersionKind, scripts []*ResourceInterpreterCustomization, webhooks []*ResourceInterpreterWebhookConfiguration) Interpretation {
	target := metav1.TypeMeta{APIVersion: kind.GroupVersion().String(), Kind: kind.Kind}
	can := shipped[target]
	for _, c := range scripts {
		if has := c.Spec.Customizations; c.Spec.Target == target {
			can.Revises, can.Components = can.Revises || has.ReplicaRevision != nil, can.Components || has.ComponentResource != nil
		}
	}
	lists := func(values []string, value string) bool {
		return slices.Contains(values, value) || slices.Contains(values, "*")
	}
	for _, c := range webhooks {
		for _, webhook := range c.Webhooks {
			can.Revises = can.Revises || slices.ContainsFunc(webhook.Rules, func(r WebhookRule) bool {
				return lists(r.Operations, "ReviseReplica") && lists(r.APIGroups, kind.Group) && lists(r.APIVersions, kind.Version) && lists(r.Kinds, kind.Kind)
			})
		}
	}
	return can
}
