package plan

import (
	"context"
	"errors"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/berth-scheduler/berth/pkg/apis/v1alpha1"
	"github.com/berth-scheduler/berth/pkg/internal/command/render"
	"github.com/berth-scheduler/berth/pkg/internal/image"
	"github.com/berth-scheduler/berth/pkg/internal/image/platform"
	"github.com/berth-scheduler/berth/pkg/internal/move"
	"github.com/berth-scheduler/berth/pkg/internal/simulate"
	"github.com/berth-scheduler/berth/pkg/internal/spread"
	"github.com/berth-scheduler/berth/pkg/internal/spread/home"
)

// preview observes the copy as the rebalancer does a cluster, and makes there the moves that the rebalancer would.
type preview struct {
	*world
	ctx      context.Context
	sim      *simulate.Simulator
	now      time.Time
	planned  func(*v1.Pod) bool
	topology *spread.Topology
	// budgets is by namespace, and sets holds the ReplicaSets of each owner.
	budgets   map[string][]*policyv1.PodDisruptionBudget
	sets      map[types.UID][]*appsv1.ReplicaSet
	heldUntil time.Time

	// before holds the running pods that each group had, and moves how many of them have moved.
	before  map[spread.GroupKey][]*v1.Pod
	moves   map[spread.GroupKey]int
	remarks remarks
	err     error
}

func (w *world) newPreview(ctx context.Context, sim *simulate.Simulator, planned func(*v1.Pod) bool, berthNamespace string) *preview {
	p := &preview{
		world: w, ctx: ctx, sim: sim, now: time.Now(), planned: planned, topology: sim.Topology(), remarks: remarks{},
		budgets: map[string][]*policyv1.PodDisruptionBudget{}, sets: map[types.UID][]*appsv1.ReplicaSet{},
		before: map[spread.GroupKey][]*v1.Pod{}, moves: map[spread.GroupKey]int{},
	}
	for _, obj := range w.cluster.Others {
		switch o := obj.(type) {
		case *policyv1.PodDisruptionBudget:
			p.budgets[o.Namespace] = append(p.budgets[o.Namespace], o)
		case *appsv1.ReplicaSet:
			if owner := metav1.GetControllerOfNoCopy(o); owner != nil {
				p.sets[owner.UID] = append(p.sets[owner.UID], o)
			}
		case *appsv1.Deployment:
			if o.Namespace == berthNamespace && o.Name == spread.SchedulerDeployment {
				p.heldUntil = spread.HeldUntil(o)
			}
		}
	}
	return p
}

// observe leaves out a pause and a hold. They end, and a preview is most wanted while they last.
func (p *preview) observe(counts *spread.Counts) *move.Group {
	namespace := counts.Key.Namespace
	g := &move.Group{
		Counts: counts, Topology: p.topology, Owner: p.ownerOf(counts.Members), Budgets: p.budgets[namespace],
		Claims:   p.sim.Informers().Core().V1().PersistentVolumeClaims().Lister().PersistentVolumeClaims(namespace),
		Switches: move.Switches{Disabled: !p.sim.Rebalances(counts.Representative)},
	}
	if counts.Pool != nil {
		for _, set := range counts.Pool.Sets {
			g.Owners = append(g.Owners, p.ownerOf(set))
		}
	}
	return g
}

func (p *preview) ownerOf(members spread.Members) move.Owner {
	for _, pod := range members.Pods {
		// A pod that is planned, or was written by hand, has a node and no conditions. It is meant to be running.
		if s := &pod.Status; pod.Spec.NodeName != "" && len(s.Conditions) == 0 && (s.Phase != v1.PodPending || p.planned(pod)) {
			s.Conditions = []v1.PodCondition{{Type: v1.PodReady, Status: v1.ConditionTrue}}
		}
	}
	owner := move.OwnerOf(members.Workload)
	if owner.Set != nil {
		if ref := metav1.GetControllerOfNoCopy(owner.Set); ref != nil {
			owner.RollingOut = move.HasOtherRevision(owner.Set, p.sets[ref.UID])
		}
	}
	return owner
}

