package weightedspread

import (
	"context"
	"maps"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/berth-scheduler/berth/pkg/internal/image/platform"
	"github.com/berth-scheduler/berth/pkg/internal/kube/watch"
	"github.com/berth-scheduler/berth/pkg/internal/spread"
	"github.com/berth-scheduler/berth/pkg/internal/spread/home"
	"github.com/berth-scheduler/berth/pkg/internal/upstream"
)

// A pod can reach its informer before its owner reaches another. It waits this long, looking this often.
const (
	ownerTimeout  = 3 * time.Second
	ownerInterval = 20 * time.Millisecond
)

func (p *plugin) PreEnqueue(ctx context.Context, pod *v1.Pod) *fwk.Status {
	if p.profile.Resolver.Cached(pod) {
		return nil
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	waiting, seen := p.waiting[pod.UID]
	if seen && !waiting {
		return nil
	}
	if !seen {
		p.waiting[pod.UID] = true
		go p.awaitOwner(ctx, pod)
	}
	return fwk.NewStatus(fwk.UnschedulableAndUnresolvable, "waiting for the pod's owner to be cached")
}

func (p *plugin) awaitOwner(ctx context.Context, pod *v1.Pod) {
	// Running out of timeout is no error: the owner may be gone for good.
	_ = wait.PollUntilContextTimeout(ctx, ownerInterval, ownerTimeout, false, func(context.Context) (bool, error) {
		return p.profile.Resolver.Cached(pod), nil
	})
	p.mu.Lock()
	p.waiting[pod.UID] = false
	if !upstream.IsPending(p.handle.SharedInformerFactory().Core().V1().Pods().Lister(), pod) {
		delete(p.waiting, pod.UID)
	}
	p.mu.Unlock()
	p.waker.Pod(pod)
}

// EventsToRegister hears of policies from the resolver: a hint on them would use a second informer, which races it.
func (p *plugin) EventsToRegister(ctx context.Context) ([]fwk.ClusterEventWithHint, error) {
	p.waker = upstream.Waker{Logger: klog.FromContext(ctx), Handle: p.handle}
	p.profile.Resolver.OnChange(p.waker.Matching)
	return []fwk.ClusterEventWithHint{
		{
			Event: fwk.ClusterEvent{
				Resource:   fwk.Node,
				ActionType: fwk.Add | fwk.Delete | fwk.UpdateNodeLabel | fwk.UpdateNodeTaint | fwk.UpdateNodeAnnotation | fwk.UpdateNodeAllocatable,
			},
			QueueingHintFn: upstream.Hint(isSchedulableAfterNodeChange),
		},
		{
			Event:          fwk.ClusterEvent{Resource: fwk.AssignedPod, ActionType: fwk.Add | fwk.Update | fwk.Delete},
			QueueingHintFn: upstream.Hint(p.isSchedulableAfterPeerChange),
		},
		{
			Event:          fwk.ClusterEvent{Resource: fwk.TargetPod, ActionType: fwk.Update},
			QueueingHintFn: upstream.Hint(isSchedulableAfterPodChange),
		},
	}, watch.Changes(p.handle.SharedInformerFactory().Core().V1().Pods().Informer(), p.forgetDeleted)
}

func (p *plugin) forgetDeleted(before, after *v1.Pod) {
	if before != nil && (after == nil || after.UID != before.UID) {
		if before.Spec.NodeName == "" && home.Of(before).Key != "" { // The scheduler raises no event for a pod that had no node.
			p.waker.Matching(func(pod *v1.Pod) bool { return mayHaveYieldedTo(pod, before) })
		}
		p.mu.Lock()
		defer p.mu.Unlock()
		delete(p.reserved, before.UID)
		delete(p.waiting, before.UID)
		p.timeout.forget(before.UID)
	}
}

// isSchedulableAfterNodeChange also says yes to losses: without a discovered domain the others' shares grow.
func isSchedulableAfterNodeChange(_ *v1.Pod, before, after *v1.Node) bool {
	return before == nil || after == nil || !maps.Equal(before.Labels, after.Labels) ||
		before.Spec.Unschedulable != after.Spec.Unschedulable || !equality.Semantic.DeepEqual(before.Spec.Taints, after.Spec.Taints) ||
		platform.NodeOf(before) != platform.NodeOf(after) || !equality.Semantic.DeepEqual(before.Status.Allocatable, after.Status.Allocatable)
}

// isSchedulableAfterPeerChange looks for a pod that left the group, and with it a slot, or that no longer waits for its home.
func (p *plugin) isSchedulableAfterPeerChange(pod, before, after *v1.Pod) bool {
	if before == nil {
		return mayHaveYieldedTo(pod, after)
	}
	if before.Namespace != pod.Namespace || (after != nil && spread.IsCounted(after) && maps.Equal(before.Labels, after.Labels)) {
		return false
	}
	// A pod that is deleted or has finished may be seen only in that state.
	live := *before
	live.DeletionTimestamp, live.Status.Phase = nil, v1.PodRunning
	own, _ := p.profile.Resolver.KeyOf(pod)
	other, ok := p.profile.Resolver.KeyOf(&live)
	return ok && own == other
}

func isSchedulableAfterPodChange(_, before, after *v1.Pod) bool {
	return !maps.Equal(before.Labels, after.Labels) || !maps.Equal(before.Annotations, after.Annotations) ||
		len(before.Spec.Tolerations) != len(after.Spec.Tolerations)
}
