package rebalance

import (
	"context"
	"encoding/json"
	"errors"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/klog/v2"
	"k8s.io/utils/ptr"

	"github.com/berth-scheduler/berth/pkg/apis"
	"github.com/berth-scheduler/berth/pkg/internal/controller/history"
	"github.com/berth-scheduler/berth/pkg/internal/kube/workload"
	"github.com/berth-scheduler/berth/pkg/internal/move"
	"github.com/berth-scheduler/berth/pkg/internal/spread"
)

// actor makes the requests that actions stand for.
type actor struct {
	client  kubernetes.Interface
	history *history.Store
	// adopts is needed only to start a move.
	adopts func(*v1.Pod) bool
}

func (a actor) do(ctx context.Context, action move.Action) error {
	pod := action.Pod
	switch action.Verb {
	case move.Detach, move.EvictFirst:
		return a.start(ctx, action)
	case move.Restore:
		return a.patch(ctx, pod, restore(pod, action.Move.Owner.Set))
	case move.Renumber: // The version makes it fail if someone has set a deletion cost meanwhile.
		return a.patch(ctx, pod, metadataPatch{ResourceVersion: pod.ResourceVersion, Annotations: nullIfEmpty(action.Annotations)})
	case move.Demote:
		return unlessMoot(a.patch(ctx, pod, metadataPatch{Annotations: nullIfEmpty(action.Annotations)}))
	case move.Discard:
		return unlessMoot(a.evict(ctx, pod))
	case move.Close:
		if err := a.history.Close(ctx, action.Move.PodMove); err != nil {
			klog.FromContext(ctx).Error(err, "Cannot store what came of a move yet", "pod", action.Move.Spec.Pod.Name)
		}
		return nil
	case move.Finish, move.Remove:
	}
	return a.evict(ctx, pod)
}

// notStarted is a failure before a move has touched its pod.
type notStarted struct {
	refusal move.Refusal
	cause   error
}

func (e notStarted) Error() string { return e.cause.Error() }

// start asks whether the pod may be evicted at all and its replacement would come to Berth, stores the move, and only then touches the pod.
func (a actor) start(ctx context.Context, action move.Action) error {
	pod, surges := action.Pod, action.Verb == move.Detach
	// A surge may open a budget that is closed now.
	if err := a.evict(ctx, pod, metav1.DryRunAll); err != nil && (!surges || refusalOf(err) != move.ByBudget) {
		return err
	}
	if a.adopts(action.Move.Owner.FromTemplate()) {
		if answers, err := a.history.HandsOver(ctx, action.Move.PodMove); err != nil && !mayHaveWorked(err) {
			return notStarted{move.OfRecord, err}
		} else if !answers {
			return notStarted{move.ByWebhook, errors.New("the webhook does not answer")}
		}
	}
	stored, err := a.history.Start(ctx, action.Move.PodMove)
	if err != nil {
		return notStarted{move.OfRecord, err}
	}
	if surges {
		err = a.patch(ctx, pod, detach(pod, action.Move.Owner.Set))
	} else {
		err = a.evict(ctx, pod)
	}
	if err != nil && !mayHaveWorked(err) {
		_ = a.history.Delete(ctx, stored) // If it stays, the next decision closes it.
	}
	return err
}

// unlessMoot lets an old pod return though its replacement is gone or cannot be touched. The ReplicaSet then chooses.
func unlessMoot(err error) error {
	if err != nil && mayHaveWorked(err) {
		return err
	}
	return nil
}

// detach makes a pod's Deployment its controller, in place of its ReplicaSet. To block an owner's deletion, as the
// ReplicaSet's own reference does, would take a right to its finalizers.
func detach(pod *v1.Pod, set *appsv1.ReplicaSet) metadataPatch {
	deployment := metav1.GetControllerOf(set)
	deployment.BlockOwnerDeletion = nil
	owners := slices.DeleteFunc(slices.Clone(pod.OwnerReferences), func(ref metav1.OwnerReference) bool { return ref.UID == set.UID || ref.UID == deployment.UID })
	return metadataPatch{
		ResourceVersion: pod.ResourceVersion, OwnerReferences: ptr.To(append(owners, *deployment)),
		Annotations: nullIfEmpty(map[string]string{apis.AnnotationDetachedFrom: set.Name + "/" + string(set.UID)}),
	}
}

