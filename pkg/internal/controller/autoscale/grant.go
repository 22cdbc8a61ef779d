package autoscale

import (
	"context"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"sigs.k8s.io/controller-runtime/pkg/client"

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

// ungate records the home, narrows the terms and lifts the gate in one update, which fails if another controller has changed the pod.
func ungate(ctx context.Context, clientset kubernetes.Interface, pod *v1.Pod, g grant) error {
	next, before := pod.DeepCopy(), *pod
	before.ResourceVersion = "" // So that the patch states it.
	if g.home.Key != "" {
		home.Give(next, g.home, g.term)
		home.Pin(next, g.pin, g.pinTerms)
	}
	home.Ungate(next)
	patch, err := client.MergeFrom(&before).Data(next)
	if err == nil {
		_, err = clientset.CoreV1().Pods(pod.Namespace).Patch(ctx, pod.Name, types.MergePatchType, patch, metav1.PatchOptions{})
	}
	return err
}
