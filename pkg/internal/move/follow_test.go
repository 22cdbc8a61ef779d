package move

import (
	"fmt"
	"math"
	"slices"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	"github.com/berth-scheduler/berth/pkg/apis"
	"github.com/berth-scheduler/berth/pkg/internal/spread"
)

const undone = "Detach Demote Restore"

// midMove returns 4 pods on their way from 2/2 to 1/3, with a replacement that takes 30 s to start.
func midMove(t *testing.T) (w *world, old *v1.Pod) {
	w = newWorld(t, 4)
	w.startAfter = 30 * time.Second
	w.edit("a=1,b=3")
	w.run(time.Second)
	w.expect(Moving, "Detach")
	return w, w.live(detached)[0]
}

// expectNothingLost wants just the first four pods, all in their ReplicaSet.
func (w *world) expectNothingLost() {
	const n = 4
	w.t.Helper()
	if pods := w.live(); len(pods) != n || len(w.live(owned)) != n || pods[n-1].Name != fmt.Sprintf("web-%03d", n) {
		w.t.Fatalf("%d pods are left, the last %s, after %s", len(pods), pods[len(pods)-1].Name, w.story())
	}
}

func TestASurgeWaitsForItsReplacementToBeAvailable(t *testing.T) {
	w := newWorld(t, 1)
	w.set.Spec.MinReadySeconds, w.startAfter = 7, 3*time.Second
	w.edit("c")
	w.run(9 * time.Second)
	w.expect(Moving, "Detach")
	w.run(time.Second)
	w.expect(OnTarget, "Detach Finish")
}

func TestHowManyMoveAtOnce(t *testing.T) {
	for name, tc := range map[string]struct {
		policySurge, ownSurge, maxUnavailable int
		setup                                 func(*world)
		want                                  string
	}{
		"the default":                 {1, 10, 3, nil, "Detach"},
		"the policy's surge":          {3, 10, 1, nil, times(3, "Detach")},
		"the Deployment's own surge":  {3, 2, 1, nil, times(2, "Detach")},
		"until the last one is bound": {3, 3, 1, func(w *world) { w.gated = true }, "Detach"},
		"until the last one exists":   {3, 3, 1, func(w *world) { w.refusal = "no" }, "Detach"},
		"no surge in the policy":      {0, 10, 1, nil, "EvictFirst"},
		"no surge in the Deployment":  {1, 0, 2, nil, times(2, "EvictFirst")},
		"never the last available":    {0, 0, 9, nil, times(3, "EvictFirst")},
		"a bare ReplicaSet":           {1, 1, 1, func(w *world) { w.deployment = nil }, "EvictFirst"},
		"Recreate": {1, 1, 1, func(w *world) {
			w.deployment.Spec.Strategy = appsv1.DeploymentStrategy{Type: appsv1.RecreateDeploymentStrategyType}
		}, "EvictFirst"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, 4)
			w.startAfter = time.Minute
			w.surge(tc.ownSurge)
			if tc.setup != nil {
				tc.setup(w)
			}
			w.editRule(func(r *spread.Rule) { r.MaxSurge, r.MaxUnavailable = tc.policySurge, tc.maxUnavailable })
			w.edit("c")
			w.run(time.Second)
			w.expect(Moving, tc.want)
		})
	}
}

func TestATerminatingOldPodStillTakesTheSurge(t *testing.T) {
	w := newWorld(t, 4)
	w.grace = 30 * time.Second
	w.edit("b")
	w.run(29 * time.Second)
	w.expect(Moving, "Detach Finish")
	w.pods[slices.IndexFunc(w.pods, func(pod *v1.Pod) bool { return pod.DeletionTimestamp != nil })].Spec.NodeName = "c1"
	w.setReady("c1", false) // So it never goes.
	w.run(timeout + time.Second)
	w.expect(OnTarget, times(2, "Detach Finish"))
}

