package move

import (
	"cmp"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-scheduler/berth/pkg/apis/v1alpha1"
	"github.com/berth-scheduler/berth/pkg/internal/image"
	"github.com/berth-scheduler/berth/pkg/internal/image/platform"
	"github.com/berth-scheduler/berth/pkg/internal/spread/split"
)

// A group whose counts are right may still have pods on a platform that its rule prefers less. They are moved as after
// drift, one at a time. Each such move raises the pods' total weight and leaves the split as good as it was, so they
// come to an end. A preference that cannot be met is no fault: the group is then on target.

// preferenceMaxAge is how long it is believed that an image lacks a preferred platform.
const preferenceMaxAge = time.Hour

// seekPlatforms is for a group that is on target. It starts a move to a preferred platform, or says why not yet.
func (d *decider) seekPlatforms() Cause {
	top := topWeight(d.Rule.PreferredPlatforms)
	if top == 0 || !slices.ContainsFunc(d.Pods, func(pod *v1.Pod) bool { return d.weightOf(d.nodeOf(pod)) < top }) {
		d.Memory = Memory{Rule: d.Rule}
		return Cause{Kind: OnTarget}
	}
	s := d.Memory
	d.Memory = Memory{Rule: s.Rule, Retry: s.Retry, Search: s.Search, Searches: s.Searches, PreferringSince: s.PreferringSince}
	cause := Cause{Kind: OnTarget}
	if d.Pool == nil {
		cause = d.seekPlatform()
	}
	for i := range d.Owners {
		part := d.partDecider(i)
		part.Prefers = d.Prefers
		cause = part.seekPlatform()
		if d.adopt(part); cause.Kind != OnTarget || d.LookUp != NoLookUp || d.Next.Equal(d.Now) {
			return cause
		}
	}
	if !d.Prefers && d.LookUp == NoLookUp {
		d.Memory.PreferringSince = time.Time{}
	}
	return cause
}

// seekPlatform does that for one controller's pods.
func (d *decider) seekPlatform() Cause {
	onTarget, s := Cause{Kind: OnTarget}, &d.Memory
	if !d.Remakes() || (!d.Rule.Automatic && !d.Rule.Observe) {
		return onTarget
	}
	if d.Facts.CacheKey != image.CacheKey(d.Representative) || !d.Before(d.Facts.At.Add(preferenceMaxAge)) {
		d.LookUp = Cached
		return onTarget
	}
	candidates := d.candidatesAmong(d.eachPodOffPlatform)
	if len(candidates) == 0 {
		return onTarget
	}
	if d.Prefers = true; s.PreferringSince.IsZero() {
		s.PreferringSince = d.Now
	}
	if _, found := d.immovable(); found || d.rollingOut() || d.Before(d.backoffOf(v1alpha1.MoveForPreferredPlatform).Until) {
		return onTarget
	}
	if _, found := d.noPodToSpare(candidates); found {
		return onTarget
	}
	// The two clocks are kept apart, or a preference that has long found no room would waive the settle time of real drift.
	s.DriftSince = s.PreferringSince
	cause := d.search(candidates)
	s.DriftSince = time.Time{}
	if cause.Kind == Settling {
		cause.Kind, cause.Detail = AwaitingPlatform, slices.MaxFunc(d.Rule.PreferredPlatforms, byWeight).Platform.String()
	}
	if cause.Kind == AwaitingPlatform || cause.Kind == Observing || cause.Reason() == v1alpha1.ReasonRebalancing {
		return cause
	}
	return onTarget
}

func byWeight(a, b platform.Preference) int {
	return cmp.Compare(a.Weight, b.Weight)
}

func topWeight(preferences platform.Preferences) (top int64) {
	for _, p := range preferences {
		top = max(top, p.Weight)
	}
	return top
}

// weightOf returns how much the rule prefers a node, which may be nil.
func (g *Group) weightOf(node *v1.Node) int64 {
	if node == nil || len(g.Rule.PreferredPlatforms) == 0 {
		return 0
	}
	return g.Rule.PreferredPlatforms.WeightOf(platform.NodeOf(node))
}

// knownToRun reports whether a registry or a node has shown that the group's images run on a kind of node.
// To mend a split a surge may try a platform. A preference is not worth a guess.
func (g *Group) knownToRun(kind platform.Node) bool {
	return g.Facts.Images.KnownToRun(kind)
}

// eachPodOffPlatform is eachSurplusPod for the pods whose domain has a node of a better platform that runs their images.
func (g *Group) eachPodOffPlatform(consider func(pod *v1.Pod, mends, position int)) {
	open := slices.DeleteFunc(slices.Clone(g.Rule.PreferredPlatforms), func(p platform.Preference) bool { return !g.knownToRun(platform.NodeFor(p.Platform)) })
	top := topWeight(open)
	for domain, pods := range g.Placed {
		best := int64(0)
		for _, node := range g.Topology.Domains(g.Rule)[g.Layout.Shares[domain].Domain] {
			if best == top {
				break
			}
			if g.Rule.Admits(node) {
				best = max(best, open.WeightOf(platform.NodeOf(node)))
			}
		}
		for _, pod := range pods {
			if weight := g.weightOf(g.nodeOf(pod)); weight < best {
				consider(pod, mendsAll, int(weight))
			}
		}
	}
}

// GainsPlatform reports whether a pod of a group that is on target would be on a better platform on a node, which may be
// nil, and leave the weights and the zones as well served.
func (g *Group) GainsPlatform(pod *v1.Pod, node *v1.Node) bool {
	if g.weightOf(node) <= g.weightOf(g.nodeOf(pod)) || !g.knownToRun(platform.NodeOf(node)) {
		return false
	}
	return g.keepsSplit(g.placeOf(g.nodeOf(pod)), g.placeOf(node))
}

// keepsSplit reports whether a move leaves a group on target. The scheduler may choose another zone, or a domain of equal weight, that does as well.
func (g *Group) keepsSplit(from, to place) bool {
	if from == to || to.domain == outside {
		return from == to
	}
	counts, grid := moved(g.Actual, from.domain, to.domain), g.Layout.Grid
	return slices.Equal(counts, g.Layout.Target(g.Size(), counts)) && (grid == nil ||
		(from.cell != split.NoCell && to.cell != split.NoCell && grid.Unevenness(moved(g.Cells.Actual, from.cell, to.cell)) <= grid.Unevenness(g.Cells.Actual)))
}

// mayGainPlatform is mayGain for such a move. An old pod that still runs is better than a replacement that upsets the split.
func (d *decider) mayGainPlatform(m Move) bool {
	from, was := d.placeNamed(m.Spec.From, m.Spec.FromZone), d.weightOf(d.Topology.Node(m.Spec.FromNode))
	return d.missing() > 0 || slices.ContainsFunc(d.Pods, func(pod *v1.Pod) bool {
		node := d.nodeOf(pod)
		return m.Precedes(pod) && (node == nil || (d.weightOf(node) > was && (d.OnTarget() || d.effect(d.placeOf(node), from) >= 0)))
	})
}
