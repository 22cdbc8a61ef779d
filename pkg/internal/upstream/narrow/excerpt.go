package narrow

import (
	"context"
	"maps"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/util/workqueue"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/berth-scheduler/berth/pkg/internal/upstream/shortlist"
)

// excerpt is the part of a snapshot that can matter to a plugin in one cycle. It is not changed once it is in the state.
type excerpt struct {
	snapshot fwk.NodeInfoLister
	nodes    []fwk.NodeInfo
	byNode   map[*v1.Node]*nodeExcerpt
	relation shortlist.Relation
}

// nodeExcerpt is a node with only some of its pods. Upstream reads each pod's terms, so one list serves for all three.
type nodeExcerpt struct {
	fwk.NodeInfo
	pods []fwk.PodInfo
}

func (n *nodeExcerpt) GetPods() []fwk.PodInfo                         { return n.pods }
func (n *nodeExcerpt) GetPodsWithAffinity() []fwk.PodInfo             { return n.pods }
func (n *nodeExcerpt) GetPodsWithRequiredAntiAffinity() []fwk.PodInfo { return n.pods }

func newExcerpt(handle fwk.Handle) *excerpt {
	e := &excerpt{snapshot: handle.SnapshotSharedLister().NodeInfos(), byNode: map[*v1.Node]*nodeExcerpt{}}
	e.relation.Nodes = maps.Keys(e.byNode)
	return e
}

func (e *excerpt) Clone() fwk.StateData { return e }

// fewPods is how many of a node's pods are worth picking out. A node with more that matter is shown with all its pods.
const fewPods = 8

// add reports whether the node is now shown with all its pods.
func (e *excerpt) add(node *v1.Node, pod fwk.PodInfo) bool {
	n := e.byNode[node]
	if n == nil {
		info, _ := e.snapshot.Get(node.Name) // The index has just followed this snapshot.
		n = &nodeExcerpt{NodeInfo: info}
		e.byNode[node], e.nodes = n, append(e.nodes, n)
	}
	if len(n.pods) >= fewPods {
		n.pods = n.NodeInfo.GetPods()
		return true
	}
	if !slices.Contains(n.pods, pod) {
		n.pods = append(n.pods, pod)
	}
	return false
}

// addSelected adds the pods that a selector matches in some namespaces.
func (e *excerpt) addSelected(index *Index, selector labels.Selector, namespaces []string, all []fwk.NodeInfo) {
	buckets, found := index.selectedBy(selector, namespaces)
	anywhere := slices.Contains(namespaces, v1.NamespaceAll)
	consider := func(node *v1.Node, pods []fwk.PodInfo) {
		for _, info := range pods {
			if pod := info.GetPod(); (anywhere || slices.Contains(namespaces, pod.Namespace)) && selector.Matches(labels.Set(pod.Labels)) && e.add(node, info) {
				return
			}
		}
	}
	for _, bucket := range buckets {
		for node, pods := range bucket.All() {
			consider(node, pods)
		}
	}
	if !found {
		for _, node := range all {
			consider(node.Node(), node.GetPods())
		}
	}
}

// blinkers is the handle of a stand-in's own instance of upstream's plugin, which sees through it only the nodes that are shown.
type blinkers struct {
	fwk.Handle
	shown []fwk.NodeInfo
	// showsAllAntiAffinity leaves the list of nodes with required anti-affinity whole.
	showsAllAntiAffinity bool
}

type (
	sharedLister struct {
		fwk.SharedLister
		*blinkers
	}
	nodeLister struct {
		fwk.NodeInfoLister
		*blinkers
	}
	parallelizer struct{ fwk.Parallelizer }
)

func (b *blinkers) SnapshotSharedLister() fwk.SharedLister {
	return sharedLister{b.Handle.SnapshotSharedLister(), b}
}

func (l sharedLister) NodeInfos() fwk.NodeInfoLister {
	return nodeLister{l.SharedLister.NodeInfos(), l.blinkers}
}

func (l nodeLister) List() ([]fwk.NodeInfo, error)                     { return l.shown, nil }
func (l nodeLister) HavePodsWithAffinityList() ([]fwk.NodeInfo, error) { return l.shown, nil }

func (l nodeLister) HavePodsWithRequiredAntiAffinityList() ([]fwk.NodeInfo, error) {
	if l.showsAllAntiAffinity {
		return l.NodeInfoLister.HavePodsWithRequiredAntiAffinityList()
	}
	return l.shown, nil
}

func (b *blinkers) Parallelizer() fwk.Parallelizer { return parallelizer{b.Handle.Parallelizer()} }

// fewNodes is how many nodes take less time to walk than goroutines take to start.
const fewNodes = 500

func (p parallelizer) Until(ctx context.Context, pieces int, work workqueue.DoWorkPieceFunc, operation string) {
	if pieces > fewNodes {
		p.Parallelizer.Until(ctx, pieces, work, operation)
		return
	}
	shortlist.InTurn{}.Until(ctx, pieces, work, operation)
}
