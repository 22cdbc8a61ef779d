// Package narrow spares upstream's InterPodAffinity and PodTopologySpread their scans of the cluster.
//
// Each walks every pod in its PreFilter and PreScore. A stand-in takes those two steps over. It finds in an index the
// few pods that can matter, and has an instance of upstream's own plugin walk only those. The state that this leaves is
// the one that the profile's instance reads in Filter and Score, so every verdict and score is still upstream's work.
package narrow

import (
	"slices"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"
	"k8s.io/apimachinery/pkg/types"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/berth-scheduler/berth/pkg/internal/upstream"
	"github.com/berth-scheduler/berth/pkg/internal/upstream/nodetable"
)

// Index finds a snapshot's pods by their labels, and by the pods that their affinity terms select. One serves all
// plugins over a snapshot. What it returns may include pods that do not match, and never lacks one that does.
type Index struct {
	*upstream.PodIndex[key]
}

// key stands for the pods that have a label, or that are in a namespace. With term set it stands for those
// that have a term which requires the label in the namespace. There, an empty namespace or label is any.
// A key with nothing but a value stands for the pods whose controller has that UID.
type key struct {
	term                    bool
	namespace, label, value string
}

// NewIndex returns an empty index.
func NewIndex(table *nodetable.Table) *Index {
	return &Index{upstream.NewPodIndex(table, keysOf)}
}

func keysOf(info fwk.PodInfo, file func(key)) {
	pod := info.GetPod()
	file(key{namespace: pod.Namespace})
	if controller := metav1.GetControllerOfNoCopy(pod); controller != nil {
		file(key{value: string(controller.UID)})
	}
	for label, value := range pod.Labels {
		file(key{label: label, value: value})
	}
	for term := range termsOf(info) {
		label, values := "", []string{""}
		// In order of name, the last label is mostly the one that tells workloads apart.
		if required := requiredOf(term.Selector); len(required) > 0 {
			label, values = required[len(required)-1].Key(), required[len(required)-1].ValuesUnsorted()
		}
		for _, namespace := range namespacesOf(term.AffinityTerm) {
			for _, value := range values {
				file(key{true, namespace, label, value})
			}
		}
	}
}

// requiredOf returns the requirements that only a pod with one of the listed values meets.
func requiredOf(selector labels.Selector) labels.Requirements {
	requirements, _ := selector.Requirements()
	return slices.DeleteFunc(slices.Clone(requirements), func(r labels.Requirement) bool {
		return r.Operator() != selection.Equals && r.Operator() != selection.In
	})
}

// namespacesOf returns NamespaceAll for a term that selects namespaces, since their labels change unseen by the index.
func namespacesOf(term *fwk.AffinityTerm) []string {
	if !labels.MatchesNothing(term.NamespaceSelector) {
		return []string{v1.NamespaceAll}
	}
	return term.Namespaces.UnsortedList()
}

// Follow brings the index up to date with a handle's snapshot, and returns that snapshot's nodes.
func (x *Index) Follow(handle fwk.Handle, state fwk.CycleState) ([]fwk.NodeInfo, error) {
	nodes, err := handle.SnapshotSharedLister().NodeInfos().List()
	if err == nil {
		x.Sync(state, nodes)
	}
	return nodes, err
}

// Rarest returns one bucket that holds all the pods of a namespace that a selector matches.
func (x *Index) Rarest(namespace string, selector labels.Selector) *upstream.Bucket {
	rarest := x.Bucket(key{namespace: namespace})
	for _, r := range requiredOf(selector) {
		if buckets, nodes := x.meeting(r); len(buckets) == 1 && nodes <= rarest.Nodes() {
			rarest = buckets[0]
		}
	}
	return rarest
}

// ControlledBy returns the pods of one controller.
func (x *Index) ControlledBy(controller types.UID) *upstream.Bucket {
	return x.Bucket(key{value: string(controller)})
}

// selectedBy returns buckets that hold all the pods which a selector matches in some namespaces. It returns
// false if it cannot tell them from the rest.
func (x *Index) selectedBy(selector labels.Selector, namespaces []string) ([]*upstream.Bucket, bool) {
	if labels.MatchesNothing(selector) {
		return nil, true
	}
	var rarest []*upstream.Bucket
	fewest, found := 0, !slices.Contains(namespaces, v1.NamespaceAll)
	for _, namespace := range namespaces {
		bucket := x.Bucket(key{namespace: namespace})
		rarest, fewest = append(rarest, bucket), fewest+bucket.Nodes()
	}
	for _, r := range requiredOf(selector) {
		if buckets, nodes := x.meeting(r); !found || nodes < fewest {
			rarest, fewest, found = buckets, nodes, true
		}
	}
	return rarest, found
}

func (x *Index) meeting(r labels.Requirement) (buckets []*upstream.Bucket, nodes int) {
	for _, value := range r.ValuesUnsorted() {
		bucket := x.Bucket(key{label: r.Key(), value: value})
		buckets, nodes = append(buckets, bucket), nodes+bucket.Nodes()
	}
	return buckets, nodes
}

// selecting returns buckets that hold all the pods which have a term that matches a pod.
func (x *Index) selecting(pod *v1.Pod) []*upstream.Bucket {
	var buckets []*upstream.Bucket
	for _, namespace := range []string{pod.Namespace, v1.NamespaceAll} {
		buckets = append(buckets, x.Bucket(key{term: true, namespace: namespace}))
		for label, value := range pod.Labels {
			buckets = append(buckets, x.Bucket(key{true, namespace, label, value}))
		}
	}
	return buckets
}
