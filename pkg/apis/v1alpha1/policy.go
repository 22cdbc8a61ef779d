package v1alpha1

import (
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// SchedulePolicy splits the replicas of the workloads it selects over groups of nodes, or of clusters, by weight.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster,categories=berth
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name="Key",type=string,JSONPath=`.spec.spreadConstraints.topologyKey`
// +kubebuilder:printcolumn:name="Groups",type=integer,JSONPath=`.status.groupCount`
// +kubebuilder:printcolumn:name="Pods",type=integer,JSONPath=`.status.podCount`
// +kubebuilder:printcolumn:name="Balanced",type=string,JSONPath=`.status.conditions[?(@.type=="Balanced")].status`
// +kubebuilder:printcolumn:name="Reason",type=string,JSONPath=`.status.conditions[?(@.type=="Balanced")].reason`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type SchedulePolicy struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec SchedulePolicySpec `json:"spec"`
	// +optional
	Status SchedulePolicyStatus `json:"status,omitzero"`
}

// SchedulePolicyList is a list of SchedulePolicies.
//
// +kubebuilder:object:root=true
type SchedulePolicyList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []SchedulePolicy `json:"items"`
}

// SchedulePolicySpec says which pods are split, and how.
//
// +kubebuilder:validation:XValidation:rule="!has(self.clusterSelector) || !has(self.nodeSelector)",fieldPath=".nodeSelector",message="cannot apply to clusters; remove it, and select nodes in the pod template"
// +kubebuilder:validation:XValidation:rule="!has(self.clusterSelector) || !has(self.spreadConstraints.evenAcross)",fieldPath=".spreadConstraints.evenAcross",message="cannot apply to clusters; remove it, and set it in a policy of each member"
// +kubebuilder:validation:XValidation:rule="!has(self.clusterSelector) || !has(self.groupBy) || !has(self.groupBy.acrossWorkloads) || !self.groupBy.acrossWorkloads",fieldPath=".groupBy.acrossWorkloads",message="cannot apply to clusters; remove it"
// +kubebuilder:validation:XValidation:rule="!has(self.clusterSelector) || !has(self.spreadConstraints.preempt) || !self.spreadConstraints.preempt",fieldPath=".spreadConstraints.preempt",message="cannot apply to clusters; remove it"
// +kubebuilder:validation:XValidation:rule="has(self.clusterSelector) || !has(self.rebalance) || !has(self.rebalance.failoverAfter)",fieldPath=".rebalance.failoverAfter",message="applies only to clusters; remove it, or add a clusterSelector"
// +kubebuilder:validation:XValidation:rule="!has(self.clusterSelector) || !has(self.tolerations)",fieldPath=".tolerations",message="cannot apply to clusters; remove it, and set it in a policy of each member"
// +kubebuilder:validation:XValidation:rule="!has(self.clusterSelector) || !has(self.preferredPlatforms)",fieldPath=".preferredPlatforms",message="cannot apply to clusters; remove it, and set it in a policy of each member"
// +kubebuilder:validation:XValidation:rule="!has(self.clusterSelector) || !has(self.rebalance) || !has(self.rebalance.statefulSets) || !self.rebalance.statefulSets",fieldPath=".rebalance.statefulSets",message="cannot apply to clusters, since volumes stay behind; remove it"
type SchedulePolicySpec struct {
	// Among the policies of one rank that match a pod the highest priority wins, then the first name. The ranks are:
	// SchedulePolicies, NamespacedSchedulePolicies, an annotation, and last overridable SchedulePolicies.
	// +kubebuilder:validation:Minimum=-2147483648
	// +kubebuilder:validation:Maximum=2147483647
	Priority int32 `json:"priority,omitempty"`
	// Makes a SchedulePolicy a default, over which NamespacedSchedulePolicies and annotations prevail.
	Overridable bool `json:"overridable,omitempty"`
	// The namespaces whose pods may match. Left out: all of them.
	NamespaceSelector *LabelSelector `json:"namespaceSelector,omitempty"`
	// The pods that match. With a clusterSelector: the objects that match, of any kind.
	ResourceSelectors ResourceSelectors `json:"resourceSelectors"`
	// How the pods of several owners are gathered into one group.
	GroupBy *GroupBy `json:"groupBy,omitempty"`
	// The only nodes that the pods may use, even when they spill. Left out: all of them.
	NodeSelector *LabelSelector `json:"nodeSelector,omitempty"`
	// Added to the pods as they are admitted, in namespaces labelled berth.dev/schedule=enabled. The taints that clouds put on spot and arm64 nodes need none.
	// +kubebuilder:validation:MaxItems=16
	// +listType=atomic
	Tolerations []Toleration `json:"tolerations,omitempty"`
	// The platforms to use where the images allow, in place of ImagePlatform's argument. They rank below the split and its zones.
	// +kubebuilder:validation:MaxItems=16
	// +listType=map
	// +listMapKey=platform
	PreferredPlatforms []PreferredPlatform `json:"preferredPlatforms,omitempty"`
	// The member clusters to split over, by the labels of their Clusters; {} selects all. Only berth hub reads a policy that has it.
	ClusterSelector *LabelSelector `json:"clusterSelector,omitempty"`
	// The domains and their shares.
	SpreadConstraints SpreadConstraints `json:"spreadConstraints"`
	// Whether and how running pods are moved to restore the split.
	Rebalance *Rebalance `json:"rebalance,omitempty"`
}

