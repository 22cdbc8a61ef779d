package audit

import (
	"context"
	"fmt"
	"strings"

	v1 "k8s.io/api/core/v1"
	resourcehelper "k8s.io/component-helpers/resource"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/berth-scheduler/berth/pkg/internal/image"
	"github.com/berth-scheduler/berth/pkg/internal/kube/phrase"
	"github.com/berth-scheduler/berth/pkg/internal/simulate"
	"github.com/berth-scheduler/berth/pkg/internal/spread/home"
)

const findingOK = "ok"

// finding says all that is wrong with a workload or unknown of it, the worst first.
func (w *Workload) finding() string {
	var findings []string
	if len(w.Misplaced) > 0 {
		findings = append(findings, phrase.Count(len(w.Misplaced), "pod")+" on a node that cannot run it")
	} else if len(w.AtRiskOn) > 0 {
		findings = append(findings, "could land on "+strings.Join(w.AtRiskOn, ", "))
	}
	if w.Nowhere != "" {
		findings = append(findings, "can run on no node")
	}
	if w.Unchecked != "" {
		findings = append(findings, w.Unchecked)
	}
	if len(findings) == 0 {
		return findingOK
	}
	return strings.Join(findings, "; ")
}

// unchecked says what is not known of the revision, or is empty.
func (rev *revision) unchecked(sim *simulate.Simulator, images image.Images) string {
	switch {
	case len(sim.Nodes()) == 0:
		return "no node is known"
	case !sim.Config.ChecksImages(rev.model.Spec.SchedulerName):
		return "not checked, since ImagePlatform is disabled"
	case !images.Known():
		return "an image is unknown"
	}
	// With WasmShim enabled, every Wasm pod has a need.
	if need, err := sim.Checks(rev.model).Shim(rev.model, images); images.HasWasm() && need == nil && err == nil {
		return "not checked, since WasmShim is disabled"
	}
	return ""
}

// nowhere says why no node could take the revision's next pod even if it were empty, or is empty if one could.
// The nodes are those that can run its images.
func (rev *revision) nowhere(ctx context.Context, sim *simulate.Simulator, images image.Images, nodes []fwk.NodeInfo) string {
	pod := sim.Admitted(home.Stripped(rev.model), images)
	if rev.refusal != nil {
		return rev.refusal.Error()
	}
	if _, err := sim.Resolver.GroupOf(pod); err != nil && pod.Spec.NodeName == "" && sim.Config.Serves(pod.Spec.SchedulerName) {
		return err.Error()
	}
	if len(nodes) == 0 {
		example := sim.Nodes()[0].Node()
		return fmt.Sprintf("no node has what it needs; as for %s, %s", example.Name, strings.Join(sim.CannotRun(pod, images, example), "; "))
	}
	steering, requests := steeringOf(klog.FromContext(ctx), pod), resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{})
	switch {
	case anyNode(nodes, func(node *v1.Node) bool { return steering.open(node) && rev.fitsEmpty(node, requests) }):
		return ""
	case anyNode(nodes, steering.open):
		return "it requests more than any node that it may use has, even when empty"
	case anyNode(nodes, steering.selects):
		return "each node that would suit it is down, cordoned or tainted"
	}
	return "its nodeName, nodeSelector or node affinity matches no node that can run its images"
}

// fitsEmpty reports whether an empty node has room. A device driver may supply a resource that the node does not
// list, and is taken to if the workload has a pod that was placed.
func (rev *revision) fitsEmpty(node *v1.Node, requests v1.ResourceList) bool {
	for name, request := range requests {
		if has, listed := node.Status.Allocatable[name]; (listed || !rev.of.placed) && request.Cmp(has) > 0 {
			return false
		}
	}
	return true
}
