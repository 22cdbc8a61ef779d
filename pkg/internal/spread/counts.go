package spread

import (
	"cmp"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/berth-scheduler/berth/pkg/apis/v1alpha1"
	"github.com/berth-scheduler/berth/pkg/internal/spread/split"
)

// Counts is where a group's pods are, against where they should be.
type Counts struct {
	Members
	Layout Layout
	// Placed holds the pods of each domain, and Actual and Target how many it has and should have.
	Placed         [][]*v1.Pod
	Actual, Target []int
	Cells          CellCounts
	// Outside holds the pods on nodes of no domain, and Pending those with no node.
	Outside, Pending []*v1.Pod
	// Parked counts the pods that take no part: their value was a discovered domain, and is not now.
	Parked int
	// Missing holds the listed values that no node has.
	Missing    []string
	LabelFault LabelFault

	// leftOut counts the Pending pods that the target is not for.
	leftOut int
	// whole is the pool's counts, if this one is of a ReplicaSet in it.
	whole    *Counts
	topology *Topology
}

// Count counts a group. usable is as for Group.Layout.
func Count(members Members, topology *Topology, usable func(*v1.Node) bool) *Counts {
	t := &Counts{Members: members, Missing: topology.Missing(members.Rule), LabelFault: topology.LabelFault(members.Rule), topology: topology}
	t.Layout = members.Layout(topology, topology.LargeEnough(members.Representative, usable))
	t.file(topology)
	t.leftOut = t.stranded()
	t.aim()
	return t
}

// Shift counts a pod in the place of one node, and no longer in that of another, which may be nil. The lists of pods stay as they are.
func (t *Counts) Shift(from, to *v1.Node) {
	count := func(node *v1.Node, change int) {
		if d, ok := t.Layout.DomainOf(node); ok {
			t.Actual[d] += change
			if cell := t.Layout.CellOf(node); cell != split.NoCell {
				t.Cells.Actual[cell] += change
			}
		}
	}
	if from != nil {
		count(from, -1)
	}
	count(to, 1)
	t.aim()
}

// aim sets the target. It depends on the counts, since equal domains may swap.
func (t *Counts) aim() {
	t.Target = t.Layout.Target(t.Size(), t.Actual)
	if grid := t.Layout.Grid; grid != nil {
		t.Cells.Target = grid.Target(t.Layout.forCells(t.Target, t.Actual, t.Cells.Actual), t.Cells.Actual, t.Size())
	}
}

// file sorts the pods by where they are.
func (t *Counts) file(topology *Topology) {
	t.Placed, t.Actual = make([][]*v1.Pod, len(t.Layout.Shares)), make([]int, len(t.Layout.Shares))
	for _, pod := range t.Pods {
		if pod.Spec.NodeName == "" {
			t.Pending = append(t.Pending, pod)
			continue
		}
		node := topology.Node(pod.Spec.NodeName)
		if node == nil {
			t.Outside = append(t.Outside, pod)
		} else if d, ok := t.Layout.DomainOf(node); ok {
			t.Placed[d] = append(t.Placed[d], pod)
			t.Actual[d]++
		} else if _, labelled := t.Rule.ValueOf(node); labelled && t.Rule.Discovered() {
			t.Parked++
		} else {
			t.Outside = append(t.Outside, pod)
		}
	}
	t.countCells(topology)
}

// Part returns a pool's counts as one of its ReplicaSets sees it: the pods are its own, and all counts are the pool's.
func (t *Counts) Part(set Members, topology *Topology) *Counts {
	part := &Counts{Members: set, Layout: t.Layout, whole: t, topology: topology}
	part.file(topology)
	part.Actual, part.Target, part.Cells.Actual, part.Cells.Target = t.Actual, t.Target, t.Cells.Actual, t.Cells.Target
	return part
}

// Topology returns the one that the pods were counted in.
func (t *Counts) Topology() *Topology {
	return t.topology
}

// Uncreated is how many pods the group's ReplicaSet, or a pool's workloads, have yet to create. It is negative during a scale-down.
func (t *Counts) Uncreated() int {
	if t.Pool != nil {
		return cmp.Or(-t.Pool.Excess, t.Pool.Uncreated)
	}
	if set := t.Workload.ReplicaSet; set != nil {
		return int(ptr.Deref(set.Spec.Replicas, 1)) - len(t.Pods)
	}
	return 0
}

// AwaitsPods reports whether some of the pods that the target is for have no node yet.
func (t *Counts) AwaitsPods() bool {
	t = cmp.Or(t.whole, t)
	return len(t.Pending) > t.leftOut || t.Uncreated() > 0
}

// Size is the number of pods that the target is for.
func (t *Counts) Size() int {
	t = cmp.Or(t.whole, t)
	return len(t.Pods) + max(t.Uncreated(), 0) - t.Parked - t.leftOut
}

// Skew is how many pods the domains lack, or their cells if that is more.
func (t *Counts) Skew() int {
	skew := 0
	for d := range t.Target {
		short := max(t.Target[d]-t.Actual[d], 0)
		if grid := t.Layout.Grid; grid != nil {
			short = max(short, split.Shortfall(grid.Row(t.Cells.Actual, d), grid.Row(t.Cells.Target, d)))
		}
		skew += short
	}
	return skew
}

// OnTarget reports whether every domain and every cell holds just its target.
func (t *Counts) OnTarget() bool {
	return slices.Equal(t.Actual, t.Target) && slices.Equal(t.Cells.Actual, t.Cells.Target)
}

// Status summarises the counts, with its domains in order of name.
func (t *Counts) Status() v1alpha1.GroupStatus {
	status := v1alpha1.GroupStatus{Namespace: t.Key.Namespace, Name: t.Key.Name, Outside: int32(len(t.Outside) + t.Parked), Pending: int32(len(t.Pending))}
	for d, share := range t.Layout.Shares {
		status.Domains = append(status.Domains, v1alpha1.DomainStatus{Value: share.Domain, Actual: int32(t.Actual[d]), Target: int32(t.Target[d])})
	}
	slices.SortFunc(status.Domains, func(a, b v1alpha1.DomainStatus) int { return cmp.Compare(a.Value, b.Value) })
	status.Cells = t.cellStatus()
	return status
}

// Miss is how far a domain is from its target, either way.
func Miss(d v1alpha1.DomainStatus) int32 {
	return max(d.Actual-d.Target, d.Target-d.Actual)
}

// Worst returns the entries as they are if there are no more than most, and otherwise those that are farthest off.
func Worst[E any](entries []E, most int, miss func(E) int32) []E {
	if len(entries) <= most {
		return entries
	}
	sorted := slices.SortedStableFunc(slices.Values(entries), func(a, b E) int { return cmp.Compare(miss(b), miss(a)) })
	return slices.Clone(sorted[:most])
}

// IsPart reports whether the counts are those of one controller in a pool.
func (t *Counts) IsPart() bool {
	return t.whole != nil
}
