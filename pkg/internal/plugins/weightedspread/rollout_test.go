package weightedspread_test

import (
	"fmt"
	"slices"
	"strconv"
	"testing"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"pgregory.net/rapid"

	"github.com/berth-scheduler/berth/pkg/apis/v1alpha1"
	"github.com/berth-scheduler/berth/pkg/internal/image"
	"github.com/berth-scheduler/berth/pkg/internal/spread"
	f "github.com/berth-scheduler/berth/pkg/internal/test/fixture"
	"github.com/berth-scheduler/berth/test/testbed/property"
)

// rollOut places a revision, and replaces it as a Deployment does that may have some pods unavailable and one extra. It returns the
// nodes of the pods that run before the rollout and after each old one has gone, and whether the new revision is on target.
func rollOut(t *testing.T, policy *v1alpha1.SchedulePolicy, replicas, maxUnavailable int) (steps [][]string, onTarget bool) {
	t.Helper()
	revision := func(n int) (objects f.Objects, pods []*v1.Pod) {
		objects = f.Revised(f.Running(f.Deployment("web", int32(replicas), f.Multi, f.Label("team", "x")), make([]string, replicas)...), n)
		for _, obj := range objects {
			if pod, ok := obj.(*v1.Pod); ok {
				pods = append(pods, pod)
			}
		}
		return objects[:2], pods
	}
	first, old := revision(1)
	second, fresh := revision(2)
	ctx, sim := f.Context(t), f.Open(t, f.Cluster(f.Racked("a1", "a2", "a3", "b1", "b2", "b3", "c1", "c2", "c3"), first, second[1:], f.Objects{policy}))
	place := func(pod *v1.Pod) {
		placement, err := sim.Place(ctx, pod, nil)
		if f.Must(t, err); placement.Node == nil {
			t.Fatalf("%s stays Pending: %v", pod.Name, placement.Reasons)
		}
		pod.Spec.NodeName = placement.Node.Name
		f.Must(t, sim.Add(pod))
		f.Must(t, sim.Record(pod))
	}
	note := func(arrived int) {
		var nodes []string
		for _, pod := range slices.Concat(old, fresh[:arrived]) {
			nodes = append(nodes, pod.Spec.NodeName)
		}
		steps = append(steps, nodes)
	}
	for i, pod := range old {
		metav1.SetMetaDataAnnotation(&pod.ObjectMeta, v1.PodDeletionCost, strconv.Itoa(-i-1))
		place(pod)
	}
	note(0)
	for arrived := 0; ; arrived++ {
		for len(old) > 0 && len(old)+arrived > replicas-maxUnavailable {
			last := old[len(old)-1]
			f.Must(t, sim.Remove(ctx, last))
			f.Must(t, sim.Record(f.With(last.DeepCopy(), "status: {phase: Succeeded}")))
			old = old[:len(old)-1]
			note(arrived)
		}
		if arrived == replicas {
			break
		}
		place(fresh[arrived])
	}
	counts := sim.CountGroups(ctx, func(*v1.Pod) bool { return true }, func(*v1.Pod) image.Images { return nil })
	return steps, !slices.ContainsFunc(counts, func(c *spread.Counts) bool { return !c.OnTarget() })
}

// checkHandover wants each domain to keep a pod or its minimum, and under a second key each rack a pod, if it had them.
func checkHandover(t *testing.T, policy *v1alpha1.SchedulePolicy, replicas, maxUnavailable int) error {
	t.Helper()
	steps, onTarget := rollOut(t, policy, replicas, maxUnavailable)
	needs, constraints := map[byte]int{'a': 1, 'b': 1, 'c': 1}, policy.Spec.SpreadConstraints
	for _, share := range constraints.PercentageSplit {
		needs[share.TopologyValue[0]] = max(int(share.MinReplicas), 1)
	}
	if constraints.EvenAcross != "" {
		needs['1'], needs['2'], needs['3'] = 1, 1, 1
	}
	count := func(nodes []string, letter byte) int {
		return len(slices.DeleteFunc(slices.Clone(nodes), func(node string) bool { return node[0] != letter && node[1] != letter }))
	}
	for letter, need := range needs {
		if slices.ContainsFunc(steps, func(nodes []string) bool { return count(nodes, letter) < min(need, count(steps[0], letter)) }) {
			return fmt.Errorf("%c is left with too few: %v", letter, steps)
		}
	}
	if !onTarget {
		return fmt.Errorf("the rollout ends off target: %v", steps)
	}
	return nil
}

func TestARolloutLeavesNoDomainEmpty(t *testing.T) {
	thirds := []string{"a=34", "b=33", "c=33"}
	for name, tc := range map[string]struct {
		policy                   *v1alpha1.SchedulePolicy
		replicas, maxUnavailable int
	}{
		"three zones":             {f.Policy("web", thirds...), 3, 0},
		"with minimums":           {f.Policy("web", "a=34, minReplicas: 1", "b=33, minReplicas: 1", "c=33, minReplicas: 1"), 3, 0},
		"two keys":                {evenly("a=70", "b=30"), 3, 0},
		"a pool":                  {f.Pooling(thirds...), 3, 0},
		"one may be unavailable":  {f.Policy("web", thirds...), 4, 1},
		"a small share, far down": {f.Policy("web", "a=96", "b=4"), 15, 0},
	} {
		t.Run(name, func(t *testing.T) { f.Must(t, checkHandover(t, tc.policy, tc.replicas, tc.maxUnavailable)) })
	}
}

func TestAnyRolloutThatSurgesLeavesNoDomainEmpty(t *testing.T) {
	property.Check(t, func(r *rapid.T) {
		a := rapid.IntRange(0, 100).Draw(r, "a")
		b := rapid.IntRange(0, 100-a).Draw(r, "b")
		var shares []string
		for i, weight := range []int{a, b, 100 - a - b} {
			shares = append(shares, fmt.Sprintf("%c=%d, minReplicas: %d", 'a'+i, weight, rapid.IntRange(0, 2).Draw(r, "minimum")))
		}
		policy := f.With(f.Policy("web", shares...), rapid.SampledFrom([]string{"{}", f.EvenAcrossRacks}).Draw(r, "keys"), rapid.SampledFrom([]string{"{}", f.Strict}).Draw(r, "mode"))
		if err := checkHandover(t, policy, rapid.IntRange(1, 10).Draw(r, "replicas"), 0); err != nil {
			r.Fatal(err)
		}
	})
}
