package admission

import (
	"bytes"
	"context"
	"slices"
	"sync/atomic"
	"time"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/api/equality"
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

// annotationInjectCA leaves the caBundle to cert-manager, also for the replicas of a former source.
const annotationInjectCA = "cert-manager.io/inject-ca-from"

const rolloutPoll = 500 * time.Millisecond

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

// configurationWriter keeps the caBundle and the paths of the webhook configuration.
type configurationWriter struct {
	client    kubernetes.Interface
	namespace string
	paths     *secretPaths
	// ownCA returns the CA that the webhook has made, which is empty until it has. It is nil if it makes none.
	ownCA func() []byte
	queue workqueue.TypedRateLimitingInterface[string]
	// written is set once the configuration has been seen to be right.
	written atomic.Bool
}

func newConfigurationWriter(client kubernetes.Interface, namespace string, paths *secretPaths) *configurationWriter {
	backoff := workqueue.NewTypedItemExponentialFailureRateLimiter[string](50*time.Millisecond, 10*time.Second)
	return &configurationWriter{client: client, namespace: namespace, paths: paths, queue: workqueue.NewTypedRateLimitingQueue(backoff)}
}

func (w *configurationWriter) wake() {
	w.queue.Add(configurationName)
}

// run works until the context ends.
func (w *configurationWriter) run(ctx context.Context) error {
	informer := registrationinformers.NewFilteredMutatingWebhookConfigurationInformer(w.client, 0, nil, func(opts *metav1.ListOptions) {
		opts.FieldSelector = metav1.ObjectNameField + "=" + configurationName
	})
	changed := func(_, hooks *registrationv1.MutatingWebhookConfiguration) {
		if hooks != nil {
			w.paths.learn(hooks)
		}
		w.wake()
	}
	if _, err := informer.AddEventHandler(watch.Everything(changed)); err != nil {
		return err
	}
	go informer.RunWithContext(ctx)
	context.AfterFunc(ctx, w.queue.ShutDown)
	lister := registrationlisters.NewMutatingWebhookConfigurationLister(informer.GetIndexer())
	watch.Drain(w.queue, func(name string) {
		hooks, err := lister.Get(name)
		if err == nil {
			err = w.sync(ctx, hooks)
		}
		// After a conflict, or when the configuration is created, the informer calls again.
		if err != nil && !apierrors.IsNotFound(err) && !apierrors.IsConflict(err) {
			klog.FromContext(ctx).Error(err, "Cannot write the caBundle and the paths", "configuration", name)
			w.queue.AddRateLimited(name)
		} else {
			w.queue.Forget(name)
		}
	})
	return nil
}

// sync makes at most one write, whose event leads to the next.
func (w *configurationWriter) sync(ctx context.Context, stored *registrationv1.MutatingWebhookConfiguration) error {
	var own []byte
	if w.ownCA != nil {
		if own = w.ownCA(); len(own) == 0 {
			return nil
		}
	}
	hooks, injected := stored.DeepCopy(), stored.Annotations[annotationInjectCA] != ""
	for i := range hooks.Webhooks {
		config := &hooks.Webhooks[i].ClientConfig
		if wanted := wantedBundle(config.CABundle, []byte(hooks.Annotations[annotationTrustedCAs]), own); len(wanted) > 0 && !injected {
			config.CABundle = wanted
		}
	}
	if w.paths.set(hooks, func() bool { return isRollingOut(ctx, w.client, w.namespace) }) {
		w.queue.AddAfter(configurationName, rolloutPoll)
	}
	if equality.Semantic.DeepEqual(hooks, stored) {
		// While the webhook owns a field, a server-side apply that sets it fails with a conflict.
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
