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
	"k8s.io/utils/ptr"

	"github.com/berth-scheduler/berth/pkg/apis"
	"github.com/berth-scheduler/berth/pkg/internal/kube/workload"
	"github.com/berth-scheduler/berth/pkg/internal/move"
	"github.com/berth-scheduler/berth/pkg/internal/spread"
)

// actor makes the requests that one group's actions stand for.
type actor struct {
	client kubernetes.Interface
	// workload is needed only to start a move. set may be nil.
	workload spread.Workload
	set      *appsv1.ReplicaSet
}

func (a actor) do(ctx context.Context, action move.Action) error {
	pod := action.Pod
	switch action.Verb {
	case move.Detach:
		// A budget counts a detached pod and its replacement, so a closed one would let the real eviction through.
		if err := a.evict(ctx, pod, metav1.DryRunAll); err != nil {
			return err
		}
		return a.patch(ctx, pod, a.detach(pod, action.Move))
	case move.Restore:
		return a.patch(ctx, pod, a.restore(pod, action.Move))
	case move.Renumber: // The version makes it fail if someone has set a deletion cost meanwhile.
		return a.patch(ctx, pod, metadataPatch{ResourceVersion: pod.ResourceVersion, Annotations: nullIfEmpty(action.Annotations)})
	case move.Demote:
		return unlessMoot(a.patch(ctx, pod, metadataPatch{Annotations: nullIfEmpty(action.Annotations)}))
	case move.Discard:
		return unlessMoot(a.evict(ctx, pod))
	case move.EvictFirst, move.Finish, move.Remove:
	}
	return a.evict(ctx, pod)
}

// unlessMoot lets a victim return though its replacement is gone or cannot be touched. The ReplicaSet then chooses.
func unlessMoot(err error) error {
	if err != nil && mayHaveWorked(err) {
		return err
	}
	return nil
}

// detach takes a pod out of its ReplicaSet. The Deployment becomes an owner, so that deleting it deletes the pod.
func (a actor) detach(pod *v1.Pod, m spread.Move) metadataPatch {
	record, _ := json.Marshal(m)
	owners := slices.DeleteFunc(slices.Clone(pod.OwnerReferences), func(ref metav1.OwnerReference) bool {
		return ref.UID == a.set.UID || ref.UID == metav1.GetControllerOfNoCopy(a.set).UID
	})
	deployment := metav1.GetControllerOf(a.set)
	deployment.Controller, deployment.BlockOwnerDeletion = nil, nil
	return metadataPatch{
		ResourceVersion: pod.ResourceVersion, OwnerReferences: ptr.To(append(owners, *deployment)),
		Labels:      nullIfEmpty(map[string]string{appsv1.DefaultDeploymentUniqueLabelKey: "", apis.LabelMoving: m.Hash}),
		Annotations: nullIfEmpty(map[string]string{apis.AnnotationMove: string(record)}),
	}
}

// restore undoes detach. It does not leave the adoption to the ReplicaSet, before which the pod would have no owner.
func (a actor) restore(pod *v1.Pod, m spread.Move) metadataPatch {
	owners := slices.DeleteFunc(slices.Clone(pod.OwnerReferences), func(ref metav1.OwnerReference) bool {
		return ref.Kind == workload.Deployment && !ptr.Deref(ref.Controller, false)
	})
	if a.set != nil && metav1.GetControllerOfNoCopy(pod) == nil {
		// To block the owner's deletion, as the ReplicaSet's own reference does, would take a right to its finalizers.
		owners = append(owners, metav1.OwnerReference{APIVersion: "apps/v1", Kind: workload.ReplicaSet, Name: a.set.Name, UID: a.set.UID, Controller: ptr.To(true)})
	}
	return metadataPatch{
		ResourceVersion: pod.ResourceVersion, OwnerReferences: &owners,
		Labels:      nullIfEmpty(map[string]string{appsv1.DefaultDeploymentUniqueLabelKey: m.Hash, apis.LabelMoving: ""}),
		Annotations: nullIfEmpty(map[string]string{apis.AnnotationMove: ""}),
	}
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
	switch {
	case apierrors.IsTooManyRequests(err):
		return move.ByBudget
	case apierrors.IsConflict(err), apierrors.IsNotFound(err), mayHaveWorked(err):
		return move.Transient
	}
	return move.Denied // An admission webhook objects, or two budgets cover the pod.
}

// mayHaveWorked reports whether a request failed with no word from the API server on what became of it.
func mayHaveWorked(err error) bool {
	var answer apierrors.APIStatus
	return !errors.As(err, &answer) || apierrors.IsTimeout(err) || apierrors.IsServerTimeout(err) || apierrors.IsServiceUnavailable(err)
}
