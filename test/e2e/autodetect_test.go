package e2e

import (
	"context"
	"fmt"
	"slices"
	"testing"

	"golang.org/x/sync/errgroup"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/berth-scheduler/berth/pkg/apis"
	"github.com/berth-scheduler/berth/test/testbed"
	"github.com/berth-scheduler/berth/test/testbed/clusterautoscaler"
)

var inAB = annotated(apis.AnnotationSpreadOnto, "a,b")

// gkeNode has room for eight pods that request one CPU.
func gkeNode(name, platform string, labels ...string) *v1.Node {
	node := testbed.Node(name, platform, append(labels, "cloud.google.com/gke-nodepool", name)...)
	node.Status.Capacity[v1.ResourceCPU] = resource.MustParse("8")
	return node
}

// startClusterAutoscaler runs the model until the test ends, and waits until the leader and the webhook have noticed.
func (e *env) startClusterAutoscaler(groups ...clusterautoscaler.Group) *clusterautoscaler.Model {
	e.Helper()
	model := clusterautoscaler.New(e.Cluster, groups...)
	ctx, stop := context.WithCancel(e.ctx)
	var running errgroup.Group
	running.Go(func() error { return model.Run(ctx) })
	e.Cleanup(func() {
		stop()
		e.must(running.Wait())
	})
	e.expectMetric(1, "berth_autoscaler_found", `name="cluster-autoscaler"`)
	e.until(func() error { return equal(len(e.admitted(pod("probe", multi, inAB)).SchedulingGates), 1) })
	return model
}

// Cluster Autoscaler is offered the wrong pools first, and the on-demand node has room that the split must not take.
func TestClusterAutoscalerBuysTheSplit(t *testing.T) {
	e, _ := scaled(t, apis.LabelSchedule, gkeNode("system", "linux/amd64"))
	model := e.startClusterAutoscaler(
		clusterautoscaler.Group{Template: gkeNode("arm-spot", "linux/arm64", gkeSpot, "true"), Max: 9},
		clusterautoscaler.Group{Template: gkeNode("standard", "linux/amd64"), Max: 9},
		clusterautoscaler.Group{Template: gkeNode("spot", "linux/amd64", gkeSpot, "true"), Max: 3},
	)
	split := policy("web", "spot=70,on-demand=30", noSettle)
	split.Spec.SpreadConstraints.TopologyKey = apis.LabelCapacityType
	e.applyPolicy(split)
	web := deployment("web", 20, amd64Only, requesting("1"), spec("schedulerName: default-scheduler"))
	e.apply(web)
	e.expectVerdict("web", "on-demand:6 spot:14", "OnTarget")
	e.must(equal(format(model.Bought()), "spot:2"))
	e.expectEvictions(0)
	e.must(equal(len(e.events("HomeOutdated")), 0))

	// The pool takes 24 of 28, and the quota two pods more than the workload has.
	quota := &v1.ResourceQuota{ObjectMeta: named("few"), Spec: v1.ResourceQuotaSpec{Hard: v1.ResourceList{v1.ResourceRequestsCPU: resource.MustParse("42")}}}
	e.apply(quota)
	e.scale(web, 40)
	e.expectVerdict("web", "on-demand:16 spot:24", "NoRoom")
	e.until(func() error { return contains(fmt.Sprint(e.events("HomeOutdated")), "spot") })
	e.must(contains(required(&e.expectPlaceholders(2)[0].Spec), "gke-spot"))

	e.remove(quota)
	model.SetMax("spot", 9)
	e.expectVerdict("web", "on-demand:12 spot:28", "OnTarget")
	e.expectPlaceholders(0)
	e.must(equal(format(model.Bought()), "spot:4 standard:1"))
}

