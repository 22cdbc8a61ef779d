package move

import (
	"cmp"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"

	"github.com/berth-scheduler/berth/pkg/apis/v1alpha1"
	"github.com/berth-scheduler/berth/pkg/internal/kube/workload"
	"github.com/berth-scheduler/berth/pkg/internal/spread"
)

// Move is a move under way.
type Move struct {
	// PodMove has no name until it is stored.
	*v1alpha1.PodMove
	// Old is nil once it is terminating or gone, and Replacement while the controller has made none.
	Old, Replacement *v1.Pod
	// Peer is some pod of the same controller.
	Peer *v1.Pod
	// Owner is the controller's.
	Owner Owner
}

// Precedes reports whether a pod of its controller may be the move's replacement.
func (m Move) Precedes(pod *v1.Pod) bool {
	s := &m.Spec
	if s.Controller.Kind == workload.StatefulSet {
		return pod.Name == s.Pod.Name && pod.UID != s.Pod.UID
	}
	return s.Newest.Before(&pod.CreationTimestamp) || (s.Newest.Equal(&pod.CreationTimestamp) && !slices.Contains(s.Peers, pod.Name))
}

// Placed reports whether the replacement has a node.
func (m Move) Placed() bool {
	return m.Replacement != nil && m.Replacement.Spec.NodeName != ""
}

// detached reports whether the old pod runs outside its ReplicaSet.
func (m Move) detached() bool {
	return m.Old != nil && spread.IsDetached(m.Old)
}

// added returns how many replicas the controller has gained since the move began.
func (m Move) added() int {
	if m.Owner.Set == nil || m.Name == "" {
		return 0
	}
	return max(m.Owner.replicas()-int(m.Spec.Replicas), 0)
}

// MovesOf returns the moves under way of one controller's pods, the latest first.
func MovesOf(members spread.Members, owner Owner, now time.Time) []Move {
	var moves []Move
	taken := func(pod *v1.Pod) bool {
		return slices.ContainsFunc(moves, func(m Move) bool { return m.Old == pod || m.Replacement == pod })
	}
	for _, record := range slices.Backward(owner.History) {
		if record.Status.Phase != v1alpha1.MoveRunning {
			continue
		}
		m := Move{PodMove: record, Peer: members.Representative, Owner: owner}
		for _, pod := range slices.Concat(members.Detached, members.Pods) {
			if pod.UID == record.Spec.Pod.UID && spread.IsLive(pod) && !taken(pod) {
				m.Old = pod
			}
		}
		moves = append(moves, m)
	}
	for _, pod := range slices.SortedFunc(slices.Values(members.Detached), byName) {
		if spread.IsLive(pod) && !taken(pod) {
			moves = append(moves, Move{PodMove: unrecorded(pod, now), Old: pod, Owner: owner})
		}
	}
	for i, m := range moves {
		fresh := slices.DeleteFunc(slices.Clone(members.Pods), func(pod *v1.Pod) bool { return !m.Precedes(pod) || taken(pod) })
		moves[i].Replacement = m.replacementAmong(fresh, len(members.Pods), now)
	}
	return moves
}

// replacementAmong chooses among the pods that are new since the move began, out of a total. The youngest are those of a scale-up.
// Of the rest it takes the one that is furthest from serving, which is the one to wait for and the one to give up.
func (m Move) replacementAmong(fresh []*v1.Pod, total int, now time.Time) *v1.Pod {
	if len(fresh) == 0 {
		return nil
	}
	progress := func(pod *v1.Pod) int {
		switch cost, _ := spread.CostOf(pod); {
		case cost == spread.LeastCost: // Another move has given it up.
			return 3
		case !podutil.IsPodReady(pod):
			return min(len(pod.Spec.NodeName), 1) - 1
		case now.Before(m.Owner.availableAt(pod)):
			return 1
		}
		return 2
	}
	furthest := func(a, b *v1.Pod) int { return cmp.Or(cmp.Compare(progress(a), progress(b)), byName(a, b)) }
	slices.SortFunc(fresh, func(a, b *v1.Pod) int { return cmp.Or(byAge(a, b), furthest(a, b)) })
	scaled := min(m.added(), max(total-int(m.Spec.Replicas), 0), len(fresh)-1)
	return slices.MinFunc(fresh[:len(fresh)-scaled], furthest)
}

