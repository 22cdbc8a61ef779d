// Package imageplatform keeps a pod off the nodes that cannot run its images.
//
// No registry is called in a scheduling cycle. PreEnqueue holds the pod while its look-up runs, and the
// look-up activates it, so a waiting pod is not marked unschedulable and delays no other.
package imageplatform

import (
	"context"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/berth-scheduler/berth/pkg/apis"
	"github.com/berth-scheduler/berth/pkg/apis/config"
	"github.com/berth-scheduler/berth/pkg/internal/image"
	"github.com/berth-scheduler/berth/pkg/internal/kube/metrics"
	"github.com/berth-scheduler/berth/pkg/internal/kube/reason"
	"github.com/berth-scheduler/berth/pkg/internal/upstream"
	"github.com/berth-scheduler/berth/pkg/internal/upstream/shortlist"
)

// Name is the plugin's name in a configuration.
const Name = "ImagePlatform"

const (
	filterKey     fwk.StateKey = "PreFilter" + Name
	reasonWaiting              = "waiting for the look-up of the pod's images"
)

type plugin struct {
	handle fwk.Handle
	checks *image.Checks
}

var (
	_ fwk.PreEnqueuePlugin  = &plugin{}
	_ fwk.EnqueueExtensions = &plugin{}
	_ fwk.SignPlugin        = &plugin{}
	_ fwk.PreFilterPlugin   = &plugin{}
	_ fwk.FilterPlugin      = &plugin{}
	_ fwk.PostFilterPlugin  = &plugin{}
	_ fwk.PreScorePlugin    = &plugin{}
	_ fwk.ScorePlugin       = &plugin{}
	_ fwk.PostBindPlugin    = &plugin{}
)

// New builds the plugin. Package profile calls it.
func New(_ context.Context, obj runtime.Object, handle fwk.Handle, checks *image.Checks) (fwk.Plugin, error) {
	args, err := config.DecodeImagePlatformArgs(obj)
	if err != nil {
		return nil, err
	}
	return &plugin{handle: handle, checks: checks}, checks.EnablePlatforms(args)
}

func (*plugin) Name() string { return Name }

// SignPod lets pods be batched when they get the same verdicts. Their pull secrets may decide that.
func (*plugin) SignPod(_ context.Context, pod *v1.Pod) ([]fwk.SignFragment, *fwk.Status) {
	return []fwk.SignFragment{{Key: Name, Value: image.CacheKey(pod)}}, nil
}

type filterState struct{ *image.Verdicts }

func (s filterState) Clone() fwk.StateData { return s }

func (p *plugin) PreFilter(ctx context.Context, state fwk.CycleState, pod *v1.Pod, nodes []fwk.NodeInfo) (*fwk.PreFilterResult, *fwk.Status) {
	if upstream.IsResizing(pod) {
		return nil, fwk.NewStatus(fwk.Skip)
	}
	images, ok := p.checks.Images(state, pod)
	if !ok { // The image of a pod that is already queued was edited.
		return nil, fwk.NewStatus(fwk.UnschedulableAndUnresolvable, reasonWaiting)
	}
	if p.checks.Tracker != nil { // The commands say what is known, and try nothing.
		if reopened, ok := p.checks.LastResort(klog.FromContext(ctx), pod, images, nodes); ok {
			images = reopened
			image.Pin(state, images)
		}
	}
	verdicts := images.Verdicts()
	if survey := shortlist.SurveyOf(state); survey != nil {
		survey.Relate(Name, p.relation(pod, images, verdicts))
	}
	if why := images.UnrunnableOn(nodes); why != nil {
		return nil, reason.Refuse(why).Status()
	}
	if failed := images.Failed(); len(failed) > 0 && p.checks.Checker.Args.OnLookupFailure == config.Hold {
		return nil, reason.Refuse(image.OnHold{Failed: failed}).Status()
	}
	if _, asksOS := images.OS(); !asksOS && !slices.ContainsFunc(images, image.Image.Restricts) {
		return nil, fwk.NewStatus(fwk.Skip)
	}
	state.Write(filterKey, filterState{verdicts})
	return nil, nil
}

// relation tells no platforms apart for a pod that runs on all of the cluster's, and prefers none.
func (p *plugin) relation(pod *v1.Pod, images image.Images, verdicts *image.Verdicts) shortlist.Relation {
	if verdicts.PassAll(p.checks.NodeKinds()) && p.checks.Checker.Preference(images, p.checks.Preferred(pod)) == nil {
		// A node may still hold an unfit copy, or be of a kind that has only just come.
		return shortlist.Relation{Singular: func(fwk.NodeInfo) bool { return true }}
	}
	relation := images.Relation()
	relation.Singular = verdicts.RestsOnCopy
	return relation
}

func (*plugin) PreFilterExtensions() fwk.PreFilterExtensions { return nil }

func (*plugin) Filter(_ context.Context, state fwk.CycleState, _ *v1.Pod, node fwk.NodeInfo) *fwk.Status {
	s, err := upstream.Read[filterState](state, filterKey)
	if err != nil {
		return fwk.AsStatus(err)
	}
	return s.For(node).Status()
}

// PostFilter makes no room. Where the webhook has written the pod's platforms into its affinity, upstream's plugin
// refuses a node first and names only that affinity. The image is the cause, so its reason is reported instead.
func (p *plugin) PostFilter(_ context.Context, state fwk.CycleState, pod *v1.Pod, statuses fwk.NodeToStatusReader) (*fwk.PostFilterResult, *fwk.Status) {
	if s, err := upstream.Read[filterState](state, filterKey); err == nil && pod.Annotations[apis.AnnotationConstrained] != "" {
		upstream.RewordAffinity(p.handle, statuses, func(node fwk.NodeInfo) *fwk.Status { return s.For(node).Status() })
	}
	return nil, fwk.NewStatus(fwk.Unschedulable)
}

// PostBind warns of a pod that was placed unchecked. Here it happens once, and only on the leader.
func (p *plugin) PostBind(_ context.Context, state fwk.CycleState, pod *v1.Pod, _ string) {
	images, _ := p.checks.Images(state, pod)
	if failed := images.Failed(); len(failed) > 0 {
		metrics.UncheckedPods.WithLabelValues(string(uncheckedFor(failed))).Inc()
		p.handle.EventRecorder().Eventf(pod, nil, v1.EventTypeWarning, "ImagePlatformUnknown", "Scheduling",
			"Placed without a full check: %.900s", failed.WhyUnknown())
	}
}
