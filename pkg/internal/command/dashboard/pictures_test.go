package dashboard

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/berth-scheduler/berth/pkg/apis/v1alpha1"
	"github.com/berth-scheduler/berth/pkg/internal/command/price"
	"github.com/berth-scheduler/berth/pkg/internal/command/savings"
	"github.com/berth-scheduler/berth/pkg/internal/command/status"
	f "github.com/berth-scheduler/berth/pkg/internal/test/fixture"
	"github.com/berth-scheduler/berth/test/testbed/property"
)

func TestDomainBars(t *testing.T) {
	for _, tc := range []struct {
		actual, target, longest int32
		want                    string
	}{
		{2, 2, 4, "[teal 0% 46%]"},
		{4, 1, 4, "[teal 0% 21% amber-stripes 25% 71%]"},
		{1, 3, 4, "[teal 0% 21% lacking 25% 21% lacking 50% 21%]"},
		{10, 100, 100, "[teal 0% 10% lacking 10% 90%]"},
		{0, 0, 0, "[]"},
	} {
		b, got := domainBarOf(v1alpha1.DomainStatus{Value: "spot", Actual: tc.actual, Target: tc.target}, tc.longest), []string{}
		for _, p := range slices.Concat(b.Bar, b.Lacking) {
			got = append(got, string(p.Tone), p.X, p.Width)
		}
		if fmt.Sprint(got) != tc.want {
			t.Errorf("%+v: got %s", tc, got)
		}
	}
}

func TestCostsNeverCallALossASaving(t *testing.T) {
	for want, baseline := range map[string]*price.Amount{
		"1,000 a month (25%) below the baseline": new(price.Amount(4000)), "500 a month above the baseline": new(price.Amount(2500)),
		"3,000 a month, the same as the baseline": new(price.Amount(3000)), "3,000 a month, with no baseline to compare": nil,
	} {
		cost := &savings.Cost{Now: 3000, Baseline: baseline}
		if c := costsOf(savings.Totals{Hourly: cost, Monthly: cost}); c.Figure+" "+c.Meaning != want {
			t.Errorf("got %s %s, want %s", c.Figure, c.Meaning, want)
		}
	}
}

func TestTiles(t *testing.T) {
	nodes := f.Objects{f.Node("a1"), f.Node("a2", "spec: {unschedulable: true}"), f.Node("a3", "status: {conditions: [{type: Ready, status: Unknown}]}"),
		f.Node("a4", "status: {allocatable: {cpu: 0, memory: 0}}"), f.Pod("small", f.Multi, f.On("a1"), f.Requesting("1m")),
		f.Pod("hungry", f.Multi, f.On("a2"), "spec: {containers: [{resources: {requests: {cpu: 1, memory: 12Gi}}}]}")}
	for i := range maxLargeTiles {
		nodes = append(nodes, f.Node(fmt.Sprint("b", i)))
	}
	f.Expect(t, newRig(t, nodes).get("/"), `class="card medium"`, "4 nodes, 25% full, 1 not ready, 1 cordoned",
		`"tile cordoned" title="a2: cordoned, 25% of 4 CPU and 75% of memory requested by 1 pod"`, `"tile f1" title="a1:`, `"tile down" title="a3: not ready`, `"tile f0" title="a4:`)
}

func TestEveryMoveIsOnTheTimeLine(t *testing.T) {
	property.Check(t, func(t *rapid.T) {
		span := rapid.SampledFrom([]time.Duration{time.Minute, time.Hour, 7 * 24 * time.Hour, 1000 * time.Hour}).Draw(t, "span")
		moves := rapid.SliceOfN(rapid.Custom(func(t *rapid.T) status.Move {
			return status.Move{ // A clock that runs ahead can put one in the future.
				Started: noon.Add(-time.Duration(rapid.Int64Range(-int64(time.Minute), int64(span)).Draw(t, "ago"))),
				Cause:   rapid.SampledFrom([]v1alpha1.MoveCause{v1alpha1.MoveForDrift, v1alpha1.MoveForEdit}).Draw(t, "cause"),
				Outcome: rapid.SampledFrom([]v1alpha1.MovePhase{v1alpha1.MoveSucceeded, v1alpha1.MoveFailed}).Draw(t, "outcome"),
			}
		}), 1, -1).Draw(t, "moves")
		slices.SortFunc(moves, func(a, b status.Move) int { return b.Started.Compare(a.Started) })
		line, unmarked := timelineOf(moves, noon), map[[2]string]int{}
		for _, m := range moves {
			unmarked[[2]string{causeOf(m.Cause), string(m.Outcome)}]++
		}
		for _, l := range line.Lanes {
			for _, m := range l.Marks {
				unmarked[[2]string{l.Cause, m.Outcome.Text}] -= m.Moves
			}
		}
		for kind, n := range unmarked {
			if n != 0 {
				t.Errorf("%d moves of %v have no mark", n, kind)
			}
		}
		if n := len(line.Ticks); n < 2 || n > maxIntervals+1 || line.Ticks[0].X != "0%" || line.Ticks[n-1].X != "100%" {
			t.Errorf("the ticks are %v", line.Ticks)
		}
	})
}

func TestTheAxisIsRoundInTheLocalZone(t *testing.T) {
	now := noon.In(time.FixedZone("", 5*3600+1800))
	start, end, step := axis(now.Add(-5*time.Hour), now)
	f.Expect(t, fmt.Sprintln(start.Format("15:04"), end.Format("15:04"), step), "12:00 18:00 1h")
}
