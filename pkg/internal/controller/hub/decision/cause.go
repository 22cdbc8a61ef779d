package decision

import (
	"strings"
	"time"

	"github.com/berth-scheduler/berth/pkg/apis"
	"github.com/berth-scheduler/berth/pkg/apis/v1alpha1"
	"github.com/berth-scheduler/berth/pkg/internal/kube/karmada"
	"github.com/berth-scheduler/berth/pkg/internal/kube/phrase"
	"github.com/berth-scheduler/berth/pkg/internal/move"
)

// Cause is why a workload is as it is. The zero value is on target.
type Cause struct {
	Kind Kind
	// Subject names the member, image or policy concerned, and Detail adds a fact or Karmada's own words.
	Subject, Detail string
	// Until is when a wait ends.
	Until time.Time
}

// Kind is the kind of a cause. Several share each reason of the status.
type Kind int

// The kinds, which wording describes.
const (
	OnTarget Kind = iota
	Moving
	AwaitingTurn
	Leftover
	Settling
	CatchingUp
	Unjudged
	Unbound
	Unapplied
	RollingOut

	Unavailable
	Uncreated
	Unscheduled
	Unanswered
	KeepsShare
	StaysLost

	NoRoom
	NoDomain
	NoMember
	NoneOpen
	AtMaximum
	TooMany
	Unreadable

	Disabled
	ModeNever
	OptedOut
	NoRule
	Suspended
	Paused
	Observing

	Stateful
	HasVolume
	UnknownKind
	RunsOnce
	Marked
	LocalData
	LastPod
	Stranded
	ImageInDoubt

	Resting
	NotApplied
	NotWritten
	BadBinding
	Claimed
	Retained
)

