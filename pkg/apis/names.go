// Package apis names the labels and annotations through which users and Berth talk to each other.
// The SchedulePolicy resource is in v1alpha1, and the plugins' arguments are in config.
package apis

// SchedulerName is the name of the default profile and of the leader's lease.
const SchedulerName = "berth"

// HubName is the name of the hub's lease, and the source of its events.
const HubName = "berth-hub"

// Names that users put on nodes.
const (
	// LabelArchVariant gives a node's ARM variant, such as v6.
	LabelArchVariant = "berth.dev/arch-variant"
	// AnnotationExtraPlatforms lists what a node can also execute, through emulation or 32-bit support.
	AnnotationExtraPlatforms = "berth.dev/extra-platforms"
)

// LabelCapacityType is a key that every node has in Berth's eyes. Unless a node really has it, its value is worked out from the provider's labels.
const LabelCapacityType = "berth.dev/capacity-type"

// The values that are worked out for LabelCapacityType.
const (
	CapacitySpot     = "spot"
	CapacityOnDemand = "on-demand"
)

// OtherValues is the domain of every node that no other listed value has, those without the label too.
const OtherValues = "*"

// Names that users put on workloads and pods.
const (
	// AnnotationSkipPlatformCheck lists the containers and image volumes not to check, or is "*".
	AnnotationSkipPlatformCheck = "berth.dev/skip-platform-check"
	// AnnotationSpreadOnto lists domains, as "a,b" or with weights as "a=7,b=3".
	AnnotationSpreadOnto = "berth.dev/spread-onto"
	// AnnotationSpreadKey names the node label whose values are the domains. The default is the zone.
	AnnotationSpreadKey = "berth.dev/spread-key"
	// AnnotationSpreadEvenAcross names a second node label, over whose values the pods are kept even.
	AnnotationSpreadEvenAcross = "berth.dev/spread-even-across"
	// AnnotationRebalance set to "never" keeps the rebalancer from moving a pod or a workload's pods.
	AnnotationRebalance = "berth.dev/rebalance"
	// AnnotationSpreadClusters lists, on a hub, the members for an object: "a,b" or with weights "a=7,b=3".
	AnnotationSpreadClusters = "berth.dev/spread-clusters"
	// AnnotationNovaSpreadOnto means the same as AnnotationSpreadClusters, which prevails over it.
	AnnotationNovaSpreadOnto = "nova.elotl.co/spread-onto"
)

// Labels that turn the webhook on for a namespace ("enabled") or off for a workload or pod ("disabled").
const (
	// LabelConstrain asks for node affinity that matches the images' platforms.
	LabelConstrain = "berth.dev/constrain"
	// LabelSchedule asks for pods of the default scheduler to be handed to Berth.
	LabelSchedule = "berth.dev/schedule"
	// LabelAutoscale asks for platforms and splits to be shown to node autoscalers, even if none is found.
	// A namespace too can have it "disabled".
	LabelAutoscale = "berth.dev/autoscale"
)

// Annotations that Berth writes.
const (
	// AnnotationSlot is a pod's place in its group's split.
	AnnotationSlot = "berth.dev/slot"
	// AnnotationOwnCost is the deletion cost that Berth wrote, or "none", on a pod whose slot would not tell Berth's cost from a user's.
	AnnotationOwnCost = "berth.dev/own-deletion-cost"
	// AnnotationConstrained records what the webhook added to a pod or template.
	AnnotationConstrained = "berth.dev/constrained"
	// AnnotationTolerations lists the tolerations that the webhook gave a pod for its split.
	AnnotationTolerations = "berth.dev/tolerations"
	// AnnotationHandsOver is the webhook's answer on the dry run of a PodMove: it would hand a new pod of that namespace to Berth.
	AnnotationHandsOver = "berth.dev/hands-over"
	// AnnotationDetachedFrom is on a pod that is being replaced. It holds the name and UID of the ReplicaSet that it has left, as "name/uid".
	AnnotationDetachedFrom = "berth.dev/detached-from"
	// AnnotationMove, with LabelMoving, is on a pod that a release before PodMove was replacing.
	AnnotationMove = "berth.dev/move"
	// AnnotationHoldMoves on the scheduler's Deployment is the time until which no pod is moved.
	AnnotationHoldMoves = "berth.dev/hold-moves-until"
	// AnnotationSplitStatus on a ResourceBinding is what the hub last reported of its object.
	AnnotationSplitStatus = "berth.dev/split-status"
	// AnnotationSplitState on a ResourceBinding is what the hub must know after a restart, such as a move under way.
	AnnotationSplitState = "berth.dev/split-state"
)

// AnnotationPaused on Berth's own namespace stops all moves. It holds when "berth pause" was run.
const AnnotationPaused = "berth.dev/paused-since"

// LabelMoving stands in for pod-template-hash, with the same value, on a pod that has AnnotationMove.
const LabelMoving = "berth.dev/moving"

// Names that Berth writes for node autoscalers.
const (
	// GateHome is the scheduling gate that holds a new pod until the leader has given it a home.
	GateHome = "berth.dev/home"
	// AnnotationHome holds the node labels that an autoscaler is to provide for a pod, as "key=value" or two of those.
	AnnotationHome = "berth.dev/home"
	// AnnotationPinned is on a pod whose spec requires its home. It says why: "strict", "repair" or "scale-up".
	AnnotationPinned = "berth.dev/pinned"
	// Placeholder is the label, and the scheduling gate, of a pod that only asks an autoscaler for room.
	Placeholder = "berth.dev/placeholder"
	// AnnotationPlaceholderFor names the group that a placeholder stands in for.
	AnnotationPlaceholderFor = "berth.dev/placeholder-for"
)
