package savings

import (
	"cmp"
	"slices"

	"github.com/berth-scheduler/berth/pkg/internal/command/price"
)

// Result is the answer. Its JSON form is a public interface. Each list has the most CPU first.
type Result struct {
	Totals     `json:",inline"`
	Namespaces []Namespace `json:"namespaces"`
	Workloads  []Workload  `json:"workloads"`
	Blockers   []Blocker   `json:"blockers"`
	// Members is for a fleet, in order of name.
	Members []Member `json:"members,omitempty"`
	// PendingPods have no node, and count nowhere else.
	PendingPods int `json:"pendingPods"`
	// UnpricedNodes names the nodes that the prices, if there are any, leave out.
	UnpricedNodes []string `json:"unpricedNodes,omitempty"`
	Notes         []string `json:"notes,omitempty"`

	// Priced is true if prices were given, even if none applies.
	Priced bool `json:"-"`
}

// Namespace is the sum of its workloads.
type Namespace struct {
	Namespace string `json:"namespace"`
	Totals    `json:",inline"`
}

// Workload is the sum of its pods.
type Workload struct {
	Namespace string `json:"namespace"`
	// Workload is Kind/name.
	Workload string `json:"workload"`
	Totals   `json:",inline"`
	Blockers []Blocker `json:"blockers"`
}

// Totals is the CPU that some pods request, where it is, and what it costs.
type Totals struct {
	Pods     int   `json:"pods"`
	MilliCPU int64 `json:"milliCPU"`
	Spot     Share `json:"spot"`
	ARM64    Share `json:"arm64"`
	// Hourly and Monthly are nil unless some of the pods are on a node that has a price.
	Hourly  *Cost `json:"hourly,omitempty"`
	Monthly *Cost `json:"monthly,omitempty"`
	// UnpricedMilliCPU is what those leave out, given prices.
	UnpricedMilliCPU int64 `json:"unpricedMilliCPU,omitempty"`
	// UnknownNodeMilliCPU is on nodes that could not be read, and so may be on spot or arm64 already.
	UnknownNodeMilliCPU int64 `json:"unknownNodeMilliCPU,omitempty"`
}

// Share divides all the requested CPU by how it stands to spot, or to arm64.
type Share struct {
	// MilliCPU is there already.
	MilliCPU        int64 `json:"milliCPU"`
	MovableMilliCPU int64 `json:"movableMilliCPU"`
	BlockedMilliCPU int64 `json:"blockedMilliCPU"`
	// UnknownMilliCPU has an image, a node or rules of which too little is known.
	UnknownMilliCPU int64 `json:"unknownMilliCPU"`
}

// Cost is what some pods' requests cost.
type Cost struct {
	Now price.Amount `json:"now"`
	// Baseline is for the same requests on on-demand amd64. It is nil if that has no price.
	Baseline *price.Amount `json:"baseline,omitempty"`
	// Possible is for when every pod that could move, and would then cost less, has moved.
	Possible price.Amount `json:"possible"`
}

// Target is where pods cost less.
type Target string

// The targets.
const (
	Spot  Target = "spot"
	ARM64 Target = "arm64"
)

// Blocker is what keeps some CPU off a target. A pod counts under the first that is found for it.
type Blocker struct {
	Target   Target `json:"target"`
	Reason   Reason `json:"reason"`
	Message  string `json:"message"`
	MilliCPU int64  `json:"milliCPU"`
	// Workloads holds namespace/Kind/name. A workload's own blockers leave it out.
	Workloads []string `json:"workloads,omitempty"`
}

// Reason is the kind of a blocker.
type Reason string

// The reasons. Those that begin with Unknown count as unknown, and the others as blocked.
const (
	OnEveryNode  Reason = "OnEveryNode"
	Image        Reason = "Image"
	NotMovable   Reason = "NotMovable"
	NoNode       Reason = "NoNode"
	Policy       Reason = "Policy"
	NodeAffinity Reason = "NodeAffinity"
	Taint        Reason = "Taint"
	Constraint   Reason = "Constraint"
	UnknownImage Reason = "UnknownImage"
	UnknownNode  Reason = "UnknownNode"
	UnknownRules Reason = "UnknownRules"
)

func newResult() *Result {
	return &Result{Namespaces: []Namespace{}, Workloads: []Workload{}, Blockers: []Blocker{}}
}

