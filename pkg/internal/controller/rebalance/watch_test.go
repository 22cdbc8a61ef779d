package rebalance

import (
	"fmt"
	"slices"
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"
)

func TestANodeWakesFirstTheGroupsThatRunOnIt(t *testing.T) {
	h := newHarness(t, slices.Concat(nodes(node("b1", 9), node("b2", 9)), newApp("web", 1, 1).on("b1"), newApp("other", 1, 1).on("b2"))...)
	must(0, h.start(t.Context()))
	for _, key := range h.index.Keys() {
		h.entries[key] = &entry{}
	}
	h.enqueueTouched()
	h.hear(node("b1", 9), nil)
	if keys := h.touched.UnsortedList(); len(keys) != 1 || keys[0].Name != "ReplicaSet/web" {
		t.Errorf("it wakes %v", keys)
	}
}

// An edit soon after would otherwise be the first rule that is seen, and so no edit.
func TestANewGroupIsQueuedAtOnce(t *testing.T) {
	web := newApp("web", 1, 1)
	h := newHarness(t, slices.Concat(nodes(node("a1", 9)), web.on())...)
	must(0, h.start(t.Context()))
	if h.podChanged(nil, readyPod(web.set, "web-0", "a1")); h.queue.Len() != 1 {
		t.Errorf("%d groups are queued for a first pod", h.queue.Len())
	}
	key, _ := h.queue.Get()
	h.queue.Done(key)
	if h.ownerChanged(key, true); h.queue.Len() != 1 {
		t.Errorf("%d groups are queued for an owner's new annotation", h.queue.Len())
	}
}

func TestTheTopologyHearsOfANodesImages(t *testing.T) {
	before, after := node("b1", 9), node("b1", 9)
	before.Status.Images = []v1.ContainerImage{{Names: []string{"web:1"}}}
	h := newHarness(t, nodes(before)...)
	must(0, h.start(t.Context()))
	listed := func() int {
		topology := h.nodes.Borrow()
		defer h.nodes.GiveBack(topology)
		return len(topology.Node("b1").Status.Images)
	}
	first := listed()
	if h.hear(before, after); first != 1 || listed() != 0 {
		t.Errorf("it listed %d images, and then %d", first, listed())
	}
}

func TestAGroupAtRestHearsOfANewDomain(t *testing.T) {
	web := newApp("web", 2, 1)
	web.policy.Spec.SpreadConstraints.PercentageSplit = nil
	h := run(t, nodes(node("a1", 9)), web.on("a1", "a1"))
	h.until("OnTarget", h.reason("web"))
	must(0, h.store.Tracker().Add(node("b1", 9)))
	h.until("true", func() string { return fmt.Sprint(h.reason("web")() != "OnTarget") })
}

func TestWhichChangesOfANodeCount(t *testing.T) {
	before := node("a1", 9)
	before.Status.RuntimeHandlers = []v1.NodeRuntimeHandler{{Name: "spin"}}
	before.Status.Conditions = []v1.NodeCondition{{Type: v1.NodeReady, Status: v1.ConditionTrue}}
	for name, tc := range map[string]struct {
		change func(*v1.Node)
		counts bool
	}{
		"a heartbeat":       {func(n *v1.Node) { n.Status.Conditions[0].LastHeartbeatTime.Time = time.Unix(1, 0) }, false},
		"a label":           {func(n *v1.Node) { n.Labels["pool"] = "web" }, true},
		"a swapped handler": {func(n *v1.Node) { n.Status.RuntimeHandlers[0].Name = "wasmtime" }, true},
	} {
		after := before.DeepCopy()
		if tc.change(after); differs(before, after) != tc.counts {
			t.Errorf("%s: counts is %t", name, !tc.counts)
		}
	}
}
