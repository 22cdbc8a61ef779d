package savings

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/berth-scheduler/berth/pkg/internal/command/fleet"
	"github.com/berth-scheduler/berth/pkg/internal/command/render"
	"github.com/berth-scheduler/berth/pkg/internal/image/registry"
	"github.com/berth-scheduler/berth/pkg/internal/simulate"
)

// Member is one cluster of a fleet.
type Member struct {
	Name string `json:"name"`
	// LeftOut says why it counts nowhere, and then Totals is nil. It is worded to follow the name.
	LeftOut  string `json:"leftOut,omitempty"`
	*Totals  `json:",inline"`
	Blockers []Blocker `json:"blockers,omitempty"`
}

// OnHub answers for each member as Run does for one cluster, and sums the answers. It is an error if none was read.
func OnHub(ctx context.Context, members []fleet.Copy, images registry.Options, opts Options) (*Result, error) {
	results, whyNone := map[string]*Result{}, []string{"the fleet has no member that could be read"}
	for _, m := range members {
		if m.LeftOut != "" {
			whyNone = append(whyNone, "member "+m.Name+" "+m.LeftOut)
			continue
		}
		var err error
		if results[m.Name], err = inMember(ctx, m, images, opts); err != nil {
			return nil, fmt.Errorf("member %s: %w", m.Name, err)
		}
	}
	if len(results) == 0 {
		return nil, errors.New(strings.Join(whyNone, "; "))
	}
	return Sum(members, results), nil
}

func inMember(ctx context.Context, m fleet.Copy, images registry.Options, opts Options) (*Result, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	images.Secrets, opts.RulesHidden = m.Secrets, m.RulesHidden
	sim, err := simulate.Open(ctx, m.Cluster, m.Config, images)
	if err != nil {
		return nil, err
	}
	sim.BerthNamespace = m.BerthNamespace
	return Run(ctx, sim, m.Cluster, opts)
}

// Sum adds up the answers, by name, of the members that are not left out. A workload's copies count as one workload.
func Sum(members []fleet.Copy, results map[string]*Result) *Result {
	r, index := newResult(), map[[2]string]int{}
	for _, m := range members {
		if m.LeftOut != "" {
			r.Members = append(r.Members, Member{Name: m.Name, LeftOut: m.LeftOut})
			continue
		}
		own := results[m.Name]
		r.Members = append(r.Members, Member{Name: m.Name, Totals: &own.Totals, Blockers: own.Blockers})
		r.PendingPods, r.Priced = r.PendingPods+own.PendingPods, own.Priced
		for _, node := range own.UnpricedNodes {
			r.UnpricedNodes = append(r.UnpricedNodes, m.Name+"/"+node)
		}
		for _, note := range slices.Concat(m.Notes(), own.Notes) {
			r.Notes = append(r.Notes, "member "+m.Name+": "+note)
		}
		for _, w := range own.Workloads {
			sum := r.workload(index, w.Namespace, w.Workload)
			sum.add(w.Totals)
			for _, b := range w.Blockers {
				switch b.Reason {
				case NoNode:
					b.Message = strings.Replace(b.Message, "the cluster", "member "+m.Name, 1)
				case UnknownNode:
					b.Message = "the pod's node in member " + m.Name + " could not be read"
				default:
				}
				sum.block(b.Target, obstacle{b.Reason, b.Message}, b.MilliCPU)
			}
		}
	}
	r.sum()
	return r
}

// printMembers gives each a row, or a line that says why it is in no sum.
func (r *Result) printMembers(p *render.Printer) {
	read := slices.DeleteFunc(slices.Clone(r.Members), func(m Member) bool { return m.Totals == nil })
	table(p, r.heading("MEMBER"), read, len(read), "member", func(m Member) []string { return r.Cells(*m.Totals, m.Name) })
	for _, m := range r.Members {
		if m.Totals == nil {
			p.Linef(render.Caution, "Member %s is left out. It %s", m.Name, m.LeftOut)
		}
	}
}
