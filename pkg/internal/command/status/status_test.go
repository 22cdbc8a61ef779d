package status

import (
	"cmp"
	"fmt"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-scheduler/berth/pkg/apis"
	"github.com/berth-scheduler/berth/pkg/apis/v1alpha1"
	"github.com/berth-scheduler/berth/pkg/internal/command/live"
	"github.com/berth-scheduler/berth/pkg/internal/command/render"
	f "github.com/berth-scheduler/berth/pkg/internal/test/fixture"
)

var (
	now        = time.Date(2026, 5, 4, 9, 0, 0, 0, time.UTC)
	led        = live.Installation{Now: now, Leader: live.Leader{State: live.HasLeader, Lease: "kube-system/berth", Holder: "one"}}
	leaderless = live.Installation{Now: now, Leader: live.Leader{State: live.NoLeader, Message: "it ran out"}}
)

const ready = "status: {conditions: [{type: Ready, status: 'True'}]}"

func run(t *testing.T, berth live.Installation, objects ...f.Objects) Result {
	t.Helper()
	cluster := f.Cluster(objects...)
	return Run(f.Context(t), f.Open(t, cluster), cluster, berth)
}

func printed(result Result) string {
	var out strings.Builder
	result.Print(render.NewPrinter(&out))
	return out.String()
}

// verdicts has a line for each split.
func verdicts(result Result) string {
	var lines []string
	for _, s := range result.Splits {
		lines = append(lines, fmt.Sprint(s.Workload, " ", s.Balanced, " ", s.Reason, ": ", s.Message))
	}
	return strings.Join(lines, "\n")
}

func TestTheImageIsNamed(t *testing.T) {
	const why = `no node with topology.kubernetes.io/zone=b can run the pods`
	for said, want := range map[string]string{
		"":                                      "NoRoom: " + why,
		"reason: Settling, message: wait":       "NoRoom: " + why,
		"reason: NoRoom, message: see explain":  "NoRoom: " + why,
		"reason: Paused, message: it is paused": "Paused: it is paused; " + why,
		"reason: NoRoom, message: image amd64-only failed": "NoRoom: image amd64-only failed",
	} {
		objects := f.Running(f.Deployment("web", 2, f.AMD64Only), "a1", "a1")
		if said != "" {
			f.With(objects[1].(*appsv1.ReplicaSet), "status: {conditions: [{type: berth.dev/Balanced, "+said+"}]}")
		}
		got := verdicts(run(t, led, objects, f.Objects{f.Node("a1"), f.ARMNode("b1"), f.Policy("web", "a=50", "b=50")}))
		if f.Expect(t, got, want); strings.Count(got, f.AMD64Only) != 1 {
			t.Errorf("the image is not named once in %q", got)
		}
	}
}

func TestWithNoLeader(t *testing.T) {
	web := f.Deployment("web", 1, f.Multi)
	cluster := append(f.Nodes("a1", "b1"), f.Policy("web", "b=100"))
	result := run(t, leaderless, cluster, f.Running(web, "b1"))
	if f.Expect(t, printed(result), "none: it ran out, so Berth has no leader", "OnTarget"); result.Passes() {
		t.Error("it passes")
	}
	f.Expect(t, verdicts(run(t, leaderless, cluster, f.Running(web, "a1"))), "false NoLeader: nothing is moved")

	objects, old := f.Running(web, ""), f.Replica(web, 7, f.On("a1"), f.OwnedBy("apps/v1", "Deployment", "web"), f.Annotation(apis.AnnotationDetachedFrom, "web/ReplicaSet-web"))
	f.Expect(t, printed(run(t, leaderless, cluster, objects, f.Objects{old})), "NoLeader", "0/1", "being replaced, and in no count: web-7 on a1", "berth undo-moves")
}

func TestWhoseReasonIsGiven(t *testing.T) {
	web := f.Deployment("web", 2, f.Multi)
	const noRoom = "status: {conditions: [{type: berth.dev/Balanced, reason: NoRoom, message: stored}]}"
	listed := func(generation, inA int) string {
		return fmt.Sprintf(`status: {observedGeneration: %d, groups: [{namespace: default, name: other, reason: NotMovable}, {namespace: default, name: ReplicaSet/%s,
  reason: BackingOff, message: listed, domains: [{value: a, actual: %d, target: 1}, {value: b, actual: %d, target: 1}]}]}`,
			generation, metav1.GetControllerOf(f.Replica(web, 0)).Name, inA, 2-inA)
	}
	for name, tc := range map[string]struct {
		second, set, policy string
		moving              bool
		want                string
	}{
		"on target":                        {second: "b1", want: "true OnTarget "},
		"nobody has said why":              {second: "a1", want: "false OffTarget "},
		"the ReplicaSet's":                 {second: "a1", set: noRoom, want: "false NoRoom stored"},
		"the policy's before that":         {second: "a1", set: noRoom, policy: listed(1, 2), want: "false BackingOff listed"},
		"not that of an earlier spec":      {second: "a1", policy: listed(0, 2), want: "false OffTarget "},
		"not once the counts are right":    {second: "b1", policy: listed(1, 2), want: "true OnTarget "},
		"unless it was given for those":    {second: "b1", policy: listed(1, 1), want: "false BackingOff listed"},
		"a victim is of no domain's count": {second: "b1", moving: true, want: "false Rebalancing "},
	} {
		objects := f.Running(web, "a1", tc.second)
		for i, obj := range objects {
			set, ok := obj.(*appsv1.ReplicaSet)
			if !ok {
				continue
			}
			objects[i] = f.With(set, cmp.Or(tc.set, "{}"))
			if tc.moving {
				victim := f.Replica(web, 2, f.On("a1"))
				victim.OwnerReferences, victim.Annotations = nil, map[string]string{apis.AnnotationDetachedFrom: set.Name + "/" + string(set.UID)}
				objects = append(objects, victim)
			}
		}
		policy := f.With(f.Policy("web", "a=50", "b=50"), "metadata: {generation: 1}", cmp.Or(tc.policy, "{}"))
		splits := run(t, led, f.Nodes("a1", "b1"), objects, f.Objects{policy}).Splits
		if len(splits) != 1 || fmt.Sprint(splits[0].Balanced, " ", splits[0].Reason, " ", splits[0].Message) != tc.want {
			t.Errorf("%s: %+v", name, splits)
		}
	}
}

func TestAMoveUnderWayIsNamed(t *testing.T) {
	web := f.Deployment("web", 2, f.Multi)
	for phase, want := range map[string]string{"Running": "Rebalancing pod web-9 is being moved to b", "Succeeded": "OnTarget "} {
		record := f.With(&v1alpha1.PodMove{}, fmt.Sprintf("{metadata: {namespace: default}, spec: {pod: {name: web-9}, controller: {uid: %q}, to: b}, status: {phase: %s}}",
			metav1.GetControllerOf(f.Replica(web, 0)).UID, phase))
		if split := run(t, led, f.Nodes("a1", "b1"), f.Running(web, "a1", "b1"), f.Objects{f.Policy("web", "a=50", "b=50"), record}).Splits[0]; split.Reason+" "+split.Message != want {
			t.Errorf("%s: %+v", phase, split)
		}
	}
}
