package status

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/berth-scheduler/berth/pkg/internal/command/live"
	"github.com/berth-scheduler/berth/pkg/internal/command/render"
	"github.com/berth-scheduler/berth/pkg/internal/kube/phrase"
)

// Print writes the totals, draws each split that is not on target, and gives the others a line each.
func (r Result) Print(p *render.Printer) {
	p.Table("", r.Totals.rows()...)
	if r.PausedSince != "" {
		p.Blank()
		p.Linef(render.Caution, "Moves have been paused since %s; berth resume allows them.", r.PausedSince)
	}
	if r.Totals.Workloads.Total == 0 {
		p.Blank()
		p.Linef(render.Plain, "No split workloads found.")
	}
	var fine []render.Row
	for _, split := range r.Splits {
		switch {
		case !split.Balanced:
			p.Blank()
			p.Split(split)
		case split.NotReady > 0 || split.Pending > 0:
			fine = append(fine, render.Cells(render.Caution, split.Title(), split.Counts()))
		default:
			fine = append(fine, render.Cells(render.Plain, split.Title(), split.Counts()))
		}
	}
	if len(fine) > 0 {
		p.Blank()
		p.Table("", fine...)
	}
}

func (t Totals) rows() []render.Row {
	w, style := t.Workloads, render.Plain
	if w.OnTarget < w.Total {
		style = render.Caution
	} else if w.Total > 0 && t.Leader.State == live.HasLeader {
		style = render.Good
	}
	rows := []render.Row{render.Cells(style, "Workloads", fmt.Sprintf("%d split: %d on target, %d off target", w.Total, w.OnTarget, w.OffTarget)+after(", ", count{w.Unknown, "unknown"}))}
	if pods := t.Pods; pods != nil {
		unmanaged := fmt.Sprintf("%d not managed by Berth", pods.Unmanaged)
		if pods.Daemons > 0 {
			unmanaged += fmt.Sprintf(" (%d of them static or of DaemonSets)", pods.Daemons)
		}
		rows = append(rows, render.Cells(render.Plain, "Pods", fmt.Sprintf("%d in all%s, %s", pods.Total, after(", ", count{pods.Pending, "with no node"}), unmanaged)))
		if pods.Pending < pods.Total {
			rows = append(rows, render.Cells(render.Plain, "  by capacity", byKey(pods.ByCapacityType)), render.Cells(render.Plain, "  by platform", byKey(pods.ByPlatform)))
		}
	}
	for _, m := range t.Members {
		style, state := render.Caution, "not known to be Ready"
		if m.Ready != nil && !*m.Ready {
			style, state = render.Bad, "not Ready"
		} else if m.Ready != nil {
			style, state = render.Plain, "Ready"
		}
		rows = append(rows, render.Cells(style, "Member "+m.Name, fmt.Sprintf("%s, given %s, target %d", state, phrase.Count(m.Actual, "replica"), m.Target)))
	}
	if m := t.Moves; m != nil {
		style := render.Plain
		if m.Failed+m.Undone > 0 {
			style = render.Caution
		}
		outcomes := after(": ", count{m.Succeeded, "succeeded"}, count{m.Running, "under way"}, count{m.Undone, "undone"}, count{m.Failed, "failed"}, count{m.Interrupted, "interrupted"})
		rows = append(rows, render.Cells(style, "Moves", fmt.Sprintf("%d in the last day%s", m.Total, outcomes)))
	}
	styles := map[live.LeaderState]render.Style{live.HasLeader: render.Good, live.NoLeader: render.Bad, live.LeaderUnknown: render.Caution}
	return append(rows, render.Cells(styles[t.Leader.State], "Leader", t.Leader.String()))
}

type count struct {
	n    int
	what string
}

// after lists the counts that are not zero, behind a separator if there are any.
func after(separator string, counts ...count) string {
	var text strings.Builder
	for _, c := range counts {
		if c.n > 0 {
			fmt.Fprintf(&text, "%s%d %s", separator, c.n, c.what)
			separator = ", "
		}
	}
	return text.String()
}

func byKey(pods map[string]int) string {
	var counts []count
	for _, key := range slices.Sorted(maps.Keys(pods)) {
		counts = append(counts, count{pods[key], key})
	}
	return after("", counts...)
}
