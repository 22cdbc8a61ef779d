package move

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-scheduler/berth/pkg/apis"
	"github.com/berth-scheduler/berth/pkg/internal/spread"
)

func TestEachMoveInAPoolAnswersToItsOwnWorkload(t *testing.T) {
	for name, tc := range map[string]struct {
		// hinder acts on the first of two workloads, each of which has a pod in a and one in b.
		hinder func(*world)
		kind   Kind
	}{
		"a pod is down":       {evicting(func(w *world) { w.crash(w.live(in("b"))[0]) }), Unavailable},
		"a closed budget":     {func(w *world) { w.minAvailable = 3 }, BudgetClosed},
		"a rollout":           {func(w *world) { w.group.RollingOut = true }, RollingOut},
		"it has opted out":    {func(w *world) { w.deployment.Annotations = map[string]string{apis.AnnotationRebalance: "never"} }, OptedOut},
		"its owner is hidden": {func(w *world) { w.group.Facts = Facts{At: w.now.Add(time.Hour), OwnerError: "no"} }, OwnerUnreadable},
	} {
		t.Run(name, func(t *testing.T) {
			p := newPool(t, nil, 2, 2)
			tc.hinder(p.workloads[0].world)
			p.edit("b")
			p.run(time.Minute)
			p.expect(tc.kind, "Detach Finish", "Deployment/"+p.workloads[0].set.Name+": ")
			if got := p.moved(); got != "[0 1]" {
				t.Errorf("the workloads moved %s pods", got)
			}
		})
	}
}

func TestASickWorkloadHoldsUpNoOtherOfItsPool(t *testing.T) {
	for name, tc := range map[string]struct {
		sicken func(*pool)
		kind   Kind
		moved  string
	}{
		"its pods cannot be created": {func(p *pool) { p.workloads[0].refusal = "exceeded quota"; p.workloads[0].scale(14) }, Missing, "[0 3]"},
		"its new pods never start":   {func(p *pool) { p.workloads[0].startAfter = time.Hour }, AwaitingReplacement, "[0 2]"},
	} {
		t.Run(name, func(t *testing.T) {
			p := newPool(t, nil, 2, 6)
			tc.sicken(p)
			p.edit("a=1,b=7")
			p.run(turnLength + time.Second)
			if cause := p.last.Cause; p.moved() != tc.moved || cause.Kind != tc.kind || !strings.HasSuffix(cause.Workload, p.workloads[0].set.Name) {
				t.Errorf("the workloads moved %s pods to %s, after %s: %s", p.moved(), p.counts(), p.story(), cause.Message())
			}
		})
	}
}

func TestSlowMovesKeepAPoolWithinMaxUnavailable(t *testing.T) {
	p := newPool(t, nil, 4, 4)
	for _, w := range p.workloads {
		w.surge(0)
		w.startAfter = time.Hour
	}
	p.edit("b")
	p.run(3 * turnLength)
	p.expect(AwaitingReplacement, "EvictFirst")
}

func TestMissingPodsUnsettleNoOtherWorkloadOfAPool(t *testing.T) {
	p := newPool(t, nil, 1, 1, 1, 1)
	p.editRule(func(r *spread.Rule) { r.SettleTime = 0 })
	for _, w := range p.workloads {
		for _, pod := range w.live(in("a")) {
			w.terminate(pod)
		}
	}
	if d := p.decide(); d.Cause.Kind != Missing || len(d.Actions) > 0 {
		t.Errorf("at %s it does %v: %s", p.counts(), d.Actions, d.Cause.Message())
	}
}

// Each decision goes over the whole pool, so there must not be one for each workload.
func TestAPoolWithNoRoomComesToRestInFewDecisions(t *testing.T) {
	p := newPool(t, nil, slices.Repeat([]int32{1}, 200)...)
	p.room["c1"], p.decisions = 0, 0
	p.edit("c")
	p.run(time.Minute)
	if p.expect(NoRoom, ""); p.decisions > 30 {
		t.Errorf("it took %d decisions", p.decisions)
	}
}

// expectProgressBeside wants no workload but a sick one to have a pod that should move.
func (p *pool) expectProgressBeside(sick *model) {
	var stuck []string
	for range 2 { // The sick one's last move may only just have been undone.
		p.run(3*time.Hour + 5*time.Minute)
		stuck = nil
		g := p.observe()
		g.eachSurplusPod(func(pod *v1.Pod, mends, _ int) {
			// While a domain lacks the sick one's pods, its zones are meant for more pods than it has.
			if !slices.Contains(sick.pods, pod) && (mends != mendsZones || slices.Equal(g.Actual, g.Target)) {
				stuck = append(stuck, pod.Name)
			}
		})
		if len(stuck) == 0 && (sick.refusal == "" || g.Size() == len(p.live())) {
			return
		}
	}
	p.t.Fatalf("%v stay at %v: %s", stuck, p.observe().Status(), p.last.Cause.Message())
}

func TestRandomHistoriesOfPools(t *testing.T) {
	seen := map[Verb]int{}
	for i := range *modelRuns / 4 {
		seed := *modelSeed + uint64(i)
		random := rand.New(rand.NewPCG(seed, 1))
		p := newPool(seeded{t, seed}, random, 1+random.Int32N(4), 2, 1+random.Int32N(2))
		all := &model{world: p.world, rand: random}
		p.editRule(func(r *spread.Rule) {
			r.MaxSurge, r.SettleTime, r.EvenAcross = pick(all, 1, 1, 2), pick(all, 0, time.Minute), pick(all, "", "", "rack")
		})
		p.workloads[1].surge(pick(all, 0, 1))
		for range 5 + random.IntN(15) {
			w, node := pick(all, p.workloads...), pick(all, p.nodes...)
			pick(all, all.reweigh, all.reweigh, all.reweigh, w.mend, w.mend,
				func() { p.memory, p.last = Memory{}, Decision{} },
				func() { w.scale(2 * random.Int32N(3)) },
				func() { w.startAfter = pick(all, 0, 20*time.Second) },
				func() { w.broken = pick(all, true, false) },
				func() { w.refusal = pick(all, "", "exceeded quota") },
				func() { w.minAvailable = random.IntN(4) },
				func() { p.setReady(node.Name, !p.isUp(node.Name)) },
				func() { w.somePod(w.terminate) },
				func() { w.somePod(w.crash) },
			)()
			p.group.Room++
			p.run(pick(all, 0, 5*time.Second, 25*time.Second, 2*time.Minute))
		}
		for _, w := range p.workloads {
			w.mend()
		}
		sick := pick(all, p.workloads...)
		pick(all, func() { sick.broken = true }, func() { sick.refusal = "exceeded quota"; sick.scale(12) })()
		all.reweigh()
		p.group.Room++
		p.expectProgressBeside(sick)
		sick.mend()
		p.group.Room++
		p.run(48 * time.Hour)
		if g := p.observe(); !g.OnTarget() || p.last.Cause.Kind != OnTarget || len(p.pods) != int(*p.set.Spec.Replicas) {
			p.t.Fatalf("it ends at %s of %v: %s", p.counts(), p.rule.Shares, p.last.Cause.Message())
		}
		for _, action := range p.done {
			seen[action.Verb]++
		}
	}
	for _, verb := range []Verb{Detach, EvictFirst, Finish, Restore, Renumber} {
		if seen[verb] < *modelRuns/500 {
			t.Errorf("only %d times %s: the histories hardly try it", seen[verb], verb)
		}
	}
}
