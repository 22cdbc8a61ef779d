package live

import (
	"context"
	"fmt"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/duration"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	"github.com/berth-scheduler/berth/pkg/internal/configfile"
	"github.com/berth-scheduler/berth/pkg/internal/kube/lease"
	"github.com/berth-scheduler/berth/pkg/internal/spread"
)

// LeaderState is whether one of Berth's replicas is at work.
type LeaderState string

// The states.
const (
	HasLeader LeaderState = "Elected"
	NoLeader  LeaderState = "None"
	// LeaderUnknown is for a user who may not read the lease, and for a Berth that holds no election.
	LeaderUnknown LeaderState = "Unknown"
)

// Leader is what Berth's lease tells.
type Leader struct {
	State LeaderState `json:"state"`
	// Lease is its namespace and name, and is empty if none was read.
	Lease string `json:"lease,omitempty"`
	// Holder is set if there is a leader, and otherwise Message says why none is known.
	Holder  string `json:"holder,omitempty"`
	Message string `json:"message,omitempty"`
}

func (l Leader) String() string {
	switch l.State {
	case HasLeader:
		return l.Holder + " holds the lease " + l.Lease
	case NoLeader:
		return "none: " + l.Message + ", so Berth has no leader, and places and moves nothing"
	}
	return "unknown: " + l.Message
}

var noLease = Leader{State: LeaderUnknown, Message: "there is no lease, so Berth is not running or runs without leader election"}

// Leader returns the hub's on a Karmada control plane, and elsewhere the scheduler's.
func (r *Reader) Leader(ctx context.Context) Leader {
	if r.IsHub(ctx) {
		return r.hubsLeader(ctx, r.serverTime(ctx))
	}
	config, err := r.Config(ctx)
	if err != nil {
		return Leader{State: LeaderUnknown, Message: err.Error()}
	}
	return r.schedulersLeader(ctx, config, r.serverTime(ctx))
}

// schedulersLeader looks wherever an installation puts the lease, since the user may not be able to read the configuration that tells.
func (r *Reader) schedulersLeader(ctx context.Context, config *configfile.Config, now time.Time) Leader {
	election, own := config.LeaderElection, r.OwnNamespace(ctx)
	if !election.LeaderElect {
		return Leader{State: LeaderUnknown, Message: "leader election is off, so no lease tells whether Berth is running"}
	}
	leader := r.leader(ctx, now, election.ResourceName, election.ResourceNamespace, own)
	if leader != noLease {
		return leader
	}
	if _, err := r.Client.AppsV1().Deployments(own).Get(ctx, spread.SchedulerDeployment, metav1.GetOptions{}); err == nil {
		return Leader{State: NoLeader, Message: fmt.Sprintf("no pod of the Deployment %s/%s has ever taken the lease", own, spread.SchedulerDeployment)}
	}
	return leader
}

// leader goes by a lease that is held, or else by one that is not, in any of the namespaces.
func (r *Reader) leader(ctx context.Context, now time.Time, name string, namespaces ...string) Leader {
	best := noLease
	for _, namespace := range sets.List(sets.New(namespaces...)) {
		stored, err := r.Client.CoordinationV1().Leases(namespace).Get(ctx, name, metav1.GetOptions{})
		switch {
		case err == nil:
			if best = leaderBy(stored, now); best.State == HasLeader {
				return best
			}
		case apierrors.IsNotFound(err), best.State == NoLeader:
		case apierrors.IsForbidden(err):
			best.Message = "no permission to get the lease " + name
		default:
			best.Message = fmt.Sprintf("the lease %s/%s cannot be read: %v", namespace, name, err)
		}
	}
	return best
}

func leaderBy(stored *coordinationv1.Lease, now time.Time) Leader {
	name := stored.Namespace + "/" + stored.Name
	switch end := lease.HeldUntil(stored); {
	case end.IsZero():
		return Leader{State: NoLeader, Lease: name, Message: "nobody holds the lease " + name}
	case !now.Before(end):
		return Leader{State: NoLeader, Lease: name, Message: fmt.Sprintf("the lease %s ran out %s ago", name, duration.HumanDuration(now.Sub(end)))}
	}
	return Leader{State: HasLeader, Lease: name, Holder: ptr.Deref(stored.Spec.HolderIdentity, "")}
}
