package image

import (
	"context"

	v1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	corelisters "k8s.io/client-go/listers/core/v1"
	nodelisters "k8s.io/client-go/listers/node/v1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/berth-scheduler/berth/pkg/apis/config"
	"github.com/berth-scheduler/berth/pkg/internal/image/evidence"
	"github.com/berth-scheduler/berth/pkg/internal/image/platform"
	"github.com/berth-scheduler/berth/pkg/internal/image/registry"
	"github.com/berth-scheduler/berth/pkg/internal/image/shim"
	"github.com/berth-scheduler/berth/pkg/internal/kube/reason"
	"github.com/berth-scheduler/berth/pkg/internal/upstream"
)

// Checks says, for one scheduler profile, which nodes can run a pod. The plugins ImagePlatform and WasmShim
// each enable their part while the profile is built, so the part of a disabled plugin lets every node pass.
type Checks struct {
	// Checker is nil if images are not checked, and Tracker also where no scheduling queue runs.
	Checker *Checker
	Tracker *Tracker
	// Listings, if it is set before the plugins are built, has the digests that nodes list looked up.
	Listings *Listings
	// Evidence is the cluster's, and so the same for all profiles.
	Evidence *evidence.Ledger
	// Preferred returns the preferredPlatforms of a pod's rule.
	Preferred func(*v1.Pod) platform.Preferences

	shims    *shim.Rules
	classes  nodelisters.RuntimeClassLister
	pods     corelisters.PodLister
	registry registry.Options
}

// NewChecks returns checks with nothing enabled.
func NewChecks(classes nodelisters.RuntimeClassLister, pods corelisters.PodLister, ledger *evidence.Ledger, opts registry.Options) *Checks {
	return &Checks{Evidence: ledger, Preferred: func(*v1.Pod) platform.Preferences { return nil }, classes: classes, pods: pods, registry: opts}
}

// EnablePlatforms turns the look-up of images on, unless it is on already.
func (c *Checks) EnablePlatforms(args *config.ImagePlatformArgs) (err error) {
	if c.Checker == nil {
		if c.Checker, err = NewChecker(args, c.registry); err == nil {
			c.Checker.copies.listings = c.Listings
		}
	}
	return err
}

// EnableShims turns the check of runtime handlers on, unless it is on already.
func (c *Checks) EnableShims(args *config.WasmShimArgs) (err error) {
	if c.shims == nil {
		c.shims, err = shim.NewRules(args)
	}
	return err
}

// ForgetUnlessPending drops a pod that the queue asks about after the event that made the tracker forget it.
// It reports whether it did.
func (c *Checks) ForgetUnlessPending(pod *v1.Pod) bool {
	gone := !upstream.IsPending(c.pods, pod)
	if gone {
		c.Tracker.Forget(pod.UID)
	}
	return gone
}

// Check looks a pod's images up, and waits for the answer.
func (c *Checks) Check(ctx context.Context, pod *v1.Pod) Images {
	if c.Checker == nil {
		return nil
	}
	return c.inClass(pod, c.Checker.Check(ctx, pod)).Informed(c.Evidence, pod)
}

// Confirm is Check as if the pod always pulled its images: tags are revalidated, and no node's own copy counts.
func (c *Checks) Confirm(ctx context.Context, pod *v1.Pod) Images {
	if c.Checker == nil {
		return nil
	}
	images := c.Checker.imagesOf(pod)
	for i := range images {
		if images[i].pullPolicy != v1.PullNever {
			images[i].pullPolicy = v1.PullAlways
		}
	}
	return c.inClass(pod, c.Checker.check(ctx, pod, images, false)).Informed(c.Evidence, pod)
}

// NodeKinds returns one node of each kind that the cluster has.
func (c *Checks) NodeKinds() []platform.Node {
	return c.registry.Nodes()
}

const imagesKey fwk.StateKey = "berth.dev/images"

type imagesState Images

func (s imagesState) Clone() fwk.StateData { return s }

// Pin fixes the answer of Images for one cycle. The simulator, which has no queue, calls it first.
func Pin(state fwk.CycleState, images Images) {
	state.Write(imagesKey, imagesState(images))
}

// Images returns the pod's images, the same for every plugin in a cycle, or false while they are being looked up.
func (c *Checks) Images(state fwk.CycleState, pod *v1.Pod) (Images, bool) {
	if pinned, err := upstream.Read[imagesState](state, imagesKey); err == nil {
		return c.inClass(pod, Images(pinned)), true
	}
	if c.Tracker == nil {
		return nil, true
	}
	images, ok := c.Tracker.Images(pod)
	c.ForgetUnlessPending(pod)
	if ok {
		images = images.Informed(c.Evidence, pod)
		Pin(state, images)
	}
	return c.inClass(pod, images), ok
}

// Shim returns what the pod needs of a node's runtime, or nil if any will do. The error is a reason.Refusal.
func (c *Checks) Shim(pod *v1.Pod, images Images) (*shim.Need, error) {
	if c.shims == nil {
		return nil, nil
	}
	var class *nodev1.RuntimeClass
	if name := pod.Spec.RuntimeClassName; name != nil && *name != "" {
		var err error
		if class, err = c.classes.Get(*name); err != nil {
			return nil, reason.Refuse(NoRuntimeClass{*name})
		}
	}
	return c.shims.Need(pod, class, images.HasWasm()), nil
}

// Usable returns a test for the nodes that the pod could use if they were empty and large enough.
func (c *Checks) Usable(logger klog.Logger, pod *v1.Pod, images Images) func(*v1.Node) bool {
	affinity := nodeaffinity.GetRequiredNodeAffinity(pod)
	need, _ := c.Shim(pod, images)
	verdicts := c.inClass(pod, images).Verdicts()
	return func(node *v1.Node) bool {
		if matches, _ := affinity.Match(node); !matches || len(upstream.Untolerated(logger, pod, node)) > 0 {
			return false
		}
		return verdicts.Of(node) == nil && (need == nil || need.Refusal(node) == nil)
	}
}
