package dashboard

import (
	"cmp"
	"maps"
	"math/bits"
	"slices"
	"time"

	"github.com/berth-scheduler/berth/pkg/apis/v1alpha1"
	"github.com/berth-scheduler/berth/pkg/internal/command/status"
)

const (
	// Moves that fall into one of so many stretches of a lane, and end alike, share a mark.
	stretches    = 48
	maxIntervals = 6
	// maxListed is how many moves get a row.
	maxListed = 500
)

var steps = []time.Duration{
	10 * time.Second, 30 * time.Second, time.Minute, 2 * time.Minute, 5 * time.Minute, 10 * time.Minute, 30 * time.Minute,
	time.Hour, 2 * time.Hour, 3 * time.Hour, 6 * time.Hour, 12 * time.Hour, 24 * time.Hour, 48 * time.Hour,
}

// timeline has a lane for each cause, from the first move until now.
type timeline struct {
	Lanes []lane
	Ticks []tick
	// Latest holds the moves that get a row, and Earlier counts the rest.
	Latest  []status.Move
	Earlier int
}

type lane struct {
	Cause string
	Moves int
	Marks []mark
}

type tick struct{ X, Label string }

// mark stands for the moves of one stretch and outcome. It is in the middle of the stretch, and At is when the latest began.
type mark struct {
	X       string
	At      time.Time
	Moves   int
	Outcome badge
}

// Height grows with the moves, up to what a lane has room for.
func (m mark) Height() int { return min(3+4*bits.Len(uint(m.Moves)), 31) }

// Top centres the mark in its lane.
func (m mark) Top() int { return 17 - m.Height()/2 }

// timelineOf takes at least one move, the latest first.
func timelineOf(moves []status.Move, now time.Time) timeline {
	start, end, step := axis(moves[len(moves)-1].Started, now.Local())
	along := func(t time.Time) float64 { return min(max(float64(t.Sub(start))/float64(end.Sub(start)), 0), 1) }
	listed := min(len(moves), maxListed)
	line := timeline{Latest: moves[:listed], Earlier: len(moves) - listed}

	for t := start; !t.After(end); t = t.Add(step) {
		layout := "15:04"
		if step < time.Minute {
			layout = time.TimeOnly
		} else if step >= 24*time.Hour || t.Format(layout) == "00:00" {
			layout = "Jan 2"
		}
		line.Ticks = append(line.Ticks, tick{length(along(t), 1), t.Format(layout)})
	}

	type place struct {
		stretch int
		outcome v1alpha1.MovePhase
	}
	byCause := map[v1alpha1.MoveCause][]status.Move{}
	for _, m := range moves {
		byCause[m.Cause] = append(byCause[m.Cause], m)
	}
	for _, cause := range slices.Sorted(maps.Keys(byCause)) {
		l, marked := lane{Cause: causeOf(cause), Moves: len(byCause[cause])}, map[place]int{}
		for _, m := range byCause[cause] {
			key := place{min(int(along(m.Started)*stretches), stretches-1), m.Outcome}
			if _, ok := marked[key]; !ok {
				marked[key], l.Marks = len(l.Marks), append(l.Marks, mark{X: length(float64(key.stretch)+0.5, stretches), At: m.Started, Outcome: outcomeOf(m.Outcome)})
			}
			l.Marks[marked[key]].Moves++
		}
		line.Lanes = append(line.Lanes, l)
	}
	return line
}

// axis returns round times, by the clock of now's zone, from before the first move until after now.
func axis(first, now time.Time) (start, end time.Time, step time.Duration) {
	_, seconds := now.Zone()
	offset := time.Duration(seconds) * time.Second
	floor := func(t time.Time) time.Time { return t.In(now.Location()).Add(offset).Truncate(step).Add(-offset) }
	for _, step = range steps {
		start, end = floor(first), floor(now).Add(step)
		if start.Before(end) && end.Sub(start) <= maxIntervals*step {
			return start, end, step
		}
	}
	return end.Add(-maxIntervals * step), end, step
}

func causeOf(cause v1alpha1.MoveCause) string {
	plainer := map[v1alpha1.MoveCause]string{
		v1alpha1.MoveForEdit: "New or edited split", v1alpha1.MoveForFloor: "Below minReplicas",
		v1alpha1.MoveForFailover: "Member lost", v1alpha1.MoveForEvacuation: "Member evacuated",
	}
	return cmp.Or(plainer[cause], inWords(string(cause)))
}

func outcomeOf(phase v1alpha1.MovePhase) badge {
	switch text := string(phase); phase {
	case v1alpha1.MoveSucceeded:
		return badge{"dot", "good", text}
	case v1alpha1.MoveRunning:
		return busy("Under way")
	case v1alpha1.MoveFailed:
		return bad(text)
	case v1alpha1.MoveUndone:
		return badge{"undo", "warn", text}
	default:
		return caution(text)
	}
}
