package move

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"

	"github.com/berth-scheduler/berth/pkg/internal/spread"
)

var (
	modelRuns = flag.Int("model.runs", 2000, "How many random histories the model test plays.")
	modelSeed = flag.Uint64("model.seed", 1, "The seed of the first.")
)

// model is a world to which random things happen, and which checks the promises at every decision.
type model struct {
	*world
	rand *rand.Rand
	// forMove holds the pods that were made for a move and have never been available.
	forMove sets.Set[*v1.Pod]
}

func pick[T any](m *model, choices ...T) T {
	return choices[m.rand.IntN(len(choices))]
}

func newModel(t *testing.T, seed uint64, moreNodes ...string) *model {
	m := &model{rand: rand.New(rand.NewPCG(seed, 0)), forMove: sets.New[*v1.Pod]()}
	m.world = newWorld(seeded{t, seed}, 1+m.rand.Int32N(8), moreNodes...)
	m.set.Spec.MinReadySeconds, m.grace, m.check = pick[int32](m, 0, 0, 7), pick(m, 0, 10*time.Second), m.promises
	m.group.SetDeletionCost = pick(m, true, true, true, false)
	m.surge(pick(m, 0, 1, 1, 3))
	m.editRule(func(r *spread.Rule) {
		r.MaxSurge, r.MaxUnavailable, r.SettleTime = pick(m, 0, 1, 1, 2, 3), pick(m, 1, 1, 2), pick(m, 0, time.Minute)
	})
	return m
}

// seeded names the history in a failure.
type seeded struct {
	testing.TB
	seed uint64
}

func (s seeded) Fatalf(format string, args ...any) {
	s.Helper()
	s.TB.Fatalf("-model.seed %d: %s", s.seed, fmt.Sprintf(format, args...))
}

// promises checks what a decision's actions do, together with the ReplicaSet's answer to them.
func (m *model) promises(d Decision) func() {
	m.forMove.Delete(m.live(m.serves)...)
	before, replicas, created := len(m.live(m.serves)), int(*m.set.Spec.Replicas), len(m.pods)
	has := func(verb Verb) bool {
		return slices.ContainsFunc(d.Actions, func(a Action) bool { return a.Verb == verb })
	}
	surge := min(m.rule.MaxSurge, m.deployment.Spec.Strategy.RollingUpdate.MaxSurge.IntValue())
	if (has(Detach) || has(EvictFirst) || (has(Finish) && podutil.IsPodReady(d.Actions[len(d.Actions)-1].Pod))) && m.minAvailable > 0 && len(m.live(podutil.IsPodReady)) <= m.minAvailable {
		m.t.Fatalf("a closed budget allowed %v", d.Actions[0].Verb)
	}
	if (has(Detach) && surge == 0) || (has(EvictFirst) && surge > 0) {
		m.t.Fatalf("%v with a surge of %d", d.Actions[0].Verb, surge)
	}
	return func() {
		m.reconcile()
		floor := min(before, replicas)
		switch {
		case has(EvictFirst):
			floor = max(replicas-m.rule.MaxUnavailable, 1)
		case has(Detach):
			m.forMove.Insert(m.pods[created:]...)
			if pods := len(m.live()); pods > replicas+surge {
				m.t.Fatalf("%d pods of %d, with a surge of %d", pods, replicas, surge)
			}
		case has(Restore): // As many as there would be without the move.
			floor = min(before, replicas-len(m.live(func(pod *v1.Pod) bool { return !m.serves(pod) && !m.forMove.Has(pod) })))
		}
		if after := len(m.live(m.serves)); after < floor {
			m.t.Fatalf("%d of %d are available, from %d, after %s", after, replicas, before, m.story())
		}
	}
}

func (m *model) somePod(change func(*v1.Pod)) {
	if pods := m.live(); len(pods) > 0 {
		change(pick(m, pods...))
	}
}

func (m *model) reweigh() {
	m.edit(fmt.Sprintf("a=%d,b=%d,c=%d", m.rand.IntN(4), 1+m.rand.IntN(4), m.rand.IntN(3)))
}

// rollOut replaces the ReplicaSet, and deletes the old one. The rebalancer may not be there to see it begin.
func (m *model) rollOut() {
	m.group.RollingOut = true
	if pick(m, true, false) {
		m.run(time.Second)
	}
	for _, pod := range m.live(owned) {
		m.terminate(pod)
	}
	m.act(Undo(spread.Members{Detached: m.members().Detached}, nil, true, Cause{}, m.now))
	m.pods = nil
	minReady := m.set.Spec.MinReadySeconds
	m.newSet(*m.set.Spec.Replicas)
	m.set.Spec.MinReadySeconds, m.group.RollingOut, m.memory = minReady, false, Memory{}
}

