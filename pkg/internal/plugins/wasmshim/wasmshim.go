// Package wasmshim keeps a pod off the nodes that lack its Wasm shim or its runtime handler.
package wasmshim

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strconv"

	v1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/utils/ptr"

	"github.com/berth-scheduler/berth/pkg/apis/config"
	"github.com/berth-scheduler/berth/pkg/internal/image"
	"github.com/berth-scheduler/berth/pkg/internal/image/shim"
	"github.com/berth-scheduler/berth/pkg/internal/kube/reason"
	"github.com/berth-scheduler/berth/pkg/internal/kube/watch"
	"github.com/berth-scheduler/berth/pkg/internal/upstream"
	"github.com/berth-scheduler/berth/pkg/internal/upstream/shortlist"
)

// Name is the plugin's name in a configuration.
const Name = "WasmShim"

const filterKey fwk.StateKey = "PreFilter" + Name

type plugin struct {
	handle fwk.Handle
	checks *image.Checks
}

var (
	_ fwk.EnqueueExtensions = &plugin{}
	_ fwk.SignPlugin        = &plugin{}
	_ fwk.PreFilterPlugin   = &plugin{}
	_ fwk.FilterPlugin      = &plugin{}
)

// New builds the plugin. Package profile calls it.
func New(_ context.Context, obj runtime.Object, handle fwk.Handle, checks *image.Checks) (fwk.Plugin, error) {
	args, err := config.DecodeWasmShimArgs(obj)
	if err == nil {
		err = checks.EnableShims(args)
	}
	return &plugin{handle: handle, checks: checks}, err
}

func (*plugin) Name() string { return Name }

// SignPod covers the class and the annotations. ImagePlatform's signature covers the images.
func (*plugin) SignPod(_ context.Context, pod *v1.Pod) ([]fwk.SignFragment, *fwk.Status) {
	return []fwk.SignFragment{{Key: Name, Value: className(pod) + " " + strconv.FormatBool(shim.Annotated(pod.Annotations))}}, nil
}

func className(pod *v1.Pod) string {
	return ptr.Deref(pod.Spec.RuntimeClassName, "")
}

type filterState struct{ *shim.Need }

func (s filterState) Clone() fwk.StateData { return s }

func (p *plugin) PreFilter(_ context.Context, state fwk.CycleState, pod *v1.Pod, _ []fwk.NodeInfo) (*fwk.PreFilterResult, *fwk.Status) {
	if upstream.IsResizing(pod) {
		return nil, fwk.NewStatus(fwk.Skip)
	}
	images, _ := p.checks.Images(state, pod)
	need, err := p.checks.Shim(pod, images)
	if err != nil {
		return nil, reason.StatusOf(err)
	}
	if need == nil {
		return nil, fwk.NewStatus(fwk.Skip)
	}
	shortlist.SurveyOf(state).Relate(Name, shortlist.Relation{Traits: []shortlist.Trait{{
		Name: Name + " " + p.handle.ProfileName() + " " + need.Fingerprint(),
		Of:   func(node *v1.Node) (string, bool) { return "", need.Refusal(node) == nil },
	}}})
	state.Write(filterKey, filterState{need})
	return nil, nil
}

func (*plugin) PreFilterExtensions() fwk.PreFilterExtensions { return nil }

func (*plugin) Filter(_ context.Context, state fwk.CycleState, _ *v1.Pod, node fwk.NodeInfo) *fwk.Status {
	need, err := upstream.Read[filterState](state, filterKey)
	if err != nil {
		return fwk.AsStatus(err)
	}
	if why := need.Refusal(node.Node()); why != nil {
		return reason.Refuse(why).Status()
	}
	return nil
}

// EventsToRegister watches RuntimeClasses itself: a hint on them would use a second informer, which races the lister.
func (p *plugin) EventsToRegister(ctx context.Context) ([]fwk.ClusterEventWithHint, error) {
	waker := upstream.Waker{Logger: klog.FromContext(ctx), Handle: p.handle}
	err := errors.Join(
		waker.OnNodeUpdate(handlersChanged, func(pod *v1.Pod) bool { return className(pod) != "" }),
		watch.Changes(p.handle.SharedInformerFactory().Node().V1().RuntimeClasses().Informer(), func(_, class *nodev1.RuntimeClass) {
			if class != nil {
				waker.Matching(func(pod *v1.Pod) bool { return className(pod) == class.Name })
			}
		}),
	)
	return []fwk.ClusterEventWithHint{
		{
			Event:          fwk.ClusterEvent{Resource: fwk.Node, ActionType: fwk.Add | fwk.UpdateNodeLabel},
			QueueingHintFn: upstream.Hint(isSchedulableAfterNodeChange),
		},
		{
			Event:          fwk.ClusterEvent{Resource: fwk.TargetPod, ActionType: fwk.Update},
			QueueingHintFn: upstream.Hint(isSchedulableAfterPodChange),
		},
	}, err
}

func handlersChanged(before, after *v1.Node) bool {
	return !slices.EqualFunc(before.Status.RuntimeHandlers, after.Status.RuntimeHandlers,
		func(a, b v1.NodeRuntimeHandler) bool { return a.Name == b.Name })
}

func isSchedulableAfterNodeChange(_ *v1.Pod, before, after *v1.Node) bool {
	return before == nil || !maps.Equal(before.Labels, after.Labels)
}

func isSchedulableAfterPodChange(_, before, after *v1.Pod) bool {
	return shim.Annotated(before.Annotations) != shim.Annotated(after.Annotations) || image.CacheKey(before) != image.CacheKey(after)
}
