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
func (s *Simulator) Tallies(ctx context.Context, wanted func(*v1.Pod) bool, imagesOf func(*v1.Pod) image.Images) []*spread.Tally {
	nodes := make([]*v1.Node, len(s.Nodes()))
	for i, node := range s.Nodes() {
		nodes[i] = node.Node()
	}
	topology := spread.NewTopology(nodes)
	var tallies []*spread.Tally
	groups, _ := s.Resolver.AllMembers(wanted)
	for _, members := range groups {
		var images image.Images
		if members.Rule.Discovered() {
			images = imagesOf(members.Representative)
		}
		usable := s.Checks(members.Representative).Usable(klog.FromContext(ctx), members.Representative, images)
		tallies = append(tallies, spread.NewTally(members, topology, usable))
	}
	slices.SortFunc(tallies, func(a, b *spread.Tally) int {
		return cmp.Or(cmp.Compare(a.Key.Namespace, b.Key.Namespace), cmp.Compare(a.Key.Name, b.Key.Name))
	})
	return tallies
}
