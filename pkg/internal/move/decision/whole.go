package decision

import (
	"cmp"

	"github.com/berth-scheduler/berth/pkg/internal/kube/phrase"
	"github.com/berth-scheduler/berth/pkg/internal/move"
	"github.com/berth-scheduler/berth/pkg/internal/spread"
	"github.com/berth-scheduler/berth/pkg/internal/spread/clusters"
)

// Whole is an object with no replicas, of which each member gets a copy.
type Whole struct {
	Rule *spread.Rule
	// Counts has an entry for each member that has it.
	Counts  clusters.Counts
	Members []clusters.Member
	Copies  map[string]Copy
	// InUse reports whether a workload of its namespace and rule has replicas in a member.
	InUse func(member string) bool
	// Guards holds, for a PodDisruptionBudget, the replicas that it guards. It goes wherever they are.
	Guards clusters.Counts
}

// Distribute gives an object to every member that its rule selects and that is open to it. A member keeps its
// copy for as long as pods there may need it, and all do if the rule leaves none or names a member that is not
// there, which is more likely a slip than a wish.
// It asks for a recheck by WantsRoom while a copy waits for pods to leave.
func Distribute(w *Whole) Decision {
	d := Decision{Counts: clusters.Counts{}}
	var leaving []string
	for _, m := range w.Members {
		_, has := w.Counts[m.Name]
		selected := m.SelectedBy(w.Rule)
		switch {
		case w.Guards[m.Name] > 0, selected && (!m.Closed.Bars() || (has && m.Closed.Is(clusters.Tainted, clusters.NoAPI))):
			d.Counts[m.Name] = 0
		case (has || (selected && m.Closed.Is(clusters.Tainted))) && w.InUse(m.Name):
			d.Counts[m.Name], d.WantsRoom = 0, true
		case has:
			leaving = append(leaving, m.Name)
		case selected && m.Closed.Is(clusters.NoAPI):
			d.Cause = move.Cause{Kind: move.NotApplied, Subject: m.Name, Detail: "it " + m.Closed.String()}
		}
	}
	var slip move.Cause
	if missing := clusters.Missing(w.Rule, w.Members); len(missing) > 0 && (len(leaving) > 0 || w.Rule.Policy == "") {
		slip = move.Cause{Kind: move.NoDomain, Subject: w.Rule.TopologyKey, Detail: phrase.Some(missing, 10)}
	} else if len(d.Counts) == 0 {
		slip = move.Cause{Kind: move.NoneOpen}
	}
	if slip.Kind != move.OnTarget {
		for _, member := range leaving {
			d.Counts[member] = 0
		}
		d.Cause = cmp.Or(d.Cause, slip)
	}
	for _, m := range w.Members {
		switch _, has := d.Counts[m.Name]; {
		case !has || m.Closed.Is(clusters.Lost):
		case w.Copies[m.Name].Failure != "":
			d.Cause = move.Cause{Kind: move.NotApplied, Subject: m.Name, Detail: w.Copies[m.Name].Failure}
		case !w.Copies[m.Name].Applied && d.Cause.Kind == move.OnTarget:
			d.Cause = move.Cause{Kind: move.Unapplied, Subject: m.Name}
		}
	}
	d.Status.Reason, d.Status.Message = d.Cause.Reason(), d.Cause.Message()
	return d
}
