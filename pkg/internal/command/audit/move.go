package audit

import (
	"cmp"
	"slices"

	fwk "k8s.io/kube-scheduler/framework"

	"github.com/berth-scheduler/berth/pkg/internal/image"
	"github.com/berth-scheduler/berth/pkg/internal/image/platform"
)

// Move says what their images would let move to a platform. The four amounts add up to all requested CPU.
type Move struct {
	Platform string `json:"platform"`
	// AlreadyMilliCPU is on nodes of the platform now, and MovableMilliCPU could follow.
	AlreadyMilliCPU int64 `json:"alreadyMilliCPU"`
	MovableMilliCPU int64 `json:"movableMilliCPU"`
	BlockedMilliCPU int64 `json:"blockedMilliCPU"`
	UnknownMilliCPU int64 `json:"unknownMilliCPU"`
	// Blockers holds the images that lack the platform, the one that holds back the most CPU first.
	Blockers []Blocker `json:"blockers"`
}

// Blocker is an image that lacks the platform, and the workloads that use it.
type Blocker struct {
	image.Report `json:",inline"`
	Workloads    []string `json:"workloads"`
	MilliCPU     int64    `json:"milliCPU"`
}

func moveTo(target platform.Platform, workloads []Workload, nodes []fwk.NodeInfo) *Move {
	move := &Move{Platform: target.String(), Blockers: []Blocker{}}
	node := platform.NodeFor(target)
	ofTarget := map[string]bool{}
	for _, node := range nodes {
		ofTarget[node.Node().Name] = target.Includes(platform.NodeOf(node.Node()).Platform())
	}
	index := map[string]int{}
	for _, w := range workloads {
		blocking := w.images.Lacking(node)
		for _, report := range blocking.Report() {
			if _, ok := index[report.Image]; !ok {
				index[report.Image], move.Blockers = len(move.Blockers), append(move.Blockers, Blocker{Report: report})
			}
			blocker := &move.Blockers[index[report.Image]]
			blocker.Workloads, blocker.MilliCPU = append(blocker.Workloads, w.Namespace+"/"+w.Workload), blocker.MilliCPU+w.MilliCPU
		}
		for name, milliCPU := range w.milliCPUOn {
			switch {
			case len(blocking) > 0 || !w.images.AdmittedBy(node):
				move.BlockedMilliCPU += milliCPU
			case ofTarget[name]:
				move.AlreadyMilliCPU += milliCPU
			case w.Known, len(w.images) > 0 && w.images.Proven(node):
				move.MovableMilliCPU += milliCPU
			default:
				move.UnknownMilliCPU += milliCPU
			}
		}
	}
	slices.SortStableFunc(move.Blockers, func(a, b Blocker) int { return cmp.Compare(b.MilliCPU, a.MilliCPU) })
	return move
}
