package rebalance

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"maps"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/names"

	"github.com/berth-scheduler/berth/pkg/apis"
	"github.com/berth-scheduler/berth/pkg/internal/move"
	"github.com/berth-scheduler/berth/pkg/internal/simulate"
	"github.com/berth-scheduler/berth/pkg/internal/spread"
)

// try dry-runs the move of each victim until one passes. A dry run that fails counts as no room. The caller holds mu.
func (p *planner) try(ctx context.Context, key spread.GroupKey, g *move.Group, victims []*v1.Pod) []move.Simulation {
	model := replacementOf(g.Set, g.Representative)
	simulations := make([]move.Simulation, len(victims))
	for i, victim := range victims {
		simulations[i].Victim = victim
	}
	p.withCopy(ctx, key, func() error {
		// Unless peers matter, the victims of one place are all alike.
		alike := map[string]move.Simulation{}
		for i, victim := range victims {
			place := ""
			if node := g.Topology.Node(victim.Spec.NodeName); node != nil {
				place, _ = g.Rule.PlaceOf(node)
			}
			simulation, tried := alike[place]
			if !tried || dependsOnPeers(model) {
				var err error
				if simulation, err = p.tryOne(ctx, g, model, victim); err != nil {
					return err
				}
			}
			simulation.Victim = victim
			simulations[i], alike[place] = simulation, simulation
			if _, failed := g.Judge(simulation); !failed {
				simulations = simulations[:i+1]
				break
			}
		}
		return nil
	})
	return simulations
}

// tryOne places a replacement while its victim still takes room, and sees whether that holds once the victim is gone.
func (p *planner) tryOne(ctx context.Context, g *move.Group, model, victim *v1.Pod) (move.Simulation, error) {
	simulation := move.Simulation{Victim: victim}
	err := p.without(ctx, victim, func() error {
		leaving := leavingOf(victim, g.Surges())
		addErr := p.sim.Add(leaving)
		beside, err := p.sim.Place(ctx, model, g.Facts.Images)
		if err := errors.Join(addErr, err, p.sim.Remove(ctx, leaving)); err != nil {
			return err
		}
		simulation.Node, simulation.Rivals = p.current(beside)
		if _, failed := g.Judge(simulation); failed {
			klog.FromContext(ctx).V(5).Info("A replacement does not fit beside its victim", "pod", victim.Name, "reasons", beside.Reasons)
			alone, err := p.sim.Place(ctx, model, g.Facts.Images)
			simulation.WithoutVictim = alone.Node
			if beside.Node == nil && !g.Surges() { // It would wait for its victim to go.
				simulation.Node, simulation.Rivals = p.current(alone)
			}
			return err
		}
		simulation.Unsound, err = p.breaks(ctx, g, model, beside.Node.Name)
		return err
	})
	return simulation, err
}

// leavingOf returns a victim as it is while its replacement is scheduled: out of the split, but still taking its room.
func leavingOf(victim *v1.Pod, detached bool) *v1.Pod {
	leaving := *victim
	if !detached {
		leaving.DeletionTimestamp = &victim.CreationTimestamp
		return &leaving
	}
	record, _ := json.Marshal(spread.Move{Victim: victim.UID})
	leaving.OwnerReferences, leaving.Annotations, leaving.Labels = nil, map[string]string{apis.AnnotationMove: string(record)}, maps.Clone(victim.Labels)
	delete(leaving.Labels, appsv1.DefaultDeploymentUniqueLabelKey)
	return &leaving
}

// current returns a placement's nodes as the cache has them. The copy passes over changes to the images that they hold.
func (p *planner) current(placement simulate.Placement) (chosen *v1.Node, rivals []*v1.Node) {
	if placement.Node == nil {
		return nil, nil
	}
	renewed := func(node *v1.Node) *v1.Node {
		cached, _ := p.nodes.lister.Get(node.Name)
		return cmp.Or(cached, node)
	}
	for _, info := range placement.Candidates {
		rivals = append(rivals, renewed(info.Node()))
	}
	return renewed(placement.Node), rivals
}

// breaks reports whether a pod on a node would break one of its constraints on other pods.
func (p *planner) breaks(ctx context.Context, g *move.Group, model *v1.Pod, nodeName string) (bool, error) {
	node := p.sim.Node(nodeName)
	if node == nil || !dependsOnPeers(model) {
		return false, nil
	}
	obstacles, err := p.sim.Obstacles(ctx, model, g.Facts.Images, []fwk.NodeInfo{node}, names.PodTopologySpread, names.InterPodAffinity)
	return err == nil && len(obstacles[0]) > 0, err
}

// unsound repeats that check for replacements that have landed on another node than in their dry runs.
func (p *planner) unsound(ctx context.Context, key spread.GroupKey, g *move.Group, moves []move.Move) sets.Set[types.UID] {
	found := sets.New[types.UID]()
	for _, m := range moves {
		pod := m.Replacement
		if pod == nil || g.Set == nil || pod.Spec.NodeName == "" || pod.Spec.NodeName == m.Node || !dependsOnPeers(pod) {
			continue
		}
		p.mu.Lock()
		p.withCopy(ctx, key, func() error {
			return p.without(ctx, m.Victim, func() error {
				return p.without(ctx, pod, func() error {
					breaks, err := p.breaks(ctx, g, replacementOf(g.Set, pod), pod.Spec.NodeName)
					if breaks {
						found.Insert(pod.UID)
					}
					return err
				})
			})
		})
		p.mu.Unlock()
	}
	return found
}
