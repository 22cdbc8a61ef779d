// Package clusters divides an object's replicas among the members of a fleet, by the slot sequence. It does no I/O.
// The hub and the commands that ask a hub both call it.
package clusters

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/go-logr/logr"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	corehelpers "k8s.io/component-helpers/scheduling/corev1"

	"github.com/berth-scheduler/berth/pkg/internal/kube/custom"
	"github.com/berth-scheduler/berth/pkg/internal/kube/karmada"
	"github.com/berth-scheduler/berth/pkg/internal/spread"
)

// Key names an object of the hub, and its copies. Like the name of a binding, it leaves the API group out.
type Key struct{ Kind, Namespace, Name string }

// String returns the object as kubectl names it.
func (k Key) String() string { return k.Kind + "/" + k.Name }

// GetNamespace returns the object's namespace.
func (k Key) GetNamespace() string { return k.Namespace }

// Member is a cluster, as one object finds it.
type Member struct {
	Name string
	// Labels has the name too, under kubernetes.io/metadata.name.
	Labels labels.Set
	// Since is when it last became Ready, or stopped being so.
	Since time.Time
	// Closed is why it takes nothing new, whatever its nodes, or nil.
	Closed *Obstacle
}

// Members describes Clusters for an object of a kind, in order of name.
func Members(all []*karmada.Cluster, kind schema.GroupVersionKind, tolerations []v1.Toleration) []Member {
	members := make([]Member, len(all))
	for i, cluster := range all {
		ready, since := cluster.Ready()
		m := Member{Name: cluster.Name, Labels: labels.Merge(cluster.Labels, labels.Set{v1.LabelMetadataName: cluster.Name}), Since: since.Time}
		evicts, evicting := untolerated(cluster, tolerations, v1.TaintEffectNoExecute)
		bars, barring := untolerated(cluster, tolerations, v1.TaintEffectNoSchedule)
		switch fault := custom.FaultOf(cluster); {
		case fault != nil: // It may lack its taints, or look as if it had never been Ready.
			m.Closed = &Obstacle{Kind: Unreadable, Detail: "its Cluster is invalid: " + fault.Error(), Since: m.Since}
		case !ready:
			m.Closed = &Obstacle{Kind: Lost, Since: m.Since}
		case cluster.DeletionTimestamp != nil:
			m.Closed = &Obstacle{Kind: Leaving}
		case evicting:
			m.Closed = &Obstacle{Kind: Draining, Detail: evicts.ToString()}
		case barring:
			m.Closed = &Obstacle{Kind: Tainted, Detail: bars.ToString()}
		case cluster.Lacks(kind):
			m.Closed = &Obstacle{Kind: NoAPI, Detail: kind.GroupVersion().String() + " " + kind.Kind}
		}
		members[i] = m
	}
	slices.SortFunc(members, func(a, b Member) int { return cmp.Compare(a.Name, b.Name) })
	return members
}

// untolerated passes over the two taints that only follow the Ready condition.
func untolerated(cluster *karmada.Cluster, tolerations []v1.Toleration, effect v1.TaintEffect) (v1.Taint, bool) {
	return corehelpers.FindMatchingUntoleratedTaint(logr.Discard(), cluster.Spec.Taints, tolerations, func(taint *v1.Taint) bool {
		return taint.Effect == effect && taint.Key != karmada.TaintNotReady && taint.Key != karmada.TaintUnreachable
	}, false)
}

// SelectedBy reports whether a rule may use the member at all.
func (m Member) SelectedBy(rule *spread.Rule) bool {
	return rule.ClusterSelector.Matches(m.Labels)
}

// Missing returns the values that a rule lists and that none of the members it selects has.
func Missing(rule *spread.Rule, members []Member) []string {
	var missing []string
	for _, share := range rule.Shares {
		if !slices.ContainsFunc(members, func(m Member) bool {
			value, _ := rule.ValueIn(m.Labels)
			return value == share.Domain && m.SelectedBy(rule)
		}) {
			missing = append(missing, share.Domain)
		}
	}
	return missing
}

// Obstacle is why a member cannot hold some number of replicas.
type Obstacle struct {
	Kind ObstacleKind
	// Detail is the taint, the API, the error or what the scheduler's plugins say.
	Detail string
	// Holds is how many replicas a Full member has room for.
	Holds int
	// Autoscaled is true if a Full member's autoscaler would see the pods that do not fit.
	Autoscaled bool
	// Since is when a member was Lost, or became Unreadable.
	Since time.Time
}

// ObstacleKind is the kind of an obstacle.
type ObstacleKind int

// The kinds, which String describes.
const (
	Full ObstacleKind = iota + 1
	Unfit
	NoAPI
	Tainted
	Draining
	Leaving
	Lost
	Unreadable
	// Unread is a member that is not known yet, or whose verdict waits for a registry.
	Unread
	// GivenUp is a member that has been Unreadable for too long to wait for.
	GivenUp
)

// Is reports whether an obstacle, which may be nil, is of one of the kinds.
func (o *Obstacle) Is(kinds ...ObstacleKind) bool {
	return o != nil && slices.Contains(kinds, o.Kind)
}

// Bars reports whether the member would not take the pod even if it were Ready and empty.
func (o *Obstacle) Bars() bool {
	return o.Is(Unfit, NoAPI, Tainted, Draining, Leaving)
}

// InDoubt reports whether the member may have room after all. Its slots then wait for it.
func (o *Obstacle) InDoubt() bool {
	return o.Is(Unreadable, Unread)
}

// String returns what is wrong, worded to follow the member's name.
func (o *Obstacle) String() string {
	switch o.Kind {
	case Full:
		return fmt.Sprintf("has room for %d: %s", o.Holds, o.Detail)
	case Unfit:
		return "has no node that can run the pod: " + o.Detail
	case NoAPI:
		return "does not serve " + o.Detail
	case Tainted, Draining:
		return "has the untolerated taint " + o.Detail
	case Leaving:
		return "is being removed from the fleet"
	case Lost:
		return "has not been Ready since " + o.Since.UTC().Format(time.RFC3339)
	case Unread:
		return "has not been judged yet: " + o.Detail
	default:
		return "cannot be read, so its room is unknown: " + o.Detail
	}
}

// Room says whether a member can hold n replicas, its own among them. Nil is yes.
type Room func(member string, n int) *Obstacle

// Pods is what a member shows of one workload's pods.
type Pods struct {
	// Running counts those that take up room: the unfinished, and the terminating within their grace period.
	Running int
	// Pending counts those with no node, and Unschedulable those of them that a scheduler has refused.
	Pending, Unschedulable int
	// UnschedulableSince is when the oldest of those was created.
	UnschedulableSince time.Time
	// Draining counts the ready ones on cordoned nodes.
	Draining int
	// Scheduler is named by a pod that no scheduler has answered, and Since is when the oldest such pod was created.
	Scheduler string
	Since     time.Time
}
