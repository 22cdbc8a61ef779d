package e2e

import (
	"fmt"
	"testing"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/berth-scheduler/berth/pkg/apis"
	"github.com/berth-scheduler/berth/test/testbed"
)

// autoscaled gives a test a namespace that has opted in, a leader and the webhook. The test plays the autoscaler.
func autoscaled(t *testing.T, nodes ...*v1.Node) (_ *env, webhook *testbed.Process) {
	return scaled(t, apis.LabelAutoscale, nodes...)
}

// scaled is the same for a namespace with any one label.
func scaled(t *testing.T, label string, nodes ...*v1.Node) (_ *env, webhook *testbed.Process) {
	e := setup(t, nodes...)
	e.Cleanup(func() {
		e.must(e.Objects.DeleteAllOf(e.ctx, &v1.Pod{}, client.InNamespace(testbed.Namespace), client.HasLabels{apis.Placeholder}))
	})
	e.ns = e.namespace(label)
	e.berth, webhook = e.replica(), e.startWebhook()
	e.expectMetric(1, "leader_election_master_status")
	return e, webhook
}

// expectHomes waits for an app's pods to have these homes, as in "a:2 gated:1 none:1". One that is pinned has a "!".
func (e *env) expectHomes(app, want string) {
	e.Helper()
	e.until(func() error {
		counts := map[string]int{}
		for _, pod := range e.pods(app) {
			switch home := pod.Annotations[apis.AnnotationHome]; {
			case len(pod.Spec.SchedulingGates) > 0:
				counts["gated"]++
			case home == "":
				counts["none"]++
			case pod.Spec.NodeSelector[zone] != "":
				counts[pod.Spec.NodeSelector[zone]+"!"]++
			default:
				counts[home[len(zone+"="):]]++
			}
		}
		if got := format(counts); got != want {
			return fmt.Errorf("the homes of %s are %q, want %q", app, got, want)
		}
		return nil
	})
}

func (e *env) expectPlaceholders(want int) (pods []v1.Pod) {
	e.Helper()
	e.until(func() (err error) {
		if pods, err = e.Pods(e.ctx, testbed.Namespace, apis.Placeholder); err == nil && len(pods) != want {
			return fmt.Errorf("%d placeholders, want %d", len(pods), want)
		}
		for _, pod := range pods {
			if testbed.Unschedulable(&pod) == "" {
				return fmt.Errorf("%s is not marked Unschedulable", pod.Name)
			}
		}
		return err
	})
	return pods
}

func TestSpilledPodsAskForANodeAndMoveThere(t *testing.T) {
	e, _ := autoscaled(t, zoned("b1")...)
	e.applyPolicy(policy("web", "a=70,b=30", noSettle))
	e.apply(deployment("web", 10, amd64Only, requesting("1")))
	e.expect("web", zone, "b:10")
	e.expectHomes("web", "a:7 b:3")

	const waiting = "waiting for an autoscaler to add a node with " + zone + "=a"
	placeholder := e.expectPlaceholders(7)[0]
	e.expectMetric(7, "berth_placeholder_pods")
	e.expectCondition("web", "Balanced", "NoRoom", waiting)
	e.expectExit(e.cli("status", "-n", e.ns), 0, waiting)
	e.expectExit(e.cli("explain", "-n", e.ns, "deploy/web"), 0, waiting, "Its home is")
	if spec := placeholder.Spec; spec.NodeSelector[zone] != "a" || required(&spec) == "" || spec.Containers[0].Resources.Requests.Cpu().Value() != 1 {
		t.Errorf("a placeholder has %+v", spec)
	}
	if priority := *placeholder.Spec.Priority; priority <= 0 { // A low default would have autoscalers pass it over.
		t.Errorf("a placeholder has the priority %d", priority)
	}
	binding := &v1.Binding{ObjectMeta: named(placeholder.Name), Target: v1.ObjectReference{Name: "b1"}}
	e.must(contains(fmt.Sprint(e.Client.CoreV1().Pods(testbed.Namespace).Bind(e.ctx, binding, metav1.CreateOptions{})), "schedulingGates"))

	e.apply(zoned("a1")[0])
	e.expectVerdict("web", "a:7 b:3", "OnTarget")
	e.expectHomes("web", "a:7 b:3")
	e.expectEvictions(7)
	e.expectPlaceholders(0)

	// The dry run must see past the old homes.
	e.apply(policy("web", "a=20,b=80", noSettle))
	e.expectVerdict("web", "a:2 b:8", "OnTarget")
	e.expectHomes("web", "a:2 b:8")
}

