package move

import (
	"fmt"
	"slices"
	"strconv"
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"pgregory.net/rapid"

	"github.com/berth-scheduler/berth/pkg/apis"
	"github.com/berth-scheduler/berth/pkg/internal/spread"
	"github.com/berth-scheduler/berth/test/testbed/property"
)

// crowded returns a world whose zone a has two pods on a1, and then one with the highest slot on a2.
func crowded(t *testing.T) *world {
	w := newWorld(t, 0, "a2")
	w.edit("a")
	for i, node := range []string{"a1", "a1", "a2"} {
		w.landOn = node
		w.scale(int32(i + 1))
		w.settle()
	}
	return w
}

func TestAScaleDownTakesAPodThatSharesItsNode(t *testing.T) {
	for name, tc := range map[string]struct {
		setUp func(*world)
		onA2  int
	}{
		"placed under this leader": {func(*world) {}, 1},
		"from before an upgrade":   {func(w *world) { w.group.LeaderSince = w.now.Add(time.Second) }, 0},
		"and in need of a number": {func(w *world) {
			w.group.LeaderSince = w.now.Add(time.Second)
			annotate(w.newest(), spread.Number(9).Annotations(w.newest(), true))
		}, 1},
	} {
		t.Run(name, func(t *testing.T) {
			w := crowded(t)
			tc.setUp(w)
			w.run(time.Second)
			if renumbered := len(w.done); renumbered > 2*tc.onA2 {
				t.Errorf("%d pods were renumbered", renumbered)
			}
			w.scale(2)
			w.run(time.Second)
			if got := len(w.live(in("a2"))); got != tc.onA2 {
				t.Errorf("a2 keeps %d pods, want %d", got, tc.onA2)
			}
		})
	}
}

func TestAScaleDownRespectsAUsersCosts(t *testing.T) {
	for _, costs := range [][2]string{{"-1", "1000"}, {"-1", "1"}, {"-3", "5"}, {"-100", "7"}} {
		w := newWorld(t, 10)
		withSlot := func(slot int) *v1.Pod {
			return w.live(func(pod *v1.Pod) bool { return spread.NumberOf(pod) == spread.Number(slot) })[0]
		}
		first, last := withSlot(2), withSlot(10)
		first.Annotations[v1.PodDeletionCost], last.Annotations[v1.PodDeletionCost] = costs[0], costs[1]
		w.run(time.Second)
		if first.Annotations[v1.PodDeletionCost] != costs[0] || last.Annotations[v1.PodDeletionCost] != costs[1] {
			t.Fatalf("%v became %v and %v", costs, first.Annotations, last.Annotations)
		}
		w.scale(9)
		if w.run(time.Second); first.DeletionTimestamp == nil {
			t.Errorf("%v: the cheap pod is kept", costs)
		}
		for _, pod := range w.live() {
			if pod != last && (pod.Annotations[v1.PodDeletionCost] != fmt.Sprint(-spread.NumberOf(pod)) || pod.Annotations[apis.AnnotationOwnCost] != "") {
				t.Errorf("%v: with the cheap pod gone, a peer still has %v", costs, pod.Annotations)
			}
		}
		w.scale(1)
		if w.run(time.Second); last.DeletionTimestamp != nil {
			t.Errorf("%v: the dear pod is gone", costs)
		}
	}
}

func TestDealing(t *testing.T) {
	property.Check(t, func(t *rapid.T) {
		var pods []*v1.Pod
		for i, node := range rapid.SliceOfN(rapid.IntRange(0, 4), 1, 20).Draw(t, "nodes") {
			annotations := map[string]string{apis.AnnotationSlot: strconv.Itoa(rapid.IntRange(0, 22).Draw(t, "slot"))}
			pods = append(pods, &v1.Pod{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint(i), Annotations: annotations}, Spec: v1.PodSpec{NodeName: fmt.Sprint(node)}})
		}
		// One write at a time, as when they are cut short, comes to an end.
		for writes := 0; ; writes++ {
			numbers := map[*v1.Pod]spread.Number{}
			deal(numbers, byNode(pods), func(i int) spread.Number { return spread.Number(i + 1) })
			wrong := slices.DeleteFunc(slices.Clone(pods), func(pod *v1.Pod) bool { return numbers[pod] == spread.NumberOf(pod) })
			if len(wrong) == 0 {
				break
			}
			if writes == len(pods) {
				t.Fatalf("%d writes are not enough", writes)
			}
			pod := rapid.SampledFrom(wrong).Draw(t, "pod")
			annotate(pod, numbers[pod].Annotations(pod, false))
		}
		slices.SortFunc(pods, func(a, b *v1.Pod) int { return int(spread.NumberOf(a) - spread.NumberOf(b)) })
		onNode, most := map[string]int{}, 0
		for i, pod := range pods {
			onNode[pod.Spec.NodeName]++
			if spread.NumberOf(pod) != spread.Number(i+1) || onNode[pod.Spec.NodeName] < most {
				t.Fatalf("slot %d is %d, and pod %d of its node, after a node's pod %d", i+1, spread.NumberOf(pod), onNode[pod.Spec.NodeName], most)
			}
			most = onNode[pod.Spec.NodeName]
		}
	})
}
