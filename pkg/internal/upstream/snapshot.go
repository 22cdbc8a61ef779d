package upstream

import (
	"cmp"
	"context"
	"math/rand/v2"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	schedcache "k8s.io/kubernetes/pkg/scheduler/backend/cache"
	"k8s.io/kubernetes/pkg/scheduler/framework"

	"github.com/berth-scheduler/berth/pkg/internal/kube/workload"
)

// Snapshot is a copy of a cluster's nodes and pods that pipelines read. It is not safe for concurrent use.
type Snapshot struct {
	inner *schedcache.Snapshot
	// nodes is in order of name, and shuffled holds the same.
	nodes, shuffled []fwk.NodeInfo
}

// NewSnapshot returns an empty snapshot.
func NewSnapshot() *Snapshot {
	return &Snapshot{inner: schedcache.NewEmptySnapshot()}
}

// Load replaces the copy of the cluster. Pods that are on none of the nodes, or have finished, are left out.
func (s *Snapshot) Load(nodes []*v1.Node, pods []*v1.Pod) error {
	exists := make(map[string]bool, len(nodes))
	for _, node := range nodes {
		exists[node.Name] = true
	}
	pods = slices.DeleteFunc(slices.Clone(pods), func(pod *v1.Pod) bool {
		return !exists[pod.Spec.NodeName] || workload.Finished(pod)
	})
	*s.inner = *schedcache.NewSnapshot(pods, nodes)
	if err := s.inner.StartMutations(); err != nil {
		return err
	}
	listed, err := s.inner.List()
	s.nodes = slices.SortedFunc(slices.Values(listed), func(a, b fwk.NodeInfo) int { return cmp.Compare(a.Node().Name, b.Node().Name) })
	s.shuffled = slices.Clone(s.nodes)
	rand.New(rand.NewPCG(1, 1)).Shuffle(len(s.shuffled), func(i, j int) { s.shuffled[i], s.shuffled[j] = s.shuffled[j], s.shuffled[i] })
	return err
}

// Nodes returns the nodes and what is on them, in order of name.
func (s *Snapshot) Nodes() []fwk.NodeInfo {
	return s.nodes
}

// Shuffled returns the same nodes, always in the same order for the same names. Names often go by pool or
// zone, so only here is a run of nodes a fair sample.
func (s *Snapshot) Shuffled() []fwk.NodeInfo {
	return s.shuffled
}

// Node returns a node of the copy, or nil.
func (s *Snapshot) Node(name string) fwk.NodeInfo {
	node, _ := s.inner.Get(name)
	return node
}

// Add puts a pod on the node that it names, if there is one.
func (s *Snapshot) Add(pod *v1.Pod) error {
	if s.Node(pod.Spec.NodeName) == nil {
		return nil
	}
	info, err := framework.NewPodInfo(pod)
	if err != nil {
		return err
	}
	return s.inner.AddPod(info, pod.Spec.NodeName)
}

// Remove takes a pod off its node, if it is on one.
func (s *Snapshot) Remove(ctx context.Context, pod *v1.Pod) error {
	node := s.Node(pod.Spec.NodeName)
	if node == nil || !slices.ContainsFunc(node.GetPods(), func(p fwk.PodInfo) bool { return p.GetPod().UID == pod.UID }) {
		return nil
	}
	return s.inner.RemovePod(klog.FromContext(ctx), pod, pod.Spec.NodeName)
}
