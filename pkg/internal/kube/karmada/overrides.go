package karmada

import (
	"context"
	"encoding/json"
	"fmt"
	"hash/fnv"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/rand"
)

// OverrideSpec is that of an OverridePolicy, which changes an object on its way to each member.
//
// +kubebuilder:object:generate=false
type OverrideSpec struct {
	ResourceSelectors []Reference    `json:"resourceSelectors"`
	OverrideRules     []OverrideRule `json:"overrideRules"`
}

// OverrideRule is the change for some members.
//
// +kubebuilder:object:generate=false
type OverrideRule struct {
	TargetCluster struct {
		ClusterNames []string `json:"clusterNames"`
	} `json:"targetCluster"`
	Overriders struct {
		Plaintext []Overrider `json:"plaintext"`
	} `json:"overriders"`
}

// Overrider is one operation of a JSON patch.
//
// +kubebuilder:object:generate=false
type Overrider struct {
	Operator string          `json:"operator"`
	Path     string          `json:"path"`
	Value    json.RawMessage `json:"value,omitempty"`
}

// ApplyOverrides creates or replaces an OverridePolicy, as a field manager.
func (c *Client) ApplyOverrides(ctx context.Context, manager string, meta metav1.ObjectMeta, spec OverrideSpec) error {
	body, err := json.Marshal(struct {
		metav1.PartialObjectMetadata
		Spec OverrideSpec `json:"spec"`
	}{metav1.PartialObjectMetadata{TypeMeta: metav1.TypeMeta{APIVersion: policyAPI.String(), Kind: "OverridePolicy"}, ObjectMeta: meta}, spec})
	if err != nil {
		return err
	}
	return c.policies.Patch(types.ApplyPatchType).Namespace(meta.Namespace).Resource(Overrides.Resource).Name(meta.Name).
		Param("fieldManager", manager).Param("force", "true").Body(body).Do(ctx).Error()
}

// DeleteOverrides deletes an OverridePolicy.
func (c *Client) DeleteOverrides(ctx context.Context, namespace, name string) error {
	return c.policies.Delete().Namespace(namespace).Resource(Overrides.Resource).Name(name).Do(ctx).Error()
}

// MarkUnapplied says on the Work of an object's copy that a change has not reached its member. Karmada leaves such a copy out
// of the summed status, and takes the mark off when it has applied the change.
func (c *Client) MarkUnapplied(ctx context.Context, member string, object Reference, now metav1.Time) error {
	var patch struct {
		Status struct {
			Conditions []metav1.Condition `json:"conditions"`
		} `json:"status"`
	}
	patch.Status.Conditions = []metav1.Condition{{Type: "Applied", Status: metav1.ConditionUnknown, Reason: "ClusterNotReady", LastTransitionTime: now}}
	body, err := json.Marshal(patch)
	if err != nil {
		return err
	}
	digest := fnv.New32a()
	_, _ = digest.Write([]byte(strings.ToLower(object.Namespace + "-" + object.Name + "-" + object.Kind)))
	name := object.Name + "-" + rand.SafeEncodeString(fmt.Sprint(digest.Sum32()))
	return c.bindings.Patch(types.MergePatchType).AbsPath("apis", workAPI.Group, "v1alpha1").Namespace("karmada-es-" + member).
		Resource("works").Name(name).SubResource("status").Body(body).Do(ctx).Error()
}
