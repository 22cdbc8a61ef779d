package move

import (
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/berth-scheduler/berth/pkg/internal/spread"
)

// series gives the numbers of one place, in ascending order.
type series func(i int) spread.Number

func (s series) from(first int) series {
	return func(i int) spread.Number { return s(first + i) }
}

// assign gives the pods of one place the first numbers of a series, and so decides their order in a scale-down:
// first those with a user's negative cost, then those that share a node, and last those with a user's positive cost.
//
// Pods from before this leader are not put in order while they hold the right numbers, so an upgrade rewrites none.
func (g *Group) assign(numbers map[*v1.Pod]spread.Number, pods []*v1.Pod, s series) {
	if !g.SetDeletionCost || !slices.ContainsFunc(pods, g.isNew) {
		deal(numbers, apart(pods), s)
		if !g.SetDeletionCost || !slices.ContainsFunc(pods, func(pod *v1.Pod) bool { return numbers[pod].Carried() != spread.NumberOf(pod) }) {
			return
		}
	}
	var dear, plain, cheap []*v1.Pod
	for _, pod := range pods {
		switch cost, users := spread.CostOf(pod); {
		case !users:
			plain = append(plain, pod)
		case cost < 0:
			cheap = append(cheap, pod)
		default:
			dear = append(dear, pod)
		}
	}
	deal(numbers, apart(dear), s)
	deal(numbers, byNode(plain), s.from(len(dear)))
	deal(numbers, apart(cheap), s.from(len(dear)+len(plain)))
}

func (g *Group) isNew(pod *v1.Pod) bool {
	return !pod.CreationTimestamp.Time.Before(g.LeaderSince.Truncate(time.Second))
}

func apart(pods []*v1.Pod) [][]*v1.Pod {
	return slices.Collect(slices.Chunk(slices.SortedFunc(slices.Values(pods), byName), 1))
}

// byNode gathers the pods that have the same node and the same controller.
func byNode(pods []*v1.Pod) [][]*v1.Pod {
	type key struct {
		node       string
		controller types.UID
	}
	var stacks [][]*v1.Pod
	index := map[key]int{}
	for _, pod := range slices.SortedFunc(slices.Values(pods), byName) {
		k := key{pod.Spec.NodeName, ptr.Deref(metav1.GetControllerOfNoCopy(pod), metav1.OwnerReference{}).UID}
		if _, seen := index[k]; !seen {
			index[k], stacks = len(stacks), append(stacks, nil)
		}
		stacks[index[k]] = append(stacks[index[k]], pod)
	}
	return stacks
}

// deal hands out a series in rounds, in each of which every stack that has a pod left gets one number.
// A pod keeps its own number if that is in the round and no other pod has kept it.
func deal(numbers map[*v1.Pod]spread.Number, stacks [][]*v1.Pod, s series) {
	// rounds holds the round of each number that is dealt, so that no pod is spent in an earlier one than its own.
	rounds, dealt := map[spread.Number]int{}, 0
	for round, left := 0, slices.Clone(stacks); len(left) > 0; round++ {
		for range left {
			rounds[s(dealt)] = round
			dealt++
		}
		left = slices.DeleteFunc(left, func(stack []*v1.Pod) bool { return len(stack) == round+1 })
	}
	for round, first := 0, 0; len(stacks) > 0; round++ {
		free := make(map[spread.Number]int, len(stacks))
		for i := range stacks {
			free[s(first+i)]++
		}
		var rest []*v1.Pod
		for _, stack := range stacks {
			next := slices.IndexFunc(stack, func(pod *v1.Pod) bool { return free[spread.NumberOf(pod)] > 0 })
			if next >= 0 {
				numbers[stack[next]] = spread.NumberOf(stack[next])
				free[numbers[stack[next]]]--
			} else {
				next = max(0, slices.IndexFunc(stack, func(pod *v1.Pod) bool {
					own := rounds[spread.NumberOf(pod)]
					return own <= round || own >= round+len(stack)
				}))
				rest = append(rest, stack[next])
			}
			stack[0], stack[next] = stack[next], stack[0]
		}
		for i := first; len(rest) > 0; i++ {
			if number := s(i); free[number] > 0 {
				free[number]--
				numbers[rest[0]], rest = number, rest[1:]
			}
		}
		first += len(stacks)
		for i := range stacks {
			stacks[i] = stacks[i][1:]
		}
		stacks = slices.DeleteFunc(stacks, func(stack []*v1.Pod) bool { return len(stack) == 0 })
	}
}
