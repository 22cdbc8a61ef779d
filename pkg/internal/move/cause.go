package move

import (
	"strings"
	"time"

	"github.com/berth-scheduler/berth/pkg/apis"
	"github.com/berth-scheduler/berth/pkg/apis/v1alpha1"
	"github.com/berth-scheduler/berth/pkg/internal/kube/phrase"
)

// Cause is why a group is as it is. The zero value is on target.
type Cause struct {
	Kind Kind
	// Subject names the pod, node, image, budget or owner concerned, and Detail adds a fact or the cluster's own words.
	Subject, Detail string
	// Workload names the one concerned, in a pool.
	Workload string
	// Until is when a wait ends.
	Until time.Time
}

// Kind is the kind of a cause. Several share each reason of the status.
type Kind int

// The kinds, which wording describes.
const (
	OnTarget Kind = iota
	Moving
	AwaitingToken
	AwaitingReplacement
	RuleChanged
	SurgeLowered
	Returned
	NoRecord
	Throttled
	Settling
	AwaitingPlatform
	Scaling
	RollingOut
	Unavailable
	Missing
	Lingering
	BudgetClosed
	EvictionRefused

	NoSuchKey
	NoSuchValue
	NoRoom
	AwaitingNode
	NotAsked
	RoomUnused
	AtMaximum
	OldPodInTheWay
	BreaksConstraint
	BadDestination

	Disabled
	ModeNever
	OptedOut
	UnknownMark
	Held
	NoRule
	Paused
	Observing

	NoReplicaSet
	OwnerUnreadable
	LastPod
	Marked
	LocalData
	OtherScheduler
	OnCordonedNode
	SystemCritical
	OwnsDevices
	ExclusiveVolume
	RegistryDown
	WebhookDown
	ImageMissing
	ImageNotOnNode
	ImageUnproven
	ImageFailed
	ImageUnfit

	BackingOff
	QuotaFull
	ReplacementRefused
	ReplacementUnschedulable
	ReplacementOnBadNode
	ReplacementUnsound
	ReplacementMisplaced
	Overdue
	OldPodStays
	UndoRefused
	NotRecorded
	RequestDenied
)

const evictFirst = "rebalance.maxSurge: 0 in a SchedulePolicy would evict first"

