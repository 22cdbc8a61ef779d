package move

import (
	"time"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	deploymentutil "k8s.io/kubernetes/pkg/controller/deployment/util"
	"k8s.io/utils/ptr"

	"github.com/berth-scheduler/berth/pkg/apis/v1alpha1"
	"github.com/berth-scheduler/berth/pkg/internal/image"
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

// Owner is what was observed of the controller of some pods.
type Owner struct {
	// Set is the ReplicaSet that makes the pods, or nil.
	Set *appsv1.ReplicaSet
	// RollingOut is true if the set's owner has another that is not empty.
	RollingOut bool
	Facts      Facts
}

// Facts is what only a registry or a request to the API server can tell. It is looked up aside, when asked for.
type Facts struct {
	// At is zero before the first look-up.
	At        time.Time
	Confirmed bool
	// CacheKey is that of the group's representative at the time.
	CacheKey string
	Images   image.Images
	// OwnerAnnotations and OwnerError are for an owner of the ReplicaSet that no informer has.
	OwnerAnnotations map[string]string
	OwnerError       string
}

func (g *Group) replicas() int {
	return int(ptr.Deref(g.Set.Spec.Replicas, 1))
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

// budgetForbids spares the API server an eviction that it would refuse. The API server has the last word.
func (g *Group) budgetForbids(pod *v1.Pod) (Cause, bool) {
	for _, budget := range g.Budgets {
		selector, err := metav1.LabelSelectorAsSelector(budget.Spec.Selector)
		closed := budget.Status.DisruptionsAllowed < 1 || budget.Status.ObservedGeneration < budget.Generation
		if err == nil && closed && selector.Matches(labels.Set(pod.Labels)) {
			return Cause{Kind: BudgetClosed, Subject: budget.Name}, true
		}
	}
	return Cause{}, false
}
