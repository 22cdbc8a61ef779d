// Package watch puts types on the parts of client-go's informers and queues that have none.
package watch

import (
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"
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

// Objects is Everything for an informer whose type is known only by an interface.
func Objects[T any](changed func(before, after T)) cache.ResourceEventHandler {
	return handler(changed, true)
}

func handler[T any](changed func(before, after T), withFirstList bool) cache.ResourceEventHandler {
	call := func(oldObj, newObj any) {
		if missed, ok := oldObj.(cache.DeletedFinalStateUnknown); ok {
			oldObj = missed.Obj
		}
		before, hasBefore := oldObj.(T)
		after, hasAfter := newObj.(T)
		if hasBefore || hasAfter {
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

// Trim is a transform that drops the largest parts of an object that Berth never reads from a cache.
func Trim(obj any) (any, error) {
	if object, ok := obj.(metav1.Object); ok {
		object.SetManagedFields(nil)
		delete(object.GetAnnotations(), v1.LastAppliedConfigAnnotation)
	}
	return obj, nil
}

// Drain is a worker: it handles a queue's keys, one at a time, until the queue is shut down.
func Drain[K comparable](queue workqueue.TypedInterface[K], handle func(K)) {
	for key, closed := queue.Get(); !closed; key, closed = queue.Get() {
		handle(key)
		queue.Done(key)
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

// ListThenWatch keeps an informer from taking its first list from a watch.
func ListThenWatch(source *cache.ListWatch) cache.ListerWatcher {
	return listThenWatch{source}
}

type listThenWatch struct{ *cache.ListWatch }

func (listThenWatch) IsWatchListSemanticsUnSupported() bool { return true }
