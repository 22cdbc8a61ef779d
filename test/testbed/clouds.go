package testbed

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/berth-scheduler/berth/manifests"
	"github.com/berth-scheduler/berth/pkg/apis"
)

// Cloud is how a managed Kubernetes labels and taints its nodes. Where its versions differ, it is the one that
// is hardest on a scheduler: on-demand nodes with no label, and spot nodes with a taint.
type Cloud struct {
	// Name is the cloud's on the command line.
	Name string
	// PoolLabel is the label that names a node's pool, such as spot-arm64.
	PoolLabel string
	// SpotLabel is the label that tells spot nodes from the others.
	SpotLabel string

	// zones begins the name of each zone.
	zones string
	// labels and taints are by capacity type, and taints also by architecture.
	labels map[string]map[string]string
	taints map[string]v1.Taint
}

const (
	eksSpot = "eks.amazonaws.com/capacityType"
	gkeSpot = "cloud.google.com/gke-spot"
	aksSpot = "kubernetes.azure.com/scalesetpriority"

	// Shop is the namespace of RunShop.
	Shop = "shop"
)

var (
	// EKS has managed node groups.
	EKS = Cloud{
		Name: "eks", PoolLabel: "eks.amazonaws.com/nodegroup", SpotLabel: eksSpot, zones: "us-east-1",
		labels: map[string]map[string]string{apis.CapacitySpot: {eksSpot: "SPOT"}, apis.CapacityOnDemand: {eksSpot: "ON_DEMAND"}},
	}
	// GKE has auto-provisioned spot nodes.
	GKE = Cloud{
		Name: "gke", PoolLabel: "cloud.google.com/gke-nodepool", SpotLabel: gkeSpot, zones: "us-central1-",
		labels: map[string]map[string]string{apis.CapacitySpot: {gkeSpot: "true", "cloud.google.com/gke-provisioning": "spot"}},
		taints: map[string]v1.Taint{
			apis.CapacitySpot: {Key: gkeSpot, Value: "true", Effect: v1.TaintEffectNoSchedule},
			"arm64":           {Key: v1.LabelArchStable, Value: "arm64", Effect: v1.TaintEffectNoSchedule},
		},
	}
	// AKS has node pools.
	AKS = Cloud{
		Name: "aks", PoolLabel: "kubernetes.azure.com/agentpool", SpotLabel: aksSpot, zones: "eastus-",
		labels: map[string]map[string]string{apis.CapacitySpot: {aksSpot: "spot", "kubernetes.azure.com/priority": "spot"}},
		taints: map[string]v1.Taint{apis.CapacitySpot: {Key: aksSpot, Value: "spot", Effect: v1.TaintEffectNoSchedule}},
	}
	// Clouds holds them all.
	Clouds = []Cloud{EKS, GKE, AKS}
)

// CloudNamed returns one of Clouds.
func CloudNamed(name string) (Cloud, error) {
	var names []string
	for _, cloud := range Clouds {
		if cloud.Name == name {
			return cloud, nil
		}
		names = append(names, cloud.Name)
	}
	return Cloud{}, fmt.Errorf("the cloud %q is not one of %q", name, names)
}

// Pool returns a node in each of three zones, named like spot-a-arm64.
func (c Cloud) Pool(capacityType, arch string) []*v1.Node {
	var nodes []*v1.Node
	for _, zone := range []string{"a", "b", "c"} {
		node := Node(capacityType+"-"+zone+"-"+arch, "linux/"+arch, v1.LabelTopologyZone, c.zones+zone, c.PoolLabel, capacityType+"-"+arch)
		maps.Copy(node.Labels, c.labels[capacityType])
		for _, trait := range []string{capacityType, arch} {
			if taint, ok := c.taints[trait]; ok {
				node.Spec.Taints = append(node.Spec.Taints, taint)
			}
		}
		nodes = append(nodes, node)
	}
	return nodes
}

// Spot returns the spot pools of amd64 and arm64.
func (c Cloud) Spot() []*v1.Node {
	return slices.Concat(c.Pool(apis.CapacitySpot, "amd64"), c.Pool(apis.CapacitySpot, "arm64"))
}

// Nodes returns all four pools.
func (c Cloud) Nodes() []*v1.Node {
	return slices.Concat(c.Pool(apis.CapacityOnDemand, "amd64"), c.Pool(apis.CapacityOnDemand, "arm64"), c.Spot())
}

// RunShop brings a cluster that has the stock scheduler and no nodes to where a team meets Berth. The example
// clouds/shop.yaml runs on on-demand amd64 nodes, and the cheaper pools have been added since.
func (c *Cluster) RunShop(ctx context.Context, cloud Cloud) error {
	add := func(nodes []*v1.Node) (err error) {
		for _, node := range nodes {
			err = errors.Join(err, c.Apply(ctx, "", node))
		}
		return err
	}
	shop, err := manifests.Examples.ReadFile("examples/clouds/shop.yaml")
	if err := errors.Join(err, add(cloud.Pool(apis.CapacityOnDemand, "amd64")), c.CreateNamespace(ctx, Shop, nil), c.ApplyYAML(ctx, Shop, shop)); err != nil {
		return err
	}
	if err := Until(ctx, func(ctx context.Context) error {
		list := &appsv1.DeploymentList{}
		err := c.Objects.List(ctx, list, client.InNamespace(Shop))
		for _, d := range list.Items {
			if d.Status.AvailableReplicas != *d.Spec.Replicas {
				return fmt.Errorf("%s has %d pods available", d.Name, d.Status.AvailableReplicas)
			}
		}
		return err
	}); err != nil {
		return err
	}
	return errors.Join(add(cloud.Pool(apis.CapacityOnDemand, "arm64")), add(cloud.Spot()))
}
