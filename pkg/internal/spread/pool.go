package spread

import (
	"cmp"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
)

// Pool is what a group that takes in whole workloads has besides its pods.
//
// Each workload counts with the replicas that it wants, and a Deployment with the pods of its newest revision alone.
// So a rollout leaves slots free and fills them again, and never makes another workload's pod a surplus.
type Pool struct {
	// Sets holds the pods of each ReplicaSet and StatefulSet as a group of their own, in order of name. Those of old revisions are among them.
	Sets []Members
	// Uncreated is how many pods the workloads have yet to create, and Excess how many they have yet to remove.
	Uncreated, Excess int
}

// pooled completes the members of a pool.
func (r *Resolver) pooled(m Members, wanted func(*v1.Pod) bool) Members {
	m.Pool = &Pool{}
	bySet := map[GroupKey][]*v1.Pod{}
	for _, pod := range slices.Concat(m.Pods, slices.DeleteFunc(slices.Clone(m.Detached), IsCounted)) {
		if ref := ControllerOf(pod); isReplicaGroup(ref) {
			bySet[keyOfController(pod, ref)] = append(bySet[keyOfController(pod, ref)], pod)
		}
	}
	for key, pods := range bySet {
		if set := r.membersOf(pods, wanted); set.Group != nil {
			set.Key, set.Workload = key, r.WorkloadOf(set.Representative)
			m.Pool.Sets = append(m.Pool.Sets, set)
		}
	}
	slices.SortFunc(m.Pool.Sets, func(a, b Members) int { return cmp.Compare(a.Key.Name, b.Key.Name) })

	m.Pods = slices.DeleteFunc(m.Pods, func(pod *v1.Pod) bool { return r.Superseded(r.WorkloadOf(pod)) })
	lacking := map[types.UID]int{}
	for _, obj := range r.workloadsIn(m.Group) {
		w, _ := replicatedOf(obj)
		lacking[w.UID] = w.replicas
	}
	for _, pod := range m.Pods {
		if !isReplicaGroup(ControllerOf(pod)) {
			continue
		}
		w := r.WorkloadOf(pod)
		owner := ControllerOf(pod).UID
		if deployment, ok := w.Object.(*appsv1.Deployment); ok {
			owner = deployment.UID
		}
		if _, known := lacking[owner]; known {
			lacking[owner]--
		}
	}
	for _, n := range lacking {
		m.Pool.Uncreated, m.Pool.Excess = m.Pool.Uncreated+max(n, 0), m.Pool.Excess+max(-n, 0)
	}
	return m
}

// LacksLabel returns the label that the rule pools by, if the group's pods do not have it.
func (g *Group) LacksLabel() string {
	if g.Rule.AcrossWorkloads && !g.Key.Pool {
		return g.Rule.GroupBy
	}
	return ""
}
