package plan

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/berth-scheduler/berth/pkg/internal/command/price"
	"github.com/berth-scheduler/berth/pkg/internal/command/render"
	"github.com/berth-scheduler/berth/pkg/internal/kube/phrase"
	"github.com/berth-scheduler/berth/pkg/internal/upstream"
)

// Cost is that of the requests of the workloads which the manifests state, or whose policy they do.
type Cost struct {
	Hourly  CostChange `json:"hourly"`
	Monthly CostChange `json:"monthly"`
	// Workloads counts those in the sums. LeftOut names the others: each has a pod on one of UnpricedNodes, or one that would not fit.
	Workloads     int      `json:"workloads"`
	LeftOut       []string `json:"leftOut,omitempty"`
	UnpricedNodes []string `json:"unpricedNodes,omitempty"`
}

// CostChange is an amount before the plan, and after it.
type CostChange struct {
	Before price.Amount `json:"before"`
	After  price.Amount `json:"after"`
	Change price.Amount `json:"change"`
}

// bill holds a workload's pods before and after.
type bill struct{ before, after []*v1.Pod }

// cost leaves a workload out as a whole, or a pod that left or reached a node with no price would look like a change.
func (p *preview) cost(batches []*batch, rates *price.Rates) (*Cost, error) {
	bills := map[workloadName]bill{}
	add := func(name workloadName, before, after []*v1.Pod) {
		bills[name] = bill{append(bills[name].before, before...), append(bills[name].after, after...)}
	}
	for name, pods := range p.replaced {
		add(name, slices.DeleteFunc(slices.Clone(pods), isPending), nil)
	}
	for _, b := range batches {
		add(workloadName{b.Model.Namespace, b.String()}, nil, b.pods)
	}
	for _, pods := range p.before {
		for _, pod := range slices.DeleteFunc(slices.Clone(pods), isPending) {
			now, err := p.sim.Informers().Core().V1().Pods().Lister().Pods(pod.Namespace).Get(pod.Name)
			if err != nil {
				return nil, err
			}
			add(workloadName{pod.Namespace, p.sim.Resolver.WorkloadOf(pod).String()}, []*v1.Pod{pod}, []*v1.Pod{now})
		}
	}

	cost, unpriced := &Cost{}, sets.New[string]()
	sum := func(pods []*v1.Pod) (hourly price.Amount, complete bool) {
		complete = true
		for _, pod := range pods {
			rate, priced := rates.Of(pod.Spec.NodeName)
			if !priced {
				complete = false
				unpriced.Insert(pod.Spec.NodeName)
			}
			requests := upstream.Requests(pod)
			hourly += rate.For(requests.Cpu().MilliValue())
		}
		return hourly, complete
	}
	byName := func(a, b workloadName) int {
		return cmp.Or(cmp.Compare(a.namespace, b.namespace), cmp.Compare(a.name, b.name))
	}
	var before, after price.Amount
	for _, name := range slices.SortedFunc(maps.Keys(bills), byName) {
		was, knownBefore := sum(bills[name].before)
		is, knownAfter := sum(bills[name].after)
		if knownBefore && knownAfter {
			before, after, cost.Workloads = before+was, after+is, cost.Workloads+1
		} else {
			cost.LeftOut = append(cost.LeftOut, name.namespace+"/"+name.name)
		}
	}
	cost.Hourly, cost.Monthly = CostChange{before, after, after - before}, CostChange{before.Monthly(), after.Monthly(), (after - before).Monthly()}
	cost.UnpricedNodes = sets.List(unpriced.Delete(""))
	return cost, nil
}

func isPending(pod *v1.Pod) bool {
	return pod.Spec.NodeName == ""
}

func (c *Cost) print(p *render.Printer) {
	p.Blank()
	switch {
	case c.Workloads > 0:
		row := func(period string, amounts CostChange) render.Row {
			change := amounts.Change.String()
			if amounts.Change > 0 && change != price.Amount(0).String() {
				change = "+" + change
			}
			return render.Cells(render.Plain, period, amounts.Before.String(), amounts.After.String(), change)
		}
		p.Table("", render.Cells(render.Heading, strings.ToUpper("cost of "+phrase.Count(c.Workloads, "workload")), "BEFORE", "AFTER", "CHANGE"), row("An hour", c.Hourly), row("A month", c.Monthly))
		p.Linef(render.Plain, "%s", price.Caveat)
	case len(c.LeftOut) == 0:
		p.Linef(render.Plain, "The manifests change no cost.")
	}
	if len(c.LeftOut) > 0 {
		p.Linef(render.Caution, "Left out of the cost, for a pod that does not fit or whose node has no price: %s", phrase.Some(c.LeftOut, maxListedNodes))
	}
	if len(c.UnpricedNodes) > 0 {
		p.Linef(render.Caution, "Nodes with no price: %s", phrase.Some(c.UnpricedNodes, maxListedNodes))
	}
}
