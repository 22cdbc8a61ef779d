package move

import (
	"cmp"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"
	nodeutil "k8s.io/kubernetes/pkg/controller/util/node"

	"github.com/berth-scheduler/berth/pkg/internal/kube/workload"
	"github.com/berth-scheduler/berth/pkg/internal/spread"
)

// available reports whether a pod has been ready for minReadySeconds, and is on a Ready node.
func (d *decider) available(pod *v1.Pod) bool {
	return podutil.IsPodReady(pod) && isReady(d.nodeOf(pod)) && !d.Before(d.availableAt(pod))
}

// availableAt is for a ready pod.
func (o Owner) availableAt(pod *v1.Pod) time.Time {
	if o.minReady() == 0 {
		return time.Time{}
	}
	return podutil.GetPodReadyCondition(pod.Status).LastTransitionTime.Add(o.minReady())
}

// isYoung reports whether a pod is young enough to be still on its way up.
func (d *decider) isYoung(pod *v1.Pod) bool {
	return d.Before(pod.CreationTimestamp.Add(d.progressDeadline()))
}

// isStarting is for a pod that is not available.
func (d *decider) isStarting(pod *v1.Pod) bool {
	return !workload.Failing(pod) && workload.Unschedulable(pod) == nil && d.isYoung(pod)
}

// newPodsFail reports whether the youngest pods show that a replacement would not run. One that fails among others may be alone in that.
func (d *decider) newPodsFail() bool {
	failing := slices.DeleteFunc(slices.Clone(d.unavailable), func(pod *v1.Pod) bool { return !workload.Failing(pod) })
	if len(failing) == 0 || len(failing) < min(len(d.Pods), 2) {
		return false
	}
	slices.SortFunc(failing, byAge)
	older := failing[max(len(failing)-2, 0)]
	return !slices.ContainsFunc(d.Pods, func(pod *v1.Pod) bool { return byAge(pod, older) >= 0 && d.available(pod) }) && d.isYoung(older)
}

// ReadySince returns when a node last became Ready, or zero if it is not.
func ReadySince(node *v1.Node) time.Time {
	if !isReady(node) {
		return time.Time{}
	}
	if _, ready := nodeutil.GetNodeCondition(&node.Status, v1.NodeReady); ready != nil && !ready.LastTransitionTime.IsZero() {
		return ready.LastTransitionTime.Time
	}
	return node.CreationTimestamp.Time
}

func isReady(node *v1.Node) bool {
	if node == nil || hasTaint(node, v1.TaintNodeNotReady, v1.TaintNodeUnreachable) {
		return false
	}
	_, ready := nodeutil.GetNodeCondition(&node.Status, v1.NodeReady)
	return ready == nil || ready.Status == v1.ConditionTrue
}

// IsCordoned reports whether a node, which may be nil, is being drained. It also knows the taints with which autoscalers begin that.
func IsCordoned(node *v1.Node) bool {
	return node != nil && (node.Spec.Unschedulable || hasTaint(node, v1.TaintNodeUnschedulable, "karpenter.sh/disrupted", "ToBeDeletedByClusterAutoscaler"))
}

func hasTaint(node *v1.Node, keys ...string) bool {
	return slices.ContainsFunc(node.Spec.Taints, func(taint v1.Taint) bool { return slices.Contains(keys, taint.Key) })
}

func (g *Group) hasUnschedulable() bool {
	return slices.ContainsFunc(g.Pending, func(pod *v1.Pod) bool {
		return workload.Unschedulable(pod) != nil && pod.Status.NominatedNodeName == ""
	})
}

// creationFailure returns the API server's refusal of the group's new pods, or nil.
func (g *Group) creationFailure() *appsv1.ReplicaSetCondition {
	return spread.ConditionOf(g.Set, appsv1.ReplicaSetReplicaFailure)
}

// whyUnavailable says what keeps the group from having all its pods.
func (d *decider) whyUnavailable() Cause {
	switch {
	case d.hasUnschedulable():
		return Cause{Kind: NoRoom}
	case len(d.unavailable) > 0:
		pod := slices.MinFunc(d.unavailable, byName)
		if len(d.Pending) > 0 {
			pod = slices.MinFunc(d.Pending, byName)
		}
		return Cause{Kind: Unavailable, Subject: pod.Name, Detail: d.ailment(pod)}
	case d.creationFailure() != nil:
		return Cause{Kind: Missing, Detail: d.creationFailure().Message}
	}
	return Cause{Kind: Missing}
}

// ailment says, in the cluster's own words where it has any, why a pod is not available.
func (d *decider) ailment(pod *v1.Pod) string {
	switch {
	case len(pod.Spec.SchedulingGates) > 0:
		return "it waits for the scheduling gate " + pod.Spec.SchedulingGates[0].Name
	case workload.Unschedulable(pod) != nil:
		return workload.Unschedulable(pod).Message
	case pod.Spec.NodeName == "":
		return "it has no node yet"
	case !isReady(d.nodeOf(pod)):
		return "its node " + pod.Spec.NodeName + " is not Ready"
	case podutil.IsPodReady(pod):
		return "it has not been ready for minReadySeconds"
	}
	for _, container := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		if waiting := container.State.Waiting; waiting != nil {
			return strings.TrimSpace(waiting.Reason + " " + waiting.Message)
		}
	}
	return "it is not ready"
}

func byName(a, b *v1.Pod) int {
	return cmp.Compare(a.Name, b.Name)
}

// byAge puts the older pod first.
func byAge(a, b *v1.Pod) int {
	return a.CreationTimestamp.Compare(b.CreationTimestamp.Time)
}
