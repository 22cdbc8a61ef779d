package fleet

import (
	"context"
	"encoding/json"
	"fmt"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-scheduler/berth/test/testbed"
)

// work holds the needed fields of a Work, which is Karmada's record of one object's copy in one member.
type work struct {
	Metadata metav1.ObjectMeta
	Spec     struct {
		Workload struct {
			Manifests []metav1.PartialObjectMetadata
		}
	}
	Status struct {
		Conditions       []metav1.Condition
		ManifestStatuses []struct{}
	}
}

// Empty deletes a namespace's workloads on the hub, once Karmada has read back their copies. Karmada takes a copy that is not in
// its cache for deleted, and after a Cut that cache can lag for up to a minute.
func (f *Fleet) Empty(ctx context.Context, namespace string) error {
	if err := testbed.Until(ctx, func(ctx context.Context) error { return f.readBack(ctx, namespace) }); err != nil {
		return err
	}
	return f.Hub.Empty(ctx, namespace)
}

func (f *Fleet) readBack(ctx context.Context, namespace string) error {
	text, err := f.Hub.Client.CoreV1().RESTClient().Get().AbsPath("/apis/work.karmada.io/v1alpha1/works").DoRaw(ctx)
	if err != nil {
		return err
	}
	var works struct{ Items []work }
	if err := json.Unmarshal(text, &works); err != nil {
		return err
	}
	for _, w := range works.Items {
		if len(w.Status.ManifestStatuses) > 0 || meta.IsStatusConditionFalse(w.Status.Conditions, "Applied") {
			continue
		}
		for _, object := range w.Spec.Workload.Manifests {
			if object.Namespace == namespace {
				return fmt.Errorf("the Work in %s for %s/%s has no status", w.Metadata.Namespace, object.Kind, object.Name)
			}
		}
	}
	return nil
}
