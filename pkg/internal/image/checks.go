package wiring

import (
	"context"
	"fmt"

	v1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	utilfeature "k8s.io/apiserver/pkg/util/feature"
	corehelpers "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/features"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/helper"

	"github.com/berth-scheduler/berth/pkg/apis/config"
	"github.com/berth-scheduler/berth/pkg/internal/image"
	"github.com/berth-scheduler/berth/pkg/internal/image/platform"
	"github.com/berth-scheduler/berth/pkg/internal/image/shim"
)

// Profile is the services of one scheduler profile. A field is nil if the profile disables its plugin.
type Profile struct {
	*Services

	Checker *image.Checker
	// Tracker is nil too where no scheduling queue runs.
	Tracker *image.Tracker
	Shims   *shim.Rules
	Spread  *config.WeightedSpreadArgs
}

// Check looks a pod's images up, and waits for the answer.
func (p *Profile) Check(ctx context.Context, pod *v1.Pod) image.Images {
	if p.Checker == nil {
		return nil
	}
	return p.Checker.Check(ctx, pod)
}

const imagesKey fwk.StateKey = "berth.dev/images"

type imagesState image.Images

func (s imagesState) Clone() fwk.StateData { return s }

// PinImages fixes the answer of Images for one cycle. The simulator, which has no queue, calls it first.
func PinImages(state fwk.CycleState, images image.Images) {
	state.Write(imagesKey, imagesState(images))
}

// Images returns the pod's images, the same for every plugin in a cycle, or false while they are being looked up.
func (p *Profile) Images(state fwk.CycleState, pod *v1.Pod) (image.Images, bool) {
	if pinned, err := Read[imagesState](state, imagesKey); err == nil {
		return image.Images(pinned), true
	}
	if p.Tracker == nil {
		return nil, true
	}
	images, ok := p.Tracker.Images(pod)
	// The queue can lag behind the informer, and ask about a pod after the event that made the tracker forget it.
	if !p.IsPending(pod) {
		p.Tracker.Forget(pod.UID)
	}
	if ok {
		PinImages(state, images)
	}
	return images, ok
}

// Read returns what a plugin wrote to the cycle's state.
func Read[T fwk.StateData](state fwk.CycleState, key fwk.StateKey) (T, error) {
	data, err := state.Read(key)
	typed, ok := data.(T)
	if err != nil || !ok {
		return typed, fwk.ErrNotFound
	}
	return typed, nil
}

// Shim returns what the pod needs of a node's runtime, or nil if any will do.
func (p *Profile) Shim(pod *v1.Pod, images image.Images) (*shim.Need, error) {
	if p.Shims == nil {
		return nil, nil
	}
	var class *nodev1.RuntimeClass
	if name := pod.Spec.RuntimeClassName; name != nil && *name != "" {
		var err error
		if class, err = p.classes.Get(*name); err != nil {
			return nil, fmt.Errorf("RuntimeClass %q does not exist (create it)", *name)
		}
	}
	return p.Shims.Need(pod, class, images.HasWasm()), nil
}

// Usable returns a test for the nodes that the pod could use if they were empty.
func (p *Profile) Usable(logger klog.Logger, pod *v1.Pod, images image.Images) func(*v1.Node) bool {
	affinity := nodeaffinity.GetRequiredNodeAffinity(pod)
	need, _ := p.Shim(pod, images)
	fits := map[platform.Node]bool{}
	return func(node *v1.Node) bool {
		if matches, _ := affinity.Match(node); !matches || len(Untolerated(logger, pod, node)) > 0 {
			return false
		}
		kind := platform.NodeOf(node)
		if _, ok := fits[kind]; !ok {
			fits[kind] = images.Fit(kind)
		}
		return fits[kind] && (need == nil || need.Refusal(node) == "")
	}
}

// Untolerated returns the taints that keep a pod off a node. A cordon counts as one.
func Untolerated(logger klog.Logger, pod *v1.Pod, node *v1.Node) []v1.Taint {
	if len(node.Spec.Taints) == 0 && !node.Spec.Unschedulable {
		return nil
	}
	compare := utilfeature.DefaultFeatureGate.Enabled(features.TaintTolerationComparisonOperators)
	var taints []v1.Taint
	consider := func(taint *v1.Taint) {
		if helper.DoNotScheduleTaintsFilterFunc()(taint) && !corehelpers.TolerationsTolerateTaint(logger, pod.Spec.Tolerations, taint, compare) {
			taints = append(taints, *taint)
		}
	}
	for i := range node.Spec.Taints {
		consider(&node.Spec.Taints[i])
	}
	if node.Spec.Unschedulable {
		consider(&v1.Taint{Key: v1.TaintNodeUnschedulable, Effect: v1.TaintEffectNoSchedule})
	}
	return taints
}
