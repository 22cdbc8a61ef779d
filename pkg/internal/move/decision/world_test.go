package decision

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/go-logr/logr"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	"github.com/berth-scheduler/berth/pkg/apis/v1alpha1"
	"github.com/berth-scheduler/berth/pkg/internal/move"
	"github.com/berth-scheduler/berth/pkg/internal/spread"
	"github.com/berth-scheduler/berth/pkg/internal/spread/clusters"
	f "github.com/berth-scheduler/berth/pkg/internal/test/fixture"
)

// tester is a testing.T or a rapid.T.
type tester interface {
	Helper()
	Fatalf(format string, args ...any)
}

// world plays Karmada and the members for one Deployment, a second at a time.
type world struct {
	t   tester
	now time.Time
	// Workload holds what the hub would read of the object and its binding.
	Workload
	members []*cluster
	// state is kept as a binding keeps it, so that every decision is also a restart.
	state []byte
	last  Decision
	verbs []Verb
	// throttled denies every token.
	throttled bool
	// fewest and most are the extremes of the available pods and of all pods since the last mark.
	fewest, most int
	// budget guards the workload, if it is not nil.
	budget *Budget
}

// brokenTemplate makes pods that never become available.
const brokenTemplate = "broken"

// cluster is a member with a Deployment controller. With no pace it has maxSurge 1 and maxUnavailable 0.
type cluster struct {
	clusters.Member
	capacity int
	// cannotRun is a template that has no node here. broken has pods never start, and silent holds its status back.
	cannotRun      string
	broken, silent bool
	doubt          *clusters.Obstacle
	failure        string
	autoscaled     bool
	// mark is what its pods are marked with.
	mark move.Cause

	// template is the last that its Deployment has acted on.
	template string
	pods     []pod
	status   Copy
}

type pod struct {
	template         string
	bound, available bool
	created          time.Time
}

// The patches for a policy that the tests use.
const (
	byRegion = "spec: {spreadConstraints: {topologyKey: region}}"
	never    = "spec: {rebalance: {mode: Never}}"
	noSurge  = "spec: {rebalance: {maxSurge: 0}}"
	onlyAB   = "spec: {clusterSelector: {matchExpressions: [{key: kubernetes.io/metadata.name, operator: In, values: [a, b]}]}}"
)

const (
	settleTime    = time.Minute
	failoverAfter = 2 * time.Minute
	deadline      = 10 * time.Minute
)

// ruleOf takes shares as fixture.Policy does, separated by semicolons.
func ruleOf(shares string, patches ...string) *spread.Rule {
	policy := f.With(f.Policy("web", strings.FieldsFunc(shares, func(r rune) bool { return r == ';' })...),
		"spec: {clusterSelector: {}, spreadConstraints: {topologyKey: kubernetes.io/metadata.name}, rebalance: {settleTime: 1m, failoverAfter: 2m}}")
	var rules spread.HubRules
	rules.Put(logr.Discard(), "web", f.With(policy, patches...))
	return rules.RuleOf(policy)
}

// newWorld has the members a and b in the region east, and c in west.
func newWorld(t tester, replicas int, rule *spread.Rule) *world {
	w := &world{t: t, now: time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC), state: []byte("{}")}
	w.Workload = Workload{Name: "web", Replicas: replicas, Rule: rule, Template: "v1", Generation: 1, Deadline: deadline, Room: w.room}
	w.TakeToken = func() bool { return !w.throttled }
	w.ImagesInDoubt = func() string { return "" }
	w.Keeps = func(member string) (mark move.Cause) {
		for _, c := range w.members {
			if c.Name == member {
				mark = c.mark
			}
		}
		return mark
	}
	w.Budgets = func() []Budget {
		if w.budget == nil {
			return nil
		}
		w.budget.Replicas = w.Replicas
		return []Budget{*w.budget}
	}
	for _, name := range []string{"a", "b", "c"} {
		region := map[bool]string{true: "west", false: "east"}[name == "c"]
		w.members = append(w.members, &cluster{capacity: 1000, Member: clusters.Member{
			Name: name, Labels: labels.Set{v1.LabelMetadataName: name, "region": region}, Since: w.now.Add(-time.Hour),
		}})
	}
	return w
}

