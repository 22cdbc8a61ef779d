package move

import (
	"time"

	appsv1 "k8s.io/api/apps/v1"
	deploymentutil "k8s.io/kubernetes/pkg/controller/deployment/util"

	"github.com/berth-scheduler/berth/pkg/internal/spread"
)

// A floor is a domain's minReplicas. If the domain has no room for an extra pod, the old revision holds it until the new one
// is complete elsewhere, and the rollout leaves it empty. That drift will not mend itself, so it need not settle.

// mendsFloor reports whether the search has found a move into a floor that a rollout has just left short.
// A destination that became Ready only after the rollout may be flapping, and must settle as ever.
func (d *decider) mendsFloor() bool {
	s := &d.Memory.Search
	rolledOut := d.lastRollout()
	return s.BelowFloor && !s.ReadySince.After(rolledOut) && d.Now.Before(rolledOut.Add(d.Rule.SettleTime))
}

// isBelowFloor is for a simulation that has passed.
func (g *Group) isBelowFloor(simulation Simulation) bool {
	domain := g.placeOf(simulation.Node).domain
	return domain != outside && domain != g.placeOf(g.nodeOf(simulation.Old)).domain && g.Actual[domain] < g.Layout.Shares[domain].Min
}

// lastRollout returns when the Deployment last made progress in replacing a revision, or zero. Scaling does not count as that.
func (g *Group) lastRollout() time.Time {
	deployment := g.deployment()
	if deployment == nil || spread.RevisionOf(deployment) < 2 || g.Set == nil {
		return time.Time{}
	}
	if progress := deploymentutil.GetDeploymentCondition(deployment.Status, appsv1.DeploymentProgressing); progress != nil {
		return progress.LastUpdateTime.Time
	}
	return g.Set.CreationTimestamp.Time // It has no progress deadline.
}
