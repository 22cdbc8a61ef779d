package decision

import (
	"cmp"
	"fmt"
	"hash/fnv"
	"maps"
	"time"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/berth-scheduler/berth/pkg/apis/v1alpha1"
	"github.com/berth-scheduler/berth/pkg/internal/move"
	"github.com/berth-scheduler/berth/pkg/internal/spread"
	"github.com/berth-scheduler/berth/pkg/internal/spread/clusters"
)

// Decision is what to write, and when to look again.
type Decision struct {
	move.Timer
	Counts clusters.Counts
	State  State
	// Changes says how the counts came about.
	Changes []Change
	Cause   move.Cause
	// Status has no name.
	Status v1alpha1.GroupStatus
	// WantsRoom is true if more room in a member, or a member that can be read, may change the decision.
	WantsRoom bool
	// WantsToken is true if only the rate of moves keeps a step from beginning, whatever the cause says.
	WantsToken bool
}

// Change is one reason for which the counts changed.
type Change struct {
	Verb     Verb
	From, To clusters.Counts
	// Why is empty where the verb says it all.
	Why string
	// Cause and Method are for a change that takes replicas from one member to another.
	Cause  v1alpha1.MoveCause
	Method v1alpha1.MoveMethod
}

// Verb is the kind of a change.
type Verb int

// The verbs.
const (
	Place Verb = iota
	Remove
	// Replace gives replicas that do not run to other members, at once.
	Replace
	FailOver
	Begin
	Finish
	// Fail and CutShort undo a step. Only the first is followed by a back-off.
	Fail
	CutShort
)

type decider struct {
	*Workload
	Decision

	// counts is the decision's so far, while Workload.Counts stays the binding's.
	counts  clusters.Counts
	rule    *spread.Rule
	layout  *clusters.Layout
	members map[string]clusters.Member
	// limits holds the answers of limit.
	limits map[string]limit
	// stranded holds the mark or the budget that keeps a member from being emptied.
	stranded map[string]move.Cause
	// edited is true if the rule or the template is not that of the state.
	edited bool
	// countsOnGrowth is true while a full member that may grow is taken to have room.
	countsOnGrowth bool
}

// noRule selects no member, so that every replica counts as one too many.
var noRule = &spread.Rule{ClusterSelector: labels.Nothing()}

// Decide returns the next counts of a workload.
func Decide(w *Workload, state State, now time.Time) Decision {
	d := &decider{
		Workload: w, Decision: Decision{Timer: move.Timer{Now: now}, State: state},
		counts: w.Counts.Plus(nil), rule: cmp.Or(w.Rule, noRule), members: map[string]clusters.Member{}, limits: map[string]limit{},
		stranded: map[string]move.Cause{}, countsOnGrowth: true,
	}
	for _, m := range w.Members {
		d.members[m.Name] = m
	}
	if w.Replicas > clusters.MaxReplicas {
		d.Decision.Counts, d.Cause = d.counts, move.Cause{Kind: move.TooManyReplicas, Detail: fmt.Sprint(clusters.MaxReplicas)}
		d.Status.Reason, d.Status.Message = d.Cause.Reason(), d.Cause.Message()
		return d.Decision
	}
	d.noticeEdits()
	d.forgetGrowth()
	d.layout = clusters.NewLayout(w.Name, d.rule, w.Members, d.room, d.barred)
	var closed move.Cause
	if w.Mobility == move.PlacedOnce {
		d.placeOnce()
	} else {
		if closed = d.followStep(); d.State.Step == nil {
			closed = move.Cause{}
			maps.DeleteFunc(d.counts, func(name string, _ int) bool { return d.members[name].Name == "" })
			d.scaleDown()
			d.scaleUp()
			d.replace()
		}
	}
	d.countsOnGrowth = d.surges()
	target := d.target()
	d.Cause = cmp.Or(closed, d.rebalance(target))
	// A workload that is scaled to zero keeps its copies. So does one whose copies may own volumes.
	if w.Replicas > 0 && w.Mobility == move.Movable && w.Rule != nil {
		d.counts.Compact()
	}
	d.State.Paces, d.State.Unsummed = d.dealPaces(), d.unsummed()
	d.report(target)
	d.Decision.Counts = d.counts
	return d.Decision
}

// Digest returns a short text that changes when its input does.
func Digest(text []byte) string {
	h := fnv.New64a()
	_, _ = h.Write(text)
	return fmt.Sprintf("%x", h.Sum64())
}

func (d *decider) noticeEdits() {
	s := &d.State
	if s.Template != d.Template {
		s.Template, s.TemplateSince, s.Backoff, d.edited = d.Template, d.Generation, move.Backoff{}, true
	}
	if d.Rule == nil {
		return
	}
	if rule := Digest([]byte(d.Rule.Identity)); rule != s.Rule {
		s.Rule, s.Backoff, s.DueSince, d.edited = rule, move.Backoff{}, d.Now, true
		// Neither a first placement nor the deletion of a policy is a request to move anything.
		if len(d.Workload.Counts) == 0 || d.FormerPolicyDeleted {
			s.DueSince = time.Time{}
		}
	}
	if s.MaxSurge != d.Rule.MaxSurge {
		s.Backoff = move.Backoff{}
	}
	s.Policy, s.MaxSurge = d.Rule.Policy, d.Rule.MaxSurge
}

func (d *decider) note(verb Verb, from, to clusters.Counts, why string) {
	if from.Total()+to.Total() == 0 {
		return
	}
	c, step := Change{verb, from, to, why, v1alpha1.MoveForEvacuation, v1alpha1.MoveByDeletion}, d.State.Step
	switch {
	case d.areLost(from):
		c.Cause = v1alpha1.MoveForFailover
	case verb != Begin || step.Rescue:
	case d.State.Due():
		c.Cause = v1alpha1.MoveForEdit
	default:
		c.Cause = v1alpha1.MoveForDrift
	}
	if verb == Begin && !step.NoSurge {
		c.Method = v1alpha1.MoveBySurge
	}
	d.Changes = append(d.Changes, c)
}

func (d *decider) target() clusters.Target {
	if !d.Pooled && !d.Indivisible {
		return d.layout.Target(d.Replicas, d.settled())
	}
	if d.Stays.Kind == move.Indivisible && len(d.counts) == 1 && len(d.LastTarget) == 1 {
		return d.layout.Fixed(clusters.Counts{d.LastTarget.Names()[0]: d.Replicas})
	}
	if d.Workload.Counts.Total() > 0 && d.LastTarget.Total() > 0 {
		return d.layout.Fixed(d.LastTarget)
	}
	return d.layout.Fixed(d.layout.Ideal(d.Peers, d.Replicas, d.Indivisible))
}

// settled returns the counts as they will be when the step under way has ended.
func (d *decider) settled() clusters.Counts {
	if step := d.State.Step; step != nil && !step.NoSurge {
		return d.counts.Minus(step.From)
	}
	return d.counts
}
