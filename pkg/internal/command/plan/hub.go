package plan

import (
	"context"
	"fmt"
	"slices"

	v1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"

	"github.com/berth-scheduler/berth/pkg/internal/command/fleet"
	"github.com/berth-scheduler/berth/pkg/internal/command/manifest"
	"github.com/berth-scheduler/berth/pkg/internal/command/render"
	"github.com/berth-scheduler/berth/pkg/internal/image"
	"github.com/berth-scheduler/berth/pkg/internal/kube/phrase"
	"github.com/berth-scheduler/berth/pkg/internal/move"
	"github.com/berth-scheduler/berth/pkg/internal/spread/clusters"
)

// hubPlan is a plan on a Karmada control plane, as far as it has come.
type hubPlan struct {
	view     *fleet.View
	subjects []*fleet.Subject
	caches   *fleet.Caches
	switches move.Switches
	// pools holds the reports of the workloads that are split together: those that the manifests leave alone, and those planned so far.
	pools map[fleet.Group][]fleet.Report
	// touched holds the groups that the plan has a workload of, and reports all of theirs.
	touched map[fleet.Group]bool
	reports []fleet.Report
	changes map[fleet.Group]*render.Change
	pods    []Pod
	notes   []string
}

// OnHub divides the manifests' workloads among a hub's members, in order, and previews what their policies would move. It does not use the input's Cluster.
func OnHub(ctx context.Context, hub fleet.Hub, in Input) (*Result, error) {
	running := fleet.NewView(hub).Reports()
	in = withoutTemplated(in)
	w, err := newWorld(hub.Objects, in.Manifests)
	if err != nil {
		return nil, err
	}
	hub.Objects = w.cluster
	p := &hubPlan{
		view: fleet.NewView(hub), pools: map[fleet.Group][]fleet.Report{}, touched: map[fleet.Group]bool{}, changes: map[fleet.Group]*render.Change{},
		switches: move.Switches{Disabled: !in.Config.Rebalance().Enabled}, pods: []Pod{}, notes: append(idlePolicies(in.Manifests, true), passedOverKinds(in.PassedOver)...),
	}
	p.caches, p.subjects = p.view.Caches(ctx, in.Config), p.view.Subjects()
	p.noteMembersObjects(in.Manifests)

	var all, split []*fleet.Subject
	planned := map[clusters.Key]bool{}
	for _, workload := range w.planned {
		s := p.view.Subject(workload)
		all, planned[s.Key] = append(all, s), true
		p.notes = append(p.notes, idleAnnotations(workload, true)...)
		if s.LeftAlone() == "" {
			split = append(split, s)
			p.caches.Prefetch(s)
		}
	}
	var edited []*fleet.Subject
	former := map[clusters.Key]string{}
	for _, report := range running {
		former[report.Key] = report.Policy
	}
	for _, s := range p.subjects {
		switch {
		case planned[s.Key] || s.Counts().Total() == 0 || clusters.Finished(s.Object):
		case s.LeftAlone() == "" && (w.policies.Has(s.Rule.Policy) || w.policies.Has(former[s.Key])):
			edited, split, planned[s.Key] = append(edited, s), append(split, s), true
			p.caches.Prefetch(s)
		case w.policies.Has(former[s.Key]):
			p.notes = append(p.notes, fmt.Sprintf("%s in %s would keep its replicas (%s), and edits would not reach them: %s", s, s.Key.Namespace, s.Counts(), s.LeftAlone()))
		}
	}
	for _, report := range running {
		if !planned[report.Key] {
			p.pools[report.Group()] = append(p.pools[report.Group()], report)
		}
	}
	in.Registry.Secrets = w.secretsOver(in.Registry.Secrets)
	found, err := p.view.LookUp(ctx, in.Config, in.Registry, split, in.Progress)
	if err != nil {
		return nil, err
	}
	images := map[clusters.Key]image.Images{}
	for i, s := range split {
		images[s.Key] = found[i]
		for _, img := range found[i].Failed() {
			p.notes = append(p.notes, img.WhyUnknown())
		}
	}
	for _, s := range all {
		if err := p.plan(ctx, s, images[s.Key]); err != nil {
			return nil, fmt.Errorf("planning %s: %w", s, err)
		}
	}
	for _, s := range edited {
		p.preview(ctx, s, images[s.Key])
	}
	splits := p.view.Splits(p.reports)
	for i, s := range splits {
		splits[i].Change = p.changes[fleet.Group{Namespace: s.Namespace, Name: s.Name, Policy: s.Policy}]
	}
	return &Result{Pods: p.pods, Splits: splits, Notes: slices.Compact(slices.Sorted(slices.Values(p.notes)))}, nil
}

