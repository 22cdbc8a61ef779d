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
	// sick holds the pods that have crashed, and do not come back.
	sick sets.Set[*v1.Pod]
}

func pick[T any](m *model, choices ...T) T {
	return choices[m.rand.IntN(len(choices))]
}

func newModel(t *testing.T, seed uint64, moreNodes ...string) *model {
	m := &model{rand: rand.New(rand.NewPCG(seed, 0)), forMove: sets.New[*v1.Pod](), sick: sets.New[*v1.Pod]()}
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
	surge, ready := 0, len(m.live(podutil.IsPodReady))
	if m.deployment != nil {
		surge = min(m.rule.MaxSurge, m.deployment.Spec.Strategy.RollingUpdate.MaxSurge.IntValue())
	}
	// A finish need not wait for pods that the move has no part in: sick ones from before it, and those of a scale-up.
	excused := 0
	for _, a := range d.Actions {
		evicts := a.Verb == EvictFirst || (a.Verb == Finish && podutil.IsPodReady(a.Pod))
		if m.minAvailable > 0 && ((evicts && ready <= m.minAvailable) || (a.Verb == Detach && ready < m.minAvailable)) {
			m.t.Fatalf("a closed budget allowed %v", a.Verb)
		}
		if a.Verb == Finish {
			excused = max(replicas-int(a.Move.Spec.Replicas), 0) + len(m.live(func(pod *v1.Pod) bool {
				return !m.serves(pod) && (detached(pod) || !pod.CreationTimestamp.After(a.Move.Status.StartTime.Time) && !m.forMove.Has(pod))
			}))
		}
	}
	if (has(Detach) && surge == 0) || (has(EvictFirst) && surge > 0) {
		m.t.Fatalf("%v with a surge of %d", d.Actions[0].Verb, surge)
	}
	return func() {
		m.reconcile()
		floor := min(before, replicas-excused)
		switch {
		case has(EvictFirst):
			if floor = max(replicas-m.rule.MaxUnavailable, 1); m.stateful != nil {
				floor = max(replicas-1, 1)
			}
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
	if m.stateful != nil {
		return
	}
	m.group.RollingOut = true
	if pick(m, true, false) {
		m.run(time.Second)
	}
	for _, pod := range m.live(owned) {
		m.terminate(pod)
	}
	m.act(Undo(spread.Members{Detached: m.members().Detached}, Owner{History: m.history}, true, Cause{}, m.now))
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
		func() { m.somePod(m.sicken) },
		m.resize, m.resize,
	)()
}

// sicken crashes a pod for good. Only a surge can go on beside such a pod, so other workloads have none.
func (m *model) sicken(pod *v1.Pod) {
	if m.crash(pod); m.observe().Surges() && pod.Spec.NodeName != "" {
		m.sick.Insert(pod)
	}
}

// resize is a pod autoscaler that cannot make up its mind.
func (m *model) resize() {
	size, step := *m.set.Spec.Replicas, 1+m.rand.Int32N(2)
	for range 1 + m.rand.IntN(4) {
		m.scale(min(size+step, 9))
		m.run(pick(m, time.Second, 15*time.Second))
		m.scale(size)
		m.run(pick(m, time.Second, 15*time.Second))
	}
}

// mend ends every fault but the sick pods.
func (m *model) mend() {
	m.broken, m.refusal, m.landOn, m.minAvailable, m.room, m.group.Disabled = false, "", "", 0, map[string]int{}, false
	for _, node := range m.nodes {
		node.Spec.Unschedulable = false
		m.setReady(node.Name, true)
	}
	for _, pod := range m.live() {
		if pod.Spec.NodeName != "" && !podutil.IsPodReady(pod) && !m.sick.Has(pod) {
			m.startsAt[pod.Name] = m.now
		}
	}
}

func TestRandomHistories(t *testing.T) {
	playHistories(t, func(seed uint64) *model { return newModel(t, seed, "a2", "b2") }, func(*model) {}, allVerbs...)
}

func TestRandomHistoriesOfStatefulSets(t *testing.T) {
	playHistories(t, func(seed uint64) *model {
		m := newModel(t, seed, "a2", "b2")
		m.becomeStateful()
		return m
	}, func(*model) {}, EvictFirst)
}

var allVerbs = []Verb{Detach, EvictFirst, Finish, Demote, Discard, Restore, Remove, Close, Renumber}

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
		if m.group.SetDeletionCost && len(m.live(m.sick.Has)) == 0 {
			m.expectEvenScaleDown()
		}
	}, allVerbs...)
}

// playHistories wants every history to end on target once there is room and new pods are healthy. It then calls atEnd.
func playHistories(t *testing.T, start func(seed uint64) *model, atEnd func(*model), verbs ...Verb) {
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
		if len(m.pods) != replicas || len(m.live(owned, m.serves))+len(m.live(m.sick.Has)) != replicas || len(g.Detached) > 0 || g.isMoving() {
			m.t.Fatalf("%d pods are left for %d replicas, after %s", len(m.pods), replicas, m.story())
		}
		if sick := m.last.Cause.Kind == Unavailable && len(m.live(m.sick.Has)) > 0; (!g.OnTarget() || (m.last.Cause.Kind != OnTarget && !sick)) && (!lastPod || m.last.Cause.Kind != LastPod) {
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
	for _, verb := range verbs {
		if seen[verb] < *modelRuns/500 {
			t.Errorf("only %d times %s: the histories hardly try it", seen[verb], verb)
		}
	}
}
