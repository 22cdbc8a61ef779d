package weightedspread_test

import (
	"fmt"
	"slices"
	"testing"

	v1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"

	f "github.com/berth-scheduler/berth/pkg/internal/test/fixture"
)

const (
	high    = "spec: {priority: 100}"
	preempt = "spec: {spreadConstraints: {preempt: true}}"
)

// filled returns a zone a whose four places are taken, beside a zone b with room.
func filled(patches ...string) f.Objects {
	objects := f.Objects{f.Node("a1", f.Holding(4)), f.Node("b1")}
	for i := range 4 {
		objects = append(objects, f.With(f.Pod(fmt.Sprint("filler-", i), f.Multi, f.On("a1")), patches...))
	}
	return objects
}

func TestPreemption(t *testing.T) {
	floor := func(patches ...string) f.Objects {
		return f.Objects{f.With(f.Policy("web", "a=0, minReplicas: 2", "b=100"), patches...)}
	}
	closed := f.With(&policyv1.PodDisruptionBudget{}, "{metadata: {namespace: default, name: filler}, spec: {selector: {matchLabels: {app: filler}}}}")
	const notOnA = "spec: {affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: keep}}}]}}}"
	kept := slices.Concat(filled()[:5], f.Objects{f.Pod("keep", f.Multi, f.On("a1"), high)})
	var racks f.Objects
	for _, name := range []string{"a1", "a2", "a3"} {
		// Upstream would take all its victims from one node, since theirs is the lowest priority.
		priority := "spec: {priority: " + name[1:] + "}"
		racks = append(racks, f.RackedNode(name, f.Holding(3)))
		for i := range 3 {
			racks = append(racks, f.Pod(fmt.Sprint("filler-", name, i), f.Multi, f.On(name), priority))
		}
	}
	racks = append(racks, f.Node("b1"), f.With(f.Policy("web", "a=0, minReplicas: 3", "b=100"), preempt, f.EvenAcrossRacks))
	for name, tc := range map[string]struct {
		cluster      f.Objects
		web, fillers string
	}{
		"the fewest victims":     {slices.Concat(filled(), floor(preempt), pending(10, high)), "a1:2 b1:8", "a1:2"},
		"even across racks":      {slices.Concat(racks, pending(4, high)), "a1:1 a2:1 a3:1 b1:1", "a1:2 a2:2 a3:2"},
		"not asked for":          {slices.Concat(filled(), floor(), pending(10, high)), "b1:10", "a1:4"},
		"of the same priority":   {slices.Concat(filled(high), floor(preempt), pending(10, high)), "b1:10", "a1:4"},
		"preemptionPolicy Never": {slices.Concat(filled(), floor(preempt), pending(10, high, "spec: {preemptionPolicy: Never}")), "b1:10", "a1:4"},
		"it cannot help":         {slices.Concat(kept, floor(preempt), pending(10, high, notOnA)), "b1:10", "a1:3"},
		"a budget forbids it":    {slices.Concat(filled(), f.Objects{closed}, floor(preempt), pending(10, high)), "b1:10", "a1:4"},
		"the victims are peers": {
			slices.Concat(filled(f.Label("team", "x")), f.Objects{f.With(f.Pooling("a=100"), preempt)}, pending(10, high, f.Label("team", "x"))), "b1:10", "a1:4",
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := f.Schedule(t, f.Cluster(tc.cluster))
			s.Await("web", tc.web)
			s.Await("filler", tc.fillers)
		})
		t.Run(name+", simulated", func(t *testing.T) {
			t.Parallel()
			cluster := f.Cluster(tc.cluster)
			sim, ctx := f.Open(t, cluster), f.Context(t)
			var nodes []string
			for _, pod := range slices.DeleteFunc(slices.Clone(cluster.Pods), func(pod *v1.Pod) bool { return pod.Spec.NodeName != "" }) {
				placement, err := sim.Place(ctx, pod, sim.Checks(pod).Check(ctx, pod))
				f.Must(t, err)
				for _, victim := range placement.Victims {
					f.Must(t, sim.Remove(ctx, victim))
				}
				f.Must(t, sim.Add(f.With(pod.DeepCopy(), f.On(placement.Node.Name))))
				nodes = append(nodes, placement.Node.Name)
			}
			if a1 := sim.Node("a1"); f.Count(nodes) != tc.web || int64(len(a1.GetPods())) != a1.Node().Status.Allocatable.Pods().Value() {
				t.Errorf("they land at %s, and a1 has %d pods", f.Count(nodes), len(sim.Node("a1").GetPods()))
			}
		})
	}
}

func TestAStatefulSetsPodPreemptsForItsOwnOrdinal(t *testing.T) {
	s := f.Schedule(t, f.Cluster(filled(), f.Objects{
		f.StatefulSet("web", 4, f.Multi), f.With(f.Policy("web", "a=0, minReplicas: 1", "b=100"), preempt),
		f.Pod("web-0", f.Multi, high, f.OwnedBy("apps/v1", "StatefulSet", "web")),
	}))
	s.Await("web", "a1:1")
}

// No controller updates the budget here, as none would within the moment that it takes to schedule three pods.
func TestABudgetIsNotSpentTwice(t *testing.T) {
	budget := f.With(&policyv1.PodDisruptionBudget{}, "{metadata: {namespace: default, name: filler}, spec: {selector: {matchLabels: {app: filler}}}, status: {disruptionsAllowed: 1}}")
	s := f.Schedule(t, f.Cluster(filled(), pending(5, high), f.Objects{budget, f.With(f.Policy("web", "a=0, minReplicas: 3", "b=100"), preempt)}))
	s.Await("web", "a1:1 b1:4")
	s.Await("filler", "a1:3")
}
