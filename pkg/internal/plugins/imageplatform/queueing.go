package imageplatform

import (
	"context"
	"errors"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/berth-scheduler/berth/pkg/internal/image"
	"github.com/berth-scheduler/berth/pkg/internal/image/evidence"
	"github.com/berth-scheduler/berth/pkg/internal/image/platform"
	"github.com/berth-scheduler/berth/pkg/internal/kube/watch"
	"github.com/berth-scheduler/berth/pkg/internal/kube/workload"
	"github.com/berth-scheduler/berth/pkg/internal/upstream"
)

// retryInterval is how often a Pending pod is retried while a platform is closed to it for a time. No event tells when that is over.
const retryInterval = 15 * time.Second

func (p *plugin) PreEnqueue(_ context.Context, pod *v1.Pod) *fwk.Status {
	_, ok := p.checks.Tracker.Refresh(pod)
	if !p.checks.ForgetUnlessPending(pod) && !ok {
		return fwk.NewStatus(fwk.UnschedulableAndUnresolvable, reasonWaiting)
	}
	return nil
}

// EventsToRegister also sets up all else that only a scheduling queue needs: the simulator never calls it.
func (p *plugin) EventsToRegister(ctx context.Context) ([]fwk.ClusterEventWithHint, error) {
	waker := upstream.Waker{Logger: klog.FromContext(ctx), Handle: p.handle}
	p.checks.Tracker = image.NewTracker(ctx, p.checks.Checker, waker.Pod)
	p.checks.Evidence.OnLearnt(func(key evidence.Key) {
		waker.Matching(func(pod *v1.Pod) bool { return pod.Namespace == key.Namespace && workload.Uses(pod, key.Image) })
	})
	go wait.UntilWithContext(ctx, func(context.Context) {
		waker.Matching(func(pod *v1.Pod) bool {
			return p.checks.Tracker.Last(pod.UID).Informed(p.checks.Evidence, pod).Mendable()
		})
	}, retryInterval)
	err := errors.Join(
		watch.Changes(p.handle.SharedInformerFactory().Core().V1().Pods().Informer(), p.forgetUnlessPending),
		waker.OnNodeUpdate(runtimeChanged, func(*v1.Pod) bool { return true }),
		watch.Changes(p.handle.SharedInformerFactory().Core().V1().Nodes().Informer(), func(before, after *v1.Node) {
			if before != nil && after != nil && !image.SameListing(before.Status.Images, after.Status.Images) {
				waker.AfterNodeUpdate(func(pod *v1.Pod) bool { return p.checks.Tracker.Last(pod.UID).HeldDifferently(before, after) })
			}
		}),
	)
	return []fwk.ClusterEventWithHint{
		{
			Event:          fwk.ClusterEvent{Resource: fwk.Node, ActionType: fwk.Add | fwk.UpdateNodeLabel | fwk.UpdateNodeAnnotation},
			QueueingHintFn: upstream.Hint(isSchedulableAfterNodeChange),
		},
		{
			Event:          fwk.ClusterEvent{Resource: fwk.TargetPod, ActionType: fwk.Update},
			QueueingHintFn: upstream.Hint(isSchedulableAfterPodChange),
		},
	}, err
}

func (p *plugin) forgetUnlessPending(before, after *v1.Pod) {
	if before != nil && before.Spec.NodeName == "" && (after == nil || after.UID != before.UID || after.Spec.NodeName != "") {
		p.checks.Tracker.Forget(before.UID)
	}
}

func runtimeChanged(before, after *v1.Node) bool {
	return before.Status.NodeInfo.ContainerRuntimeVersion != after.Status.NodeInfo.ContainerRuntimeVersion
}

func isSchedulableAfterNodeChange(_ *v1.Pod, before, after *v1.Node) bool {
	return before == nil || platform.NodeOf(before) != platform.NodeOf(after)
}

func isSchedulableAfterPodChange(_, before, after *v1.Pod) bool {
	return image.CacheKey(before) != image.CacheKey(after)
}
