package weightedspread_test

import (
	"testing"

	f "github.com/berth-scheduler/berth/pkg/internal/test/fixture"
)

func TestAZoneWithNoGPUIsNoDomain(t *testing.T) {
	s := f.Schedule(t, f.Cluster(pending(6, f.NeedingGPU), f.Objects{
		strict(), f.Node("a1", f.GPUs(8)), f.Node("b1", f.GPUs(8)), f.Node("c1", f.GPUs(1)), f.Pod("other", f.Multi, f.NeedingGPU, f.On("c1")),
	}))
	s.Await("web", "Pending:2 a1:2 b1:2")
	s.Apply(f.Node("c1"))
	s.Await("web", "a1:3 b1:3")
}
