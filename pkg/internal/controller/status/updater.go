// Package status gathers what the rebalancer or the hub reports of each group into the status of policies, and into metrics.
package status

import (
	"context"
	"maps"
	"reflect"
	"slices"
	"sync"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/tools/events"
	"k8s.io/klog/v2"
	"k8s.io/utils/clock"

	"github.com/berth-scheduler/berth/pkg/apis/v1alpha1"
	"github.com/berth-scheduler/berth/pkg/internal/controller/throttle"
	"github.com/berth-scheduler/berth/pkg/internal/kube/metrics"
	"github.com/berth-scheduler/berth/pkg/internal/spread"
)

const (
	maxCooldown   = 2 * time.Second
	retryInterval = 2 * time.Second
)

// Report is what was last decided of one group.
type Report struct {
	v1alpha1.GroupStatus
	// Policy is empty for a split by annotation. Shadowed names the policies that lost to it.
	Policy     string
	Generation int64
	Shadowed   []string
	// TopologyKey is the rule's.
	TopologyKey string
	Pods, Skew  int
	// LacksLabel is the label that the policy pools by, if the group's pods do not have it.
	LacksLabel string
	// Scheduler is set for pods that belong to one which does not split them. They are no group, and have no counts.
	Scheduler string
}

// Writer is the part of a policy client that an Updater uses.
type Writer interface {
	UpdateStatus(context.Context, *v1alpha1.SchedulePolicy, metav1.UpdateOptions) (*v1alpha1.SchedulePolicy, error)
}

// Policies are those whose status an Updater keeps.
type Policies interface {
	Policies() []*v1alpha1.SchedulePolicy
	// Policy returns nil if none has that PolicyKey.
	Policy(key string) *v1alpha1.SchedulePolicy
	// RuleOf returns nil while this generation of the policy does not apply.
	RuleOf(*v1alpha1.SchedulePolicy) *spread.Rule
}

// Source is what an Updater asks of whoever reports to it.
type Source interface {
	// Behind returns the policies with a group that has not been reported since the rules changed.
	Behind() sets.Set[string]
	// Missing returns the values that a rule lists and no node or cluster has.
	Missing(*spread.Rule) []string
	// LabelFault returns how a rule misses the nodes' labels.
	LabelFault(*spread.Rule) spread.LabelFault
}

// Updater holds the latest report of each group. It is safe for concurrent use.
type Updater struct {
	policies Policies
	writer   Writer
	events   events.EventRecorder
	clock    clock.WithDelayedExecution
	loop     *throttle.Loop
	ages     *ages

	mu      sync.Mutex
	reports map[spread.GroupKey]*Report
	// byPolicy files each report under its own policy and those that it shadows.
	byPolicy map[string]map[spread.GroupKey]*Report
	dirty    sets.Set[string]
	// skews holds the skew of each policy, under its label in metrics, which several may share.
	skews map[string]map[string]int

	// written holds the policies as the last write returned them, which the cache may not show yet. Only Run uses it.
	written map[string]*v1alpha1.SchedulePolicy
}

// NewUpdater returns an empty updater.
func NewUpdater(policies Policies, writer Writer, recorder events.EventRecorder, clock clock.WithDelayedExecution) *Updater {
	return &Updater{
		policies: policies, writer: writer, events: recorder, clock: clock, loop: throttle.New(clock, maxCooldown), ages: newAges(clock),
		reports: map[spread.GroupKey]*Report{}, byPolicy: map[string]map[spread.GroupKey]*Report{},
		skews: map[string]map[string]int{}, dirty: sets.New(""), written: map[string]*v1alpha1.SchedulePolicy{},
	}
}

// Put replaces a group's report. Nil removes it.
func (u *Updater) Put(key spread.GroupKey, report *Report) {
	u.ages.put(key, report)
	u.mu.Lock()
	defer u.mu.Unlock()
	last := u.reports[key]
	if len(u.dirty) > 0 {
		u.loop.Poke() // It may have been waiting for this group.
	}
	if reflect.DeepEqual(last, report) {
		return
	}
	for _, name := range last.policies() {
		delete(u.byPolicy[name], key)
		u.dirty.Insert(name)
	}
	delete(u.reports, key)
	for _, name := range report.policies() {
		if u.byPolicy[name] == nil {
			u.byPolicy[name] = map[spread.GroupKey]*Report{}
		}
		u.reports[key], u.byPolicy[name][key] = report, report
		u.dirty.Insert(name)
	}
	u.loop.Poke()
}

func (r *Report) policies() []string {
	if r == nil {
		return nil
	}
	return append([]string{r.Policy}, r.Shadowed...)
}

// Refresh has every policy's status checked, as after a change to the policies or the nodes.
func (u *Updater) Refresh() {
	u.mu.Lock()
	defer u.mu.Unlock()
	for _, policy := range u.policies.Policies() {
		u.dirty.Insert(spread.PolicyKey(policy))
	}
	u.dirty.Insert(slices.Collect(maps.Keys(u.byPolicy))...)
	u.loop.Poke()
}

// Touch has one policy's status checked.
func (u *Updater) Touch(policy string) {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.dirty.Insert(policy)
	u.loop.Poke()
}

// Poke has the updater ask its source again, if a status is waiting for a group.
func (u *Updater) Poke() {
	u.loop.Poke()
}

// Run publishes what changes, until the context ends.
func (u *Updater) Run(ctx context.Context, source Source) {
	u.ages.export()
	u.Refresh()
	u.loop.Run(ctx, func() { u.publish(ctx, source) })
}