// wording gives each kind its reason, and its message with {subject} and {detail} to fill in.
var wording = [...]struct{ reason, message string }{
	OnTarget:            {v1alpha1.ReasonOnTarget, ""},
	Moving:              {v1alpha1.ReasonRebalancing, "pods are being moved"},
	AwaitingToken:       {v1alpha1.ReasonRebalancing, "pods are being moved"},
	AwaitingReplacement: {v1alpha1.ReasonRebalancing, "a move waits for the replacement {subject}: {detail}"},
	RuleChanged:         {v1alpha1.ReasonRebalancing, "the split was edited"},
	SurgeLowered:        {v1alpha1.ReasonRebalancing, "maxSurge was lowered"},
	Returned:            {v1alpha1.ReasonRebalancing, "the pod is with its controller"},
	NoRecord:            {v1alpha1.ReasonRebalancing, "no PodMove is under way for the pod"},
	Throttled:           {v1alpha1.ReasonRebalancing, "the eviction of pod {subject} was put off, and will be tried again: {detail}"},
	Settling:            {v1alpha1.ReasonSettling, "waiting for the drift and its destination to last settleTime"},
	AwaitingPlatform:    {v1alpha1.ReasonSettling, "the counts are right, and pods wait for settleTime to move to a preferred platform, such as {detail}"},
	Scaling:             {v1alpha1.ReasonSettling, "the workload is being scaled"},
	RollingOut:          {v1alpha1.ReasonRollingOut, "the workload is in mid-rollout"},
	Unavailable:         {v1alpha1.ReasonPodsUnavailable, "pod {subject} is not available: {detail}"},
	Missing:             {v1alpha1.ReasonPodsUnavailable, "pods are missing: {detail}"},
	Lingering:           {v1alpha1.ReasonSettling, "it has not finished scaling down: {detail}"},
	BudgetClosed:        {v1alpha1.ReasonBlockedByBudget, "the PodDisruptionBudget {subject} allows no eviction"},
	EvictionRefused:     {v1alpha1.ReasonBlockedByBudget, "the eviction of pod {subject} is refused: {detail}"},

	NoSuchKey:        {v1alpha1.ReasonNoSuchKey, "{detail}"},
	NoSuchValue:      {v1alpha1.ReasonNoSuchValue, "{detail}"},
	NoRoom:           {v1alpha1.ReasonNoRoom, "no node of a domain that is short can take a pod; see berth explain"},
	AwaitingNode:     {v1alpha1.ReasonNoRoom, "waiting for an autoscaler to add a node with {detail}"},
	NotAsked:         {v1alpha1.ReasonNoRoom, "a node with {subject} is needed, and no placeholder could be made to ask for it: {detail}"},
	RoomUnused:       {v1alpha1.ReasonNoRoom, "no pod could be moved to the room that was asked for, so none is asked for now; see berth explain"},
	AtMaximum:        {v1alpha1.ReasonNoRoom, "a pod is Pending, and every domain is at its maximum; raise a maxReplicas"},
	OldPodInTheWay:   {v1alpha1.ReasonNoRoom, "a new pod cannot run beside the one it replaces, as under required anti-affinity; " + evictFirst},
	BreaksConstraint: {v1alpha1.ReasonNoRoom, "every move would leave a hard topology spread or a required affinity broken"},
	BadDestination:   {v1alpha1.ReasonNoRoom, "a new pod could land on node {subject}, which is cordoned or not Ready"},

	Disabled:    {v1alpha1.ReasonRebalanceOff, "rebalancing is off in the configuration file"},
	ModeNever:   {v1alpha1.ReasonRebalanceOff, "rebalancing is off: the policy's rebalance.mode is not Automatic"},
	OptedOut:    {v1alpha1.ReasonRebalanceOff, "rebalancing is off: {subject} has " + apis.AnnotationRebalance + ": never"},
	UnknownMark: {v1alpha1.ReasonRebalanceOff, "{subject} is not moved, since it has " + apis.AnnotationRebalance + `: {detail}, and the only known value is "never"; write that, or remove the annotation`},
	Held:        {v1alpha1.ReasonRebalanceOff, "rebalancing is off since berth undo-moves was run"},
	NoRule:      {v1alpha1.ReasonRebalanceOff, "no rule splits the pods"},
	Paused:      {v1alpha1.ReasonPaused, "moves are paused; berth resume allows them"},
	Observing:   {v1alpha1.ReasonObserving, "pod {subject} would be moved now, but the policy's rebalance.mode is Observe"},

	NoReplicaSet:    {v1alpha1.ReasonNotMovable, "only the pods of a live ReplicaSet are moved, and with rebalance.statefulSets those of a StatefulSet"},
	OwnerUnreadable: {v1alpha1.ReasonNotMovable, "its owner {subject} cannot be read (grant that with the chart's scheduler.readOwners): {detail}"},
	LastPod:         {v1alpha1.ReasonNotMovable, "the move would evict the last available pod; only a Deployment that may surge can move that"},
	Marked:          {v1alpha1.ReasonNotMovable, "pod {subject} is marked {detail}"},
	LocalData:       {v1alpha1.ReasonNotMovable, "pod {subject} has data in the emptyDir volume {detail}; if that may be lost, set rebalance.discardEmptyDirs in the policy, or list it in the annotation " + SafeToEvictVolumes},
	OtherScheduler:  {v1alpha1.ReasonNotMovable, "pod {subject} belongs to the scheduler {detail}"},
	OnCordonedNode:  {v1alpha1.ReasonNotMovable, "pod {subject} is on the cordoned node {detail}"},
	SystemCritical:  {v1alpha1.ReasonNotMovable, "pod {subject} has the system-critical priority {detail}"},
	OwnsDevices:     {v1alpha1.ReasonNotMovable, "pod {subject} has devices from a ResourceClaimTemplate, which no dry run can place"},
	ExclusiveVolume: {v1alpha1.ReasonNotMovable, "pod {subject} has the PersistentVolumeClaim {detail}, which a pod on another node could not mount beside it"},
	RegistryDown:    {v1alpha1.ReasonNotMovable, "the registry of image {subject} does not answer, so a pod that is evicted first might not start on node {detail}"},
	WebhookDown:     {v1alpha1.ReasonNotMovable, "Berth's webhook does not answer, so the replacement of pod {subject} would go to the default scheduler"},
	ImageMissing:    {v1alpha1.ReasonNotMovable, "image {subject} was not found in its registry, so a new pod could not pull it"},
	ImageNotOnNode:  {v1alpha1.ReasonNotMovable, "image {subject} has the pull policy Never, and node {detail} does not list it"},
	ImageUnproven:   {v1alpha1.ReasonNoRoom, "the platforms of image {subject} are unknown, and no pod of the group is ready on {detail}"},
	ImageFailed:     {v1alpha1.ReasonNoRoom, "image {subject} {detail}; only a new pod tries that platform again"},
	ImageUnfit:      {v1alpha1.ReasonNoRoom, "{detail}"},

	BackingOff:               {v1alpha1.ReasonBackingOff, "{detail}"},
	QuotaFull:                {v1alpha1.ReasonBackingOff, "a quota leaves no room for an extra pod (" + evictFirst + "): {detail}"},
	ReplacementRefused:       {v1alpha1.ReasonBackingOff, "the replacement was refused: {detail}"},
	ReplacementUnschedulable: {v1alpha1.ReasonBackingOff, "the replacement {subject} could not be scheduled: {detail}"},
	ReplacementOnBadNode:     {v1alpha1.ReasonBackingOff, "the replacement {subject} was on node {detail}, which was cordoned or not Ready"},
	ReplacementUnsound:       {v1alpha1.ReasonBackingOff, "the replacement {subject} on node {detail} would have left a hard constraint broken"},
	ReplacementMisplaced:     {v1alpha1.ReasonBackingOff, "the replacement {subject} landed on node {detail}, in a domain that was not short"},
	Overdue:                  {v1alpha1.ReasonBackingOff, "a move did not finish within progressDeadlineSeconds: {detail}"},
	OldPodStays:              {v1alpha1.ReasonBackingOff, "pod {subject} could not be evicted within progressDeadlineSeconds: {detail}"},
	UndoRefused:              {v1alpha1.ReasonBackingOff, "pod {subject} could not be returned to its ReplicaSet: {detail}"},
	NotRecorded:              {v1alpha1.ReasonBackingOff, "no pod is moved, since its PodMove cannot be stored (are this release's CRDs and roles installed?): {detail}"},
	RequestDenied:            {v1alpha1.ReasonBackingOff, "the API server refused to move pod {subject}: {detail}"},
}

// Reason returns the cause's reason in a status.
func (c Cause) Reason() string {
	return c.Kind.words().reason
}

// Message says what is wrong and what to do, in at most about 1,000 bytes.
func (c Cause) Message() string {
	message := c.Kind.words().message
	if strings.Contains(message, "{") { // A replacer is costly to make, and most groups are on target.
		message = strings.NewReplacer("{subject}", phrase.Clip(c.Subject, 253), "{detail}", phrase.Clip(c.Detail, 500)).Replace(message)
	}
	message = strings.TrimSuffix(message, ": ")
	if c.Workload != "" {
		message = c.Workload + ": " + message
	}
	if !c.Until.IsZero() {
		message += "; waiting until " + c.Until.UTC().Format(time.RFC3339)
	}
	return message
}
