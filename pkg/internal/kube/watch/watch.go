// Package watch puts types on the parts of client-go's informers and the scheduler's hints that have none.
package watch

import (
	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	schedutil "k8s.io/kubernetes/pkg/scheduler/util"

	v1 "k8s.io/api/core/v1"
)

// Changes calls changed for every change after an informer's first list. On an addition before is nil,
// and on a deletion after is.
func Changes[T any](informer cache.SharedInformer, changed func(before, after *T)) error {
	_, err := informer.AddEventHandler(handler(changed, false))
	return err
}

// Everything returns a handler like that of Changes, which hears of the first list too.
func Everything[T any](changed func(before, after *T)) cache.ResourceEventHandler {
	return handler(changed, true)
}

func handler[T any](changed func(before, after *T), withFirstList bool) cache.ResourceEventHandler {
	call := func(oldObj, newObj any) {
		if before, after, err := schedutil.As[*T](oldObj, newObj); err == nil {
			changed(before, after)
		}
	}
	return cache.ResourceEventHandlerDetailedFuncs{
		AddFunc: func(obj any, inFirstList bool) {
			if withFirstList || !inFirstList {
				call(nil, obj)
			}
		},
		UpdateFunc: call,
		DeleteFunc: func(obj any) { call(obj, nil) },
	}
}

// Hint returns a queueing hint that retries a pod when helps says that a change may let it be placed.
func Hint[T any](helps func(pod *v1.Pod, before, after *T) bool) fwk.QueueingHintFn {
	return func(_ klog.Logger, pod *v1.Pod, oldObj, newObj any) (fwk.QueueingHint, error) {
		before, after, err := schedutil.As[*T](oldObj, newObj)
		if err != nil || helps(pod, before, after) {
			return fwk.Queue, err
		}
		return fwk.QueueSkip, nil
	}
}

// IndexBy returns an index function that files an object under at most one key.
func IndexBy[T any](keyOf func(*T) (string, bool)) cache.IndexFunc {
	return func(obj any) ([]string, error) {
		if typed, ok := obj.(*T); ok {
			if key, ok := keyOf(typed); ok {
				return []string{key}, nil
			}
		}
		return nil, nil
	}
}

// Typed converts what a store lists.
func Typed[T any](objects []any) []T {
	typed := make([]T, 0, len(objects))
	for _, obj := range objects {
		if t, ok := obj.(T); ok {
			typed = append(typed, t)
		}
	}
	return typed
}
