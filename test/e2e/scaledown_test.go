package e2e

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"testing"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-scheduler/berth/pkg/apis"
)

func (e *env) withSlot(app string, slot int) *v1.Pod {
	e.Helper()
	pods := e.pods(app)
	i := slices.IndexFunc(pods, func(pod v1.Pod) bool { return pod.Annotations[apis.AnnotationSlot] == strconv.Itoa(slot) })
	if i < 0 {
		e.Fatalf("no pod of %s has slot %d", app, slot)
	}
	return &pods[i]
}

func TestAScaleDownRespectsAUsersCosts(t *testing.T) {
	e := setup(t, zoned("a1", "b1")...).start()
	web := onto("a,b", deployment("web", 6, multi))
	released := func(slot int) string { return strconv.Itoa(-slot) }
	e.apply(web, onto("a,b", deployment("other", 4, multi)))
	e.expectSlots("web", 6, released)
	cheap, dear := e.withSlot("web", 2), e.withSlot("web", 5)
	e.edit(dear, func() { dear.Annotations[v1.PodDeletionCost] = "1000" })
	e.edit(cheap, func() { cheap.Annotations[v1.PodDeletionCost] = "-1" })
	e.until(func() error {
		var errs []error
		for _, pod := range e.pods("web") {
			cost, _ := strconv.Atoi(pod.Annotations[v1.PodDeletionCost])
			if want, users := map[string]int{cheap.Name: -1, dear.Name: 1000}[pod.Name]; (users && cost != want) || (!users && (cost < 0 || cost >= 1000)) {
				errs = append(errs, fmt.Errorf("%s costs %d", pod.Name, cost))
			}
		}
		return errors.Join(errs...)
	})
	e.expectSlots("other", 4, released)

	e.scale(web, 5)
	e.expectRolledOut(web)
	if contains(e.owned("web"), cheap.Name) == nil {
		t.Error("the cheap pod was kept")
	}
	e.expectSlots("web", 5, func(slot int) string { return map[bool]string{true: "1000", false: released(slot)}[slot == 1] })
	e.scale(web, 1)
	e.expectRolledOut(web)
	e.must(contains(e.owned("web"), dear.Name))
	e.expectEvictions(0)
}

func TestAScaleDownTakesAPodThatSharesItsNode(t *testing.T) {
	e := setup(t, zoned("a1")...).start()
	web := onto("a", deployment("web", 2, multi))
	e.apply(web)
	e.expect("web", host, "a1:2")
	e.apply(zoned("a2")[0])
	e.editNode("a1", func(node *v1.Node) { node.Spec.Unschedulable = true })
	e.scale(web, 3)
	e.expect("web", host, "a1:2 a2:1")
	e.until(func() error {
		for _, pod := range e.pods("web") {
			if pod.Annotations[apis.AnnotationSlot] == "3" && pod.Spec.NodeName == "a2" {
				return errors.New("the lone pod is next to go")
			}
		}
		return nil
	})
	e.expectSlots("web", 3, func(slot int) string { return strconv.Itoa(-slot) })
	e.scale(web, 2)
	e.expect("web", host, "a1:1 a2:1")
}

func TestAScaleDownTakesTheLastResortFirst(t *testing.T) {
	nodes := zoned("o1", "r1", "u1")
	e := setup(t, holding(2, nodes[0]), holding(2, nodes[1]), nodes[2]).start()
	e.applyPolicy(policy("web", "o=100,r=0"))
	e.apply(deployment("web", 6, multi))
	e.expect("web", zone, "o:2 r:2 u:2")
	e.apply(deployment("web", 4, multi))
	e.expect("web", zone, "o:2 r:2")
	e.apply(deployment("web", 2, multi))
	e.expect("web", zone, "o:2")
}
