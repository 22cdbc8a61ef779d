package admission

import (
	"bytes"
	"context"
	"slices"
	"sync/atomic"
	"time"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	registrationinformers "k8s.io/client-go/informers/admissionregistration/v1"
	"k8s.io/client-go/kubernetes"
	registrationlisters "k8s.io/client-go/listers/admissionregistration/v1"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/klog/v2"

	"github.com/berth-scheduler/berth/pkg/internal/kube/watch"
)

// annotationTrustedCAs on the webhook configuration is a PEM of CAs that its caBundle is to hold. The chart sets
// it while the certificate's source changes, so that the API server trusts the old pods and the new.
const annotationTrustedCAs = "berth.dev/trusted-cas"

// wantedBundle returns what a caBundle should be, or nothing if this replica has no say. Only a replica with a CA
// of its own ever takes one out, so replicas of two sources come to agree.
func wantedBundle(current, listed, own []byte) []byte {
	switch {
	case len(own) > 0 && !bytes.Contains(listed, own):
		return slices.Concat(own, listed)
	case len(own) == 0 && len(listed) > 0 && bytes.Contains(current, listed):
		return current
	default:
		return listed
	}
}

// bundleWriter keeps the caBundle of the webhook configuration.
type bundleWriter struct {
	client kubernetes.Interface
	// ownCA returns the CA that the webhook has made, which is empty until it has. It is nil if it makes none.
	ownCA func() []byte
	queue workqueue.TypedRateLimitingInterface[string]
	// written is set once the caBundle has been seen to be right.
	written atomic.Bool
}

func newBundleWriter(client kubernetes.Interface, ownCA func() []byte) *bundleWriter {
	backoff := workqueue.NewTypedItemExponentialFailureRateLimiter[string](50*time.Millisecond, 10*time.Second)
	return &bundleWriter{client: client, ownCA: ownCA, queue: workqueue.NewTypedRateLimitingQueue(backoff)}
}

func (w *bundleWriter) wake() {
	w.queue.Add(configurationName)
}

// run works until the context ends.
func (w *bundleWriter) run(ctx context.Context) error {
	informer := registrationinformers.NewFilteredMutatingWebhookConfigurationInformer(w.client, 0, nil, func(opts *metav1.ListOptions) {
		opts.FieldSelector = metav1.ObjectNameField + "=" + configurationName
	})
	if _, err := informer.AddEventHandler(watch.Everything(func(_, _ *registrationv1.MutatingWebhookConfiguration) { w.wake() })); err != nil {
		return err
	}
	go informer.RunWithContext(ctx)
	context.AfterFunc(ctx, w.queue.ShutDown)
	lister := registrationlisters.NewMutatingWebhookConfigurationLister(informer.GetIndexer())
	for {
		name, closed := w.queue.Get()
		if closed {
			return nil
		}
		hooks, err := lister.Get(name)
		if err == nil {
			err = w.sync(ctx, hooks.DeepCopy())
		}
		// After a conflict, or when the configuration is created, the informer calls again.
		if err != nil && !apierrors.IsNotFound(err) && !apierrors.IsConflict(err) {
			klog.FromContext(ctx).Error(err, "Cannot write the caBundle", "configuration", name)
			w.queue.AddRateLimited(name)
		} else {
			w.queue.Forget(name)
		}
		w.queue.Done(name)
	}
}

// sync makes at most one write, whose event leads to the next.
func (w *bundleWriter) sync(ctx context.Context, hooks *registrationv1.MutatingWebhookConfiguration) error {
	var own []byte
	if w.ownCA != nil {
		if own = w.ownCA(); len(own) == 0 {
			return nil
		}
	}
	stale := false
	for i := range hooks.Webhooks {
		config := &hooks.Webhooks[i].ClientConfig
		wanted := wantedBundle(config.CABundle, []byte(hooks.Annotations[annotationTrustedCAs]), own)
		if len(wanted) == 0 {
			return nil
		}
		stale = stale || !bytes.Equal(config.CABundle, wanted)
		config.CABundle = wanted
	}
	if !stale {
		// While the webhook owns the field, a server-side apply that sets it fails with a conflict.
		mine := func(entry metav1.ManagedFieldsEntry) bool { return entry.Manager == serviceName }
		if !slices.ContainsFunc(hooks.ManagedFields, mine) {
			w.written.Store(true)
			return nil
		}
		// An empty list would leave the managers as they are, and one empty entry clears them.
		if hooks.ManagedFields = slices.DeleteFunc(hooks.ManagedFields, mine); len(hooks.ManagedFields) == 0 {
			hooks.ManagedFields = make([]metav1.ManagedFieldsEntry, 1)
		}
	}
	_, err := w.client.AdmissionregistrationV1().MutatingWebhookConfigurations().Update(ctx, hooks, metav1.UpdateOptions{FieldManager: serviceName})
	return err
}
