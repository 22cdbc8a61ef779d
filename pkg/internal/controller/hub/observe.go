package hub

import (
	"cmp"
	"context"
	"sync"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/tools/cache"
	"k8s.io/utils/ptr"

	"github.com/berth-scheduler/berth/pkg/apis"
	"github.com/berth-scheduler/berth/pkg/internal/kube/karmada"
	"github.com/berth-scheduler/berth/pkg/internal/kube/watch"
	"github.com/berth-scheduler/berth/pkg/internal/kube/workload"
	"github.com/berth-scheduler/berth/pkg/internal/move"
	"github.com/berth-scheduler/berth/pkg/internal/move/decision"
	"github.com/berth-scheduler/berth/pkg/internal/spread"
	"github.com/berth-scheduler/berth/pkg/internal/spread/clusters"
)

func (s *subject) hasReplicas() bool {
	if w, builtIn := workload.Of(s.object); builtIn {
		return clusters.Divided(w)
	}
	if s.Kind == kindBudget {
		return false
	}
	// Karmada knows the replicas of more kinds. One that is scaled to zero may look like any other object, but for its state.
	spec := &s.binding.Spec
	return spec.Replicas > 0 || spec.ReplicaRequirements != nil || len(spec.Components) > 0 || s.interpreted.Components ||
		s.binding.Annotations[apis.AnnotationSplitState] != ""
}

// workload returns the object as a workload, and whether it is built in. Any other kind's pod is what Karmada knows of it.
func (s *subject) workload() (workload.Workload, bool) {
	if w, builtIn := workload.Of(s.object); builtIn {
		return w, true
	}
	needs := ptr.Deref(s.binding.Spec.ReplicaRequirements, karmada.ReplicaRequirements{})
	pod := &v1.Pod{Spec: v1.PodSpec{
		Containers:   []v1.Container{{Name: "replica", Resources: v1.ResourceRequirements{Requests: needs.ResourceRequest}}},
		NodeSelector: needs.NodeClaim.NodeSelector, Tolerations: needs.NodeClaim.Tolerations,
		Affinity: &v1.Affinity{NodeAffinity: &v1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: needs.NodeClaim.HardNodeAffinity}},
	}}
	pod.Namespace, pod.Name = s.Namespace, s.Name
	w, _ := workload.Of(pod)
	return w, false
}

// pool returns the name of the group that the object is split with, or "".
func (s *subject) pool() string {
	if w, builtIn := workload.Of(s.object); builtIn && s.rule != nil {
		return clusters.PoolOf(w, s.rule)
	}
	return ""
}

func (h *Hub) membersFor(s *subject) []clusters.Member {
	return clusters.Members(watch.Typed[*karmada.Cluster](h.clusters.GetStore().List()), s.kind.GroupVersionKind, s.binding.Spec.Placement.ClusterTolerations)
}

// divide decides the counts of an object that has replicas. The caller holds Hub.deciding.
func (h *Hub) divide(ctx context.Context, s *subject) decision.Decision {
	state := decision.StateOf(s.binding.Annotations[apis.AnnotationSplitState])
	now := h.Clock.Now()
	w, simulations := h.observe(s, now), h.newSimulations(ctx, s)
	w.Room, w.ImagesInDoubt = simulations.room, simulations.imagesInDoubt
	w.FormerPolicyDeleted = state.Policy != "" && h.rules.Policy(state.Policy) == nil
	w.TakeToken = func() bool { return h.pacer.Take(s.Key, now) }
	d := decision.Decide(w, state, now)
	if w.Stays.Kind == move.Retained {
		d.Cause = w.Stays
	}
	s.decided, s.cautions = d.Counts, simulations.end(w.Counts, d.Counts, now)
	return d
}

func (h *Hub) observe(s *subject, now time.Time) *decision.Workload {
	object, builtIn := s.workload()
	own, _ := h.informers.Core().V1().Namespaces().Lister().Get(h.Namespace)
	w := decision.WorkloadOf(s.Kind, s.object, s.binding, h.membersFor(s), s.rule, move.Switches{Disabled: !h.rebalance.Enabled, Paused: spread.IsPaused(own)})
	if revision := (revision{s.object.GetUID(), w.Generation}); !builtIn || s.revision != revision {
		s.template, s.revision = decision.TemplateOf(object), revision
	}
	w.Template = s.template
	if !builtIn && (!s.interpreted.Revises || len(s.binding.Spec.Components) > 0) {
		w.Indivisible, w.Replicas = true, max(w.Replicas, 1)
		w.Mobility, w.Stays = move.PlacedOnce, move.Cause{Kind: move.Indivisible, Detail: s.Kind}
	}
	if s.rule == nil && s.invalid == nil {
		w.Pace = nil // It is about to be released.
	}
	if pool := s.pool(); pool != "" {
		w.Name, w.Pooled, w.Peers = pool, true, h.reports.peers(s.Key, groupKey(s.Namespace, pool, s.rule.Policy))
	}
	for name, c := range w.Copies {
		if cluster := h.members[name]; cluster != nil && cluster.cache != nil && builtIn {
			c.Pods = cluster.cache.Pods(s.Key, now)
			w.Copies[name] = c
		}
	}
	w.Budgets = sync.OnceValue(func() []decision.Budget { return h.budgetsOf(s.Key, w.Members) })
	w.Keeps = func(member string) move.Cause {
		var pods []*v1.Pod
		if cluster := h.members[member]; cluster != nil && cluster.cache != nil {
			pods = cluster.cache.Live(s.Key)
		}
		return move.KeepsInMember(object, pods, cmp.Or(s.rule, &spread.Rule{}))
	}
	return w
}

// distribute decides the members of an object that has no replicas, and that may guard some.
func (h *Hub) distribute(s *subject, guards clusters.Counts) decision.Decision {
	counts := clusters.CountsOf(s.binding.Spec.Clusters)
	if s.rule == nil {
		return decision.Decision{Counts: counts, Cause: move.Cause{Kind: move.NoRule}}
	}
	w := &decision.Whole{Rule: s.rule, Counts: counts, Members: h.membersFor(s), Copies: map[string]decision.Copy{}, Guards: guards}
	for _, item := range s.binding.Status.AggregatedStatus {
		w.Copies[item.ClusterName] = decision.CopyOf(s.object, item)
	}
	_, runsPods := workload.Of(s.object) // No other workload's pods need a DaemonSet or a CronJob.
	w.InUse = func(member string) (used bool) {
		if runsPods {
			return false
		}
		_ = cache.ListAllByNamespace(h.bindings.GetIndexer(), s.Namespace, labels.Everything(), func(obj any) {
			if binding, ok := obj.(*karmada.ResourceBinding); ok && !used && clusters.CountsOf(binding.Spec.Clusters)[member] > 0 {
				report, ours := clusters.ReportOn(binding)
				used = ours && report.Policy == s.rule.Policy
			}
		})
		return used
	}
	return decision.Distribute(w)
}
