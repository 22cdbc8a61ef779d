package e2e

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/berth-scheduler/berth/test/testbed"
	"github.com/berth-scheduler/berth/test/testbed/kubelet"
)

// stuckMidMove starts Deployments in zone a, and a move of each whose replacement does not start.
func (e *env) stuckMidMove(deployments ...*appsv1.Deployment) map[string]string {
	e.Helper()
	e.annotateNode("b1", kubelet.AnnotationStartAfter, "1h")
	had := map[string]string{}
	for _, d := range deployments {
		maps.Copy(had, e.runInA(d))
		e.apply(policy(d.Name, "b=100"))
		e.expectMoving(d.Name, int(*d.Spec.Replicas))
	}
	return had
}

func TestAMoveThatIsCutShortLeavesNoPodBehind(t *testing.T) {
	for _, leader := range []string{"the leader sees it", "a new leader finds it"} {
		t.Run(leader, func(t *testing.T) {
			e := setup(t, zoned("a1", "b1")...).start()
			scaled, rolled, forgetful := deployment("scaled", 2, multi), deployment("rolled", 2, multi), deployment("forgetful", 2, multi)
			deleted, orphaned, unruled := deployment("deleted", 2, multi), deployment("orphaned", 2, multi), deployment("unruled", 2, multi)
			forgetful.Spec.RevisionHistoryLimit = ptr.To[int32](0)
			had := e.stuckMidMove(scaled, rolled, forgetful, deleted, orphaned, unruled, deployment("switched", 1, multi))
			if strings.Contains(leader, "new") {
				e.berth.Kill()
			}
			e.scale(scaled, 0)
			for _, d := range []*appsv1.Deployment{rolled, forgetful} {
				e.edit(d, func() {
					d.Spec.Strategy, d.Spec.Template.Spec.NodeName = appsv1.DeploymentStrategy{Type: appsv1.RecreateDeploymentStrategyType}, "a1"
				})
				e.expectRolledOut(d)
			}
			e.remove(deleted, policy("unruled", ""))
			e.must(e.Objects.Delete(e.ctx, orphaned, client.PropagationPolicy(metav1.DeletePropagationOrphan)))
			e.apply(policy("switched", "b=100", never))
			if e.berth.Exited() {
				e.start()
			}
			for _, app := range []string{"scaled", "deleted"} {
				e.expect(app, zone, "")
			}
			for _, app := range []string{"rolled", "forgetful"} {
				e.until(func() error {
					pods := e.pods(app)
					if len(pods) != 2 || slices.ContainsFunc(pods, func(pod v1.Pod) bool { return strings.Contains(had[app], pod.Name) }) {
						return fmt.Errorf("%s has %s", app, e.owned(app))
					}
					return nil
				})
			}
			for _, app := range []string{"unruled", "switched"} {
				e.expectNothingLost(app, had)
			}
			// A bare ReplicaSet goes on by evicting first.
			e.until(func() error {
				return errors.Join(equal(len(e.pods("orphaned")), 2), equal(strings.Contains(e.owned("orphaned"), "(moving)"), false))
			})
		})
	}
}

func TestTheSwitchUndoesAMove(t *testing.T) {
	e := setup(t, zoned("a1", "b1")...).start()
	had := e.stuckMidMove(deployment("web", 1, multi))
	e.expectReason("web", "Rebalancing")
	e.expectExit(e.cli("explain", "-n", e.ns, had["web"]), 0, "It is being moved to b")
	e.expectExit(e.cli("explain", "-n", e.ns, "deploy/web"), 0, had["web"]+", is being moved to b")
	e.expectExit(e.cli("undo-moves"), 2, "keeps starting them")
	e.expectMoving("web", 1)
	e.settings.Spread.Rebalance.Enabled = false
	e.restart()
	e.expectNothingLost("web", had)

	e.settings.Spread.Rebalance.Enabled = true
	e.restart()
	e.expectMoving("web", 1)
	measured := e.measure("web", 0)
	e.restart()
	e.annotateNode("b1", kubelet.AnnotationStartAfter, "")
	e.expectVerdict("web", "b:1", "OnTarget")
	e.must(equal(measured(), testbed.Extremes{FewestAvailable: 1, MostPods: 2}))
}

func TestReturningPodsWithNoScheduler(t *testing.T) {
	e := setup(t, zoned("a1", "b1")...).start()
	unrecorded := e.in(e.namespace())
	had := e.stuckMidMove(deployment("web", 3, multi))
	unrecorded.stuckMidMove(deployment("stray", 2, multi))
	e.stuckMidMove(deployment("ended", 1, multi, annotated(v1.PodDeletionCost, "100")))
	e.berth.Kill()
	pods := e.pods("ended")
	dead := &pods[slices.IndexFunc(pods, func(pod v1.Pod) bool { return pod.Spec.NodeName == "a1" })]
	e.must(e.Objects.Status().Patch(e.ctx, dead, client.RawPatch(types.MergePatchType, []byte(`{"status": {"phase": "Failed"}}`))))
	had["ended"] = e.owned("ended")

	// One has lost its PodMove.
	unrecorded.remove(&unrecorded.moves("Deployment/stray")[0])

	// The replacement is ready, so the ReplicaSet left to itself would remove an old pod.
	e.annotateNode("b1", kubelet.AnnotationStartAfter, "")
	e.expect("web", zone, "a:3 b:1")
	e.expectExit(e.cli("undo-moves"), 0, "Returned pod "+e.ns+"/web-", "No move is under way", "not installed in berth-system")
	e.expectNothingLost("web", had)
	e.must(equal(e.owned("ended"), had["ended"]))

	e.expectMoves("Deployment/web", "Undone:1")
	unrecorded.until(func() error {
		return errors.Join(equal(len(unrecorded.pods("stray")), 2), equal(strings.Contains(unrecorded.owned("stray"), "(moving)"), false))
	})
}
