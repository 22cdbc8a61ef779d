package savings

import (
	"fmt"
	"math"
	"strconv"

	"github.com/berth-scheduler/berth/pkg/internal/command/price"
	"github.com/berth-scheduler/berth/pkg/internal/command/render"
	"github.com/berth-scheduler/berth/pkg/internal/kube/phrase"
)

// The tables are for one screen or two. The JSON has every row.
const (
	maxNamespaces = 10
	maxWorkloads  = 20
	maxBlockers   = 10
	maxNamed      = 5
)

// Cores returns an amount of CPU, such as 2.5.
func Cores(milliCPU int64) string {
	return strconv.FormatFloat(float64(milliCPU)/1000, 'f', -1, 64)
}

// Percent returns a part of a whole, such as 70%. Only none is 0%, and only all is 100%.
func Percent(part, whole int64) string {
	if whole == 0 {
		return "-"
	}
	switch percent := math.Round(100 * float64(part) / float64(whole)); {
	case percent == 0 && part > 0:
		return "<1%"
	case percent == 100 && part < whole:
		return ">99%"
	default:
		return fmt.Sprintf("%.0f%%", percent)
	}
}

// Print writes the totals and the money, then any members, the namespaces, the workloads and the blockers.
func (r *Result) Print(p *render.Printer) {
	if r.Pods == 0 {
		p.Linef(render.Plain, "No pod is on a node. Give -n for another namespace, or -A for all.")
		r.printMembers(p)
		return
	}
	if r.MilliCPU == 0 {
		p.Linef(render.Plain, "No pod requests CPU, so there is no share to give.")
		r.printMembers(p)
		return
	}
	p.Linef(render.Heading, "%s CPU is requested by %s in %s.", Cores(r.MilliCPU), phrase.Count(r.Pods, "pod"), phrase.Count(len(r.Workloads), "workload"))
	p.Blank()
	p.Table("", render.Cells(render.Heading, "", "NOW", "COULD MOVE", "BLOCKED", "UNKNOWN"), r.row(Spot, r.Spot), r.row(ARM64, r.ARM64))
	p.Blank()
	r.printCost(p)
	r.printMembers(p)
	if len(r.Namespaces) > 1 {
		table(p, r.heading("NAMESPACE"), r.Namespaces, maxNamespaces, "namespace", func(n Namespace) []string { return r.Cells(n.Totals, n.Namespace) })
	}
	table(p, r.heading("NAMESPACE", "WORKLOAD"), r.Workloads, maxWorkloads, "workload", func(w Workload) []string { return r.Cells(w.Totals, w.Namespace, w.Workload) })
	table(p, []string{"KEPT OFF", "CPU", "WORKLOADS", "BECAUSE"}, r.Blockers, maxBlockers, "blocker", func(b Blocker) []string {
		return []string{string(b.Target), Cores(b.MilliCPU), phrase.Some(b.Workloads, 1), b.Message}
	})
}

func (t Totals) row(target Target, s Share) render.Row {
	return render.Cells(render.Plain, "On "+string(target), t.atLeast(s.MilliCPU, t.UnknownNodeMilliCPU), t.atLeast(s.MovableMilliCPU, s.UnknownMilliCPU),
		Percent(s.BlockedMilliCPU, t.MilliCPU), Percent(s.UnknownMilliCPU, t.MilliCPU))
}

// atLeast returns a share that may be larger by an unknown part. It then does not call it 0%.
func (t Totals) atLeast(part, unknown int64) string {
	if part == 0 && unknown > 0 {
		return "?"
	}
	return Percent(part, t.MilliCPU)
}

func (r *Result) printCost(p *render.Printer) {
	if !r.Priced {
		p.Linef(render.Faint, "Give --prices FILE to see what this costs.")
		return
	}
	if hour, month := r.Hourly, r.Monthly; hour == nil {
		p.Linef(render.Caution, "No cost can be given, since no pod is on a node that is known to have a price.")
	} else {
		baseline, saved := []string{"Baseline", "unknown", "unknown", "all on on-demand amd64, which has no price"}, ""
		if hour.Baseline != nil {
			baseline, saved = []string{"Baseline", hour.Baseline.String(), month.Baseline.String(), "all on on-demand amd64"}, against(month.Now, *month.Baseline, "the baseline")
		}
		p.Table("", render.Cells(render.Heading, "COST", "AN HOUR", "A MONTH"), render.Cells(render.Plain, baseline...),
			render.Cells(render.Plain, "Now", hour.Now.String(), month.Now.String(), saved),
			render.Cells(render.Plain, "Possible", hour.Possible.String(), month.Possible.String(), against(month.Possible, month.Now, "now")))
		p.Linef(render.Plain, "%s", price.Caveat)
	}
	if len(r.UnpricedNodes) > 0 {
		p.Linef(render.Caution, "Left out for having no price, with %s of the CPU: %s", Percent(r.UnpricedMilliCPU, r.MilliCPU), phrase.Some(r.UnpricedNodes, maxNamed))
	}
}

// against compares two monthly amounts.
func against(amount, other price.Amount, name string) string {
	difference, direction := other-amount, "less"
	if difference < 0 {
		difference, direction = -difference, "more"
	}
	switch {
	case difference < 0.005:
		return "the same as " + name
	case other == 0:
		return fmt.Sprintf("%s a month more than %s", difference, name)
	}
	return fmt.Sprintf("%s a month (%.0f%%) %s than %s", difference, 100*float64(difference/other), direction, name)
}

func (r *Result) heading(heading ...string) []string {
	heading = append(heading, "CPU", "SPOT", "COULD MOVE", "ARM64", "COULD MOVE")
	if r.Monthly != nil {
		heading = append(heading, "A MONTH", "POSSIBLE")
	}
	return heading
}

// Cells returns a row of the tables by namespace and by workload, after some first cells.
func (r *Result) Cells(t Totals, cells ...string) []string {
	cells = append(cells, Cores(t.MilliCPU))
	for _, s := range []Share{t.Spot, t.ARM64} {
		cells = append(cells, t.atLeast(s.MilliCPU, t.UnknownNodeMilliCPU), t.atLeast(s.MovableMilliCPU, s.UnknownMilliCPU))
	}
	switch {
	case r.Monthly == nil:
		return cells
	case t.Pods == 0:
		return append(cells, "-", "-")
	case t.Monthly == nil:
		return append(cells, "?", "?")
	case t.UnpricedMilliCPU > 0:
		return append(cells, t.Monthly.Now.String()+"+?", t.Monthly.Possible.String()+"+?")
	}
	return append(cells, t.Monthly.Now.String(), t.Monthly.Possible.String())
}

// table writes the first of some items, and counts the rest.
func table[T any](p *render.Printer, heading []string, items []T, most int, noun string, cells func(T) []string) {
	if len(items) == 0 {
		return
	}
	rows := []render.Row{render.Cells(render.Heading, heading...)}
	for _, item := range items[:min(len(items), most)] {
		rows = append(rows, render.Cells(render.Plain, cells(item)...))
	}
	p.Blank()
	p.Table("", rows...)
	if len(items) > most {
		p.Linef(render.Faint, "and %s; -o json lists all", phrase.Count(len(items)-most, "smaller "+noun))
	}
}