func (w *world) in(name string) *cluster {
	return w.members[slices.IndexFunc(w.members, func(c *cluster) bool { return c.Name == name })]
}

func (w *world) lose(name string) {
	c := w.in(name)
	c.Since, c.Closed = w.now, &clusters.Obstacle{Kind: clusters.Lost, Since: w.now}
}

func (w *world) restore(name string) {
	c := w.in(name)
	c.Since, c.Closed = w.now, nil
}

func (w *world) scale(n int) { w.Replicas, w.Generation = n, w.Generation+1 }

func (w *world) rollOut(template string) { w.Template, w.Generation = template, w.Generation+1 }

func (c *cluster) lost() bool { return c.Closed.Is(clusters.Lost) }

func (c *cluster) count(wanted func(pod) bool) int {
	return len(slices.DeleteFunc(slices.Clone(c.pods), func(p pod) bool { return !wanted(p) }))
}

func isAvailable(p pod) bool { return p.available }
func isBound(p pod) bool     { return p.bound }

func (w *world) room(name string, n int) *clusters.Obstacle {
	switch c := w.in(name); {
	case c.doubt != nil:
		return c.doubt
	case c.cannotRun == w.Template:
		return &clusters.Obstacle{Kind: clusters.Unfit, Detail: "it is arm64"}
	case n > max(c.capacity, c.count(func(p pod) bool { return p.bound && p.template == w.Template })):
		return &clusters.Obstacle{Kind: clusters.Full, Holds: c.capacity, Autoscaled: c.autoscaled, Detail: "Insufficient cpu"}
	}
	return nil
}

// sync is one round of a member's controllers, scheduler and kubelets.
func (w *world) sync(c *cluster) {
	n, listed := w.Counts[c.Name]
	if c.lost() || c.failure != "" {
		if !listed {
			c.status = Copy{}
		}
		return
	}
	pace, paced := w.last.State.Paces[c.Name]
	if !paced {
		pace = ptr.Deref(w.Pace, Pace{MaxSurge: 1})
	}
	switch {
	case !listed:
		c.template = ""
	case pace != Pace{}:
		c.template = w.Template
	case c.template == "" || c.count(func(p pod) bool { return p.template != c.template }) > 0:
		w.t.Fatalf("%s was paused with no pods made, or in mid-rollout: %s", c.Name, w)
	}
	isOld := func(p pod) bool { return p.template != c.template }
	for i := range c.pods {
		p := &c.pods[i]
		p.available = p.available || (p.bound && !c.broken && p.template != c.cannotRun && p.template != brokenTemplate)
	}
	worth := func(p pod) int {
		return map[bool]int{true: 4}[p.available] + map[bool]int{true: 2}[!isOld(p)] + map[bool]int{true: 1}[p.bound]
	}
	slices.SortStableFunc(c.pods, func(a, b pod) int { return worth(b) - worth(a) })
	c.pods = slices.DeleteFunc(c.pods, func(p pod) bool { return isOld(p) && !p.available })
	if c.count(isAvailable) > n {
		c.pods = c.pods[:n]
	}
	for c.count(isOld) > 0 && c.count(isAvailable) > n-pace.MaxUnavailable {
		i := slices.IndexFunc(c.pods, isOld)
		c.pods = slices.Delete(c.pods, i, i+1)
	}
	want := n + min(c.count(isOld), pace.MaxSurge)
	c.pods = c.pods[:min(len(c.pods), want)]
	for len(c.pods) < want {
		c.pods = append(c.pods, pod{template: c.template, created: w.now})
	}
	for i := range c.pods {
		c.pods[i].bound = c.pods[i].bound || c.count(isBound) < c.capacity+min(c.count(isOld), 1)
	}
	if !c.silent {
		c.status = Copy{
			Applied: listed, Generation: w.Generation, Observed: true, Replicas: len(c.pods), Updated: c.count(func(p pod) bool { return p.template == w.Template }),
			Available: c.count(isAvailable),
		}
	}
}

