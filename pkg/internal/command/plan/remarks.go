package plan

import (
	"fmt"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/berth-scheduler/berth/pkg/internal/kube/phrase"
	"github.com/berth-scheduler/berth/pkg/internal/simulate"
	"github.com/berth-scheduler/berth/pkg/internal/spread"
)

// remarks gathers what is to be said of workloads and their rules, so that thousands of Jobs with one fault make one note.
type remarks struct {
	resolver  *spread.Resolver
	workloads map[string]sets.Set[string]
}

func (r remarks) add(pod *v1.Pod, text string) {
	if r.workloads[text] == nil {
		r.workloads[text] = sets.New[string]()
	}
	r.workloads[text].Insert(fmt.Sprintf("%s in %s", r.resolver.WorkloadOf(pod), pod.Namespace))
}

// onRules describes the rules that do not do what they say, the workloads that the manifests' policies lose, and the
// policies that select nothing.
func (w *world) onRules(sim *simulate.Simulator, rulings []ruling) []string {
	r, selecting := remarks{sim.Resolver, map[string]sets.Set[string]{}}, sets.New[string]()
	for _, ruled := range rulings {
		switch group := ruled.group; {
		case group != nil:
			policies := append([]string{group.Rule.Policy}, group.Shadowed...)
			if selecting.Insert(policies...); ruled.planned || w.policies.HasAny(policies...) {
				r.onIdleRules(ruled.pod, group)
			}
		case ruled.wasTheirs && ruled.err != nil:
			r.add(ruled.pod, "its new pods would stay Pending: "+ruled.err.Error())
		case ruled.wasTheirs:
			r.add(ruled.pod, "it would no longer be split, and its pods would stay where they are")
		}
	}

	var notes []string
	for text, workloads := range r.workloads {
		notes = append(notes, phrase.Some(sets.List(workloads), 5)+": "+text)
	}
	for _, policy := range sim.Resolver.Policies() {
		if key := spread.PolicyKey(policy); w.policies.Has(key) && !selecting.Has(key) {
			notes = append(notes, fmt.Sprintf("%s %q selects no pod that Berth schedules", spread.PolicyKind(key), key))
		}
	}
	return notes
}

// onIdleRules describes the rules that select a pod, and do not do to it what they say.
func (r remarks) onIdleRules(pod *v1.Pod, group *spread.Group) {
	if group.Overridden {
		r.add(pod, fmt.Sprintf("its annotation has no effect, because %s prevails", group.Rule))
	}
	for _, loser := range group.Shadowed {
		r.add(pod, fmt.Sprintf("%s %q has no effect, because %s prevails%s", spread.PolicyKind(loser), loser, group.Rule, r.resolver.Advice(group, loser)))
	}
	if label := group.LacksLabel(); label != "" {
		r.add(pod, fmt.Sprintf("its pods lack the label %s, so %s does not pool them", label, group.Rule))
	}
}
