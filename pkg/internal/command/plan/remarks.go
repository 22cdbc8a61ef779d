package plan

import (
	"fmt"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/berth-scheduler/berth/pkg/internal/kube/phrase"
	"github.com/berth-scheduler/berth/pkg/internal/simulate"
	"github.com/berth-scheduler/berth/pkg/internal/spread"
)

// remarks gathers what is to be said of workloads and their rules, so that thousands of Jobs with one fault make one note.
type remarks map[string]sets.Set[string]

func (r remarks) add(w spread.Workload, namespace, text string) {
	if r[text] == nil {
		r[text] = sets.New[string]()
	}
	r[text].Insert(fmt.Sprintf("%s in %s", w, namespace))
}

func (r remarks) notes() (notes []string) {
	for text, workloads := range r {
		notes = append(notes, phrase.Some(sets.List(workloads), 5)+": "+text)
	}
	return notes
}

// onRules describes the rules that do not do what they say, the workloads that the manifests' policies lose, and the
// policies that select nothing.
func (w *world) onRules(sim *simulate.Simulator, rulings []ruling) []string {
	r, selecting := remarks{}, sets.New[string]()
	for _, ruled := range rulings {
		say := func(text string) { r.add(sim.Resolver.WorkloadOf(ruled.pod), ruled.pod.Namespace, text) }
		switch group := ruled.group; {
		case group != nil:
			policies := append([]string{group.Rule.Policy}, group.Shadowed...)
			if selecting.Insert(policies...); ruled.planned || w.policies.HasAny(policies...) {
				onIdleRules(sim.Resolver, group, say)
			}
		case ruled.wasTheirs && ruled.err != nil:
			say("its new pods would stay Pending: " + ruled.err.Error())
		case ruled.wasTheirs:
			say("it would no longer be split, and its pods would stay where they are")
		}
	}

	notes := r.notes()
	for _, policy := range sim.Resolver.Policies() {
		if key := spread.PolicyKey(policy); w.policies.Has(key) && !selecting.Has(key) {
			notes = append(notes, fmt.Sprintf("%s %q selects no pod that Berth schedules", spread.PolicyKind(key), key))
		}
	}
	return notes
}

// onIdleRules describes the rules that select a pod, and do not do to it what they say.
func onIdleRules(resolver *spread.Resolver, group *spread.Group, say func(string)) {
	if group.Overridden {
		say(fmt.Sprintf("its annotation has no effect, because %s prevails", group.Rule))
	}
	for _, loser := range group.Shadowed {
		say(fmt.Sprintf("%s %q has no effect, because %s prevails%s", spread.PolicyKind(loser), loser, group.Rule, resolver.Advice(group, loser)))
	}
	if label := group.LacksLabel(); label != "" {
		say(fmt.Sprintf("its pods lack the label %s, so %s does not pool them", label, group.Rule))
	}
}
