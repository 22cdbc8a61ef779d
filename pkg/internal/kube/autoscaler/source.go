package autoscaler

import (
	"context"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"

	"github.com/berth-scheduler/berth/pkg/internal/kube/watch"
)

// retryInterval is also how soon a kind is noticed that has just been installed.
const retryInterval = 5 * time.Second

// source is the objects of a kind that the cluster may lack. An informer would never sync then, would fill the log, and
// would keep the objects of a kind that is removed.
type source struct {
	cache.Store
	what    string
	from    *cache.ListWatch
	example runtime.Object
	changed func(context.Context)
	// tried is set once the first list has ended, however it did.
	tried atomic.Bool
}

func newSource(what string, from *cache.ListWatch, example runtime.Object, changed func(context.Context)) *source {
	return &source{Store: cache.NewStore(cache.MetaNamespaceKeyFunc), what: what, from: from, example: example, changed: changed}
}

func (s *source) run(ctx context.Context) {
	store := notifying{s.Store, func() {
		s.tried.Store(true)
		s.changed(ctx)
	}}
	reflector, logged := cache.NewReflector(watch.ListThenWatch(s.from), s.example, store, 0), false
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		err := reflector.ListAndWatchWithContext(ctx)
		failed := err != nil && !apierrors.IsNotFound(err) && ctx.Err() == nil
		if apierrors.IsNotFound(err) {
			_ = s.Replace(nil, "") // It fails only on an object with no key.
		} else if failed && !logged {
			klog.FromContext(ctx).Error(err, "Cannot read a sign of an autoscaler, and so going by what was last seen", "sign", s.what)
		}
		logged = failed
		store.changed()
	}, retryInterval)
}

// notifying calls changed after each write.
type notifying struct {
	cache.Store
	changed func()
}

func (n notifying) Add(obj any) error {
	defer n.changed()
	return n.Store.Add(obj)
}

func (n notifying) Update(obj any) error {
	defer n.changed()
	return n.Store.Update(obj)
}

func (n notifying) Delete(obj any) error {
	defer n.changed()
	return n.Store.Delete(obj)
}

func (n notifying) Replace(objects []any, version string) error {
	defer n.changed()
	return n.Store.Replace(objects, version)
}
