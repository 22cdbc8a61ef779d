package move

import (
	"slices"
	"testing"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-scheduler/berth/pkg/apis"
	"github.com/berth-scheduler/berth/pkg/internal/spread"
	"github.com/berth-scheduler/berth/pkg/internal/spread/split"
)

// groupAt returns a group with these counts, in the order in which its domains take their slots.
func groupAt(t *testing.T, onto string, counts ...int) *Group {
	w := newWorld(t, 0)
	w.edit(onto)
	for d, share := range split.New("web", w.rule.Shares).Shares {
		w.landOn = share.Domain + "1"
		w.scale(*w.set.Spec.Replicas + int32(counts[d]))
		w.settle()
	}
	return w.observe()
}

func TestSurplus(t *testing.T) {
	for _, tc := range []struct {
		onto         string
		counts, want []int
	}{
		{"a,b,c", []int{0, 2, 2}, []int{2}}, // One of the two may keep the odd pod.
		{"a,b,c", []int{3, 4, 0}, []int{1}}, // The scheduler would fill the first again.
		{"a,b,c", []int{3, 3, 0}, []int{1, 0}},
		{"a=5,b=4,c=0", []int{4, 0, 1}, []int{2, 0}},
	} {
		if got := groupAt(t, tc.onto, tc.counts...).surplus(); !slices.Equal(got, tc.want) {
			t.Errorf("%s at %v: %v, want %v", tc.onto, tc.counts, got, tc.want)
		}
	}
}

func TestOnlyAReadyPodProvesAPlatform(t *testing.T) {
	g := groupAt(t, "a,b", 1, 1)
	node := g.Topology.Node("c1")
	g.Pods[0].Spec.NodeName = "deleted"
	if !g.provenOn(node) {
		t.Error("a ready pod proves nothing")
	}
	if g.Pods[1].Status = (v1.PodStatus{}); g.provenOn(node) {
		t.Error("a pod that is not ready proves it")
	}
}

func TestNumbers(t *testing.T) {
	g := groupAt(t, "a,b", 3, 0)
	for i, slot := range []string{"9", "1", "1"} {
		g.Pods[i].Annotations[apis.AnnotationSlot] = slot
	}
	if n := g.numbers(); n[g.Pods[0]] != 3 || n[g.Pods[1]] != 1 || n[g.Pods[2]] != 5 {
		t.Errorf("%v", n)
	}

	g = groupAt(t, "a,b", 1, 0)
	g.Rule.Shares[0].Max, g.Rule.Shares[1].Max, g.Pods[0].Annotations[apis.AnnotationSlot] = 1, 1, "3"
	if g.Counts = spread.Count(g.Members, spread.NewTopology([]*v1.Node{g.nodeOf(g.Pods[0])}), nil); !g.placedUnderAnotherRule() {
		t.Error("a slot past the last one was taken for this rule's")
	}

	// On discovered domains a number is a rank, which says nothing of the rule.
	g = groupAt(t, "a,b", 2, 0)
	g.Pods[1].Annotations[apis.AnnotationSlot], g.Rule.Shares = "2", nil
	if g.placedUnderAnotherRule() {
		t.Error("ranks were taken for slots")
	}
}
