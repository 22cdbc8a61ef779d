package rebalance

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	coreinformers "k8s.io/client-go/informers/core/v1"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/klog/v2"

	"github.com/berth-scheduler/berth/pkg/internal/kube/workload"
	"github.com/berth-scheduler/berth/pkg/internal/move"
	"github.com/berth-scheduler/berth/pkg/internal/simulate"
	"github.com/berth-scheduler/berth/pkg/internal/spread"
)

// copyMaxIdle is how long the copy of the cluster is sure to be kept with no dry run. After twice that it is gone.
const copyMaxIdle = 30 * time.Second

// planner keeps a copy of the cluster for dry runs, up to date by the nodes and pods that have changed.
type planner struct {
	pods  corelisters.PodLister
	nodes corelisters.NodeLister

	// mu guards the simulator and what is in it, and whether it has been used of late.
	mu   sync.Mutex
	sim  *simulate.Simulator
	used bool

	// news guards what is reported to the planner, so that no report waits for a dry run.
	news sync.Mutex
	// changed is nil while nothing is loaded.
	changed *changes
	// reservations holds, by group, the replacements of moves under way that have no node yet, each on the node that it is expected on.
	reservations map[spread.GroupKey][]*v1.Pod
}

// changes says what to read from the caches again. It has each pod in some state in which it had a node.
type changes struct {
	nodes map[string]*v1.Node
	pods  map[types.UID]*v1.Pod
}

func newPlanner(sim *simulate.Simulator, core coreinformers.Interface) *planner {
	return &planner{sim: sim, pods: core.Pods().Lister(), nodes: core.Nodes().Lister(), reservations: map[spread.GroupKey][]*v1.Pod{}}
}

// podChanged takes states that may be nil, or of two pods with one name.
func (p *planner) podChanged(states ...*v1.Pod) {
	p.news.Lock()
	defer p.news.Unlock()
	for _, pod := range states {
		if p.changed != nil && pod != nil && pod.Spec.NodeName != "" {
			p.changed.pods[pod.UID] = pod
		}
	}
}

func (p *planner) nodeChanged(name string) {
	p.news.Lock()
	defer p.news.Unlock()
	if p.changed != nil {
		p.changed.nodes[name] = nil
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

// dropIfIdle drops the copy unless it has been used since the last call.
func (p *planner) dropIfIdle(ctx context.Context) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.used {
		p.drop(ctx)
	}
	p.used = false
}

// drop is for a caller that holds mu.
func (p *planner) drop(ctx context.Context) {
	p.news.Lock()
	p.changed = nil
	p.news.Unlock()
	p.sim.Unload(ctx)
}

// withCopy calls a function while the simulator holds the cluster as it is now, and the reservations of all groups but one.
// The caller holds mu.
func (p *planner) withCopy(ctx context.Context, except spread.GroupKey, use func() error) {
	var reservations []*v1.Pod
	p.news.Lock()
	changed := p.changed
	p.changed, p.used = &changes{map[string]*v1.Node{}, map[types.UID]*v1.Pod{}}, true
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
		p.drop(ctx)
		klog.FromContext(ctx).Error(err, "A dry run failed")
	}
}

func (p *planner) refresh(ctx context.Context, changed *changes) error {
	if changed == nil {
		nodes, _ := p.nodes.List(labels.Everything()) // Listers do not fail.
		pods, _ := p.pods.List(labels.Everything())
		p.sim.Load(nodes, pods)
		return nil
	}
	for name := range changed.nodes {
		changed.nodes[name], _ = p.nodes.Get(name) // It is nil if it is gone.
	}
	p.sim.SetNodes(changed.nodes)
	var errs []error
	for uid, heard := range changed.pods {
		errs = append(errs, p.sim.Remove(ctx, heard))
		if pod, err := p.pods.Pods(heard.Namespace).Get(heard.Name); err == nil && pod.UID == uid && !workload.Finished(pod) {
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
