package heal

import (
	"context"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/klog/v2"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"

	"github.com/berth-scheduler/berth/pkg/apis"
	"github.com/berth-scheduler/berth/pkg/internal/kube/workload"
	"github.com/berth-scheduler/berth/pkg/internal/spread"
	"github.com/berth-scheduler/berth/pkg/internal/spread/home"
)

// The webhook writes a pod's platforms into its terms, which cannot be widened later. But a tag may be pushed again, a
// failure expire, or a node gain a platform. A Pending pod that only those terms keep from running is made again.

// remakeInterval is the least time between two rounds of that for one controller, should the webhook see it otherwise.
const remakeInterval = time.Hour

// mayBeOutdated reports whether a pod is Pending under the webhook's terms, and costs nothing to delete.
func (c *Controller) mayBeOutdated(pod *v1.Pod) bool {
	if pod.Spec.NodeName != "" || pod.DeletionTimestamp != nil || pod.Annotations[apis.AnnotationConstrained] == "" || !c.serves(pod) || !spread.IsRemade(pod) {
		return false
	}
	_, scheduled := podutil.GetPodCondition(&pod.Status, v1.PodScheduled)
	return scheduled != nil && scheduled.Reason == v1.PodReasonUnschedulable
}

// remake deletes such a pod if no node would do for it, and one would for its template.
func (c *Controller) remake(ctx context.Context, pod *v1.Pod) error {
	ref, checks := metav1.GetControllerOfNoCopy(pod), c.Profiles[pod.Spec.SchedulerName]
	template := c.cachedTemplate(pod.Namespace, ref)
	round, ok := c.rounds.Get(ref.UID)
	if !ok || c.Clock.Since(round) >= remakeInterval {
		round = c.Clock.Now().Truncate(time.Second) // As pods' times are.
	}
	if template == nil || !pod.CreationTimestamp.Time.Before(round) || spread.PausedIn(c.Informers, c.Namespace) {
		return nil
	}
	lookUp, cancel := context.WithTimeout(ctx, lookUpTimeout)
	defer cancel()
	images, own := checks.Check(lookUp, pod), home.Stripped(pod)
	nodes, _ := c.Informers.Core().V1().Nodes().Lister().List(labels.Everything()) // Listers do not fail.
	runs := func(pod *v1.Pod) bool {
		return slices.ContainsFunc(nodes, checks.Usable(klog.FromContext(ctx), pod, images))
	}
	next := own.DeepCopy()
	workload.SetRequiredTerms(&next.Spec, workload.RequiredTerms(template))
	if lookUp.Err() != nil || runs(own) || !runs(next) || !c.deletions.allow(pod.Namespace) {
		return nil
	}
	c.rounds.Add(ref.UID, round)
	same := &metav1.Preconditions{UID: &pod.UID, ResourceVersion: &pod.ResourceVersion}
	if err := c.Client.CoreV1().Pods(pod.Namespace).Delete(ctx, pod.Name, metav1.DeleteOptions{Preconditions: same}); err != nil {
		return err
	}
	c.Events.Eventf(pod, nil, v1.EventTypeNormal, "PlatformsOutdated", "Deleting", "Deleted the Pending pod, whose node affinity shuts out a node that can now run its images")
	return nil
}

// cachedTemplate returns the spec of a ReplicaSet's or a StatefulSet's pods, or nil.
func (c *Controller) cachedTemplate(namespace string, ref *metav1.OwnerReference) *v1.PodSpec {
	apps := c.Informers.Apps().V1()
	if set, err := apps.ReplicaSets().Lister().ReplicaSets(namespace).Get(ref.Name); err == nil && set.UID == ref.UID {
		return &set.Spec.Template.Spec
	}
	if set, err := apps.StatefulSets().Lister().StatefulSets(namespace).Get(ref.Name); err == nil && set.UID == ref.UID {
		return &set.Spec.Template.Spec
	}
	return nil
}