func TestAFailedSurgeIsUndone(t *testing.T) {
	for name, tc := range map[string]struct {
		// fault comes about just after the dry run.
		fault func(*world)
		after time.Duration
		kind  Kind
		story string
		says  string
	}{
		"a full quota":   {func(w *world) { w.refusal = "exceeded quota: pods" }, timeout, QuotaFull, "Detach Restore", "maxSurge: 0"},
		"Pod Security":   {func(w *world) { w.refusal = "violates PodSecurity" }, timeout, ReplacementRefused, "Detach Restore", "PodSecurity"},
		"unschedulable":  {func(w *world) { w.room = map[string]int{"a1": 0, "b1": 0, "c1": 0} }, timeout, ReplacementUnschedulable, undone, "web-005"},
		"another domain": {func(w *world) { w.landOn = "a1" }, 0, ReplacementMisplaced, undone, "node a1"},
		"no domain":      {func(w *world) { w.landOn = "c1" }, 0, ReplacementMisplaced, undone, "node c1"},
		"a cordoned node": {
			func(w *world) { w.landOn, w.node("b1").Spec.Unschedulable = "b1", true }, 0, ReplacementOnBadNode, undone, "node b1",
		},
		"a dead node": {func(w *world) { w.landOn = "b1"; w.setReady("b1", false) }, 0, ReplacementOnBadNode, undone, "node b1"},
		"a hard constraint": {func(w *world) {
			w.nodes = append(w.nodes, &v1.Node{ObjectMeta: metav1.ObjectMeta{Name: "b2", Labels: w.node("b1").Labels}})
			w.setReady("b2", true)
			w.settle()
			w.newest().Spec.TopologySpreadConstraints = []v1.TopologySpreadConstraint{{WhenUnsatisfiable: v1.DoNotSchedule}}
			w.group.Breaks = func(*Group, Move) bool { return true }
		}, 0, ReplacementUnsound, undone, "web-005"},
		"never ready":    {func(w *world) { w.broken = true }, time.Minute, Overdue, undone, "web-005 was not available: it is not ready"},
		"gated for ever": {func(w *world) { w.gated = true }, time.Minute, Overdue, undone, "scheduling gate wait"},
		"no deadline of its own": {
			func(w *world) { w.broken, w.deployment.Spec.ProgressDeadlineSeconds = true, nil }, 10 * time.Minute, Overdue, undone, "progressDeadlineSeconds",
		},
		"the budget is spent": {func(w *world) { w.minAvailable = 5 }, time.Minute, OldPodStays, undone, "PodDisruptionBudget web"},
		"the eviction is refused": {
			func(w *world) { w.refuse = map[Verb]Refusal{Finish: ByBudget} }, time.Minute, OldPodStays, undone, "is refused: no",
		},
		"the eviction is denied": {func(w *world) { w.refuse = map[Verb]Refusal{Finish: Denied} }, time.Minute, OldPodStays, undone, "refused to move"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, 4)
			w.edit("a=1,b=3")
			w.act(w.decide().Actions)
			tc.fault(w)
			if tc.after > 0 {
				w.run(tc.after - time.Second)
				if len(w.done) != 1 || w.backoff().Failures > 0 {
					t.Fatalf("given up too soon: %s", w.story())
				}
			}
			w.run(time.Second)
			w.expect(tc.kind, tc.story, tc.says, "waiting until")
			w.expectNothingLost()
			w.run(4 * time.Minute)
			w.expect(tc.kind, tc.story)
		})
	}
}

func TestAMoveWithNoReplacementAtAllEndsAtItsDeadline(t *testing.T) {
	w := newWorld(t, 4)
	w.edit("a=1,b=3")
	w.act(w.decide().Actions)
	w.now = w.now.Add(time.Minute)
	w.last = w.decide()
	w.expect(Overdue, "Detach", "no replacement was created")
}

func TestAFailedEvictionCostsOnePodAndBacksOff(t *testing.T) {
	for name, tc := range map[string]struct {
		fault func(*world)
		kind  Kind
	}{
		"refused":        {func(w *world) { w.refusal = "exceeded quota" }, ReplacementRefused},
		"another domain": {func(w *world) { w.landOn = "a1" }, ReplacementMisplaced},
		"never ready":    {func(w *world) { w.broken = true }, Overdue},
		"unschedulable":  {func(w *world) { w.room = map[string]int{"a1": 0, "b1": 0, "c1": 0} }, Overdue},
	} {
		// With one move to make, the counts can be right though it failed.
		for _, onto := range []string{"b", "a=1,b=3"} {
			t.Run(name+" to "+onto, func(t *testing.T) {
				w := newWorld(t, 4)
				w.surge(0)
				w.edit(onto)
				w.act(w.decide().Actions)
				tc.fault(w)
				w.run(2 * time.Minute)
				w.expect(tc.kind, "EvictFirst", map[string]string{"unschedulable": "available: Unschedulable"}[name])
				if tc.kind != ReplacementMisplaced {
					w.run(time.Hour)
					if w.story() != "EvictFirst" || w.last.Cause.Kind == OnTarget {
						t.Errorf("later: %s, %s", w.story(), w.last.Cause.Message())
					}
				}
			})
		}
	}
}

