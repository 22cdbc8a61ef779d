package spread

import (
	"cmp"
	"slices"
	"strconv"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	deploymentutil "k8s.io/kubernetes/pkg/controller/deployment/util"
	"k8s.io/utils/ptr"

	"github.com/berth-scheduler/berth/pkg/internal/kube/workload"
)

// Pool is what a group that takes in whole workloads has besides its pods.
//
// Each workload counts with the replicas that it wants, and a Deployment with the pods of its newest revision alone.
// So a rollout leaves slots free and fills them again, and never makes another workload's pod a surplus.
type Pool struct {
	// Sets holds the pods of each ReplicaSet as a group of their own, in order of name. Those of old revisions are among them.
	Sets []Members
	// Uncreated is how many pods the workloads have yet to create, and Excess how many they have yet to remove.
	Uncreated, Excess int
}

// pooled completes the members of a pool.
func (r *Resolver) pooled(m Members, wanted func(*v1.Pod) bool) Members {
	m.Pool = &Pool{}
	bySet := map[GroupKey][]*v1.Pod{}
	for _, pod := range slices.Concat(m.Pods, slices.DeleteFunc(slices.Clone(m.Detached), IsCounted)) {
		if ref := ControllerOf(pod); isApps(ref, workload.ReplicaSet) {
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

	m.Pods = slices.DeleteFunc(m.Pods, r.NewRevisions(m.Pods).Superseded)
	lacking := r.replicasIn(m.Group)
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

// replicasIn returns the replicas that each of a pool's workloads wants, even one that has no pod at the moment.
func (r *Resolver) replicasIn(pool *Group) map[types.UID]int {
	namespace, replicas := pool.Key.Namespace, map[types.UID]int{}
	add := func(owner *metav1.ObjectMeta, template *v1.PodTemplateSpec, wanted *int32) {
		value, labelled := template.Labels[pool.Rule.GroupBy]
		if !labelled || pool.Workload.Name != pool.Rule.GroupBy+"="+value || owner.DeletionTimestamp != nil {
			return
		}
		annotation, err := fromAnnotations(owner.Annotations, template.Annotations)
		policies := r.matching(&v1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Labels: template.Labels}})
		if choice, _ := choose(policies, annotation, err); choice.Rule != nil && choice.Rule.Policy == pool.Rule.Policy {
			replicas[owner.UID] = int(ptr.Deref(wanted, 1))
		}
	}
	// Listers do not fail.
	deployments, _ := r.deployments.Deployments(namespace).List(labels.Everything())
	for _, d := range deployments {
		add(&d.ObjectMeta, &d.Spec.Template, d.Spec.Replicas)
	}
	statefulSets, _ := r.statefulSets.StatefulSets(namespace).List(labels.Everything())
	for _, s := range statefulSets {
		add(&s.ObjectMeta, &s.Spec.Template, s.Spec.Replicas)
	}
	replicaSets, _ := r.replicaSets.ReplicaSets(namespace).List(labels.Everything())
	for _, s := range replicaSets {
		if !isApps(metav1.GetControllerOfNoCopy(s), workload.Deployment) {
			add(&s.ObjectMeta, &s.Spec.Template, s.Spec.Replicas)
		}
	}
	return replicas
}

// Revisions tells the pods that their Deployment is replacing from those that are to stay.
type Revisions struct {
	// ofSet is by ReplicaSet, and newest by Deployment.
	ofSet  map[types.UID]revision
	newest map[types.UID]int
}

type revision struct {
	deployment types.UID
	number     int
}

// NewRevisions reads the revisions of pods. A Deployment learns of its own newest a moment after that has pods.
func (r *Resolver) NewRevisions(pods []*v1.Pod) Revisions {
	all := Revisions{map[types.UID]revision{}, map[types.UID]int{}}
	numberOf := func(meta *metav1.ObjectMeta) int {
		number, _ := strconv.Atoi(meta.Annotations[deploymentutil.RevisionAnnotation])
		return number
	}
	for _, pod := range pods {
		ref := ControllerOf(pod)
		if !isApps(ref, workload.ReplicaSet) {
			continue
		}
		if _, seen := all.ofSet[ref.UID]; seen {
			continue
		}
		var own revision
		w := r.WorkloadOf(pod)
		if deployment, ok := w.Object.(*appsv1.Deployment); ok && numberOf(&w.ReplicaSet.ObjectMeta) > 0 {
			own = revision{deployment.UID, numberOf(&w.ReplicaSet.ObjectMeta)}
			all.newest[deployment.UID] = max(all.newest[deployment.UID], own.number, numberOf(&deployment.ObjectMeta))
		}
		all.ofSet[ref.UID] = own
	}
	return all
}

// Superseded reports whether one of those pods is of an old revision.
func (all Revisions) Superseded(pod *v1.Pod) bool {
	own := all.ofSet[ptr.Deref(ControllerOf(pod), metav1.OwnerReference{}).UID]
	return own.number < all.newest[own.deployment]
}

// Rolling reports whether any is.
func (all Revisions) Rolling() bool {
	for _, own := range all.ofSet {
		if own.number < all.newest[own.deployment] {
			return true
		}
	}
	return false
}

// LacksLabel returns the label that the rule pools by, if the group's pods do not have it.
func (g *Group) LacksLabel() string {
	if g.Rule.AcrossWorkloads && !g.Key.Pool {
		return g.Rule.GroupBy
	}
	return ""
}
