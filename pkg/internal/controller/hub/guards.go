package hub

import (
	"cmp"
	"maps"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/selection"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/berth-scheduler/berth/pkg/internal/kube/workload"
	"github.com/berth-scheduler/berth/pkg/internal/move/decision"
	"github.com/berth-scheduler/berth/pkg/internal/spread/clusters"
)

// guardIndex pairs budgets and workloads by the labels of their pods, so that neither is held against a whole
// namespace. It is safe for concurrent use.
type guardIndex struct {
	mu sync.Mutex
	// workloads has each under all its labels. budgets has each under those of one requirement, which filed remembers.
	workloads byLabel
	budgets   byLabel
	filed     map[clusters.Key]filedGuard
}

// podLabel with no key is one that all pods of a namespace have.
type podLabel struct{ namespace, key, value string }

type filedGuard struct {
	decision.Guard
	under []podLabel
}

func newGuardIndex() *guardIndex {
	return &guardIndex{workloads: byLabel{}, budgets: byLabel{}, filed: map[clusters.Key]filedGuard{}}
}

// putBudget replaces a budget. Nil removes it.
func (x *guardIndex) putBudget(key clusters.Key, g *decision.Guard) {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.budgets.remove(key, x.filed[key].under)
	delete(x.filed, key)
	if g != nil {
		x.filed[key] = filedGuard{*g, x.budgets.rarest(*g)}
		x.budgets.add(key, x.filed[key].under)
	}
}

// putWorkload replaces a workload's labels, and reports whether they differ.
func (x *guardIndex) putWorkload(before, after workload.Object) bool {
	was, existed := workload.Of(before)
	is, exists := workload.Of(after)
	if existed == exists && (!exists || maps.Equal(was.PodMeta.Labels, is.PodMeta.Labels)) {
		return false
	}
	x.mu.Lock()
	defer x.mu.Unlock()
	if existed {
		x.workloads.remove(keyOf(was), labelsOf(before))
	}
	if exists {
		x.workloads.add(keyOf(is), labelsOf(after))
	}
	return true
}

// guardsOf returns the budgets of a workload's pods, in order of name. Any other object has none.
func (x *guardIndex) guardsOf(object workload.Object) (guards []decision.Guard) {
	x.mu.Lock()
	defer x.mu.Unlock()
	w, _ := workload.Of(object)
	for _, key := range x.budgets.under(labelsOf(object)) {
		if g := x.filed[key]; g.Guards(w) {
			guards = append(guards, g.Guard)
		}
	}
	slices.SortFunc(guards, func(a, b decision.Guard) int { return cmp.Compare(a.Name, b.Name) })
	return guards
}

// candidates returns all the workloads that a budget guards, and perhaps others.
func (x *guardIndex) candidates(g decision.Guard) []clusters.Key {
	x.mu.Lock()
	defer x.mu.Unlock()
	return x.workloads.under(x.workloads.rarest(g))
}

func labelsOf(object workload.Object) []podLabel {
	w, builtIn := workload.Of(object)
	if !builtIn {
		return nil
	}
	all := []podLabel{{namespace: w.GetNamespace()}}
	for key, value := range w.PodMeta.Labels {
		all = append(all, podLabel{w.GetNamespace(), key, value})
	}
	return all
}

type byLabel map[podLabel]sets.Set[clusters.Key]

func (b byLabel) add(key clusters.Key, labels []podLabel) {
	for _, label := range labels {
		if b[label] == nil {
			b[label] = sets.New[clusters.Key]()
		}
		b[label].Insert(key)
	}
}

func (b byLabel) remove(key clusters.Key, labels []podLabel) {
	for _, label := range labels {
		if len(b[label].Delete(key)) == 0 {
			delete(b, label)
		}
	}
}

func (b byLabel) under(labels []podLabel) (keys []clusters.Key) {
	for _, label := range labels {
		keys = slices.AppendSeq(keys, maps.Keys(b[label]))
	}
	return keys
}

// rarest returns labels of which every pod of a budget has exactly one: those of the requirement with the fewest entries.
func (b byLabel) rarest(g decision.Guard) []podLabel {
	rarest, fewest := []podLabel{{namespace: g.Namespace}}, -1
	requirements, _ := g.Selector.Requirements()
	for _, r := range requirements {
		if r.Operator() != selection.Equals && r.Operator() != selection.In {
			continue
		}
		labels, entries := []podLabel(nil), 0
		for value := range r.Values() {
			label := podLabel{g.Namespace, r.Key(), value}
			labels, entries = append(labels, label), entries+len(b[label])
		}
		if fewest < 0 || entries < fewest {
			rarest, fewest = labels, entries
		}
	}
	return rarest
}
