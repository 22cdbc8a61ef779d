package weightedspread

import (
	"context"
	"fmt"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	fwk "k8s.io/kube-scheduler/framework"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"

	"github.com/berth-scheduler/berth/pkg/internal/kube/metrics"
	"github.com/berth-scheduler/berth/pkg/internal/spread"
	"github.com/berth-scheduler/berth/pkg/internal/upstream"
)

const reserveKey fwk.StateKey = "Reserve" + Name

type reserveState struct {
	number spread.Number
	policy string
	// spill describes why the pod is beyond its domain's share, if it is.
	spill string
}

func (s *reserveState) Clone() fwk.StateData { return s }

func (p *plugin) Reserve(_ context.Context, state fwk.CycleState, pod *v1.Pod, nodeName string) *fwk.Status {
	s, err := upstream.Read[*filterState](state, filterKey)
	if err != nil {
		return nil
	}
	node, err := p.handle.SnapshotSharedLister().NodeInfos().Get(nodeName)
	if err != nil {
		return fwk.AsStatus(err)
	}
	reserved := &reserveState{number: spread.NoSlot, policy: spread.MetricLabel(s.group.Rule.Policy), spill: spill(s.ranking, p.topology, node.Node())}
	p.mu.Lock()
	defer p.mu.Unlock()
	if d, ok := s.layout.DomainOf(node.Node()); ok {
		reserved.number = p.freeNumber(s, d, s.layout.CellOf(node.Node()))
	}
	p.reserved[pod.UID] = reserved.number
	state.Write(reserveKey, reserved)
	// The state lives until the pod is bound, and these grow with the domains. A pod group reserves once more after its trial.
	if !state.IsPodGroupSchedulingCycle() {
		state.Delete(filterKey)
		state.Delete(scoreKey)
	}
	return nil
}

// freeNumber returns a number of a domain that no live or reserved pod carries.
func (p *plugin) freeNumber(s *filterState, d, cell int) spread.Number {
	carried := make(sets.Set[spread.Number], s.counts[d])
	for peer := range s.peers.in(s.layout, d) {
		carried.Insert(p.numberOf(peer))
	}
	return s.layout.FreeNumber(d, cell, s.zones.size, carried.Has)
}

func (p *plugin) numberOf(pod *v1.Pod) spread.Number {
	if number, ok := p.reserved[pod.UID]; ok {
		// The write that binds a pod also sets this condition and copies the Binding's annotations.
		if _, scheduled := podutil.GetPodCondition(&pod.Status, v1.PodScheduled); scheduled == nil || scheduled.Status != v1.ConditionTrue {
			return number
		}
		delete(p.reserved, pod.UID)
	}
	return spread.NumberOf(pod)
}

// spill describes a placement that the group, at its full size, has no slot for. It returns "" for any other.
func spill(r *ranking, topology *spread.Topology, node *v1.Node) string {
	wanted := r.best(func(string) bool { return true })
	if wanted < 0 || r.of(node) <= r.ranks[wanted] {
		return ""
	}
	if d, ok := r.layout.DomainOf(node); ok && r.isDue(d) {
		return ""
	}
	rule, value := r.group.Rule, r.layout.Shares[wanted].Domain
	cause := "none could take it"
	if len(topology.Domains(rule)[value]) == 0 {
		cause = "no node has that value"
	}
	return fmt.Sprintf("Spilled to node %s: %s wanted a node with %s=%s, but %s", node.Name, rule, rule.TopologyKey, value, cause)
}

func (p *plugin) Unreserve(_ context.Context, _ fwk.CycleState, pod *v1.Pod, _ string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.reserved, pod.UID)
}

// Bind is DefaultBinder with annotations. The API server copies them onto the pod, so they cost no write of their own.
func (p *plugin) Bind(ctx context.Context, state fwk.CycleState, pod *v1.Pod, nodeName string) *fwk.Status {
	s, err := upstream.Read[*reserveState](state, reserveKey)
	if err != nil {
		return fwk.NewStatus(fwk.Skip)
	}
	binding := &v1.Binding{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID,
			Annotations: s.number.Annotations(pod, p.profile.Args.SetDeletionCost),
		},
		Target: v1.ObjectReference{Kind: "Node", Name: nodeName},
	}
	return fwk.AsStatus(upstream.Bind(ctx, p.handle, binding))
}

func (p *plugin) PostBind(_ context.Context, state fwk.CycleState, pod *v1.Pod, _ string) {
	if s, err := upstream.Read[*reserveState](state, reserveKey); err == nil && s.spill != "" {
		metrics.Spills.WithLabelValues(s.policy).Inc()
		p.handle.EventRecorder().Eventf(pod, nil, v1.EventTypeWarning, "Spilled", "Scheduling", "%.1000s", s.spill)
	}
}
