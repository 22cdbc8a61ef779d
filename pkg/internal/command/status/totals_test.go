package status

import (
	"fmt"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-scheduler/berth/pkg/apis"
	"github.com/berth-scheduler/berth/pkg/apis/v1alpha1"
	"github.com/berth-scheduler/berth/pkg/internal/command/live"
	"github.com/berth-scheduler/berth/pkg/internal/command/render"
	f "github.com/berth-scheduler/berth/pkg/internal/test/fixture"
)

// moved returns a move that began so long ago, and took an hour if it has ended.
func moved(name string, phase v1alpha1.MovePhase, ago time.Duration) *v1alpha1.PodMove {
	m := &v1alpha1.PodMove{ObjectMeta: metav1.ObjectMeta{Name: name}, Status: v1alpha1.PodMoveStatus{Phase: phase, StartTime: metav1.NewMicroTime(now.Add(-ago))}}
	if phase != v1alpha1.MoveRunning {
		m.Status.CompletionTime = metav1.NewMicroTime(now.Add(time.Hour - ago))
	}
	return m
}

func morning() f.Objects {
	objects := f.Objects{
		f.Node("a1"), f.ARMNode("b1", f.Label("karpenter.sh/capacity-type", "spot")), f.Policy("api", "a=50", "b=50"), f.Policy("sick", "b=100"), f.Policy("web", "b=100"),
		f.Pod("stock", f.Multi, f.Stock), f.Pod("agent", f.Multi, f.Stock, f.On("b1"), f.OwnedBy("apps/v1", "DaemonSet", "agent")),
		f.Pod("done", f.Multi, f.On("a1"), f.Succeeded), f.Pod("going", f.Multi, f.On("a1"), f.Terminating),
		moved("old", v1alpha1.MoveSucceeded, 26*time.Hour), moved("across", v1alpha1.MoveSucceeded, 24*time.Hour+time.Minute),
		moved("stuck", v1alpha1.MoveRunning, 48*time.Hour), moved("last", v1alpha1.MoveUndone, time.Hour),
	}
	api, web := f.Deployment("api", 2, f.Multi), f.Deployment("web", 1, f.Multi)
	objects = append(objects, f.Replica(api, 0, f.On("a1"), ready), f.Replica(api, 1, f.On("b1"), ready), f.Replica(web, 0, f.On("a1"), ready))
	return append(append(append(objects, f.Running(api)...), f.Running(web)...), f.Running(f.Deployment("sick", 1, f.Multi), "b1")...)
}

func TestTheMorningAfter(t *testing.T) {
	const totals = `Workloads       3 split: 2 on target, 1 off target
Pods            6 in all, 1 with no node, 2 not managed by Berth (1 of them static or of DaemonSets)
  by capacity   2 on-demand, 3 spot
  by platform   2 linux/amd64, 3 linux/arm64
Moves           3 in the last day: 1 succeeded, 1 under way, 1 undone
Leader          one holds the lease kube-system/berth

Deployment/web (ReplicaSet/web) in default, by topology.kubernetes.io/zone (policy web): OffTarget
  b             0/1   ░
  (elsewhere)   1/0   ▓
`
	const fine = `
Deployment/api in default, by topology.kubernetes.io/zone (policy api): OnTarget     a 1/1, b 1/1
Deployment/sick in default, by topology.kubernetes.io/zone (policy sick): OnTarget   b 1/1; 1 not ready
`
	result := run(t, led, morning())
	if got := printed(result.OffTarget()); got != totals {
		t.Errorf("of those off target it prints:\n%s", got)
	}
	if got := printed(result); got != totals+fine || result.Passes() {
		t.Errorf("passes: %t, and prints:\n%s", result.Passes(), got)
	}
	var names []string
	for _, m := range result.Moves {
		names = append(names, m.Name)
	}
	f.Expect(t, fmt.Sprint(names), "[last across stuck]")
}

func TestWhatMayNotBeListedIsNotCounted(t *testing.T) {
	hidden := live.Installation{Leader: live.Leader{State: live.LeaderUnknown, Message: "no permission"}, PodsHidden: true, MovesHidden: true}
	result := run(t, hidden, f.Running(f.Deployment("web", 1, f.Multi)), f.Objects{f.Policy("web", "a=100")})
	var data strings.Builder
	f.Must(t, render.Data(&data, false, result))
	f.Expect(t, printed(result)+data.String(), "unknown: no permission", "!Pods", "!pods", "!Moves", "!moves", `"state": "Unknown"`)

	f.Expect(t, printed(run(t, led, f.Objects{f.Pod("p", f.Multi, f.On("unread"))})), "by capacity   1 unknown", "by platform   1 unknown")
}

func TestAdoptedPodsAreManaged(t *testing.T) {
	pods := run(t, led, f.Objects{
		f.Namespace("default", f.Label(apis.LabelSchedule, "enabled")), f.Pod("adopted", f.Multi, f.Stock),
		f.Pod("out", f.Multi, f.Stock, f.Label(apis.LabelSchedule, "disabled")), f.Pod("agent", f.Multi, f.Stock, f.OwnedBy("apps/v1", "DaemonSet", "agent")),
	}).Totals.Pods
	if pods.Total != 3 || pods.Unmanaged != 2 || pods.Daemons != 1 {
		t.Errorf("%+v", pods)
	}
}

func TestAWorkloadCountsOnceByItsWorstSplit(t *testing.T) {
	split := func(namespace, workload, reason string) render.Split {
		s := uncounted(namespace, workload, reason, "")
		s.Balanced = reason == v1alpha1.ReasonOnTarget
		return s
	}
	got := countWorkloads([]render.Split{
		split("a", "web", "OnTarget"), split("a", "web", "RollingOut"), split("a", "web", "Unknown"), split("b", "web", "OnTarget"), split("b", "db", "Unknown"), split("b", "db", "OnTarget"),
	})
	if want := (WorkloadCounts{Total: 3, OnTarget: 1, OffTarget: 1, Unknown: 1}); got != want {
		t.Errorf("%+v", got)
	}
}