func (u *Updater) publish(ctx context.Context, source Source) {
	began := u.clock.Now()
	u.mu.Lock()
	names := u.dirty.UnsortedList()
	u.mu.Unlock()
	// A policy whose rule applies before Behind is asked has no group that is unknown to it.
	policies, rules := map[string]*v1alpha1.SchedulePolicy{}, map[string]*spread.Rule{}
	for _, name := range names {
		if policy := u.policies.Policy(name); policy != nil {
			policies[name], rules[name] = policy, u.policies.RuleOf(policy)
		}
	}
	behind := source.Behind()
	var changed []change
	for _, name := range names {
		if behind.Has(name) || (policies[name] != nil && rules[name] == nil) {
			continue
		}
		reports := u.take(name, policies[name] != nil)
		if policy := u.latest(name, policies[name]); policy != nil && policy.Generation == rules[name].Generation {
			c := change{policy: policy, invalid: rules[name].Invalid}
			if c.invalid == nil {
				c.reports, c.fault = reports, source.LabelFault(rules[name])
				c.missing = MissingMessage(rules[name], source.Missing(rules[name]), c.fault)
			}
			changed = append(changed, c)
		}
	}
	for _, c := range changed {
		if !u.write(ctx, c) {
			u.clock.AfterFunc(retryInterval, func() { go u.Refresh() })
		}
	}
	u.loop.Spend(u.clock.Since(began))
}

// take returns a policy's reports, and brings its metrics up to date.
func (u *Updater) take(name string, exists bool) []*Report {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.dirty.Delete(name)
	reports, skew := slices.Collect(maps.Values(u.byPolicy[name])), 0
	for _, report := range reports {
		if report.Policy == name {
			skew += report.Skew
		}
	}
	if exists || name == "" {
		u.setSkew(name, skew)
		if u.byPolicy[name] == nil {
			u.byPolicy[name] = map[spread.GroupKey]*Report{} // So that Refresh notices when it is deleted.
		}
	} else if len(reports) == 0 {
		delete(u.byPolicy, name)
		u.forgetSkew(name)
	}
	return reports
}

func (u *Updater) setSkew(name string, skew int) {
	label := spread.MetricLabel(name)
	if u.skews[label] == nil {
		u.skews[label] = map[string]int{}
		metrics.StartPolicy(label)
	}
	metrics.Skew.WithLabelValues(label).Add(float64(skew - u.skews[label][name]))
	u.skews[label][name] = skew
}

func (u *Updater) forgetSkew(name string) {
	label := spread.MetricLabel(name)
	u.setSkew(name, 0)
	if delete(u.skews[label], name); len(u.skews[label]) == 0 {
		delete(u.skews, label)
		metrics.ForgetPolicy(label)
	}
}

// latest returns the cached policy, which may be nil, or what was written since.
func (u *Updater) latest(name string, cached *v1alpha1.SchedulePolicy) *v1alpha1.SchedulePolicy {
	if last := u.written[name]; last != nil && cached != nil {
		if order, err := resourceversion.CompareResourceVersion(last.ResourceVersion, cached.ResourceVersion); err == nil && order > 0 {
			return last
		}
	}
	delete(u.written, name)
	return cached
}

// change is all that a policy's status follows from.
type change struct {
	policy  *v1alpha1.SchedulePolicy
	reports []*Report
	missing string
	fault   spread.LabelFault
	invalid *spread.BadPolicy
}

// write reports whether the policy has its status now.
func (u *Updater) write(ctx context.Context, c change) bool {
	key := spread.PolicyKey(c.policy)
	// A group that was counted under another generation of the policy must not pass for this one's.
	if slices.ContainsFunc(c.reports, func(r *Report) bool { return r.Policy == key && r.Generation != c.policy.Generation }) {
		return true // Its next report brings another try.
	}
	changed := *c.policy
	warning, warnsIn, reason := c.missing, v1alpha1.ConditionDomainsMissing, v1alpha1.ConditionDomainsMissing
	if c.invalid == nil {
		changed.Status = statusOf(c.policy, c.reports, c.missing, c.fault)
	} else {
		warning = c.invalid.Error() + "; nothing that it selects is split or moved until it is mended"
		changed.Status, warnsIn, reason = invalidStatus(c.policy, warning), v1alpha1.ConditionBalanced, v1alpha1.ReasonInvalidPolicy
	}
	if equality.Semantic.DeepEqual(c.policy.Status, changed.Status) {
		return true
	}
	saved, err := u.writer.UpdateStatus(ctx, &changed, metav1.UpdateOptions{})
	if err != nil {
		if !apierrors.IsConflict(err) && !apierrors.IsNotFound(err) {
			klog.FromContext(ctx).Error(err, "Cannot write the status", "policy", key)
		}
		return false
	}
	u.written[key] = saved
	before := meta.FindStatusCondition(c.policy.Status.Conditions, warnsIn)
	if warning != "" && (before == nil || before.Message != warning) {
		ref := &v1.ObjectReference{
			APIVersion: v1alpha1.SchemeGroupVersion.String(), Kind: spread.PolicyKind(key), Namespace: saved.Namespace, Name: saved.Name,
			UID: saved.UID, ResourceVersion: saved.ResourceVersion,
		}
		u.events.Eventf(ref, nil, v1.EventTypeWarning, reason, "Splitting", "%.1000s", warning)
	}
	return true
}