// restore undoes detach. It does not leave the adoption to the ReplicaSet, before which the pod would have no owner. The set may be nil.
func restore(pod *v1.Pod, set *appsv1.ReplicaSet) metadataPatch {
	patch := metadataPatch{ResourceVersion: pod.ResourceVersion, Annotations: nullIfEmpty(map[string]string{apis.AnnotationDetachedFrom: "", apis.AnnotationMove: ""})}
	if stored, ok := spread.AnnotatedMoveOf(pod); ok {
		patch.Labels = nullIfEmpty(map[string]string{appsv1.DefaultDeploymentUniqueLabelKey: stored.Hash, apis.LabelMoving: ""})
	}
	if set == nil {
		return patch
	}
	owners := slices.DeleteFunc(slices.Clone(pod.OwnerReferences), func(ref metav1.OwnerReference) bool { return ref.Kind == workload.Deployment })
	if spread.IsDetached(pod) {
		owners = append(owners, metav1.OwnerReference{APIVersion: "apps/v1", Kind: workload.ReplicaSet, Name: set.Name, UID: set.UID, Controller: ptr.To(true)})
	}
	patch.OwnerReferences = &owners
	return patch
}

// metadataPatch is the metadata of a JSON merge patch.
type metadataPatch struct {
	UID             types.UID                `json:"uid,omitempty"`
	ResourceVersion string                   `json:"resourceVersion,omitempty"`
	Labels          map[string]*string       `json:"labels,omitempty"`
	Annotations     map[string]*string       `json:"annotations,omitempty"`
	OwnerReferences *[]metav1.OwnerReference `json:"ownerReferences,omitempty"`
}

func (p metadataPatch) bytes() []byte {
	data, _ := json.Marshal(struct {
		Metadata metadataPatch `json:"metadata"`
	}{p})
	return data
}

func nullIfEmpty(changes map[string]string) map[string]*string {
	patch := make(map[string]*string, len(changes))
	for key, value := range changes {
		patch[key] = nil
		if value != "" {
			patch[key] = &value
		}
	}
	return patch
}

func (a actor) patch(ctx context.Context, pod *v1.Pod, patch metadataPatch) error {
	patch.UID = pod.UID
	_, err := a.client.CoreV1().Pods(pod.Namespace).Patch(ctx, pod.Name, types.MergePatchType, patch.bytes(), metav1.PatchOptions{})
	return err
}

func (a actor) evict(ctx context.Context, pod *v1.Pod, dryRun ...string) error {
	eviction := &policyv1.Eviction{
		ObjectMeta:    metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name},
		DeleteOptions: &metav1.DeleteOptions{Preconditions: metav1.NewUIDPreconditions(string(pod.UID)), DryRun: dryRun},
	}
	// The typed client would sit out a refusal's Retry-After.
	return a.client.CoreV1().RESTClient().Post().Namespace(pod.Namespace).Resource("pods").Name(pod.Name).SubResource("eviction").
		VersionedParams(&metav1.CreateOptions{DryRun: dryRun}, scheme.ParameterCodec).MaxRetries(0).Body(eviction).Do(ctx).Error()
}

func refusalOf(err error) move.Refusal {
	switch early, ok := errors.AsType[notStarted](err); {
	case ok:
		return early.refusal
	case apierrors.HasStatusCause(err, policyv1.DisruptionBudgetCause):
		return move.ByBudget
	case apierrors.IsTooManyRequests(err):
		return move.ByThrottling
	case apierrors.IsConflict(err), apierrors.IsNotFound(err), mayHaveWorked(err):
		return move.Transient
	}
	return move.Denied // An admission webhook objects, or two budgets cover the pod.
}

// mayHaveWorked reports whether a request failed with no word from the API server on what became of it.
func mayHaveWorked(err error) bool {
	var answer apierrors.APIStatus
	if errors.As(err, new(notStarted)) {
		return false
	}
	return !errors.As(err, &answer) || apierrors.IsTimeout(err) || apierrors.IsServerTimeout(err) || apierrors.IsServiceUnavailable(err)
}
