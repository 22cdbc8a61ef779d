package decision

import (
	"slices"

	"github.com/berth-scheduler/berth/pkg/internal/move"
	"github.com/berth-scheduler/berth/pkg/internal/spread/clusters"
)

// limit is how many of the binding's replicas a member can go on running, and why no more if that is not all.
type limit struct {
	keeps int
	why   *clusters.Obstacle
	// growing is true if some of them wait for its autoscaler.
	growing bool
}

func (d *decider) isLost(member string) bool {
	return d.members[member].Closed.Is(clusters.Lost)
}

func (d *decider) areLost(members clusters.Counts) bool {
	return !slices.ContainsFunc(members.Names(), func(member string) bool { return !d.isLost(member) })
}

// unsummed is State.Unsummed. Karmada counts a copy again once it has applied a change to it, so a copy with no change due is not named.
func (d *decider) unsummed() []string {
	return slices.DeleteFunc(d.counts.Names(), func(member string) bool {
		return !d.isLost(member) || d.Mobility != move.Movable || (d.counts[member] >= d.Workload.Counts[member] && !slices.Contains(d.State.Unsummed, member))
	})
}

// available counts the pods of a member that can be relied on. Karmada goes on reporting those of a lost one.
func (d *decider) available(member string) int {
	if d.isLost(member) {
		return 0
	}
	return min(d.Copies[member].Available, d.counts[member])
}

// rolling reports whether a member may have pods of an earlier template.
func (d *decider) rolling(member string) bool {
	c := d.Copies[member]
	return c.Replicas > 0 && (c.Generation < d.State.TemplateSince || c.Updated < c.Replicas)
}

// proven counts a member's pods that are surely both available and of the template.
func (d *decider) proven(member string) int {
	if c := d.Copies[member]; c.Generation >= d.State.TemplateSince {
		return max(c.Available-(c.Replicas-c.Updated), 0)
	}
	return 0
}

func (d *decider) limit(member string) limit {
	l, known := d.limits[member]
	if !known {
		l = d.findLimit(member)
		d.limits[member] = l
	}
	return l
}

// findLimit takes replicas from a member only on two grounds at once: the measure, and what the member shows.
func (d *decider) findLimit(member string) limit {
	has, closed, c := d.Workload.Counts[member], d.members[member].Closed, d.Copies[member]
	switch {
	case has == 0 || d.Mobility != move.Movable:
		return limit{keeps: has}
	case closed.Is(clusters.Lost):
		if d.Rule != nil && !d.Before(closed.Since.Add(d.Rule.FailoverAfter)) {
			return limit{why: closed}
		}
		return limit{keeps: has}
	case closed.Is(clusters.Draining, clusters.Leaving):
		return limit{why: closed}
	case d.proven(member) >= has:
		return limit{keeps: has}
	}
	obstacle, keeps := d.Room(member, has), has
	switch {
	case obstacle.Is(clusters.Unfit):
		keeps = 0
	case obstacle.InDoubt():
		d.WantsRoom = true
	case !obstacle.Is(clusters.Full) || c.Pods.Unschedulable == 0:
	case d.awaitsNode(member, obstacle):
		return limit{keeps: has, growing: true}
	case d.rolling(member):
		keeps = obstacle.Holds
	default:
		keeps = max(obstacle.Holds, has-c.Pods.Unschedulable)
	}
	if keeps == has {
		return limit{keeps: has}
	}
	return limit{keeps: max(keeps, d.proven(member)), why: obstacle}
}

// room says whether a member can hold n replicas.
func (d *decider) room(member string, n int) *clusters.Obstacle {
	l := d.limit(member)
	_, listed := d.Workload.Counts[member]
	switch {
	case n <= l.keeps:
		return nil
	case l.why != nil:
		return l.why
	case d.members[member].Closed != nil:
		return d.members[member].Closed
	case !listed && d.Copies[member].Replicas > 0:
		// Its status would pass for that of the new replicas.
		return &clusters.Obstacle{Kind: clusters.Unread, Detail: "Karmada is still removing its old copy"}
	}
	obstacle := d.Room(member, n)
	if d.countsOnGrowth && d.mayGrow(member, obstacle) {
		return nil
	}
	if obstacle.Is(clusters.Unreadable) && !d.Before(obstacle.Since.Add(d.rule.FailoverAfter)) {
		return &clusters.Obstacle{Kind: clusters.GivenUp, Detail: obstacle.Detail}
	}
	return obstacle
}

// barred says why a member is no discovered domain: it could not run the pod if it were empty. A lost one stays a
// domain, so that the status shows what it lacks, unless that would keep its share from running anywhere.
func (d *decider) barred(m clusters.Member) *clusters.Obstacle {
	obstacle := d.room(m.Name, 1)
	if obstacle.Bars() || (obstacle.Is(clusters.Lost) && d.rule.Strict) {
		return obstacle
	}
	return nil
}
