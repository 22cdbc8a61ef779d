package plan

import (
	"cmp"
	"context"
	"fmt"
	"math/bits"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	corehelpers "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	daemonutil "k8s.io/kubernetes/pkg/controller/daemon/util"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/names"

	"github.com/berth-scheduler/berth/pkg/apis"
	"github.com/berth-scheduler/berth/pkg/internal/admission"
	"github.com/berth-scheduler/berth/pkg/internal/image"
	"github.com/berth-scheduler/berth/pkg/internal/image/evidence"
	"github.com/berth-scheduler/berth/pkg/internal/image/platform"
	"github.com/berth-scheduler/berth/pkg/internal/kube/workload"
	"github.com/berth-scheduler/berth/pkg/internal/plugins/imageplatform"
	"github.com/berth-scheduler/berth/pkg/internal/plugins/wasmshim"
	"github.com/berth-scheduler/berth/pkg/internal/simulate"
	"github.com/berth-scheduler/berth/pkg/internal/upstream"
)

// narrowDaemonSet drops the pods that the webhook would prevent, and returns notes.
func (b *batch) narrowDaemonSet(sim *simulate.Simulator) []string {
	images := b.images
	if !sim.Config.ChecksImages(b.PodSpec.SchedulerName) {
		images = nil // The webhook then sees none.
	}
	open, kept, barred := admission.LeavesOpen(b.namespace, b.PodSpec, images), 0, 0
	for i, pod := range b.pods {
		name, _ := daemonutil.GetTargetNodeName(pod)
		if node := sim.Node(name); node != nil && !open(node.Node()) {
			barred++
			if b.constrained {
				continue
			}
		}
		b.pods[kept], b.results[kept] = pod, b.results[i]
		kept++
	}
	b.pods, b.results = b.pods[:kept], b.results[:kept]
	switch {
	case kept == 0:
		return []string{b.String() + " may use no node, and so makes no pod"}
	case barred > 0 && b.exempt:
		return []string{fmt.Sprintf("%s makes pods for nodes that cannot run them, and the webhook never acts in %s: give it a nodeSelector", b, b.GetNamespace())}
	case barred > 0 && !b.constrained && !b.IsTemplated():
		return []string{fmt.Sprintf("%s makes pods for nodes that cannot run them, unless its namespace is labelled %s=enabled", b, apis.LabelConstrain)}
	}
	return nil
}

// untried returns the platforms on which the plan has pods, and which only a pod can show to run their images.
func (b *batch) untried(sim *simulate.Simulator) []string {
	if !b.images.InDoubt() || !evidence.Mixed(sim.Checks(b.Model).NodeKinds()) {
		return nil
	}
	platforms := sets.New[string]()
	for _, result := range b.results {
		if node := sim.Node(result.Node); node != nil && b.images.Doubt(platform.NodeOf(node.Node())) != (image.Doubt{}) {
			platforms.Insert(platform.NodeOf(node.Node()).Platform().String())
		}
	}
	return sets.List(platforms)
}

// placeAll goes round until a round places nothing, because a pod may wait for one that it has an affinity to.
func placeAll(ctx context.Context, sim *simulate.Simulator, batches []*batch) error {
	batches = slices.Clone(batches)
	pinned := func(b *batch) int { return min(len(b.Model.Spec.NodeName), 1) } // These wait in no queue.
	slices.SortStableFunc(batches, func(a, b *batch) int {
		return cmp.Or(cmp.Compare(pinned(b), pinned(a)), cmp.Compare(corehelpers.PodPriority(b.Model), corehelpers.PodPriority(a.Model)))
	})
	for progress := true; progress; {
		progress = false
		for _, b := range batches {
			placed, err := b.place(ctx, sim)
			if err != nil {
				return fmt.Errorf("planning %s: %w", b, err)
			}
			progress = progress || placed
		}
	}
	return nil
}

// place tries the pods that have no node yet, and reports whether any got one.
func (b *batch) place(ctx context.Context, sim *simulate.Simulator) (bool, error) {
	placed := false
	var reasons []string
	if b.Refusal != nil {
		reasons = []string{b.Refusal.Error()}
	} else if len(b.Model.Spec.SchedulingGates) > 0 {
		reasons = []string{"the pod waits for its schedulingGates to be removed"}
	}
	alike := len(reasons) > 0 || (!b.OnEveryNode() && b.Kind != workload.StatefulSet)
	failures := 0
	for i, pod := range b.pods {
		result := &b.results[i]
		if result.Node != "" {
			continue
		}
		if len(reasons) == 0 || !alike {
			var err error
			if result.Node, reasons, err = b.nodeFor(ctx, sim, pod); err != nil {
				return false, err
			}
		}
		if result.Node == "" {
			result.Reasons = reasons
			if failures++; !alike && bits.OnesCount(uint(failures)) == 1 { // Ever more seldom, since it costs as much as a try.
				alike = b.fitsNowhere(ctx, sim)
			}
			continue
		}
		bound := *pod
		bound.Spec.NodeName, placed = result.Node, true
		b.pods[i], result.Reasons = &bound, []string{}
		if err := cmp.Or(sim.Add(&bound), sim.Record(&bound)); err != nil {
			return false, err
		}
	}
	return placed, nil
}

// fitsNowhere reports whether every node refuses a StatefulSet's pods for what they have in common, so that no ordinal or volume can help.
func (b *batch) fitsNowhere(ctx context.Context, sim *simulate.Simulator) bool {
	if group, _ := sim.Resolver.GroupOf(b.Model); b.OnEveryNode() || (group != nil && group.Rule.Preempt) {
		return false
	}
	obstacles, err := sim.Obstacles(ctx, b.Model, b.images, sim.Nodes(), slices.Concat(nodeChecks, []string{names.TaintToleration, names.NodeUnschedulable})...)
	return err == nil && b.Model.Spec.NodeName == "" && !slices.ContainsFunc(obstacles, func(o []simulate.Obstacle) bool { return len(o) == 0 })
}

// nodeChecks are the plugins whose objections a node itself would raise to a pod that names it.
var nodeChecks = []string{names.NodeAffinity, names.NodePorts, names.NodeResourcesFit, imageplatform.Name, wasmshim.Name}

func (b *batch) nodeFor(ctx context.Context, sim *simulate.Simulator, pod *v1.Pod) (string, []string, error) {
	name := pod.Spec.NodeName
	if name == "" {
		placement, err := sim.Place(ctx, pod, b.images)
		if placement.Node == nil {
			return "", placement.Reasons, err
		}
		for _, victim := range placement.Victims {
			b.victims, err = append(b.victims, klog.KObj(victim).String()), cmp.Or(err, sim.Remove(ctx, victim))
		}
		return placement.Node.Name, nil, err
	}
	bypass := fmt.Sprintf("nodeName %s passes no scheduler, and ", name)
	node := sim.Node(name)
	if node == nil {
		return "", []string{bypass + "there is no such node"}, nil
	}
	for _, taint := range upstream.Untolerated(klog.FromContext(ctx), pod, node.Node()) {
		if taint.Effect == v1.TaintEffectNoExecute {
			return "", []string{bypass + "the pod would be evicted for the taint " + taint.ToString()}, nil
		}
	}
	obstacles, err := sim.Obstacles(ctx, pod, b.images, []fwk.NodeInfo{node}, nodeChecks...)
	if err != nil || len(obstacles[0]) == 0 {
		return name, nil, err
	}
	var reasons []string
	for _, obstacle := range obstacles[0] {
		reasons = append(reasons, bypass+"the pod would fail there: "+obstacle.Reason)
	}
	return "", reasons, nil
}
