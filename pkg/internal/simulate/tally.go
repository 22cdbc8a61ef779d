package simulate

import (
	"cmp"
	"context"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/klog/v2"

	"github.com/berth-scheduler/berth/pkg/internal/image"
	"github.com/berth-scheduler/berth/pkg/internal/spread"
)

// Tallies counts every group that has a pod which the function wants, in order of namespace and name.
// imagesOf is asked only about groups whose domains are discovered.
func (s *Simulator) Tallies(ctx context.Context, wanted func(*v1.Pod) bool, imagesOf func(*v1.Pod) verdict.Images) []*policy.Tally {
	nodes := make([]*v1.Node, len(s.nodes))
	for i, node := range s.nodes {
		nodes[i] = node.Node()
	}
	topology := policy.NewTopology(nodes)
	var tallies []*policy.Tally
	rosters, _ := s.Services.Policies.Rosters(wanted)
	for _, roster := range rosters {
		var images verdict.Images
		if roster.Rule.Discovered() {
			images = imagesOf(roster.Speaker)
		}
		usable := s.Profile(roster.Speaker).Usable(klog.FromContext(ctx), roster.Speaker, images)
		tallies = append(tallies, policy.NewTally(roster, topology, usable))
	}
	slices.SortFunc(tallies, func(a, b *policy.Tally) int {
		return cmp.Or(cmp.Compare(a.Key.Namespace, b.Key.Namespace), cmp.Compare(a.Key.Name, b.Key.Name))
	})
	return tallies
}
