package dashboard

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/berth-scheduler/berth/pkg/apis/v1alpha1"
	"github.com/berth-scheduler/berth/pkg/internal/command/explain"
	"github.com/berth-scheduler/berth/pkg/internal/command/fleet"
	"github.com/berth-scheduler/berth/pkg/internal/command/live"
	"github.com/berth-scheduler/berth/pkg/internal/command/savings"
	"github.com/berth-scheduler/berth/pkg/internal/command/status"
	"github.com/berth-scheduler/berth/pkg/internal/image/registry"
)

// member is one cluster of a fleet.
type member struct {
	fleet.MemberTotal
	// Report is nil if LeftOut says why.
	Report  *report
	LeftOut string
}

// State says whether the page has it.
func (m member) State() badge {
	switch {
	case m.Ready != nil && !*m.Ready:
		return bad("Not ready")
	case m.Report == nil:
		return caution("Unread")
	}
	return good("Ready")
}

// Replicas draws what it has been given against its target.
func (m member) Replicas(all []member) domainBar {
	var longest int
	for _, other := range all {
		longest = max(longest, other.Actual, other.Target)
	}
	return domainBarOf(v1alpha1.DomainStatus{Actual: int32(m.Actual), Target: int32(m.Target)}, int32(longest))
}

// OnHub reports whether the page is of a fleet.
func (r *report) OnHub() bool { return r.hub != nil }

// LeftOut returns the members that are in no sum of pods, CPU or money.
func (r *report) LeftOut() []member {
	return slices.DeleteFunc(slices.Clone(r.Members), func(m member) bool { return m.Report != nil })
}

// answerForFleet takes the splits and the moves from the hub, and the rest from a report on each member.
// The look-ups of images last as long as the first context.
func (r *report) answerForFleet(lasting, ctx context.Context, copied live.Copy) error {
	r.hub = fleet.NewView(*copied.Hub)
	r.Status, r.Moves = status.OnHub(r.hub.Hub, r.Berth), status.MovesSince(r.cluster.History, time.Time{})
	saved := map[string]*savings.Result{}
	for _, total := range r.Status.Totals.Members {
		m := member{MemberTotal: total, LeftOut: "is not in the fleet"}
		if i := slices.IndexFunc(copied.Members, func(c fleet.Copy) bool { return c.Name == m.Name }); i >= 0 {
			if m.LeftOut = copied.Members[i].LeftOut; m.LeftOut == "" {
				m.Report = r.newMemberReport(lasting, copied.Members[i])
				if err := m.Report.answer(ctx, copied.Members[i].RulesHidden); err != nil {
					return fmt.Errorf("member %s: %w", m.Name, err)
				}
				saved[m.Name], r.Status.Totals.Pods = m.Report.Savings, m.Report.Status.Totals.Pods.Plus(r.Status.Totals.Pods)
			}
		}
		r.Members = append(r.Members, m)
	}
	r.Savings = savings.Sum(copied.Members, saved)
	return nil
}

func (r *report) newMemberReport(lasting context.Context, m fleet.Copy) *report {
	if r.lookUps == nil {
		r.lookUps = map[string]*registry.Background{}
	}
	if r.lookUps[m.Name] == nil {
		r.lookUps[m.Name] = registry.NewBackground(lasting)
	}
	own := *r.Dashboard
	own.Config, own.BerthNamespace, own.Registry.Secrets, own.Registry.Background = m.Config, m.BerthNamespace, m.Secrets, r.lookUps[m.Name]
	return &report{Dashboard: &own, cluster: m.Cluster, Berth: live.Installation{Now: r.Berth.Now}}
}

// subject returns the hub's workload of a name, or nil.
func (r *report) subject(name workloadName) *fleet.Subject {
	for _, s := range r.hub.Subjects() {
		if name == (workloadName{s.Key.Namespace, s.String()}) {
			return s
		}
	}
	return nil
}

// describeInFleet adds a workload's pods in all members, and what explain says of it on the hub.
func (r *report) describeInFleet(ctx context.Context, w *workloadPage) {
	var in []string
	for _, m := range r.Members {
		if m.Report == nil {
			continue
		}
		pods, has := m.Report.podsByWorkload()[w.workloadName]
		if has {
			in = append(in, m.Name)
		}
		for _, pod := range pods {
			row := m.Report.rowOf(pod)
			row.Member = m.Name
			w.Pods = append(w.Pods, row)
		}
	}
	s := r.subject(w.workloadName)
	switch w.Exists = s != nil || len(in)+len(w.Splits) > 0; {
	case s != nil:
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		target := explain.Target{Namespace: s.Key.Namespace, Kind: s.Kind, Name: s.Key.Name}
		w.InFleet, w.Unexplained = explain.OnHub(ctx, explain.HubInput{Hub: r.hub.Hub, Target: target, Config: r.Config, Registry: r.Registry, Progress: func(int, int) {}})
	case len(in) > 0:
		w.Unexplained = fmt.Errorf("it is not among the hub's workloads: run berth explain against its member (%s)", strings.Join(in, ", "))
	default:
		w.Unexplained = errors.New("it is a pool, or of a kind that berth explain does not read")
	}
}
