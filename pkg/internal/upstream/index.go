package upstream

import (
	"slices"

	v1 "k8s.io/api/core/v1"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/berth-scheduler/berth/pkg/internal/upstream/nodetable"
)

// PodIndex files the pods of a scheduler's snapshot under any number of keys, so that a plugin need not scan
// them all in every cycle. It follows the snapshot, not the informers, and so agrees with what every other
// plugin sees. Only the goroutine that runs scheduling cycles may change it.
type PodIndex[K comparable] struct {
	table  *nodetable.Table
	cursor nodetable.Cursor
	keysOf func(pod fwk.PodInfo, file func(K))
	// records is by the table's rows.
	records []record[K]
	buckets map[K]*keyedBucket[K]
	// filing is only kept to be used again.
	filing []*keyedBucket[K]
}

// record is a node as it was when its pods were last filed.
type record[K comparable] struct {
	node *v1.Node
	pods []filed[K]
}

type filed[K comparable] struct {
	info    fwk.PodInfo
	buckets []*keyedBucket[K]
}

type keyedBucket[K comparable] struct {
	Bucket
	key K
}

// NewPodIndex returns an empty index. keysOf must give the same keys for the same pod object, until Refile.
func NewPodIndex[K comparable](table *nodetable.Table, keysOf func(pod fwk.PodInfo, file func(K))) *PodIndex[K] {
	return &PodIndex[K]{table: table, keysOf: keysOf, buckets: map[K]*keyedBucket[K]{}}
}

// Sync brings the index up to date with all of a snapshot's nodes.
func (c *PodIndex[K]) Sync(state fwk.CycleState, nodes []fwk.NodeInfo) {
	c.table.Sync(state, nodes)
	c.records = nodetable.Column(c.table, c.records)
	// All is taken out before anything is filed, since a node that went and came back may have another row.
	for row, info := range c.table.Changes(new(c.cursor)) {
		var staying []fwk.PodInfo
		if info != nil && info.Node() == c.records[row].node {
			staying = info.GetPods()
		}
		c.unfile(&c.records[row], func(pod filed[K]) bool { return !slices.Contains(staying, pod.info) })
	}
	for row, info := range c.table.Changes(&c.cursor) {
		if info == nil {
			c.records[row] = record[K]{}
		} else {
			c.file(&c.records[row], info)
		}
	}
}

// Refile is for when keysOf has changed. It passes over the pods that have keys, all of which are sure to stay.
// The index must be in sync.
func (c *PodIndex[K]) Refile(stays func(*v1.Pod, K) bool) {
	mayChange := func(pod filed[K]) bool {
		return len(pod.buckets) == 0 || slices.ContainsFunc(pod.buckets, func(bucket *keyedBucket[K]) bool { return !stays(pod.info.GetPod(), bucket.key) })
	}
	for row := range c.records {
		if r := &c.records[row]; slices.ContainsFunc(r.pods, mayChange) {
			c.unfile(r, mayChange)
			c.file(r, c.table.Info(row))
		}
	}
}

// file files those of a node's pods that are not yet.
func (c *PodIndex[K]) file(r *record[K], node fwk.NodeInfo) {
	r.node = node.Node()
	for _, pod := range node.GetPods() {
		if slices.ContainsFunc(r.pods, func(f filed[K]) bool { return f.info == pod }) {
			continue
		}
		c.filing = c.filing[:0]
		c.keysOf(pod, func(key K) {
			bucket := c.buckets[key]
			if bucket == nil {
				bucket = &keyedBucket[K]{Bucket{byNode: map[*v1.Node][]fwk.PodInfo{}}, key}
				c.buckets[key] = bucket
			}
			if !slices.Contains(c.filing, bucket) {
				bucket.add(r.node, pod)
				c.filing = append(c.filing, bucket)
			}
		})
		r.pods = append(r.pods, filed[K]{pod, slices.Clone(c.filing)})
	}
}

// unfile takes out some of a node's pods.
func (c *PodIndex[K]) unfile(r *record[K], leaves func(filed[K]) bool) {
	r.pods = slices.DeleteFunc(r.pods, func(pod filed[K]) bool {
		if !leaves(pod) {
			return false
		}
		for _, bucket := range pod.buckets {
			if bucket.remove(r.node, pod.info); bucket.Nodes() == 0 {
				delete(c.buckets, bucket.key)
			}
		}
		return true
	})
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
