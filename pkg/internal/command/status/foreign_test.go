package status

import (
	"fmt"
	"testing"

	f "github.com/berth-scheduler/berth/pkg/internal/test/fixture"
)

func TestPoliciesThatDoNothing(t *testing.T) {
	result := run(t, led, f.Nodes("a1"), f.Objects{
		f.Policy("foreign", "a=100"), f.Pod("foreign-1", f.Multi, f.Stock, f.On("a1")),
		f.With(f.Policy("web"), "spec: {spreadConstraints: {topologyKey: zoen}}"), f.Pod("web-1", f.Multi, f.Stock, f.On("a1"), f.OwnedBy("batch/v1", "Job", "other")), f.Pod("web-2", f.Multi, f.On("a1")),
	})
	f.Expect(t, fmt.Sprint(result.Notes), `[SchedulePolicy "foreign" selects pods of the scheduler default-scheduler`, `!"web"`)
	if len(result.Splits) != 1 || result.Splits[0].Balanced {
		t.Fatalf("%+v", result.Splits)
	}
	f.Expect(t, result.Splits[0].Reason+result.Splits[0].Message, "NoSuchKey", "label zoen")
}
