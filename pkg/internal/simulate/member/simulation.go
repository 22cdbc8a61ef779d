package member

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/util/uuid"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/berth-scheduler/berth/pkg/internal/image"
	"github.com/berth-scheduler/berth/pkg/internal/kube/workload"
	"github.com/berth-scheduler/berth/pkg/internal/simulate"
	"github.com/berth-scheduler/berth/pkg/internal/spread/clusters"
)

// Trial is one workload's dry run in one member. It places replicas as it is asked about more of them.
// Nothing else may use the copy until the trial ends.
//
// The workload's own pods never stand in its way. Those of its template that run where they can count as replicas
// that fit, even on a node that takes no new pod. The others are taken out, and placed anew.
type Trial struct {
	ctx    context.Context
	copy   *Copy
	owner  clusters.Key
	images image.Images
	// spec is the template's, and model the pod that the member's API server would make of it.
	spec  *v1.PodSpec
	model *v1.Pod

	// held and out are the member's own pods, and placed the trial's.
	held, out, placed []*v1.Pod
	// limit is why no more fit, once that is known.
	limit *clusters.Obstacle
}

// Try begins a trial.
func (c *Copy) Try(ctx context.Context, owner clusters.Key, w workload.Workload, images image.Images) *Trial {
	t := &Trial{ctx: ctx, copy: c, owner: owner, images: images, spec: w.PodSpec}
	if err := c.load(); err != nil {
		t.limit = &clusters.Obstacle{Kind: clusters.Unread, Detail: err.Error()}
		return t
	}
	expansion := c.admission.Expand(w)
	t.model = expansion.Model
	t.model.Spec.SchedulingGroup, t.images = nil, images.Informed(c.sim.Evidence, t.model)
	c.admission.DropUnmade(t.model)
	if expansion.Refusal != nil {
		t.limit = &clusters.Obstacle{Kind: clusters.Unfit, Detail: expansion.Refusal.Error()}
	}
	for _, pod := range slices.SortedFunc(maps.Values(c.pods[owner]), simulate.ByName) {
		if t.holds(pod) {
			t.held = append(t.held, pod)
		} else if pod.Spec.NodeName != "" {
			t.out = append(t.out, pod)
		}
	}
	c.remove(t.out...)
	if claim := c.claims[owner]; claim != nil && equality.Semantic.DeepEqual(claim.spec, t.spec) {
		t.placed = claim.pods
		delete(c.claims, owner)
	}
	c.release(owner, 0)
	return t
}

func (t *Trial) holds(pod *v1.Pod) bool {
	node := t.copy.nodes[pod.Spec.NodeName]
	return node != nil && !isDown(node) && pod.DeletionTimestamp == nil && equality.Semantic.DeepDerivative(t.spec, &pod.Spec) &&
		len(t.copy.sim.CannotRun(pod, t.images, node)) == 0
}

func isDown(node *v1.Node) bool {
	return slices.ContainsFunc(node.Spec.Taints, func(taint v1.Taint) bool {
		return taint.Key == v1.TaintNodeNotReady || taint.Key == v1.TaintNodeUnreachable
	})
}

// Room says whether the member can hold n replicas. Nil is yes.
func (t *Trial) Room(n int) *clusters.Obstacle {
	for len(t.held)+len(t.placed) < n {
		if t.limit != nil {
			return t.limit
		}
		t.limit = t.placeOne()
	}
	return nil
}

func (t *Trial) placeOne() *clusters.Obstacle {
	pod := *t.model
	pod.Name, pod.UID = fmt.Sprint(pod.Name, "-", len(t.held)+len(t.placed)), uuid.NewUUID()
	placement, err := t.copy.sim.Place(t.ctx, &pod, t.images)
	if err != nil {
		return &clusters.Obstacle{Kind: clusters.Unread, Detail: err.Error()}
	}
	if placement.Node != nil {
		pod.Spec.NodeName = placement.Node.Name
		t.placed = append(t.placed, &pod)
		t.copy.add(&pod)
		return nil
	}
	obstacle := &clusters.Obstacle{Kind: clusters.Full, Holds: len(t.held) + len(t.placed), Detail: strings.Join(placement.Reasons, ", ")}
	if obstacle.Holds == 0 && !slices.ContainsFunc(t.copy.sim.Nodes(), t.usable(t.images.Facts())) {
		obstacle.Kind = clusters.Unfit
	}
	return obstacle
}

func (t *Trial) usable(images image.Images) func(fwk.NodeInfo) bool {
	usable := t.copy.sim.Checks(t.model).Usable(t.copy.logger, t.model, images)
	return func(node fwk.NodeInfo) bool { return usable(node.Node()) }
}

// Nodes returns the node of each replica that has fitted so far.
func (t *Trial) Nodes() []string {
	var nodes []string
	for _, pod := range slices.Concat(t.held, t.placed) {
		nodes = append(nodes, pod.Spec.NodeName)
	}
	return nodes
}

// Caution says what can still go wrong in the member, worded to follow its name, or is empty.
func (t *Trial) Caution() string {
	if t.model == nil || t.copy.sim.Config.Serves(t.model.Spec.SchedulerName) {
		return ""
	}
	open, runs := t.usable(nil), t.usable(t.images.Facts())
	if !slices.ContainsFunc(t.copy.sim.Nodes(), func(node fwk.NodeInfo) bool { return open(node) && !runs(node) }) {
		return ""
	}
	return fmt.Sprintf("also has nodes that cannot run the pod, and %s may choose them (give the pod a nodeSelector, or let Berth schedule it there)", t.model.Spec.SchedulerName)
}

// End ends the trial. The member has been given a number of replicas, and room stays claimed for those that have no node yet.
func (t *Trial) End(given int, now time.Time) {
	t.copy.add(t.out...)
	given -= len(t.held)
	for _, pod := range t.out {
		if pod.DeletionTimestamp == nil {
			given--
		}
	}
	t.copy.claims[t.owner] = &claim{pods: t.placed, spec: t.spec, until: now.Add(claimMaxAge)}
	t.copy.release(t.owner, max(given, 0))
}
