package heal

import (
	"context"
	"fmt"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/klog/v2"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"

	"github.com/berth-scheduler/berth/pkg/apis/v1alpha1"
	"github.com/berth-scheduler/berth/pkg/internal/controller/history"
	"github.com/berth-scheduler/berth/pkg/internal/image"
	"github.com/berth-scheduler/berth/pkg/internal/image/evidence"
	"github.com/berth-scheduler/berth/pkg/internal/image/platform"
	"github.com/berth-scheduler/berth/pkg/internal/kube/metrics"
	"github.com/berth-scheduler/berth/pkg/internal/kube/workload"
	"github.com/berth-scheduler/berth/pkg/internal/spread"
	"github.com/berth-scheduler/berth/pkg/internal/spread/home"
)

// lookUpTimeout is how long a registry may hold a pod's healing up.
const lookUpTimeout = 2 * time.Second

// stay is why a pod is not deleted. It is empty if nothing speaks against that.
type stay string

const (
	noController   stay = "no controller would make it again"
	otherKind      stay = "only the pods of ReplicaSets, StatefulSets, ReplicationControllers and Jobs are deleted"
	ownerGone      stay = "its controller is gone, or is being deleted"
	pinned         stay = "its template sets nodeName"
	cameBack       stay = "it replaces a pod that was deleted from that platform, so something else than Berth puts it there"
	hasData        stay = "it has run before, and may have data in an emptyDir or ephemeral volume"
	noPlatformLeft stay = "no other platform is left that it may use"
	paused         stay = "Berth is paused; berth resume lets it be deleted"
	noRetryLeft    stay = "to delete it would take its Job past backoffLimit"
	failurePolicy  stay = "its Job's podFailurePolicy might take a deletion for a failure"
)

// replace deletes a pod whose platform is closed to it, or says why not.
func (c *Controller) replace(ctx context.Context, pod *v1.Pod) (err error) {
	checks, node := c.Profiles[pod.Spec.SchedulerName], c.nodeOf(pod)
	if checks == nil || node == nil {
		return nil
	}
	images, failed, found := c.failureOf(ctx, checks, pod, node)
	if !found || workload.Finished(pod) {
		return nil
	}
	what := fmt.Sprintf("Image %.200q %s", failed.Image, failed.Finding)
	t := c.templateOf(pod)
	t.image = evidence.Key{Namespace: pod.Namespace, Image: failed.Image}
	why := c.staysByCache(klog.FromContext(ctx), checks, pod, t, images)
	if why == "" {
		if !c.deletions.allow(pod.Namespace) {
			return nil
		}
		if why, err = c.delete(ctx, pod, t); err != nil {
			return err
		}
	}
	if why != "" {
		c.say(pod, "WrongPlatform", fmt.Sprintf("%s. The pod stays: %s", what, why))
		return nil
	}
	metrics.HealedPods.WithLabelValues(string(failed.Finding.Reason)).Inc()
	klog.FromContext(ctx).Info("Deleted a pod that its node cannot run", "image", failed.Image, "platform", failed.Finding.Platform, "reason", failed.Finding.Reason)
	ref := metav1.GetControllerOfNoCopy(pod)
	owner := &v1.ObjectReference{APIVersion: ref.APIVersion, Kind: ref.Kind, Namespace: pod.Namespace, Name: ref.Name, UID: ref.UID}
	c.Events.Eventf(owner, pod, v1.EventTypeWarning, "WrongPlatformDeleted", "Healing", "%.1000s", fmt.Sprintf("%s. Deleted pod %s, so that the next goes elsewhere", what, pod.Name))
	c.record(ctx, pod, failed.Finding.Platform, what)
	return nil
}

// record adds a deletion to the history. No pod is left failing for want of that.
func (c *Controller) record(ctx context.Context, pod *v1.Pod, platform, why string) {
	ref, now := metav1.GetControllerOfNoCopy(pod), metav1.NewMicroTime(c.Clock.Now())
	kind, name := workload.OwnerOf(pod, ref)
	_, err := c.Moves(pod.Namespace).Create(ctx, history.Named(&v1alpha1.PodMove{
		Spec: v1alpha1.PodMoveSpec{
			Pod: v1alpha1.Reference{Kind: workload.Pod, Name: pod.Name, UID: pod.UID}, Controller: v1alpha1.Reference{Kind: ref.Kind, Name: ref.Name, UID: ref.UID},
			Workload: kind + "/" + name, Cause: v1alpha1.MoveForWrongPlatform, Method: v1alpha1.MoveByDeletion, From: platform, FromNode: pod.Spec.NodeName,
		},
		Status: v1alpha1.PodMoveStatus{Phase: v1alpha1.MoveSucceeded, Message: why, StartTime: now, CompletionTime: now},
	}), metav1.CreateOptions{})
	if err != nil {
		klog.FromContext(ctx).Error(err, "Cannot store the PodMove of a deleted pod")
	}
}

