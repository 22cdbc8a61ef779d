package weightedspread_test

import (
	"fmt"
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-scheduler/berth/pkg/internal/spread/home"
	f "github.com/berth-scheduler/berth/pkg/internal/test/fixture"
)

// homed returns the Deployment web at 50/50, with a Pending pod for each home.
func homed(zones ...string) f.Objects {
	objects := pending(len(zones))
	for i, zone := range zones {
		pod, _ := objects[2+i].(*v1.Pod)
		f.Homed(pod, zone, home.Unpinned)
	}
	return append(objects, f.Autoscaled(), f.Policy("web", "a=50", "b=50"))
}

func TestAPodPrefersItsHome(t *testing.T) {
	f.Schedule(t, f.Cluster(homed("b", "b", "b", "a"), f.Nodes("a1", "b1"))).Await("web", "a1:1 b1:3")
}

func TestHomesHoldWhereACycleHasAShortlist(t *testing.T) {
	var full f.Objects
	for i := range 120 {
		full = append(full, f.Node(fmt.Sprint([]string{"a", "b"}[i%2], 100+i), f.Holding(0)))
	}
	f.Schedule(t, f.Cluster(homed("b", "b", "b", "a"), full, f.Nodes("a1", "b1"))).Await("web", "a1:1 b1:3")
	f.Schedule(t, f.Cluster(homed("a", "a", "a", "b", "b", "b"), full, f.Objects{f.Node("b1", f.Holding(3))})).Await("web", "Pending:3 b1:3")
}

func TestTheFirstNodeGoesToThePodsWhoseHomeItIs(t *testing.T) {
	s := f.Schedule(t, f.Cluster(homed("a", "a", "a", "b", "b", "b")))
	s.Await("web", "Pending:6")
	s.Apply(f.Node("b1", f.Holding(3)))
	s.Await("web", "Pending:3 b1:3")
	for _, pod := range s.Pods("web") {
		if (pod.Spec.NodeName != "") != (home.Of(&pod).Domain == "b") {
			t.Errorf("%s is on %q, and its home is %s", pod.Name, pod.Spec.NodeName, home.Of(&pod))
		}
	}
}

func TestPodsSpillOnceTheirPeersAreHome(t *testing.T) {
	f.Schedule(t, f.Cluster(homed("a", "a", "a", "b", "b", "b"), f.Nodes("b1"))).Await("web", "b1:6")
}

func TestAPeerThatNeverFitsHoldsNobodyUp(t *testing.T) {
	objects := homed("a", "b")
	stuck, _ := objects[3].(*v1.Pod)
	f.With(stuck, f.Requesting("64"))
	f.Schedule(t, f.Cluster(objects, f.Nodes("b1"))).Await("web", "Pending:1 b1:1")
}

func TestAPodWaitsForItsOwnNodeRatherThanFillAnotherNewOne(t *testing.T) {
	made := func(ago time.Duration) string {
		return fmt.Sprintf("metadata: {creationTimestamp: %q}", time.Now().Add(-ago).UTC().Format(time.RFC3339))
	}
	booting := func(ago time.Duration) *v1.Node {
		return f.Node("a1", made(ago), f.Label("karpenter.sh/nodepool", "default"), f.Tainted(v1.TaintEffectNoSchedule))
	}
	for name, tc := range map[string]struct {
		nodes f.Objects
		want  string
	}{
		"its node is booting":       {f.Objects{booting(0), f.Node("b1", made(0))}, "Pending:2 b1:1"},
		"its node is not ready yet": {f.Objects{f.Node("a1", made(0), "spec: {taints: [{key: node.kubernetes.io/not-ready, effect: NoSchedule}]}"), f.Node("b1", made(0))}, "Pending:2 b1:1"},
		"there was room before it":  {f.Objects{booting(0), f.Node("b1", made(2*time.Hour))}, "b1:3"},
		"its node has taken long":   {f.Objects{booting(10 * time.Minute), f.Node("b1", made(0))}, "b1:3"},
		"its node is about to have": {f.Objects{booting(2*time.Minute - 3*time.Second), f.Node("b1", made(0))}, "b1:3"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			objects := homed("b", "a", "a")
			for _, obj := range objects[2:5] {
				pod, _ := obj.(*v1.Pod)
				f.With(pod, made(time.Hour))
			}
			s := f.Schedule(t, f.Cluster(objects, tc.nodes))
			if s.Await("web", tc.want); tc.want != "b1:3" {
				s.Await("web", tc.want, "while a node of its own home is starting")
				s.Apply(f.Node("a1"))
				s.Await("web", "a1:2 b1:1")
			}
		})
	}
}
