package member

import (
	"context"
	"maps"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/berth-scheduler/berth/pkg/internal/image"
	"github.com/berth-scheduler/berth/pkg/internal/kube/workload"
	"github.com/berth-scheduler/berth/pkg/internal/simulate"
	"github.com/berth-scheduler/berth/pkg/internal/spread/clusters"
)

// Settle ends the simulation as a plan needs it. The cache becomes what the member will be once it runs just so many
// replicas, on the first of Nodes: the workload's other pods are gone.
func (s *Simulation) Settle(given int) {
	all := slices.Concat(s.held, s.placed)
	given = min(given, len(all))
	s.cache.remove(all[given:]...)
	delete(s.cache.pods, s.owner)
	for _, pod := range all[:given] {
		s.cache.file(s.owner, pod)
	}
}

// file notes a pod that the simulator already has.
func (c *Cache) file(owner clusters.Key, pod *v1.Pod) {
	if c.pods[owner] == nil {
		c.pods[owner] = map[types.UID]*v1.Pod{}
	}
	c.pods[owner][pod.UID] = pod
}

// Landing is where one pod would run. Node is empty if nowhere, and Reasons then says why.
type Landing struct {
	Pod, Node string
	Reasons   []string
}

// Install gives the cache a workload that goes whole to every member, in place of the pods that it has there.
func (c *Cache) Install(ctx context.Context, owner clusters.Key, w workload.Workload, images image.Images) ([]Landing, error) {
	for _, pod := range c.pods[owner] {
		c.Delete(pod)
	}
	c.load()
	expansion := c.admission.Expand(w)
	expansion.Model.Spec.SchedulingGroup = nil
	c.admission.DropUnmade(expansion.Model)
	images = images.Informed(c.sim.Evidence, expansion.Model)
	var landings []Landing
	for pod := range expansion.Pods(c.logger, slices.SortedFunc(maps.Values(c.nodes), simulate.ByName)) {
		if expansion.Refusal != nil {
			landings = append(landings, Landing{Pod: pod.Name, Reasons: []string{expansion.Refusal.Error()}})
			continue
		}
		placement, err := c.sim.Place(ctx, pod, images)
		if err != nil {
			return nil, err
		}
		if placement.Node == nil {
			landings = append(landings, Landing{Pod: pod.Name, Reasons: placement.Reasons})
			continue
		}
		pod.Spec.NodeName = placement.Node.Name
		c.add(pod)
		c.file(owner, pod)
		landings = append(landings, Landing{Pod: pod.Name, Node: pod.Spec.NodeName})
	}
	return landings, nil
}
