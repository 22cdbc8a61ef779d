package decision

import (
	"cmp"
	"maps"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	deploymentutil "k8s.io/kubernetes/pkg/controller/deployment/util"
	"k8s.io/utils/ptr"

	"github.com/berth-scheduler/berth/pkg/internal/kube/phrase"
	"github.com/berth-scheduler/berth/pkg/internal/kube/workload"
	"github.com/berth-scheduler/berth/pkg/internal/spread/clusters"
)

// Karmada sends a new template to all members at once, so each has its part of the strategy before a rollout begins.
// Only the surge is dealt beforehand. What may be unavailable is dealt once a rollout is seen, by the pods that are down then.

// Pace is how far a rollout may stray from the replicas, in a fleet or in one member. A member with the zero value waits its turn.
type Pace struct {
	MaxSurge       int `json:"maxSurge,omitempty"`
	MaxUnavailable int `json:"maxUnavailable,omitempty"`
}

// paceOf returns nil for an object that has no rolling update, or whose owner rolls it out by partition.
func paceOf(object workload.Object, replicas int) *Pace {
	switch o := object.(type) {
	case *appsv1.Deployment:
		if rolling := o.Spec.Strategy.RollingUpdate; rolling != nil {
			if surge, unavailable, err := deploymentutil.ResolveFenceposts(rolling.MaxSurge, rolling.MaxUnavailable, int32(replicas)); err == nil {
				return &Pace{int(surge), int(unavailable)}
			}
		}
	case *appsv1.StatefulSet:
		rolling := ptr.Deref(o.Spec.UpdateStrategy.RollingUpdate, appsv1.RollingUpdateStatefulSetStrategy{})
		if o.Spec.UpdateStrategy.Type != appsv1.OnDeleteStatefulSetStrategyType && ptr.Deref(rolling.Partition, 0) == 0 {
			unavailable, _ := intstr.GetScaledValueFromIntOrPercent(rolling.MaxUnavailable, replicas, false) // The default is an error, and 0.
			return &Pace{MaxUnavailable: max(unavailable, 1)}
		}
	}
	return nil
}

// dealPaces divides the workload's pace among the members that have replicas. A member with no entry follows the whole strategy.
func (d *decider) dealPaces() map[string]Pace {
	given, former := d.counts.Plus(nil).Compact(), d.State.Paces
	if d.Pace == nil || len(given) < 2 || (former == nil && !slices.ContainsFunc(given.Names(), func(member string) bool { return d.available(member) > 0 })) {
		return nil
	}
	paces := map[string]Pace{}
	surge, unavailable, down, rolling, resting := clusters.Counts{}, clusters.Counts{}, clusters.Counts{}, clusters.Counts{}, clusters.Counts{}
	var begun []string
	for member, n := range given {
		c := d.Copies[member]
		was, had := former[member]
		switch {
		case d.isLost(member) || !c.Applied:
			if had {
				paces[member] = was
			}
		case c.Replicas == 0: // A copy that waits its turn from the start would never make a pod.
		case d.rolling(member) || !c.Observed:
			if !had {
				was = *d.Pace
			}
			if was != (Pace{}) { // It may have begun, and so keeps its part.
				surge[member], unavailable[member], begun = min(was.MaxSurge, n), min(was.MaxUnavailable, n), append(begun, member)
			}
			fallthrough
		default:
			if d.rolling(member) {
				rolling[member] = n
			} else {
				resting[member] = n
			}
		}
		down[member] = n - d.available(member)
	}
	// The parts that are kept can be more than the whole, as after a scale-down.
	surge, unavailable = within(d.Pace.MaxSurge, surge, given), within(d.Pace.MaxUnavailable, unavailable, given)
	taken := max(d.Replicas-given.Total(), 0)
	for member := range given {
		taken += max(down[member], unavailable[member])
	}
	resting.Deal(rolling.Deal(d.Pace.MaxSurge-surge.Total(), surge, given), surge, given)
	// A StatefulSet's status can have the new generation and the old counts, and would then pass for done. So only a member
	// that has shown old pods may stop any. To replace a pod that is down already costs nothing.
	outdated := maps.Clone(rolling)
	maps.DeleteFunc(outdated, func(member string, _ int) bool { return d.Copies[member].Updated >= d.Copies[member].Replicas })
	left := outdated.Deal(d.Pace.MaxUnavailable-unavailable.Total(), unavailable, down)
	outdated.Deal(min(left, d.Pace.MaxUnavailable-taken), unavailable, given)
	for member := range rolling.Plus(resting) {
		paces[member] = Pace{surge[member], unavailable[member]}
	}
	for _, member := range begun {
		if paces[member] == (Pace{}) { // To be paused in mid-rollout would cost it pods that serve.
			paces[member] = Pace{MaxSurge: 1}
		}
	}
	return paces
}

// within returns as much of what the members hold as a limit allows.
func within(limit int, held, given clusters.Counts) clusters.Counts {
	kept := clusters.Counts{}
	given.Deal(limit, kept, held)
	return kept
}

// noteTurns says of each member that waits its turn whom it waits for.
func (d *decider) noteTurns(notes map[string]string) {
	var waiting, going []string
	for _, member := range d.counts.Names() {
		switch pace, paced := d.State.Paces[member]; {
		case !paced || !d.rolling(member):
		case pace == Pace{}:
			waiting = append(waiting, member)
		default:
			going = append(going, member)
		}
	}
	why := "the pods that are down are available"
	if len(going) > 0 {
		why = "the rollout has ended in " + phrase.Some(going, 3)
	}
	for _, member := range waiting {
		notes[member] = cmp.Or(notes[member], "waits to roll out until "+why)
	}
}
