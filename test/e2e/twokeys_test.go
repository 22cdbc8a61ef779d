package e2e

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	v1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/berth-scheduler/berth/pkg/apis"
	"github.com/berth-scheduler/berth/pkg/apis/v1alpha1"
	"github.com/berth-scheduler/berth/test/testbed"
)

const (
	capacityType = "karpenter.sh/capacity-type"
	spotShares   = "spot=70,fixed=30"
	twoKeys      = "spreadConstraints: {topologyKey: " + capacityType + ", evenAcross: " + zone + "}"
)

var prefersZoneA = spec("affinity: {nodeAffinity: {preferredDuringSchedulingIgnoredDuringExecution: [{weight: 100, preference: {matchExpressions: [{key: %s, operator: In, values: [a]}]}}]}}", zone)

// gridNodes returns a node for each capacity type and zone, named like spot-a.
func gridNodes() []*v1.Node {
	var nodes []*v1.Node
	for _, kind := range []string{"spot", "fixed"} {
		for _, z := range []string{"a", "b", "c"} {
			nodes = append(nodes, testbed.Node(kind+"-"+z, "linux/amd64", capacityType, kind, zone, z))
		}
	}
	return nodes
}

func ontoGrid[T client.Object](workload T) T {
	workload.SetAnnotations(map[string]string{apis.AnnotationSpreadOnto: spotShares, apis.AnnotationSpreadKey: capacityType, apis.AnnotationSpreadEvenAcross: zone})
	return workload
}

// evenGrid wants counts by node to have these sums, with the zones within one pod, in total and inside each domain.
func evenGrid(counts map[string]int, spot, fixed int) error {
	row := func(kinds ...string) (zones []int) {
		zones = make([]int, 3)
		for _, kind := range kinds {
			for i, z := range []string{"a", "b", "c"} {
				zones[i] += counts[kind+"-"+z]
			}
		}
		return zones
	}
	check := func(zones []int, want int) error {
		if zones[0]+zones[1]+zones[2] != want || slices.Max(zones)-slices.Min(zones) > 1 {
			return fmt.Errorf("%s is not %d/%d and even", format(counts), spot, fixed)
		}
		return nil
	}
	return errors.Join(check(row("spot"), spot), check(row("fixed"), fixed), check(row("spot", "fixed"), spot+fixed))
}

func (e *env) expectEvenGrid(app string, spot, fixed int) {
	e.Helper()
	e.until(func() error { return evenGrid(e.placement(app, host), spot, fixed) })
}

func TestTwoKeysAtEverySize(t *testing.T) {
	e := setup(t, gridNodes()...)
	e.settings.Spread.Rebalance.Enabled = false
	e.start().applyPolicy(policy("web", spotShares, twoKeys))
	web, db := deployment("web", 0, multi, prefersZoneA), ontoGrid(statefulSet("db", 0, multi, prefersZoneA))
	e.apply(web, db)
	resize := func(spot, fixed int) {
		e.Helper()
		replicas := int32(spot + fixed)
		e.scale(web, replicas)
		e.edit(db, func() { db.Spec.Replicas = &replicas })
		e.expectEvenGrid("web", spot, fixed)
		e.expectEvenGrid("db", spot, fixed)
		e.expectRolledOut(web)
	}
	for _, size := range [][2]int{{1, 0}, {3, 1}, {5, 2}, {7, 3}, {14, 6}} {
		resize(size[0], size[1])
	}
	for _, pod := range append(e.pods("web"), e.pods("db")...) {
		if slices.Contains([]string{"1", "2", "4", "7", "11", "12", "18"}, pod.Annotations[apis.AnnotationSlot]) {
			e.remove(&pod)
		}
	}
	for _, size := range [][2]int{{14, 6}, {7, 3}, {5, 2}, {3, 1}} {
		resize(size[0], size[1])
	}
	resize(7, 3)
	e.edit(web, func() { web.Spec.Template.Spec.Containers[0].Image = amd64Only })
	e.expectRolledOut(web)
	e.expectEvenGrid("web", 7, 3)
	e.expectEvictions(0)
}

func TestTheWeightedKeyOutranksTheEvenOne(t *testing.T) {
	nodes := gridNodes()
	holding(0, nodes[2])
	e := setup(t, nodes...).start()
	e.applyPolicy(policy("web", spotShares, twoKeys, noSettle))
	e.apply(deployment("web", 20, multi))
	e.expect("web", host, "fixed-a:2 fixed-b:2 fixed-c:2 spot-a:7 spot-b:7")
	e.expectVerdict("web", "fixed:6 spot:14", v1alpha1.ReasonNoRoom)
	e.expectEvents("Spilled", 0)

	// A zone that a domain does not have is not asked of it.
	e.remove(nodes[2])
	e.expectVerdict("web", "fixed:6 spot:14", v1alpha1.ReasonOnTarget)
	e.expectEvictions(0)

	measured := e.measure("web", 0)
	e.apply(gridNodes()[2])
	e.expectEvenGrid("web", 14, 6)
	e.expectVerdict("web", "fixed:6 spot:14", v1alpha1.ReasonOnTarget)
	e.expectEvictions(4)
	e.expectEvents("Rebalanced", 4, "to "+capacityType+"=spot in c")
	if fewest := measured().FewestAvailable; fewest < 20 {
		t.Errorf("only %d pods were available", fewest)
	}
}

