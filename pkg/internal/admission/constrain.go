package admission

import (
	"context"
	"maps"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	corehelpers "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/klog/v2"

	"github.com/berth-scheduler/berth/pkg/apis"
	"github.com/berth-scheduler/berth/pkg/internal/image"
	"github.com/berth-scheduler/berth/pkg/internal/image/platform"
	"github.com/berth-scheduler/berth/pkg/internal/image/shim"
	"github.com/berth-scheduler/berth/pkg/internal/kube/reason"
	"github.com/berth-scheduler/berth/pkg/internal/kube/workload"
)

const (
	// placeholderImage is what a sidecar injector replaces later.
	placeholderImage  = "auto"
	jeopardyLabel     = "jeopardy-nodeselector"
	enabled, disabled = "enabled", "disabled"
)

// constrain makes a pod or template require the platforms that its images have in common. With
// preferSelector a lone architecture goes into nodeSelector, as jeopardy-nodeselector put it.
func (s *server) constrain(ctx context.Context, c *change, preferSelector bool) {
	switch {
	case c.Kind == workload.ReplicaSet:
		return // A Deployment must find its own template in its ReplicaSet.
	case c.Kind == workload.Pod && (workload.IsMirror(c) || workload.IsDaemon(c)):
		return
	}
	optedOut := s.cluster.optedOut(ctx, c.Workload, apis.LabelConstrain)
	var earlier *record
	if c.old != nil {
		var settled bool
		earlier, settled = c.keepIfUnchanged(optedOut)
		if settled {
			return
		}
	}
	if carried := strip(c.Workload, c.manager); earlier == nil || earlier.addsNothing() {
		earlier = carried
	}
	if optedOut {
		return
	}
	images := s.imagesOf(ctx, c.Workload)
	for _, img := range images.Failed() {
		c.warn("%s", img.WhyUnknown())
	}
	if c.PodSpec.NodeName != "" {
		// No scheduler is left to steer, and the kubelet would fail a pod whose affinity it does not meet.
		s.warnOfNode(ctx, c, images)
		return
	}
	r := commonGround(c, images, earlier)
	r.require(c, preferSelector)
	if s.TolerateArchTaints {
		r.tolerate(ctx, c.PodSpec, images, earlier)
	}
	s.defaultRuntimeClass(ctx, c, r, images, earlier)
	r.apply(c.Workload)
}