func TestPinnedPodsFollowTheirRule(t *testing.T) {
	e, _ := autoscaled(t, zoned("b1")...)
	e.applyPolicy(policy("web", "a=70,b=30", strict))
	e.apply(deployment("web", 10, multi))
	e.expectHomes("web", "a!:7 b!:3")
	e.expectExit(e.cli("explain", "-n", e.ns, "deploy/web"), 0, "pinned (strict). It waits for an autoscaler", "make room on a node with "+zone+"=a")
	e.apply(policy("web", "a=30,b=70", strict))
	e.expect("web", zone, "Pending:3 b:7")
	e.expectHomes("web", "a!:3 b!:7")
	e.remove(policy("web", ""))
	e.expect("web", zone, "b:10")
	e.expectHomes("web", "b!:7 none:3")
}

func TestAGateIsNoOutage(t *testing.T) {
	e, webhook := autoscaled(t, zoned("a1", "b1")...)
	e.apply(onto("a=x", deployment("bad", 1, multi)), deployment("plain", 1, multi))
	e.expectPending("bad", "is invalid")
	e.expect("plain", v1.LabelArchStable, "amd64:1")

	bare := e.manifest(pod("bare", amd64Only, annotated(apis.AnnotationSpreadOnto, "b")))
	for _, verb := range []string{"create", "apply", "apply"} {
		e.expectExit(e.kubectl(bare, verb, "-f", "-"), 0)
		e.expect("bare", zone, "b:1")
	}

	// Its lease outlives a leader that is killed.
	e.berth.Kill()
	e.apply(onto("a,b", deployment("left", 4, multi, spec("schedulingGates: [{name: %s}]", apis.GateHome))))
	e.expectHomes("left", "gated:4")
	e.until(func() error {
		if gates := e.admitted(pod("probe", multi)).SchedulingGates; len(gates) > 0 {
			return fmt.Errorf("with no leader a pod gets %v", gates)
		}
		return nil
	})
	e.berth = e.replica()
	e.expect("left", zone, "a:2 b:2")
	e.expectMetric(0, "berth_gated_pods")

	webhook.Kill()
	e.apply(onto("a=3,b=1", deployment("unseen", 4, multi)))
	e.expect("unseen", zone, "a:3 b:1")
	e.expectHomes("unseen", "none:4")
}

func TestABurstGetsExactHomes(t *testing.T) {
	e, _ := autoscaled(t)
	e.apply(onto("a=7,b=3", deployment("web", 1000, multi)))
	e.expectHomes("web", "a:700 b:300")
}

func TestUndoMovesFreesGatedPodsAndRemovesPlaceholders(t *testing.T) {
	e, webhook := autoscaled(t, zoned("b1")...)
	e.apply(onto("a,b", deployment("web", 4, multi)))
	e.expectPlaceholders(2)
	webhook.Kill()
	e.berth.Kill()
	e.apply(pod("gated", multi, spec("schedulingGates: [{name: %s}]", apis.GateHome)))
	e.expectExit(e.cli("undo-moves"), 0, "Released 1 gated pod and deleted 2 placeholders")
	e.expectHomes("gated", "none:1")
	e.expectPlaceholders(0)
}
