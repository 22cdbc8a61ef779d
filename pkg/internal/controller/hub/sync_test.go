package hub

import (
	"testing"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/tools/events"
	"k8s.io/utils/clock"

	"github.com/berth-scheduler/berth/pkg/internal/controller/throttle"
	"github.com/berth-scheduler/berth/pkg/internal/kube/karmada"
	"github.com/berth-scheduler/berth/pkg/internal/move"
	"github.com/berth-scheduler/berth/pkg/internal/spread"
	"github.com/berth-scheduler/berth/pkg/internal/spread/clusters"
	f "github.com/berth-scheduler/berth/pkg/internal/test/fixture"
)

// unreadable is how the client marks an object of which it left a field out.
const unreadable = `metadata: {annotations: {"(unreadable fields)": spec.replicas, "(unreadable because)": too large}}`

func TestAnInvalidBindingIsLeftAloneAndSaysWhy(t *testing.T) {
	for binding, want := range map[string]string{
		unreadable:             "too large",
		"spec: {replicas: -1}": "negative",
		"spec: {clusters: [{name: a, replicas: 2147483647}]}": "more than 300000",
	} {
		recorder := events.NewFakeRecorder(1)
		h := &Hub{Options: Options{Clock: clock.RealClock{}, Events: recorder}, reports: newReports(nil), wantRoom: sets.New[clusters.Key]()}
		h.pacer = throttle.NewPacer(1, h.enqueueAt)
		s := subjectOf("Deployment", f.Deployment("web", 2, f.Multi), binding)
		s.entry, s.kind = &entry{}, &kind{}
		d := h.decide(t.Context(), s)
		if d.Cause.Kind != move.BadBinding || s.binding != nil {
			t.Fatalf("%s: decided %+v", binding, d)
		}
		s.rule = &spread.Rule{}
		f.Must(t, h.act(t.Context(), s, d))
		f.Expect(t, <-recorder.Events, "Warning NotPropagated", want)
	}
}

func TestAnUnreadableClusterIsNotTakenForLost(t *testing.T) {
	closed := clusters.Members([]*karmada.Cluster{f.With(&karmada.Cluster{}, unreadable)}, (&kind{}).GroupVersionKind, nil)[0].Closed
	if !closed.InDoubt() {
		t.Errorf("the member %s", closed)
	}
}
