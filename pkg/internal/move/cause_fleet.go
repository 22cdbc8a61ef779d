package move

import (
	"github.com/berth-scheduler/berth/pkg/apis/v1alpha1"
	"github.com/berth-scheduler/berth/pkg/internal/kube/karmada"
)

// The kinds that only a fleet has. Their subject is most often a member.
const (
	Leftover Kind = Kind(len(wording)) + iota
	CatchingUp
	Unjudged
	Unapplied
	Unbound
	MemberRollingOut
	MemberUnavailable
	Uncreated
	MemberCannotSchedule
	Unanswered
	KeepsShare
	StaysLost
	MemberFull
	MemberGrowing
	NoDomain
	NoMember
	NoneOpen
	AllAtMaximum
	TooManyReplicas
	MemberUnreadable
	Suspended
	ObservingFleet
	StatefulInFleet
	VolumeStaysBehind
	UnknownKind
	RunsOnce
	Indivisible
	LastReplica
	Stranded
	ImageInDoubt
	NotApplied
	NotWritten
	BadBinding
	Claimed
	Retained
)

var fleetWording = map[Kind]struct{ reason, message string }{
	Leftover:             {v1alpha1.ReasonRebalancing, "waiting for the surplus pods in member {subject} to go"},
	CatchingUp:           {v1alpha1.ReasonSettling, "waiting for member {subject} to create and schedule its pods"},
	Unjudged:             {v1alpha1.ReasonSettling, "member {subject} {detail}"},
	Unapplied:            {v1alpha1.ReasonSettling, "waiting for Karmada to apply it in member {subject}"},
	Unbound:              {v1alpha1.ReasonSettling, "waiting for Karmada to bind the object"},
	MemberRollingOut:     {v1alpha1.ReasonRollingOut, "the workload is in mid-rollout in member {subject}"},
	MemberUnavailable:    {v1alpha1.ReasonPodsUnavailable, "not every pod in member {subject} is available"},
	Uncreated:            {v1alpha1.ReasonPodsUnavailable, "member {subject} has not created all its pods; for a quota or an admission policy, see the events there"},
	MemberCannotSchedule: {v1alpha1.ReasonPodsUnavailable, "member {subject} cannot schedule a pod, for a cause that the hub does not see; run berth explain there"},
	Unanswered:           {v1alpha1.ReasonPodsUnavailable, "pods in member {subject} wait for the scheduler {detail}; install it there, or remove the schedulerName"},
	KeepsShare:           {v1alpha1.ReasonPodsUnavailable, "member {subject} is not Ready, and keeps its share for failoverAfter"},
	StaysLost:            {v1alpha1.ReasonPodsUnavailable, "member {subject} is not Ready, and keeps its share, because {detail}"},
	MemberFull:           {v1alpha1.ReasonNoRoom, "member {subject} {detail}"},
	MemberGrowing:        {v1alpha1.ReasonNoRoom, "waiting for the autoscaler of member {subject} to add a node"},
	NoDomain:             {v1alpha1.ReasonNoRoom, "no selected cluster has the label {subject} with the value {detail}"},
	NoMember:             {v1alpha1.ReasonNoRoom, "the rule selects no cluster that has the label {subject}"},
	NoneOpen:             {v1alpha1.ReasonNoRoom, "the rule selects no cluster that is open to it"},
	AllAtMaximum:         {v1alpha1.ReasonNoRoom, "every domain is at its maximum; raise a maxReplicas"},
	TooManyReplicas:      {v1alpha1.ReasonNoRoom, "it has more replicas than the limit of {detail}, so its counts stay as they are"},
	MemberUnreadable:     {v1alpha1.ReasonMemberUnreadable, "member {subject} {detail}"},
	Suspended:            {v1alpha1.ReasonRebalanceOff, "the scheduling of its ResourceBinding is suspended"},
	ObservingFleet:       {v1alpha1.ReasonObserving, "replicas would be moved now, but the policy's rebalance.mode is Observe"},
	StatefulInFleet:      {v1alpha1.ReasonNotMovable, "a StatefulSet's pods are never moved between clusters"},
	VolumeStaysBehind:    {v1alpha1.ReasonNotMovable, "the data of its PersistentVolumeClaim {detail} would stay behind"},
	UnknownKind:          {v1alpha1.ReasonNotMovable, "the hub cannot tell when the pods of a {detail} are available"},
	RunsOnce:             {v1alpha1.ReasonNotMovable, "a {detail} is placed once"},
	Indivisible:          {v1alpha1.ReasonNotMovable, "Karmada cannot divide a {detail}, so a member that has it runs all of it, and it is never moved"},
	LastReplica:          {v1alpha1.ReasonNotMovable, "the move would stop the last available pod; that takes a maxSurge above 0, and a strategy other than Recreate"},
	Stranded:             {v1alpha1.ReasonNotMovable, "member {subject} {detail}"},
	ImageInDoubt:         {v1alpha1.ReasonNotMovable, "image {subject} could not be confirmed in its registry, and a move with no surge cannot try it first"},
	NotApplied:           {v1alpha1.ReasonNotPropagated, "Karmada cannot apply it in member {subject}: {detail}"},
	NotWritten:           {v1alpha1.ReasonNotPropagated, "the hub's decision was not stored: {detail}"},
	BadBinding:           {v1alpha1.ReasonNotPropagated, "its ResourceBinding is invalid, and Berth leaves it alone: {detail}"},
	Claimed:              {v1alpha1.ReasonNotPropagated, "{subject} has claimed it, and Berth leaves it alone; delete that policy to hand it over"},
	Retained:             {v1alpha1.ReasonNotPropagated, "its label " + karmada.LabelRetainReplicas + " has members ignore the hub's counts; remove the label"},
}

func (k Kind) words() struct{ reason, message string } {
	if int(k) < len(wording) {
		return wording[k]
	}
	return fleetWording[k]
}
