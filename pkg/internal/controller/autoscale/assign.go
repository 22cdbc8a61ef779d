package autoscale

import (
	"cmp"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/component-helpers/storage/ephemeral"
	"k8s.io/utils/ptr"

	"github.com/berth-scheduler/berth/pkg/apis"
	"github.com/berth-scheduler/berth/pkg/internal/spread"
	"github.com/berth-scheduler/berth/pkg/internal/spread/home"
	"github.com/berth-scheduler/berth/pkg/internal/spread/split"
)

// pinTimeout is how long a pod that could have spilled may wait for the home that it is pinned to.
const pinTimeout = 2 * time.Minute

// assignment is one review's count of homes, which grows as it gives more.
type assignment struct {
	*Ungater
	topology *spread.Topology
	groups   map[spread.GroupKey]*counted
}

type counted struct {
	*spread.Homes
	layout spread.Layout
	// size is how many pods the group is heading for.
	size int
	// owner is that of the pod which the layout was made for.
	owner types.UID
}

func (u *Ungater) newAssignment() *assignment {
	return &assignment{u, u.Topologies.Borrow(), map[spread.GroupKey]*counted{}}
}

// groupOf returns nil for a pod that is to have no home. One whose rule cannot be read gets its reason from the scheduler.
func (a *assignment) groupOf(pod *v1.Pod) (*spread.Group, *counted) {
	group, _ := a.Resolver.GroupOf(pod)
	if group == nil || !group.Autoscaled || !a.Splits(pod) {
		return nil, nil
	}
	// The members of a pool may differ in the nodes that they can use, and so in their domains.
	owner := ptr.Deref(spread.ControllerOf(pod), metav1.OwnerReference{UID: pod.UID}).UID
	if c := a.groups[group.Key]; c == nil || (group.Key.Pool && c.owner != owner && group.Rule.DependsOnUsableNodes()) {
		bare := home.Stripped(pod)
		layout := group.Layout(a.topology, a.topology.LargeEnough(bare, a.Usable(bare)))
		a.groups[group.Key] = &counted{a.countHomes(group, layout), layout, a.Resolver.Size(group, pod), owner}
	}
	return group, a.groups[group.Key]
}

// countHomes knows what has been decided, which the cache shows only later. The index hears of a pod before
// its grant is dropped, so under the lock each home is in one of the two.
func (a *assignment) countHomes(group *spread.Group, layout spread.Layout) *spread.Homes {
	a.mu.Lock()
	defer a.mu.Unlock()
	members := a.Index.Members(group.Key, a.Splits)
	members.Group = group
	return members.CountHomes(layout, a.topology, func(pod *v1.Pod) home.Home {
		switch w := a.waiting[pod.Namespace][pod.UID]; {
		case w != nil && w.grant != nil:
			return w.grant.home
		case w != nil && w.remake:
			return home.Home{}
		}
		return home.Of(pod)
	})
}

// grantFor gives a gated pod the home with the lowest next slot, unless a rollout needs it in another. A move's replacement gets the move's destination.
func (a *assignment) grantFor(pod *v1.Pod) grant {
	group, homes := a.groupOf(pod)
	if group == nil {
		return grant{}
	}
	var g grant
	ownSlot := group.Workload.OwnSlot(pod)
	volumes := a.volumeTerms(pod)
	suits := func(h home.Home) bool {
		said := group.Terms(h, a.topology)
		return home.Suits(said, pod) && !slices.ContainsFunc(volumes, func(terms []v1.NodeSelectorTerm) bool { return !home.Meets(said, terms) })
	}
	// A pin is for good, so a strict split gives its ties to the domains that are known to have nodes.
	known := func(h home.Home) bool {
		return suits(h) && (!group.Rule.Strict || ownSlot > 0 || len(a.topology.Domains(group.Rule)[h.Domain]) > 0)
	}
	var choices []func(home.Home) bool
	for _, place := range a.Resolver.Arrivals(pod, homes.layout, a.topology, homes.InDomains, homes.InCells, func() int { return homes.size }) {
		wanted := group.HomeAt(homes.layout, place.Domain, place.Cell)
		choices = append(choices, func(h home.Home) bool {
			return h.Domain == wanted.Domain && (h.Zone == "" || wanted.Zone == "" || h.Zone == wanted.Zone) && known(h)
		})
	}
	d, cell, ok := 0, split.NoCell, false
	for _, allows := range append(choices, known, suits) {
		if d, cell, ok = homes.Next(homes.size, ownSlot, allows); ok {
			break
		}
	}
	m, replaces := a.takeMove(group.Key, pod)
	if replaces {
		if to, listed := homes.layout.Index(m.Spec.To); listed {
			d, cell, ok = to, homes.layout.Cell(to, m.Spec.ToZone), true
		}
		if m.Spec.Pinned {
			g.pin = home.ForRepair
		}
	}
	if !ok {
		return grant{}
	}
	g.home = group.HomeAt(homes.layout, d, cell)
	said := group.Terms(g.home, a.topology)
	if len(said) == 0 {
		return grant{}
	}
	if group.Rule.Strict && spread.IsRemade(pod) {
		g.pin = cmp.Or(g.pin, home.ForStrict)
	} else if !replaces && a.waitsForScaleUp(pod, group, homes, d, g.home) {
		g.pin = home.ForScaleUp
	}
	if g.term = said[0]; g.pin != home.Unpinned {
		g.pinTerms = group.Terms(g.home.Pinned(g.pin), a.topology)
	}
	homes.Add(d, cell, 1)
	return g
}