// ResourceSelectors selects pods.
type ResourceSelectors struct {
	// Selectors on pod labels, or with a clusterSelector on an object's own. Any one may match; an empty one matches all.
	// +kubebuilder:validation:MaxItems=32
	// +kubebuilder:validation:XValidation:rule="size(self) > 0",message="give at least one selector; {} selects every pod"
	// +listType=atomic
	LabelSelectors []LabelSelector `json:"labelSelectors"`
	// The kinds of the pods' top-level owners, such as Deployment or CronJob, or Pod for those with none. With a clusterSelector: the objects' own kinds. Left out: all.
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=32
	// +listType=set
	Kinds []Kind `json:"kinds,omitempty"`
}

// Kind is the kind of an object.
//
// +kubebuilder:validation:MaxLength=63
// +kubebuilder:validation:XValidation:rule="self.matches('^[A-Z][A-Za-z0-9]*$')",message="must be a kind as a manifest spells it, such as Deployment"
type Kind string

// Toleration is a pod's toleration, with the rules by which the API server would refuse the pod.
//
// +kubebuilder:validation:XValidation:rule="has(self.key) || (has(self.operator) && self.operator == 'Exists')",message="with no key, the operator must be Exists"
// +kubebuilder:validation:XValidation:rule="!has(self.operator) || self.operator != 'Exists' || !has(self.value) || size(self.value) == 0",message="the operator Exists takes no value"
// +kubebuilder:validation:XValidation:rule="!has(self.tolerationSeconds) || (has(self.effect) && self.effect == 'NoExecute')",message="tolerationSeconds needs the effect NoExecute"
type Toleration struct {
	// The taint's key. Left out: any.
	Key LabelKey `json:"key,omitempty"`
	// The default is Equal.
	// +kubebuilder:validation:Enum=Equal;Exists
	Operator v1.TolerationOperator `json:"operator,omitempty"`
	// The taint's value, for the operator Equal.
	Value LabelValue `json:"value,omitempty"`
	// The taint's effect. Left out: any.
	// +kubebuilder:validation:Enum=NoSchedule;PreferNoSchedule;NoExecute
	Effect v1.TaintEffect `json:"effect,omitempty"`
	// How long the pod stays on a node that gets the taint. Left out: for ever.
	TolerationSeconds *int64 `json:"tolerationSeconds,omitempty"`
}

// PreferredPlatform gives the nodes of one platform a score.
type PreferredPlatform struct {
	// os/architecture[/variant], such as linux/arm64.
	// +kubebuilder:validation:MaxLength=100
	// +kubebuilder:validation:XValidation:rule="self.matches('^[^/ ]+/[^/ ]+(/[^/ ]+)?$')",message="must be os/architecture[/variant], such as linux/arm64"
	Platform string `json:"platform"`
	// 100 outweighs the spreading of replicas over nodes.
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=100
	Weight int32 `json:"weight"`
}

// GroupBy gathers pods, such as those of many small Jobs, into groups that are each split as one.
type GroupBy struct {
	// Pods of one namespace that have the same value of this label form a group.
	LabelKey LabelKey `json:"labelKey"`
	// Takes in the pods of Deployments, ReplicaSets and StatefulSets too, which are otherwise split on their own.
	AcrossWorkloads bool `json:"acrossWorkloads,omitempty"`
}

