package move

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-scheduler/berth/pkg/internal/spread"
)

func (w *world) evenAcrossRacks() {
	w.editRule(func(r *spread.Rule) { r.EvenAcross = "rack" })
}

// byNode counts the live pods, as in "a1:2 b1:1".
func (w *world) byNode() string {
	var counts []string
	for _, node := range w.nodes {
		if pods := len(w.live(in(node.Name))); pods > 0 {
			counts = append(counts, fmt.Sprint(node.Name, ":", pods))
		}
	}
	slices.Sort(counts)
	return strings.Join(counts, " ")
}

func (w *world) cordon(cordoned bool, nodes ...string) {
	for _, name := range nodes {
		w.node(name).Spec.Unschedulable = cordoned
	}
	w.group.Room++
}

// inOneRack returns eight pods at 50/50 that were all placed in rack 1, while the nodes of rack 2 were cordoned.
func inOneRack(t *testing.T, before func(*world)) *world {
	w := newWorld(t, 0, "a2", "b2")
	w.cordon(true, "a2", "b2")
	before(w)
	w.scale(8)
	w.run(time.Hour)
	w.expect(OnTarget, "")
	w.cordon(false, "a2", "b2")
	return w
}

func TestMovesBetweenZones(t *testing.T) {
	const surge, even = "Detach Finish", "a1:2 a2:2 b1:2 b2:2"
	for name, tc := range map[string]struct {
		change      func(*world)
		kind        Kind
		story, want string
	}{
		"one key moves nothing":      {func(*world) {}, OnTarget, "", "a1:4 b1:4"},
		"a second acts at once":      {(*world).evenAcrossRacks, OnTarget, times(4, surge), even},
		"by eviction":                {func(w *world) { w.surge(0); w.evenAcrossRacks() }, OnTarget, times(4, "EvictFirst"), even},
		"one move mends both keys":   {func(w *world) { w.edit("a=3,b=1"); w.evenAcrossRacks() }, OnTarget, times(4, surge), "a1:3 a2:3 b1:1 b2:1"},
		"a full zone is given up on": {func(w *world) { w.room["a2"] = 0; w.evenAcrossRacks() }, NoRoom, times(2, surge), "a1:4 b1:2 b2:2"},
		"the weights outrank the zones": {
			func(w *world) { w.room["a2"], w.room["b2"] = 0, 0; w.edit("a=3,b=1"); w.evenAcrossRacks() }, NoRoom, times(2, surge), "a1:6 b1:2",
		},
		"a replacement in the old's zone is given up": {func(w *world) { w.room["b2"], w.landOn = 0, "a1"; w.evenAcrossRacks() }, ReplacementMisplaced, "Detach Demote Restore", "a1:4 b1:4"},
	} {
		t.Run(name, func(t *testing.T) {
			w := inOneRack(t, func(*world) {})
			tc.change(w)
			w.run(time.Minute)
			if w.expect(tc.kind, tc.story); w.byNode() != tc.want {
				t.Errorf("got %s, want %s", w.byNode(), tc.want)
			}
		})
	}
}

func TestAZoneThatReturnsIsDrift(t *testing.T) {
	w := inOneRack(t, (*world).evenAcrossRacks)
	w.run(time.Minute)
	w.expect(Settling, "")
	w.run(time.Hour)
	w.expect(OnTarget, times(4, "Detach Finish"))

	w.cordon(true, "a2", "b2")
	w.run(time.Hour)
	w.expect(OnTarget, times(4, "Detach Finish"))
}

// racksAreEven reports whether the racks are within one pod of each other in each of these zones, where "" is all
// together. It is for worlds whose zones have the same racks.
func (w *world) racksAreEven(zones ...string) bool {
	for _, zone := range zones {
		inRack := map[string]int{}
		for _, node := range w.nodes {
			inRack[node.Labels["rack"]] += len(w.live(in(zone), func(pod *v1.Pod) bool { return pod.Spec.NodeName == node.Name }))
		}
		for _, a := range inRack {
			for _, b := range inRack {
				if a > b+1 {
					return false
				}
			}
		}
	}
	return true
}

// expectEvenScaleDown takes the pods away one by one, and leaves it to their numbers to keep the racks even.
// Over three domains, counts can be even and yet have no way down that keeps the totals so.
func (w *world) expectEvenScaleDown() {
	w.t.Helper()
	zones := []string{"a", "b", "c"}
	if slices.ContainsFunc(zones, func(zone string) bool { return len(w.live(in(zone))) == 0 }) {
		zones = append(zones, "")
	}
	var from []string
	for _, pod := range w.live() {
		from = append(from, fmt.Sprint(spread.NumberOf(pod), "@", pod.Spec.NodeName))
	}
	for replicas := *w.set.Spec.Replicas; replicas >= 0; replicas-- {
		w.scale(replicas)
		w.settle()
		if !w.racksAreEven(zones...) {
			w.t.Fatalf("%d pods are %s, from %v of %v", replicas, w.byNode(), from, w.rule.Shares)
		}
	}
}

func TestEvenCountsAreRenumberedAndNotMoved(t *testing.T) {
	w := newWorld(t, 12, "a2", "a3", "b2", "b3")
	w.evenAcrossRacks()
	w.run(time.Hour)
	w.expect(OnTarget, "")
	w.expectEvenScaleDown()
}
