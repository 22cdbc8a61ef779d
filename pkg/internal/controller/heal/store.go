package heal

import (
	"context"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/klog/v2"

	"github.com/berth-scheduler/berth/pkg/internal/image/evidence"
	"github.com/berth-scheduler/berth/pkg/internal/kube/custom"
)

// store writes an image's record, once it holds anything. Until that succeeds the ledger has it in memory.
func (c *Controller) store(ctx context.Context, key evidence.Key) {
	want, has := c.Ledger.Record(key).DeepCopy(), c.Ledger.Stored(key)
	var err error
	switch {
	case want == nil:
	case has != nil:
		if want.TypeMeta, want.ObjectMeta = has.TypeMeta, has.ObjectMeta; !equality.Semantic.DeepEqual(want, has) {
			if custom.FaultOf(has) != nil { // Somebody has edited it, and what can be read of it takes its place.
				want.Annotations = nil
			}
			_, err = c.Records(key.Namespace).Update(ctx, want, metav1.UpdateOptions{})
		}
	case len(want.Runs)+len(want.Failures) > 0:
		want.ObjectMeta = metav1.ObjectMeta{Namespace: want.Namespace, Name: want.Name}
		_, err = c.Records(key.Namespace).Create(ctx, want, metav1.CreateOptions{})
	}
	_, gone := c.Informers.Core().V1().Namespaces().Lister().Get(key.Namespace)
	switch {
	case err == nil:
		c.records.Forget(key)
	case apierrors.HasStatusCause(err, v1.NamespaceTerminatingCause), gone != nil && apierrors.IsNotFound(err):
		c.Ledger.Forget(key)
		c.records.Forget(key)
	default:
		if !apierrors.IsConflict(err) && !apierrors.IsAlreadyExists(err) && c.records.NumRequeues(key) == 0 {
			klog.FromContext(ctx).Error(err, "Cannot store what nodes have shown of an image; a restart would lose it", "namespace", key.Namespace, "image", key.Image)
		}
		c.records.AddRateLimited(key)
	}
}

// sweep deletes the records of images that are out of use.
func (c *Controller) sweep(ctx context.Context) {
	for _, key := range c.Ledger.Sweep() {
		if err := c.Records(key.Namespace).Delete(ctx, evidence.Name(key.Image), metav1.DeleteOptions{}); err != nil && !apierrors.IsNotFound(err) {
			klog.FromContext(ctx).Error(err, "Cannot delete the evidence of an image that is out of use", "namespace", key.Namespace, "image", key.Image)
		}
	}
}
