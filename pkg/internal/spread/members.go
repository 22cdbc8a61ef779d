package spread

import (
	"fmt"
	"maps"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/berth-scheduler/berth/pkg/apis"
	"github.com/berth-scheduler/berth/pkg/internal/kube/watch"
)

// poolIndex gathers pods that may share a group. Unlike a group, a pool depends on the pod alone.
const poolIndex = "berth.dev/pool"

func poolOf(pod *v1.Pod) (string, bool) {
	if ref := metav1.GetControllerOfNoCopy(pod); isReplicaGroup(ref) {
		return pod.Namespace + "/" + string(ref.UID), Counts(pod)
	}
	return pod.Namespace, Counts(pod) && !neverSplit(pod)
}

func (r *Resolver) pool(name string) []*v1.Pod {
	pods, _ := r.pods.ByIndex(poolIndex, name) // It fails only if there is no such index.
	return watch.Typed[*v1.Pod](pods)
}

// Size returns how many pods the group of a pod is heading for: the larger of its live and Pending
// pods and its workload's replicas.
func (r *Resolver) Size(g *Group, pod *v1.Pod) int {
	name, _ := poolOf(pod)
	pods := r.pool(name)
	size := len(pods)
	if !isReplicaGroup(metav1.GetControllerOfNoCopy(pod)) {
		size = len(r.partition(pods)[g.Key])
	}
	return max(size, g.Workload.Replicas, 1)
}

// Members is a group and its live and Pending pods.
type Members struct {
	*Group
	Pods []*v1.Pod
	// Representative is the pod that the rule was found for.
	Representative *v1.Pod
}

// Invalid is a workload whose new pods will stay Pending, for a bad annotation.
type Invalid struct {
	Namespace string
	Workload  Workload
	Err       error
}

func (i Invalid) String() string {
	return fmt.Sprintf("new pods of %s in %s will stay Pending: %v", i.Workload, i.Namespace, i.Err)
}

// AllMembers returns every group that has a pod which the function wants, in no particular order, and the
// ReplicaSets and StatefulSets that would be one but for a bad annotation.
func (r *Resolver) AllMembers(wanted func(*v1.Pod) bool) (groups []Members, invalid []Invalid) {
	for _, name := range r.pods.ListIndexFuncValues(poolIndex) {
		for _, pods := range r.partition(r.pool(name)) {
			representative := r.representativeOf(pods, wanted)
			if representative == nil {
				continue
			}
			if g, err := r.GroupOf(representative); err != nil {
				invalid = append(invalid, Invalid{representative.Namespace, r.WorkloadOf(representative), err})
			} else if g != nil {
				groups = append(groups, Members{g, pods, representative})
			}
		}
	}
	return groups, invalid
}

// representativeOf returns the first by name of the wanted pods that have the commonest rule, or nil.
// A group's pods can differ in their labels, as when one is relabelled for debugging.
func (r *Resolver) representativeOf(pods []*v1.Pod, wanted func(*v1.Pod) bool) *v1.Pod {
	type source struct{ policy, annotation string }
	type party struct {
		first *v1.Pod
		size  int
	}
	parties := map[source]party{}
	var last *v1.Pod
	var rule source
	for _, pod := range pods {
		if !wanted(pod) {
			continue
		}
		if last == nil || !maps.Equal(last.Labels, pod.Labels) {
			last, rule.policy = pod, ""
			if matched := r.matching(pod); len(matched) > 0 {
				rule.policy = matched[0].rule.Policy
			}
		}
		rule.annotation = pod.Annotations[apis.AnnotationSpreadOnto]
		p := parties[rule]
		if p.first == nil || pod.Name < p.first.Name {
			p.first = pod
		}
		parties[rule] = party{p.first, p.size + 1}
	}
	var largest party
	for _, p := range parties {
		if p.size > largest.size || (p.size == largest.size && p.first.Name < largest.first.Name) {
			largest = p
		}
	}
	return largest.first
}

// partition divides a pool into its groups.
func (r *Resolver) partition(pool []*v1.Pod) map[GroupKey][]*v1.Pod {
	if len(pool) > 0 && isReplicaGroup(metav1.GetControllerOfNoCopy(pool[0])) {
		return map[GroupKey][]*v1.Pod{{}: pool}
	}
	groups := map[GroupKey][]*v1.Pod{}
	// A Job's pods follow one rule, which is found once for them all.
	byController := map[types.UID]*Group{}
	for _, pod := range pool {
		controller := ptr.Deref(metav1.GetControllerOfNoCopy(pod), metav1.OwnerReference{}).UID
		g, found := byController[controller]
		if !found || controller == "" || g == nil || g.Rule.groupBy != "" {
			g, _ = r.GroupOf(pod)
			byController[controller] = g
		}
		if g != nil {
			groups[g.Key] = append(groups[g.Key], pod)
		}
	}
	return groups
}
