package upstream

import (
	"iter"
	"maps"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	fwk "k8s.io/kube-scheduler/framework"
)

// Bucket is the pods of one key.
type Bucket struct {
	byNode map[*v1.Node][]fwk.PodInfo
	// answer is to the last query, and has been kept up to date since. It is nil before the first.
	answer *Answer
}

// Query asks where some of a bucket's pods are.
type Query struct {
	// Name must differ between queries that can have different answers.
	Name string
	// Matches chooses the pods. Nil takes all.
	Matches func(*v1.Pod) bool
	// DomainOf returns false for a node of no domain.
	DomainOf func(*v1.Node) (string, bool)
}

// Answer is where the pods that match a query are. It must not be changed, nor read during a Sync.
type Answer struct {
	OnNode   map[*v1.Node]int
	InDomain map[string]sets.Set[fwk.PodInfo]

	query Query
}

// Nodes returns how many nodes have some of the pods.
func (f *Bucket) Nodes() int {
	return len(f.byNode)
}

// All yields the pods, by node.
func (f *Bucket) All() iter.Seq2[*v1.Node, []fwk.PodInfo] {
	return maps.All(f.byNode)
}

// Ask answers a query. To ask the same again costs nothing, so a replica's cycle does not go over all its peers.
func (f *Bucket) Ask(query Query) *Answer {
	if f.answer == nil || f.answer.query.Name != query.Name {
		f.answer = &Answer{OnNode: map[*v1.Node]int{}, InDomain: map[string]sets.Set[fwk.PodInfo]{}, query: query}
		for node, pods := range f.byNode {
			for _, pod := range pods {
				f.answer.add(node, pod)
			}
		}
	}
	return f.answer
}

func (f *Bucket) add(node *v1.Node, pod fwk.PodInfo) {
	f.byNode[node] = append(f.byNode[node], pod)
	if f.answer != nil {
		f.answer.add(node, pod)
	}
}

func (f *Bucket) remove(node *v1.Node, pod fwk.PodInfo) {
	if f.answer != nil {
		f.answer.remove(node, pod)
	}
	if f.byNode[node] = slices.DeleteFunc(f.byNode[node], func(other fwk.PodInfo) bool { return other == pod }); len(f.byNode[node]) == 0 {
		delete(f.byNode, node)
	}
}

func (a *Answer) add(node *v1.Node, pod fwk.PodInfo) {
	if a.query.Matches != nil && !a.query.Matches(pod.GetPod()) {
		return
	}
	a.OnNode[node]++
	if domain, ok := a.query.DomainOf(node); ok {
		if a.InDomain[domain] == nil {
			a.InDomain[domain] = sets.New[fwk.PodInfo]()
		}
		a.InDomain[domain].Insert(pod)
	}
}

func (a *Answer) remove(node *v1.Node, pod fwk.PodInfo) {
	if a.query.Matches != nil && !a.query.Matches(pod.GetPod()) {
		return
	}
	if a.OnNode[node]--; a.OnNode[node] == 0 {
		delete(a.OnNode, node)
	}
	if domain, ok := a.query.DomainOf(node); ok && a.InDomain[domain].Delete(pod).Len() == 0 {
		delete(a.InDomain, domain)
	}
}