func (w *world) observe() *Workload {
	w.Members, w.Copies = nil, map[string]Copy{}
	for _, c := range w.members {
		copied := c.status
		copied.Counted = true
		if _, listed := w.Counts[c.Name]; listed {
			copied.Failure = c.failure
		}
		if pending := len(c.pods) - c.count(isBound); !c.lost() && c.doubt == nil {
			copied.Pods = clusters.Pods{Running: len(c.pods), Pending: pending, Unschedulable: pending}
			if i := slices.IndexFunc(c.pods, func(p pod) bool { return !p.bound }); i >= 0 {
				copied.Pods.UnschedulableSince = c.pods[i].created
			}
		}
		w.Members, w.Copies[c.Name] = append(w.Members, c.Member), copied
	}
	observed := w.Workload
	if w.Stays.Kind == move.OnTarget {
		_, observed.Stays = move.Switches{}.Mobility("Deployment", f.Deployment("web", 2, f.Multi), w.Rule)
	}
	return &observed
}

func (w *world) decide() Decision {
	var state State
	if err := json.Unmarshal(w.state, &state); err != nil {
		w.t.Fatalf("%v", err)
	}
	before := maps.Clone(w.Counts)
	d := Decide(w.observe(), state, w.now)
	if !maps.Equal(before, w.Counts) {
		w.t.Fatalf("the decision changed its input from %s to %s", before, w.Counts)
	}
	w.state, _ = json.Marshal(d.State)
	w.Counts, w.last = d.Counts, d
	_, w.LastTarget = clusters.Report{GroupStatus: d.Status}.Counts()
	for _, change := range d.Changes {
		w.verbs = append(w.verbs, change.Verb)
	}
	return d
}

func (w *world) totals() (available, all int) {
	for _, c := range w.members {
		if !c.lost() {
			available, all = available+c.count(isAvailable), all+len(c.pods)
		}
	}
	return available, all
}

func (w *world) tick() {
	w.decide()
	w.syncAll()
}

func (w *world) syncAll() {
	for _, c := range w.members {
		w.sync(c)
		available, all := w.totals()
		w.fewest, w.most = min(w.fewest, available), max(w.most, all)
	}
	w.now = w.now.Add(time.Second)
}

func (w *world) run(d time.Duration) *world {
	for range d / time.Second {
		w.tick()
	}
	return w
}

// settle lets what is due at once happen, and then forgets the extremes and the verbs.
func (w *world) settle() *world {
	w.run(settleTime - 10*time.Second)
	w.fewest, w.most = w.totals()
	w.verbs = nil
	return w
}

// expect checks the counts, the reason and a part of the message.
func (w *world) expect(counts, reason, message string) {
	w.t.Helper()
	if status := w.last.Status; w.Counts.String() != counts || status.Reason != reason || !strings.Contains(status.Message, message) {
		w.t.Fatalf("got %q, %s: %s\nwant %q, %s: %s", w.Counts, status.Reason, status.Message, counts, reason, message)
	}
}

func (w *world) expectOnTarget(counts string) {
	w.t.Helper()
	w.expect(counts, v1alpha1.ReasonOnTarget, "")
}

func (w *world) expectExtremes(fewest, most int) {
	w.t.Helper()
	if w.fewest != fewest || w.most != most {
		w.t.Fatalf("as few as %d pods were available and there were as many as %d, want %d and %d", w.fewest, w.most, fewest, most)
	}
}

func (w *world) expectVerb(verb Verb, times int) {
	w.t.Helper()
	if got := len(slices.DeleteFunc(slices.Clone(w.verbs), func(v Verb) bool { return v != verb })); got != times {
		w.t.Fatalf("verb %d came %d times, want %d, in %v", verb, got, times, w.verbs)
	}
}

func (w *world) String() string {
	text := fmt.Sprintf("%d replicas as %s; %s: %s; state %s", w.Replicas, w.Counts, w.last.Status.Reason, w.last.Status.Message, w.state)
	for _, c := range w.members {
		text += fmt.Sprintf("\n  %+v", *c)
	}
	return text
}
