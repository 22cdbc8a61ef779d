package shortlist

import (
	"fmt"
	"testing"

	v1 "k8s.io/api/core/v1"
	fwk "k8s.io/kube-scheduler/framework"
	schedconfig "k8s.io/kubernetes/pkg/scheduler/apis/config"
	"k8s.io/kubernetes/pkg/scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/feature"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/noderesources"
	st "k8s.io/kubernetes/pkg/scheduler/testing"
	"pgregory.net/rapid"

	"github.com/berth-scheduler/berth/test/testbed/property"
)

type noDevices struct{ fwk.Handle }

func (noDevices) SharedDRAManager() fwk.SharedDRAManager { return nil }

// drawResources leaves out what it draws 0 of.
func drawResources(t *rapid.T, least, most int) map[v1.ResourceName]string {
	list := map[v1.ResourceName]string{}
	for _, of := range []struct {
		name v1.ResourceName
		unit string
	}{{v1.ResourceCPU, "0m"}, {v1.ResourceMemory, "0Mi"}, {v1.ResourceEphemeralStorage, "Gi"}, {"example.com/gpu", ""}, {v1.ResourcePods, ""}} {
		if n := rapid.IntRange(least, most).Draw(t, string(of.name)); n > 0 && (of.name != v1.ResourcePods || least > 0) {
			list[of.name] = fmt.Sprint(n, of.unit)
		}
	}
	return list
}

func TestLoadsAreJudgedAsUpstreamJudgesNodes(t *testing.T) {
	ctx := t.Context()
	property.Check(t, func(t *rapid.T) {
		weights := []schedconfig.ResourceSpec{{Name: "cpu", Weight: rapid.Int64Range(1, 5).Draw(t, "weight")}, {Name: "memory", Weight: 2}}
		strategy := &schedconfig.ScoringStrategy{Resources: weights[:rapid.IntRange(1, 2).Draw(t, "resources")], Type: rapid.SampledFrom([]schedconfig.ScoringStrategyType{
			schedconfig.LeastAllocated, schedconfig.MostAllocated, schedconfig.RequestedToCapacityRatio,
		}).Draw(t, "strategy")}
		if strategy.Type == schedconfig.RequestedToCapacityRatio {
			strategy.RequestedToCapacityRatio = &schedconfig.RequestedToCapacityRatioParam{Shape: []schedconfig.UtilizationShapePoint{{Utilization: 10}, {Utilization: 70, Score: 10}, {Utilization: 100, Score: 3}}}
		}
		balanced := []schedconfig.ResourceSpec{{Name: "cpu", Weight: 1}, {Name: "memory", Weight: 1}}
		fit, err := noderesources.NewFit(ctx, &schedconfig.NodeResourcesFitArgs{ScoringStrategy: strategy}, noDevices{}, feature.Features{})
		if err != nil {
			t.Fatal(err)
		}
		balance, err := noderesources.NewBalancedAllocation(ctx, &schedconfig.NodeResourcesBalancedAllocationArgs{Resources: balanced}, noDevices{}, feature.Features{})
		if err != nil {
			t.Fatal(err)
		}
		var own formula
		own.setFit(3, strategy)
		own.setBalance(2, balanced)

		for range 20 {
			node := framework.NewNodeInfo()
			node.SetNode(st.MakeNode().Capacity(drawResources(t, 1, 400)).Obj())
			for range rapid.IntRange(0, 3).Draw(t, "residents") {
				node.AddPod(st.MakePod().Req(drawResources(t, 0, 40)).Obj())
			}
			pod := st.MakePod().Req(drawResources(t, 0, 40)).Obj()
			l, d := loadOf(node), demandOf(pod)
			short := noderesources.Fits(pod, node, nil, noderesources.ResourceRequestsOptions{})
			if holds := l.holds(d) && (d.all == nil || holdsRest(node, d.all)); holds != (len(short) == 0) {
				t.Fatalf("it holds the pod: %t, and upstream finds it short of %v", holds, short)
			}
			fitScore, _ := fit.(fwk.ScorePlugin).Score(ctx, framework.NewCycleState(), pod, node)
			balanceScore, _ := balance.(fwk.ScorePlugin).Score(ctx, framework.NewCycleState(), pod, node)
			if d.cpu.requested+d.memory.requested == 0 {
				balanceScore = 75 // Upstream skips such a pod, which likewise favours no node.
			}
			if got := own.score(&l, d); len(short) == 0 && int64(got) != 3*fitScore+2*balanceScore {
				t.Fatalf("got %d, want 3×%d + 2×%d", got, fitScore, balanceScore)
			}
		}
	})
}
