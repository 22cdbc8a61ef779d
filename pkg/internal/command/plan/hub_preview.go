package plan

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	v1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"

	"github.com/berth-scheduler/berth/pkg/apis"
	"github.com/berth-scheduler/berth/pkg/internal/command/fleet"
	"github.com/berth-scheduler/berth/pkg/internal/command/render"
	"github.com/berth-scheduler/berth/pkg/internal/image"
	"github.com/berth-scheduler/berth/pkg/internal/move"
	"github.com/berth-scheduler/berth/pkg/internal/move/decision"
	"github.com/berth-scheduler/berth/pkg/internal/spread/clusters"
)

// preview has the hub's own decision take a running workload to where its rule would.
func (p *hubPlan) preview(ctx context.Context, s *fleet.Subject, images image.Images) {
	d := p.newDivision(ctx, s, images)
	decided, moves := p.decide(d)
	report := s.NewReport()
	decided.Status.Namespace, decided.Status.Name = report.Namespace, report.Name
	report.GroupStatus, report.Missing = decided.Status, clusters.Missing(s.Rule, d.members)
	p.addReport(report)
	p.noteChange(d, report.Group(), moves)
	p.settle(d, decided.Counts)
}

// decide returns where a workload's running replicas would end up, and how many would move. Its rollouts are taken to end.
func (p *hubPlan) decide(d *division) (decision.Decision, int) {
	w := decision.WorkloadOf(d.Kind, d.Object, d.Binding, d.members, d.Rule, p.switches)
	state := decision.StateOf(d.Binding.Annotations[apis.AnnotationSplitState])
	state.TemplateSince = 0
	w.Name, w.Pooled, w.Replicas, w.Template = cmp.Or(d.Pool(), w.Name), d.Pool() != "", d.Replicas, state.Template
	for name, n := range w.Counts {
		if c := w.Copies[name]; c.Failure == "" && (!c.Applied || c.Updated < c.Replicas) {
			w.Copies[name] = decision.Copy{Applied: true, Counted: c.Counted, Observed: true, Replicas: n, Updated: n, Available: n}
		}
	}
	w.Room, w.ImagesInDoubt = d.measure, d.images.Unconfirmed
	w.Budgets = sync.OnceValue(func() []decision.Budget { return p.budgetsOf(d) })
	w.Keeps = func(member string) move.Cause {
		var pods []*v1.Pod
		if cached, obstacle := p.caches.Of(member); obstacle == nil {
			pods = cached.Live(d.Key)
		}
		return move.KeepsInMember(d.Workload, pods, d.Rule)
	}
	return decision.Preview(w, state, time.Now())
}

func (p *hubPlan) budgetsOf(d *division) (budgets []decision.Budget) {
	for _, obj := range p.view.Objects.Others {
		budget, ok := obj.(*policyv1.PodDisruptionBudget)
		if !ok || budget.Namespace != d.Key.Namespace {
			continue
		}
		if guard := decision.GuardOf(budget); guard.Guards(d.Workload) {
			b := decision.Budget{PodDisruptionBudget: budget}
			for _, s := range p.subjects {
				if s.Binding != nil && guard.Guards(s.Workload) {
					b.Add(s.Object, s.Binding, s.Counts(), d.members, s.Key == d.Key)
				}
			}
			budgets = append(budgets, b)
		}
	}
	return budgets
}

// noteChange adds a workload's running replicas, and its moves, to those of its split.
func (p *hubPlan) noteChange(d *division, group fleet.Group, moves int) {
	change := cmp.Or(p.changes[group], &render.Change{Before: map[string]int{}})
	for member, n := range d.now {
		i := slices.IndexFunc(d.members, func(m clusters.Member) bool { return m.Name == member && m.SelectedBy(d.Rule) })
		if i >= 0 {
			if value, labelled := d.Rule.ValueIn(d.members[i].Labels); labelled {
				change.Before[value] += n
				continue
			}
		}
		change.OutsideBefore += n
	}
	change.Moves, p.changes[group] = change.Moves+moves, change
	if moves > 0 && d.Rule.Observe {
		p.notes = append(p.notes, fmt.Sprintf("%s: %s", d, move.Cause{Kind: move.ObservingFleet}.Message()))
	}
}
