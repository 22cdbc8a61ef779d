package autoscale

import (
	"context"
	"encoding/json"
	"slices"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"

	"github.com/berth-scheduler/berth/pkg/internal/spread/home"
)

// grant is what a gated pod is ungated with. The zero value only lifts the gate.
type grant struct {
	home home.Home
	pin  home.Why
	// term says the home in the nodes' labels, and pinTerms the part of it that the pin requires.
	term     v1.NodeSelectorTerm
	pinTerms []v1.NodeSelectorTerm
}

// ungatePatch is a JSON merge patch of all that a grant can change. It adds to the maps, and replaces the lists.
type ungatePatch struct {
	Metadata struct {
		ResourceVersion string            `json:"resourceVersion,omitempty"`
		Annotations     map[string]string `json:"annotations,omitempty"`
	} `json:"metadata"`
	Spec struct {
		Gates        []v1.PodSchedulingGate `json:"schedulingGates"`
		NodeSelector map[string]string      `json:"nodeSelector,omitempty"`
		Affinity     *v1.Affinity           `json:"affinity,omitempty"`
	} `json:"spec"`
}

// ungate records the home, narrows the terms and lifts the gate in one update, which fails if another controller has changed the pod.
func ungate(ctx context.Context, client kubernetes.Interface, pod *v1.Pod, g grant) error {
	next := &v1.Pod{Spec: v1.PodSpec{SchedulingGates: slices.Clone(pod.Spec.SchedulingGates)}}
	if g.home.Key != "" {
		next.Spec.NodeSelector, next.Spec.Affinity = pod.Spec.NodeSelector, pod.Spec.Affinity.DeepCopy()
		home.Give(next, g.home, g.term)
		home.Pin(next, g.pin, g.pinTerms)
	}
	home.Ungate(next)
	var patch ungatePatch
	patch.Metadata.ResourceVersion, patch.Metadata.Annotations = pod.ResourceVersion, next.Annotations
	patch.Spec.Gates, patch.Spec.NodeSelector = append(patch.Spec.Gates, next.Spec.SchedulingGates...), next.Spec.NodeSelector
	if affinity := next.Spec.Affinity; affinity != nil && affinity.NodeAffinity != nil {
		patch.Spec.Affinity = &v1.Affinity{NodeAffinity: affinity.NodeAffinity}
	}
	data, err := json.Marshal(patch)
	if err == nil {
		_, err = client.CoreV1().Pods(pod.Namespace).Patch(ctx, pod.Name, types.MergePatchType, data, metav1.PatchOptions{})
	}
	return err
}