func TestBackoffsDoubleThroughChangesOfLeader(t *testing.T) {
	w := newWorld(t, 4)
	w.landOn = "a1"
	w.editRule(func(r *spread.Rule) { r.SettleTime = 0 })
	w.edit("b")
	for i, wait := range []time.Duration{0, 30 * time.Second, time.Minute, 2 * time.Minute} {
		if wait > 0 {
			w.restart()
			w.run(wait - time.Second)
			w.expect(ReplacementMisplaced, times(i, undone))
		}
		w.run(min(wait, time.Second))
		w.expect(ReplacementMisplaced, times(i+1, undone))
	}
	w.run(7 * 24 * time.Hour)
	if w.backoff().Until.Sub(w.now) > maxBackoff || w.backoff().Failures < 15 {
		t.Errorf("the back-off is %v", w.backoff().Failures)
	}
	w.done, w.landOn = nil, ""
	w.editRule(func(r *spread.Rule) { r.MaxSurge = 0 })
	w.run(0)
	w.expect(OnTarget, times(2, "EvictFirst"))
}

func TestMovesThatFailTogetherBackOffOnce(t *testing.T) {
	w := newWorld(t, 4)
	w.broken = true
	w.editRule(func(r *spread.Rule) { r.MaxSurge = 2 })
	w.edit("b")
	w.run(time.Minute)
	w.expect(Overdue, "Detach Detach Demote Restore Demote Restore")
	w.expectNothingLost()
	if w.backoff().Failures != 1 {
		t.Errorf("the back-off is %v", w.backoff().Failures)
	}
}

func TestAMoveIsCutShort(t *testing.T) {
	for name, tc := range map[string]struct {
		event func(w *world, old *v1.Pod)
		kind  Kind
		verbs string
	}{
		"a rollout":               {func(w *world, _ *v1.Pod) { w.group.RollingOut = true }, RollingOut, "Demote Restore"},
		"a deletion":              {func(w *world, _ *v1.Pod) { w.set.DeletionTimestamp = &metav1.Time{} }, NoReplicaSet, "Demote Restore"},
		"a ReplicaSet made anew":  {func(w *world, _ *v1.Pod) { w.set.UID = "new" }, NoReplicaSet, "Demote Restore"},
		"its PodMove was deleted": {func(w *world, _ *v1.Pod) { w.history = nil }, NoRecord, "Restore"},
		"a budget that says no": {func(w *world, _ *v1.Pod) {
			saying(policyv1.PodDisruptionBudgetSpec{MaxUnavailable: ptr.To(intstr.FromInt32(0))})(w)
		}, BudgetClosed, "Demote Restore"},
		"the switch":                {func(w *world, _ *v1.Pod) { w.group.Disabled = true }, Disabled, "Demote Restore"},
		"a hold":                    {func(w *world, _ *v1.Pod) { w.group.HeldUntil = w.now.Add(time.Hour) }, Held, "Demote Restore"},
		"another edit":              {func(w *world, _ *v1.Pod) { w.edit("a=1,b=9") }, RuleChanged, "Demote Restore"},
		"no more surge":             {func(w *world, _ *v1.Pod) { w.surge(0) }, SurgeLowered, "Demote Restore"},
		"a mark on the old pod":     {func(_ *world, old *v1.Pod) { old.Annotations[apis.AnnotationRebalance] = "never" }, Marked, "Demote Restore"},
		"another controller has it": {func(w *world, old *v1.Pod) { w.adopt(old) }, Returned, "Restore"},
	} {
		t.Run(name, func(t *testing.T) {
			w, old := midMove(t)
			tc.event(w, old)
			d := w.decide()
			w.act(d.Actions)
			last := d.Actions[len(d.Actions)-1]
			if w.story() != "Detach "+tc.verbs || !owned(old) || w.backoff().Failures > 0 || !d.Memory.Due() ||
				(tc.kind != NoRecord && (last.Cause.Kind != tc.kind || w.phases() != "Undone")) {
				t.Errorf("%s for %q; the memory is %+v", w.story(), last.Cause.Message(), d.Memory)
			}
		})
	}
}

