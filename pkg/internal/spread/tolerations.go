package spread

import (
	"encoding/json"
	"maps"
	"slices"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation/field"
	corehelpers "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/klog/v2"
	"k8s.io/kubernetes/pkg/apis/core"
	corev1conversion "k8s.io/kubernetes/pkg/apis/core/v1"
	corevalidation "k8s.io/kubernetes/pkg/apis/core/validation"
	"k8s.io/kubernetes/pkg/util/tolerations"

	"github.com/berth-scheduler/berth/pkg/apis"
	"github.com/berth-scheduler/berth/pkg/internal/image/platform"
	"github.com/berth-scheduler/berth/pkg/internal/kube/nodelabel"
)

// annotationAllowedTolerations is where the admission plugin PodTolerationRestriction finds what a namespace's pods may tolerate.
const annotationAllowedTolerations = "scheduler.alpha.kubernetes.io/tolerationsWhitelist"

var (
	linuxARM64 = platform.Platform{OS: "linux", Arch: "arm64"}
	arm64Taint = v1.Taint{Key: v1.LabelArchStable, Value: linuxARM64.Arch, Effect: v1.TaintEffectNoSchedule}
)

// Admission is what decides a new pod's tolerations.
type Admission struct {
	// Rule is nil for a pod that has none, or that the webhook leaves alone.
	Rule      *Rule
	Namespace *v1.Namespace
	// SpotTaints are those of the cluster's clouds.
	SpotTaints []v1.Taint
	// Fits reports whether the pod's images may run on a node. It is asked only if that matters.
	Fits func(platform.Node) bool
}

// Tolerate gives a pod the tolerations of its rule, in place of any that it got from an earlier one. It is all that the
// webhook does about them, and so also the model of that. It returns those that the namespace forbids, which would get
// the pod refused. It writes to no map or list that the pod has, so a shallow copy will do.
func (a Admission) Tolerate(pod *v1.Pod) (forbidden []v1.Toleration) {
	if earlier := AddedTolerations(pod); len(earlier) > 0 {
		pod.Spec.Tolerations = slices.DeleteFunc(slices.Clone(pod.Spec.Tolerations), func(t v1.Toleration) bool { return Matches(earlier, t) })
		pod.Annotations = maps.Clone(pod.Annotations)
		delete(pod.Annotations, apis.AnnotationTolerations)
	}
	var added []v1.Toleration
	for _, t := range a.wanted(pod) {
		switch {
		case Matches(pod.Spec.Tolerations, t) || Matches(added, t):
		case a.forbids(t):
			forbidden = append(forbidden, t)
		default:
			added = append(added, t)
		}
	}
	if len(added) > 0 {
		text, _ := json.Marshal(added) // It cannot fail.
		pod.Spec.Tolerations, pod.Annotations = slices.Concat(pod.Spec.Tolerations, added), maps.Clone(pod.Annotations)
		metav1.SetMetaDataAnnotation(&pod.ObjectMeta, apis.AnnotationTolerations, string(text))
	}
	return forbidden
}

// Matches reports whether one of some tolerations is another, but for its tolerationSeconds.
func Matches(some []v1.Toleration, other v1.Toleration) bool {
	return slices.ContainsFunc(some, func(t v1.Toleration) bool { return t.MatchToleration(&other) })
}

// Anyone can write the annotation. These limits are above what the webhook writes, and bound the work of reading it.
const (
	maxRecordBytes = 16 << 10
	maxRecorded    = 32
)

// AddedTolerations returns those that a pod got from its rule.
func AddedTolerations(pod *v1.Pod) []v1.Toleration {
	var added []v1.Toleration
	if text := pod.Annotations[apis.AnnotationTolerations]; text == "" || len(text) > maxRecordBytes || json.Unmarshal([]byte(text), &added) != nil || len(added) > maxRecorded {
		return nil
	}
	return added
}

func (a Admission) wanted(pod *v1.Pod) []v1.Toleration {
	if a.Rule == nil {
		return nil
	}
	var taints []v1.Taint
	if a.Rule.sendsToSpot() {
		taints = slices.Clone(a.SpotTaints)
	}
	if a.Rule.sendsToARM64() && a.Fits(platform.NodeFor(linuxARM64)) {
		taints = append(taints, arm64Taint)
	}
	wanted := slices.Clone(a.Rule.Tolerations)
	for _, taint := range taints {
		if !corehelpers.TolerationsTolerateTaint(klog.Background(), slices.Concat(pod.Spec.Tolerations, wanted), &taint, false) {
			wanted = append(wanted, v1.Toleration{Key: taint.Key, Operator: v1.TolerationOpEqual, Value: taint.Value, Effect: taint.Effect})
		}
	}
	return wanted
}

func (a Admission) forbids(t v1.Toleration) bool {
	text := a.Namespace.Annotations[annotationAllowedTolerations]
	if text == "" {
		return false
	}
	var allowed []v1.Toleration
	return json.Unmarshal([]byte(text), &allowed) != nil || !tolerations.VerifyAgainstWhitelist(internal(t), internal(allowed...))
}

func internal(versioned ...v1.Toleration) []core.Toleration {
	converted := make([]core.Toleration, len(versioned))
	for i := range versioned {
		_ = corev1conversion.Convert_v1_Toleration_To_core_Toleration(&versioned[i], &converted[i], nil) // It copies fields.
	}
	return converted
}

// checkTolerations returns why the API server would refuse a pod that has them.
func checkTolerations(all []v1.Toleration) error {
	return corevalidation.ValidateTolerations(internal(all...), field.NewPath("tolerations"), corevalidation.PodValidationOptions{}).ToAggregate()
}

func (r *Rule) sendsToSpot() bool {
	return slices.ContainsFunc(r.Keys(), func(key string) bool {
		return slices.ContainsFunc(nodelabel.SpotValues(key), func(value string) bool { return r.sendsTo(key, value) })
	})
}

func (r *Rule) sendsToARM64() bool {
	return r.sendsTo(v1.LabelArchStable, linuxARM64.Arch) ||
		slices.ContainsFunc(r.PreferredPlatforms, func(p platform.Preference) bool { return linuxARM64.Includes(p.Platform) })
}

// ordinary is the labels of a node that no rule needs to send a pod to.
var ordinary = nodelabel.Set{v1.LabelArchStable: "amd64"}

// sendsTo reports whether the rule asks, by that label, for pods on the nodes that have a value of it. To allow a spill there is not enough.
func (r *Rule) sendsTo(key, value string) bool {
	node, asks := labels.Set{key: value}, r.EvenAcross == key
	if domain, _ := r.ValueIn(node); r.TopologyKey == key {
		asks = r.Discovered()
		for _, share := range r.Shares {
			asks = asks || (share.Domain == domain && share.Max > 0 && share.Weight+share.Min > 0)
		}
	}
	requirements, _ := r.NodeSelector.Requirements()
	for _, requirement := range requirements {
		if requirement.Key() != key {
			continue
		}
		if !requirement.Matches(node) {
			return false
		}
		asks = asks || requirement.Values().Has(value) || !requirement.Matches(ordinary)
	}
	return asks
}
