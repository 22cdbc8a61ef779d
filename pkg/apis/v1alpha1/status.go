package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// SchedulePolicyStatus is what the leading scheduler last saw.
type SchedulePolicyStatus struct {
	// The generation of the spec that this status describes.
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`
	// How many groups the policy governs.
	// +optional
	GroupCount int32 `json:"groupCount"`
	// How many pods those groups have, Pending ones included.
	// +optional
	PodCount int32 `json:"podCount"`
	// Up to 20 of the groups, those off target first.
	// +kubebuilder:validation:MaxItems=20
	// +listType=atomic
	Groups []GroupStatus `json:"groups,omitempty"`
	// Balanced, Overlapping and DomainsMissing.
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// GroupStatus is one group's split, actual against target.
type GroupStatus struct {
	Namespace string `json:"namespace"`
	// The group, such as ReplicaSet/web-5d9c7b.
	Name string `json:"name"`
	// OnTarget, or why the group is not: one of the reasons of the Balanced condition.
	Reason string `json:"reason"`
	// The cause behind the reason, and what to do about it.
	Message string `json:"message,omitempty"`
	// Up to 64 of the domains, those off target first when there are more.
	// +kubebuilder:validation:MaxItems=64
	// +listType=atomic
	Domains []DomainStatus `json:"domains,omitempty"`
	// With evenAcross, up to 64 of the cells, those off target first when there are more.
	// +kubebuilder:validation:MaxItems=64
	// +listType=atomic
	Cells []CellStatus `json:"cells,omitempty"`
	// On a hub, up to 64 of the member clusters, those off target first when there are more.
	// +kubebuilder:validation:MaxItems=64
	// +listType=atomic
	Clusters []ClusterStatus `json:"clusters,omitempty"`
	// Pods on nodes, or in clusters, of no domain.
	Outside int32 `json:"outside,omitempty"`
	// Pods with no node. On a hub, replicas that no member has been given.
	Pending int32 `json:"pending,omitempty"`
}

// DomainStatus is how many pods of a group a domain holds, and how many it should.
type DomainStatus struct {
	Value  string `json:"value"`
	Actual int32  `json:"actual"`
	Target int32  `json:"target"`
}

// CellStatus is how many pods of a group are on a domain's nodes with one value of evenAcross, and how many should be.
type CellStatus struct {
	// The value of topologyKey.
	Domain string `json:"domain"`
	// The value of evenAcross.
	Value  string `json:"value"`
	Actual int32  `json:"actual"`
	Target int32  `json:"target"`
}

// ClusterStatus is how many replicas of a group a member cluster has been given, and how many it should have.
type ClusterStatus struct {
	Name   string `json:"name"`
	Actual int32  `json:"actual"`
	Target int32  `json:"target"`
	// Why the member was passed over, or what is wrong in it.
	Message string `json:"message,omitempty"`
}

// The types of a policy's conditions.
const (
	// ConditionBalanced is true when there are groups, and every one is on target.
	ConditionBalanced = "Balanced"
	// ConditionOverlapping is true when another policy selects some of the same pods.
	ConditionOverlapping = "Overlapping"
	// ConditionDomainsMissing is true when a listed value is on no node.
	ConditionDomainsMissing = "DomainsMissing"
)

// The reasons of the Balanced condition and of a group.
const (
	// ReasonOnTarget: every domain holds its target.
	ReasonOnTarget = "OnTarget"
	// ReasonRebalancing: pods are being moved.
	ReasonRebalancing = "Rebalancing"
	// ReasonSettling: the drift, or the destination's readiness, has not lasted settleTime yet.
	ReasonSettling = "Settling"
	// ReasonBlockedByBudget: a PodDisruptionBudget forbids the next move.
	ReasonBlockedByBudget = "BlockedByBudget"
	// ReasonNoRoom: no node of a domain that is short can take a pod.
	ReasonNoRoom = "NoRoom"
	// ReasonPodsUnavailable: some pods are missing or not available, so none is moved.
	ReasonPodsUnavailable = "PodsUnavailable"
	// ReasonRollingOut: the workload is in mid-rollout.
	ReasonRollingOut = "RollingOut"
	// ReasonNotMovable: the surplus pods are of a kind that is never moved.
	ReasonNotMovable = "NotMovable"
	// ReasonRebalanceOff: the policy, the workload or the scheduler's configuration forbids moves.
	ReasonRebalanceOff = "RebalanceOff"
	// ReasonObserving: a move is due, and the mode Observe holds it back.
	ReasonObserving = "Observing"
	// ReasonPaused: "berth pause" holds all moves back.
	ReasonPaused = "Paused"
	// ReasonBackingOff: the last move failed, or the API server refused it.
	ReasonBackingOff = "BackingOff"
	// ReasonNoSuchKey: no eligible node has the label that topologyKey or evenAcross names, or no pod the one that pools them.
	// It is also for equal shares by a label that has one value, and that other nodes lack.
	ReasonNoSuchKey = "NoSuchKey"
	// ReasonNoSuchValue: the counts are right so far, but no eligible node has one of the listed values.
	ReasonNoSuchValue = "NoSuchValue"
	// ReasonOverruled: another rule prevails for all pods that the policy selects.
	ReasonOverruled = "Overruled"
	// ReasonOtherScheduler: all pods that the policy selects belong to schedulers that do not split them.
	ReasonOtherScheduler = "OtherScheduler"
	// ReasonNoPods: the policy selects nothing that could be split, so Balanced is unknown.
	ReasonNoPods = "NoPods"
	// ReasonInvalidPolicy: the policy cannot be read, or states no split.
	ReasonInvalidPolicy = "InvalidPolicy"
	// ReasonMemberUnreadable: the hub cannot read a member cluster that is short, and so does not know its room.
	ReasonMemberUnreadable = "MemberUnreadable"
	// ReasonNotPropagated: Karmada does not bring the object, or the hub's counts, to a member cluster.
	ReasonNotPropagated = "NotPropagated"
)
