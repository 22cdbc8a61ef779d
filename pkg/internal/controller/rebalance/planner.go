package rebalance

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"

	"github.com/berth-scheduler/berth/pkg/internal/kube/workload"
	"github.com/berth-scheduler/berth/pkg/internal/move"
	"github.com/berth-scheduler/berth/pkg/internal/simulate"
	"github.com/berth-scheduler/berth/pkg/internal/spread"
)

// copyMaxAge is how often the copy of the cluster is dropped, so that an idle rebalancer holds none.
const copyMaxAge = time.Minute

// planner keeps a copy of the cluster for dry runs, up to date by the pods that have changed.
type planner struct {
	pods  corelisters.PodLister
	nodes *topologies

	// mu guards the simulator and what is in it. loaded is nil while that is nothing.
	mu           sync.Mutex
	sim          *simulate.Simulator
	loaded       map[cache.ObjectName]*v1.Pod
	nodesVersion int64

	// news guards what is reported to the planner, so that no report waits for a dry run.
	news sync.Mutex
	// changed is nil while nothing is loaded.
	changed sets.Set[cache.ObjectName]
	// reservations holds, by group, the replacements of moves under way that have no node yet, each on the node that it is expected on.
	reservations map[spread.GroupKey][]*v1.Pod
}

func newPlanner(sim *simulate.Simulator, pods corelisters.PodLister, nodes *topologies) *planner {
	return &planner{sim: sim, pods: pods, nodes: nodes, reservations: map[spread.GroupKey][]*v1.Pod{}}
}

func (p *planner) podChanged(pod *v1.Pod) {
	p.news.Lock()
	defer p.news.Unlock()
	if p.changed != nil {
		p.changed.Insert(cache.MetaObjectToName(pod))
	}
}

// reserve replaces a group's reservations, and reports whether that frees room.
func (p *planner) reserve(key spread.GroupKey, pods []*v1.Pod) bool {
	p.news.Lock()
	defer p.news.Unlock()
	fewer := len(pods) < len(p.reservations[key])
	p.reservations[key] = pods
	if len(pods) == 0 {
		delete(p.reservations, key)
	}
	return fewer
}

func (p *planner) unload() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.news.Lock()
	defer p.news.Unlock()
	p.loaded, p.changed = nil, nil
	_ = p.sim.Load(nil, nil) // With nothing to load, nothing can fail.
}

// withCopy calls a function while the simulator holds the cluster as it is now, and the reservations of all groups but one.
// The caller holds mu.
func (p *planner) withCopy(ctx context.Context, except spread.GroupKey, use func() error) {
	var reservations []*v1.Pod
	p.news.Lock()
	changed := p.changed
	p.changed = sets.New[cache.ObjectName]()
	for key, pods := range p.reservations {
		if key != except {
			reservations = append(reservations, pods...)
		}
	}
	p.news.Unlock()

	err := p.refresh(ctx, changed)
	for _, pod := range reservations {
		err = cmp.Or(err, p.sim.Add(pod))
	}
	if err == nil {
		err = use()
	}
	for _, pod := range reservations {
		err = cmp.Or(err, p.sim.Remove(ctx, pod))
	}
	if err != nil {
		p.loaded = nil
		klog.FromContext(ctx).Error(err, "A dry run failed")
	}
}

func (p *planner) refresh(ctx context.Context, changed sets.Set[cache.ObjectName]) error {
	if version := p.nodes.version.Load(); p.loaded == nil || version != p.nodesVersion {
		nodes, _ := p.nodes.lister.List(labels.Everything()) // Listers do not fail.
		pods, _ := p.pods.List(labels.Everything())
		p.loaded, p.nodesVersion = make(map[cache.ObjectName]*v1.Pod, len(pods)), version
		for _, pod := range pods {
			p.loaded[cache.MetaObjectToName(pod)] = pod
		}
		return p.sim.Load(nodes, pods)
	}
	var errs []error
	for name := range changed {
		if old := p.loaded[name]; old != nil {
			delete(p.loaded, name)
			errs = append(errs, p.sim.Remove(ctx, old))
		}
		if pod, err := p.pods.Pods(name.Namespace).Get(name.Name); err == nil && !workload.Finished(pod) {
			p.loaded[name] = pod
			errs = append(errs, p.sim.Add(pod))
		}
	}
	return errors.Join(errs...)
}

// session is one sync's use of the planner. From its first dry run until it ends, no other group can count on the same room.
type session struct {
	*planner
	ctx    context.Context
	key    spread.GroupKey
	locked bool
	// waited and spent are how long it took to get the planner, and to use it.
	waited, spent time.Duration
}

func (s *session) use(run func() error) {
	began := time.Now()
	if !s.locked {
		s.mu.Lock()
		s.locked, s.waited, began = true, time.Since(began), time.Now()
	}
	s.withCopy(s.ctx, s.key, run)
	s.spent += time.Since(began)
}

// simulate takes a dry run that fails for no room.
func (s *session) simulate(g *move.Group, candidates []*v1.Pod) (all []move.Simulation) {
	s.use(func() (err error) {
		all, err = s.sim.TryMoves(s.ctx, g, candidates)
		return err
	})
	if all == nil {
		for _, old := range candidates {
			all = append(all, move.Simulation{Old: old})
		}
	}
	for _, simulation := range all {
		if logger := klog.FromContext(s.ctx).V(4); logger.Enabled() {
			cause, failed := g.Judge(simulation)
			logger.Info("Dry-ran a move", "pod", simulation.Old.Name, "node", klog.KObj(simulation.Node), "gains", !failed, "cause", cause.Message())
		}
	}
	return all
}

func (s *session) breaks(g *move.Group, m move.Move) (breaks bool) {
	s.use(func() (err error) {
		breaks, err = s.sim.Breaks(s.ctx, g, m)
		return err
	})
	return breaks
}

func (s *session) end() {
	if s.locked {
		s.mu.Unlock()
	}
}
