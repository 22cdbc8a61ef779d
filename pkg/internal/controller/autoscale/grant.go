package autoscale

import (
	"context"
	"encoding/json"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"

	"github.com/berth-scheduler/berth/pkg/internal/spread/home"
)

// grant is what a gated pod is ungated with. The zero value only lifts the gate.
type grant struct {
	home home.Home
	// further is what the rule requires of every node.
	further []v1.NodeSelectorRequirement
	pin     home.Why
}

// ungatePatch is a JSON merge patch. The version makes it fail if another controller has changed the pod's gates or terms.
type ungatePatch struct {
	Metadata struct {
		ResourceVersion string            `json:"resourceVersion"`
		Annotations     map[string]string `json:"annotations,omitempty"`
	} `json:"metadata"`
	Spec struct {
		SchedulingGates []v1.PodSchedulingGate `json:"schedulingGates"`
		NodeSelector    map[string]string      `json:"nodeSelector,omitempty"`
		Affinity        *v1.Affinity           `json:"affinity,omitempty"`
	} `json:"spec"`
}

// ungate records the home, narrows the terms and lifts the gate in one update.
func ungate(ctx context.Context, client kubernetes.Interface, pod *v1.Pod, g grant) error {
	var patch ungatePatch
	pod = pod.DeepCopy()
	if g.home.Key != "" {
		home.Give(pod, g.home, g.further)
		home.Pin(pod, g.pin)
		patch.Metadata.Annotations, patch.Spec.NodeSelector, patch.Spec.Affinity = pod.Annotations, pod.Spec.NodeSelector, pod.Spec.Affinity
	}
	home.Ungate(pod)
	patch.Metadata.ResourceVersion, patch.Spec.SchedulingGates = pod.ResourceVersion, pod.Spec.SchedulingGates
	data, _ := json.Marshal(patch)
	_, err := client.CoreV1().Pods(pod.Namespace).Patch(ctx, pod.Name, types.MergePatchType, data, metav1.PatchOptions{})
	return err
}
