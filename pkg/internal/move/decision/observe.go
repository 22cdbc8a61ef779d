package decision

import (
	"encoding/json"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/berth-scheduler/berth/pkg/internal/kube/karmada"
	"github.com/berth-scheduler/berth/pkg/internal/kube/workload"
	"github.com/berth-scheduler/berth/pkg/internal/move"
	"github.com/berth-scheduler/berth/pkg/internal/spread"
	"github.com/berth-scheduler/berth/pkg/internal/spread/clusters"
)

// defaultDeadline is for workloads that have no progressDeadlineSeconds.
const defaultDeadline = 600

// WorkloadOf returns what an object of the hub and its binding say. The rule may be nil. The caller adds the template and the functions.
func WorkloadOf(kind string, object workload.Object, binding *karmada.ResourceBinding, members []clusters.Member, rule *spread.Rule, switches move.Switches) *Workload {
	w := &Workload{
		Name: object.GetName(), Replicas: int(binding.Spec.Replicas), Rule: rule, Generation: object.GetGeneration(), Deadline: defaultDeadline * time.Second,
		Counts: clusters.CountsOf(binding.Spec.Clusters), Members: members, Copies: make(map[string]Copy, len(members)), Paused: switches.Paused,
	}
	for _, m := range members {
		w.Copies[m.Name] = CopyOf(object, binding.StatusIn(m.Name))
	}
	w.Mobility, w.Stays = move.Switches{Disabled: switches.Disabled}.Mobility(kind, object, rule)
	w.Singleton = w.Replicas == 1 && move.Recreates(object)
	if w.Mobility != move.PlacedOnce {
		w.Pace = paceOf(object, w.Replicas)
	}
	if deployment, ok := object.(*appsv1.Deployment); ok {
		w.Deadline = time.Duration(ptr.Deref(deployment.Spec.ProgressDeadlineSeconds, defaultDeadline)) * time.Second
	}
	if built, ok := workload.Of(object); ok {
		w.Indivisible = clusters.Indivisible(built)
	}
	if last, ok := clusters.ReportOn(binding); ok {
		_, w.LastTarget = last.Counts()
	}
	return w
}

// TemplateOf returns a digest of a workload's pod template.
func TemplateOf(w workload.Workload) string {
	if w.Kind == workload.Pod {
		return Digest(nil) // Its metadata is the object's own, which changes with every write.
	}
	template, _ := json.Marshal(v1.PodTemplateSpec{ObjectMeta: *w.PodMeta, Spec: *w.PodSpec}) // Its types all encode.
	return Digest(template)
}

// CopyOf reads what Karmada last heard of an object in a member.
func CopyOf(object workload.Object, item karmada.MemberStatus) Copy {
	c := Copy{Counted: workload.ReplicasField(object) != nil, Applied: item.Applied, Failure: item.AppliedMessage}
	var status karmada.ReplicaStatus
	if !c.Counted || item.Status == nil || json.Unmarshal(item.Status.Raw, &status) != nil {
		return c
	}
	c.Generation, c.Observed = status.ResourceTemplateGeneration, status.ObservedGeneration >= status.Generation
	c.Replicas, c.Updated, c.Available = status.Replicas, status.UpdatedReplicas, status.AvailableReplicas
	switch object.(type) {
	case *appsv1.ReplicaSet: // It never replaces a pod for a new template.
		c.Updated = c.Replicas
	case *appsv1.StatefulSet: // Karmada leaves its observedGeneration out.
		c.Observed = true
	}
	return c
}