// wording gives each kind its reason, and its message with {subject} and {detail} to fill in.
var wording = [...]struct{ reason, message string }{
	OnTarget:     {v1alpha1.ReasonOnTarget, ""},
	Moving:       {v1alpha1.ReasonRebalancing, "replicas are being moved"},
	AwaitingTurn: {v1alpha1.ReasonRebalancing, "replicas are being moved"},
	Leftover:     {v1alpha1.ReasonRebalancing, "waiting for the surplus pods in member {subject} to go"},
	Settling:     {v1alpha1.ReasonSettling, "waiting for the drift and its destination to last settleTime"},
	CatchingUp:   {v1alpha1.ReasonSettling, "waiting for member {subject} to create and schedule its pods"},
	Unjudged:     {v1alpha1.ReasonSettling, "member {subject} {detail}"},
	Unapplied:    {v1alpha1.ReasonSettling, "waiting for Karmada to apply it in member {subject}"},
	Unbound:      {v1alpha1.ReasonSettling, "waiting for Karmada to bind the object"},
	RollingOut:   {v1alpha1.ReasonRollingOut, "the workload is in mid-rollout in member {subject}"},

	Unavailable: {v1alpha1.ReasonPodsUnavailable, "not every pod in member {subject} is available"},
	Uncreated:   {v1alpha1.ReasonPodsUnavailable, "member {subject} has not created all its pods; for a quota or an admission policy, see the events there"},
	Unscheduled: {v1alpha1.ReasonPodsUnavailable, "member {subject} cannot schedule a pod, for a cause that the hub does not see; run berth explain there"},
	Unanswered:  {v1alpha1.ReasonPodsUnavailable, "pods in member {subject} wait for the scheduler {detail}; install it there, or remove the schedulerName"},
	KeepsShare:  {v1alpha1.ReasonPodsUnavailable, "member {subject} is not Ready, and keeps its share for failoverAfter"},
	StaysLost:   {v1alpha1.ReasonPodsUnavailable, "member {subject} is not Ready, and keeps its share, because {detail}"},

	NoRoom:     {v1alpha1.ReasonNoRoom, "member {subject} {detail}"},
	NoDomain:   {v1alpha1.ReasonNoRoom, "no selected cluster has the label {subject} with the value {detail}"},
	NoMember:   {v1alpha1.ReasonNoRoom, "the rule selects no cluster that has the label {subject}"},
	NoneOpen:   {v1alpha1.ReasonNoRoom, "the rule selects no cluster that is open to it"},
	AtMaximum:  {v1alpha1.ReasonNoRoom, "every domain is at its maximum; raise a maxReplicas"},
	TooMany:    {v1alpha1.ReasonNoRoom, "it has more replicas than the limit of {detail}, so its counts stay as they are"},
	Unreadable: {v1alpha1.ReasonMemberUnreadable, "member {subject} {detail}"},

	Disabled:  {v1alpha1.ReasonRebalanceOff, "rebalancing is off in the hub's configuration"},
	ModeNever: {v1alpha1.ReasonRebalanceOff, "rebalancing is off: the policy's rebalance.mode is not Automatic"},
	OptedOut:  {v1alpha1.ReasonRebalanceOff, "rebalancing is off: {subject} has " + apis.AnnotationRebalance + ": never"},
	NoRule:    {v1alpha1.ReasonRebalanceOff, "no rule splits it"},
	Suspended: {v1alpha1.ReasonRebalanceOff, "the scheduling of its ResourceBinding is suspended"},
	Paused:    {v1alpha1.ReasonPaused, "moves are paused; berth resume allows them"},
	Observing: {v1alpha1.ReasonObserving, "replicas would be moved now, but the policy's rebalance.mode is Observe"},

	Stateful:     {v1alpha1.ReasonNotMovable, "a StatefulSet's pods are never moved between clusters"},
	HasVolume:    {v1alpha1.ReasonNotMovable, "the data of its PersistentVolumeClaim {detail} would stay behind"},
	UnknownKind:  {v1alpha1.ReasonNotMovable, "the hub cannot tell when the pods of a {detail} are available"},
	RunsOnce:     {v1alpha1.ReasonNotMovable, "a {detail} is placed once"},
	Marked:       {v1alpha1.ReasonNotMovable, "its pods are marked {detail}"},
	LocalData:    {v1alpha1.ReasonNotMovable, "its pods have data in the emptyDir volume {detail}; if that may be lost, list it in the annotation " + move.SafeToEvictVolumes},
	LastPod:      {v1alpha1.ReasonNotMovable, "the move would stop the last available pod; that takes a maxSurge above 0, and a strategy other than Recreate"},
	Stranded:     {v1alpha1.ReasonNotMovable, "member {subject} {detail}"},
	ImageInDoubt: {v1alpha1.ReasonNotMovable, "image {subject} could not be confirmed in its registry, and a move with no surge cannot try it first"},

	Resting:    {v1alpha1.ReasonBackingOff, "the last move was undone: {detail}"},
	NotApplied: {v1alpha1.ReasonNotPropagated, "Karmada cannot apply it in member {subject}: {detail}"},
	NotWritten: {v1alpha1.ReasonNotPropagated, "the hub's decision was not stored: {detail}"},
	BadBinding: {v1alpha1.ReasonNotPropagated, "its ResourceBinding is invalid, and Berth leaves it alone: {detail}"},
	Claimed:    {v1alpha1.ReasonNotPropagated, "{subject} has claimed it, and Berth leaves it alone; delete that policy to hand it over"},
	Retained:   {v1alpha1.ReasonNotPropagated, "its label " + karmada.LabelRetainReplicas + " has members ignore the hub's counts; remove the label"},
}

// Reason returns the cause's reason in a status.
func (c Cause) Reason() string {
	return wording[c.Kind].reason
}

// Message says what is wrong and what to do, in at most about 1,000 bytes.
func (c Cause) Message() string {
	message := strings.NewReplacer("{subject}", phrase.Clip(c.Subject, 320), "{detail}", phrase.Clip(c.Detail, 500)).Replace(wording[c.Kind].message)
	if !c.Until.IsZero() {
		message += "; waiting until " + c.Until.UTC().Format(time.RFC3339)
	}
	return message
}

// NeedsAttention reports whether the cause may last until a person acts.
func (c Cause) NeedsAttention() bool {
	switch c.Reason() {
	case v1alpha1.ReasonOnTarget, v1alpha1.ReasonRebalancing, v1alpha1.ReasonSettling, v1alpha1.ReasonRollingOut, v1alpha1.ReasonRebalanceOff, v1alpha1.ReasonBackingOff,
		v1alpha1.ReasonPaused, v1alpha1.ReasonObserving:
		return false
	}
	return c.Kind != Unavailable
}
