package weightedspread

import (
	"context"
	"slices"
	"sync"

	v1 "k8s.io/api/core/v1"
	corehelpers "k8s.io/component-helpers/scheduling/corev1"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/utils/ptr"

	"github.com/berth-scheduler/berth/pkg/internal/spread"
	"github.com/berth-scheduler/berth/pkg/internal/upstream"
)

// Upstream preempts only for a pod that fits nowhere. So under preempt a pod first requires its share, as under
// DoNotSchedule. PostFilter then lets DefaultPreemption act if that will do no harm, and otherwise has the pod spill.

// mayRequireShare reports whether anything could come of a pod's requiring its share.
func (p *plugin) mayRequireShare(state fwk.CycleState, pod *v1.Pod, group *spread.Group) bool {
	if !group.Rule.Preempt || ptr.Deref(pod.Spec.PreemptionPolicy, "") == v1.PreemptNever || pod.Spec.SchedulingGroup != nil || p.preemptor() == nil {
		return false
	}
	if p.waker.Handle == nil {
		return upstream.PreemptionOfferIn(state) != nil
	}
	return !group.Rule.Strict && p.timeout.lasts(pod.UID)
}

// requireShare returns the ranking of a pod that requires its share, or nil if no pod of a lower priority is in a domain where it is due.
func (p *plugin) requireShare(pod *v1.Pod, r *ranking, nodes []fwk.NodeInfo) *ranking {
	required, priority := r.remade(pod, r.counts, true), corehelpers.PodPriority(pod)
	if !slices.ContainsFunc(nodes, func(node fwk.NodeInfo) bool {
		return slices.ContainsFunc(node.GetPods(), func(other fwk.PodInfo) bool { return corehelpers.PodPriority(other.GetPod()) < priority }) &&
			!required.of(node.Node()).refused()
	}) {
		return nil
	}
	return required
}

// choice prefers the nodes of the best zone, counting the peers that have preempted and wait. It spares the
// group's own pods, whose preemption would gain the split nothing.
func (p *plugin) choice(s *filterState, pod *v1.Pod) upstream.Choice {
	zones := sync.OnceValue(func() zoneRanking {
		inDomains, inCells := s.peers.count(s.layout)
		p.addNominees(s.ranking, pod, inDomains, inCells)
		return rankZones(pod, s.group, s.layout, inDomains, inCells)
	})
	return upstream.Choice{
		Rank: func(node *v1.Node) int64 { return int64(zones().refine(s.withNominees().of(node), node)) },
		Spared: func(pod *v1.Pod) bool {
			key, _ := p.profile.Resolver.KeyOf(pod)
			return key == s.group.Key
		},
	}
}

func (p *plugin) PostFilter(ctx context.Context, state fwk.CycleState, pod *v1.Pod, statuses fwk.NodeToStatusReader) (*fwk.PostFilterResult, *fwk.Status) {
	s, err := upstream.Read[*filterState](state, filterKey)
	if err == nil && s.homing != nil && s.homing.waitsFor > 0 { // No event marks the end of that wait.
		p.timeout.clock.AfterFunc(s.homing.waitsFor, func() { p.wakeIfPending(pod) })
	}
	if err != nil || !s.requiresShare {
		return nil, fwk.NewStatus(fwk.Unschedulable)
	}
	if awaits := p.preemptor().AwaitsVictims(ctx, pod, statuses); awaits || p.mayPreempt(ctx, state, pod, s, statuses) {
		wake := func() { p.wakeIfPending(pod) }
		p.timeout.start(pod.UID, wake)
		if !awaits { // If a peer has just taken the same victim, upstream waits for a deletion that is already past.
			p.timeout.clock.AfterFunc(secondLook, wake)
		}
		return nil, fwk.NewStatus(fwk.Unschedulable)
	}
	p.timeout.end(pod.UID)
	p.wakeIfPending(pod)
	// This status keeps DefaultPreemption from running.
	noNomination := &fwk.PostFilterResult{NominatingInfo: &fwk.NominatingInfo{NominatingMode: fwk.ModeOverride}}
	return noNomination, fwk.NewStatus(fwk.UnschedulableAndUnresolvable, "no pod can be preempted for the split, so this one will spill")
}

// mayPreempt leaves DefaultPreemption only the node that the dry run has found, if it has found one.
func (p *plugin) mayPreempt(ctx context.Context, state fwk.CycleState, pod *v1.Pod, s *filterState, statuses fwk.NodeToStatusReader) bool {
	nodes, err := statuses.NodesForStatusCode(p.handle.SnapshotSharedLister().NodeInfos(), fwk.Unschedulable)
	if err != nil {
		return false
	}
	node, victims := p.preemptor().DryRun(ctx, state, pod, nodes, p.choice(s, pod))
	p.preemptor().Spend(victims)
	s.preemptOn = node
	return node != ""
}

func (p *plugin) wakeIfPending(pod *v1.Pod) {
	if upstream.IsPending(p.handle.SharedInformerFactory().Core().V1().Pods().Lister(), pod) {
		p.waker.Pod(pod)
	} else {
		p.timeout.forget(pod.UID)
	}
}