func TestASecondKeyIsAddedToARunningSplit(t *testing.T) {
	e := setup(t, gridNodes()...).start()
	web := ontoGrid(deployment("web", 10, multi, prefersZoneA))
	delete(web.Annotations, apis.AnnotationSpreadEvenAcross)
	for _, name := range []string{"spot-b", "spot-c", "fixed-b", "fixed-c"} {
		e.editNode(name, func(n *v1.Node) { n.Spec.Taints = []v1.Taint{{Key: "soft", Effect: v1.TaintEffectPreferNoSchedule}} })
	}
	e.apply(web)
	e.expect("web", host, "fixed-a:3 spot-a:7")
	e.until(func() error { // It starts after the scheduler, and takes for drift an edit of a rule that it has never seen.
		if e.metric("berth_rebalance_pass_duration_seconds_count") == 0 {
			return errors.New("the rebalancer has not decided on the group")
		}
		return nil
	})
	e.edit(web, func() { web.Annotations[apis.AnnotationSpreadEvenAcross] = zone })
	e.expectEvenGrid("web", 7, 3)
	e.expectEvictions(6)
	e.expectSlots("web", 10, minusSlot)
	e.expectRolledOut(web)
	e.scale(web, 4)
	e.expectEvenGrid("web", 3, 1)
	e.expectEvictions(6)
}

func TestTheCommandsDrawTwoKeys(t *testing.T) {
	nodes := gridNodes()[:5]
	e := setup(t, nodes...).start()
	e.mayBeForbidden = true
	team, web := teamPolicy("web", "spot=60,fixed=40", twoKeys), deployment("web", 10, multi, prefersZoneA)
	expectGrid := func(o outcome) {
		e.Helper()
		e.expectExit(squeezed(o), 0, "by "+capacityType+", even across "+zone, "OnTarget a b c (all) fixed 2/2 2/2 . 4/4 ████ spot 2/2 2/2 2/2 6/6 ██████ (all) 4/4 4/4 2/2")
	}
	var objects []client.Object
	for _, node := range nodes {
		objects = append(objects, node)
	}
	settings, err := e.settings.YAML()
	e.must(err)
	offline := []string{"plan", "-f", "-", "--nodes", e.file("nodes.yaml", e.manifest(objects...)), "--config", e.file("config.yaml", string(settings)), "--kubeconfig", "/dev/null"}
	expectGrid(e.run(e.manifest(team, web), "berth", offline...))
	annotated := ontoGrid(deployment("web", 10, multi))
	annotated.Annotations[apis.AnnotationSpreadOnto] = "spot=6,fixed=4"
	planned := e.run(e.manifest(annotated), "berth", offline...)
	if expectGrid(planned); strings.Contains(planned.String(), "no effect") {
		t.Error(planned)
	}

	e.apply(team)
	e.expectTeamCondition(v1alpha1.ConditionBalanced, v1alpha1.ReasonNoPods)
	e.apply(web)
	e.expect("web", host, "fixed-a:2 fixed-b:2 spot-a:2 spot-b:2 spot-c:2")
	e.until(func() error {
		return contains(fmt.Sprint(e.expectTeamCondition(v1alpha1.ConditionBalanced, v1alpha1.ReasonOnTarget).Groups), "{spot c 2 2}")
	})
	const line = "even across " + zone + " (policy %s/web): OnTarget   fixed 4/4, spot 6/6"
	e.expectExit(e.cli("status", "-n", e.ns), 0, fmt.Sprintf(line, e.ns))
	expectGrid(e.cli("explain", "deployment/web", "-n", e.ns))
	e.expectExit(e.cli("status", "-n", e.ns, "-o", "json"), 0, `"evenAcross": "`+zone+`"`, `"cells"`, `"domain": "spot"`)
	viewer := e.tenant("view")
	e.until(func() error {
		return contains(e.cli("status", "-n", e.ns, "--kubeconfig", viewer).String(), "Deployment/web")
	})
	e.expectExit(e.cli("status", "-n", e.ns, "--kubeconfig", viewer), 0, fmt.Sprintf(line, e.ns))
	e.expectExit(e.cli("status", "-n", e.ns, "--kubeconfig", viewer, "-o", "json"), 0, `"cells"`, `"domain": "spot"`)
}

func TestASecondKeyThatMakesNoSenseIsRefused(t *testing.T) {
	e := setup(t, zoned("a1")...).start()
	const same = "spreadConstraints: {evenAcross: " + zone + "}"
	for _, tc := range []struct {
		policy client.Object
		want   string
	}{
		{policy("p", "", same), "must differ from topologyKey"},
		{teamPolicy("p", "", same), "must differ from topologyKey"},
		{policy("p", "", "spreadConstraints: {evenAcross: 'a b'}"), "must be a label name"},
		{policy("p", "", twoKeys, "clusterSelector: {}"), "cannot apply to clusters"},
	} {
		manifest := e.manifest(tc.policy)
		e.expectExit(e.kubectl(manifest, "apply", "-f", "-"), 1, "spec.spreadConstraints.evenAcross", tc.want)
		e.expectExit(e.run(manifest, "berth", "plan", "-f", "-"), 2, "spec.spreadConstraints.evenAcross", tc.want)
	}
	web := onto("a", deployment("web", 1, multi))
	web.Annotations[apis.AnnotationSpreadEvenAcross] = zone
	e.apply(web)
	e.expectPending("web", apis.AnnotationSpreadEvenAcross+" is invalid: it must differ from")
	e.edit(web, func() { web.Annotations[apis.AnnotationSpreadEvenAcross] = host })
	e.expect("web", zone, "a:1")
}
