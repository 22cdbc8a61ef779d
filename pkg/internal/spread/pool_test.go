package spread_test

import (
	"fmt"
	"slices"
	"testing"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-scheduler/berth/pkg/apis"
	"github.com/berth-scheduler/berth/pkg/internal/image"
	f "github.com/berth-scheduler/berth/pkg/internal/test/fixture"
)

func TestWhatCountsInAPool(t *testing.T) {
	team, other := f.Label("team", "x"), f.Label("team", "y")
	web := func(replicas int32, nodes ...string) f.Objects {
		return f.Running(f.Deployment("web", replicas, f.Multi, team), nodes...)
	}
	rolling := slices.Concat(f.Revised(web(2, "a1", "a1"), 1), f.Revised(web(2, "b1"), 2)[1:])
	annotated := f.Running(f.With(f.Deployment("own", 3, f.Multi, team), f.Annotation(apis.AnnotationSpreadOnto, "a")))
	for name, tc := range map[string]struct {
		objects f.Objects
		want    string
	}{
		"every kind": {
			append(web(1, "a1"), f.StatefulSet("db", 1, f.Multi, team), f.Pod("db-0", f.Multi, team, f.On("a1"), f.OwnedBy("apps/v1", "StatefulSet", "db")),
				f.Pod("job", f.Multi, team, f.On("b1"), f.OwnedBy("batch/v1", "Job", "job")), f.Pod("bare", f.Multi, team)),
			"[Pods/team=x: 4 of 4]",
		},
		"a workload with no pod yet": {append(web(1, "a1"), f.Deployment("late", 2, f.Multi, team)), "[Pods/team=x: 1 of 3]"},
		"another value or none": {
			slices.Concat(web(1, "a1"), f.Running(f.Deployment("api", 1, f.Multi, other), "a1"), f.Running(f.Deployment("solo", 2, f.Multi), "a1")),
			"[Pods/team=x: 1 of 1 Pods/team=y: 1 of 1 ReplicaSet/solo: 1 of 2]",
		},
		"another namespace":                {append(web(1, "a1"), f.With(f.Deployment("far", 2, f.Multi, team), f.In("far"))), "[Pods/team=x: 1 of 1]"},
		"only the newest revision":         {rolling, "[Pods/team=x: 1 of 2]"},
		"not a workload with its own rule": {append(web(1, "a1"), annotated...), "[Pods/team=x: 1 of 1]"},
	} {
		t.Run(name, func(t *testing.T) {
			sim := f.Open(t, f.Cluster(f.Nodes("a1", "b1"), tc.objects, f.Objects{f.With(f.Pooling("a=50", "b=50"), "spec: {overridable: true}")}))
			var got []string
			for _, counts := range sim.CountGroups(f.Context(t), func(*v1.Pod) bool { return true }, func(*v1.Pod) image.Images { return nil }) {
				got = append(got, fmt.Sprintf("%s: %d of %d", counts.Key.Name, len(counts.Pods), counts.Size()))
				if size := sim.Resolver.Size(counts.Group, counts.Representative); size != counts.Size() {
					t.Errorf("the scheduler takes %s for %d pods, and the status for %d", counts.Key.Name, size, counts.Size())
				}
			}
			if fmt.Sprint(got) != tc.want {
				t.Errorf("got %v, want %s", got, tc.want)
			}
		})
	}
}

func TestAPoolsTargetLeavesOutPodsThatAreNotComing(t *testing.T) {
	const (
		refused = `status: {conditions: [{type: PodScheduled, status: "False", reason: Unschedulable}]}`
		crashed = "status: {containerStatuses: [{name: main, restartCount: 1}]}"
		rolling = "status: {replicas: 13, updatedReplicas: 1}"
	)
	team := f.Label("team", "x")
	sick := func(patch string, podPatches ...string) f.Objects {
		d := f.With(f.Deployment("sick", 12, f.Multi, team), patch)
		return append(f.Running(d), f.Replica(d, 0, podPatches...))
	}
	db := func(replicas int32, pods int) f.Objects {
		objects := f.Objects{f.StatefulSet("sick", replicas, f.Multi, team)}
		for i := range pods {
			objects = append(objects, f.Pod(fmt.Sprint("sick-", i), f.Multi, team, f.On("a1"), f.OwnedBy("apps/v1", "StatefulSet", "sick")))
		}
		return objects
	}
	for name, tc := range map[string]struct {
		objects f.Objects
		// want is the size, the pods to be created, and the stalled workloads.
		want string
	}{
		"pods on their way":       {sick(rolling), "14 11 []"},
		"refused pods":            {sick("status: {conditions: [{type: ReplicaFailure, message: quota}]}"), "3 0 [{Deployment/sick 11 quota}]"},
		"past its deadline":       {sick(`status: {conditions: [{type: Progressing, status: "False", message: late}]}`), "3 0 [{Deployment/sick 11 late}]"},
		"paused":                  {sick("spec: {paused: true}"), "3 0 [{Deployment/sick 11 it is paused}]"},
		"a rollout that crashes":  {sick(rolling, f.On("a1"), crashed), "3 0 [{Deployment/sick 11 its rollout waits for a pod that does not start}]"},
		"an unschedulable pod":    {sick("spec: {replicas: 1}", refused), "2 0 []"},
		"one that has preempted":  {sick("spec: {replicas: 1}", refused, "status: {nominatedNodeName: a1}"), "3 0 []"},
		"a StatefulSet's next":    {db(12, 1), "4 1 [{StatefulSet/sick 11 }]"},
		"a StatefulSet's surplus": {db(1, 3), "5 0 [{StatefulSet/sick -2 }]"},
	} {
		t.Run(name, func(t *testing.T) {
			sim := f.Open(t, f.Cluster(f.Nodes("a1", "b1"), tc.objects, f.Running(f.Deployment("web", 2, f.Multi, team), "a1", "b1"), f.Objects{f.Pooling("a=50", "b=50")}))
			counts := sim.CountGroups(f.Context(t), func(*v1.Pod) bool { return true }, func(*v1.Pod) image.Images { return nil })[0]
			if got := fmt.Sprint(counts.Size(), counts.Uncreated(), counts.Pool.Stalled); got != tc.want {
				t.Errorf("got %s, want %s", got, tc.want)
			}
		})
	}
}
