package admission

import (
	"context"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/labels"
	corehelpers "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/klog/v2"
	"k8s.io/utils/ptr"

	"github.com/berth-scheduler/berth/pkg/apis"
	"github.com/berth-scheduler/berth/pkg/internal/image"
	"github.com/berth-scheduler/berth/pkg/internal/image/evidence"
	"github.com/berth-scheduler/berth/pkg/internal/image/platform"
	"github.com/berth-scheduler/berth/pkg/internal/image/shim"
	"github.com/berth-scheduler/berth/pkg/internal/kube/workload"
)

const (
	// placeholderImage is what a sidecar injector replaces later.
	placeholderImage  = "auto"
	jeopardyLabel     = "jeopardy-nodeselector"
	enabled, disabled = "enabled", "disabled"
)

// style is how a route writes the constraint.
type style int

const (
	asAffinity style = iota
	// asJeopardy puts a lone architecture into nodeSelector, as jeopardy-nodeselector did.
	asJeopardy
	// forAutoscalers names no node, since Karpenter ignores a pod that does.
	forAutoscalers
)

// constrain makes a pod or template require the platforms that its images have in common.
func (s *server) constrain(ctx context.Context, c *change, how style) {
	switch {
	case c.Kind == workload.ReplicaSet:
		return // A Deployment must find its own template in its ReplicaSet.
	case c.Kind == workload.Pod && (workload.IsMirror(c) || workload.IsDaemon(c)):
		return
	}
	optedOut := s.cluster.optedOut(ctx, c.Workload, apis.LabelConstrain)
	stored, texts := &record{}, []string(nil)
	if c.old != nil {
		var settled bool
		if stored, settled = c.keepIfUnchanged(optedOut); settled {
			return
		}
		texts = []string{recordText(c.Workload), recordText(*c.old)}
	}
	current := c.recordIsCurrent()
	carried := strip(c.Workload, c.manager)
	if optedOut {
		return
	}
	earlier := stored
	if current || stored.addsNothing() {
		earlier = carried
	}
	images, renamed := s.imagesOf(ctx, c.Workload, originals(c.PodSpec, current, carried, stored))
	for _, img := range images.Failed() {
		c.warn("%s", img.WhyUnknown())
	}
	for _, sentence := range images.Learnt(evidence.Closed) {
		c.warn("%s", sentence)
	}
	if c.PodSpec.NodeName != "" {
		// No scheduler is left to steer, and the kubelet would fail a pod whose affinity it does not meet.
		s.warnOfNode(ctx, c, images)
		return
	}
	r, fits := commonGround(c, images, earlier)
	r.require(c.PodSpec, images.Systems(), how == asJeopardy)
	r.leaveOpen(c, s.nodes.exceptions(), func(node *v1.Node) bool { return fits(node) && (how != forAutoscalers || image.IsOddlyLabelled(node)) })
	if s.TolerateArchTaints {
		r.tolerate(ctx, c.PodSpec, images, earlier)
	}
	s.defaultRuntimeClass(ctx, c, r, images, earlier)
	r.noteUses(c.Workload, renamed)
	r.apply(c.Workload, texts...)
}

// keepIfUnchanged restores Berth's part in an update that leaves the user's part as it was. A file that is applied
// again lacks it, and any difference would start a rollout, or be refused where the fields are immutable.
// It returns the old record, and whether there is nothing more to do.
func (c *change) keepIfUnchanged(optedOut bool) (*record, bool) {
	was, earlier := usersTemplate(*c.old, "")
	is, carried := usersTemplate(c.Workload, c.manager)
	switch {
	case c.Kind == workload.Pod:
		if len(earlier.Affinity) > 0 && equality.Semantic.DeepEqual(workload.RequiredTerms(&was.Spec), workload.RequiredTerms(&is.Spec)) {
			workload.SetRequiredTerms(c.PodSpec, workload.RequiredTerms(c.old.PodSpec))
		}
		return earlier, true
	case !equality.Semantic.DeepEqual(was, is):
		return earlier, c.Kind == workload.Job
	case !optedOut || !carried.addsNothing() || c.Kind == workload.Job: // Whoever has opted out may take it away by hand.
		*c.PodMeta, *c.PodSpec = *c.old.PodMeta, *c.old.PodSpec
	}
	return earlier, true
}

