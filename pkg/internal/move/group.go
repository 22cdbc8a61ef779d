package move

import (
	"cmp"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	corelisters "k8s.io/client-go/listers/core/v1"
	deploymentutil "k8s.io/kubernetes/pkg/controller/deployment/util"

	"github.com/berth-scheduler/berth/pkg/apis/v1alpha1"
	"github.com/berth-scheduler/berth/pkg/internal/spread"
)

// Group is what was observed of one group.
type Group struct {
	*spread.Counts
	Topology *spread.Topology
	// SetDeletionCost is the plugin's argument.
	SetDeletionCost bool
	Owner
	// Owners is for a pool, and goes with its Sets.
	Owners []Owner
	// Budgets holds those of the group's namespace.
	Budgets []*policyv1.PodDisruptionBudget
	// Claims finds those of the group's namespace.
	Claims corelisters.PersistentVolumeClaimNamespaceLister
	Switches
	// LeaderSince is when this rebalancer started.
	LeaderSince time.Time

	// Policy is the rule's, or nil. FormerPolicyDeleted is about the rule in the memory.
	Policy              *v1alpha1.SchedulePolicy
	FormerPolicyDeleted bool

	// Room changes whenever the cluster may have gained room.
	Room int64
	// AskedSince is when the group's oldest placeholder was made, perhaps by an earlier leader. It is zero if there is none.
	AskedSince time.Time

	// Simulate dry-runs the move of each candidate of a group, until one passes Judge.
	Simulate func(g *Group, candidates []*v1.Pod) []Simulation
	// Breaks reports whether a move's replacement would break a hard constraint once the old pod was gone.
	Breaks func(g *Group, m Move) bool
	// TakeToken reports whether the limit on the cluster's moves lets this group start one.
	TakeToken func() bool
}

func (g *Group) deployment() *appsv1.Deployment {
	deployment, _ := g.Workload.Object.(*appsv1.Deployment)
	return deployment
}

// surge returns how many extra pods moves may make. With none they evict first.
func (g *Group) surge() int {
	if deployment := g.deployment(); deployment != nil {
		return min(g.Rule.MaxSurge, int(deploymentutil.MaxSurge(*deployment)))
	}
	return 0
}

// Surges reports whether the group's moves make before they break.
func (g *Group) Surges() bool {
	return g.surge() > 0
}

func (g *Group) progressDeadline() time.Duration {
	seconds := int32(600)
	if deployment := g.deployment(); deployment != nil && deploymentutil.HasProgressDeadline(deployment) {
		seconds = *deployment.Spec.ProgressDeadlineSeconds
	}
	return time.Duration(seconds) * time.Second
}

func (g *Group) nodeOf(pod *v1.Pod) *v1.Node {
	return g.Topology.Node(pod.Spec.NodeName)
}

// missing is how many pods the controller has yet to create. It is negative during a scale-down.
func (g *Group) missing() int {
	if !g.Remakes() {
		return 0
	}
	return g.replicas() - len(g.Pods)
}

// rollingOut reports whether the controller is changing its pods. A StatefulSet that holds an update back would apply it to a pod that is moved.
func (g *Group) rollingOut() bool {
	if set := g.Stateful; set != nil && g.Rule.StatefulSets {
		return set.Status.ObservedGeneration < set.Generation ||
			slices.ContainsFunc(g.Pods, func(pod *v1.Pod) bool {
				return pod.Labels[appsv1.StatefulSetRevisionLabel] != set.Status.UpdateRevision
			})
	}
	return g.RollingOut
}

// limit is how many moves may be under way.
func (g *Group) limit() int {
	if g.Stateful != nil {
		return 1
	}
	return cmp.Or(g.surge(), g.Rule.MaxUnavailable)
}
