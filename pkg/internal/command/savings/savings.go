// Package savings says how much of the requested CPU is on spot and on arm64, what more could move, and what it costs.
package savings

import (
	"context"
	"fmt"
	"slices"

	v1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/berth-scheduler/berth/pkg/internal/command/price"
	"github.com/berth-scheduler/berth/pkg/internal/kube/phrase"
	"github.com/berth-scheduler/berth/pkg/internal/simulate"
	"github.com/berth-scheduler/berth/pkg/internal/spread"
	"github.com/berth-scheduler/berth/pkg/internal/spread/home"
	"github.com/berth-scheduler/berth/pkg/internal/upstream"
)

// Options is a question.
type Options struct {
	// Namespace is empty for all.
	Namespace string
	// Prices may be nil.
	Prices *price.List
	// RulesHidden is true if budgets, policies or workloads could not be read. No pod is then called movable.
	RulesHidden bool
	// Progress is told of the look-up of images, and may be nil.
	Progress func(done, total int)
}

// survey is one run.
type survey struct {
	ctx      context.Context
	sim      *simulate.Simulator
	topology *spread.Topology
	rates    *price.Rates
	nodes    *nodeClasses
	// budgets is by namespace.
	budgets     map[string][]*policyv1.PodDisruptionBudget
	rulesHidden bool

	// unrequested counts the pods that request no CPU, and unpriced the CPU that could move only to nodes with no price.
	unrequested int
	unpriced    int64
	// noBaseline holds the operating systems that have none.
	noBaseline sets.Set[string]
}

// Run answers for the pods of a simulator, which it leaves as it is. The cluster is the one that the simulator was
// opened on. It should have the volumes and the budgets, as one that was read with live.Scope.Room does.
func Run(ctx context.Context, sim *simulate.Simulator, cluster *simulate.Cluster, opts Options) (*Result, error) {
	s := &survey{
		ctx: ctx, sim: sim, topology: sim.Topology(), rates: opts.Prices.For(cluster.Nodes),
		budgets: map[string][]*policyv1.PodDisruptionBudget{}, noBaseline: sets.New[string](), rulesHidden: opts.RulesHidden,
	}
	s.nodes = newNodeClasses(sim.Nodes(), s.rates)
	for _, obj := range cluster.Others {
		if budget, ok := obj.(*policyv1.PodDisruptionBudget); ok {
			s.budgets[budget.Namespace] = append(s.budgets[budget.Namespace], budget)
		}
	}
	pods, err := sim.Informers().Core().V1().Pods().Lister().Pods(opts.Namespace).List(labels.Everything())
	if err != nil {
		return nil, err
	}
	pods = slices.DeleteFunc(pods, func(pod *v1.Pod) bool { return !spread.IsCounted(pod) || home.IsPlaceholder(pod) })
	counted := len(pods)
	pods = slices.DeleteFunc(pods, func(pod *v1.Pod) bool { return pod.Spec.NodeName == "" })
	slices.SortFunc(pods, simulate.ByName)

	all := s.replicasOf(pods)
	s.lookUp(all, opts.Progress)
	s.allot(all, opts.Namespace)
	r, index := newResult(), map[[2]string]int{}
	r.PendingPods, r.Priced = counted-len(pods), s.rates != nil
	for _, p := range all {
		if err := s.count(p, r.workload(index, p.Namespace, p.set.name)); err != nil {
			return nil, fmt.Errorf("%s in %s: %w", p.set.name, p.Namespace, err)
		}
	}
	r.sum()
	if r.Notes = s.notes(r); r.Priced {
		r.UnpricedNodes = s.rates.Unpriced
	}
	return r, nil
}

// count adds a pod to its workload.
func (s *survey) count(p *replica, w *Workload) error {
	requests := upstream.Requests(p.Pod)
	cpu := requests.Cpu().MilliValue()
	if cpu == 0 {
		s.unrequested++
	}
	prospects, err := s.prospectsOf(p)
	if err != nil {
		return err
	}
	share := func(target Target, o outlook) Share {
		switch {
		case o.there:
			return Share{MilliCPU: cpu}
		case len(o.open) > 0:
			return Share{MovableMilliCPU: cpu}
		case cpu > 0:
			w.block(target, o.obstacle, cpu)
		}
		if o.reason == UnknownImage || o.reason == UnknownNode || o.reason == UnknownRules {
			return Share{UnknownMilliCPU: cpu}
		}
		return Share{BlockedMilliCPU: cpu}
	}
	own := Totals{Pods: 1, MilliCPU: cpu, Spot: share(Spot, prospects.spot), ARM64: share(ARM64, prospects.arm64)}
	if own.Hourly = s.costOf(p, cpu, prospects); own.Hourly == nil && s.rates != nil {
		own.UnpricedMilliCPU = cpu
	}
	if p.node == nil {
		own.UnknownNodeMilliCPU = cpu
	}
	w.add(own)
	return nil
}

// costOf returns nil for a pod whose node has no price.
func (s *survey) costOf(p *replica, cpu int64, prospects *prospects) *Cost {
	rate, priced := s.rates.Of(p.Spec.NodeName)
	if !priced {
		return nil
	}
	cost := &Cost{Now: rate.For(cpu), Possible: rate.For(cpu)}
	if baseline, known := s.rates.Baseline(p.node); known || cpu == 0 {
		cost.Baseline = new(baseline.For(cpu))
	} else {
		s.noBaseline.Insert(kindOf(p.node).platform.OS())
	}
	if prospects.priced {
		cost.Possible = min(rate, prospects.rate).For(cpu)
	} else if len(prospects.spot.open)+len(prospects.arm64.open) > 0 {
		s.unpriced += cpu
	}
	return cost
}

func (s *survey) notes(r *Result) []string {
	var notes []string
	if r.PendingPods > 0 {
		notes = append(notes, "left out for having no node: "+phrase.Count(r.PendingPods, "pod"))
	}
	if s.unrequested > 0 {
		notes = append(notes, "counted as nothing for requesting no CPU: "+phrase.Count(s.unrequested, "pod"))
	}
	if s.rates == nil {
		return notes
	}
	if len(s.noBaseline) > 0 {
		notes = append(notes, fmt.Sprintf("there is no baseline, since no on-demand amd64 node (%s) has a price; "+
			"add an entry with perCPUHour for {berth.dev/capacity-type: on-demand, kubernetes.io/arch: amd64}", phrase.Some(sets.List(s.noBaseline), maxNamed)))
	}
	if s.unpriced > 0 {
		notes = append(notes, fmt.Sprintf("%s CPU could move only to nodes that have no price, so the possible cost has it where it is now", Cores(s.unpriced)))
	}
	return append(notes, s.rates.Notes()...)
}