func TestAnOldPodWhoseReplicaSetIsGoneIsEvicted(t *testing.T) {
	w, old := midMove(t)
	g := w.observe()
	g.Set = nil
	if actions := Decide(g, w.memory, w.now).Actions; len(actions) != 2 || actions[0].Verb != Remove || actions[0].Pod != old {
		t.Errorf("%+v", actions)
	}
	w.startsAt[w.newest().Name] = w.now
	w.scale(5)
	w.startAfter = 0
	w.settle()
	old.OwnerReferences = nil
	if actions := Undo(w.members(), Owner{}, true, Cause{}, w.now); len(actions) != 1 || actions[0].Verb != Restore {
		t.Errorf("for a copy of it, which has no owner: %+v", actions)
	}
}

func TestAnEvictionThatIsOvertakenDoesNotBackOff(t *testing.T) {
	w := newWorld(t, 4)
	w.surge(0)
	w.broken = true
	w.edit("b")
	w.run(time.Second)
	w.edit("a=1,b=9")
	w.run(time.Hour)
	w.expect(Unavailable, "EvictFirst")
	if w.backoff().Failures > 0 || w.phases() != "Interrupted" {
		t.Errorf("it backs off after %s", w.phases())
	}
}

// The ReplicaSet would remove the old pod or a bystander, since the replacement is ready.
func TestUndoingKeepsEveryOldPod(t *testing.T) {
	for name, tc := range map[string]struct {
		setup func(w *world, old *v1.Pod)
		story string
	}{
		"by cost":              {func(*world, *v1.Pod) {}, undone},
		"costs are off":        {func(w *world, _ *v1.Pod) { w.group.SetDeletionCost = false }, "Detach Discard Restore"},
		"the cost is a user's": {func(w *world, _ *v1.Pod) { w.newest().Annotations[v1.PodDeletionCost] = "7" }, "Detach Discard Restore"},
		"an old pod has the least cost": {
			func(_ *world, old *v1.Pod) { old.Annotations[v1.PodDeletionCost] = fmt.Sprint(math.MinInt32) }, "Detach Discard Restore",
		},
		"it was demoted before": {
			func(w *world, _ *v1.Pod) {
				w.newest().Annotations = map[string]string{v1.PodDeletionCost: fmt.Sprint(math.MinInt32)}
			}, undone,
		},
	} {
		t.Run(name, func(t *testing.T) {
			w, old := midMove(t)
			w.set.Spec.MinReadySeconds = 20
			w.run(30 * time.Second)
			tc.setup(w, old)
			w.restart()
			w.group.Disabled = true
			w.run(0)
			w.expect(Disabled, tc.story)
			w.expectNothingLost()
		})
	}
}

func TestWhichNewPodIsTheReplacement(t *testing.T) {
	w, _ := midMove(t)
	w.set.Spec.MinReadySeconds = 20
	members := w.members()
	members.Pods = members.Pods[:3]
	// Each is further from serving than the last, and comes later by name.
	for i, spoil := range []func(*v1.Pod){
		func(pod *v1.Pod) {
			pod.Annotations[v1.PodDeletionCost], pod.Status = fmt.Sprint(math.MinInt32), v1.PodStatus{}
		},
		func(*v1.Pod) {},
		func(pod *v1.Pod) { w.setCondition(pod, v1.PodReady, true, "") },
		func(pod *v1.Pod) { pod.Status = v1.PodStatus{} },
		func(pod *v1.Pod) { pod.Status, pod.Spec.NodeName = v1.PodStatus{}, "" },
	} {
		pod := members.Pods[0].DeepCopy() // Created in the same second as the old pod.
		pod.Name = fmt.Sprint("web-new-", i)
		spoil(pod)
		members.Pods = append(members.Pods, pod)
		if got := MovesOf(members, w.observe().Owner, w.now)[0].Replacement; got != pod {
			t.Errorf("of %d new pods it took %s", i+1, got.Name)
		}
	}
}

