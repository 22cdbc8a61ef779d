package plan

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"k8s.io/klog/v2"

	"github.com/berth-scheduler/berth/pkg/apis/v1alpha1"
	"github.com/berth-scheduler/berth/pkg/internal/command/fleet"
	"github.com/berth-scheduler/berth/pkg/internal/command/render"
	"github.com/berth-scheduler/berth/pkg/internal/image"
	"github.com/berth-scheduler/berth/pkg/internal/kube/phrase"
	"github.com/berth-scheduler/berth/pkg/internal/kube/workload"
	"github.com/berth-scheduler/berth/pkg/internal/move"
	"github.com/berth-scheduler/berth/pkg/internal/simulate"
	"github.com/berth-scheduler/berth/pkg/internal/simulate/member"
	"github.com/berth-scheduler/berth/pkg/internal/spread/clusters"
)

// division is one workload's dry run in the members.
type division struct {
	*fleet.Subject
	ctx     context.Context
	caches  *fleet.Caches
	images  image.Images
	members []clusters.Member
	// now holds the replicas of its running namesake.
	now         clusters.Counts
	simulations map[string]*member.Simulation
}

func (d *division) simulation(name string) (*member.Simulation, *clusters.Obstacle) {
	if d.simulations[name] == nil {
		cached, obstacle := d.caches.Of(name)
		if obstacle != nil {
			return nil, obstacle
		}
		d.simulations[name] = cached.Simulate(d.ctx, d.Key, d.Workload, d.images)
	}
	return d.simulations[name], nil
}

func (d *division) room(name string, n int) *clusters.Obstacle {
	m := d.members[slices.IndexFunc(d.members, func(m clusters.Member) bool { return m.Name == name })]
	if closed := fleet.Closed(m, d.now, n); closed != nil {
		return closed
	}
	return d.measure(name, n)
}

// measure goes by a member's nodes alone.
func (d *division) measure(name string, n int) *clusters.Obstacle {
	simulation, obstacle := d.simulation(name)
	if obstacle != nil {
		return obstacle
	}
	return simulation.Room(n)
}

// barred says why a member is no discovered domain.
func (d *division) barred(m clusters.Member) *clusters.Obstacle {
	if obstacle := d.room(m.Name, 1); obstacle.Bars() || (obstacle.Is(clusters.Lost) && d.Rule.Strict) {
		return obstacle
	}
	return nil
}

func (p *hubPlan) newDivision(ctx context.Context, s *fleet.Subject, images image.Images) *division {
	return &division{Subject: s, ctx: ctx, caches: p.caches, images: images, members: p.view.Members(s), now: s.Counts(), simulations: map[string]*member.Simulation{}}
}

// divide places a workload's replicas as the hub places those of a new one, and leaves them in the caches.
func (p *hubPlan) divide(ctx context.Context, s *fleet.Subject, images image.Images) {
	d := p.newDivision(ctx, s, images)
	report, peers := s.NewReport(), clusters.Counts{}
	for _, peer := range p.pools[report.Group()] {
		actual, _ := peer.Counts()
		peers = peers.Plus(actual)
	}
	indivisible := clusters.Indivisible(s.Workload)
	layout := clusters.NewLayout(cmp.Or(s.Pool(), s.Key.Name), s.Rule, d.members, d.room, d.barred)
	counts := layout.PlaceAll(peers, s.Replicas, indivisible)
	inDoubt := slices.ContainsFunc(slices.Collect(maps.Values(layout.Passed)), (*clusters.Obstacle).InDoubt)
	if s.Kind == workload.Job && counts.Total() < s.Replicas && inDoubt {
		counts = clusters.Counts{} // A Job is placed once, so all of it waits.
	}
	var target clusters.Target
	if s.Pool() != "" || indivisible {
		target = layout.Fixed(layout.Ideal(peers, s.Replicas, indivisible))
	} else {
		target = layout.Target(s.Replicas, counts)
	}

	report.Missing = clusters.Missing(s.Rule, d.members)
	status := layout.Status(target, counts, s.Replicas, nil)
	status.Namespace, status.Name, status.Reason = report.Namespace, report.Name, render.ReasonOffTarget
	if layout.Reached(target, counts) && counts.Total() == s.Replicas {
		status.Reason = v1alpha1.ReasonOnTarget
	}
	report.GroupStatus = status
	p.addReport(report)
	p.addPods(d, counts, shortage(d, layout, report.Missing))
	if d.now.Total() > 0 {
		decided, moves := p.decide(d)
		if p.noteChange(d, report.Group(), moves); decided.Cause.Kind != move.OnTarget && decided.Counts.Minus(counts).Total() > 0 {
			p.notes = append(p.notes, fmt.Sprintf("%s is planned as if it were new: it now has %s, and the hub would not move those replicas: %s", d, d.now, decided.Cause.Message()))
		}
	}
	p.settle(d, counts)
}

// addReport has a pool's split count its running workloads too, from the first time that the plan touches it.
func (p *hubPlan) addReport(report fleet.Report) {
	group := report.Group()
	if !p.touched[group] {
		p.touched[group], p.reports = true, append(p.reports, p.pools[group]...)
	}
	p.pools[group], p.reports = append(p.pools[group], report), append(p.reports, report)
}

func (p *hubPlan) addPods(d *division, counts clusters.Counts, shortage []string) {
	names, placed := podNames(d.ctx, d.Subject), 0
	for _, name := range counts.Names() {
		for i, node := range d.simulations[name].Nodes()[:counts[name]] {
			if d.Kind != workload.StatefulSet { // Every member numbers those from the start.
				i = placed
			}
			p.add(d.Subject, names[i], name, node)
			placed++
		}
	}
	for _, name := range names[placed:] {
		p.add(d.Subject, name, "", "", shortage...)
	}
}

func podNames(ctx context.Context, s *fleet.Subject) []string {
	var names []string
	for pod := range simulate.NewAdmission(&simulate.Cluster{}).Expand(s.Workload).Pods(klog.FromContext(ctx), nil) {
		names = append(names, pod.Name)
	}
	return names
}

// shortage says why the replicas that have no member have none.
func shortage(d *division, layout *clusters.Layout, missing []string) []string {
	var reasons []string
	for _, name := range slices.Sorted(maps.Keys(layout.Passed)) {
		reasons = append(reasons, passedOver(name, layout.Passed[name]))
	}
	inDomain := func(m clusters.Member) bool {
		_, labelled := d.Rule.ValueIn(m.Labels)
		return labelled && m.SelectedBy(d.Rule)
	}
	switch {
	case len(missing) > 0:
		return append(reasons, move.Cause{Kind: move.NoDomain, Subject: d.Rule.TopologyKey, Detail: phrase.Some(missing, 10)}.Message())
	case len(reasons) > 0:
		return reasons
	case !slices.ContainsFunc(d.members, inDomain):
		return []string{move.Cause{Kind: move.NoMember, Subject: d.Rule.TopologyKey}.Message()}
	}
	return []string{move.Cause{Kind: move.AllAtMaximum}.Message()}
}

// settle leaves each member with its new count, for the workloads that follow.
func (p *hubPlan) settle(d *division, counts clusters.Counts) {
	for name, n := range d.now {
		if n > 0 && p.caches.Begun(name) {
			_, _ = d.simulation(name) // A member that cannot be read has no room to give back.
		}
	}
	for name, simulation := range d.simulations {
		if caution := simulation.Caution(); counts[name] > 0 && caution != "" {
			p.notes = append(p.notes, fmt.Sprintf("%s: member %s %s", d, name, caution))
		}
		simulation.Settle(counts[name])
	}
}