// keepIfUnchanged restores Berth's part in an update that leaves the user's part as it was. A file that is applied
// again lacks it, and any difference would start a rollout, or be refused where the fields are immutable.
// It returns the old record, and whether there is nothing more to do.
func (c *change) keepIfUnchanged(optedOut bool) (*record, bool) {
	was, earlier := usersTemplate(*c.old, "")
	is, carried := usersTemplate(c.Workload, c.manager)
	switch {
	case c.Kind == workload.Pod:
		if len(earlier.Affinity) > 0 && equality.Semantic.DeepEqual(requiredTerms(&was.Spec), requiredTerms(&is.Spec)) {
			setRequiredTerms(c.PodSpec, requiredTerms(c.old.PodSpec))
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
	return (namespace[apis.LabelConstrain] == enabled || namespace[jeopardyLabel] == enabled) && w.PodSpec.NodeName == "" && !disables(w, apis.LabelConstrain)
}

func (s *server) imagesOf(ctx context.Context, w workload.Workload) image.Images {
	pod := w.Pod()
	isPlaceholder := func(c v1.Container) bool { return c.Image == placeholderImage || c.Image == "" }
	pod.Spec.Containers = slices.DeleteFunc(pod.Spec.Containers, isPlaceholder)
	pod.Spec.InitContainers = slices.DeleteFunc(pod.Spec.InitContainers, isPlaceholder)
	if w.Kind != workload.Pod && len(pod.Spec.ImagePullSecrets) == 0 {
		pod.Spec.ImagePullSecrets = s.cluster.pullSecretsOf(ctx, pod)
	}
	return s.checkers[s.Config.Profile(pod.Spec.SchedulerName).SchedulerName].Check(ctx, pod)
}

func (s *server) warnOfNode(ctx context.Context, c *change, images image.Images) {
	if node := s.cluster.node(ctx, c.PodSpec.NodeName); node != nil && !images.Fit(platform.NodeOf(node)) {
		c.warn("nodeName %q is %s and cannot run the pod: %s", node.Name, platform.NodeOf(node), images.Summary())
	}
}

// commonGround starts a record with the platforms that suit every image. While a registry is down, what
// was known of the same images at an earlier admission stands in for its answer.
func commonGround(c *change, images image.Images, earlier *record) *record {
	r := &record{}
	remembered := len(images.Failed()) > 0 && len(earlier.Images) > 0 && !slices.ContainsFunc(earlier.Images, func(name string) bool {
		return !slices.ContainsFunc(images, func(img image.Image) bool { return img.Name == name && img.Source != image.Skipped })
	})
	var heeded image.Images
	for _, img := range images {
		standsIn := remembered && img.Failure != "" && slices.Contains(earlier.Images, img.Name)
		if (img.Known() || standsIn) && !slices.Contains(r.Images, img.Name) {
			r.Images = append(r.Images, img.Name)
		}
		if !standsIn {
			heeded = append(heeded, img)
		}
	}
	common, restricted := heeded.Common()
	if len(common) == 1 && common[0].Arch == "" { // A record cannot hold an OS without an architecture.
		common, restricted = nil, false
	}
	for _, p := range common {
		r.Platforms = append(r.Platforms, p.String())
	}
	if remembered && len(earlier.Platforms) > 0 {
		r.Platforms = slices.DeleteFunc(slices.Clone(earlier.Platforms), func(p string) bool { return restricted && !slices.Contains(r.Platforms, p) })
	}
	if restricted && len(r.Platforms) == 0 {
		if why := heeded.Unrunnable(); why != nil {
			c.warn("%s", reason.Message(why))
		} else {
			c.warn("no platform can run all the images, so none was required: %s", images.Summary())
		}
	}
	return r
}

// architectures returns the record's architectures by OS, and all of them.
func (r *record) architectures() (map[string][]string, []string) {
	byOS := map[string][]string{}
	var all []string
	for _, p := range r.Platforms {
		os, arch, _ := strings.Cut(p, "/")
		byOS[os], all = append(byOS[os], arch), append(all, arch)
	}
	slices.Sort(all)
	return byOS, slices.Compact(all)
}

// require turns the platforms into requirements on labels. Systems with different architectures become
// separate alternatives: one pair of lists would also admit mixtures that no image supports.
func (r *record) require(c *change, preferSelector bool) {
	byOS, all := r.architectures()
	if len(all) == 0 {
		return
	}
	chosenArch, chosenOS := c.PodSpec.NodeSelector[v1.LabelArchStable], c.PodSpec.NodeSelector[v1.LabelOSStable]
	if (chosenArch != "" && !slices.Contains(all, chosenArch)) || (chosenOS != "" && byOS[chosenOS] == nil) {
		c.warn("nodeSelector rules out every platform that the images support (%s), so the pod will stay Pending", strings.Join(r.Platforms, ", "))
	}
	if _, chosen := c.PodSpec.NodeSelector[v1.LabelArchStable]; preferSelector && len(all) == 1 && !chosen {
		r.NodeSelector = map[string]string{v1.LabelArchStable: all[0]}
	}
	for _, os := range slices.Sorted(maps.Keys(byOS)) {
		if i := slices.IndexFunc(r.Affinity, func(a []v1.NodeSelectorRequirement) bool { return slices.Equal(a[1].Values, byOS[os]) }); i >= 0 {
			r.Affinity[i][0].Values = append(r.Affinity[i][0].Values, os)
			continue
		}
		r.Affinity = append(r.Affinity, []v1.NodeSelectorRequirement{
			{Key: v1.LabelOSStable, Operator: v1.NodeSelectorOpIn, Values: []string{os}},
			{Key: v1.LabelArchStable, Operator: v1.NodeSelectorOpIn, Values: byOS[os]},
		})
	}
	if r.NodeSelector != nil {
		r.Affinity[0] = r.Affinity[0][:1]
	}
}

// tolerate opens the nodes that are tainted by architecture, if every image is known to fit them.
func (r *record) tolerate(ctx context.Context, spec *v1.PodSpec, images image.Images, earlier *record) {
	if !images.Known() && (len(earlier.Tolerations) == 0 || !r.covers(images)) {
		return
	}
	_, all := r.architectures()
	for _, arch := range all {
		taint := &v1.Taint{Key: v1.LabelArchStable, Value: arch, Effect: v1.TaintEffectNoSchedule}
		if !corehelpers.TolerationsTolerateTaint(klog.FromContext(ctx), spec.Tolerations, taint, false) {
			r.Tolerations = append(r.Tolerations, v1.Toleration{Key: taint.Key, Operator: v1.TolerationOpEqual, Value: arch, Effect: taint.Effect})
		}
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
