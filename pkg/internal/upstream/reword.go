package upstream

import (
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/names"
)

// RewordAffinity replaces NodeAffinity's refusals in a failed cycle with those that a function gives, unless that gives
// nil. It is for PostFilter, after which the pod's message is put together.
func RewordAffinity(handle fwk.Handle, statuses fwk.NodeToStatusReader, refusal func(fwk.NodeInfo) *fwk.Status) {
	all, ok := statuses.(*framework.NodeToStatus)
	if !ok {
		return
	}
	all.ForEachExplicitNode(func(name string, status *fwk.Status) {
		if status.Plugin() != names.NodeAffinity {
			return
		}
		if node, err := handle.SnapshotSharedLister().NodeInfos().Get(name); err == nil {
			if better := refusal(node); better != nil {
				all.Set(name, better)
			}
		}
	})
}
