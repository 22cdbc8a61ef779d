package simulate

import (
	"context"
	"errors"

	v1 "k8s.io/api/core/v1"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/names"

	"github.com/berth-scheduler/berth/pkg/apis"
	"github.com/berth-scheduler/berth/pkg/internal/move"
)

// TryMoves dry-runs the move of each candidate until one passes. The simulator is left as it was, unless that fails.
func (s *Simulator) TryMoves(ctx context.Context, g *move.Group, candidates []*v1.Pod) ([]move.Simulation, error) {
	var all []move.Simulation
	// Unless peers matter, the candidates of a ReplicaSet in one place are all alike.
	alike := map[string]move.Simulation{}
	model := s.Admitted(g.Model(candidates[0]), g.Facts.Images)
	for _, old := range candidates {
		place := ""
		if node := g.Topology.Node(old.Spec.NodeName); node != nil {
			place, _ = g.Rule.PlaceOf(node)
		}
		simulation, tried := alike[place]
		if g.Stateful != nil {
			model, tried = s.Admitted(g.Model(old), g.Facts.Images), false
		}
		if !tried || move.DependsOnPeers(model) {
			var err error
			if simulation, err = s.tryMove(ctx, g, model, old); err != nil {
				return nil, err
			}
		}
		simulation.Old = old
		all, alike[place] = append(all, simulation), simulation
		if _, failed := g.Judge(simulation); !failed {
			break
		}
	}
	return all, nil
}

// tryMove places a replacement while the old pod still takes room, and sees whether that holds once it is gone.
func (s *Simulator) tryMove(ctx context.Context, g *move.Group, model, old *v1.Pod) (move.Simulation, error) {
	simulation := move.Simulation{Old: old}
	err := s.without(ctx, old, func() error {
		beside, err := s.placeBeside(ctx, g, model, old)
		if err != nil {
			return err
		}
		simulation.Node, simulation.Rivals = beside.Node, objectsOf(beside.Candidates)
		if _, failed := g.Judge(simulation); failed && g.Stateful != nil {
			return nil
		} else if failed {
			klog.FromContext(ctx).V(5).Info("A replacement does not fit beside the old pod", "pod", old.Name, "reasons", beside.Reasons)
			alone, err := s.Place(ctx, model, g.Facts.Images)
			simulation.WithoutOld = alone.Node
			if beside.Node == nil && !g.Surges() { // It would wait for the old pod to go.
				simulation.Node, simulation.Rivals = alone.Node, objectsOf(alone.Candidates)
			}
			return err
		}
		simulation.Preempts = beside.Victims
		simulation.Unsound, err = s.breaks(ctx, g, model, beside.Node.Name)
		return err
	})
	return simulation, err
}

// placeBeside places a replacement while the old pod is out of the split, but still takes its room. A StatefulSet waits for it to go.
func (s *Simulator) placeBeside(ctx context.Context, g *move.Group, model, old *v1.Pod) (Placement, error) {
	leaving := *old
	switch {
	case g.Stateful != nil:
		return s.Place(ctx, model, g.Facts.Images)
	case g.Surges():
		leaving.OwnerReferences, leaving.Annotations = nil, map[string]string{apis.AnnotationDetachedFrom: g.Set.Name + "/" + string(g.Set.UID)}
	default:
		leaving.DeletionTimestamp = &old.CreationTimestamp
	}
	addErr := s.Add(&leaving)
	placement, err := s.Place(ctx, model, g.Facts.Images)
	return placement, errors.Join(addErr, err, s.Remove(ctx, &leaving))
}

// breaks reports whether a pod on a node would break one of its constraints on other pods.
func (s *Simulator) breaks(ctx context.Context, g *move.Group, model *v1.Pod, nodeName string) (bool, error) {
	node := s.Node(nodeName)
	if node == nil || !move.DependsOnPeers(model) {
		return false, nil
	}
	obstacles, err := s.Obstacles(ctx, model, g.Facts.Images, []fwk.NodeInfo{node}, names.PodTopologySpread, names.InterPodAffinity)
	return err == nil && len(obstacles[0]) > 0, err
}

// Breaks repeats that check for the replacement of a move under way, on the node that it has landed on.
func (s *Simulator) Breaks(ctx context.Context, g *move.Group, m move.Move) (breaks bool, _ error) {
	err := s.without(ctx, m.Old, func() error {
		return s.without(ctx, m.Replacement, func() (err error) {
			breaks, err = s.breaks(ctx, g, g.Replacement(m.Replacement), m.Replacement.Spec.NodeName)
			return err
		})
	})
	return breaks, err
}

// without calls a function while a pod, in whichever state the simulator has it, is out of the copy.
func (s *Simulator) without(ctx context.Context, pod *v1.Pod, use func() error) error {
	if node := s.Node(pod.Spec.NodeName); node != nil {
		for _, info := range node.GetPods() {
			if held := info.GetPod(); held.UID == pod.UID {
				return errors.Join(s.Remove(ctx, held), use(), s.Add(held))
			}
		}
	}
	return use()
}
