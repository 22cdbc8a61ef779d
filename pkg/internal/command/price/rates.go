package price

import (
	"fmt"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/berth-scheduler/berth/pkg/apis"
	"github.com/berth-scheduler/berth/pkg/internal/image/platform"
	"github.com/berth-scheduler/berth/pkg/internal/kube/nodelabel"
	"github.com/berth-scheduler/berth/pkg/internal/kube/phrase"
)

// EndlessCPUs is what a plan gives a node that does not state its size. A node's price cannot be shared out over those.
const EndlessCPUs = 1_000_000

const (
	baselineArch = "amd64"
	maxNamed     = 5
)

// Rates holds what one CPU costs an hour on each of a cluster's nodes. A nil one has no prices.
type Rates struct {
	// Unpriced names the nodes that have none, in order.
	Unpriced []string

	list   *List
	byNode map[string]Amount
	// references holds the rates of the on-demand amd64 nodes.
	references map[reference]Mean
	// labels holds the keys that some node has, and capacityTypes the values of that one which a node has or could have.
	labels, capacityTypes sets.Set[string]
	// sizeless holds the unpriced nodes that only lack a size.
	sizeless []string
}

// reference is some of the on-demand amd64 nodes of one OS: those of an instance type, those with no taint, or all.
type reference struct {
	os, instanceType string
	untainted        bool
}

// referencesOf lists the nodes that a node is compared with, the most alike first.
func referencesOf(node *v1.Node) []reference {
	os := platform.NodeOf(node).OS()
	all := []reference{{os: os, untainted: true}, {os: os}}
	if instanceType := node.Labels[v1.LabelInstanceTypeStable]; instanceType != "" {
		return append([]reference{{os: os, instanceType: instanceType}}, all...)
	}
	return all
}

func isBaseline(node *v1.Node) bool {
	return nodelabel.Set(node.Labels).Get(apis.LabelCapacityType) == apis.CapacityOnDemand && platform.NodeOf(node).Arch() == baselineArch
}

// For prices a cluster's nodes. It returns nil for a nil list.
func (l *List) For(nodes []*v1.Node) *Rates {
	if l == nil {
		return nil
	}
	r := &Rates{
		list: l, byNode: map[string]Amount{}, references: map[reference]Mean{},
		labels: sets.New(apis.LabelCapacityType), capacityTypes: sets.New(apis.CapacitySpot, apis.CapacityOnDemand),
	}
	for _, node := range nodes {
		r.capacityTypes.Insert(nodelabel.Set(node.Labels).Get(apis.LabelCapacityType))
		for key := range node.Labels {
			r.labels.Insert(key)
		}
		e, matched := l.match(nodelabel.Set(node.Labels))
		switch cpus := cpusOf(node); {
		case !matched:
			r.Unpriced = append(r.Unpriced, node.Name)
		case e.perCPU:
			r.byNode[node.Name] = Amount(e.price)
		case cpus > 0 && cpus != EndlessCPUs:
			r.byNode[node.Name] = Amount(e.price / cpus)
		default:
			r.Unpriced, r.sizeless = append(r.Unpriced, node.Name), append(r.sizeless, node.Name)
		}
		if !isBaseline(node) {
			continue
		}
		tainted := slices.ContainsFunc(node.Spec.Taints, func(t v1.Taint) bool { return t.Effect != v1.TaintEffectPreferNoSchedule })
		for _, ref := range referencesOf(node) {
			if !ref.untainted || !tainted {
				r.references[ref] = r.references[ref].Plus(r.MeanOf(node))
			}
		}
	}
	slices.Sort(r.Unpriced)
	slices.Sort(r.sizeless)
	return r
}

func cpusOf(node *v1.Node) float64 {
	return float64(node.Status.Allocatable.Cpu().MilliValue()) / 1000
}

// Of returns a node's rate, if it has one.
func (r *Rates) Of(nodeName string) (Amount, bool) {
	if r == nil {
		return 0, false
	}
	rate, ok := r.byNode[nodeName]
	return rate, ok
}

// Baseline returns what a CPU would cost if a node that has a rate was on-demand amd64. That is its own rate if it is,
// and otherwise the mean of the most alike such nodes. With none, an entry must match by those two facts and the OS alone.
func (r *Rates) Baseline(node *v1.Node) (Amount, bool) {
	if isBaseline(node) {
		return r.Of(node.Name)
	}
	for _, ref := range referencesOf(node) {
		if rate, ok := r.references[ref].Rate(); ok {
			return rate, true
		}
	}
	e, matched := r.list.match(nodelabel.Set{v1.LabelArchStable: baselineArch, v1.LabelOSStable: platform.NodeOf(node).OS()})
	if !matched || !e.perCPU {
		return 0, false
	}
	return Amount(e.price), true
}

// Mean is the rate of some nodes, in which each counts by its CPUs. The zero value is that of none.
type Mean struct {
	hourly Amount
	cpus   float64
}

// MeanOf returns that of one node, or of none if it has no rate.
func (r *Rates) MeanOf(node *v1.Node) Mean {
	if rate, ok := r.Of(node.Name); ok {
		return Mean{rate * Amount(cpusOf(node)), cpusOf(node)}
	}
	return Mean{}
}

// Plus returns the mean of both sets of nodes.
func (m Mean) Plus(other Mean) Mean {
	return Mean{m.hourly + other.hourly, m.cpus + other.cpus}
}

// Rate returns false if no node has a price.
func (m Mean) Rate() (Amount, bool) {
	if m.cpus <= 0 {
		return 0, false
	}
	return m.hourly / Amount(m.cpus), true
}

// Notes names the entries that look like slips, and the nodes whose price is of no use.
func (r *Rates) Notes() []string {
	var notes, shadowed, mistyped []string
	unknown := sets.New[string]()
	for _, e := range r.list.entries {
		if first, _ := r.list.match(e.selector); first.number < e.number {
			shadowed = append(shadowed, e.String())
		}
		if value, ok := e.selector[apis.LabelCapacityType]; ok && !r.capacityTypes.Has(value) {
			mistyped = append(mistyped, e.String())
		}
		for key := range e.selector {
			if !r.labels.Has(key) && len(r.byNode)+len(r.Unpriced) > 0 {
				unknown.Insert(key)
			}
		}
	}
	note := func(format string, names []string) {
		if len(names) > 0 {
			notes = append(notes, fmt.Sprintf(format, phrase.Some(names, maxNamed)))
		}
	}
	note("the first price that matches a node counts, so an earlier one hides %s; put the narrowest first", shadowed)
	note("the values of "+apis.LabelCapacityType+" are spot and on-demand, so no node gets the price of %s", mistyped)
	note("the prices select by labels that no node has: %s", sets.List(unknown))
	note("an hourly price cannot be shared out on a node that states no allocatable CPU: %s", r.sizeless)
	return notes
}
