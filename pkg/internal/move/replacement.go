package move

import (
	"cmp"
	"slices"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/uuid"
	quota "k8s.io/apiserver/pkg/quota/v1"
	corev1defaults "k8s.io/kubernetes/pkg/apis/core/v1"
	"k8s.io/utils/ptr"

	"github.com/berth-scheduler/berth/pkg/apis"
	"github.com/berth-scheduler/berth/pkg/internal/kube/workload"
	"github.com/berth-scheduler/berth/pkg/internal/spread/home"
)

// injectedImage is what a template names where a sidecar injector is to choose the image.
const injectedImage = "auto"

// Replacement models the pod that the controller would make in place of a peer. The template decides whatever it states, since
// a running pod may have been edited. Where it is silent the peer shows what admission adds: sidecars, tolerations, a priority.
// Admission may also raise requests, as the Vertical Pod Autoscaler does, so those are the larger of the two. It needs Remakes to hold.
func (o Owner) Replacement(peer *v1.Pod) *v1.Pod {
	peer = home.Stripped(peer)
	pod, admitted := o.FromTemplate(), peer.Spec.DeepCopy()
	pod.Name, pod.UID = o.controller().GetName()+"-next", uuid.NewUUID()
	pod.Labels, pod.Annotations = labels.Merge(peer.Labels, pod.Labels), labels.Merge(peer.Annotations, pod.Annotations)
	delete(pod.Annotations, apis.AnnotationDetachedFrom)
	if o.Stateful != nil {
		pod.Name = peer.Name
		workload.MountClaims(pod, o.Stateful)
	}
	corev1defaults.SetObjectDefaults_Pod(pod)
	spec := &pod.Spec
	spec.InitContainers = withAdmitted(spec.InitContainers, admitted.InitContainers)
	spec.Containers = withAdmitted(spec.Containers, admitted.Containers)
	spec.NodeSelector = labels.Merge(admitted.NodeSelector, spec.NodeSelector)
	spec.Tolerations = append(spec.Tolerations, admitted.Tolerations...)
	spec.Priority, spec.Overhead, spec.RuntimeClassName = admitted.Priority, admitted.Overhead, cmp.Or(spec.RuntimeClassName, admitted.RuntimeClassName)
	spec.PreemptionPolicy = admitted.PreemptionPolicy
	if spec.SchedulerName == v1.DefaultSchedulerName {
		spec.SchedulerName = admitted.SchedulerName
	}
	if len(spec.ImagePullSecrets) == 0 {
		spec.ImagePullSecrets = admitted.ImagePullSecrets
	}
	if len(spec.TopologySpreadConstraints) == 0 {
		spec.TopologySpreadConstraints = admitted.TopologySpreadConstraints
	}
	own, added := ptr.Deref(spec.Affinity, v1.Affinity{}), ptr.Deref(admitted.Affinity, v1.Affinity{})
	spec.Affinity = &v1.Affinity{
		NodeAffinity:    cmp.Or(own.NodeAffinity, added.NodeAffinity),
		PodAffinity:     cmp.Or(own.PodAffinity, added.PodAffinity),
		PodAntiAffinity: cmp.Or(own.PodAntiAffinity, added.PodAntiAffinity),
	}
	for _, term := range requiredPodTerms(pod) {
		resolveLabelKeys(term, pod.Labels)
	}
	spec.SchedulingGroup = nil // A simulation judges the pods of a gang one by one.
	// A replacement gets ephemeral volumes of its own, wherever it lands.
	spec.Volumes = slices.DeleteFunc(spec.Volumes, func(v v1.Volume) bool { return v.Ephemeral != nil })
	return pod
}

// withAdmitted adds to a template's containers those that were injected, and the requests that were defaulted or raised.
func withAdmitted(own, admitted []v1.Container) []v1.Container {
	for _, container := range admitted {
		i := slices.IndexFunc(own, func(c v1.Container) bool { return c.Name == container.Name })
		switch {
		case i < 0:
			own = append(own, container)
		case own[i].Image == injectedImage:
			own[i] = container
		default:
			own[i].Resources.Requests = quota.Max(own[i].Resources.Requests, container.Resources.Requests)
		}
	}
	return own
}

// requiredPodTerms returns the terms of a pod's required affinity and anti-affinity.
func requiredPodTerms(pod *v1.Pod) []*v1.PodAffinityTerm {
	affinity := ptr.Deref(pod.Spec.Affinity, v1.Affinity{})
	var terms []*v1.PodAffinityTerm
	for _, list := range [][]v1.PodAffinityTerm{
		ptr.Deref(affinity.PodAffinity, v1.PodAffinity{}).RequiredDuringSchedulingIgnoredDuringExecution,
		ptr.Deref(affinity.PodAntiAffinity, v1.PodAntiAffinity{}).RequiredDuringSchedulingIgnoredDuringExecution,
	} {
		for i := range list {
			terms = append(terms, &list[i])
		}
	}
	return terms
}

// resolveLabelKeys writes a term's matchLabelKeys and mismatchLabelKeys into its selector, as the API server does.
func resolveLabelKeys(term *v1.PodAffinityTerm, podLabels map[string]string) {
	for operator, keys := range map[metav1.LabelSelectorOperator][]string{metav1.LabelSelectorOpIn: term.MatchLabelKeys, metav1.LabelSelectorOpNotIn: term.MismatchLabelKeys} {
		for _, key := range keys {
			if value, ok := podLabels[key]; ok && term.LabelSelector != nil {
				requirement := metav1.LabelSelectorRequirement{Key: key, Operator: operator, Values: []string{value}}
				term.LabelSelector.MatchExpressions = append(term.LabelSelector.MatchExpressions, requirement)
			}
		}
	}
}

// DependsOnPeers reports whether where a pod may go depends on where its peers are, beyond their domains.
func DependsOnPeers(pod *v1.Pod) bool {
	return len(requiredPodTerms(pod)) > 0 || slices.ContainsFunc(pod.Spec.TopologySpreadConstraints, func(c v1.TopologySpreadConstraint) bool {
		return c.WhenUnsatisfiable == v1.DoNotSchedule
	})
}

// Model returns the pod that would replace one of the group's. The youngest pod shows best what admission does now.
func (g *Group) Model(old *v1.Pod) *v1.Pod {
	owner, peer := g.OwnerOf(old), g.Representative
	if owner.Stateful != nil || g.Pool != nil {
		peer = old
	}
	pod := owner.Replacement(peer)
	if g.Pool == nil && owner.Set != nil && len(g.Pods) > 0 {
		youngest := slices.MaxFunc(g.Pods, func(a, b *v1.Pod) int { return cmp.Or(byAge(a, b), byName(a, b)) }).Spec.DeepCopy()
		pod.Spec.InitContainers = withAdmitted(pod.Spec.InitContainers, youngest.InitContainers)
		pod.Spec.Containers = withAdmitted(pod.Spec.Containers, youngest.Containers)
	}
	return pod
}
