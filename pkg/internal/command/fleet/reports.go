package fleet

import (
	"cmp"
	"fmt"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/berth-scheduler/berth/pkg/apis"
	"github.com/berth-scheduler/berth/pkg/apis/v1alpha1"
	"github.com/berth-scheduler/berth/pkg/internal/command/render"
	"github.com/berth-scheduler/berth/pkg/internal/kube/karmada"
	"github.com/berth-scheduler/berth/pkg/internal/kube/workload"
	"github.com/berth-scheduler/berth/pkg/internal/spread/clusters"
)

// ReasonUnknown is the reason of a split of which the hub has given no report that is up to date.
const ReasonUnknown = "Unknown"

const isItRunning = "; if this lasts, see whether berth hub is running"

// Report is one object's part in a split.
type Report struct {
	clusters.Report
	Key clusters.Key
}

// Group tells splits apart. It is the same for the workloads of a pool.
type Group struct{ Namespace, Name, Policy string }

// Group returns the split that the report is part of.
func (r Report) Group() Group {
	return Group{r.Namespace, r.Name, r.Policy}
}

// doubt keeps the counts, and takes back what the report says of them.
func (r *Report) doubt(why string) {
	r.Reason, r.Message = ReasonUnknown, why
}

// Reports returns what is known of each object that is split, in order of namespace and name.
// A report that is missing or out of date is never OnTarget.
func (v *View) Reports() []Report {
	var reports []Report
	subjects := map[clusters.Key]*Subject{}
	members := clusters.Members(v.Clusters, schema.GroupVersionKind{}, nil)
	for _, s := range v.Subjects() {
		subjects[s.Key] = s
		if s.Rule == nil || clusters.Finished(s.Object) {
			continue
		}
		if report, listed := s.report(); listed {
			reports = append(reports, report)
		}
	}
	for key, binding := range v.bindings {
		stored, reported := clusters.ReportOn(binding)
		s := subjects[key]
		if !reported || karmada.ClaimOn(binding) != key.OwnClaim() || (s != nil && (s.Rule != nil || s.Invalid != nil)) {
			continue
		}
		// The object is of another kind, or could not be read, or has lost its rule.
		report := Report{stored, key}
		switch policy := v.rules.Policy(stored.Policy); {
		case stored.Policy != "" && policy == nil:
			report.doubt(fmt.Sprintf("the hub's last report is for SchedulePolicy %q, which is gone or cannot be read", stored.Policy))
		case s != nil:
			report.doubt("no rule selects it any more, and the hub has not let go of it yet" + isItRunning)
		case policy != nil && policy.Generation != stored.Generation:
			report.doubt(fmt.Sprintf("the hub has not yet applied SchedulePolicy %q as it is now", policy.Name) + isItRunning)
		case !seen(binding):
			report.doubt(unseenChange)
		}
		reports = append(reports, report)
	}
	for i := range reports {
		reports[i].noticeLoss(members)
	}
	slices.SortFunc(reports, func(a, b Report) int {
		return cmp.Or(cmp.Compare(a.Key.Namespace, b.Key.Namespace), cmp.Compare(a.Key.String(), b.Key.String()))
	})
	return reports
}

const unseenChange = "the hub has not yet seen its latest change" + isItRunning

func seen(binding *karmada.ResourceBinding) bool {
	return binding.Status.SchedulerObservedGeneration == binding.Generation
}

// NewReport returns a report with no counts and no reason. The subject must have a rule.
func (s *Subject) NewReport() Report {
	r := Report{Key: s.Key, Report: clusters.Report{Policy: s.Rule.Policy, Generation: s.Rule.Generation, TopologyKey: s.Rule.TopologyKey}}
	r.Namespace, r.Name = s.Key.Namespace, cmp.Or(s.Pool(), s.String())
	return r
}

// report returns false for a workload that has no replicas to divide, and no trouble.
func (s *Subject) report() (Report, bool) {
	r, binding := s.NewReport(), s.Binding
	if s.Claimed() {
		r.Reason, r.Message = v1alpha1.ReasonNotPropagated, s.LeftAlone()
		return r, true
	}
	if binding == nil || binding.Spec.Resource.UID != s.GetUID() || binding.Spec.SchedulerName != apis.SchedulerName {
		r.doubt("the hub has no ResourceBinding for it yet" + isItRunning)
		return r, true
	}
	stored, reported := clusters.ReportOn(binding)
	if reported {
		r.Report = stored
	}
	switch replicas := workload.ReplicasField(s.Object); {
	case clusters.BindingFault(binding) != nil:
		r.Reason, r.Message = v1alpha1.ReasonNotPropagated, fmt.Sprintf("its ResourceBinding is invalid: %v", clusters.BindingFault(binding))
	case binding.Spec.Suspension.Scheduling:
		r.Reason, r.Message = v1alpha1.ReasonRebalanceOff, "the scheduling of its ResourceBinding is suspended"
	case !reported && !clusters.Divided(s.Workload) && seen(binding):
		return r, false
	case !reported:
		r.doubt("the hub has not reported on it yet" + isItRunning)
	case stored.Policy != s.Rule.Policy || stored.Generation != s.Rule.Generation:
		r.doubt(fmt.Sprintf("the hub has not yet applied %s as it is now", s.Rule) + isItRunning)
	case replicas != nil && *replicas != binding.Spec.Replicas:
		r.doubt(fmt.Sprintf("Karmada has not yet passed on its scaling from %d to %d", binding.Spec.Replicas, *replicas))
	case !seen(binding):
		r.doubt(unseenChange)
	}
	return r, true
}

// noticeLoss doubts a report that is on target with replicas in a member that is not Ready. A loss changes no binding.
func (r *Report) noticeLoss(members []clusters.Member) {
	if r.Reason != v1alpha1.ReasonOnTarget {
		return
	}
	actual, _ := r.Counts()
	for _, m := range members {
		if actual[m.Name] > 0 && m.Closed.Is(clusters.Lost) {
			r.doubt(fmt.Sprintf("member %s %s, and the hub has not reported on that yet", m.Name, m.Closed) + isItRunning)
			return
		}
	}
}

// Splits sums the reports of each group, in order of namespace and name.
func (v *View) Splits(reports []Report) []render.Split {
	groups := map[Group][]clusters.Report{}
	for _, r := range reports {
		if r.Name != r.Key.String() && r.Message != "" {
			r.Message = r.Key.String() + ": " + r.Message
		}
		groups[r.Group()] = append(groups[r.Group()], r.Report)
	}
	members := clusters.Members(v.Clusters, schema.GroupVersionKind{}, nil)
	splits := []render.Split{}
	for _, group := range groups {
		sum := clusters.Sum(group)
		split := render.Split{
			GroupStatus: sum.GroupStatus, Workload: sum.Name, Policy: sum.Policy, TopologyKey: sum.TopologyKey,
			Balanced: sum.Reason == v1alpha1.ReasonOnTarget, Missing: sum.Missing, OnHub: true,
		}
		if sum.TopologyKey != v1.LabelMetadataName {
			split.DomainOf = map[string]string{}
			lists := func(value string) bool {
				return slices.ContainsFunc(sum.Domains, func(d v1alpha1.DomainStatus) bool { return d.Value == value })
			}
			for _, m := range members {
				value := m.Labels[sum.TopologyKey]
				if !lists(value) && lists(apis.OtherValues) {
					value = apis.OtherValues
				}
				split.DomainOf[m.Name] = value
			}
		}
		splits = append(splits, split)
	}
	slices.SortFunc(splits, func(a, b render.Split) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name), cmp.Compare(a.Policy, b.Policy))
	})
	return splits
}
