package e2e

import (
	"testing"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-scheduler/berth/pkg/apis"
)

func TestRunningPodsAreAdopted(t *testing.T) {
	e := setup(t, zoned("a1", "b1")...)
	e.own(e.StartStockScheduler(e.ctx))
	e.editNode("b1", func(n *v1.Node) { n.Spec.Unschedulable = true })
	declined := deployment("declined", 2, multi, stock)
	declined.Labels = map[string]string{apis.LabelSchedule: "disabled"}
	e.apply(deployment("web", 4, multi, stock), declined)
	e.expect("web", zone, "a:4")
	e.expect("declined", zone, "a:2")
	had := map[string]string{"web": e.owned("web"), "declined": e.owned("declined")}
	e.editNode("b1", func(n *v1.Node) { n.Spec.Unschedulable = false })
	e.berth = e.replica()
	e.applyPolicy(policy("web", "a=100"), policy("declined", "b=100"))
	e.expectCondition("web", "Balanced", "OtherScheduler")

	e.apply(&v1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: e.ns, Labels: map[string]string{apis.LabelSchedule: "enabled"}}})
	e.expectVerdict("web", "a:4", "OnTarget")
	e.expectExit(e.cli("plan", "-n", e.ns, "-f", e.file("edit.yaml", e.manifest(policy("web", "a=25,b=75")))), 0, "3 running pods would move")
	e.apply(policy("web", "a=25,b=75"))
	e.expectCondition("web", "Balanced", "NotMovable", "webhook does not answer")
	e.expectExit(e.cli("status", "-n", e.ns), 0, "(policy web)", "4/1")
	e.expectNothingLost("web", had)
	e.expectMoves("Deployment/web", "")

	measured := e.measure("web", 0)
	e.startWebhook()
	e.expectVerdict("web", "a:1 b:3", "OnTarget")
	e.must(equal(measured().FewestAvailable, 4))
	e.expectMoves("Deployment/web", "Succeeded:3")
	e.expectExit(e.cli("status", "-n", e.ns, "--kubeconfig", e.tenant("view")), 0, "2 not managed")
	e.expectCondition("declined", "Balanced", "OtherScheduler")
	e.expectNothingLost("declined", had)
}
