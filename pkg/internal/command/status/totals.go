package status

import (
	"maps"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-scheduler/berth/pkg/apis"
	"github.com/berth-scheduler/berth/pkg/apis/v1alpha1"
	"github.com/berth-scheduler/berth/pkg/internal/command/fleet"
	"github.com/berth-scheduler/berth/pkg/internal/command/live"
	"github.com/berth-scheduler/berth/pkg/internal/command/render"
	"github.com/berth-scheduler/berth/pkg/internal/image/platform"
	"github.com/berth-scheduler/berth/pkg/internal/kube/nodelabel"
	"github.com/berth-scheduler/berth/pkg/internal/kube/workload"
	"github.com/berth-scheduler/berth/pkg/internal/simulate"
	"github.com/berth-scheduler/berth/pkg/internal/spread"
	"github.com/berth-scheduler/berth/pkg/internal/spread/home"
)

// Totals sums the namespaces that were asked about.
type Totals struct {
	Workloads WorkloadCounts `json:"workloads"`
	// Pods and Moves are nil for a user who may not list them, and Pods on a hub too. The moves are those of the last day.
	Pods   *PodCounts  `json:"pods,omitempty"`
	Moves  *MoveCounts `json:"moves,omitempty"`
	Leader live.Leader `json:"leader"`
	// Members is for a hub.
	Members []fleet.MemberTotal `json:"members,omitempty"`
}

// WorkloadCounts counts the workloads that are split. One with several splits, as in a rollout, counts by the worst.
type WorkloadCounts struct {
	Total     int `json:"total"`
	OnTarget  int `json:"onTarget"`
	OffTarget int `json:"offTarget"`
	Unknown   int `json:"unknown"`
}

// PodCounts counts the pods of all schedulers that are neither finished nor terminating.
type PodCounts struct {
	Total int `json:"total"`
	// Pending counts those with no node, which the two maps leave out. A node that was not read has the key Unknown in both.
	Pending        int            `json:"pending"`
	ByCapacityType map[string]int `json:"byCapacityType"`
	ByPlatform     map[string]int `json:"byPlatform"`
	// Unmanaged counts those that Berth neither schedules nor has adopted. Daemons is how many of them are static or a DaemonSet's.
	Unmanaged int `json:"unmanaged"`
	Daemons   int `json:"daemons"`
}

// Plus adds another cluster's counts, which may be nil.
func (c *PodCounts) Plus(other *PodCounts) *PodCounts {
	if other == nil {
		return c
	}
	add := func(a, b map[string]int) map[string]int {
		sum := maps.Clone(a)
		for key, n := range b {
			sum[key] += n
		}
		return sum
	}
	return &PodCounts{
		Total: c.Total + other.Total, Pending: c.Pending + other.Pending, Unmanaged: c.Unmanaged + other.Unmanaged, Daemons: c.Daemons + other.Daemons,
		ByCapacityType: add(c.ByCapacityType, other.ByCapacityType), ByPlatform: add(c.ByPlatform, other.ByPlatform),
	}
}

// Unknown stands for the capacity type and the platform of a node that was not read.
const Unknown = "unknown"

// MoveCounts counts PodMoves by their phase.
type MoveCounts struct {
	Total       int `json:"total"`
	Running     int `json:"running"`
	Succeeded   int `json:"succeeded"`
	Undone      int `json:"undone"`
	Failed      int `json:"failed"`
	Interrupted int `json:"interrupted"`
}

// standing orders splits, the worst first.
type standing int

const (
	offTarget standing = iota
	unknown
	onTarget
)

func standingOf(s render.Split) standing {
	switch {
	case s.Balanced:
		return onTarget
	case s.Reason == ReasonUnknown:
		return unknown
	}
	return offTarget
}

func countWorkloads(splits []render.Split) WorkloadCounts {
	worst := map[[2]string]standing{}
	for _, s := range splits {
		key := [2]string{s.Namespace, s.Workload}
		if known, seen := worst[key]; !seen || standingOf(s) < known {
			worst[key] = standingOf(s)
		}
	}
	by := map[standing]int{}
	for _, s := range worst {
		by[s]++
	}
	return WorkloadCounts{Total: len(worst), OnTarget: by[onTarget], OffTarget: by[offTarget], Unknown: by[unknown]}
}

func countPods(sim *simulate.Simulator, pods []*v1.Pod) *PodCounts {
	c := &PodCounts{ByCapacityType: map[string]int{}, ByPlatform: map[string]int{}}
	onNode := map[string]int{}
	for _, pod := range pods {
		if !spread.IsLive(pod) || home.IsPlaceholder(pod) {
			continue
		}
		c.Total++
		onNode[pod.Spec.NodeName]++
		if workload.IsMirror(pod) || (workload.IsDaemon(pod) && !sim.Config.Serves(pod.Spec.SchedulerName)) {
			c.Unmanaged++
			c.Daemons++
		} else if !sim.Splits(pod) {
			c.Unmanaged++
		}
	}
	for name, pods := range onNode {
		switch node := sim.Node(name); {
		case name == "":
			c.Pending = pods
		case node == nil:
			c.ByCapacityType[Unknown] += pods
			c.ByPlatform[Unknown] += pods
		default:
			c.ByCapacityType[nodelabel.Set(node.Node().Labels).Get(apis.LabelCapacityType)] += pods
			c.ByPlatform[platform.NodeOf(node.Node()).Platform().String()] += pods
		}
	}
	return c
}

func countMoves(moves []Move) *MoveCounts {
	by := map[v1alpha1.MovePhase]int{}
	for _, m := range moves {
		by[m.Outcome]++
	}
	return &MoveCounts{
		Total: len(moves), Running: by[v1alpha1.MoveRunning], Succeeded: by[v1alpha1.MoveSucceeded],
		Undone: by[v1alpha1.MoveUndone], Failed: by[v1alpha1.MoveFailed], Interrupted: by[v1alpha1.MoveInterrupted],
	}
}
