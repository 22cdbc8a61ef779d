package simulate

import (
	"cmp"
	"context"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/berth-scheduler/berth/pkg/internal/image"
	"github.com/berth-scheduler/berth/pkg/internal/kube/watch"
	"github.com/berth-scheduler/berth/pkg/internal/spread"
)

// Groups returns the groups that have a pod which the function wants, and the ReplicaSets and StatefulSets that
// would be one but for a bad annotation. It is only for a simulator from Open.
func (s *Simulator) Groups(wanted func(*v1.Pod) bool) (groups []spread.Members, invalid []spread.Invalid) {
	index := spread.NewIndex(s.Resolver)
	for _, pod := range watch.Typed[*v1.Pod](s.pods.List()) {
		index.Update(nil, pod)
	}
	for _, key := range index.Keys() {
		if members := index.Members(key, wanted); members.Group != nil {
			groups = append(groups, members)
		} else if members.Invalid != nil {
			invalid = append(invalid, *members.Invalid)
		}
	}
	return groups, invalid
}

// Topology returns that of the simulator's nodes.
func (s *Simulator) Topology() *spread.Topology {
	return spread.NewTopology(objectsOf(s.Nodes()))
}

func objectsOf(nodes []fwk.NodeInfo) []*v1.Node {
	objects := make([]*v1.Node, len(nodes))
	for i, node := range nodes {
		objects[i] = node.Node()
	}
	return objects
}

// CountGroups counts those groups, in order of namespace and name.
// imagesOf is asked only about groups whose layout depends on the nodes that they could use.
func (s *Simulator) CountGroups(ctx context.Context, wanted func(*v1.Pod) bool, imagesOf func(*v1.Pod) image.Images) []*spread.Counts {
	topology := s.Topology()
	var groups []*spread.Counts
	all, _ := s.Groups(wanted)
	for _, members := range all {
		var images image.Images
		if members.Rule.DependsOnUsableNodes() {
			images = imagesOf(members.Representative)
		}
		usable := s.Usable(klog.FromContext(ctx), members.Representative, images)
		groups = append(groups, spread.Count(members, topology, usable))
	}
	slices.SortFunc(groups, func(a, b *spread.Counts) int {
		return cmp.Or(cmp.Compare(a.Key.Namespace, b.Key.Namespace), cmp.Compare(a.Key.Name, b.Key.Name))
	})
	return groups
}
