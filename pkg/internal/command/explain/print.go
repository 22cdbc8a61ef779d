package explain

import (
	"cmp"
	"slices"

	"github.com/berth-scheduler/berth/pkg/internal/command/render"
	"github.com/berth-scheduler/berth/pkg/internal/kube/phrase"
)

// These keep the answer for any cluster on one screen.
const (
	maxGroups  = 8
	maxClosest = 3
	maxNames   = 3
)

// Print writes the answer for a person.
func (r *Result) Print(p *render.Printer) {
	for _, line := range r.Summary {
		p.Linef(render.Heading, "%s", line)
	}
	if len(r.Images) > 0 {
		p.Blank()
		var rows []render.Row
		for _, image := range r.Images {
			rows = append(rows, render.Cells(render.Plain, "Image "+image.Image, image.String()))
		}
		p.Table("", rows...)
	}
	if r.Split != nil {
		p.Blank()
		p.Split(*r.Split)
	}
	if len(r.NodeGroups) == 0 {
		return
	}
	p.Blank()
	hidden := 0
	for i, group := range r.NodeGroups {
		if i >= maxGroups && !slices.Contains(group.Nodes, r.Node) {
			hidden += len(group.Nodes)
			continue
		}
		if len(group.Obstacles) == 0 {
			p.Linef(render.Good, "%s can take the pod.", group)
			continue
		}
		p.Linef(render.Bad, "%s cannot:", group)
		for _, obstacle := range group.Obstacles {
			p.Linef(render.Plain, "  - %s", obstacle.About(len(group.Nodes)))
		}
	}
	if hidden > 0 {
		p.Linef(render.Faint, "%s of other kinds come no closer; -o yaml lists all.", phrase.Count(hidden, "more node"))
	}
	r.printFixes(p)
}

func (g NodeGroup) String() string {
	return phrase.Count(len(g.Nodes), g.Platform+" node") + " (" + phrase.Some(g.Nodes, maxNames) + ")"
}

// printFixes ends with what to change for the nodes that come closest, of those that cannot take the pod.
func (r *Result) printFixes(p *render.Printer) {
	closest := slices.DeleteFunc(slices.Clone(r.NodeGroups), func(g NodeGroup) bool {
		return len(g.Obstacles) == 0 || (g.isControlPlane() && len(r.NodeGroups[0].Obstacles) == 0)
	})
	for _, group := range closest[:min(len(closest), maxClosest)] {
		if group.distance() > closest[0].distance() {
			break
		}
		p.Blank()
		p.Linef(render.Heading, "To use %s:", phrase.Some(group.Nodes, maxNames))
		for _, obstacle := range group.Obstacles {
			p.Linef(render.Plain, "  - %s", cmp.Or(obstacle.Fix, "mend this: "+obstacle.Reason))
		}
	}
}
