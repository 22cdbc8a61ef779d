package audit

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/berth-scheduler/berth/pkg/internal/command/render"
	"github.com/berth-scheduler/berth/pkg/internal/kube/phrase"
)

const maxListed = 3

// Print writes the answer for a person.
func (r *Result) Print(p *render.Printer) {
	if len(r.Workloads) == 0 {
		p.Linef(render.Plain, "No workloads found.")
		return
	}
	rows := []render.Row{render.Cells(render.Heading, slices.Concat([]string{"NAMESPACE", "WORKLOAD", "PODS"}, r.Platforms, []string{"FINDING"})...)}
	misplaced, atRisk, nowhere, unchecked := 0, 0, 0, 0
	for _, w := range r.Workloads {
		cells := []string{w.Namespace, w.Workload, strconv.Itoa(w.Pods)}
		for _, name := range r.Platforms {
			cells = append(cells, w.cell(name))
		}
		style := render.Plain
		switch {
		case len(w.Misplaced) > 0:
			misplaced++
			style = render.Bad
		case len(w.AtRiskOn) > 0:
			atRisk++
			style = render.Caution
		case w.Unchecked != "":
			style = render.Faint
		}
		if w.Nowhere != "" {
			nowhere++
			style = render.Bad
		}
		if w.Unchecked != "" {
			unchecked++
		}
		rows = append(rows, render.Cells(style, append(cells, w.Finding)...))
	}
	p.Table("", rows...)
	p.Blank()
	for _, w := range r.Workloads {
		for _, pod := range w.Misplaced[:min(len(w.Misplaced), maxListed)] {
			p.Linef(render.Plain, "%s/%s is on %s: %s", w.Namespace, pod.Pod, pod.Node, strings.Join(pod.Reasons, "; "))
		}
		for _, learnt := range w.images.Learnt() {
			p.Linef(render.Plain, "%s in %s: %s", w.Workload, w.Namespace, learnt)
		}
		if w.Nowhere != "" {
			p.Linef(render.Plain, "%s in %s can run on no node: %s", w.Workload, w.Namespace, w.Nowhere)
		}
	}
	if len(r.Platforms) > 0 {
		p.Linef(render.Heading, "Of %s, %d with pods on a node that cannot run them, and %d more could land on one.", phrase.Count(len(r.Workloads), "workload"), misplaced, atRisk)
	}
	if nowhere > 0 {
		p.Linef(render.Heading, "%s can run on no node; berth explain says more.", phrase.Count(nowhere, "workload"))
	}
	if unchecked > 0 {
		p.Linef(render.Heading, "%s could not be checked in full.", phrase.Count(unchecked, "workload"))
	}
	r.printWithoutBerth(p)
	if r.Move != nil {
		r.Move.print(p)
	}
}

func (r *Result) printWithoutBerth(p *render.Printer) {
	var rows []render.Row
	for _, w := range r.Workloads {
		if len(w.AtRiskWithoutBerth) > 0 {
			rows = append(rows, render.Cells(render.Plain, w.Namespace, w.Workload, "could then land on "+strings.Join(w.AtRiskWithoutBerth, ", ")))
		}
	}
	if len(rows) > 0 {
		p.Blank()
		p.Linef(render.Heading, "Without Berth, %s could be misplaced. Give each a nodeSelector or node affinity before you remove it:", phrase.Count(len(rows), "workload"))
		p.Table("  ", rows...)
	}
}

func (w *Workload) cell(platform string) string {
	switch {
	case !slices.Contains(w.RunsOn, platform):
		return "no"
	case w.Known, slices.Contains(w.provenOn, platform):
		return "yes"
	}
	return "?"
}

func (m *Move) print(p *render.Printer) {
	cores := func(milli int64) string { return strconv.FormatFloat(float64(milli)/1000, 'f', -1, 64) }
	p.Blank()
	if len(m.Blockers) > 0 {
		rows := []render.Row{render.Cells(render.Heading, "IMAGE THAT LACKS "+m.Platform, "CPU", "BUILT FOR", "USED BY")}
		for _, b := range m.Blockers {
			rows = append(rows, render.Cells(render.Plain, b.Image, cores(b.MilliCPU), b.String(), phrase.Some(b.Workloads, maxListed)))
		}
		p.Table("", rows...)
		p.Blank()
	}
	total := m.AlreadyMilliCPU + m.MovableMilliCPU + m.BlockedMilliCPU + m.UnknownMilliCPU
	if total == 0 {
		p.Linef(render.Heading, "No pod requests CPU, so there is no share to give.")
		return
	}
	share := func(milli int64) string { return fmt.Sprintf("%.0f%%", 100*float64(milli)/float64(total)) }
	if m.AlreadyMilliCPU > 0 {
		p.Linef(render.Heading, "%s of requested CPU (%s of %s cores) is on %s already.", share(m.AlreadyMilliCPU), cores(m.AlreadyMilliCPU), cores(total), m.Platform)
	}
	p.Linef(render.Heading, "%s of requested CPU (%s of %s cores) could move to %s today; %s is blocked and %s unknown.",
		share(m.MovableMilliCPU), cores(m.MovableMilliCPU), cores(total), m.Platform, share(m.BlockedMilliCPU), share(m.UnknownMilliCPU))
}
