package move

import (
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"

	"github.com/berth-scheduler/berth/pkg/internal/image"
	"github.com/berth-scheduler/berth/pkg/internal/image/platform"
)

// Simulation is the dry run of one move.
type Simulation struct {
	Old *v1.Pod
	// Node is where the replacement would go, or nil, and Rivals holds every node that was scored.
	Node   *v1.Node
	Rivals []*v1.Node
	// Preempts holds the pods that the replacement would preempt there.
	Preempts []*v1.Pod
	// Unsound is true if that place would break a hard constraint once the old pod was gone.
	Unsound bool
	// WithoutOld is where the replacement would go if the old pod were gone already, or nil.
	WithoutOld *v1.Node
}

// Judge returns why a simulation's move must not be made.
func (g *Group) Judge(simulation Simulation) (Cause, bool) {
	gains := func(node *v1.Node) bool {
		if g.OnTarget() {
			return g.GainsPlatform(simulation.Old, node)
		}
		effect := g.effect(g.placeOf(g.nodeOf(simulation.Old)), g.placeOf(node))
		return effect < 0 || (effect == 0 && g.bringsHome(simulation.Old, node))
	}
	switch {
	case !gains(simulation.Node) && g.Surges() && gains(simulation.WithoutOld):
		return Cause{Kind: OldPodInTheWay}, true
	case !gains(simulation.Node):
		return Cause{Kind: NoRoom}, true
	case simulation.Unsound:
		return Cause{Kind: BreaksConstraint}, true
	}
	// Among equal nodes the scheduler draws lots. A surge can be undone if it draws badly, and an eviction cannot.
	destinations := []*v1.Node{simulation.Node}
	if !g.Surges() {
		destinations = g.rivalsInPlace(simulation)
	}
	for _, node := range destinations {
		if !isReady(node) || IsCordoned(node) {
			return Cause{Kind: BadDestination, Subject: node.Name}, true
		}
		if cause, doubtful := g.doubtImages(node); doubtful {
			return cause, true
		}
	}
	return Cause{}, false
}

func (g *Group) rivalsInPlace(simulation Simulation) []*v1.Node {
	return slices.DeleteFunc(slices.Clone(simulation.Rivals), func(node *v1.Node) bool { return g.placeOf(node) != g.placeOf(simulation.Node) })
}

// readySince returns how long the destination has had a Ready node that can take the replacement.
func (d *decider) readySince(simulation Simulation) time.Time {
	since := ReadySince(simulation.Node)
	for _, node := range d.rivalsInPlace(simulation) {
		if other := ReadySince(node); isReady(node) && other.Before(since) {
			since = other
		}
	}
	return since
}

// doubtImages returns why a node might not start the group's images. A working pod is not given up on trust.
// A surge keeps it, and so may try a platform, unless that has failed before.
func (g *Group) doubtImages(node *v1.Node) (Cause, bool) {
	kind := platform.NodeOf(node)
	for _, img := range g.Facts.Images {
		switch {
		case img.Missing() && (!g.Surges() || !img.HeldBy(node)):
			return Cause{Kind: ImageMissing, Subject: img.Name}, true
		case !g.Surges() && img.PullInDoubt(node):
			return Cause{Kind: RegistryDown, Subject: img.Name, Detail: node.Name}, true
		case img.NeverPulled() && !g.Surges() && !img.HeldBy(node):
			return Cause{Kind: ImageNotOnNode, Subject: img.Name, Detail: node.Name}, true
		case (image.Images{img}).Doubt(kind).Failed:
			return Cause{Kind: ImageFailed, Subject: img.Name, Detail: img.On(kind).String()}, true
		case !img.Known() && img.Source != image.Skipped && !img.Proven(kind) && !g.provenOn(node) && (!g.Surges() || img.Source == image.Preloaded):
			return Cause{Kind: ImageUnproven, Subject: img.Name, Detail: kind.Platform().String()}, true
		}
	}
	return Cause{}, false
}

// provenOn reports whether one of the group's pods is ready on the node's platform.
func (g *Group) provenOn(node *v1.Node) bool {
	want := platform.NodeOf(node).Platform()
	return slices.ContainsFunc(g.Pods, func(pod *v1.Pod) bool {
		host := g.nodeOf(pod)
		return host != nil && podutil.IsPodReady(pod) && platform.NodeOf(host).Platform() == want
	})
}
