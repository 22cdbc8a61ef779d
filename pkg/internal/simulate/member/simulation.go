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

// Simulation is one workload's dry run in one member. It places replicas as it is asked about more of them.
// Nothing else may use the cache until the simulation ends.
//
// The workload's own pods never stand in its way. Those of its template that run where they can count as replicas
// that fit, even on a node that takes no new pod. The others are taken out, and placed anew.
type Simulation struct {
	ctx    context.Context
	cache  *Cache
	owner  clusters.Key
	images image.Images
	// spec is the template's, and model the pod that the member's API server would make of it.
	spec  *v1.PodSpec
	model *v1.Pod

	// held and out are the member's own pods, and placed the simulation's.
	held, out, placed []*v1.Pod
	// limit is why no more fit, once that is known.
	limit *clusters.Obstacle
}

// Simulate begins a simulation.
func (c *Cache) Simulate(ctx context.Context, owner clusters.Key, w workload.Workload, images image.Images) *Simulation {
	s := &Simulation{ctx: ctx, cache: c, owner: owner, images: images, spec: w.PodSpec}
	c.load()
	expansion := c.admission.Expand(w)
	s.model = expansion.Model
	s.model.Spec.SchedulingGroup, s.images = nil, images.Informed(c.sim.Evidence, s.model)
	c.admission.DropUnmade(s.model)
	if expansion.Refusal != nil {
		s.limit = &clusters.Obstacle{Kind: clusters.Unfit, Detail: expansion.Refusal.Error()}
	}
	for _, pod := range slices.SortedFunc(maps.Values(c.pods[owner]), simulate.ByName) {
		if s.holds(pod) {
			s.held = append(s.held, pod)
		} else if pod.Spec.NodeName != "" {
			s.out = append(s.out, pod)
		}
	}
	c.remove(s.out...)
	if reservation := c.reservations[owner]; reservation != nil && equality.Semantic.DeepEqual(reservation.spec, s.spec) {
		s.placed = reservation.pods
		delete(c.reservations, owner)
	}
	c.release(owner, 0)
	return s
}

func (s *Simulation) holds(pod *v1.Pod) bool {
	node := s.cache.nodes[pod.Spec.NodeName]
	return node != nil && !isDown(node) && pod.DeletionTimestamp == nil && equality.Semantic.DeepDerivative(s.spec, &pod.Spec) &&
		len(s.cache.sim.CannotRun(pod, s.images, node)) == 0
}

func isDown(node *v1.Node) bool {
	return slices.ContainsFunc(node.Spec.Taints, func(taint v1.Taint) bool {
		return taint.Key == v1.TaintNodeNotReady || taint.Key == v1.TaintNodeUnreachable
	})
}

// Room says whether the member can hold n replicas. Nil is yes.
func (s *Simulation) Room(n int) *clusters.Obstacle {
	for len(s.held)+len(s.placed) < n {
		if s.limit != nil {
			return s.limit
		}
		s.limit = s.placeOne()
	}
	return nil
}

func (s *Simulation) placeOne() *clusters.Obstacle {
	pod := *s.model
	pod.Name, pod.UID = fmt.Sprint(pod.Name, "-", len(s.held)+len(s.placed)), uuid.NewUUID()
	placement, err := s.cache.sim.Place(s.ctx, &pod, s.images)
	if err != nil {
		return &clusters.Obstacle{Kind: clusters.Unread, Detail: err.Error()}
	}
	if placement.Node != nil {
		pod.Spec.NodeName = placement.Node.Name
		s.placed = append(s.placed, &pod)
		s.cache.add(&pod)
		return nil
	}
	obstacle := &clusters.Obstacle{Kind: clusters.Full, Holds: len(s.held) + len(s.placed), Detail: strings.Join(placement.Reasons, ", ")}
	if obstacle.Holds == 0 && !slices.ContainsFunc(s.cache.sim.Nodes(), s.usable(s.images.Facts())) {
		obstacle.Kind = clusters.Unfit
	}
	return obstacle
}

func (s *Simulation) usable(images image.Images) func(fwk.NodeInfo) bool {
	usable := s.cache.sim.Checks(s.model).Usable(s.cache.logger, s.model, images)
	return func(node fwk.NodeInfo) bool { return usable(node.Node()) }
}

// Nodes returns the node of each replica that has fitted so far.
func (s *Simulation) Nodes() []string {
	var nodes []string
	for _, pod := range slices.Concat(s.held, s.placed) {
		nodes = append(nodes, pod.Spec.NodeName)
	}
	return nodes
}

// Caution says what can still go wrong in the member, worded to follow its name, or is empty.
func (s *Simulation) Caution() string {
	if s.model == nil || s.cache.sim.Config.Serves(s.model.Spec.SchedulerName) {
		return ""
	}
	open, runs := s.usable(nil), s.usable(s.images.Facts())
	if !slices.ContainsFunc(s.cache.sim.Nodes(), func(node fwk.NodeInfo) bool { return open(node) && !runs(node) }) {
		return ""
	}
	return fmt.Sprintf("also has nodes that cannot run the pod, and %s may choose them (give the pod a nodeSelector, or let Berth schedule it there)", s.model.Spec.SchedulerName)
}

// End ends the simulation. The member has been given a number of replicas, and room stays reserved for those that have no node yet.
func (s *Simulation) End(given int, now time.Time) {
	s.cache.add(s.out...)
	given -= len(s.held)
	for _, pod := range s.out {
		if pod.DeletionTimestamp == nil {
			given--
		}
	}
	s.cache.reservations[s.owner] = &reservation{pods: s.placed, spec: s.spec, until: now.Add(reservationMaxAge)}
	s.cache.release(s.owner, max(given, 0))
}
