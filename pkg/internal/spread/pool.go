package spread

import (
	"cmp"
	"slices"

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
	// Uncreated is how many pods the workloads are about to create, and Excess how many they are about to remove.
	Uncreated, Excess int
	// Stalled holds the workloads whose pods are not all among those, in order of name.
	Stalled []Stalled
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
	byOwner := map[types.UID][]*v1.Pod{}
	for _, pod := range m.Pods {
		if owner, ok := replicatedOf(r.WorkloadOf(pod).Object); ok {
			byOwner[owner.UID] = append(byOwner[owner.UID], pod)
		}
	}
	for _, obj := range r.workloadsIn(m.Group) {
		w, _ := replicatedOf(obj)
		m.Pool.Add(obj, byOwner[w.UID])
	}
	slices.SortFunc(m.Pool.Stalled, func(a, b Stalled) int { return cmp.Compare(a.Workload, b.Workload) })
	return m
}

// LacksLabel returns the label that the rule pools by, if the group's pods do not have it.
func (g *Group) LacksLabel() string {
	if g.Rule.AcrossWorkloads && !g.Key.Pool {
		return g.Rule.GroupBy
	}
	return ""
}
