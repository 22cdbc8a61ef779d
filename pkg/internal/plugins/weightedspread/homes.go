package weightedspread

import (
	"maps"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	"github.com/berth-scheduler/berth/pkg/internal/spread"
	"github.com/berth-scheduler/berth/pkg/internal/spread/home"
	"github.com/berth-scheduler/berth/pkg/internal/spread/split"
)

// homing is what a pod's home adds to its ranking. It is nil for a pod that has none.
type homing struct {
	domain, cell int
	// awaitedDomains and awaitedCells hold the homes of peers that have no node yet. An autoscaler's nodes arrive one
	// by one, and the first must not be filled by whichever pods come.
	awaitedDomains, awaitedCells sets.Set[int]
	// waitsSince is zero unless a node of the pod's home is starting. The pod then keeps off the other nodes that
	// were bought since, or its own would be left empty.
	waitsSince time.Time
	// waitsFor is how much longer it may.
	waitsFor time.Duration
}

// bootTimeout is how long after its creation a node is waited for.
const bootTimeout = 2 * time.Minute

func (p *plugin) homingOf(pod *v1.Pod, group *spread.Group, layout spread.Layout) *homing {
	d, cell, ok := layout.HomeIn(home.Of(pod))
	if !ok || !group.Autoscaled {
		return nil
	}
	h := &homing{domain: d, cell: cell, awaitedDomains: sets.New[int](), awaitedCells: sets.New[int]()}
	if h.waitsFor = p.bootingFor(pod, group.Rule); h.waitsFor > 0 {
		// Only those of the last bootTimeout are kept off, so a home whose nodes keep failing to start holds nobody up.
		h.waitsSince = slices.MaxFunc([]time.Time{pod.CreationTimestamp.Time, p.timeout.clock.Now().Add(-bootTimeout)}, time.Time.Compare)
	}
	peers := p.profile.Resolver.PendingReplicas(pod)
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, peer := range peers {
		if _, assumed := p.reserved[peer.UID]; assumed || peer.UID == pod.UID || len(peer.Spec.SchedulingGates) > 0 {
			continue
		}
		// A peer that admission has made larger may never fit where this pod does.
		if d, cell, ok := layout.HomeIn(home.Of(peer)); ok && (!h.awaitedDomains.Has(d) || !h.awaitedCells.Has(cell)) && sameSize(pod, peer) {
			h.awaitedDomains.Insert(d)
			h.awaitedCells.Insert(cell)
		}
	}
	h.awaitedCells.Delete(split.NoCell)
	return h
}

// bootingFor returns how much longer a pod may wait for a node that is starting in its home, or 0.
func (p *plugin) bootingFor(pod *v1.Pod, rule *spread.Rule) time.Duration {
	h, now := home.Of(pod), p.timeout.clock.Now()
	var left time.Duration
	for _, node := range p.topology.Where("starting", isStarting) {
		if own := node.CreationTimestamp.Add(bootTimeout).Sub(now); own > left && rule.Holds(h, node) {
			left = own
		}
	}
	return left
}

// isStarting knows Karpenter's labels too, since a startup taint can have any name.
func isStarting(node *v1.Node) bool {
	return (node.Labels["karpenter.sh/nodepool"] != "" && node.Labels["karpenter.sh/initialized"] == "") ||
		slices.ContainsFunc(node.Spec.Taints, func(taint v1.Taint) bool { return taint.Key == v1.TaintNodeNotReady })
}

func sameSize(a, b *v1.Pod) bool {
	same := func(a, b v1.ResourceList) bool { return maps.EqualFunc(a, b, resource.Quantity.Equal) }
	alike := func(a, b v1.Container) bool { return same(a.Resources.Requests, b.Resources.Requests) }
	whole := func(pod *v1.Pod) v1.ResourceList {
		return ptr.Deref(pod.Spec.Resources, v1.ResourceRequirements{}).Requests
	}
	return slices.EqualFunc(a.Spec.Containers, b.Spec.Containers, alike) && slices.EqualFunc(a.Spec.InitContainers, b.Spec.InitContainers, alike) &&
		same(a.Spec.Overhead, b.Spec.Overhead) && same(whole(a), whole(b))
}

// refusal returns the rank with which a pod keeps off a node of domain d, if it does: to leave it to a peer, or to
// wait for one of its own home.
func (h *homing) refusal(d int, layout spread.Layout, node *v1.Node) (rank, bool) {
	if h == nil || (d == h.domain && (h.cell == split.NoCell || layout.CellOf(node) == h.cell)) {
		return 0, false
	}
	awaited := h.awaitedDomains.Has(d)
	if d == h.domain {
		awaited = h.awaitedCells.Has(layout.CellOf(node))
	}
	if awaited {
		return rankAwaited, true
	}
	return rankPassedOver, h.waitsFor > 0 && !node.CreationTimestamp.Time.Before(h.waitsSince)
}

// mayHaveYieldedTo reports whether a pod may have left some nodes to a peer, while that had none.
func mayHaveYieldedTo(pod, peer *v1.Pod) bool {
	own, other, set := home.Of(pod), home.Of(peer), metav1.GetControllerOfNoCopy(pod)
	return own != other && own.Key != "" && other.Key != "" && set != nil && metav1.IsControlledBy(peer, &metav1.ObjectMeta{UID: set.UID})
}