// volumeTerms returns the node affinity of each of a pod's bound volumes.
func (a *assignment) volumeTerms(pod *v1.Pod) [][]v1.NodeSelectorTerm {
	var all [][]v1.NodeSelectorTerm
	core := a.Informers.Core().V1()
	for _, volume := range pod.Spec.Volumes {
		name := ephemeral.VolumeClaimName(pod, &volume)
		if volume.PersistentVolumeClaim != nil {
			name = volume.PersistentVolumeClaim.ClaimName
		} else if volume.Ephemeral == nil {
			continue
		}
		claim, err := core.PersistentVolumeClaims().Lister().PersistentVolumeClaims(pod.Namespace).Get(name)
		if err != nil {
			continue
		}
		if bound, err := core.PersistentVolumes().Lister().Get(claim.Spec.VolumeName); err == nil && bound.Spec.NodeAffinity != nil && bound.Spec.NodeAffinity.Required != nil {
			all = append(all, bound.Spec.NodeAffinity.Required.NodeSelectorTerms)
		}
	}
	return all
}

// isStranded reports whether a Pending pod must be made again, since its home is no longer its rule's and cannot be changed.
// An unpinned pod can go elsewhere, but under a strict rule an autoscaler would not see that it has to.
func (a *assignment) isStranded(pod *v1.Pod, waited time.Duration) bool {
	if !spread.IsRemade(pod) || !a.Resolver.Cached(pod) || !a.Splits(pod) || inheritsHome(a.Resolver.WorkloadOf(pod)) {
		return false
	}
	pin := home.PinOf(pod)
	group, homes := a.groupOf(pod)
	if group == nil {
		return pin != home.Unpinned
	}
	d, cell, ok := homes.layout.HomeIn(home.Of(pod))
	if ok && home.IsOutdated(pod, group.Terms(home.Of(pod), a.topology)) {
		return true
	}
	if !group.Rule.Strict {
		return pin == home.ForStrict || (pin != home.Unpinned && (!ok || a.givesUp(pod, group, waited)))
	}
	if ok && pin == home.ForScaleUp && a.givesUp(pod, group, waited) { // Its rule has become strict, and the next pod may choose its zone.
		return true
	}
	if ok && homes.Excess(d, homes.size) > 0 {
		homes.Add(d, cell, -1)
		return true
	}
	return !ok
}

// inheritsHome reports whether a template was copied from a pod with a home. Every new pod would have the same.
func inheritsHome(w spread.Workload) bool {
	if set, ok := w.Object.(*appsv1.StatefulSet); ok {
		return metav1.HasAnnotation(set.Spec.Template.ObjectMeta, apis.AnnotationHome)
	}
	return w.ReplicaSet != nil && metav1.HasAnnotation(w.ReplicaSet.Spec.Template.ObjectMeta, apis.AnnotationHome)
}

func byAge(a, b *v1.Pod) int {
	return cmp.Or(a.CreationTimestamp.Compare(b.CreationTimestamp.Time), cmp.Compare(len(a.Name), len(b.Name)), cmp.Compare(a.Name, b.Name))
}