func TestWhatHappensToOtherPodsDuringAMove(t *testing.T) {
	t.Run("a peer that goes down does not keep the old pod", func(t *testing.T) {
		w, _ := midMove(t)
		w.crash(w.live(owned)[0])
		w.run(30 * time.Second)
		w.expect(OnTarget, "Detach Finish")
	})
	t.Run("a drain of the old pod's node does not stop the replacement", func(t *testing.T) {
		w, old := midMove(t)
		w.node("a1").Spec.Unschedulable = true
		w.run(time.Second)
		w.terminate(old)
		w.run(30 * time.Second)
		if w.expect(OnTarget, "Detach"); w.phases() != "Succeeded" {
			t.Error(w.phases())
		}
	})
	t.Run("an old pod that has died goes", func(t *testing.T) {
		w, old := midMove(t)
		w.crash(old)
		w.crash(w.live(owned)[0])
		w.run(30 * time.Second)
		w.expect(OnTarget, "Detach Finish")
	})
	t.Run("a peer's successor is no misplaced replacement", func(t *testing.T) {
		w, _ := midMove(t)
		w.run(29 * time.Second)
		w.set.Spec.MinReadySeconds = 5
		w.run(time.Second)
		w.terminate(w.live(owned, in("a"))[0])
		w.startAfter = 10 * time.Second
		w.run(20 * time.Second)
		w.expect(OnTarget, "Detach Finish")
	})
	t.Run("a new leader finishes it, however late", func(t *testing.T) {
		w, _ := midMove(t)
		w.restart()
		w.now = w.now.Add(time.Hour)
		w.run(0)
		w.expect(OnTarget, "Detach Finish")
	})
	t.Run("one old pod goes at a time", func(t *testing.T) {
		w := newWorld(t, 4)
		w.startAfter, w.minAvailable = time.Second, 3
		w.editRule(func(r *spread.Rule) { r.MaxSurge = 2 })
		w.edit("b")
		w.run(0)
		w.now = w.now.Add(time.Second)
		w.settle()
		if actions := w.decide().Actions; len(actions) != 1 || actions[0].Verb != Finish {
			t.Errorf("%+v", actions)
		}
	})
}

func TestRefusedStarts(t *testing.T) {
	for _, tc := range []struct {
		verb    Verb
		refusal Refusal
		kind    Kind
		wait    time.Duration
	}{
		{Detach, ByBudget, EvictionRefused, RetryInterval},
		{EvictFirst, ByBudget, EvictionRefused, RetryInterval},
		{Detach, Denied, RequestDenied, 5 * time.Minute},
		{EvictFirst, Denied, RequestDenied, 5 * time.Minute},
		{EvictFirst, ByThrottling, Throttled, RetryInterval},
		{EvictFirst, ByWebhook, WebhookDown, recordInterval},
		{Detach, OfRecord, NotRecorded, recordInterval},
		{EvictFirst, Transient, Moving, 0},
	} {
		w := newWorld(t, 4)
		w.surge(map[Verb]int{Detach: 1}[tc.verb])
		w.refuse = map[Verb]Refusal{tc.verb: tc.refusal}
		w.edit("a=1,b=3")
		w.run(0)
		w.refuse = nil
		if tc.wait > 0 {
			w.run(tc.wait - time.Second)
		}
		w.expect(tc.kind, "")
		w.run(time.Second)
		w.expect(OnTarget, map[Verb]string{Detach: "Detach Finish", EvictFirst: "EvictFirst"}[tc.verb])
	}
	for _, verb := range []Verb{Restore, Remove, Renumber} {
		if instead, waits := (&Memory{}).Refused(Action{Verb: verb, Pod: &v1.Pod{}}, Denied, "no", time.Time{}); waits || len(instead) > 0 {
			t.Errorf("a refused %s gives %+v", verb, instead)
		}
	}
}

// twoMoves returns 4 pods on their way from 2/2 to 0/4, with two replacements that do not start by themselves.
func twoMoves(t *testing.T) (w *world, replacements []*v1.Pod) {
	w = newWorld(t, 4)
	w.broken = true
	w.editRule(func(r *spread.Rule) { r.MaxSurge = 2 })
	w.edit("a=0,b=1")
	w.run(0)
	w.expect(Moving, "Detach Detach")
	return w, w.pods[4:]
}

