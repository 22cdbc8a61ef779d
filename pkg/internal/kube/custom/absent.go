package custom

import (
	"context"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"

	kubewatch "github.com/berth-scheduler/berth/pkg/internal/kube/watch"
)

// crdPollInterval is how often a missing CRD is looked for.
const crdPollInterval = 2 * time.Second

// WhileAbsent lists and watches a kind, and finds none of it for as long as absent holds for the server's error.
// An ordinary informer would never sync while the CRD is missing.
func WhileAbsent[L runtime.Object](kind string, list func(context.Context, metav1.ListOptions) (L, error), follow cache.WatchFuncWithContext,
	empty L, absent func(error) bool,
) cache.ListerWatcher {
	return kubewatch.ListThenWatch(&cache.ListWatch{ // A first list from a watch would wait for the CRD.
		ListWithContextFunc: func(ctx context.Context, opts metav1.ListOptions) (runtime.Object, error) {
			found, err := list(ctx, opts)
			if absent(err) {
				message := "The " + kind + " CRD is not installed; running without that kind until it is"
				if apierrors.IsForbidden(err) {
					message = "No permission to list the kind " + kind + "; running without it until there is"
				}
				klog.FromContext(ctx).Info(message)
				return empty.DeepCopyObject(), nil
			}
			return found, err
		},
		WatchFuncWithContext: func(ctx context.Context, opts metav1.ListOptions) (watch.Interface, error) {
			var watcher watch.Interface
			err := wait.PollUntilContextCancel(ctx, crdPollInterval, true, func(context.Context) (bool, error) {
				var err error
				if watcher, err = follow(ctx, opts); absent(err) {
					return false, nil
				}
				return true, err
			})
			return watcher, err
		},
	})
}