func TestWithNoAutoscalerAndThenOne(t *testing.T) {
	const rack = "rack"
	racked := func(name string) *v1.Node { return testbed.Node(name, "linux/amd64", zone, name[:1], rack, name[1:]) }
	e, webhook := scaled(t, apis.LabelSchedule, racked("a1"), racked("a2"), racked("b1"), testbed.Node("arm", "linux/arm64"))
	if admitted := e.admitted(pod("probe", amd64Only, inAB)); len(admitted.SchedulingGates) > 0 || contains(required(admitted), "amd64") != nil {
		t.Errorf("with no autoscaler a pod gets %v and %q", admitted.SchedulingGates, required(admitted))
	}
	e.apply(deployment("huge", 1, amd64Only, requesting("100")))
	e.expectPending("huge", "1 node(s) are linux/arm64, but image")
	e.expectExit(e.cli("explain", "-n", e.ns, "pod/"+e.pods("huge")[0].Name), 0, "linux/amd64")

	even := policy("even", "a=50,b=50", noSettle)
	even.Spec.SpreadConstraints.EvenAcross = rack
	e.applyPolicy(even, policy("short", "a=50,z=50", noSettle))
	e.apply(deployment("even", 8, multi), deployment("short", 2, multi))
	e.expectVerdict("even", "a:4 b:4", "OnTarget")
	e.expectVerdict("short", "a:2 z:0", "NoRoom")
	e.expectPlaceholders(0)
	versions := func() string {
		all := sets.New[string]()
		for _, pod := range e.pods("even") {
			all.Insert(fmt.Sprint(pod.Name, pod.Annotations))
		}
		return fmt.Sprint(sets.List(all))
	}
	before := versions()

	// The split that is off target asks for a node. The one at rest does not ask for b2.
	e.startClusterAutoscaler()
	e.expectCondition("short", "Balanced", "NoRoom", "waiting for an autoscaler")
	e.nudge()
	e.expectVerdict("even", "a:4 b:4", "OnTarget")
	e.must(contains(e.expectPlaceholders(1)[0].Annotations[apis.AnnotationPlaceholderFor], "short"))
	e.must(equal(versions(), before))

	e.must(equal(len(e.admitted(pod("unsplit", multi)).SchedulingGates), 0))
	out := e.in(e.namespace())
	namespace := &v1.Namespace{ObjectMeta: named(out.ns)}
	e.must(e.Edit(e.ctx, namespace, func() { namespace.Labels[apis.LabelAutoscale] = "disabled" }))
	e.until(func() error {
		if untouched := []*v1.PodSpec{
			out.admitted(pod("probe", amd64Only, inAB)), e.admitted(pod("probe", amd64Only, inAB, labelled(apis.LabelAutoscale, "disabled"))),
			e.admitted(pod("probe", amd64Only, spec("schedulerName: another"))),
		}; slices.ContainsFunc(untouched, func(s *v1.PodSpec) bool { return s.Affinity != nil || len(s.SchedulingGates) > 0 }) {
			return fmt.Errorf("one of these was changed: %+v", untouched)
		}
		return nil
	})

	webhook.Kill()
	e.apply(pod("unseen", amd64Only))
	e.expect("unseen", v1.LabelArchStable, "amd64:1")
}

// The webhook's terms cannot be widened, so a pod that they keep from the only node that could run it is made again.
func TestAPendingPodFollowsItsPlatforms(t *testing.T) {
	e, _ := scaled(t, apis.LabelSchedule, testbed.Node("arm", "linux/arm64"))
	e.apply(deployment("web", 1, amd64Only))
	e.expectPending("web", "linux/amd64")
	e.editNode("arm", func(node *v1.Node) {
		node.Annotations = map[string]string{apis.AnnotationExtraPlatforms: "linux/amd64"}
	})
	e.until(func() error {
		if pods := e.pods("web"); len(pods) != 1 || pods[0].Spec.NodeName != "arm" {
			return fmt.Errorf("it is not bound: %s", e.reasons("web"))
		}
		return nil
	})
}
