package explain

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/berth-scheduler/berth/pkg/internal/command/fleet"
	"github.com/berth-scheduler/berth/pkg/internal/command/render"
	"github.com/berth-scheduler/berth/pkg/internal/configfile"
	"github.com/berth-scheduler/berth/pkg/internal/image"
	"github.com/berth-scheduler/berth/pkg/internal/image/registry"
	"github.com/berth-scheduler/berth/pkg/internal/kube/phrase"
	"github.com/berth-scheduler/berth/pkg/internal/kube/workload"
	"github.com/berth-scheduler/berth/pkg/internal/spread/clusters"
)

// HubInput is a question about a workload of a Karmada control plane.
type HubInput struct {
	Hub      fleet.Hub
	Target   Target
	Config   *configfile.Config
	Registry registry.Options
	Progress func(done, total int)
}

// HubResult is the answer on a hub. Its JSON form is a public interface.
type HubResult struct {
	Namespace string `json:"namespace"`
	Workload  string `json:"workload"`
	// Summary says which rule selects the workload, or why the hub leaves it alone.
	Summary  []string       `json:"summary"`
	Images   []image.Report `json:"images"`
	Split    *render.Split  `json:"split,omitempty"`
	Clusters []Member       `json:"clusters"`
	Notes    []string       `json:"notes,omitempty"`
}

// OnHub explains how a workload is split over clusters, and why a member gets no more of it.
func OnHub(ctx context.Context, in HubInput) (*HubResult, error) {
	view := fleet.NewView(in.Hub)
	s, err := findOnHub(view.Subjects(), in.Target)
	if err != nil {
		return nil, err
	}
	r := &HubResult{Namespace: s.Key.Namespace, Workload: s.String(), Summary: ruleSummary(s), Images: []image.Report{}, Clusters: []Member{}}
	if s.LeftAlone() != "" || clusters.Finished(s.Object) {
		for _, entry := range s.Counts().Entries() {
			r.Clusters = append(r.Clusters, Member{Name: entry.Name, Actual: int(entry.Replicas)})
		}
		return r, nil
	}
	j := &judge{subject: s, config: in.Config, caches: view.Caches(ctx, in.Config)}
	j.caches.Prefetch(s)
	images, err := view.LookUp(ctx, in.Config, in.Registry, []*fleet.Subject{s}, in.Progress)
	if err != nil {
		return nil, err
	}
	j.images, r.Images = images[0], images[0].Report()

	reports := view.Reports()
	if i := slices.IndexFunc(reports, func(report fleet.Report) bool { return report.Key == s.Key }); i >= 0 {
		j.report = reports[i]
		r.Split = &view.Splits(slices.DeleteFunc(reports, func(other fleet.Report) bool { return other.Group() != j.report.Group() }))[0]
	}
	for _, m := range view.Members(s) {
		member, err := j.judge(ctx, m)
		if err != nil {
			return nil, fmt.Errorf("member %s: %w", m.Name, err)
		}
		r.Clusters = append(r.Clusters, member)
	}
	if len(r.Clusters) == 0 {
		r.Summary = append(r.Summary, "The fleet has no member.")
	}
	return r, nil
}

func findOnHub(subjects []*fleet.Subject, target Target) (*fleet.Subject, error) {
	var found []*fleet.Subject
	var namespaces []string
	// owner is the workload that a pod of the name most likely comes from.
	var owner clusters.Key
	for _, s := range subjects {
		switch {
		case target.Namespace != "" && s.Key.Namespace != target.Namespace:
		case s.Kind == target.Kind && s.Key.Name == target.Name:
			found, namespaces = append(found, s), append(namespaces, s.Key.Namespace)
		case strings.HasPrefix(target.Name+"-", s.Key.Name+"-") && len(s.Key.Name) > len(owner.Name) && s.Kind != workload.Pod:
			owner = s.Key
		}
	}
	if len(found) == 0 && target.Kind == workload.Pod {
		return nil, fmt.Errorf("%w: this is a Karmada control plane, and a workload's pods are in its members.\n"+
			"Ask about the workload, as in \"berth explain %s/%s\", or about the pod with its member's kubeconfig",
			target.unlessOne(nil), strings.ToLower(cmp.Or(owner.Kind, workload.Deployment)), cmp.Or(owner.Name, "NAME"))
	}
	if err := target.unlessOne(namespaces); err != nil {
		return nil, err
	}
	return found[0], nil
}

func ruleSummary(s *fleet.Subject) []string {
	counts := s.Counts()
	if why := s.LeftAlone(); why != "" {
		lines := []string{fmt.Sprintf("The hub does not split %s: %s.", s, why)}
		switch {
		case s.Claimed() && s.Rule != nil:
			lines = append(lines, fmt.Sprintf("Otherwise %s would select it.", s.Rule))
		case s.Claimed():
		case len(counts) == 0:
			lines = append(lines, "No member has it.")
		case s.Invalid != nil:
			lines = append(lines, "Its copies stay, and no replica is added or moved until that is mended.")
		default:
			lines = append(lines, "Its copies stay in the members, and edits no longer reach them.")
		}
		return lines
	}
	lines := []string{fmt.Sprintf("%s is selected by %s.", s, s.Rule)}
	if len(s.Shadowed) > 0 {
		lines = append(lines, fmt.Sprintf("It wins over %s, by priority and then by name.", phrase.Some(s.Shadowed, maxNames)))
	}
	switch {
	case clusters.Finished(s.Object):
		return append(lines, "It has finished, and counts in no split.")
	case !clusters.Divided(s.Workload):
		return append(lines, fmt.Sprintf("A %s is not divided: each selected member gets all of it.", s.Kind))
	case clusters.Indivisible(s.Workload):
		lines = append(lines, "An Indexed Job goes whole to one member.")
	}
	lines = append(lines, fmt.Sprintf("It has %s, and members have been given %d.", phrase.Count(s.Replicas, "replica"), counts.Total()))
	if pool := s.Pool(); pool != "" {
		lines = append(lines, "It is split together with the rest of "+pool+".")
	}
	return lines
}
