package imagetrial

import (
	"fmt"
	"strings"
	"time"

	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"

	"github.com/berth-scheduler/berth/pkg/internal/image"
	"github.com/berth-scheduler/berth/pkg/internal/image/evidence"
	"github.com/berth-scheduler/berth/pkg/internal/image/platform"
	"github.com/berth-scheduler/berth/pkg/internal/kube/reason"
	"github.com/berth-scheduler/berth/pkg/internal/kube/workload"
)

const (
	// holdTimeout is how long pods wait for a trial before they go elsewhere, and trialTimeout how long until another may try.
	holdTimeout  = 2 * time.Minute
	trialTimeout = 10 * time.Minute
	// diagnosisTimeout is how long an exit at once may take to be told from an ordinary crash.
	diagnosisTimeout = 15 * time.Second
	pollInterval     = 100 * time.Millisecond
)

// trialKey is one revision of a workload on one platform.
type trialKey struct {
	controller       types.UID
	images, platform string
}

// keyOf is for a pod that has a controller.
func keyOf(pod *v1.Pod, platform string) trialKey {
	return trialKey{metav1.GetControllerOfNoCopy(pod).UID, strings.Join(workload.Images(pod), " "), platform}
}

func (k trialKey) covers(pod *v1.Pod) bool {
	ref := metav1.GetControllerOfNoCopy(pod)
	return ref != nil && ref.UID == k.controller && keyOf(pod, k.platform) == k
}

// trial is one pod that tries a platform for its workload.
type trial struct {
	trialKey
	pod    *v1.Pod
	since  time.Time
	kind   platform.Node
	images image.Images
	// firstChoice is true if the platform is still the best one when the trial is overdue.
	firstChoice bool

	// decided is closed when the pods that wait may go on, or with a refusal must go round again.
	decided chan struct{}
	refusal string
	// overdue is guarded by the plugin's mutex.
	overdue bool
	// exited is when its pod was first seen to have exited at once.
	exited time.Time
}

// begin starts a trial by a pod, or takes over that of a peer which is on the platform already, as after a restart.
func (p *plugin) begin(key trialKey, pod *v1.Pod, node *v1.Node, images image.Images, firstChoice bool) *trial {
	t := &trial{trialKey: key, pod: pod, since: p.clock.Now(), kind: platform.NodeOf(node), images: images, firstChoice: firstChoice, decided: make(chan struct{})}
	peers, _ := p.handle.SharedInformerFactory().Core().V1().Pods().Lister().Pods(pod.Namespace).List(labels.Everything())
	for _, peer := range peers {
		if !key.covers(peer) || peer.DeletionTimestamp != nil || p.platformOf(peer) != key.platform {
			continue
		}
		since := peer.CreationTimestamp.Time
		if _, scheduled := podutil.GetPodCondition(&peer.Status, v1.PodScheduled); scheduled != nil && !scheduled.LastTransitionTime.IsZero() {
			since = scheduled.LastTransitionTime.Time
		}
		if p.clock.Since(since) < trialTimeout && (t.pod == pod || since.Before(t.since)) {
			t.pod, t.since = peer, since
		}
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.trials[key] = t
	go p.follow(t)
	return t
}

func (p *plugin) platformOf(pod *v1.Pod) string {
	node, _ := p.handle.SharedInformerFactory().Core().V1().Nodes().Lister().Get(pod.Spec.NodeName)
	return evidence.PlatformOf(node)
}

// follow looks at a trial until it has ended.
func (p *plugin) follow(t *trial) {
	for pod := t.pod; ; {
		pod = p.current(pod)
		if pod != nil && pod.Spec.NodeName != "" && p.platformOf(pod) != t.platform {
			pod = nil
		}
		outcome := t.judge(pod, t.images.Informed(p.checks.Evidence, t.pod), p.clock.Now())
		if outcome != undecided {
			p.decide(t, outcome)
		}
		if outcome != undecided && outcome != overdue {
			return
		}
		select {
		case <-p.ctx.Done():
			return
		case <-p.clock.After(pollInterval):
		}
	}
}

// current returns a pod's latest state, or nil if it is gone. The scheduler's informer drops those that have finished.
func (p *plugin) current(last *v1.Pod) *v1.Pod {
	if last == nil || workload.Finished(last) {
		return last
	}
	pod, err := p.handle.SharedInformerFactory().Core().V1().Pods().Lister().Pods(last.Namespace).Get(last.Name)
	if err != nil {
		if pod, err = p.handle.ClientSet().CoreV1().Pods(last.Namespace).Get(p.ctx, last.Name, metav1.GetOptions{}); err == nil {
			p.checks.Evidence.Observe(pod)
		}
	}
	switch {
	case err != nil && !apierrors.IsNotFound(err):
		return last
	case err != nil || pod.UID != last.UID || pod.DeletionTimestamp != nil:
		return nil
	}
	return pod
}

// outcome is where a trial stands.
type outcome int

const (
	undecided outcome = iota
	// passed lets all pods on, and refused none.
	passed
	refused
	// overdue sends pods elsewhere while the trial goes on.
	overdue
	// abandoned leaves the trial to another pod.
	abandoned
)

// judge takes the trial's pod, or nil if that is gone, and the images with all that is known of them.
func (t *trial) judge(pod *v1.Pod, images image.Images, now time.Time) outcome {
	switch {
	case !images.Fit(t.kind):
		return refused
	case images.Doubt(t.kind) == image.Doubt{}:
		return passed
	case pod == nil:
		return abandoned
	}
	started, other := 0, workload.Finished(pod)
	for r := range evidence.Reports(pod, now) {
		switch r.Sign {
		case evidence.Ran, evidence.Lasted:
			started++
		case evidence.OtherFailure:
			other = true
		case evidence.QuickExit, evidence.BadFormat, evidence.NoManifest:
			if t.exited.IsZero() {
				t.exited = now
			}
		case evidence.Silent, evidence.JustReady:
		}
	}
	switch age := now.Sub(t.since); {
	case !t.exited.IsZero() && now.Sub(t.exited) < diagnosisTimeout:
		if workload.Finished(pod) && images.Doubt(t.kind).Suspected {
			return abandoned // The next pod is to try another platform.
		}
	case !t.exited.IsZero(), other, started == len(pod.Spec.InitContainers)+len(pod.Spec.Containers), age >= holdTimeout && t.firstChoice:
		return passed
	case age >= trialTimeout:
		return abandoned
	case age >= holdTimeout:
		return overdue
	}
	return undecided
}

// decide tells the pods that wait, or were refused when the trial became overdue.
func (p *plugin) decide(t *trial, o outcome) {
	p.mu.Lock()
	wasOverdue := t.overdue
	if t.overdue = o == overdue; !t.overdue {
		delete(p.trials, t.trialKey)
	}
	p.mu.Unlock()
	if wasOverdue {
		if o != overdue {
			p.waker().Matching(t.covers)
		}
		return
	}
	t.refusal = map[outcome]string{
		refused:   fmt.Sprintf("node(s) are %s, where pod %s has just failed", t.platform, t.pod.Name),
		overdue:   reason.Message(unheard{t.platform, t.pod.Name}),
		abandoned: fmt.Sprintf("node(s) are %s, which pod %s has left untried", t.platform, t.pod.Name),
	}[o]
	close(t.decided)
}
