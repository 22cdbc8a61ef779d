package autoscale

import (
	"context"
	"errors"
	"fmt"

	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/retry"
	"k8s.io/client-go/util/workqueue"

	"github.com/berth-scheduler/berth/pkg/internal/spread/home"
)

// Cleared names the pods whose gates were lifted, and the placeholders that were deleted.
type Cleared struct {
	Ungated, Deleted sets.Set[cache.ObjectName]
}

// NewCleared returns one that names nothing yet.
func NewCleared() Cleared {
	return Cleared{sets.New[cache.ObjectName](), sets.New[cache.ObjectName]()}
}

// Clear lifts every gate of Berth's and deletes the placeholders in its namespace, whether or not a scheduler runs.
func (c Cleared) Clear(ctx context.Context, client kubernetes.Interface, namespace string) error {
	return retry.OnError(retry.DefaultBackoff, apierrors.IsConflict, func() error {
		unbound, err := client.CoreV1().Pods(metav1.NamespaceAll).List(ctx, metav1.ListOptions{FieldSelector: "spec.nodeName="})
		if err != nil {
			return fmt.Errorf("listing pods: %w", err)
		}
		errs, into := make([]error, len(unbound.Items)), make([]sets.Set[cache.ObjectName], len(unbound.Items))
		workqueue.ParallelizeUntil(context.WithoutCancel(ctx), writers, len(unbound.Items), func(i int) {
			switch pod := &unbound.Items[i]; {
			case pod.Namespace == namespace && home.IsPlaceholder(pod):
				errs[i], into[i] = remove(ctx, client, pod), c.Deleted
			case home.IsGated(pod):
				errs[i], into[i] = ungate(ctx, client, pod, grant{}), c.Ungated
			}
		})
		var failures []error
		for i, pod := range unbound.Items {
			switch {
			case into[i] == nil || apierrors.IsNotFound(errs[i]):
			case errs[i] != nil:
				failures = append(failures, fmt.Errorf("pod %s/%s: %w", pod.Namespace, pod.Name, errs[i]))
			default:
				into[i].Insert(cache.MetaObjectToName(&pod))
			}
		}
		return errors.Join(failures[:min(len(failures), namedFailures)]...)
	})
}

// namedFailures keeps an error short.
const namedFailures = 3

func remove(ctx context.Context, client kubernetes.Interface, pod *v1.Pod) error {
	return client.CoreV1().Pods(pod.Namespace).Delete(ctx, pod.Name, metav1.DeleteOptions{Preconditions: metav1.NewUIDPreconditions(string(pod.UID))})
}
