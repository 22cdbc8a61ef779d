package weightedspread_test

import (
	"fmt"
	"slices"
	"strconv"
	"testing"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-scheduler/berth/pkg/apis"
	"github.com/berth-scheduler/berth/pkg/apis/v1alpha1"
	f "github.com/berth-scheduler/berth/pkg/internal/test/fixture"
)

func evenly(shares ...string) *v1alpha1.SchedulePolicy {
	return f.With(f.Policy("web", shares...), f.EvenAcrossRacks)
}

const preferRack1 = "spec: {affinity: {nodeAffinity: {preferredDuringSchedulingIgnoredDuringExecution: [{weight: 100, preference: {matchExpressions: [{key: rack, operator: In, values: ['1']}]}}]}}}"

func TestPlacementByTwoKeys(t *testing.T) {
	square, fullA2 := f.Racked("a1", "a2", "b1", "b2"), append(f.Racked("a1", "b1", "b2"), f.RackedNode("a2", f.Holding(0)))
	for name, tc := range map[string]struct {
		nodes    f.Objects
		policy   *v1alpha1.SchedulePolicy
		workload f.Objects
		want     string
	}{
		"against all other scores":       {square, evenly("a=75", "b=25"), pending(8, preferRack1), "a1:3 a2:3 b1:1 b2:1"},
		"beside running pods":            {square, evenly("a=100"), f.Running(f.Deployment("web", 4, f.Multi, preferRack1), "a1", "a1", "", ""), "a1:2 a2:2"},
		"the weights outrank the zones":  {fullA2, evenly("a=50", "b=50"), pending(4), "a1:2 b1:1 b2:1"},
		"under DoNotSchedule too":        {fullA2, f.With(evenly("a=50", "b=50"), f.Strict), pending(4), "a1:2 b1:1 b2:1"},
		"a spill is even":                {f.Racked("b1", "b2"), evenly("a=50", "b=50"), pending(6, preferRack1), "b1:3 b2:3"},
		"a zone that a domain lacks":     {f.Racked("a1", "a2", "b2"), evenly("a=50", "b=50"), pending(4), "a1:1 a2:1 b2:2"},
		"a node with no zone comes last": {f.Objects{f.RackedNode("a1", f.Holding(3)), f.Node("a2"), f.RackedNode("b1")}, evenly("a=100"), pending(4), "a1:3 a2:1"},
		"a key that is on no node":       {f.Nodes("a1", "b1"), evenly("a=75", "b=25"), pending(4), "a1:3 b1:1"},
		"discovered domains":             {square, evenly(), pending(8, preferRack1), "a1:2 a2:2 b1:2 b2:2"},
		"an annotation": {
			square, f.Policy("other"), pending(8, preferRack1, f.Annotation(apis.AnnotationSpreadOnto, "a=3,b=1"), f.Annotation(apis.AnnotationSpreadEvenAcross, f.Rack)), "a1:3 a2:3 b1:1 b2:1",
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f.Schedule(t, f.Cluster(tc.nodes, tc.workload, f.Objects{tc.policy})).Await("web", tc.want)
		})
	}
}

// expectEvenPrefixes wants the racks within one pod of each other after each pod, in total and in each zone.
func expectEvenPrefixes(t *testing.T, pods []v1.Pod) {
	t.Helper()
	counts := map[string][]int{"a": {0, 0, 0}, "b": {0, 0, 0}, "all": {0, 0, 0}}
	for i, pod := range pods {
		for _, racks := range [][]int{counts[pod.Spec.NodeName[:1]], counts["all"]} {
			if racks[pod.Spec.NodeName[1]-'1']++; slices.Max(racks)-slices.Min(racks) > 1 {
				t.Fatalf("%d pods are %v", i+1, counts)
			}
		}
	}
}

const sixtyFortyOfFifteen = "a1:3 a2:3 a3:3 b1:2 b2:2 b3:2"

func TestTheLowestSlotsAreEven(t *testing.T) {
	s := f.Schedule(t, f.Cluster(f.Racked("a1", "a2", "a3", "b1", "b2", "b3"), pending(15, preferRack1), f.Objects{evenly("a=60", "b=40")}))
	s.Await("web", sixtyFortyOfFifteen)
	bySlot := make([]v1.Pod, 15)
	for _, pod := range s.Pods("web") {
		slot, _ := strconv.Atoi(pod.Annotations[apis.AnnotationSlot])
		if slot < 1 || slot > len(bySlot) || bySlot[slot-1].Name != "" {
			t.Fatalf("the slots are %s", slots(s))
		}
		bySlot[slot-1] = pod
	}
	expectEvenPrefixes(t, bySlot)
}

func TestTheLowestOrdinalsAreEvenInWhateverOrderTheyCome(t *testing.T) {
	s := f.Schedule(t, f.Cluster(f.Racked("a1", "a2", "a3", "b1", "b2", "b3"), f.Objects{f.StatefulSet("web", 15, f.Multi), evenly("a=60", "b=40")}))
	for i := range 15 {
		s.Apply(f.Pod(fmt.Sprint("web-", i*7%15), f.Multi, preferRack1, f.OwnedBy("apps/v1", "StatefulSet", "web")))
	}
	s.Await("web", sixtyFortyOfFifteen)
	pods := s.Pods("web")
	slices.SortStableFunc(pods, func(a, b v1.Pod) int { return len(a.Name) - len(b.Name) })
	expectEvenPrefixes(t, pods)
}

func TestASmallZoneIsFoundInALargeCluster(t *testing.T) {
	nodes := append(f.Racked("a2", "a3"), f.RackedNode("a4", f.Holding(1)), evenly("a=100"))
	for i := range 400 {
		nodes = append(nodes, f.RackedNode(fmt.Sprint("c1-", i)))
	}
	f.Schedule(t, f.Cluster(nodes, pending(11))).Await("web", "a2:5 a3:5 a4:1")
}