// SpreadConstraints describes a split.
//
// +kubebuilder:validation:XValidation:rule="!has(self.evenAcross) || self.evenAcross != self.topologyKey",fieldPath=".evenAcross",message="must differ from topologyKey"
type SpreadConstraints struct {
	// The node label whose values are the domains; berth.dev/capacity-type is spot or on-demand on any cloud.
	// With a clusterSelector it is a label of Clusters, and kubernetes.io/metadata.name is their name.
	TopologyKey LabelKey `json:"topologyKey"`
	// The domains and their shares. Left out: equal shares for the values on the nodes that the pod could use.
	// +kubebuilder:validation:MaxItems=64
	// +kubebuilder:validation:XValidation:rule="size(self) == 0 || self.map(s, s.percentage).sum() == 100",message="percentages must sum to 100"
	// +listType=map
	// +listMapKey=topologyValue
	PercentageSplit []Share `json:"percentageSplit,omitempty"`
	// A second node label, such as the zone. Its values are kept within one pod of each other, in total and inside each domain.
	EvenAcross LabelKey `json:"evenAcross,omitempty"`
	// Lets a pod take the place of lower-priority pods in its domain before it spills.
	Preempt bool `json:"preempt,omitempty"`
	// What becomes of a pod whose domain has no room: ScheduleAnyway spills it, DoNotSchedule leaves it Pending.
	// +kubebuilder:default=ScheduleAnyway
	WhenUnsatisfiable UnsatisfiableAction `json:"whenUnsatisfiable,omitempty"`
}

// Share is one domain's part of a split.
//
// +kubebuilder:validation:XValidation:rule="!has(self.minReplicas) || !has(self.maxReplicas) || self.minReplicas <= self.maxReplicas",message="minReplicas must not exceed maxReplicas"
type Share struct {
	// The value of the topology key on the domain's nodes. "*" is every node that no other listed value has, those without the label too.
	TopologyValue TopologyValue `json:"topologyValue"`
	// The domain's share of each group.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=100
	Percentage int32 `json:"percentage"`
	// Pods of each group that the domain gets before any share is served. They count toward its share.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=2147483647
	MinReplicas int32 `json:"minReplicas,omitempty"`
	// The most pods of each group that the domain may hold, spilled ones included.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=2147483647
	MaxReplicas *int32 `json:"maxReplicas,omitempty"`
}

// TopologyValue is the value of a label, or "*".
//
// +kubebuilder:validation:MinLength=1
// +kubebuilder:validation:MaxLength=63
// +kubebuilder:validation:Pattern=`^([*]|[A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)$`
type TopologyValue string

// UnsatisfiableAction says what becomes of a pod whose domain has no room.
//
// +kubebuilder:validation:Enum=ScheduleAnyway;DoNotSchedule
type UnsatisfiableAction string

// The values of UnsatisfiableAction.
const (
	ScheduleAnyway UnsatisfiableAction = "ScheduleAnyway"
	DoNotSchedule  UnsatisfiableAction = "DoNotSchedule"
)

// Rebalance controls the moving of running pods.
type Rebalance struct {
	// The default is Automatic for listed domains and for clusters, and Never for discovered domains of nodes.
	// Observe decides and reports as Automatic does, and moves nothing.
	Mode RebalanceMode `json:"mode,omitempty"`
	// How long drift must last, and its destination be ready, before a pod is moved. The default is 5m.
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="self.matches('^([0-9]+([.][0-9]+)?(ns|us|µs|ms|s|m|h))+$') && duration(self) >= duration('0s')",message="must be a duration such as 30s, 5m or 1h"
	SettleTime *metav1.Duration `json:"settleTime,omitempty"`
	// How many pods are moved at once where a move must evict first. The default is 1.
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=2147483647
	MaxUnavailable *int32 `json:"maxUnavailable,omitempty"`
	// How many extra pods a Deployment may have during moves; within one cluster, no more than its own maxSurge. With 0, moves evict first. The default is 1.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=2147483647
	MaxSurge *int32 `json:"maxSurge,omitempty"`
	// Move the pods of StatefulSets too: by eviction, one at a time, and only where their volumes can follow.
	StatefulSets bool `json:"statefulSets,omitempty"`
	// Move pods though they have an emptyDir on disk, whose content is then lost.
	DiscardEmptyDirs bool `json:"discardEmptyDirs,omitempty"`
	// How long a member cluster that is not Ready keeps its share. The default is 5m.
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="self.matches('^([0-9]+([.][0-9]+)?(ns|us|µs|ms|s|m|h))+$') && duration(self) >= duration('0s')",message="must be a duration such as 30s, 5m or 1h"
	FailoverAfter *metav1.Duration `json:"failoverAfter,omitempty"`
}

// RebalanceMode says whether running pods are moved.
//
// +kubebuilder:validation:Enum=Automatic;Observe;Never
type RebalanceMode string

// The values of RebalanceMode.
const (
	RebalanceAutomatic RebalanceMode = "Automatic"
	RebalanceNever     RebalanceMode = "Never"
	RebalanceObserve   RebalanceMode = "Observe"
)