// unrecorded stands in for the PodMove of a detached pod that has none. Whoever may patch the pod could have written
// what it says, so such a move is only ever undone.
func unrecorded(pod *v1.Pod, now time.Time) *v1alpha1.PodMove {
	set := spread.DetachedFrom(pod)
	spec := v1alpha1.PodMoveSpec{
		Pod: referenceTo(workload.Pod, pod), Controller: v1alpha1.Reference{Kind: set.Kind, Name: set.Name, UID: set.UID},
		Method: v1alpha1.MoveBySurge, FromNode: pod.Spec.NodeName, Newest: metav1.NewTime(now.Add(maxBackoff)), // No pod is known to replace it.
	}
	if stored, ok := spread.AnnotatedMoveOf(pod); ok {
		spec.From, spec.To, spec.Newest, spec.Peers = stored.From, stored.To, stored.Newest, stored.Peers
	}
	return &v1alpha1.PodMove{ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace}, Spec: spec}
}

func referenceTo(kind string, obj metav1.Object) v1alpha1.Reference {
	return v1alpha1.Reference{Kind: kind, Name: obj.GetName(), UID: obj.GetUID()}
}

// start begins a move that a dry run has found to gain.
func (d *decider) start(simulation Simulation) {
	old, controller := simulation.Old, d.controller()
	spec := v1alpha1.PodMoveSpec{
		Pod: referenceTo(workload.Pod, old), Controller: referenceTo(controller.Kind, controller), Workload: d.Workload.String(),
		Policy: d.Rule.Policy, PolicyGeneration: d.Rule.Generation, Cause: v1alpha1.MoveForDrift, Method: d.method(),
		FromNode: old.Spec.NodeName, ToNode: simulation.Node.Name, Pinned: d.pins(),
		Rule: d.ruleDigest(), Replicas: int64(controller.Replicas), Skew: int64(d.Skew()),
	}
	switch {
	case d.Memory.Due():
		spec.Cause = v1alpha1.MoveForEdit
	case d.OnTarget():
		spec.Cause, spec.Pinned = v1alpha1.MoveForPreferredPlatform, false
	case d.mendsFloor():
		spec.Cause = v1alpha1.MoveForFloor
	}
	spec.From, spec.FromZone = d.nameOf(d.placeOf(d.nodeOf(old)))
	spec.To, spec.ToZone = d.nameOf(d.placeOf(simulation.Node))
	// Other detached pods count too, since they may return.
	for _, pod := range slices.Concat(d.Pods, d.Detached) {
		if spec.Newest.Before(&pod.CreationTimestamp) {
			spec.Newest, spec.Peers = pod.CreationTimestamp, nil
		}
		if spec.Newest.Equal(&pod.CreationTimestamp) {
			spec.Peers = append(spec.Peers, pod.Name)
		}
	}
	m := Move{Old: old, Owner: d.Owner, PodMove: &v1alpha1.PodMove{
		ObjectMeta: metav1.ObjectMeta{Namespace: old.Namespace}, Spec: spec,
		Status: v1alpha1.PodMoveStatus{Phase: v1alpha1.MoveRunning, StartTime: metav1.NewMicroTime(d.Now)},
	}}
	verb := Detach
	if !d.Surges() {
		verb = EvictFirst
	}
	d.Actions, d.moves = append(d.Actions, Action{Verb: verb, Pod: old, Move: m}), append(d.moves, m)
	d.Memory.Search = Search{}
}

// closed returns the action that ends a move's record. The back-off is zero unless the move has failed.
func (m Move) closed(phase v1alpha1.MovePhase, cause Cause, backoff Backoff, now time.Time) Action {
	m.PodMove = m.DeepCopy()
	m.Spec.Newest, m.Spec.Peers = metav1.Time{}, nil
	s := &m.Status
	s.Phase, s.Message, s.CompletionTime = phase, cause.Message(), metav1.NewMicroTime(now)
	s.BackoffUntil, s.Failures = metav1.NewMicroTime(backoff.Until), int64(backoff.Failures)
	if m.Replacement != nil {
		s.Replacement = m.Replacement.Name
	}
	return Action{Verb: Close, Move: m, Cause: cause}
}
