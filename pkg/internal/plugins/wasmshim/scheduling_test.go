package wasmshim_test

import (
	"testing"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-scheduler/berth/pkg/internal/kube/workload"
	f "github.com/berth-scheduler/berth/pkg/internal/test/fixture"
)

func listing(handler string) string { return "status: {runtimeHandlers: [{name: " + handler + "}]}" }

func TestPlacement(t *testing.T) {
	// All other scores are against the node that has the shim.
	nodes := f.Objects{f.Node("plain", listing("runc")), f.ARMNode("shim", listing("spin"), f.Tainted(v1.TaintEffectPreferNoSchedule))}
	for name, tc := range map[string]struct {
		handler      string
		pod          *v1.Pod
		want, reason string
	}{
		"a native pod":         {"spin", f.Pod("p", f.Multi), "plain:1", ""},
		"a Wasm pod":           {"spin", f.Pod("p", f.Wasm, f.OfClass), "shim:1", ""},
		"a handler of no node": {"kata", f.Pod("p", f.Multi, f.OfClass), "Pending:1", `2 node(s) do not list the "kata" runtime handler`},
		"Wasm with no class":   {"spin", f.Pod("p", f.Wasm), "Pending:1", "do not run Wasm by default"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f.Schedule(t, f.Cluster(nodes, f.Objects{f.Class(tc.handler), tc.pod})).Await("p", tc.want, tc.reason)
		})
	}
}

func TestAPendingPodIsRetriedWhenThatMayHelp(t *testing.T) {
	labelled, wasm := f.Label("wasm", "yes"), f.Pod("p", f.Wasm, f.OfClass)
	for name, tc := range map[string]struct {
		cluster f.Objects
		change  workload.Object
	}{
		"a new node":           {f.Objects{f.Node("b1"), f.Class("spin"), wasm}, f.Node("a1", labelled)},
		"a node's label":       {f.Objects{f.Node("a1"), f.Class("spin"), wasm}, f.Node("a1", labelled)},
		"a node's handlers":    {f.Objects{f.Node("a1", listing("runc")), f.Class("spin"), wasm}, f.Node("a1", listing("spin"))},
		"the class":            {f.Objects{f.Node("a1", labelled), wasm}, f.Class("spin")},
		"the pod's image":      {f.Objects{f.Node("a1"), f.Pod("p", f.Wasm)}, f.Pod("p", f.Multi)},
		"the pod's annotation": {f.Objects{f.Node("a1"), f.Pod("p", f.Multi, f.Annotation("module.wasm.image/variant", "compat"))}, f.Pod("p", f.Multi)},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := f.Schedule(t, f.Cluster(tc.cluster))
			s.Await("p", "Pending:1")
			s.Apply(tc.change)
			s.Await("p", "a1:1")
		})
	}
}
