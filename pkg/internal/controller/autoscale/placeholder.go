package autoscale

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	resourcehelper "k8s.io/component-helpers/resource"
	corehelper "k8s.io/kubernetes/pkg/apis/core/v1/helper"
	"k8s.io/utils/ptr"

	"github.com/berth-scheduler/berth/pkg/apis"
	"github.com/berth-scheduler/berth/pkg/internal/image/platform"
	"github.com/berth-scheduler/berth/pkg/internal/kube/workload"
	"github.com/berth-scheduler/berth/pkg/internal/spread"
	"github.com/berth-scheduler/berth/pkg/internal/spread/home"
)

// placeholderImage is never pulled, and its host cannot exist.
const placeholderImage = "berth.invalid/placeholder"

// Room is what one placeholder asks for.
type Room struct {
	// Terms say the home, and the rule's node selector, in the nodes' labels.
	Home  home.Home
	Terms []v1.NodeSelectorTerm
	// Like is the pod that the model would replace.
	Like *v1.Pod
	// Model is the pod that is to run there, with no home, and Platforms those of its images, if they restrict it.
	Model     *v1.Pod
	Platforms []platform.Platform
}

// placeholderFor returns a pod that needs the same node as the room's model, and can never be bound. It takes none of the
// model's labels, by which something in Berth's namespace might select it. Its name tells its spec, and lacks a serial number.
func placeholderFor(group *spread.Group, room Room) *v1.Pod {
	model, digest := room.Model.DeepCopy(), group.Key.Digest()
	requests, limits := resourcehelper.PodRequests(model, resourcehelper.PodResourcesOptions{}), v1.ResourceList{}
	for name, quantity := range requests {
		if !corehelper.IsOvercommitAllowed(name) {
			limits[name] = quantity
		}
	}
	spec := v1.PodSpec{
		SchedulingGates: []v1.PodSchedulingGate{{Name: apis.Placeholder}},
		NodeSelector:    model.Spec.NodeSelector, Tolerations: model.Spec.Tolerations,
		Affinity: podAffinities(model, digest), AutomountServiceAccountToken: ptr.To(false),
		SecurityContext: &v1.PodSecurityContext{RunAsNonRoot: ptr.To(true), SeccompProfile: &v1.SeccompProfile{Type: v1.SeccompProfileTypeRuntimeDefault}},
		Containers: []v1.Container{{
			Name: "placeholder", Image: placeholderImage, ImagePullPolicy: v1.PullNever, Resources: v1.ResourceRequirements{Requests: requests, Limits: limits},
			SecurityContext: &v1.SecurityContext{AllowPrivilegeEscalation: ptr.To(false), Capabilities: &v1.Capabilities{Drop: []v1.Capability{"ALL"}}},
		}},
	}
	// A split that lists only "*" says nothing of its nodes, and in a spec an empty term would match none.
	said := slices.DeleteFunc(slices.Clone(room.Terms), func(term v1.NodeSelectorTerm) bool { return len(term.MatchExpressions) == 0 })
	if room.Home.IsLiteral() {
		spec.NodeSelector = labels.Merge(spec.NodeSelector, room.Home.Labels())
	}
	workload.SetRequiredTerms(&spec, product(product(said, workload.RequiredTerms(&model.Spec)), platformTerms(room.Platforms)))
	text, _ := json.Marshal(spec)
	return &v1.Pod{Spec: spec, ObjectMeta: metav1.ObjectMeta{
		Name:   fmt.Sprintf("placeholder-%.8x", sha256.Sum256(append(text, digest...))),
		Labels: map[string]string{apis.Placeholder: digest}, Annotations: map[string]string{apis.AnnotationPlaceholderFor: group.Key.Namespace + "/" + group.Key.Name},
	}}
}

// platformTerms says what a pod that the webhook has not seen lacks.
func platformTerms(platforms []platform.Platform) []v1.NodeSelectorTerm {
	architectures := map[string][]string{}
	for _, p := range platforms {
		architectures[p.OS] = append(architectures[p.OS], p.Arch)
	}
	var terms []v1.NodeSelectorTerm
	for _, os := range slices.Sorted(maps.Keys(architectures)) {
		all := []v1.NodeSelectorRequirement{{Key: v1.LabelOSStable, Operator: v1.NodeSelectorOpIn, Values: []string{os}}}
		if !slices.Contains(architectures[os], "") {
			all = append(all, v1.NodeSelectorRequirement{Key: v1.LabelArchStable, Operator: v1.NodeSelectorOpIn, Values: architectures[os]})
		}
		terms = append(terms, v1.NodeSelectorTerm{MatchExpressions: all})
	}
	return terms
}

// product returns the terms for the nodes that meet one of each list. A list with no terms leaves every node open.
func product(first, second []v1.NodeSelectorTerm) []v1.NodeSelectorTerm {
	if len(first) == 0 || len(second) == 0 {
		return slices.Concat(first, second)
	}
	var all []v1.NodeSelectorTerm
	for _, a := range first {
		for _, b := range second {
			all = append(all, v1.NodeSelectorTerm{MatchExpressions: slices.Concat(a.MatchExpressions, b.MatchExpressions), MatchFields: slices.Concat(a.MatchFields, b.MatchFields)})
		}
	}
	return all
}

// podAffinities copies the required terms on other pods, for use from another namespace. Where the model repels its own
// kind, as a host port makes it do too, the group's placeholders repel each other.
func podAffinities(model *v1.Pod, digest string) *v1.Affinity {
	own := ptr.Deref(model.Spec.Affinity, v1.Affinity{})
	attracting := ptr.Deref(own.PodAffinity, v1.PodAffinity{}).RequiredDuringSchedulingIgnoredDuringExecution
	repelling := ptr.Deref(own.PodAntiAffinity, v1.PodAntiAffinity{}).RequiredDuringSchedulingIgnoredDuringExecution
	if slices.ContainsFunc(slices.Concat(model.Spec.InitContainers, model.Spec.Containers), hasHostPort) {
		repelling = append(repelling, v1.PodAffinityTerm{TopologyKey: v1.LabelHostname, LabelSelector: &metav1.LabelSelector{MatchLabels: model.Labels}})
	}
	for _, terms := range [][]v1.PodAffinityTerm{attracting, repelling} {
		for i := range terms {
			terms[i].MatchLabelKeys, terms[i].MismatchLabelKeys = nil, nil // The model has them in its selectors.
			if len(terms[i].Namespaces) == 0 && terms[i].NamespaceSelector == nil {
				terms[i].Namespaces = []string{model.Namespace}
			}
		}
	}
	for _, term := range repelling {
		selector, err := metav1.LabelSelectorAsSelector(term.LabelSelector)
		if err == nil && selector.Matches(labels.Set(model.Labels)) && (term.NamespaceSelector != nil || slices.Contains(term.Namespaces, model.Namespace)) {
			repelling = append(repelling, v1.PodAffinityTerm{TopologyKey: term.TopologyKey, LabelSelector: &metav1.LabelSelector{MatchLabels: map[string]string{apis.Placeholder: digest}}})
		}
	}
	return &v1.Affinity{
		PodAffinity:     &v1.PodAffinity{RequiredDuringSchedulingIgnoredDuringExecution: attracting},
		PodAntiAffinity: &v1.PodAntiAffinity{RequiredDuringSchedulingIgnoredDuringExecution: repelling},
	}
}

func hasHostPort(container v1.Container) bool {
	return slices.ContainsFunc(container.Ports, func(port v1.ContainerPort) bool { return port.HostPort != 0 })
}
