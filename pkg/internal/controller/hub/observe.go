package hub

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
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

// defaultDeadline is for workloads that have no progressDeadlineSeconds.
const defaultDeadline = 600

func (s *subject) hasReplicas() bool {
	if w, builtIn := workload.Of(s.object); builtIn {
		return clusters.Divided(w)
	}
	// Karmada knows the replicas of more kinds. One that is scaled to zero may look like any other object, but for its state.
	spec := &s.binding.Spec
	return spec.Replicas > 0 || spec.ReplicaRequirements != nil || s.binding.Annotations[apis.AnnotationSplitState] != ""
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
	s.cautions = simulations.end(w.Counts, d.Counts, now)
	return d
}

func (h *Hub) observe(s *subject, now time.Time) *decision.Workload {
	object, builtIn := s.workload()
	template, _ := json.Marshal(v1.PodTemplateSpec{ObjectMeta: *object.PodMeta, Spec: *object.PodSpec}) // Its types all encode.
	if object.Kind == workload.Pod {
		template = nil // Its metadata is the object's own, which changes with every write.
	}
	w := &decision.Workload{
		Name: cmp.Or(s.pool(), s.Name), Replicas: int(s.binding.Spec.Replicas), Rule: s.rule,
		Template: decision.Digest(template), Generation: s.object.GetGeneration(), Deadline: defaultDeadline * time.Second,
		Counts: clusters.CountsOf(s.binding.Spec.Clusters), Members: h.membersFor(s), Copies: map[string]decision.Copy{},
		Indivisible: clusters.Indivisible(object), Pooled: s.pool() != "",
	}
	own, _ := h.informers.Core().V1().Namespaces().Lister().Get(h.Namespace)
	w.Paused = spread.IsPaused(own)
	w.Mobility, w.Stays = move.Switches{Disabled: !h.rebalance.Enabled}.Mobility(s.Kind, s.object, s.rule)
	if deployment, ok := s.object.(*appsv1.Deployment); ok {
		w.Deadline = time.Duration(ptr.Deref(deployment.Spec.ProgressDeadlineSeconds, defaultDeadline)) * time.Second
	}
	w.Singleton = w.Replicas == 1 && move.Recreates(s.object)
	if w.Pooled {
		w.Peers = h.reports.peers(s.Key, groupKey(s.Namespace, s.pool(), s.rule.Policy))
	}
	if last, ok := clusters.ReportOn(s.binding); ok {
		_, w.LastTarget = last.Counts()
	}
	counted := builtIn && workload.ReplicasField(s.object) != nil
	for _, m := range w.Members {
		c := decision.Copy{Counted: counted}
		if i := slices.IndexFunc(s.binding.Status.AggregatedStatus, func(item karmada.MemberStatus) bool { return item.ClusterName == m.Name }); i >= 0 {
			c = copyOf(s.Kind, counted, s.binding.Status.AggregatedStatus[i])
		}
		if cluster := h.members[m.Name]; cluster != nil && cluster.cache != nil && builtIn {
			c.Pods = cluster.cache.Pods(s.Key, now)
		}
		w.Copies[m.Name] = c
	}
	return w
}

func copyOf(kind string, counted bool, item karmada.MemberStatus) decision.Copy {
	c := decision.Copy{Counted: counted, Applied: item.Applied, Failure: item.AppliedMessage}
	var status karmada.ReplicaStatus
	if !counted || item.Status == nil || json.Unmarshal(item.Status.Raw, &status) != nil {
		return c
	}
	c.Generation, c.Observed = status.ResourceTemplateGeneration, status.ObservedGeneration >= status.Generation
	c.Replicas, c.Updated, c.Available = status.Replicas, status.UpdatedReplicas, status.AvailableReplicas
	if kind == workload.ReplicaSet { // It never replaces a pod for a new template.
		c.Updated = c.Replicas
	}
	return c
}

// distribute decides the members of an object that has no replicas.
func (h *Hub) distribute(s *subject) decision.Decision {
	counts := clusters.CountsOf(s.binding.Spec.Clusters)
	if s.rule == nil {
		return decision.Decision{Counts: counts, Cause: move.Cause{Kind: move.NoRule}}
	}
	w := &decision.Whole{Rule: s.rule, Counts: counts, Members: h.membersFor(s), Copies: map[string]decision.Copy{}}
	for _, item := range s.binding.Status.AggregatedStatus {
		w.Copies[item.ClusterName] = copyOf(s.Kind, false, item)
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
