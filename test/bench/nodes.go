package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"

	"golang.org/x/sync/errgroup"
	v1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/berth-scheduler/berth/pkg/apis"
	"github.com/berth-scheduler/berth/test/testbed"
)

const (
	capacityLabel = "karpenter.sh/capacity-type"
	// poolLabel tells the nodes that were there from those that join during a race.
	poolLabel               = "karpenter.sh/nodepool"
	steadyPool, passingPool = "steady", "passing"

	imagesOfANode   = 10
	volumesOfANode  = 39
	podsForEachJoin = 20
)

var (
	zones         = []string{"zone-a", "zone-b", "zone-c"}
	architectures = []string{"amd64", "arm64"}
	capacityTypes = []string{apis.CapacitySpot, apis.CapacityOnDemand, apis.CapacitySpot, apis.CapacityOnDemand, apis.CapacitySpot}
)

// drawNode returns a pool's ith node. The lists above have coprime lengths, so that any 30 nodes in a row have every combination.
func (f *field) drawNode(random *rand.Rand, pool, prefix string, i int) *v1.Node {
	cores, gibPerCore := int64(8)<<random.IntN(4), int64(2)<<random.IntN(3)
	node := testbed.Node(fmt.Sprint(prefix, "-", i), "linux/"+architectures[i%len(architectures)],
		v1.LabelTopologyZone, zones[i%len(zones)], capacityLabel, capacityTypes[i%len(capacityTypes)], poolLabel, pool, "karpenter.sh/initialized", "true",
		v1.LabelInstanceTypeStable, fmt.Sprintf("c%d-m%d", cores, cores*gibPerCore))
	node.Status.Capacity[v1.ResourceCPU] = *resource.NewQuantity(cores, resource.DecimalSI)
	node.Status.Capacity[v1.ResourceMemory] = *resource.NewQuantity(cores*gibPerCore<<30, resource.BinarySI)
	for _, image := range random.Perm(len(f.catalog))[:imagesOfANode] {
		node.Status.Images = append(node.Status.Images, f.catalog[image])
	}
	return node
}

func (f *field) addNode(ctx context.Context, node *v1.Node) error {
	_, err := f.Client.StorageV1().CSINodes().Create(ctx, &storagev1.CSINode{
		ObjectMeta: metav1.ObjectMeta{Name: node.Name},
		Spec: storagev1.CSINodeSpec{Drivers: []storagev1.CSINodeDriver{{
			Name: csiDriver, NodeID: node.Name, TopologyKeys: []string{v1.LabelTopologyZone},
			Allocatable: &storagev1.VolumeNodeResources{Count: ptr.To[int32](volumesOfANode)},
		}}},
	}, metav1.CreateOptions{})
	return errors.Join(err, f.Apply(ctx, "", node.DeepCopy()))
}

func (f *field) removeNode(ctx context.Context, node *v1.Node) error {
	return errors.Join(
		client.IgnoreNotFound(f.Client.CoreV1().Nodes().Delete(ctx, node.Name, metav1.DeleteOptions{})),
		client.IgnoreNotFound(f.Client.StorageV1().CSINodes().Delete(ctx, node.Name, metav1.DeleteOptions{})))
}

// drawJoiners returns the nodes that are to join during a race. They are removed after it.
func (r *race) drawJoiners() []*v1.Node {
	joiners := make([]*v1.Node, *pods/podsForEachJoin)
	for i := range joiners {
		joiners[i] = r.drawNode(r.random, passingPool, r.name, i)
		r.nodes[joiners[i].Name] = joiners[i]
	}
	r.afterwards(func(ctx context.Context) error { return inParallel(ctx, joiners, r.removeNode) })
	return joiners
}

// join adds a node for every so many pods that are bound, and removes the leavers among them again.
// Going by bindings gives a slow scheduler and a fast one the same changes between the same pods.
func (r *race) join(ctx context.Context, group *errgroup.Group, joiners, leavers []*v1.Node) {
	for i, node := range joiners {
		due := podsForEachJoin/2 + i*podsForEachJoin
		group.Go(func() error {
			if err := r.tracker.await(ctx, due); err != nil {
				return err
			}
			if err := r.addNode(ctx, node); err != nil || !slices.Contains(leavers, node) {
				return err
			}
			if err := r.tracker.await(ctx, due+podsUntilLeaving); err != nil {
				return err
			}
			return r.removeNode(ctx, node)
		})
	}
}

func whileNodesJoin(inner stage) stage {
	return func(ctx context.Context, r *race) (play, error) {
		joiners := r.drawJoiners()
		play, err := inner(ctx, r)
		return func(ctx context.Context) (asked int, _ error) {
			group, ctx := errgroup.WithContext(ctx)
			r.join(ctx, group, joiners, nil)
			group.Go(func() (err error) {
				asked, err = play(ctx)
				return err
			})
			err := group.Wait()
			return asked, err
		}, err
	}
}