// failureOf returns a pod's images, and the one that fails in it and to which its node's platform is closed.
func (c *Controller) failureOf(ctx context.Context, checks *image.Checks, pod *v1.Pod, node *v1.Node) (image.Images, image.FailedThere, bool) {
	own := evidence.PlatformOf(node)
	for r := range evidence.Reports(pod, c.Clock.Now()) {
		if !explains(c.Ledger.Of(pod, r.Image, "").On(own), r) {
			continue
		}
		ctx, cancel := context.WithTimeout(ctx, lookUpTimeout)
		images := checks.Check(ctx, pod)
		cancel()
		for i := range images {
			if images[i].Name != r.Image {
				continue
			}
			if images[i].Digest != "" {
				c.Ledger.Tie(evidence.Key{Namespace: pod.Namespace, Image: r.Image}, own, images[i].Digest)
				images = images.Informed(c.Ledger, pod)
			}
			if finding := images[i].Evidence.On(own); finding.Standing == evidence.Closed {
				return images, image.FailedThere{Image: r.Image, Finding: finding}, true
			}
		}
	}
	return nil, image.FailedThere{}, false
}

// explains reports whether a finding is why a container fails. One that has started from its node's own copy may fail for any cause.
func explains(finding evidence.Finding, r evidence.Report) bool {
	started := r.Status.State.Terminated != nil || r.Status.LastTerminationState.Terminated != nil
	return finding.Standing == evidence.Closed && (r.Sign == evidence.NoManifest || r.Sign == evidence.BadFormat ||
		(r.Sign == evidence.QuickExit && finding.Reason != v1alpha1.NoMatchingManifest) || (r.Sign == evidence.OtherFailure && !started))
}

// staysByCache returns what the informers can tell against deleting a pod.
func (c *Controller) staysByCache(logger klog.Logger, checks *image.Checks, pod *v1.Pod, t template, images image.Images) stay {
	ref := metav1.GetControllerOfNoCopy(pod)
	switch {
	case ref == nil:
		return noController
	case !slices.Contains(remaking, ref.APIVersion+" "+ref.Kind):
		return otherKind
	case mayHoldData(pod):
		return hasData
	case c.deletions.cameBack(t, pod):
		return cameBack
	}
	// A platform that has ever failed does not count, or a pod that runs nowhere would go round as the failures expire.
	usable := checks.Usable(logger, home.Stripped(pod), images)
	nodes, _ := c.Informers.Core().V1().Nodes().Lister().List(labels.Everything()) // Listers do not fail.
	if c.Autoscaled(pod) {
		nodes = append(nodes, onOffer(c.nodeOf(pod))...)
	}
	if !slices.ContainsFunc(nodes, func(node *v1.Node) bool { return usable(node) && !images.Doubt(platform.NodeOf(node)).Failed }) {
		return noPlatformLeft
	}
	if spread.PausedIn(c.Informers, c.Namespace) {
		return paused
	}
	return ""
}

// onOffer returns nodes like this one, which may be nil, in the architectures that autoscalers sell. The webhook keeps
// the pod's replacement off the platform that failed, so that it is Pending and the autoscaler sees what it needs.
func onOffer(like *v1.Node) []*v1.Node {
	if like == nil {
		return nil
	}
	var nodes []*v1.Node
	for _, arch := range []string{"amd64", "arm64"} {
		node := like.DeepCopy()
		node.Name, node.Status.Images = "", nil
		node.Labels = labels.Merge(node.Labels, labels.Set{v1.LabelArchStable: arch})
		nodes = append(nodes, node)
	}
	return nodes
}

// mayHoldData reports whether a pod has a volume that goes with it, and was ready before it failed, as when its tag is overwritten.
// One that never was has been unready since it started. One that has just started can have been ready only for a moment.
func mayHoldData(pod *v1.Pod) bool {
	const justStarted = 2 * time.Minute
	ready := podutil.GetPodReadyCondition(pod.Status)
	return ready != nil && pod.Status.StartTime != nil && ready.LastTransitionTime.Sub(pod.Status.StartTime.Time) > justStarted &&
		slices.ContainsFunc(pod.Spec.Volumes, func(v v1.Volume) bool { return v.EmptyDir != nil || v.Ephemeral != nil })
}
