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
	// answers are to the last few queries, and have been kept up to date since.
	answers []*Answer
}

// keptAnswers allows for a workload whose pods ask differently, as those with different homes do.
const keptAnswers = 12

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
	if i := slices.IndexFunc(f.answers, func(a *Answer) bool { return a.query.Name == query.Name }); i >= 0 {
		return f.answers[i]
	}
	answer := &Answer{OnNode: map[*v1.Node]int{}, InDomain: map[string]sets.Set[fwk.PodInfo]{}, query: query}
	for node, pods := range f.byNode {
		for _, pod := range pods {
			answer.add(node, pod)
		}
	}
	f.answers = slices.Insert(f.answers[:min(len(f.answers), keptAnswers-1)], 0, answer)
	return answer
}

func (f *Bucket) add(node *v1.Node, pod fwk.PodInfo) {
	f.byNode[node] = append(f.byNode[node], pod)
	for _, answer := range f.answers {
		answer.add(node, pod)
	}
}

func (f *Bucket) remove(node *v1.Node, pod fwk.PodInfo) {
	for _, answer := range f.answers {
		answer.remove(node, pod)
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
