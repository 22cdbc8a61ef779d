package plan

import (
	v1 "k8s.io/api/core/v1"

	"github.com/berth-scheduler/berth/pkg/internal/simulate"
	"github.com/berth-scheduler/berth/pkg/internal/spread"
)

// ruling is how a pod would be split once the manifests were applied.
type ruling struct {
	pod *v1.Pod
	// planned is true for the model of a workload of the manifests, and false for a running pod.
	planned bool
	// group is nil if it would not be split. err is why its rule cannot be read.
	group *spread.Group
	err   error
	// wasTheirs is true if its workload runs, split by a policy that the manifests state anew.
	wasTheirs bool
}

// rulings returns one for each planned workload and, if the manifests have a policy, for each running pod of Berth's.
func (w *world) rulings(sim *simulate.Simulator, batches []*batch) []ruling {
	var all []ruling
	ruleBefore := sim.Resolver.RuleUnder(w.earlier)
	add := func(pod *v1.Pod, planned bool, before *spread.Rule) {
		group, err := sim.Resolver.GroupOf(pod)
		all = append(all, ruling{pod, planned, group, err, before != nil && w.policies.Has(before.Policy)})
	}
	if len(w.policies) > 0 {
		for _, pod := range w.cluster.Pods {
			if spread.IsCounted(pod) && sim.Splits(pod) {
				add(pod, false, ruleBefore(pod))
			}
		}
	}
	for _, b := range batches {
		var before *spread.Rule
		if len(w.replaced[workloadName{b.Model.Namespace, b.String()}]) > 0 {
			before = ruleBefore(b.Model)
		}
		add(b.Model, true, before)
	}
	return all
}
