// Package fleet holds a copy of a Karmada control plane, and finds in it what the commands ask about: a workload's
// rule, what the hub has reported of it, and the room in its members.
package fleet

import (
	"cmp"
	"context"
	"fmt"

	"github.com/go-logr/logr"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/berth-scheduler/berth/pkg/apis"
	"github.com/berth-scheduler/berth/pkg/internal/kube/karmada"
	"github.com/berth-scheduler/berth/pkg/internal/kube/workload"
	"github.com/berth-scheduler/berth/pkg/internal/move"
	"github.com/berth-scheduler/berth/pkg/internal/simulate"
	"github.com/berth-scheduler/berth/pkg/internal/spread"
	"github.com/berth-scheduler/berth/pkg/internal/spread/clusters"
)

// Hub is a control plane's objects, and the way to its members.
type Hub struct {
	// Objects holds its namespaces, policies, workloads and ServiceAccounts.
	Objects  *simulate.Cluster
	Clusters []*karmada.Cluster
	Bindings []*karmada.ResourceBinding
	// ReadMember returns all that a member.Cache takes, or an error. It is called for several members at once.
	ReadMember func(ctx context.Context, name string) (*simulate.Cluster, error)
}

// View is a hub with its objects indexed.
type View struct {
	Hub
	rules      spread.HubRules
	namespaces map[string]labels.Set
	bindings   map[clusters.Key]*karmada.ResourceBinding
}

// NewView indexes a hub.
func NewView(hub Hub) *View {
	v := &View{Hub: hub, namespaces: simulate.NewAdmission(hub.Objects).Namespaces, bindings: map[clusters.Key]*karmada.ResourceBinding{}}
	for i := range hub.Objects.Policies {
		policy := &hub.Objects.Policies[i]
		v.rules.Put(logr.Discard(), policy.Name, policy)
	}
	for _, binding := range hub.Bindings {
		v.bindings[keyOf(binding)] = binding
	}
	return v
}

func keyOf(binding *karmada.ResourceBinding) clusters.Key {
	ref := binding.Spec.Resource
	return clusters.Key{Kind: ref.Kind, Namespace: ref.Namespace, Name: ref.Name}
}

// Subject is a workload as the hub finds it.
type Subject struct {
	workload.Workload
	Key clusters.Key
	// Choice has no rule if there is none, or if Invalid says why it cannot be read.
	spread.Choice
	Invalid error
	// Claim is the policy of somebody else's that propagates it, if there is one.
	Claim karmada.Claim
	// Binding is that of the hub's object of this name, or nil.
	Binding *karmada.ResourceBinding
}

// Subjects returns the hub's workloads.
func (v *View) Subjects() []*Subject {
	var subjects []*Subject
	for _, obj := range v.Objects.Objects() {
		if w, ok := workload.Of(obj); ok {
			subjects = append(subjects, v.Subject(w))
		}
	}
	return subjects
}

// Subject finds the rule and the binding of a workload, which need not be on the hub yet.
func (v *View) Subject(w workload.Workload) *Subject {
	s := &Subject{Workload: w, Key: clusters.Key{Kind: w.Kind, Namespace: w.GetNamespace(), Name: w.GetName()}}
	s.Choice, s.Invalid = v.rules.Choose(w.Kind, w.Object, v.namespaceLabels(s.Key.Namespace))
	s.Claim, s.Binding = karmada.ClaimOn(w), v.bindings[s.Key]
	if s.Binding != nil {
		s.Claim = cmp.Or(s.Claim, karmada.ClaimOn(s.Binding))
	}
	if s.Claim == s.Key.OwnClaim() {
		s.Claim = karmada.Claim{}
	}
	return s
}

// namespaceLabels gives a namespace that could not be read its name alone.
func (v *View) namespaceLabels(name string) labels.Set {
	return labels.Merge(v.namespaces[name], labels.Set{v1.LabelMetadataName: name})
}

// Members describes every member, as a workload finds it.
func (v *View) Members(s *Subject) []clusters.Member {
	var kind schema.GroupVersionKind
	if kinds, _, err := scheme.Scheme.ObjectKinds(s.Object); err == nil {
		kind = kinds[0]
	}
	var tolerations []v1.Toleration
	if s.Binding != nil {
		tolerations = s.Binding.Spec.Placement.ClusterTolerations
	}
	return clusters.Members(v.Clusters, kind, tolerations)
}

// Counts returns what each member has been given.
func (s *Subject) Counts() clusters.Counts {
	if s.Binding == nil || clusters.BindingFault(s.Binding) != nil {
		return clusters.Counts{}
	}
	return clusters.CountsOf(s.Binding.Spec.Clusters)
}

// Pool returns the name of the group that it is split with, or "". It must have a rule.
func (s *Subject) Pool() string {
	return clusters.PoolOf(s.Workload, s.Rule)
}

// Claimed reports whether a policy that is not the hub's propagates it.
func (s *Subject) Claimed() bool {
	return s.Claim != karmada.Claim{}
}

// LeftAlone says why the hub gives the workload to no member, and what to do. It is empty if the hub splits it.
func (s *Subject) LeftAlone() string {
	switch owner := metav1.GetControllerOfNoCopy(s); {
	case s.Claimed():
		return move.Cause{Kind: move.Claimed, Subject: s.Claim.Kind + " " + s.Claim.Name}.Message()
	case s.Invalid != nil:
		return s.Invalid.Error()
	case s.Rule != nil:
		return ""
	case owner != nil:
		return fmt.Sprintf("no rule selects it, because it belongs to %s/%s", owner.Kind, owner.Name)
	case spread.StaysOnHub(s.Kind, s):
		return "no rule selects it, because the objects of namespace " + s.Key.Namespace + " stay on the hub"
	}
	return "no rule selects it: give it the annotation " + apis.AnnotationSpreadClusters +
		", or write a SchedulePolicy with a clusterSelector that selects its own labels, which are not its pods'"
}
