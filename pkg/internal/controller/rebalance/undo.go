package rebalance

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
	"k8s.io/utils/clock"

	"github.com/berth-scheduler/berth/pkg/apis"
	"github.com/berth-scheduler/berth/pkg/apis/v1alpha1"
	"github.com/berth-scheduler/berth/pkg/internal/controller/history"
	"github.com/berth-scheduler/berth/pkg/internal/kube/custom"
	"github.com/berth-scheduler/berth/pkg/internal/move"
	"github.com/berth-scheduler/berth/pkg/internal/spread"
)

const (
	// The cluster must be seen with no move under way this many times in a row, since the leader hears of a hold a moment late.
	quietLooks   = 3
	lookInterval = 500 * time.Millisecond
	// A pod that must be returned more often than maxReturns is being moved again and again.
	maxReturns = 2
	pageSize   = 2000
)

// HoldMoves keeps the scheduler that is installed in a namespace from moving pods until a time.
func HoldMoves(ctx context.Context, client kubernetes.Interface, namespace string, until time.Time) error {
	patch := metadataPatch{Annotations: nullIfEmpty(map[string]string{apis.AnnotationHoldMoves: until.UTC().Format(time.RFC3339)})}
	_, err := client.AppsV1().Deployments(namespace).Patch(ctx, spread.SchedulerDeployment, types.MergePatchType, patch.bytes(), metav1.PatchOptions{})
	return err
}

// UndoMoves ends every move in the cluster with nothing lost, whether or not a scheduler runs, and tells of each
// action. It tries until the context ends.
func UndoMoves(ctx context.Context, client kubernetes.Interface, moves history.Client, done func(move.Action)) error {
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
		found, err := undoOnce(ctx, client, moves, tell)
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

// undoOnce returns how many pods it found detached. It looks at all, since one may have lost its PodMove.
func undoOnce(ctx context.Context, client kubernetes.Interface, moves history.Client, done func(move.Action)) (int, error) {
	records, err := moves(metav1.NamespaceAll).List(ctx, metav1.ListOptions{})
	if err != nil && !custom.Absent(err) {
		return 0, fmt.Errorf("listing PodMoves: %w", err)
	}
	detached, found := map[types.NamespacedName][]*v1.Pod{}, 0
	for opts := (metav1.ListOptions{Limit: pageSize}); ; {
		page, err := client.CoreV1().Pods(metav1.NamespaceAll).List(ctx, opts)
		if err != nil {
			return 0, fmt.Errorf("listing pods: %w", err)
		}
		for i := range page.Items {
			if pod := &page.Items[i]; spread.DetachedFrom(pod) != nil && spread.IsLive(pod) {
				set := types.NamespacedName{Namespace: pod.Namespace, Name: spread.DetachedFrom(pod).Name}
				detached[set], found = append(detached[set], pod.DeepCopy()), found+1
			}
		}
		if opts.Continue = page.Continue; opts.Continue == "" {
			break
		}
	}
	var errs []error
	a := actor{client: client, history: history.New(moves, clock.RealClock{})}
	for set, pods := range detached {
		var running []*v1alpha1.PodMove
		for i := range records.Items {
			if m := &records.Items[i]; slices.ContainsFunc(pods, func(pod *v1.Pod) bool { return pod.UID == m.Spec.Pod.UID }) {
				running = append(running, m)
			}
		}
		slices.SortFunc(running, history.ByStart)
		if err := undoGroup(ctx, a, set, pods, running, done); err != nil {
			errs = append(errs, fmt.Errorf("ReplicaSet %s: %w", set, err))
		}
	}
	return found, errors.Join(errs...)
}

func undoGroup(ctx context.Context, a actor, name types.NamespacedName, detached []*v1.Pod, records []*v1alpha1.PodMove, done func(move.Action)) error {
	owner, members := move.Owner{History: records}, spread.Members{Detached: detached}
	set, err := a.client.AppsV1().ReplicaSets(name.Namespace).Get(ctx, name.Name, metav1.GetOptions{})
	if err == nil {
		owner.Set = set
		members.Pods, err = podsOf(ctx, a.client, set)
	}
	if err != nil && !apierrors.IsNotFound(err) {
		return err
	}
	for _, action := range move.Undo(members, owner, true, move.Cause{Kind: move.Held}, time.Now()) {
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
