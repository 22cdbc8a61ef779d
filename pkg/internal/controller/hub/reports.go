package hub

import (
	"cmp"
	"context"
	"slices"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/berth-scheduler/berth/pkg/apis/v1alpha1"
	"github.com/berth-scheduler/berth/pkg/internal/controller/status"
	"github.com/berth-scheduler/berth/pkg/internal/kube/karmada"
	"github.com/berth-scheduler/berth/pkg/internal/kube/watch"
	"github.com/berth-scheduler/berth/pkg/internal/move"
	"github.com/berth-scheduler/berth/pkg/internal/move/decision"
	"github.com/berth-scheduler/berth/pkg/internal/spread"
	"github.com/berth-scheduler/berth/pkg/internal/spread/clusters"
)

// report is one object's part in its policy's status.
type report struct {
	clusters.Report
	shadowed []string
}

// reportOf returns nil for an object that a status does not list: one that has finished, or has no replicas and no trouble.
func (h *Hub) reportOf(s *subject, d decision.Decision) *report {
	if s.rule == nil || clusters.Finished(s.object) || (d.Cause.Kind == move.OnTarget && !s.hasReplicas()) {
		return nil
	}
	r := &report{shadowed: s.choice.Shadowed, Report: clusters.Report{
		GroupStatus: d.Status, Policy: s.rule.Policy, Generation: s.rule.Generation, TopologyKey: s.rule.TopologyKey, Missing: source{h}.Missing(s.rule),
	}}
	r.Namespace, r.Name = s.Namespace, cmp.Or(s.pool(), s.String())
	return r
}

// reports gathers the objects' reports into their groups, each of which is one object or a pool. It is safe for concurrent use.
type reports struct {
	updater *status.Updater

	mu      sync.Mutex
	groupOf map[clusters.Key]spread.GroupKey
	// groups has the parts of each in order.
	groups map[spread.GroupKey][]part
	// summed is kept for its room, since each decision in a pool sums them all.
	summed []clusters.Report
}

type part struct {
	key clusters.Key
	*report
}

func newReports(updater *status.Updater) *reports {
	return &reports{updater: updater, groupOf: map[clusters.Key]spread.GroupKey{}, groups: map[spread.GroupKey][]part{}}
}

func groupKey(namespace, name, policy string) spread.GroupKey {
	return spread.GroupKey{Namespace: namespace, Name: name, UID: types.UID(policy)}
}

// put replaces an object's report. Nil removes it.
func (r *reports) put(key clusters.Key, next *report) {
	r.mu.Lock()
	defer r.mu.Unlock()
	placeIn := func(group spread.GroupKey) int {
		i, _ := slices.BinarySearchFunc(r.groups[group], key, func(p part, key clusters.Key) int { return compareKeys(p.key, key) })
		return i
	}
	old, had := r.groupOf[key]
	if had {
		i := placeIn(old)
		r.groups[old] = slices.Delete(r.groups[old], i, i+1)
		delete(r.groupOf, key)
	}
	var group spread.GroupKey
	if next != nil {
		group = groupKey(next.Namespace, next.Name, next.Policy)
		r.groupOf[key], r.groups[group] = group, slices.Insert(r.groups[group], placeIn(group), part{key, next})
		r.publish(group)
	}
	if had && old != group {
		r.publish(old)
	}
}

func (r *reports) publish(key spread.GroupKey) {
	group := r.groups[key]
	if len(group) == 0 {
		delete(r.groups, key)
		r.updater.Put(key, nil)
		return
	}
	shadowed := sets.New[string]()
	r.summed = r.summed[:0]
	for _, p := range group {
		r.summed = append(r.summed, p.Report)
		shadowed.Insert(p.shadowed...)
	}
	sum := clusters.Sum(r.summed)
	r.updater.Put(key, &status.Report{
		GroupStatus: sum.GroupStatus, Policy: sum.Policy, Generation: sum.Generation, Shadowed: sets.List(shadowed), Pods: sum.Size(), Skew: sum.Skew(),
	})
}

// peers returns the replicas of a pool's other workloads.
func (r *reports) peers(key clusters.Key, pool spread.GroupKey) clusters.Counts {
	r.mu.Lock()
	defer r.mu.Unlock()
	peers := clusters.Counts{}
	for _, other := range r.groups[pool] {
		if other.key == key {
			continue
		}
		for _, member := range other.Clusters {
			peers[member.Name] += int(member.Actual)
		}
	}
	return peers
}

// restorePools takes the reports that an earlier leader left, so that a new Job finds its peers whichever is decided first.
func (h *Hub) restorePools() {
	for _, binding := range watch.Typed[*karmada.ResourceBinding](h.bindings.GetStore().List()) {
		ref := binding.Spec.Resource
		key := clusters.Key{Kind: ref.Kind, Namespace: ref.Namespace, Name: ref.Name}
		if last, ok := clusters.ReportOn(binding); ok && last.Name != key.String() && h.object(key) != nil {
			h.reports.put(key, &report{Report: last})
		}
	}
}

// source answers the updater's questions.
type source struct{ *Hub }

// Behind names every policy while any object waits: which policy it will have is not known before it is decided.
func (s source) Behind() sets.Set[string] {
	s.mu.Lock()
	defer s.mu.Unlock()
	behind := sets.New[string]()
	if len(s.behind) > 0 || s.changing.Load() > 0 {
		for _, policy := range s.rules.Policies() {
			behind.Insert(policy.Name)
		}
	}
	return behind
}

func (s source) Missing(rule *spread.Rule) []string {
	return clusters.Missing(rule, clusters.Members(watch.Typed[*karmada.Cluster](s.clusters.GetStore().List()), schema.GroupVersionKind{}, nil))
}

// LabelFault returns none: on a hub, the cause of each workload that lacks a member names the key.
func (source) LabelFault(*spread.Rule) spread.LabelFault { return spread.LabelFault{} }

// timely gives each write of a status a deadline, which the client cannot have because it also watches.
type timely struct{ status.Writer }

func (t timely) UpdateStatus(ctx context.Context, policy *v1alpha1.SchedulePolicy, opts metav1.UpdateOptions) (*v1alpha1.SchedulePolicy, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	return t.Writer.UpdateStatus(ctx, policy, opts)
}
