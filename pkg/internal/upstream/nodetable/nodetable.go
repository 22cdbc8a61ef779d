// Package nodetable tells which of a snapshot's nodes have changed, so that what is derived from them need not be made again.
package nodetable

import (
	"iter"

	v1 "k8s.io/api/core/v1"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework"
)

// Table gives each node of one snapshot a row, which it keeps while others come and go. A row that is vacated is
// used again. Only the goroutine that runs scheduling cycles may use it.
type Table struct {
	// listed is in the order of the snapshot's list. It is all that a cycle reads of a node that has not changed.
	listed []entry
	rows   map[string]int
	// byObject spares a look-up the fetching of a node's name.
	byObject map[*v1.Node]int
	vacant   []int
	synced   fwk.CycleState

	// These are by row. A vacant one has no info and no node.
	infos []fwk.NodeInfo
	nodes []*v1.Node
	// changes has those of a node and of its pods, and nodeChanges only those of the Node object.
	changes, nodeChanges journal
}

type entry struct {
	info       fwk.NodeInfo
	generation int64
	row        int
}

// unsure is the generation of an entry that counts as changed in the next cycle.
const unsure = -1

// Cursor is how far a reader has followed one kind of change. The zero value has seen none.
type Cursor int64

// journal holds when each row last changed.
type journal struct {
	now Cursor
	at  []Cursor
}

func (j *journal) note(row int) {
	j.now++
	j.at[row] = j.now
}

// New returns an empty table.
func New() *Table {
	return &Table{rows: map[string]int{}, byObject: map[*v1.Node]int{}}
}

// Sync brings the table up to date with all of the snapshot's nodes. Only a cycle's first call costs anything.
func (t *Table) Sync(state fwk.CycleState, nodes []fwk.NodeInfo) {
	// A node's generation changes with the node and its pods, except for those that a pod group tries out.
	tentative := state.IsPodGroupSchedulingCycle()
	if state == t.synced && !tentative {
		return
	}
	t.synced = state
	if len(nodes) != len(t.listed) {
		t.rearrange(nodes)
	}
	for i := t.nextChange(nodes, 0); i < len(nodes); i = t.nextChange(nodes, i+1) {
		if t.listed[i].info != nodes[i] {
			t.rearrange(nodes)
		}
		t.listed[i].generation = nodes[i].GetGeneration()
		t.put(t.listed[i].row, nodes[i])
	}
	if tentative {
		for i, e := range t.listed {
			t.listed[i].generation = unsure
			t.put(e.row, e.info)
		}
	}
}

// nextChange waits for memory most of the time. With no call in its loop, the processor fetches many nodes at once.
func (t *Table) nextChange(nodes []fwk.NodeInfo, from int) int {
	for i, listed := from, t.listed[:len(nodes)]; i < len(nodes); i++ {
		info, ok := nodes[i].(*framework.NodeInfo)
		if known, _ := listed[i].info.(*framework.NodeInfo); !ok || info != known || info.Generation != listed[i].generation {
			return i
		}
	}
	return len(nodes)
}

// rearrange matches the rows to a list in which nodes came, went, moved or were copied.
func (t *Table) rearrange(nodes []fwk.NodeInfo) {
	before := make([]entry, len(t.infos))
	for _, e := range t.listed {
		before[e.row] = e
	}
	clear(t.listed)
	t.listed = t.listed[:0]
	for _, info := range nodes {
		e := entry{info, unsure, t.rowFor(info.Node())}
		if e.row < len(before) {
			if before[e.row].info == info {
				e = before[e.row]
			}
			before[e.row] = entry{}
		}
		t.listed = append(t.listed, e)
	}
	for _, gone := range before {
		if gone.info != nil {
			delete(t.rows, t.nodes[gone.row].Name)
			t.vacant = append(t.vacant, gone.row)
			t.put(gone.row, nil)
		}
	}
}

func (t *Table) rowFor(node *v1.Node) int {
	row, has := t.byObject[node]
	if !has {
		row, has = t.rows[node.Name]
	}
	if has {
		return row
	}
	if last := len(t.vacant) - 1; last >= 0 {
		row, t.vacant = t.vacant[last], t.vacant[:last]
	} else {
		row, t.infos, t.nodes = len(t.infos), append(t.infos, nil), append(t.nodes, nil)
		t.changes.at, t.nodeChanges.at = append(t.changes.at, 0), append(t.nodeChanges.at, 0)
	}
	t.rows[node.Name] = row
	return row
}

func (t *Table) put(row int, info fwk.NodeInfo) {
	var node *v1.Node
	if info != nil {
		node = info.Node()
	}
	if node != t.nodes[row] {
		t.nodeChanges.note(row)
		if delete(t.byObject, t.nodes[row]); node != nil {
			t.byObject[node] = row
		}
	}
	t.infos[row], t.nodes[row] = info, node
	t.changes.note(row)
}

// Rows returns how many rows there are, the vacant ones included. It never falls.
func (t *Table) Rows() int { return len(t.infos) }

// Row returns a node's row, if it is in the snapshot.
func (t *Table) Row(name string) (int, bool) {
	row, has := t.rows[name]
	return row, has
}

// RowOf returns the row of one of the snapshot's own Node objects.
func (t *Table) RowOf(node *v1.Node) int { return t.byObject[node] }

// Info returns the node in a row, or nil.
func (t *Table) Info(row int) fwk.NodeInfo { return t.infos[row] }

// NodesVersion changes whenever a Node object does, or a node comes or goes.
func (t *Table) NodesVersion() Cursor { return t.nodeChanges.now }

// Changes yields the rows in which a node or its pods may have changed since a cursor, and moves that on. A vacant one comes with nil.
func (t *Table) Changes(since *Cursor) iter.Seq2[int, fwk.NodeInfo] {
	return t.follow(&t.changes, since)
}

// NodeChanges is Changes for the Node objects alone.
func (t *Table) NodeChanges(since *Cursor) iter.Seq2[int, fwk.NodeInfo] {
	return t.follow(&t.nodeChanges, since)
}

func (t *Table) follow(j *journal, since *Cursor) iter.Seq2[int, fwk.NodeInfo] {
	return func(yield func(int, fwk.NodeInfo) bool) {
		seen := *since
		if seen == j.now {
			return
		}
		for row, at := range j.at {
			if at > seen && !yield(row, t.infos[row]) {
				return
			}
		}
		*since = j.now
	}
}

// Column returns a slice that is indexed by row, with zero values added for the table's new rows.
func Column[T any](t *Table, column []T) []T {
	return append(column, make([]T, t.Rows()-len(column))...)
}
