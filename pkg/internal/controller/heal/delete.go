package heal

import (
	"context"
	"slices"
	"strconv"
	"sync"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/flowcontrol"
	"k8s.io/utils/clock"
	"k8s.io/utils/ptr"

	"github.com/berth-scheduler/berth/pkg/apis/v1alpha1"
	"github.com/berth-scheduler/berth/pkg/internal/image/evidence"
	"github.com/berth-scheduler/berth/pkg/internal/kube/lru"
)

// The limits on deletions a second, and in a burst.
const (
	namespaceRate, namespaceBurst = 1, 10
	clusterRate, clusterBurst     = 10, 50
)

// A pod that is made within loopWindow of its peer's deletion cannot have been sent to that platform by Berth,
// since it stays closed for longer. clockSkew spares those that were there first.
const (
	loopWindow = 5 * time.Minute
	clockSkew  = 5 * time.Second
)

// deletions limits them, and remembers the last ones.
type deletions struct {
	clock   clock.PassiveClock
	cluster flowcontrol.PassiveRateLimiter
	first   *lru.Cache[template, time.Time]

	// mu is held from the reading of a pod's controller to the pod's deletion.
	mu sync.Mutex
	// failures holds, for each Job, how many it will count once it has seen the deletions.
	failures   *lru.Cache[types.UID, int32]
	namespaces *lru.Cache[string, flowcontrol.PassiveRateLimiter]
}

func newDeletions(clock clock.PassiveClock) *deletions {
	return &deletions{
		clock: clock, cluster: flowcontrol.NewTokenBucketPassiveRateLimiterWithClock(clusterRate, clusterBurst, clock),
		first: lru.New[template, time.Time](remembered), failures: lru.New[types.UID, int32](remembered), namespaces: lru.New[string, flowcontrol.PassiveRateLimiter](remembered),
	}
}

// allow takes a token for a deletion, if there is one.
func (d *deletions) allow(namespace string) bool {
	limiter := flowcontrol.NewTokenBucketPassiveRateLimiterWithClock(namespaceRate, namespaceBurst, d.clock)
	if earlier, ok, _ := d.namespaces.PeekOrAdd(namespace, limiter); ok {
		limiter = earlier
	}
	return limiter.TryAccept() && d.cluster.TryAccept()
}

// cameBack reports whether a pod was made after a peer had been deleted from its platform, which was then still closed.
func (d *deletions) cameBack(t template, pod *v1.Pod) bool {
	first, ok := d.first.Get(t)
	after := pod.CreationTimestamp.Sub(first)
	return ok && after > clockSkew && after < loopWindow
}

// reopen forgets the deletions from the platforms that are open to an image again. The record may be nil.
func (d *deletions) reopen(key evidence.Key, record *v1alpha1.ImageEvidence) {
	for _, t := range d.first.Keys() {
		if t.image == key && (record == nil || !slices.ContainsFunc(record.Failures, func(f v1alpha1.ImageFailure) bool { return f.Platform == t.platform })) {
			d.first.Remove(t)
		}
	}
}

func (d *deletions) note(t template) {
	if first, ok := d.first.Get(t); !ok || d.clock.Since(first) >= loopWindow {
		d.first.Add(t, d.clock.Now())
	}
}

// The controllers that are known to make a pod again.
const (
	replicaSet            = "apps/v1 ReplicaSet"
	statefulSet           = "apps/v1 StatefulSet"
	replicationController = "v1 ReplicationController"
	job                   = "batch/v1 Job"
)

var remaking = []string{replicaSet, statefulSet, replicationController, job}

// delete deletes a pod, unless its controller, as the API server has it now, speaks against that.
func (c *Controller) delete(ctx context.Context, pod *v1.Pod, t template) (stay, error) {
	d, ref := c.deletions, metav1.GetControllerOfNoCopy(pod)
	d.mu.Lock()
	defer d.mu.Unlock()
	owner, spec, err := c.controllerOf(ctx, pod.Namespace, ref)
	switch {
	case err != nil && !apierrors.IsNotFound(err):
		return "", err
	case err != nil || owner.GetUID() != ref.UID || owner.GetDeletionTimestamp() != nil:
		return ownerGone, nil
	case spec.NodeName != "":
		return pinned, nil
	}
	failures, _ := d.failures.Get(ref.UID)
	if job, ok := owner.(*batchv1.Job); ok {
		failures = max(failures, job.Status.Failed+int32(len(ptr.Deref(job.Status.UncountedTerminatedPods, batchv1.UncountedTerminatedPods{}).Failed)))
		if why := staysForJob(job, pod, failures); why != "" {
			return why, nil
		}
	}
	// With the version, a pod that has started meanwhile is not deleted, and none is counted twice.
	same := &metav1.Preconditions{UID: &pod.UID, ResourceVersion: &pod.ResourceVersion}
	if err := c.Client.CoreV1().Pods(pod.Namespace).Delete(ctx, pod.Name, metav1.DeleteOptions{Preconditions: same}); err != nil {
		return "", err
	}
	d.failures.Add(ref.UID, failures+1)
	d.note(t)
	return "", nil
}

func (c *Controller) controllerOf(ctx context.Context, namespace string, ref *metav1.OwnerReference) (metav1.Object, v1.PodSpec, error) {
	get := metav1.GetOptions{}
	switch ref.APIVersion + " " + ref.Kind {
	case replicaSet:
		o, err := c.Client.AppsV1().ReplicaSets(namespace).Get(ctx, ref.Name, get)
		return o, o.Spec.Template.Spec, err
	case statefulSet:
		o, err := c.Client.AppsV1().StatefulSets(namespace).Get(ctx, ref.Name, get)
		return o, o.Spec.Template.Spec, err
	case replicationController:
		o, err := c.Client.CoreV1().ReplicationControllers(namespace).Get(ctx, ref.Name, get)
		return o, ptr.Deref(o.Spec.Template, v1.PodTemplateSpec{}).Spec, err
	}
	o, err := c.Client.BatchV1().Jobs(namespace).Get(ctx, ref.Name, get)
	return o, o.Spec.Template.Spec, err
}

// staysForJob takes the failures that a Job has had. It counts a pod that is deleted as one more.
func staysForJob(job *batchv1.Job, pod *v1.Pod, failures int32) stay {
	const defaultBackoffLimit = 6
	ofIndex, _ := strconv.Atoi(pod.Annotations[batchv1.JobIndexFailureCountAnnotation])
	// A container that is deleted before it starts is given this code.
	codes := []int32{137}
	for _, status := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		if ended := status.LastTerminationState.Terminated; ended != nil {
			codes = append(codes, ended.ExitCode)
		}
	}
	ends := func(rule batchv1.PodFailurePolicyRule) bool {
		on := rule.OnExitCodes
		return (rule.Action == batchv1.PodFailurePolicyActionFailJob || rule.Action == batchv1.PodFailurePolicyActionFailIndex) &&
			(on == nil || slices.ContainsFunc(codes, func(code int32) bool {
				return slices.Contains(on.Values, code) == (on.Operator == batchv1.PodFailurePolicyOnExitCodesOpIn)
			}))
	}
	switch perIndex := job.Spec.BackoffLimitPerIndex; {
	case failures >= ptr.Deref(job.Spec.BackoffLimit, defaultBackoffLimit), perIndex != nil && ofIndex >= int(*perIndex):
		return noRetryLeft
	case job.Spec.PodFailurePolicy != nil && slices.ContainsFunc(job.Spec.PodFailurePolicy.Rules, ends):
		return failurePolicy
	}
	return ""
}
