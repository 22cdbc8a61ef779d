package spread

import (
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	deploymentutil "k8s.io/kubernetes/pkg/controller/deployment/util"

	"github.com/berth-scheduler/berth/pkg/internal/kube/workload"
)

// A pool's target counts the pods that are on their way, so that no pod is moved into a place that one of them is about to
// fill. It leaves out those that show signs of not coming, or one sick workload would keep their places from all the others.
// If they come after all they take the next slots, since the split of n pods is part of every larger one.

// Stalled is a workload of a pool that is not getting to its replicas.
type Stalled struct {
	Workload string
	// Lacks is how many pods it has yet to create. It is negative if it has too many.
	Lacks int
	// Why is in the cluster's own words where there are any. It may be empty.
	Why string
}

// Add counts one of the pool's workloads, which has these pods.
func (p *Pool) Add(obj runtime.Object, pods []*v1.Pod) {
	w, _ := replicatedOf(obj)
	lacks := w.replicas - len(pods)
	if lacks == 0 {
		return
	}
	why, stalled := whyStalled(obj, pods, lacks)
	if w.kind == workload.StatefulSet { // It has no condition for a refusal, and mostly waits for each pod before the next.
		p.Uncreated += min(max(lacks, 0), 1)
	} else if !stalled {
		p.Uncreated, p.Excess = p.Uncreated+max(lacks, 0), p.Excess+max(-lacks, 0)
		return
	}
	p.Stalled = append(p.Stalled, Stalled{w.kind + "/" + w.Name, lacks, why})
}

// whyStalled returns the sign that a Deployment or a ReplicaSet will not soon have the pods that it wants.
func whyStalled(obj runtime.Object, pods []*v1.Pod, lacks int) (string, bool) {
	switch o := obj.(type) {
	case *appsv1.ReplicaSet:
		if failure := ConditionOf(o, appsv1.ReplicaSetReplicaFailure); failure != nil {
			return failure.Message, true
		}
	case *appsv1.Deployment:
		failure, progress := deploymentutil.GetDeploymentCondition(o.Status, appsv1.DeploymentReplicaFailure), deploymentutil.GetDeploymentCondition(o.Status, appsv1.DeploymentProgressing)
		switch {
		case failure != nil:
			return failure.Message, true
		case progress != nil && progress.Status == v1.ConditionFalse:
			return progress.Message, true
		case o.Spec.Paused:
			return "it is paused", true
		case lacks > 0 && o.Status.Replicas > o.Status.UpdatedReplicas:
			return "its rollout waits for a pod that does not start", slices.ContainsFunc(pods, func(pod *v1.Pod) bool { return workload.Failing(pod) || isStranded(pod) })
		}
	}
	return "", false
}

// isStranded reports whether the scheduler has refused a pod, and is making no room for it.
func isStranded(pod *v1.Pod) bool {
	return pod.Spec.NodeName == "" && workload.Unschedulable(pod) != nil && pod.Status.NominatedNodeName == ""
}

// stranded counts the Pending pods that a pool's target leaves out. An autoscaler is asked for the room that a strict split's wait for.
func (t *Counts) stranded() int {
	n := 0
	if t.Pool == nil || (t.Autoscaled && t.Rule.Strict) {
		return n
	}
	for _, pod := range t.Pending {
		if isStranded(pod) {
			n++
		}
	}
	return n
}