func TestTwoMovesAtOnce(t *testing.T) {
	t.Run("each has a replacement of its own", func(t *testing.T) {
		w, replacements := twoMoves(t)
		w.startsAt[replacements[0].Name] = w.now
		w.run(0)
		w.expect(Moving, "Detach Detach Finish")
		if move := w.done[2].Move.Spec; move.From != "a" || move.To != "b" {
			t.Errorf("%+v", move)
		}
	})
	t.Run("one of them evicted first", func(t *testing.T) {
		w := newWorld(t, 4)
		w.broken = true
		w.editRule(func(r *spread.Rule) { r.MaxSurge = 0 })
		w.edit("b")
		w.run(0)
		w.broken = false
		w.editRule(func(r *spread.Rule) { r.MaxSurge = 2 })
		w.run(0)
		w.expect(Moving, "EvictFirst Detach Finish")
	})
	t.Run("the one that is blocked gives the cause", func(t *testing.T) {
		for i := range 2 {
			w, replacements := twoMoves(t)
			w.startsAt[replacements[i].Name], w.minAvailable = w.now, 5
			w.run(0)
			w.expect(BudgetClosed, "Detach Detach")
		}
	})
	t.Run("scaled up by one and paused, the ReplicaSet keeps one replacement", func(t *testing.T) {
		w, _ := twoMoves(t)
		w.scale(5)
		w.group.Paused = true
		w.act(w.decide().Actions)
		w.expect(Moving, "Detach Detach Restore Demote Restore")
	})
	t.Run("the second waits for a turn", func(t *testing.T) {
		w := newWorld(t, 4)
		w.broken = true
		w.editRule(func(r *spread.Rule) { r.MaxSurge = 2 })
		w.edit("b")
		w.act(w.decide().Actions)
		w.noToken = true
		w.run(0)
		w.expect(AwaitingToken, "Detach")
	})
}

// A peer is deleted just as a move starts, so either of two new pods may be the one that gains.
func TestAMoveIsNotJudgedBeforeAllNewPodsAreBound(t *testing.T) {
	for name, hold := range map[string]func(*world){"created": func(w *world) { w.refusal = "no" }, "bound": func(w *world) { w.gated = true }} {
		w := newWorld(t, 4)
		w.edit("a=1,b=3")
		w.act(w.decide().Actions)
		w.landOn, w.broken = "a1", true
		w.settle()
		w.terminate(w.live(owned, in("a"))[0])
		hold(w)
		w.settle()
		if name == "bound" {
			w.newest().Annotations[v1.PodDeletionCost] = fmt.Sprint(math.MinInt32) // So that the other is taken for the replacement.
		}
		w.run(time.Second)
		w.expect(Moving, "Detach")
	}
}

func TestDriftThatEvictsFirstIsFollowedToItsEnd(t *testing.T) {
	w := drifted(t)
	w.surge(0)
	w.run(4 * time.Minute)
	w.check = func(Decision) func() { return func() { w.broken = w.story() == times(2, "EvictFirst") } }
	w.run(3 * time.Minute)
	w.expect(Overdue, times(2, "EvictFirst"))
	w.startsAt[w.newest().Name] = w.now
	w.run(0)
	w.expect(OnTarget, times(2, "EvictFirst"))
}

// With the old pod back the pods are 2/1 for a moment, which is on target for three.
func TestAPodTooManyIsNoArrival(t *testing.T) {
	for _, onto := range []string{"a=1,b=1", "a=1,c=1"} {
		w := newWorld(t, 0)
		w.edit("a")
		w.scale(2)
		w.run(0)
		w.edit(onto)
		w.act(w.decide().Actions)
		w.minAvailable = 3
		w.run(time.Second)
		w.now = w.now.Add(time.Minute)
		w.act(w.decide().Actions)
		w.last = w.decide()
		w.expect(OldPodStays, undone)
		w.run(time.Minute)
		w.expect(OldPodStays, undone)
		if !w.memory.Due() {
			t.Error("the edit is not due any more")
		}
	}
}

func TestABudgetDoesNotKeepAOldPodThatIsNotReady(t *testing.T) {
	w, old := midMove(t)
	w.minAvailable = 4
	w.crash(old)
	w.run(30 * time.Second)
	w.expect(OnTarget, "Detach Finish")
}

func TestAnOldPodThatHasEndedIsNoMove(t *testing.T) {
	w, old := midMove(t)
	old.Status.Phase = v1.PodFailed
	if actions := Undo(w.members(), w.observe().Owner, true, Cause{}, w.now); len(actions) != 1 || actions[0].Verb != Close {
		t.Errorf("it leads to %s", actions[0].Verb)
	}
}

func TestARefusedUndoIsTold(t *testing.T) {
	w, _ := midMove(t)
	w.refuse, w.group.HeldUntil = map[Verb]Refusal{Restore: Denied}, w.now.Add(time.Hour)
	w.act(w.decide().Actions)
	w.last = w.decide()
	w.expect(UndoRefused, "Detach Demote", "could not be returned")
	w.refuse = nil
	w.run(0)
	w.group.HeldUntil = time.Time{}
	w.run(0)
	w.group.HeldUntil = w.now.Add(time.Hour)
	if cause := w.decide().Cause; cause.Kind != Moving {
		t.Errorf("the next undo says %q", cause.Message())
	}
}
