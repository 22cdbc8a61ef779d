package move

import (
	"math/rand/v2"
	"testing"
	"time"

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

func TestAWorkloadWhoseMovesFailDoesNotKeepAPoolsTurn(t *testing.T) {
	p := newPool(t, nil, 2, 2)
	p.workloads[0].broken = true
	p.edit("b")
	p.run(2 * time.Minute)
	p.expect(Overdue, "Detach Demote Restore Detach Finish")
	if got := p.moved(); got != "[0 1]" {
		t.Errorf("the workloads moved %s pods, after %s", got, p.story())
	}
}

func TestMissingPodsUnsettleNoOtherWorkloadOfAPool(t *testing.T) {
	p := newPool(t, nil, 1, 1, 1, 1)
	p.editRule(func(r *spread.Rule) { r.SettleTime = 0 })
	for _, w := range p.workloads {
		for _, pod := range w.live(in("a")) {
			w.refusal, w.group.RollingOut = "not yet", true
			w.terminate(pod)
		}
	}
	p.run(time.Hour)
	if p.expect(Missing, ""); p.counts() != "0/2/0" {
		t.Errorf("it is at %s", p.counts())
	}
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
