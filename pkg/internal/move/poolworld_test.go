package move

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/berth-scheduler/berth/pkg/internal/image"
	"github.com/berth-scheduler/berth/pkg/internal/spread"
)

// pool is a cluster whose workloads are one group. Each is a world that shares the nodes, the rule and the time
// of the embedded one, which holds all their pods and plays the scheduler.
type pool struct {
	*world
	workloads []*model
	decisions int
}

// newPool returns Deployments of these sizes, on target at 50/50.
func newPool(t testing.TB, random *rand.Rand, replicas ...int32) *pool {
	p := &pool{world: newWorld(t, 0, "a2", "b2")}
	for i, n := range replicas {
		w := newWorld(t, 0)
		w.created, w.nodes, w.room, w.startsAt, w.now = 100*(i+1), p.nodes, p.room, p.startsAt, p.now
		w.newSet(n)
		w.scale(n)
		p.workloads = append(p.workloads, &model{world: w, rand: random, forMove: sets.New[*v1.Pod](), sick: sets.New[*v1.Pod]()})
	}
	p.run(time.Hour)
	return p
}

func (p *pool) gather() {
	p.pods = nil
	total := int32(0)
	for _, w := range p.workloads {
		replicas := *w.set.Spec.Replicas
		if w.refusal != "" { // The scheduler ranks a pool's zones by the pods that there are.
			replicas = min(replicas, int32(len(w.live(owned))))
		}
		p.pods, total = append(p.pods, w.pods...), total+replicas
		p.changed, w.changed = p.changed || w.changed, false
	}
	p.set.Spec.Replicas = &total
}

func (p *pool) settle() {
	for _, w := range p.workloads {
		w.now, w.rule = p.now, p.rule
		w.reconcile()
	}
	p.gather()
	for _, w := range p.workloads {
		p.broken, p.startAfter = w.broken, w.startAfter
		for _, pod := range w.live(func(pod *v1.Pod) bool { return pod.Spec.NodeName == "" }) {
			if nodes := p.place(pod.Name, nil); len(nodes) > 0 {
				p.bind(pod, nodes[0])
			}
		}
		w.settle()
	}
	p.gather()
}

func (p *pool) observe() *Group {
	g, members := p.group, p.members()
	members.Workload, members.Pool = spread.Workload{Kind: "Pods", Name: "web"}, &spread.Pool{}
	for _, w := range p.workloads {
		set, own := w.members(), w.observe()
		set.Key, set.Workload.Name = spread.GroupKey{Name: "ReplicaSet/" + w.set.Name, UID: w.set.UID}, w.set.Name
		members.Pool.Add(w.set, set.Pods)
		if len(set.Pods)+len(set.Detached) > 0 {
			members.Pool.Sets, g.Owners = append(members.Pool.Sets, set), append(g.Owners, own.Owner)
		}
		for _, budget := range own.Budgets {
			budget.Spec.Selector = w.set.Spec.Selector
			g.Budgets = append(g.Budgets, budget)
		}
	}
	g.Topology = spread.NewTopology(p.nodes)
	g.Counts = spread.Count(members, g.Topology, p.usable)
	return &g
}

// subjectOf returns the workload that a decision is for, or nil.
func (p *pool) subjectOf(d Decision) *model {
	if i := slices.IndexFunc(p.workloads, func(w *model) bool { return w.set == d.Subject.Set }); i >= 0 {
		return p.workloads[i]
	}
	return nil
}

func (p *pool) decide() Decision {
	for range 100 {
		d := Decide(p.observe(), p.memory, p.now)
		p.decisions++
		if p.memory = d.Memory; d.LookUp != NoLookUp {
			p.subjectOf(d).group.Facts = Facts{At: p.now, Confirmed: d.LookUp == Confirmed, Images: p.group.Facts.Images, CacheKey: image.CacheKey(d.Subject.Representative)}
			for _, w := range p.workloads {
				if slices.ContainsFunc(d.LookAhead, func(set spread.Members) bool { return set.Key.UID == w.set.UID }) {
					w.group.Facts = Facts{At: p.now, Images: p.group.Facts.Images, CacheKey: image.CacheKey(w.members().Representative)}
				}
			}
		} else if !d.Next.Equal(p.now) || len(d.Actions) > 0 {
			return d
		}
	}
	p.t.Fatal("the decisions never stop asking")
	return Decision{}
}

// act has the workload that a decision is for take its actions, and holds it to its own promises.
func (p *pool) act(d Decision) {
	if len(d.Actions) == 0 || d.Actions[0].Verb == Renumber {
		p.world.act(d.Actions)
		return
	}
	w := p.subjectOf(d)
	if slices.ContainsFunc(d.Actions, func(a Action) bool { return a.Verb != Close && !slices.Contains(w.pods, a.Pod) }) {
		p.t.Fatalf("%v is for another workload's pod", d.Actions[0].Verb)
	}
	after := w.promises(d)
	w.act(d.Actions)
	p.done = append(p.done, d.Actions...)
	if p.gather(); len(w.live(owned)) > int(*w.set.Spec.Replicas) { // The pod too many that an undone move leaves for a moment.
		if memory := p.memory; len(p.decide().Actions) > 0 {
			p.memory = memory
		}
	}
	after()
}

func (p *pool) run(d time.Duration) {
	p.changed = true
	for end, spins := p.now.Add(d), 0; ; spins++ {
		p.settle()
		switch {
		case spins > 500:
			p.t.Fatalf("it never comes to rest: %v, %s", p.last.Cause, p.story())
		case p.changed || (!p.last.Next.IsZero() && !p.now.Before(p.last.Next)):
			for _, w := range p.workloads {
				w.forMove.Delete(w.live(w.serves)...)
			}
			p.changed, p.last = false, p.decide()
			p.act(p.last)
		case p.now.Before(end):
			p.now, spins = p.nextEvent(end), 0
		default:
			return
		}
	}
}

// moved counts each workload's finished moves.
func (p *pool) moved() string {
	counts := make([]int, len(p.workloads))
	for i, w := range p.workloads {
		counts[i] = len(slices.DeleteFunc(slices.Clone(w.done), func(a Action) bool { return a.Verb != Finish && a.Verb != EvictFirst }))
	}
	return fmt.Sprint(counts)
}
