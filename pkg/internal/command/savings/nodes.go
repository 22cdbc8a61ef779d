package savings

import (
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/berth-scheduler/berth/pkg/apis"
	"github.com/berth-scheduler/berth/pkg/internal/command/price"
	"github.com/berth-scheduler/berth/pkg/internal/image/platform"
	"github.com/berth-scheduler/berth/pkg/internal/kube/nodelabel"
)

// tier is which of the targets a node is.
type tier struct{ spot, arm64 bool }

// kind is what every pod sees of a node.
type kind struct {
	tier
	platform platform.Node
}

func kindOf(node *v1.Node) kind {
	p := platform.NodeOf(node)
	return kind{tier{nodelabel.Set(node.Labels).Get(apis.LabelCapacityType) == apis.CapacitySpot, p.Arch() == linuxARM64.Arch}, p}
}

// class is nodes of one kind that have the same taints, and agree in the labels that some pod reads. Even a large cluster
// has few, so a workload is held against those and not against every node.
type class struct {
	kind
	nodes []fwk.NodeInfo
	mean  price.Mean
	// largest holds the most of each resource that one of the nodes has.
	largest v1.ResourceList
}

func (c *class) example() *v1.Node {
	return c.nodes[0].Node()
}

// nodeName stands among label keys for the node's name.
const nodeName = "/name"

// nodeClasses sorts a cluster's nodes into classes, once for each set of labels.
type nodeClasses struct {
	nodes  []fwk.NodeInfo
	rates  *price.Rates
	byKeys map[string][]*class
}

func newNodeClasses(nodes []fwk.NodeInfo, rates *price.Rates) *nodeClasses {
	return &nodeClasses{nodes, rates, map[string][]*class{}}
}

// by returns the classes for a pod that reads some labels.
func (n *nodeClasses) by(read sets.Set[string]) []*class {
	keys := sets.List(read)
	name := strings.Join(keys, ",")
	classes, known := n.byKeys[name]
	if known {
		return classes
	}
	type identity struct {
		kind
		cordoned bool
		traits   string
	}
	index := map[identity]*class{}
	for _, info := range n.nodes {
		node := info.Node()
		id := identity{kindOf(node), node.Spec.Unschedulable, traitsOf(node, keys)}
		if index[id] == nil {
			index[id] = &class{kind: id.kind, largest: v1.ResourceList{}}
			classes = append(classes, index[id])
		}
		c := index[id]
		c.nodes, c.mean = append(c.nodes, info), c.mean.Plus(n.rates.MeanOf(node))
		for resource, has := range node.Status.Allocatable {
			if has.Cmp(c.largest[resource]) > 0 {
				c.largest[resource] = has
			}
		}
	}
	n.byKeys[name] = classes
	return classes
}

func traitsOf(node *v1.Node, keys []string) string {
	var traits []string
	for _, key := range keys {
		if value, ok := nodelabel.Set(node.Labels).Lookup(key); ok {
			// A pod's own selector sees only the labels that the node really has.
			traits = append(traits, key+"="+value+"="+node.Labels[key])
		}
	}
	if slices.Contains(keys, nodeName) {
		traits = append(traits, node.Name)
	}
	for _, taint := range node.Spec.Taints {
		if taint.Effect != v1.TaintEffectPreferNoSchedule {
			traits = append(traits, taint.ToString())
		}
	}
	return strings.Join(traits, " ")
}
