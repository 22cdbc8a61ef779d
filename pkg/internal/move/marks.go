package move

import (
	"slices"
	"strings"
	"unicode"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-scheduler/berth/pkg/apis"
	"github.com/berth-scheduler/berth/pkg/internal/spread"
)

// SafeToEvictVolumes lists the emptyDir volumes whose loss a pod accepts.
const SafeToEvictVolumes = safeToEvict + "-local-volumes"

const (
	safeToEvict  = "cluster-autoscaler.kubernetes.io/safe-to-evict"
	doNotDisrupt = "karpenter.sh/do-not-disrupt"
	doNotEvict   = "karpenter.sh/do-not-evict"
)

// MarkOf returns the annotation by which a pod asks to be left alone, or "".
func MarkOf(pod *v1.Pod) string {
	karpenter, marked := pod.Annotations[doNotDisrupt] // It may also hold a duration.
	switch autoscaler := pod.Annotations[safeToEvict]; {
	case HasOptedOut(pod.Annotations):
		return apis.AnnotationRebalance
	case marked && karpenter != "false":
		return doNotDisrupt
	case pod.Annotations[doNotEvict] == "true":
		return doNotEvict
	case autoscaler == "false" || autoscaler == "on-completion":
		return safeToEvict
	}
	return ""
}

// HasOptedOut reports whether the annotations of a pod or a workload forbid moves.
func HasOptedOut(annotations map[string]string) bool {
	return strings.EqualFold(strings.TrimSpace(annotations[apis.AnnotationRebalance]), "never")
}

// LocalVolumeOf returns an emptyDir on disk whose loss the pod has not accepted, or "".
func LocalVolumeOf(pod *v1.Pod) string {
	if pod.Annotations[safeToEvict] == "true" {
		return ""
	}
	accepted := strings.FieldsFunc(pod.Annotations[SafeToEvictVolumes], func(r rune) bool { return r == ',' || unicode.IsSpace(r) })
	for i := range pod.Spec.Volumes {
		if volume := &pod.Spec.Volumes[i]; volume.EmptyDir != nil && volume.EmptyDir.Medium == v1.StorageMediumDefault && !slices.Contains(accepted, volume.Name) {
			return volume.Name
		}
	}
	return ""
}

// Keeps returns what keeps a pod where it is, in one cluster or over several: a mark, or data on its node.
// The template is the one that the pod was made from.
func Keeps(pod *v1.Pod, _ *v1.PodSpec, _ *spread.Rule) (Cause, bool) {
	if key := MarkOf(pod); key != "" {
		return Cause{Kind: Marked, Subject: pod.Name, Detail: key + ": " + pod.Annotations[key]}, true
	}
	volume := LocalVolumeOf(pod)
	return Cause{Kind: LocalData, Subject: pod.Name, Detail: volume}, volume != ""
}
