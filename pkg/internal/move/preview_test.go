package move

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-scheduler/berth/pkg/apis"
	"github.com/berth-scheduler/berth/pkg/internal/spread"
)

// hinder gives a world at rest some of the things that stop moves, and then edits its rule.
func (m *model) hinder() {
	for range m.rand.IntN(3) {
		node := pick(m, m.nodes...)
		pick(m,
			func() { m.room[node.Name] = m.rand.IntN(5) },
			func() { m.room[node.Name] = m.rand.IntN(5) },
			func() { node.Spec.Unschedulable = true },
			func() { m.minAvailable = m.rand.IntN(10) },
			func() { m.group.Disabled = m.rand.IntN(4) == 0 },
			func() { m.somePod(func(pod *v1.Pod) { pod.Annotations[apis.AnnotationRebalance] = "never" }) },
			func() { m.somePod(func(pod *v1.Pod) { pod.Annotations[v1.PodDeletionCost] = "-7" }) },
			func() { m.somePod(m.crash) },
		)()
	}
	m.group.Room++
	m.reweigh()
}

// play previews the world's moves. It returns them as "from>to", by node.
func (w *world) play(g *Group, replace func(old *v1.Pod, to *v1.Node) *v1.Pod) (moves []string, _ Cause) {
	n, cause := Preview(g, w.now, func(s Simulation) *v1.Pod {
		moves = append(moves, s.Old.Spec.NodeName+">"+s.Node.Name)
		return replace(s.Old, s.Node)
	})
	if n != len(moves) {
		w.t.Fatalf("it counts %d of the moves %v", n, moves)
	}
	return moves, cause
}

func (w *world) replaceAtOnce(old *v1.Pod, to *v1.Node) *v1.Pod {
	w.pods, w.landOn = slices.DeleteFunc(w.pods, func(pod *v1.Pod) bool { return pod == old }), to.Name
	w.settle()
	return w.newest()
}

func started(actions []Action) (moves []string) {
	for _, action := range actions {
		if action.Starts() {
			moves = append(moves, action.Move.Spec.FromNode+">"+action.Move.Spec.ToNode)
		}
	}
	return moves
}

// Each seed gives two worlds that are the same. One is previewed, and the other left to the controller.
func TestAPreviewsMovesAreThoseThatAreMade(t *testing.T) {
	total, causes := 0, map[Kind]int{}
	for i := range *modelRuns / 2 {
		seed := *modelSeed + uint64(i)
		twin := func() *model {
			m := newModel(t, seed, "a2", "b2", "c2")
			m.set.Spec.MinReadySeconds, m.grace, m.check = 0, 0, nil
			if seed%2 == 0 {
				m.evenAcrossRacks()
			}
			m.scale(1 + m.rand.Int32N(12))
			m.run(time.Hour)
			m.hinder()
			m.done = nil
			return m
		}
		previewed, m := twin(), twin()
		want, cause := previewed.play(previewed.observe(), previewed.replaceAtOnce)
		m.run(time.Hour)
		if got := started(m.done); !slices.Equal(got, want) || m.last.Cause.Reason() != cause.Reason() {
			m.t.Fatalf("the preview had %v and then %q\nthe controller made %v and then %q", want, cause.Message(), got, m.last.Cause.Message())
		}
		total += len(want)
		causes[cause.Kind]++
	}
	t.Log(total, causes)
	for _, kind := range []Kind{OnTarget, NoRoom, BudgetClosed, Disabled, Marked, OnCordonedNode, LastPod, Unavailable} {
		if causes[kind] < *modelRuns/2000 {
			t.Errorf("no preview ended with %q", Cause{Kind: kind}.Message())
		}
	}
}

func TestAPreviewOfAPoolHasTheMovesThatAreMade(t *testing.T) {
	total := 0
	for i := range *modelRuns / 10 {
		seed := *modelSeed + uint64(i)
		twin := func() *pool {
			random := rand.New(rand.NewPCG(seed, 0))
			p := newPool(seeded{t, seed}, random, 1+random.Int32N(4), 1+random.Int32N(4), 1+random.Int32N(6))
			for _, w := range p.workloads {
				pick(w, func() {}, func() {}, func() { w.surge(0) }, func() { w.minAvailable = 9 },
					func() { w.deployment.Annotations = map[string]string{apis.AnnotationRebalance: "never"} })()
			}
			p.room["c1"], p.done = random.IntN(8), nil
			p.edit(fmt.Sprintf("a=%d,b=%d,c=%d", random.IntN(4), 1+random.IntN(4), random.IntN(3)))
			return p
		}
		previewed, p := twin(), twin()
		want, _ := previewed.play(previewed.observe(), func(old *v1.Pod, to *v1.Node) *v1.Pod {
			defer previewed.gather()
			i := slices.IndexFunc(previewed.workloads, func(w *model) bool { return w.set.UID == spread.ControllerOf(old).UID })
			return previewed.workloads[i].replaceAtOnce(old, to)
		})
		p.run(time.Hour)
		if got := started(p.done); len(got) != len(want) || p.counts() != previewed.counts() {
			p.t.Fatalf("the preview had %v and ended at %s\nthe controller made %v and ended at %s", want, previewed.counts(), got, p.counts())
		}
		total += len(want)
	}
	if total < *modelRuns/10 {
		t.Errorf("only %d moves were previewed", total)
	}
}