// workload returns the entry of a name, which it adds if the index lacks it.
func (r *Result) workload(index map[[2]string]int, namespace, name string) *Workload {
	key := [2]string{namespace, name}
	if _, ok := index[key]; !ok {
		index[key], r.Workloads = len(r.Workloads), append(r.Workloads, Workload{Namespace: namespace, Workload: name, Blockers: []Blocker{}})
	}
	return &r.Workloads[index[key]]
}

func (t *Totals) add(other Totals) {
	t.Pods += other.Pods
	t.MilliCPU += other.MilliCPU
	t.UnpricedMilliCPU += other.UnpricedMilliCPU
	t.UnknownNodeMilliCPU += other.UnknownNodeMilliCPU
	t.Spot.add(other.Spot)
	t.ARM64.add(other.ARM64)
	if other.Hourly != nil {
		t.Hourly = other.Hourly.plus(t.Hourly)
		t.Monthly = t.Hourly.monthly()
	}
}

func (s *Share) add(other Share) {
	s.MilliCPU += other.MilliCPU
	s.MovableMilliCPU += other.MovableMilliCPU
	s.BlockedMilliCPU += other.BlockedMilliCPU
	s.UnknownMilliCPU += other.UnknownMilliCPU
}

// plus takes nil for nothing. A baseline that lacks a part is none.
func (c Cost) plus(other *Cost) *Cost {
	if other == nil {
		return &c
	}
	sum := &Cost{Now: c.Now + other.Now, Possible: c.Possible + other.Possible}
	if c.Baseline != nil && other.Baseline != nil {
		sum.Baseline = new(*c.Baseline + *other.Baseline)
	}
	return sum
}

func (c Cost) monthly() *Cost {
	month := &Cost{Now: c.Now.Monthly(), Possible: c.Possible.Monthly()}
	if c.Baseline != nil {
		month.Baseline = new(c.Baseline.Monthly())
	}
	return month
}

// block adds CPU to one of the workload's blockers.
func (w *Workload) block(target Target, why obstacle, milliCPU int64) {
	i := slices.IndexFunc(w.Blockers, func(b Blocker) bool { return b.Target == target && b.Message == why.message })
	if i < 0 {
		i, w.Blockers = len(w.Blockers), append(w.Blockers, Blocker{Target: target, Reason: why.reason, Message: why.message})
	}
	w.Blockers[i].MilliCPU += milliCPU
}

// sum fills in all that follows from the workloads, and puts the lists in order.
func (r *Result) sum() {
	slices.SortFunc(r.Workloads, func(a, b Workload) int {
		return cmp.Or(cmp.Compare(b.MilliCPU, a.MilliCPU), cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Workload, b.Workload))
	})
	type cause struct {
		target  Target
		message string
	}
	namespaces, blockers := map[string]int{}, map[cause]int{}
	for _, w := range r.Workloads {
		if _, ok := namespaces[w.Namespace]; !ok {
			namespaces[w.Namespace], r.Namespaces = len(r.Namespaces), append(r.Namespaces, Namespace{Namespace: w.Namespace})
		}
		r.Namespaces[namespaces[w.Namespace]].add(w.Totals)
		r.add(w.Totals)
		slices.SortFunc(w.Blockers, largestFirst)
		for _, own := range w.Blockers {
			key := cause{own.Target, own.Message}
			if _, ok := blockers[key]; !ok {
				blockers[key], r.Blockers = len(r.Blockers), append(r.Blockers, Blocker{Target: own.Target, Reason: own.Reason, Message: own.Message})
			}
			b := &r.Blockers[blockers[key]]
			b.MilliCPU, b.Workloads = b.MilliCPU+own.MilliCPU, append(b.Workloads, w.Namespace+"/"+w.Workload)
		}
	}
	slices.SortFunc(r.Blockers, largestFirst)
	slices.SortFunc(r.Namespaces, func(a, b Namespace) int {
		return cmp.Or(cmp.Compare(b.MilliCPU, a.MilliCPU), cmp.Compare(a.Namespace, b.Namespace))
	})
}

func largestFirst(a, b Blocker) int {
	return cmp.Or(cmp.Compare(b.MilliCPU, a.MilliCPU), cmp.Compare(b.Target, a.Target), cmp.Compare(a.Message, b.Message))
}