func (p *hubPlan) noteMembersObjects(manifests []manifest.Object) {
	var names []string
	for _, m := range manifests {
		switch m.Object.(type) {
		case *v1.Node, *nodev1.RuntimeClass, *schedulingv1.PriorityClass:
			names = append(names, m.GetName())
		}
	}
	if len(names) > 0 {
		p.notes = append(p.notes, "each member has its own nodes and classes, so those in the input are left out: "+phrase.Some(names, 5))
	}
}

func (p *hubPlan) plan(ctx context.Context, s *fleet.Subject, images image.Images) error {
	why := s.LeftAlone()
	switch {
	case why == "" && clusters.Divided(s.Workload):
		p.divide(ctx, s, images)
	case why == "":
		return p.distribute(ctx, s, images)
	case !clusters.Divided(s.Workload):
		p.add(s, s.Key.Name, "", "", why)
	case s.Replicas == 0:
		p.notes = append(p.notes, fmt.Sprintf("%s: %s", s, why))
	default:
		for _, name := range podNames(ctx, s) {
			p.add(s, name, "", "", why)
		}
	}
	return nil
}

func (p *hubPlan) add(s *fleet.Subject, name, member, node string, reasons ...string) {
	p.pods = append(p.pods, Pod{Namespace: s.Key.Namespace, Name: name, Workload: s.String(), Cluster: &member, Node: node, Reasons: append([]string{}, reasons...)})
}

func passedOver(member string, obstacle *clusters.Obstacle) string {
	return "member " + member + " " + obstacle.String()
}

// distribute gives a workload with no replicas to every member that is selected and open to it. One entry stands
// for the pods of a member of which nothing is known.
func (p *hubPlan) distribute(ctx context.Context, s *fleet.Subject, images image.Images) error {
	counts, given := s.Counts(), false
	var barred []string
	for _, m := range p.view.Members(s) {
		if !m.SelectedBy(s.Rule) {
			continue
		}
		obstacle := m.Closed
		if _, has := counts[m.Name]; has {
			obstacle = fleet.Closed(m, counts, 0)
		}
		if obstacle.Bars() {
			barred = append(barred, passedOver(m.Name, obstacle))
			p.notes = append(p.notes, fmt.Sprintf("%s: %s", s, passedOver(m.Name, obstacle)))
			continue
		}
		given = true
		var cached *fleet.Cache
		if obstacle == nil {
			cached, obstacle = p.caches.Of(m.Name)
		}
		if obstacle != nil {
			p.add(s, s.Key.Name, m.Name, "", passedOver(m.Name, obstacle))
			continue
		}
		landings, err := cached.Install(ctx, s.Key, s.Workload, images)
		if err != nil {
			return err
		}
		for _, landing := range landings {
			for i, reason := range landing.Reasons {
				landing.Reasons[i] = "in member " + m.Name + ": " + reason
			}
			p.add(s, landing.Pod, m.Name, landing.Node, landing.Reasons...)
		}
	}
	if !given {
		p.add(s, s.Key.Name, "", "", append(barred, move.Cause{Kind: move.NoneOpen}.Message())...)
	}
	return nil
}
