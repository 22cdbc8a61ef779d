package spread_test

import (
	"fmt"
	"maps"
	"strconv"
	"testing"

	v1 "k8s.io/api/core/v1"
	"pgregory.net/rapid"

	"github.com/berth-scheduler/berth/pkg/internal/spread"
	f "github.com/berth-scheduler/berth/pkg/internal/test/fixture"
	"github.com/berth-scheduler/berth/test/testbed/property"
)

func costly(cost int) *v1.Pod {
	return f.Pod("web", f.Multi, f.Annotation(v1.PodDeletionCost, strconv.Itoa(cost)))
}

func TestCostsAreShiftedOnlyAboveANegativeCost(t *testing.T) {
	for want, users := range map[string][]int{
		"[-1 -2 -3]": {-4, 0, 1},
		"[3 2 1]":    {-2, 1000},
		"[2 2 1]":    {-1, 3},
		"[0 0 0]":    {-1, 1},
		"[2 1 0]":    {-3, -100},
	} {
		numbers, peers := map[*v1.Pod]spread.Number{}, []*v1.Pod{f.Pod("a", f.Multi), f.Pod("b", f.Multi), f.Pod("c", f.Multi)}
		for i, cost := range users {
			numbers[costly(cost)] = spread.Number(10 + i)
		}
		for i, pod := range peers {
			numbers[pod] = spread.Number(i + 1)
		}
		var got []string
		for _, pod := range peers {
			got = append(got, spread.CostsFor(numbers).Annotations(pod, numbers[pod], true)[v1.PodDeletionCost])
		}
		if fmt.Sprint(got) != want {
			t.Errorf("beside %v the costs are %v, want %s", users, got, want)
		}
	}
}

func TestTheLastResortCostsLeast(t *testing.T) {
	for want, users := range map[string]int{"[-67108864 -33554432 -2 -1]": 1, "[0 1 4 5]": -1} {
		numbers, order := map[*v1.Pod]spread.Number{costly(users): 3}, []spread.Number{spread.NoSlot, spread.Overflow, 2, 1}
		pods := make([]*v1.Pod, len(order))
		for i, number := range order {
			pods[i] = costly(-1 << 26) // Earlier releases gave this to every pod with no slot.
			numbers[pods[i]] = number
		}
		costs := spread.CostsFor(numbers)
		var got []int
		for _, pod := range pods {
			maps.Copy(pod.Annotations, costs.Annotations(pod, numbers[pod], true))
			cost, _ := spread.CostOf(pod)
			got = append(got, cost)
		}
		if fmt.Sprint(got) != want {
			t.Errorf("beside a user's %d the costs are %v, want %s", users, got, want)
		}
	}
}

func TestAUsersCostOutlivesAnyRenumbering(t *testing.T) {
	property.Check(t, func(t *rapid.T) {
		own := map[*v1.Pod]int{}
		numbers := map[*v1.Pod]spread.Number{}
		for range rapid.IntRange(0, 3).Draw(t, "users' pods") {
			cost := rapid.IntRange(-8, 8).Draw(t, "cost")
			pod := costly(cost)
			own[pod], numbers[pod] = cost, 0
		}
		pods := make([]*v1.Pod, rapid.IntRange(1, 5).Draw(t, "peers"))
		for i := range pods {
			pods[i] = f.Pod("web", f.Multi, "metadata: {annotations: {}}")
		}
		peers := pods
		for pod := range own {
			pods = append(pods, pod)
		}
		for range 4 {
			for _, pod := range pods {
				numbers[pod] = spread.Number(rapid.IntRange(int(spread.Overflow), 8).Draw(t, "number"))
			}
			costs := spread.CostsFor(numbers)
			for _, pod := range pods {
				maps.Copy(pod.Annotations, costs.Annotations(pod, numbers[pod], true))
				maps.DeleteFunc(pod.Annotations, func(_, value string) bool { return value == "" })
				want, isUsers := own[pod]
				if cost, users := spread.CostOf(pod); users != isUsers || (users && cost != want) || len(costs.Annotations(pod, numbers[pod], true)) > 0 {
					t.Fatalf("a user's cost: %t, %d; the pod has %v", isUsers, want, pod.Annotations)
				}
			}
			for _, peer := range peers {
				for _, users := range own {
					if cost, _ := spread.CostOf(peer); (users < 0 && cost <= users) || (users > 0 && cost >= users) {
						t.Fatalf("a peer costs %d beside a user's %d", cost, users)
					}
				}
			}
		}
	})
}