// run moves the running pods that the manifests' policies would have moved.
func (p *preview) run(rulings []ruling) error {
	affected := sets.New[types.UID]()
	for _, r := range rulings {
		if !r.planned && r.group != nil && (r.wasTheirs || p.policies.Has(r.group.Rule.Policy)) {
			affected.Insert(r.pod.UID)
		}
	}
	if len(affected) == 0 {
		return nil
	}
	var groups []*move.Group
	var facts []*move.Facts
	var pods []*v1.Pod
	imagesOf := func(pod *v1.Pod) image.Images { return p.sim.Checks(pod).Check(p.ctx, pod) }
	for _, counts := range p.sim.CountGroups(p.ctx, func(pod *v1.Pod) bool { return affected.Has(pod.UID) }, imagesOf) {
		p.before[counts.Key] = slices.DeleteFunc(slices.Clone(counts.Pods), p.planned)
		if counts.OnTarget() && len(counts.Rule.PreferredPlatforms) == 0 {
			continue
		}
		g := p.observe(counts)
		groups, facts, pods = append(groups, g), append(facts, &g.Facts), append(pods, g.Representative)
		for i := range g.Owners {
			facts, pods = append(facts, &g.Owners[i].Facts), append(pods, g.Pool.Sets[i].Representative)
		}
	}
	for i, images := range p.sim.CheckAll(p.ctx, pods, func(int, int) {}) {
		facts[i].Images = images
	}
	for _, g := range groups {
		g.Simulate = func(g *move.Group, candidates []*v1.Pod) []move.Simulation {
			if p.planned(candidates[0]) { // In a pool. The plan has said where it goes.
				return nil
			}
			all, err := p.sim.TryMoves(p.ctx, g, candidates)
			p.err = errors.Join(p.err, err)
			return all
		}
		moves, cause := move.Preview(g, p.now, p.replace)
		if p.moves[g.Key] = moves; len(g.Detached) > 0 && cause.Reason() == v1alpha1.ReasonPodsUnavailable {
			p.remarks.add(g.Workload, g.Key.Namespace, "a move is under way, so the moves that follow are not counted; ask again in a moment")
		} else if cause.Kind != move.OnTarget {
			p.remarks.add(g.Workload, g.Key.Namespace, "it would stay off target: "+cause.Message())
		}
	}
	return p.err
}

func (p *preview) replace(s move.Simulation) *v1.Pod {
	moved := home.Stripped(s.Old).DeepCopy()
	moved.Spec.NodeName = s.Node.Name
	for _, gone := range append(s.Preempts, s.Old) {
		p.err = errors.Join(p.err, p.sim.Remove(p.ctx, gone))
	}
	p.err = errors.Join(p.err, p.sim.Add(moved), p.sim.Record(moved))
	return moved
}

// changeOf compares a group's pods after the plan with those that it had. What a change of size explains is no move.
func (p *preview) changeOf(after *spread.Counts) *render.Change {
	type place struct {
		name     string
		admitted bool
		weight   int64
	}
	change, gained := &render.Change{Before: map[string]int{}, Moves: p.moves[after.Key]}, map[place]int{}
	count := func(pods []*v1.Pod, sign int) {
		for _, pod := range pods {
			node := p.topology.Node(pod.Spec.NodeName)
			if node == nil {
				continue
			}
			var at place
			at.name, at.admitted = after.Rule.PlaceOf(node)
			at.weight = after.Rule.PreferredPlatforms.WeightOf(platform.NodeOf(node))
			gained[at] += sign
			if d, ok := after.Layout.DomainOf(node); ok && sign < 0 {
				change.Before[after.Layout.Shares[d].Domain]++
			} else if sign < 0 {
				change.OutsideBefore++
			}
		}
	}
	had, previewed := p.before[after.Key]
	if !previewed {
		had = slices.DeleteFunc(slices.Clone(after.Pods), p.planned)
	}
	count(slices.Concat(had, p.replacedBy(after)), -1)
	count(after.Pods, 1)
	left, came := 0, 0
	for _, pods := range gained {
		left, came = left+max(-pods, 0), came+max(pods, 0)
	}
	if min(left, came) > change.Moves { // The planned pods are elsewhere than their running namesakes.
		if cause, stays := p.observe(after).Stays(p.now, p.planned); stays {
			p.remarks.add(after.Workload, after.Key.Namespace, "it is planned as if it were new, and its running pods would not be moved: "+cause.Message())
		} else {
			change.Moves = min(left, came)
		}
	}
	if change.Moves > 0 && p.now.Before(p.heldUntil) {
		p.remarks.add(after.Workload, after.Key.Namespace, "no pod would move yet: "+move.Cause{Kind: move.Held, Until: p.heldUntil}.Message())
	}
	return change
}

// replacedBy returns the running pods that a group's planned pods stand for.
func (p *preview) replacedBy(t *spread.Counts) []*v1.Pod {
	var pods []*v1.Pod
	seen := sets.New[workloadName]()
	for _, pod := range t.Pods {
		if name := (workloadName{pod.Namespace, p.sim.Resolver.WorkloadOf(pod).String()}); p.planned(pod) && !seen.Has(name) {
			seen.Insert(name)
			pods = append(pods, p.replaced[name]...)
		}
	}
	return pods
}
