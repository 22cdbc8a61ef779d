package move

import (
	"slices"
	"strings"
	"unicode"

	v1 "k8s.io/api/core/v1"
	"k8s.io/kubernetes/pkg/apis/scheduling"
	"k8s.io/utils/ptr"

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

// markOf returns the annotation by which a pod asks to be left alone, or "".
func markOf(pod *v1.Pod) string {
	karpenter, marked := pod.Annotations[doNotDisrupt] // It may also hold a duration.
	switch autoscaler := pod.Annotations[safeToEvict]; {
	case hasOptedOut(pod.Annotations):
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

// hasOptedOut reports whether the annotations of a pod or a workload forbid moves. Whoever wrote a value that is not known meant to.
func hasOptedOut(annotations map[string]string) bool {
	return strings.TrimSpace(annotations[apis.AnnotationRebalance]) != ""
}

// localVolumeOf returns an emptyDir on disk whose loss the pod has not accepted, or "". One that its template lacks was injected, as by a mesh, and does not count.
func localVolumeOf(pod *v1.Pod, template *v1.PodSpec) string {
	if pod.Annotations[safeToEvict] == "true" {
		return ""
	}
	accepted := strings.FieldsFunc(pod.Annotations[SafeToEvictVolumes], func(r rune) bool { return r == ',' || unicode.IsSpace(r) })
	for i := range pod.Spec.Volumes {
		volume := &pod.Spec.Volumes[i]
		if volume.EmptyDir != nil && volume.EmptyDir.Medium == v1.StorageMediumDefault && !slices.Contains(accepted, volume.Name) &&
			slices.ContainsFunc(template.Volumes, func(own v1.Volume) bool { return own.Name == volume.Name }) {
			return volume.Name
		}
	}
	return ""
}

// Keeps returns what keeps a pod where it is, in one cluster or over several: a mark, or data on its node.
// The template is the one that the pod was made from.
func Keeps(pod *v1.Pod, template *v1.PodSpec, rule *spread.Rule) (Cause, bool) {
	if cause, _ := optOut("pod "+pod.Name, pod.Annotations); cause.Kind == UnknownMark {
		return cause, true
	}
	if key := markOf(pod); key != "" {
		return Cause{Kind: Marked, Subject: pod.Name, Detail: key + ": " + pod.Annotations[key]}, true
	}
	volume := localVolumeOf(pod, template)
	return Cause{Kind: LocalData, Subject: pod.Name, Detail: volume}, volume != "" && !rule.DiscardEmptyDirs
}

// spare returns why a pod must not start to move.
func (g *Group) spare(pod *v1.Pod) (Cause, bool) {
	if cause, held := g.holds(pod); held {
		return cause, true
	}
	return Cause{Kind: OnCordonedNode, Subject: pod.Name, Detail: pod.Spec.NodeName}, IsCordoned(g.nodeOf(pod))
}

// holds returns why a pod must not be given up, wherever it is.
func (g *Group) holds(pod *v1.Pod) (Cause, bool) {
	because := func(kind Kind, detail string) (Cause, bool) {
		return Cause{Kind: kind, Subject: pod.Name, Detail: detail}, true
	}
	template, owner := &pod.Spec, g.OwnerOf(pod)
	if owner.Remakes() {
		template = owner.controller().PodSpec
	}
	if cause, kept := Keeps(pod, template, g.Rule); kept {
		return cause, true
	}
	if claim := g.exclusiveClaimOf(pod, owner); claim != "" {
		return because(ExclusiveVolume, claim)
	}
	switch {
	case g.Foreign.Has(pod.UID):
		return because(OtherScheduler, pod.Spec.SchedulerName)
	case ptr.Deref(pod.Spec.Priority, 0) >= scheduling.SystemCriticalPriority:
		return because(SystemCritical, pod.Spec.PriorityClassName)
	case slices.ContainsFunc(pod.Spec.ResourceClaims, func(c v1.PodResourceClaim) bool { return c.ResourceClaimTemplateName != nil }):
		return because(OwnsDevices, "")
	}
	return Cause{}, false
}

// hasMovableOwner reports whether the pods have a controller whose pods the rule lets move.
func (g *Group) hasMovableOwner() bool {
	return g.Remakes() && g.controller().GetDeletionTimestamp() == nil && (g.Stateful == nil || g.Rule.StatefulSets)
}

// LastingHold returns what keeps one of a controller's pods where it is until someone edits its workload, its budget or its
// rule. What ends by itself, such as a rollout, does not count. The group needs no counts.
func (g *Group) LastingHold(pod *v1.Pod) (Cause, bool) {
	if cause, off := g.Off(g.Rule, g.Workload, &Timer{}); off {
		return cause, true
	}
	if !g.hasMovableOwner() {
		return Cause{Kind: NoReplicaSet}, true
	}
	if cause, held := g.holds(pod); held {
		return cause, true
	}
	if cause, forbids := g.budgetThat(NeverAllows, pod); forbids {
		return cause, true
	}
	return Cause{Kind: LastPod}, !g.Surges() && g.replicas() <= 1
}

// exclusiveClaimOf returns a claim that all of a controller's pods mount, and that only one node can, or "".
func (g *Group) exclusiveClaimOf(pod *v1.Pod, owner Owner) string {
	for i := range pod.Spec.Volumes {
		volume := &pod.Spec.Volumes[i]
		source := volume.PersistentVolumeClaim
		if source == nil || (owner.Stateful != nil &&
			slices.ContainsFunc(owner.Stateful.Spec.VolumeClaimTemplates, func(own v1.PersistentVolumeClaim) bool { return own.Name == volume.Name })) {
			continue
		}
		claim, err := g.Claims.Get(source.ClaimName)
		if err != nil {
			return source.ClaimName
		}
		modes := claim.Status.AccessModes // Those of its volume, which may allow more than it asked for.
		if len(modes) == 0 {
			modes = claim.Spec.AccessModes
		}
		readOnly := slices.Contains(modes, v1.ReadOnlyMany) && (source.ReadOnly || len(modes) == 1)
		if slices.Contains(claim.Spec.AccessModes, v1.ReadWriteOncePod) || (!slices.Contains(modes, v1.ReadWriteMany) && !readOnly) {
			return source.ClaimName
		}
	}
	return ""
}
