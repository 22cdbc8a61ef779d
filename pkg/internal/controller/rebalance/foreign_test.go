package rebalance

import (
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestAPolicyHearsOfAnotherSchedulersPods(t *testing.T) {
	early, late := newApp("early", 1, 1), newApp("late", 1, 1)
	early.set.Spec.Template.Spec.SchedulerName, late.set.Spec.Template.Spec.SchedulerName = "other", "other"
	h := run(t, nodes(node("a1", 9), node("b1", 9)), early.on("a1"), late.on())
	h.until("OtherScheduler", h.reason("early"))
	h.until("NoPods", h.reason("late"))
	must(0, h.store.Tracker().Add(readyPod(late.set, "late-0", "a1")))
	h.until("OtherScheduler", h.reason("late"))
	must(0, h.store.CoreV1().Pods("shop").Delete(t.Context(), "late-0", metav1.DeleteOptions{}))
	h.until("NoPods", h.reason("late"))
	if got := h.evictions() + h.conditions("early")(); got != "" {
		t.Errorf("it acted on them: %s", got)
	}
}
