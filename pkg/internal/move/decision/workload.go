// Package decision decides how many replicas of a workload each member of a fleet gets. It does no I/O.
package decision

import (
	"encoding/json"
	"maps"
	"math"
	"time"

	"github.com/berth-scheduler/berth/pkg/internal/move"
	"github.com/berth-scheduler/berth/pkg/internal/spread"
	"github.com/berth-scheduler/berth/pkg/internal/spread/clusters"
)

// Workload is all that a decision knows.
type Workload struct {
	// Name breaks ties. It is the pool's, for a workload that is in one.
	Name     string
	Replicas int
	// Rule is nil if there is none, or it cannot be read. Replicas are then taken away on a scale-down, and none is added or moved.
	Rule *spread.Rule
	// FormerPolicyDeleted is true if the policy of State.Policy no longer exists.
	FormerPolicyDeleted bool
	// Template changes with the pod template, and Generation with any of the spec.
	Template   string
	Generation int64

	// Counts is what the binding gives each member.
	Counts  clusters.Counts
	Members []clusters.Member
	Copies  map[string]Copy
	// Room measures, and so is asked only when the copies leave the answer open.
	Room clusters.Room

	Mobility move.Mobility
	// Stays is why its replicas are not moved for the sake of the split, if they are not.
	Stays move.Cause
	// Singleton is true if it must never have an extra pod.
	Singleton bool
	// ImagesInDoubt names an image that a new pod may be unable to pull or run, or is empty. It is asked only before a move that has no surge.
	ImagesInDoubt func() string
	// Keeps returns what marks the pods of a member as not to be moved, and Budgets those that guard the workload.
	// They are asked only about a step.
	Keeps   func(member string) move.Cause
	Budgets func() []Budget
	// Pace is what its strategy allows a rollout, or nil if that is not divided.
	Pace *Pace
	// Deadline is how long the new pods of a step may take.
	Deadline time.Duration
	// Paused holds back every step, even one that would empty a member which cannot go on running its replicas.
	Paused bool
	// TakeToken reports whether the limit on the fleet's moves lets a step begin.
	TakeToken func() bool

	// Pooled is true if it is split together with others, and Peers then holds their replicas.
	Pooled bool
	Peers  clusters.Counts
	// Indivisible is true if all its replicas go to one member.
	Indivisible bool
	// LastTarget is the target of the decision before. That of a Pooled or Indivisible workload is fixed when it is placed.
	LastTarget clusters.Counts
}

// Copy is what is known of a workload in one member. The zero value is nothing.
type Copy struct {
	// Applied is true once Karmada has made it, and Failure says why it could not.
	Applied bool
	Failure string
	// Counted is true for the kinds whose status has the fields below, whether or not it has come yet.
	Counted bool
	// Generation is that of the hub's object that it was made from. Observed is true if its controller has seen its latest change.
	Generation                   int64
	Observed                     bool
	Replicas, Updated, Available int
	// Pods is read from the member itself. It is evidence of trouble, and never of availability.
	Pods clusters.Pods
}

// State is what one decision leaves to the next. A binding carries it as the annotation berth.dev/split-state,
// so the fields must keep their meaning.
type State struct {
	// Rule is a digest of the last rule's identity, and Policy names its policy.
	Rule   string `json:"rule,omitempty"`
	Policy string `json:"policy,omitempty"`
	// MaxSurge is the last rule's, which is no part of its identity.
	MaxSurge int `json:"maxSurge,omitempty"`
	// Template is as in Workload, and TemplateSince the first generation that was seen to have it.
	Template      string `json:"template,omitempty"`
	TemplateSince int64  `json:"templateSince,omitempty"`

	move.State
	// UncreatedSince is set while a member has fewer pods than it was given, and nothing else is wrong.
	UncreatedSince time.Time `json:"uncreatedSince,omitzero"`

	Step *Step `json:"step,omitempty"`

	// Paces holds each member's part of the rolling update, and Floors for a PodDisruptionBudget each one's minAvailable.
	Paces  map[string]Pace `json:"paces,omitempty"`
	Floors clusters.Counts `json:"floors,omitempty"`
	// Unsummed names the lost members that have had replicas taken away, and whose pods the summed status must not count.
	Unsummed []string `json:"unsummed,omitempty"`
	// NoGrowthUntil holds the members whose autoscaler has not added a node for the workload.
	NoGrowthUntil map[string]time.Time `json:"noGrowthUntil,omitempty"`
}

// StateOf reads a stored state. One that the hub cannot have written counts as none.
func StateOf(text string) State {
	var s State
	if json.Unmarshal([]byte(text), &s) != nil || s.Backoff.Failures < 0 || s.Backoff.Failures > math.MaxInt32 ||
		(s.Step != nil && (!s.Step.From.Plausible() || !s.Step.To.Plausible())) {
		return State{}
	}
	maps.DeleteFunc(s.Paces, func(_ string, p Pace) bool {
		return min(p.MaxSurge, p.MaxUnavailable) < 0 || max(p.MaxSurge, p.MaxUnavailable) > math.MaxInt32
	})
	maps.DeleteFunc(s.Floors, func(_ string, floor int) bool { return floor < 0 })
	return s
}

// Step is the move of some replicas. To has been added to the counts. From is taken from them once the new
// pods are available, or has been already if the step has no surge.
type Step struct {
	From    clusters.Counts `json:"from"`
	To      clusters.Counts `json:"to"`
	NoSurge bool            `json:"noSurge,omitempty"`
	// Rescue is true if From cannot go on running them, whatever the split.
	Rescue bool `json:"rescue,omitempty"`
	// Grows is true if some of To wait for an autoscaler.
	Grows bool      `json:"grows,omitempty"`
	Since time.Time `json:"since"`
	// Replicas is what the step was decided for.
	Replicas int `json:"replicas"`
}
