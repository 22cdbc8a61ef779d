package shortlist

import (
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/berth-scheduler/berth/pkg/internal/kube/lru"
	"github.com/berth-scheduler/berth/pkg/internal/upstream/nodetable"
)

// keptTraits is for how many traits the nodes' values are remembered, at two bytes a node.
const keptTraits = 256

// nodes is what is remembered of the snapshot's nodes, by the rows of its table. A change to one touches only its own row.
type nodes struct {
	*nodetable.Table
	loads       []load
	loadsCursor nodetable.Cursor
	// listings holds each node's images, and holders the rows of the nodes that list a name.
	listings       [][]v1.ContainerImage
	holders        map[string][]int32
	listingsCursor nodetable.Cursor
	columns        *lru.Cache[string, *column]
}

func newNodes(table *nodetable.Table) *nodes {
	return &nodes{Table: table, holders: map[string][]int32{}, columns: lru.New[string, *column](keptTraits)}
}

// catchUp leaves the columns, each of which follows when it is next asked for.
func (n *nodes) catchUp() {
	n.loads, n.listings = nodetable.Column(n.Table, n.loads), nodetable.Column(n.Table, n.listings)
	for row, info := range n.Changes(&n.loadsCursor) {
		n.loads[row] = loadOf(info)
	}
	for row, info := range n.NodeChanges(&n.listingsCursor) {
		var images []v1.ContainerImage
		if info != nil {
			images = info.Node().Status.Images
		}
		n.relist(int32(row), images)
	}
}

func (n *nodes) relist(row int32, images []v1.ContainerImage) {
	for name := range namesOnlyIn(n.listings[row], images) {
		if n.holders[name] = slices.DeleteFunc(n.holders[name], func(holder int32) bool { return holder == row }); len(n.holders[name]) == 0 {
			delete(n.holders, name)
		}
	}
	for name := range namesOnlyIn(images, n.listings[row]) {
		n.holders[name] = append(n.holders[name], row)
	}
	n.listings[row] = images
}

func namesOnlyIn(these, others []v1.ContainerImage) sets.Set[string] {
	names := sets.New[string]()
	for _, image := range these {
		names.Insert(image.Names...)
	}
	for _, image := range others {
		names.Delete(image.Names...)
	}
	return names
}

// column holds a number for each node's value of one trait. A node that the trait rules out has 0.
type column struct {
	cursor  nodetable.Cursor
	numbers []uint16
	values  map[string]uint16
	// rulesOut is set once any node has had 0.
	rulesOut bool
	// stale is at how many values the column is made anew, since those that no node has any more are never removed.
	stale int
}

func (n *nodes) columnOf(trait Trait) *column {
	c, known := n.columns.Get(trait.Name)
	if known = known && len(c.values) < c.stale; !known {
		c = &column{values: map[string]uint16{}}
		n.columns.Add(trait.Name, c)
	}
	c.numbers = nodetable.Column(n.Table, c.numbers)
	for row, info := range n.NodeChanges(&c.cursor) {
		if info != nil { // A vacant row has no room.
			c.numbers[row] = c.numberOf(trait.Of(info.Node()))
		}
	}
	if !known {
		c.stale = 2*len(c.values) + 16
	}
	return c
}

func (c *column) numberOf(value string, fits bool) uint16 {
	if !fits {
		c.rulesOut = true
		return 0
	}
	if _, known := c.values[value]; !known {
		c.values[value] = uint16(len(c.values) + 1)
	}
	return c.values[value]
}
