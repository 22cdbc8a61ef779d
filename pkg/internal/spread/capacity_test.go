package spread_test

import (
	"testing"

	f "github.com/berth-scheduler/berth/pkg/internal/test/fixture"
)

func TestADiscoveredDomainNeedsANodeThatCouldHoldThePod(t *testing.T) {
	const small = "status: {allocatable: {cpu: 1}}"
	withGPUs := f.Objects{f.Node("a1", f.GPUs(2)), f.Node("b1", f.GPUs(2)), f.Node("c1")}
	smallC := append(f.Nodes("a1", "b1"), f.Node("c1", small))
	for name, tc := range map[string]struct {
		cluster     f.Objects
		needs, want string
	}{
		"a zone with no GPU":           {withGPUs, f.NeedingGPU, "a:1/1 b:1/1"},
		"whose GPUs are taken":         {append(f.Objects{f.Node("c2", f.GPUs(1)), f.Pod("other", f.Multi, f.NeedingGPU, f.On("c2"))}, withGPUs...), f.NeedingGPU, "a:1/1 b:1/1 c:0/0"},
		"for a pod that needs none":    {withGPUs, "{}", "a:1/1 b:1/1 c:0/0"},
		"nodes that are too small":     {smallC, f.Requesting("1001m"), "a:1/1 b:1/1"},
		"just large enough":            {smallC, f.Requesting("1"), "a:1/1 b:1/1 c:0/0"},
		"too small for its start":      {smallC, "spec: {initContainers: [{name: init, image: multi, resources: {requests: {cpu: 2}}}]}", "a:1/1 b:1/1"},
		"a resource that no node has":  {smallC, f.NeedingGPU, "a:1/1 b:1/1 c:0/0"},
		"leaves the others their say":  {smallC, "spec: {containers: [{resources: {requests: {cpu: 2, example.com/gpu: 1}}}]}", "a:1/1 b:1/1"},
		"one node must have all of it": {append(f.Objects{f.Node("c2", f.GPUs(1), small)}, withGPUs...), "spec: {containers: [{resources: {requests: {cpu: 2, example.com/gpu: 1}}}]}", "a:1/1 b:1/1"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			if got := describe(onlyCounts(t, tc.cluster, f.Running(f.Deployment("web", 2, f.Multi, tc.needs), "a1", "b1"), f.Objects{f.Policy("web")})); got != tc.want {
				t.Errorf("got %q, want %q", got, tc.want)
			}
		})
	}
}