func (m *model) happen() {
	node := pick(m, m.nodes...)
	pick(m, m.reweigh, m.reweigh, m.reweigh, m.reweigh, m.mend, m.mend, m.mend, m.restart, m.rollOut,
		func() { m.scale(m.rand.Int32N(9)) },
		func() { m.startAfter = pick(m, 0, 3*time.Second, 20*time.Second, 20*time.Second) },
		func() { m.startAfter = 20 * time.Second },
		func() { m.broken = pick(m, true, false) },
		func() { m.refusal = pick(m, "", "exceeded quota") },
		func() { m.landOn = pick(m, "", "", node.Name) },
		func() { m.minAvailable = m.rand.IntN(8) },
		func() { m.room[node.Name] = m.rand.IntN(5); m.group.Room++ },
		func() { m.setReady(node.Name, !m.isUp(node.Name)) },
		func() { node.Spec.Unschedulable = !node.Spec.Unschedulable; m.group.Room++ },
		func() { m.group.Disabled = !m.group.Disabled },
		func() { m.somePod(m.terminate) },
		func() { m.somePod(m.crash) },
	)()
}

// mend ends every fault.
func (m *model) mend() {
	m.broken, m.refusal, m.landOn, m.minAvailable, m.room, m.group.Disabled = false, "", "", 0, map[string]int{}, false
	for _, node := range m.nodes {
		node.Spec.Unschedulable = false
		m.setReady(node.Name, true)
	}
	for _, pod := range m.live() {
		if pod.Spec.NodeName != "" && !podutil.IsPodReady(pod) {
			m.startsAt[pod.Name] = m.now
		}
	}
}

func TestRandomHistories(t *testing.T) {
	playHistories(t, func(seed uint64) *model { return newModel(t, seed, "a2", "b2") }, func(*model) {})
}

func TestRandomHistoriesOfTwoKeys(t *testing.T) {
	grids := [][]string{{"a2", "b2", "c2"}, {"a2", "a3", "b2", "b3", "c2", "c3"}, {"a2", "a3", "b2"}}
	playHistories(t, func(seed uint64) *model {
		m := newModel(t, seed, grids[seed%3]...)
		m.evenAcrossRacks()
		return m
	}, func(m *model) {
		// In the last grid the zones differ in their racks.
		if !slices.ContainsFunc(m.nodes, func(node *v1.Node) bool { return node.Name == "c2" }) {
			return
		}
		if !m.racksAreEven("", "a", "b", "c") {
			m.t.Fatalf("it ends at %s of %v", m.byNode(), m.rule.Shares)
		}
		if m.group.SetDeletionCost {
			m.expectEvenScaleDown()
		}
	})
}

// playHistories calls atEnd with each model once it has come to rest.
func playHistories(t *testing.T, start func(seed uint64) *model, atEnd func(*model)) {
	seen := map[Verb]int{}
	for i := range *modelRuns {
		m := start(*modelSeed + uint64(i))
		for range 5 + m.rand.IntN(20) {
			m.happen()
			m.run(pick(m, 0, time.Second, 5*time.Second, 25*time.Second, 2*time.Minute))
		}
		m.mend()
		m.run(48 * time.Hour)

		g, replicas := m.observe(), int(*m.set.Spec.Replicas)
		lastPod := replicas == 1 && !g.Surges()
		if len(m.pods) != replicas || len(m.live(owned, m.serves)) != replicas || len(g.Detached) > 0 {
			m.t.Fatalf("%d pods are left for %d replicas, after %s", len(m.pods), replicas, m.story())
		}
		if (!g.OnTarget() || m.last.Cause.Kind != OnTarget) && (!lastPod || m.last.Cause.Kind != LastPod) {
			m.t.Fatalf("it ends at %s of %v: %s", m.counts(), m.rule.Shares, m.last.Cause.Message())
		}
		done := len(m.done)
		m.restart()
		m.run(time.Hour)
		if len(m.done) > done {
			m.t.Fatalf("it does not stay still: %v", m.done[done].Verb)
		}
		for _, action := range m.done {
			seen[action.Verb]++
		}
		atEnd(m)
	}
	t.Log(seen)
	for _, verb := range []Verb{Detach, EvictFirst, Finish, Demote, Discard, Restore, Remove, Renumber} {
		if seen[verb] < *modelRuns/500 {
			t.Errorf("only %d times %s: the histories hardly try it", seen[verb], verb)
		}
	}
}
