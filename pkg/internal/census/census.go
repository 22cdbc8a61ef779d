// Package census indexes the pods of a scheduler's snapshot, so that a plugin need not scan them all in
// every cycle. It follows the snapshot, not the informers, and so agrees with what every other plugin sees.
package census

import (
	"iter"
	"maps"
	"slices"

	v1 "k8s.io/api/core/v1"
	fwk "k8s.io/kube-scheduler/framework"
)

// Census files each pod under any number of keys. Only Sync changes it, and only the goroutine that
// runs scheduling cycles may call that.
type Census[K comparable] struct {
	keysOf func(pod *v1.Pod, file func(K))
	// rows is in the order of the snapshot's list.
	rows     []row[K]
	holdings map[K]map[*record[K]]*Holding
	// nodesVersion counts the changes to Node objects and to the set of them.
	nodesVersion int64
}

// row is all that a cycle reads of a node that has not changed. Rows lie side by side, since fetching
// thousands of scattered records from memory would cost more than the rest of the cycle.
type row[K comparable] struct {
	info       fwk.NodeInfo
	generation int64
	*record[K]
}

// record is a node as it was when its pods were last filed.
type record[K comparable] struct {
	node *v1.Node
	pods []fwk.PodInfo
	keys []K
}

// Holding is a node that shows only its pods of one key.
type Holding struct {
	fwk.NodeInfo
	pods []fwk.PodInfo
}

// Empty returns a holding of no pods.
func Empty(node fwk.NodeInfo) *Holding {
	return &Holding{NodeInfo: node}
}

// GetPods implements fwk.NodeInfo.
func (h *Holding) GetPods() []fwk.PodInfo {
	return h.pods
}

// New returns an empty census. keysOf must give the same keys for the same pod object.
func New[K comparable](keysOf func(pod *v1.Pod, file func(K))) *Census[K] {
	return &Census[K]{keysOf: keysOf, holdings: map[K]map[*record[K]]*Holding{}}
}

// unsure is the generation of a row that must be checked in the next cycle.
const unsure = -1

// Sync brings the census up to date with all of a snapshot's nodes.
func (c *Census[K]) Sync(state fwk.CycleState, nodes []fwk.NodeInfo) {
	if !slices.EqualFunc(c.rows, nodes, func(r row[K], info fwk.NodeInfo) bool { return r.info == info }) {
		c.rearrange(nodes)
	}
	// A node's generation changes with the node and its pods, except for those that a pod group tries out.
	tentative := state.IsPodGroupSchedulingCycle()
	for i := range c.rows {
		r := &c.rows[i]
		generation := r.info.GetGeneration()
		if generation == r.generation && (!tentative || slices.Equal(r.pods, r.info.GetPods())) {
			continue
		}
		r.generation = generation
		if tentative {
			r.generation = unsure
		}
		if node := r.info.Node(); node != r.node {
			r.node = node
			c.nodesVersion++
		}
		// Mostly a pod was added at the end, and the others can stay filed.
		pods := r.info.GetPods()
		if len(pods) < len(r.pods) || !slices.Equal(r.pods, pods[:len(r.pods)]) {
			c.unfile(r.record)
		}
		c.file(r.record, r.info, pods[len(r.pods):])
	}
}

// rearrange matches the rows to a list in which nodes came, went or moved.
func (c *Census[K]) rearrange(nodes []fwk.NodeInfo) {
	gone := make(map[fwk.NodeInfo]row[K], len(c.rows))
	for _, r := range c.rows {
		gone[r.info] = r
	}
	c.rows = make([]row[K], len(nodes))
	for i, info := range nodes {
		c.rows[i] = gone[info]
		if c.rows[i].record == nil {
			c.rows[i] = row[K]{info, unsure, &record[K]{}}
		}
		delete(gone, info)
	}
	for _, r := range gone {
		c.unfile(r.record)
	}
	c.nodesVersion++
}

func (c *Census[K]) file(r *record[K], info fwk.NodeInfo, pods []fwk.PodInfo) {
	r.pods = append(r.pods, pods...)
	for _, pod := range pods {
		c.keysOf(pod.GetPod(), func(key K) {
			holders := c.holdings[key]
			if holders == nil {
				holders = map[*record[K]]*Holding{}
				c.holdings[key] = holders
			}
			if holders[r] == nil {
				holders[r] = Empty(info)
				r.keys = append(r.keys, key)
			}
			holders[r].pods = append(holders[r].pods, pod)
		})
	}
}

func (c *Census[K]) unfile(r *record[K]) {
	for _, key := range r.keys {
		delete(c.holdings[key], r)
		if len(c.holdings[key]) == 0 {
			delete(c.holdings, key)
		}
	}
	r.keys, r.pods = nil, nil
}

// Holdings yields each node that has pods of a key, in no particular order.
func (c *Census[K]) Holdings(key K) iter.Seq[*Holding] {
	return maps.Values(c.holdings[key])
}

// Holders returns how many nodes have pods of a key.
func (c *Census[K]) Holders(key K) int {
	return len(c.holdings[key])
}

// NodesVersion changes whenever a Node object does, or a node comes or goes.
func (c *Census[K]) NodesVersion() int64 {
	return c.nodesVersion
}
