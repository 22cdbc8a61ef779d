package e2e

import (
	"fmt"
	"strings"
	"testing"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-scheduler/berth/pkg/apis"
	"github.com/berth-scheduler/berth/pkg/apis/v1alpha1"
	"github.com/berth-scheduler/berth/test/testbed"
)

const (
	gkeSpot     = "cloud.google.com/gke-spot"
	anyCloud    = "spreadConstraints: {topologyKey: " + apis.LabelCapacityType + ", evenAcross: " + zone + "}"
	everyPod    = "resourceSelectors: {labelSelectors: [{matchLabels: null}]}"
	preferARM64 = "preferredPlatforms: [{platform: linux/arm64, weight: 100}]"
)

func (e *env) tolerated(p *v1.Pod) string {
	var keys []string
	for _, t := range e.admitted(p).Tolerations {
		if !strings.HasPrefix(t.Key, "node.kubernetes.io/") {
			keys = append(keys, t.Key)
		}
	}
	return fmt.Sprint(keys)
}

func TestSpotAndARM64Together(t *testing.T) {
	e := setup(t, testbed.GKE.Nodes()...)
	e.startWebhook()
	e.replica()
	e = e.in(e.namespace(apis.LabelSchedule))
	e.until(func() error { return contains(e.admitted(pod("p", multi, stock)).SchedulerName, apis.SchedulerName) })
	// These run before there is a policy, and so tolerate nothing.
	legacy, web, db := deployment("legacy", 10, amd64Only, stock), deployment("web", 10, multi, stock), statefulSet("db", 2, multi, stock)
	e.apply(legacy, web, db)
	e.expect("legacy", testbed.GKE.PoolLabel, "on-demand-amd64:10")
	e.expectRolledOut(legacy)
	e.expectRolledOut(web)

	cheap := policy("cheap", "spot=70,on-demand=30;minReplicas: 1", anyCloud, everyPod, "resourceSelectors: {kinds: [Deployment]}", preferARM64, noSettle)
	e.expectExit(e.cli("plan", "-n", e.ns, "-f", e.file("cheap.yaml", e.manifest(cheap))), 0, "7 running pods would move", "10 running pods would move")
	e.applyPolicy(cheap)
	e.expectCheap("legacy", "amd64")
	e.expectCheap("web", "arm64")
	e.apply(deployment("fresh", 10, multi, stock))
	e.expectCheap("fresh", "arm64")
	e.expectVerdict("cheap", "on-demand:9 spot:21", v1alpha1.ReasonOnTarget)
	for _, p := range e.pods("legacy") {
		if strings.Contains(fmt.Sprint(p.Spec.Tolerations), v1.LabelArchStable) {
			t.Errorf("%s cannot run on arm64, and tolerates its taint", p.Name)
		}
	}
	e.expect("db", testbed.GKE.PoolLabel, "on-demand-amd64:2")

	// A bare pod is of another kind. A policy for it may tolerate any taint, and its file can still be applied again.
	if got := e.tolerated(pod("bare", multi, stock)); got != "[]" {
		t.Errorf("a pod that no policy selects tolerates %s", got)
	}
	e.applyPolicy(policy("bare", "a=50,*=50", "tolerations: [{key: dedicated, operator: Exists}]"))
	e.until(func() error { return contains(e.tolerated(pod("bare", multi, stock)), "[dedicated]") })
	file := e.manifest(pod("bare", multi, spec("tolerations: [{key: own, operator: Exists}]")))
	for range 2 {
		e.expectExit(e.kubectl(file, "apply", "-n", e.ns, "-f", "-"), 0)
	}
}

func TestPoliciesThatWouldGetPodsRefused(t *testing.T) {
	e := setup(t)
	for more, want := range map[string]string{
		"tolerations: [{key: a, operator: Exists, value: b}]":  "takes no value",
		"tolerations: [{value: b}]":                            "must be Exists",
		"tolerations: [{key: a, tolerationSeconds: 1}]":        "needs the effect NoExecute",
		"resourceSelectors: {kinds: [deployments]}":            "as a manifest spells it",
		"preferredPlatforms: [{platform: arm64, weight: 100}]": "such as linux/arm64",
		"{clusterSelector: {}, tolerations: [{key: a}]}":       "spec.tolerations",
		"{clusterSelector: {}, " + preferARM64 + "}":           "spec.preferredPlatforms",
	} {
		if err := e.Objects.Create(e.ctx, policy("web", "a=100", more)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v, want %q", more, err, want)
		}
	}
}

func TestAPolicyThatCannotWorkIsNotGreen(t *testing.T) {
	e := setup(t, testbed.Node("spot", "linux/amd64", gkeSpot, "true"), testbed.Node("fixed", "linux/amd64"), testbed.Node("arm", "linux/arm64")).start()
	by := func(key string) string { return "spreadConstraints: {topologyKey: " + key + "}" }
	e.applyPolicy(
		policy("karpenter", "spot=70,on-demand=30", by(capacityType)), policy("equal", "", by(gkeSpot)), policy("typo", "spot=100,ondemand=0", by(apis.LabelCapacityType)),
		policy("both", "spot=70,on-demand=30", by(apis.LabelCapacityType)),
		policy("loser", "arm64=100", by(v1.LabelArchStable), "resourceSelectors: {labelSelectors: [{matchLabels: {app: both}}]}"),
		policy("legacy", "arm64=50,amd64=50", by(v1.LabelArchStable), noSettle),
	)
	for _, name := range []string{"karpenter", "equal", "typo", "both"} {
		e.apply(deployment(name, 2, multi))
	}
	e.apply(deployment("legacy", 2, amd64Only))
	e.expectCondition("karpenter", v1alpha1.ConditionBalanced, v1alpha1.ReasonNoSuchKey, "the nodes have "+gkeSpot+"=true", apis.LabelCapacityType)
	e.expectCondition("equal", v1alpha1.ConditionBalanced, v1alpha1.ReasonNoSuchKey, "split nothing", apis.LabelCapacityType)
	e.expectCondition("typo", v1alpha1.ConditionBalanced, v1alpha1.ReasonNoSuchValue, "on-demand, spot")
	e.expectCondition("loser", v1alpha1.ConditionBalanced, v1alpha1.ReasonOverruled, "preferredPlatforms")
	e.expectCondition("legacy", v1alpha1.ConditionBalanced, v1alpha1.ReasonNoRoom, amd64Only)
	e.expectExit(e.cli("status", "-n", e.ns), 0, "the nodes have "+gkeSpot+"=true", "split nothing", "preferredPlatforms", amd64Only)
}
