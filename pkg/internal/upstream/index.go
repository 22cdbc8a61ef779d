package upstream

import (
	"slices"

	v1 "k8s.io/api/core/v1"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/berth-scheduler/berth/pkg/internal/upstream/nodetable"
)

// PodIndex files the pods of a scheduler's snapshot under any number of keys, so that a plugin need not scan
// them all in every cycle. It follows the snapshot, not the informers, and so agrees with what every other
// plugin sees. Only Sync changes it, and only the goroutine that runs scheduling cycles may call that.
type PodIndex[K comparable] struct {
	table  *nodetable.Table
	cursor nodetable.Cursor
	keysOf func(pod fwk.PodInfo, file func(K))
	// records is by the table's rows.
	records []record[K]
	buckets map[K]*keyedBucket[K]
}

// record is a node as it was when its pods were last filed.
type record[K comparable] struct {
	node    *v1.Node
	pods    []fwk.PodInfo
	buckets []*keyedBucket[K]
}

type keyedBucket[K comparable] struct {
	Bucket
	key K
}

// NewPodIndex returns an empty index. keysOf must give the same keys for the same pod object.
func NewPodIndex[K comparable](table *nodetable.Table, keysOf func(pod fwk.PodInfo, file func(K))) *PodIndex[K] {
	return &PodIndex[K]{table: table, keysOf: keysOf, buckets: map[K]*keyedBucket[K]{}}
}

// Sync brings the index up to date with all of a snapshot's nodes.
func (c *PodIndex[K]) Sync(state fwk.CycleState, nodes []fwk.NodeInfo) {
	c.table.Sync(state, nodes)
	c.records = nodetable.Column(c.table, c.records)
	// All is taken out before anything is filed, since a node that went and came back may have another row.
	for row, info := range c.table.Changes(new(c.cursor)) {
		// Mostly a pod was added at the end, and the others can stay filed.
		if r := &c.records[row]; info == nil || info.Node() != r.node || !slices.Equal(r.pods, info.GetPods()[:min(len(r.pods), len(info.GetPods()))]) {
			c.unfile(r)
		}
	}
	for row, info := range c.table.Changes(&c.cursor) {
		if r := &c.records[row]; info != nil {
			r.node = info.Node()
			c.file(r, info.GetPods()[len(r.pods):])
		}
	}
}

func (c *PodIndex[K]) file(r *record[K], pods []fwk.PodInfo) {
	r.pods = append(r.pods, pods...)
	for _, pod := range pods {
		c.keysOf(pod, func(key K) {
			bucket := c.buckets[key]
			if bucket == nil {
				bucket = &keyedBucket[K]{Bucket{byNode: map[*v1.Node][]fwk.PodInfo{}}, key}
				c.buckets[key] = bucket
			}
			if len(bucket.byNode[r.node]) == 0 {
				r.buckets = append(r.buckets, bucket)
			}
			bucket.add(r.node, pod)
		})
	}
}

func (c *PodIndex[K]) unfile(r *record[K]) {
	for _, bucket := range r.buckets {
		bucket.remove(r.node)
		if bucket.Nodes() == 0 {
			delete(c.buckets, bucket.key)
		}
	}
	*r = record[K]{}
}

// Bucket returns the pods of a key, which may be none.
func (c *PodIndex[K]) Bucket(key K) *Bucket {
	if bucket := c.buckets[key]; bucket != nil {
		return &bucket.Bucket
	}
	return &Bucket{}
}

// Table returns the snapshot's nodes, as of the last Sync.
func (c *PodIndex[K]) Table() *nodetable.Table {
	return c.table
}