// Constrains reports whether the installed webhook is asked to constrain a workload's pods, given its namespace's labels.
func Constrains(namespace map[string]string, w workload.Workload) bool {
	autoscaled := namespace[apis.LabelAutoscale] == enabled && w.Kind != workload.DaemonSet && !disables(w, apis.LabelAutoscale)
	asked := namespace[apis.LabelConstrain] == enabled || namespace[jeopardyLabel] == enabled || autoscaled
	return asked && w.PodSpec.NodeName == "" && !disables(w, apis.LabelConstrain)
}

// LeavesOpen returns a test for the nodes that the constraint would leave to a pod, given its namespace's labels.
func LeavesOpen(namespace map[string]string, spec *v1.PodSpec, images image.Images) func(*v1.Node) bool {
	common, _ := images.Common()
	r := &record{Platforms: namesOf(common)}
	r.require(spec, nil, namespace[jeopardyLabel] == enabled)
	open, selector := images.Constraint(), labels.SelectorFromValidatedSet(r.NodeSelector)
	return func(node *v1.Node) bool { return open(node) && selector.Matches(labels.Set(node.Labels)) }
}

// imagesOf looks up the images. One that cannot be read is judged by its original, if it has one, and the map says which were.
func (s *server) imagesOf(ctx context.Context, w workload.Workload, originals map[string]string) (image.Images, map[string]string) {
	pod := w.Pod()
	isPlaceholder := func(c v1.Container) bool { return c.Image == placeholderImage || c.Image == "" }
	pod.Spec.Containers = slices.DeleteFunc(pod.Spec.Containers, isPlaceholder)
	pod.Spec.InitContainers = slices.DeleteFunc(pod.Spec.InitContainers, isPlaceholder)
	if w.Kind != workload.Pod && len(pod.Spec.ImagePullSecrets) == 0 {
		pod.Spec.ImagePullSecrets = s.cluster.pullSecretsOf(ctx, pod)
	}
	images, renamed := checkRenamed(ctx, s.checkers, pod, originals)
	// The webhook may not read RuntimeClasses, and leaves Windows builds to the scheduler. So any class may be Hyper-V's.
	if ptr.Deref(pod.Spec.RuntimeClassName, "") != "" {
		images = images.Under(platform.HyperV)
	}
	return images.Informed(s.evidence, pod), renamed
}

func (s *server) warnOfNode(ctx context.Context, c *change, images image.Images) {
	if node := s.cluster.node(ctx, c.PodSpec.NodeName); node != nil && !images.Fit(platform.NodeOf(node)) {
		c.warn("nodeName %q is %s and cannot run the pod: %s", node.Name, platform.NodeOf(node), images.Summary())
	}
}

// tolerate opens the nodes that are tainted by architecture, if every image is known to fit them.
func (r *record) tolerate(ctx context.Context, spec *v1.PodSpec, images image.Images, earlier *record) {
	if !images.Known() && (len(earlier.Tolerations) == 0 || !r.covers(images)) {
		return
	}
	add := func(operator v1.TolerationOperator, arch string) {
		taint := &v1.Taint{Key: v1.LabelArchStable, Value: arch, Effect: v1.TaintEffectNoSchedule}
		if !corehelpers.TolerationsTolerateTaint(klog.FromContext(ctx), spec.Tolerations, taint, false) {
			r.Tolerations = append(r.Tolerations, v1.Toleration{Key: taint.Key, Operator: operator, Value: arch, Effect: taint.Effect})
		}
	}
	_, all := r.architectures()
	for _, arch := range all {
		add(v1.TolerationOpEqual, arch)
	}
	if len(all) == 0 && len(images) > 0 && images.Facts().FitAnyCPU() && (images.Known() || earlier.Tolerations[0].Operator == v1.TolerationOpExists) {
		add(v1.TolerationOpExists, "")
	}
}

func (r *record) covers(images image.Images) bool {
	return !slices.ContainsFunc(images, func(img image.Image) bool { return !slices.Contains(r.Images, img.Name) })
}

func (s *server) defaultRuntimeClass(ctx context.Context, c *change, r *record, images image.Images, earlier *record) {
	wasm := images.HasWasm() || shim.Annotated(c.PodMeta.Annotations) || (earlier.RuntimeClassName != "" && !images.Known() && r.covers(images))
	if s.WasmRuntimeClass == "" || !wasm || c.PodSpec.RuntimeClassName != nil {
		return
	}
	// To name a class that is not there would get the pod denied.
	if s.cluster.lacksRuntimeClass(ctx, s.WasmRuntimeClass) {
		c.warn("the default RuntimeClass for Wasm, %q, does not exist", s.WasmRuntimeClass)
		return
	}
	r.RuntimeClassName = s.WasmRuntimeClass
}
