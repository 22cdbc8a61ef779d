package imagetrial

import (
	"context"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/berth-scheduler/berth/pkg/internal/image/evidence"
	"github.com/berth-scheduler/berth/pkg/internal/kube/reason"
	"github.com/berth-scheduler/berth/pkg/internal/kube/workload"
	"github.com/berth-scheduler/berth/pkg/internal/upstream"
)

// Permit lets the first pod of a workload on to an untried platform, and holds the others.
func (p *plugin) Permit(ctx context.Context, state fwk.CycleState, pod *v1.Pod, nodeName string) (*fwk.Status, time.Duration) {
	c, err := upstream.Read[*cycle](state, stateKey)
	ref := metav1.GetControllerOfNoCopy(pod)
	// A gang's first pod would wait for the others, and they for it.
	if err != nil || ref == nil || ref.Kind == workload.DaemonSet || pod.Spec.SchedulingGroup != nil {
		return nil, 0
	}
	node, err := p.handle.SnapshotSharedLister().NodeInfos().Get(nodeName)
	if err != nil {
		return fwk.AsStatus(err), 0
	}
	own, name := c.of(node.Node()), evidence.PlatformOf(node.Node())
	// Each pod of a Job that fails counts against its backoffLimit, so even its first choice gets only one.
	if own == 0 || name == "" || (c.isFirstChoice(own) && !isOfJob(pod)) {
		return nil, 0
	}
	key := keyOf(pod, name)
	p.mu.Lock()
	t := p.trials[key]
	p.mu.Unlock()
	if t == nil {
		if !p.hasChoice(klog.FromContext(ctx), pod, name) {
			return nil, 0
		}
		t = p.begin(key, pod, node.Node(), c.images, c.isFirstChoice(own))
	}
	if t.pod.UID == pod.UID {
		return nil, 0
	}
	go p.await(pod, t)
	return fwk.NewStatus(fwk.Wait), 2 * holdTimeout
}

// hasChoice reports whether the pod's selectors and tolerations allow a node of another platform.
func (p *plugin) hasChoice(logger klog.Logger, pod *v1.Pod, name string) bool {
	nodes, _ := p.handle.SnapshotSharedLister().NodeInfos().List()
	usable := p.checks.Usable(logger, pod, nil)
	return slices.ContainsFunc(nodes, func(node fwk.NodeInfo) bool { return usable(node.Node()) && evidence.PlatformOf(node.Node()) != name })
}

// await lets a pod that is held go on, or sends it round again.
func (p *plugin) await(pod *v1.Pod, t *trial) {
	p.handle.EventRecorder().Eventf(pod, t.pod, v1.EventTypeNormal, "AwaitingTrial", "Scheduling",
		"Waiting for pod %s to show that its images run on %s", t.pod.Name, t.platform)
	select {
	case <-p.ctx.Done():
		return
	case <-t.decided:
	}
	var waiting fwk.WaitingPod
	// The framework lists a pod a moment after Permit, and not at all once it is deleted or preempted.
	if wait.PollUntilContextTimeout(p.ctx, 10*time.Millisecond, time.Second, true, func(context.Context) (bool, error) {
		waiting = p.handle.GetWaitingPod(pod.UID)
		return waiting != nil, nil
	}) != nil {
		return
	}
	if t.refusal == "" {
		waiting.Allow(Name)
		return
	}
	waiting.Reject(Name, t.refusal)
	p.waker().Pod(pod)
}

func (p *plugin) waker() upstream.Waker {
	return upstream.Waker{Logger: klog.FromContext(p.ctx), Handle: p.handle}
}

// overdue returns a refusal for each platform on which the pod's workload has a trial that others no longer wait for.
func (p *plugin) overdue(pod *v1.Pod, r *ranking) map[string]*reason.Refusal {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.trials) == 0 || metav1.GetControllerOfNoCopy(pod) == nil {
		return nil
	}
	refusals := map[string]*reason.Refusal{}
	for kind := range r.ranks {
		if t := p.trials[keyOf(pod, evidence.PlatformOfKind(kind))]; t != nil && t.overdue && t.pod.UID != pod.UID {
			refusals[t.platform] = reason.Refuse(unheard{t.platform, t.pod.Name})
		}
	}
	return refusals
}
