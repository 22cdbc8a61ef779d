package hub

import (
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"k8s.io/klog/v2"

	"github.com/berth-scheduler/berth/pkg/apis"
	"github.com/berth-scheduler/berth/pkg/apis/v1alpha1"
	"github.com/berth-scheduler/berth/pkg/internal/kube/karmada"
)

// bindingOf returns an object's binding if it is the hub's to schedule, as last seen or written.
func (h *Hub) bindingOf(s *subject) *karmada.ResourceBinding {
	binding := cached[*karmada.ResourceBinding](h.bindings, s.Namespace, karmada.BindingName(s.Kind, s.Name))
	if binding != nil && s.written != nil {
		if order, err := resourceversion.CompareResourceVersion(s.written.ResourceVersion, binding.ResourceVersion); err == nil && order > 0 {
			binding = s.written
		} else {
			s.written = nil
		}
	}
	if binding == nil || s.policy == nil || s.policy.DeletionTimestamp != nil || binding.DeletionTimestamp != nil ||
		binding.Spec.Resource.UID != s.object.GetUID() || binding.Spec.SchedulerName != apis.SchedulerName {
		return nil
	}
	return binding
}

// labelManagedBy is on the policies that the hub makes.
const labelManagedBy = "app.kubernetes.io/managed-by"

func (s *subject) reference() karmada.Reference {
	return karmada.Reference{APIVersion: s.kind.GroupVersion().String(), Kind: s.Kind, Namespace: s.Namespace, Name: s.Name}
}

// ownedMeta is that of the policies that the hub makes for an object. They go with it.
func (s *subject) ownedMeta() metav1.ObjectMeta {
	return metav1.ObjectMeta{
		Namespace: s.Namespace, Name: s.OwnClaim().Name, Labels: map[string]string{labelManagedBy: apis.SchedulerName},
		OwnerReferences: []metav1.OwnerReference{{APIVersion: s.reference().APIVersion, Kind: s.Kind, Name: s.Name, UID: s.object.GetUID()}},
	}
}

// claim has Karmada bind an object for the hub. The policy selects it by name: under a label selector an object that
// stops matching would stay claimed, and its edits would go nowhere.
func (h *Hub) claim(ctx context.Context, s *subject) error {
	if s.policy != nil {
		return nil
	}
	_, err := h.karmada.Policies(s.Namespace).Create(ctx, &karmada.PropagationPolicy{
		ObjectMeta: s.ownedMeta(),
		Spec: karmada.PropagationSpec{
			ResourceSelectors: []karmada.Reference{s.reference()},
			SchedulerName:     apis.SchedulerName, PropagateDeps: true,
			Placement: karmada.Placement{ReplicaScheduling: karmada.ReplicaScheduling{Type: "Divided"}},
		},
	}, metav1.CreateOptions{})
	if apierrors.IsAlreadyExists(err) && cached[*karmada.PropagationPolicy](h.policies, s.Namespace, s.OwnClaim().Name) == nil {
		return nil // The cache is about to show it.
	}
	if err != nil {
		err = fmt.Errorf("creating PropagationPolicy %s: %w", s.OwnClaim().Name, err)
		h.warn(s, v1alpha1.ReasonNotPropagated, err.Error())
		return err
	}
	klog.FromContext(ctx).V(2).Info("Created a PropagationPolicy", "rule", s.rule)
	return nil
}

// release lets go of an object that no rule selects. Its binding stays, and with it every pod.
func (h *Hub) release(ctx context.Context, s *subject) error {
	if s.policy == nil || s.policy.DeletionTimestamp != nil {
		return nil
	}
	err := h.karmada.Policies(s.Namespace).Delete(ctx, s.policy.Name, *metav1.NewPreconditionDeleteOptions(string(s.policy.UID)))
	if err != nil && !apierrors.IsNotFound(err) {
		return fmt.Errorf("deleting PropagationPolicy %s: %w", s.policy.Name, err)
	}
	klog.FromContext(ctx).V(2).Info("Released an object that no rule selects")
	h.warn(s, "Released", "No rule selects it any more. Its copies stay in the members, and edits no longer reach them; delete it to remove them")
	return nil
}
