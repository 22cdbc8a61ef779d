package upstream

import (
	"cmp"
	"context"
	"hash/fnv"
	"maps"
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
	inner *lister
	// shuffled holds the same nodes as the lister does.
	shuffled     []fwk.NodeInfo
	nodesVersion int64
	// scheduler is the cache of one that runs on the same cluster, or nil.
	scheduler schedcache.Cache
}

// NewSnapshot returns an empty snapshot.
func NewSnapshot() *Snapshot {
	return &Snapshot{inner: newLister()}
}

// Load replaces the copy of the cluster. Pods that have finished are left out.
func (s *Snapshot) Load(nodes []*v1.Node, pods []*v1.Pod) {
	*s.inner, s.shuffled = *newLister(), nil
	named := make(map[string]*v1.Node, len(nodes))
	for _, node := range nodes {
		named[node.Name] = node
	}
	s.SetNodes(named)
	known := s.scheduled()
	for _, pod := range pods {
		if workload.Finished(pod) {
			continue
		}
		info := known[pod]
		if info == nil {
			// As in the scheduler, a pod takes its room even if its affinity cannot be read.
			info, _ = framework.NewPodInfo(pod)
		}
		s.inner.add(info)
	}
}

// scheduled returns what the scheduler has worked out of the pods on the copy's nodes, which is most of the cost of a copy.
func (s *Snapshot) scheduled() map[*v1.Pod]*framework.PodInfo {
	if s.scheduler == nil {
		return nil
	}
	known := map[*v1.Pod]*framework.PodInfo{}
	for _, node := range s.Nodes() {
		if cached, err := s.scheduler.GetNode(node.Node().Name); err == nil {
			for _, info := range cached.Pods {
				known[info.GetPod()], _ = info.(*framework.PodInfo)
			}
		}
	}
	return known
}

// SetNodes takes the newer states of some nodes, by name. Nil is for one that is gone. Its pods count again if it returns.
func (s *Snapshot) SetNodes(changed map[string]*v1.Node) {
	s.nodesVersion += int64(len(changed))
	var came []fwk.NodeInfo
	gone := map[fwk.NodeInfo]bool{}
	for _, name := range slices.Sorted(maps.Keys(changed)) {
		was := s.Node(name)
		switch s.inner.set(name, changed[name]); {
		case was == nil && changed[name] != nil:
			came = append(came, s.Node(name))
		case was != nil && changed[name] == nil:
			gone[was] = true
		}
	}
	if len(came)+len(gone) > 0 {
		s.inner.nodes, s.shuffled = relisted(s.inner.nodes, came, gone, byName), relisted(s.shuffled, came, gone, byLot)
	}
}

// relisted leaves the old list as it is, for whoever still has it.
func relisted(sorted, came []fwk.NodeInfo, gone map[fwk.NodeInfo]bool, compare func(a, b fwk.NodeInfo) int) []fwk.NodeInfo {
	if len(gone) > 0 {
		sorted = slices.DeleteFunc(slices.Clone(sorted), func(node fwk.NodeInfo) bool { return gone[node] })
	}
	all := make([]fwk.NodeInfo, 0, len(sorted)+len(came))
	for _, node := range slices.SortedFunc(slices.Values(came), compare) {
		i, _ := slices.BinarySearchFunc(sorted, node, compare)
		all, sorted = append(append(all, sorted[:i]...), node), sorted[i:]
	}
	return append(all, sorted...)
}

func byName(a, b fwk.NodeInfo) int {
	return cmp.Compare(a.Node().Name, b.Node().Name)
}

func byLot(a, b fwk.NodeInfo) int {
	lot := func(node fwk.NodeInfo) uint64 {
		hash := fnv.New64a()
		hash.Write([]byte(node.Node().Name))
		return rand.NewPCG(hash.Sum64(), hash.Sum64()).Uint64() // The hash alone keeps like names together.
	}
	return cmp.Or(cmp.Compare(lot(a), lot(b)), byName(a, b))
}

// NodesVersion changes whenever a node is set.
func (s *Snapshot) NodesVersion() int64 {
	return s.nodesVersion
}

// Nodes returns the nodes and what is on them, in order of name.
func (s *Snapshot) Nodes() []fwk.NodeInfo {
	return s.inner.nodes
}

// Shuffled returns the same nodes, always in the same order for the same names. Names often go by pool or
// zone, so only here is a run of nodes a fair sample.
func (s *Snapshot) Shuffled() []fwk.NodeInfo {
	return s.shuffled
}

// Node returns a node of the copy, or nil.
func (s *Snapshot) Node(name string) fwk.NodeInfo {
	if info := s.inner.infos[name]; info.Node() != nil {
		return info
	}
	return nil
}

// Add puts a pod on the node that it names, if it names one.
func (s *Snapshot) Add(pod *v1.Pod) error {
	info, err := framework.NewPodInfo(pod)
	if err == nil {
		s.inner.add(info)
	}
	return err
}

// Remove takes a pod off its node, in whichever state it is there.
func (s *Snapshot) Remove(ctx context.Context, pod *v1.Pod) error {
	return s.inner.remove(klog.FromContext(ctx), pod)
}
