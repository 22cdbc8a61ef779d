package move

import (
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"

	"github.com/berth-scheduler/berth/pkg/internal/kube/karmada"
	"github.com/berth-scheduler/berth/pkg/internal/kube/workload"
	"github.com/berth-scheduler/berth/pkg/internal/spread"
)

// Mobility says what may become of a replica once a member of a fleet has it.
type Mobility int

// The kinds of mobility.
const (
	// Movable replicas may run anywhere.
	Movable Mobility = iota
	// Pinned replicas are added and taken away, and never moved, even from a lost member.
	Pinned
	// PlacedOnce counts never change.
	PlacedOnce
)

// Mobility says what may become of the replicas of a hub's object, and why none is moved for the sake of the split, if none is.
// The rule may be nil.
func (s Switches) Mobility(kind string, object workload.Object, rule *spread.Rule) (Mobility, Cause) {
	w, builtIn := workload.Of(object)
	switch {
	case object.GetLabels()[karmada.LabelRetainReplicas] == "true":
		return PlacedOnce, Cause{Kind: Retained}
	case kind == workload.Job || kind == workload.Pod:
		return PlacedOnce, Cause{Kind: RunsOnce, Detail: kind}
	case !builtIn:
		return Pinned, Cause{Kind: UnknownKind, Detail: kind}
	case kind == workload.StatefulSet:
		return Pinned, Cause{Kind: StatefulInFleet}
	}
	if i := slices.IndexFunc(w.PodSpec.Volumes, func(v v1.Volume) bool { return v.PersistentVolumeClaim != nil }); i >= 0 {
		return Pinned, Cause{Kind: VolumeStaysBehind, Detail: w.PodSpec.Volumes[i].PersistentVolumeClaim.ClaimName}
	}
	if rule == nil {
		return Movable, Cause{Kind: NoRule}
	}
	if cause, off := s.Off(rule, spread.Workload{Kind: kind, Name: w.GetName(), Annotations: w.GetAnnotations()}, &Timer{}); off {
		return Movable, cause
	}
	if cause := KeepsInMember(w, nil, rule); cause.Kind != OnTarget {
		return Movable, cause
	}
	if w.Replicas == 1 && (rule.MaxSurge == 0 || Recreates(object)) {
		return Movable, Cause{Kind: LastReplica}
	}
	return Movable, Cause{}
}

// KeepsInMember returns what marks a workload of the hub, its template or one of its pods in a member as not to be moved.
func KeepsInMember(w workload.Workload, pods []*v1.Pod, rule *spread.Rule) Cause {
	if cause, out := optOut(w.String(), w.GetAnnotations()); out {
		return cause
	}
	template := &v1.Pod{ObjectMeta: *w.PodMeta, Spec: *w.PodSpec}
	template.Name = "template" // The messages begin with "pod".
	for _, pod := range append([]*v1.Pod{template}, pods...) {
		if cause, kept := Keeps(pod, w.PodSpec, rule); kept {
			return cause
		}
	}
	return Cause{}
}

// Recreates reports whether an object is a Deployment with the strategy Recreate.
func Recreates(object workload.Object) bool {
	deployment, ok := object.(*appsv1.Deployment)
	return ok && deployment.Spec.Strategy.Type == appsv1.RecreateDeploymentStrategyType
}
