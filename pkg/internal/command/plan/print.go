package plan

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"

	"k8s.io/utils/ptr"

	"github.com/berth-scheduler/berth/pkg/internal/command/render"
	"github.com/berth-scheduler/berth/pkg/internal/kube/phrase"
)

// Up to maxColumns nodes each get a column. More are listed in a cell, the fullest first.
const (
	maxColumns     = 8
	maxListedNodes = 5
	maxReasons     = 8
)

// summary is one workload's pods.
type summary struct {
	namespace, workload string
	pods, unplaced      int
	// onNode is by cluster on a hub.
	onNode  map[string]int
	reasons []string
}

func (r *Result) summaries() (all []*summary, nodes []string) {
	used := map[string]bool{}
	for _, pod := range r.Pods {
		if last := len(all) - 1; last < 0 || all[last].namespace != pod.Namespace || all[last].workload != pod.Workload {
			all = append(all, &summary{namespace: pod.Namespace, workload: pod.Workload, onNode: map[string]int{}})
		}
		s := all[len(all)-1]
		s.pods++
		if pod.Node != "" {
			place := ptr.Deref(pod.Cluster, pod.Node)
			s.onNode[place]++
			used[place] = true
			continue
		}
		s.unplaced++
		for _, reason := range pod.Reasons {
			if len(s.reasons) < maxReasons && !slices.Contains(s.reasons, reason) {
				s.reasons = append(s.reasons, reason)
			}
		}
	}
	return all, slices.Sorted(maps.Keys(used))
}

// WriteData writes the JSON or YAML form, in little memory however many pods there are.
func (r *Result) WriteData(out io.Writer, asYAML bool) error {
	rest := *r
	rest.Pods = []Pod{}
	return render.DataWithList(out, asYAML, rest, "pods", r.Pods)
}

// Print draws the workloads against the nodes, or on a hub the clusters, then what does not fit, then each split, then the cost.
func (r *Result) Print(p *render.Printer) {
	if r.Cost != nil {
		defer r.Cost.print(p)
	}
	if len(r.Pods) == 0 {
		p.Linef(render.Plain, "The manifests make no pods.")
		for _, split := range r.Splits {
			p.Blank()
			p.Split(split)
		}
		return
	}
	summaries, nodes := r.summaries()
	columns, heading, lacks := nodes, "NODES", "node"
	if r.Pods[0].Cluster != nil {
		heading, lacks = "CLUSTERS", "place"
	}
	if len(nodes) > maxColumns {
		columns = []string{heading}
	}
	rows := []render.Row{render.Cells(render.Heading, append([]string{"NAMESPACE", "WORKLOAD", "FIT"}, columns...)...)}
	unplaced := 0
	for _, s := range summaries {
		style := render.Plain
		unplaced += s.unplaced
		if s.unplaced > 0 {
			style = render.Bad
		}
		rows = append(rows, render.Cells(style, append([]string{s.namespace, s.workload, fmt.Sprintf("%d/%d", s.pods-s.unplaced, s.pods)}, s.cells(nodes)...)...))
	}
	p.Table("", rows...)
	for _, s := range summaries {
		if s.unplaced > 0 {
			p.Blank()
			p.Linef(render.Bad, "%s in %s has no %s for %s:", s.workload, s.namespace, lacks, phrase.Count(s.unplaced, "pod"))
			for _, reason := range s.reasons {
				p.Linef(render.Plain, "  %s", reason)
			}
		}
	}
	for _, split := range r.Splits {
		p.Blank()
		p.Split(split)
	}
	p.Blank()
	p.Linef(render.Heading, "%d of %s fit.", len(r.Pods)-unplaced, phrase.Count(len(r.Pods), "pod"))
}

func (s *summary) cells(nodes []string) []string {
	var cells []string
	if len(nodes) <= maxColumns {
		for _, node := range nodes {
			cells = append(cells, ".")
			if s.onNode[node] > 0 {
				cells[len(cells)-1] = fmt.Sprint(s.onNode[node])
			}
		}
		return cells
	}
	fullestFirst := func(a, b string) int { return cmp.Or(cmp.Compare(s.onNode[b], s.onNode[a]), cmp.Compare(a, b)) }
	for _, node := range slices.SortedFunc(maps.Keys(s.onNode), fullestFirst) {
		cells = append(cells, fmt.Sprintf("%s (%d)", node, s.onNode[node]))
	}
	return []string{phrase.Some(cells, maxListedNodes)}
}
