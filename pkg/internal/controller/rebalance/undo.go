package rebalance

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"

	"github.com/berth-scheduler/berth/pkg/apis"
	"github.com/berth-scheduler/berth/pkg/internal/move"
	"github.com/berth-scheduler/berth/pkg/internal/spread"
)

const (
	// The cluster must be seen with no move under way this many times in a row, since the leader hears of a hold a moment late.
	quietLooks   = 3
	lookInterval = 500 * time.Millisecond
	// A pod that must be returned more often than maxReturns is being moved again and again.
	maxReturns = 2
)

// HoldMoves keeps the scheduler that is installed in a namespace from moving pods until a time.
func HoldMoves(ctx context.Context, client kubernetes.Interface, namespace string, until time.Time) error {
	patch := metadataPatch{Annotations: nullIfEmpty(map[string]string{apis.AnnotationHoldMoves: until.UTC().Format(time.RFC3339)})}
	_, err := client.AppsV1().Deployments(namespace).Patch(ctx, spread.SchedulerDeployment, types.MergePatchType, patch.bytes(), metav1.PatchOptions{})
	return err
}

// UndoMoves ends every move in the cluster with nothing lost, whether or not a scheduler runs, and tells of each
// action. It tries until the context ends.
func UndoMoves(ctx context.Context, client kubernetes.Interface, done func(move.Action)) error {
	quiet, returned, fought := 0, map[types.UID]int{}, false
	tell := func(action move.Action) {
		if action.Verb == move.Restore {
			returned[action.Pod.UID]++
			fought = fought || returned[action.Pod.UID] > maxReturns
		}
		done(action)
	}
	var failure error
	err := wait.PollUntilContextCancel(ctx, lookInterval, true, func(ctx context.Context) (bool, error) {
		found, err := undoOnce(ctx, client, tell)
		quiet++
		if found > 0 || err != nil {
			quiet = 0
		}
		if ctx.Err() == nil {
			failure = err
		}
		if fought {
			return false, errors.New("a scheduler that is not held keeps starting them: stop it, or switch its rebalancing off")
		}
		if apierrors.IsForbidden(err) || apierrors.IsUnauthorized(err) {
			return false, err
		}
		return quiet == quietLooks, nil
	})
	if err != nil {
		return cmp.Or(failure, err)
	}
	return nil
}

// undoOnce returns how many moves it found.
func undoOnce(ctx context.Context, client kubernetes.Interface, done func(move.Action)) (int, error) {
	labelled, err := client.CoreV1().Pods(metav1.NamespaceAll).List(ctx, metav1.ListOptions{LabelSelector: apis.LabelMoving})
	if err != nil {
		return 0, fmt.Errorf("listing pods: %w", err)
	}
	victims, found := map[types.NamespacedName][]*v1.Pod{}, 0
	for i := range labelled.Items {
		pod := &labelled.Items[i]
		if m, ok := spread.MoveOf(pod); ok && spread.IsLive(pod) {
			set := types.NamespacedName{Namespace: pod.Namespace, Name: m.ReplicaSet}
			victims[set], found = append(victims[set], pod), found+1
		}
	}
	var errs []error
	for set, pods := range victims {
		if err := undoGroup(ctx, client, set, pods, done); err != nil {
			errs = append(errs, fmt.Errorf("ReplicaSet %s: %w", set, err))
		}
	}
	return found, errors.Join(errs...)
}

func undoGroup(ctx context.Context, client kubernetes.Interface, name types.NamespacedName, victims []*v1.Pod, done func(move.Action)) error {
	a, members := actor{client: client}, spread.Members{Detached: victims}
	set, err := client.AppsV1().ReplicaSets(name.Namespace).Get(ctx, name.Name, metav1.GetOptions{})
	if err == nil {
		a.set = set
		members.Pods, err = podsOf(ctx, client, set)
	}
	if err != nil && !apierrors.IsNotFound(err) {
		return err
	}
	for _, action := range move.Undo(members, a.set, true, move.Cause{Kind: move.Held}, time.Now()) {
		if err := a.do(ctx, action); err != nil {
			return err
		}
		done(action)
	}
	return nil
}

func podsOf(ctx context.Context, client kubernetes.Interface, set *appsv1.ReplicaSet) ([]*v1.Pod, error) {
	list, err := client.CoreV1().Pods(set.Namespace).List(ctx, metav1.ListOptions{LabelSelector: metav1.FormatLabelSelector(set.Spec.Selector)})
	if err != nil {
		return nil, err
	}
	var pods []*v1.Pod
	for i := range list.Items {
		if pod := &list.Items[i]; metav1.IsControlledBy(pod, set) && spread.IsCounted(pod) {
			pods = append(pods, pod)
		}
	}
	return pods, nil
}
