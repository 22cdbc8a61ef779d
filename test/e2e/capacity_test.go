package e2e

import (
	"strings"
	"testing"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/berth-scheduler/berth/pkg/apis/v1alpha1"
)

func TestAZoneThatCouldNeverHoldThePodIsNoDomain(t *testing.T) {
	withGPUs := func(name string, gpus int64) *v1.Node {
		node := zoned(name)[0]
		node.Status.Capacity["example.com/gpu"] = *resource.NewQuantity(gpus, resource.DecimalSI)
		return node
	}
	gpu := spec("containers: [{resources: {limits: {example.com/gpu: 1}}}]")
	e := setup(t, withGPUs("a1", 8), withGPUs("b1", 8), zoned("c1")[0]).start()
	web := deployment("web", 6, multi, gpu)
	e.applyPolicy(policy("web", "", strict))
	if got := format(e.plan(e.manifest(web), "-f", "-").counts("web", firstLetter)); got != "a:3 b:3" {
		t.Errorf("the plan is %s", got)
	}
	e.apply(web)
	e.expect("web", zone, "a:3 b:3")
	e.expectVerdict("web", "a:3 b:3", v1alpha1.ReasonOnTarget)
	if out := e.cli("status", "-n", e.ns); !strings.Contains(out.stdout, "OnTarget   a 3/3, b 3/3\n") {
		t.Error(out)
	}

	// GPUs that are merely taken make a domain.
	e.apply(withGPUs("c2", 1), pod("other", multi, gpu, spec("nodeName: c2")))
	e.expect("other", host, "c2:1")
	e.expectVerdict("web", "a:3 b:3 c:0", v1alpha1.ReasonRebalanceOff)
	e.scale(web, 9)
	e.expect("web", zone, "Pending:3 a:3 b:3")
}
