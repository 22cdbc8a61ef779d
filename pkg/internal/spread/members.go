package spread

import (
	"fmt"
	"maps"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/berth-scheduler/berth/pkg/apis"
	"github.com/berth-scheduler/berth/pkg/internal/spread/home"
)

// Members is a group and its pods.
type Members struct {
	// Group is nil if no rule splits the pods.
	*Group
	// Pods holds those that count, Pending ones included.
	Pods []*v1.Pod
	// Detached holds those that say they have left their ReplicaSet, terminating ones included.
	Detached []*v1.Pod
	// Foreign holds the pods that count, and that the caller did not ask for: those of other schedulers.
	Foreign sets.Set[types.UID]
	// Representative is the pod that the rule was found for, without its home.
	Representative *v1.Pod
	// Varied is true if some of the wanted pods have another policy or annotation than the representative.
	Varied bool
	// Invalid is set if a bad annotation is why there is no rule.
	Invalid *Invalid
	// Pool is nil unless the group is one.
	Pool *Pool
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

// membersOf sorts the pods of one group, and finds its rule from those that the function wants.
func (r *Resolver) membersOf(pods []*v1.Pod, wanted func(*v1.Pod) bool) Members {
	representative, varied := r.representativeOf(pods, wanted)
	m := Members{Foreign: sets.New[types.UID](), Pods: make([]*v1.Pod, 0, len(pods)), Representative: home.Stripped(representative), Varied: varied}
	for _, pod := range pods {
		if IsCounted(pod) {
			m.Pods = append(m.Pods, pod)
			if !wanted(pod) {
				m.Foreign.Insert(pod.UID)
			}
		}
		if DetachedFrom(pod) != nil {
			m.Detached = append(m.Detached, pod)
		}
	}
	if pod := representative; pod != nil { // Its home spares a search among its kin for one.
		var err error
		if m.Group, err = r.GroupOf(pod); err != nil {
			m.Invalid = &Invalid{pod.Namespace, r.WorkloadOf(pod), err}
		}
	}
	return m
}

// representativeOf returns the first by name of the wanted pods that have the commonest rule, or nil.
// A group's pods can differ in their labels, as when one is relabelled for debugging.
func (r *Resolver) representativeOf(pods []*v1.Pod, wanted func(*v1.Pod) bool) (_ *v1.Pod, varied bool) {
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
	return largest.first, len(parties) > 1
}
