package fleet

import (
	"cmp"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/berth-scheduler/berth/pkg/internal/spread/clusters"
)

// MemberTotal is one member's part in all the splits.
type MemberTotal struct {
	Name string `json:"name"`
	// Ready is nil if its Cluster is gone, or could not be read.
	Ready *bool `json:"ready,omitempty"`
	// Actual is how many replicas it has been given, and Target how many it should have.
	Actual int `json:"actual"`
	Target int `json:"target"`
}

// Totals sums reports by member, in order of name. A workload of which the hub has reported no count is left out.
func (v *View) Totals(reports []Report) []MemberTotal {
	all := map[string]MemberTotal{}
	add := func(name string, actual, target int) {
		all[name] = MemberTotal{name, all[name].Ready, all[name].Actual + actual, all[name].Target + target}
	}
	for _, m := range clusters.Members(v.Clusters, schema.GroupVersionKind{}, nil) {
		total := MemberTotal{Name: m.Name}
		if !m.Closed.Is(clusters.Unreadable) {
			total.Ready = new(!m.Closed.Is(clusters.Lost))
		}
		all[m.Name] = total
	}
	for _, r := range reports {
		if len(r.Clusters) == 0 {
			continue
		}
		// A report over very many members lists those that are furthest from their targets. The binding has the others.
		unlisted := (&Subject{Binding: v.bindings[r.Key]}).Counts()
		for _, c := range r.Clusters {
			add(c.Name, int(c.Actual), int(c.Target))
			delete(unlisted, c.Name)
		}
		for name, n := range unlisted {
			add(name, n, n)
		}
	}
	return slices.SortedFunc(maps.Values(all), func(a, b MemberTotal) int { return cmp.Compare(a.Name, b.Name) })
}
