package upstream

import (
	"fmt"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	schedcache "k8s.io/kubernetes/pkg/scheduler/backend/cache"
	"k8s.io/kubernetes/pkg/scheduler/framework"
)

// lister is a Snapshot as plugins see it. Upstream's own cannot gain or lose a node, and holds each twice once it may be changed.
type lister struct {
	// The embedded one stays empty. It answers for pod groups, of which a pipeline has none.
	fwk.MutableSnapshotSharedLister
	// infos also holds the pods whose node has not come or is gone, which count for nothing.
	infos map[string]*framework.NodeInfo
	// nodes is in order of name.
	nodes []fwk.NodeInfo
	// having holds the nodes that have each kind of pod that kindsOn tells of.
	having [kinds][]fwk.NodeInfo
	claims map[string]int
	// images holds one summary for all the nodes that have an image.
	images map[string]*fwk.ImageStateSummary
}

const (
	withAffinity = iota
	withAntiAffinity
	withWideAntiAffinity
	kinds
)

func kindsOn(info *framework.NodeInfo) [kinds]bool {
	if info.Node() == nil {
		return [kinds]bool{}
	}
	return [kinds]bool{len(info.PodsWithAffinity) > 0, len(info.PodsWithRequiredAntiAffinity) > 0, len(info.PodsWithRequiredNonHostScopedAntiAffinity) > 0}
}

func newLister() *lister {
	return &lister{
		MutableSnapshotSharedLister: schedcache.NewEmptySnapshot(),
		infos:                       map[string]*framework.NodeInfo{}, claims: map[string]int{}, images: map[string]*fwk.ImageStateSummary{},
	}
}

// change edits the entry of a node's name, and keeps what is summed over all nodes in step.
func (l *lister) change(name string, edit func(*framework.NodeInfo)) {
	info := l.infos[name]
	if info == nil {
		info = framework.NewNodeInfo()
		l.infos[name] = info
	}
	had := kindsOn(info)
	l.countClaims(info, -1)
	edit(info)
	l.countClaims(info, 1)
	for kind, has := range kindsOn(info) {
		if has && !had[kind] {
			l.having[kind] = append(l.having[kind], info)
		} else if had[kind] && !has {
			i := slices.Index(l.having[kind], fwk.NodeInfo(info))
			l.having[kind] = slices.Delete(l.having[kind], i, i+1)
		}
	}
	if info.Node() == nil && len(info.Pods) == 0 {
		delete(l.infos, name)
	}
}

func (l *lister) countClaims(info *framework.NodeInfo, sign int) {
	if info.Node() == nil {
		return
	}
	for claim, pods := range info.PVCRefCounts {
		if l.claims[claim] += sign * pods; l.claims[claim] == 0 {
			delete(l.claims, claim)
		}
	}
}

// set leaves the list of nodes to the caller. The node may be nil.
func (l *lister) set(name string, node *v1.Node) {
	l.change(name, func(info *framework.NodeInfo) {
		for image, summary := range info.ImageStates {
			if summary.NumNodes--; summary.NumNodes == 0 {
				delete(l.images, image)
			}
		}
		if clear(info.ImageStates); node == nil {
			info.RemoveNode()
			return
		}
		info.SetNode(node)
		for _, image := range node.Status.Images {
			for _, name := range image.Names {
				if l.images[name] == nil {
					l.images[name] = &fwk.ImageStateSummary{Size: image.SizeBytes}
				}
				if info.ImageStates[name] == nil {
					info.ImageStates[name] = l.images[name]
					l.images[name].NumNodes++
				}
			}
		}
	})
}

func (l *lister) add(pod *framework.PodInfo) {
	if name := pod.Pod.Spec.NodeName; name != "" {
		l.change(name, func(info *framework.NodeInfo) { info.AddPodInfo(pod) })
	}
}

func (l *lister) remove(logger klog.Logger, pod *v1.Pod) (err error) {
	l.change(pod.Spec.NodeName, func(info *framework.NodeInfo) {
		if i := slices.IndexFunc(info.Pods, func(held fwk.PodInfo) bool { return held.GetPod().UID == pod.UID }); i >= 0 {
			err = info.RemovePod(logger, info.Pods[i].GetPod())
		}
	})
	return err
}

func (l *lister) NodeInfos() fwk.NodeInfoLister       { return l }
func (l *lister) StorageInfos() fwk.StorageInfoLister { return l }
func (l *lister) IsPVCUsedByPods(key string) bool     { return l.claims[key] > 0 }
func (l *lister) List() ([]fwk.NodeInfo, error)       { return l.nodes, nil }

func (l *lister) HavePodsWithAffinityList() ([]fwk.NodeInfo, error) {
	return l.having[withAffinity], nil
}

func (l *lister) HavePodsWithRequiredAntiAffinityList() ([]fwk.NodeInfo, error) {
	return l.having[withAntiAffinity], nil
}

func (l *lister) HavePodsWithRequiredNonHostScopedAntiAffinityList() ([]fwk.NodeInfo, error) {
	return l.having[withWideAntiAffinity], nil
}

func (l *lister) Get(name string) (fwk.NodeInfo, error) {
	if info := l.infos[name]; info.Node() != nil {
		return info, nil
	}
	return nil, fmt.Errorf("there is no node %q", name)
}
