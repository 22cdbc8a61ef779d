package admission

import (
	"context"
	"errors"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-scheduler/berth/pkg/apis"
	"github.com/berth-scheduler/berth/pkg/internal/kube/autoscaler"
	"github.com/berth-scheduler/berth/pkg/internal/kube/workload"
	"github.com/berth-scheduler/berth/pkg/internal/spread"
	"github.com/berth-scheduler/berth/pkg/internal/spread/home"
)

const autoscaleRoute = "/autoscale"

var ofBerth = spec("schedulerName: berth")

func TestAutoscale(t *testing.T) {
	holding := &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{
		Namespace: "berth-system", Name: spread.SchedulerDeployment, Annotations: map[string]string{apis.AnnotationHoldMoves: "2999-01-01T00:00:00Z"},
	}}
	led, lapsed, held := start(t, leaseOf(0), node("emulating", "linux", "arm64", "linux/amd64")), start(t, leaseOf(2*time.Hour)), start(t, leaseOf(0), holding)
	const doubled = linuxAMD64 + " or " + linuxAMD64
	for name, tc := range map[string]struct {
		webhook *webhook
		object  workload.Workload
		terms   string
		gated   bool
	}{
		"Berth's pod":       {led, pod(amd64Only, ofBerth), doubled, true},
		"no terms":          {led, pod(unreadable, ofBerth), "os= or os=", true},
		"another scheduler": {led, pod(amd64Only, spec("schedulerName: default-scheduler")), linuxAMD64, false},
		"a lapsed lease":    {lapsed, pod(amd64Only, ofBerth), linuxAMD64, false},
		"being removed":     {held, pod(amd64Only, ofBerth), linuxAMD64, false},
		"a node's name":     {led, pod(amd64Only, ofBerth, spec("nodeName: n1")), "", false},
		"a DaemonSet's pod": {led, pod(amd64Only, ofBerth, ownedBy("apps/v1", "DaemonSet", "agent")), "", false},
		"a mirror pod":      {led, pod(amd64Only, ofBerth, annotated(v1.MirrorPodAnnotationKey, "x")), "", false},
		"opted out":         {led, pod(amd64Only, ofBerth, labelled(apis.LabelAutoscale, disabled)), "", false},
	} {
		t.Run(name, func(t *testing.T) {
			w := tc.webhook.in(t)
			w.route = autoscaleRoute
			admitted := w.create(tc.object)
			if w.expect(admitted, tc.terms); home.IsGated(admitted.Pod()) != tc.gated {
				t.Errorf("the gates are %v", admitted.PodSpec.SchedulingGates)
			}
			w.expectSameTemplate(admitted, w.create(admitted))
		})
	}
}

func TestAutodetect(t *testing.T) {
	karpenter, clusterAutoscaler := autoscaler.Found{Karpenter: true}, autoscaler.Found{ClusterAutoscaler: true}
	split := annotated(apis.AnnotationSpreadOnto, "a,b")
	for name, tc := range map[string]struct {
		found  autoscaler.Found
		label  string
		object workload.Workload
		// terms is how many the pod gets. The second of two that are not doubled names the emulating node.
		terms int
		gated bool
	}{
		"no autoscaler":             {object: pod(amd64Only, ofBerth), terms: 2},
		"Karpenter":                 {found: karpenter, object: pod(amd64Only, ofBerth, split), terms: 2, gated: true},
		"Cluster Autoscaler":        {found: clusterAutoscaler, object: pod(amd64Only, ofBerth, split), terms: 4, gated: true},
		"another scheduler":         {found: karpenter, object: pod(amd64Only, spec("schedulerName: another"))},
		"opted out":                 {found: karpenter, object: pod(amd64Only, ofBerth, labelled(apis.LabelAutoscale, disabled))},
		"not to be constrained":     {object: pod(amd64Only, ofBerth, labelled(apis.LabelConstrain, disabled))},
		"left to the route before":  {label: jeopardyLabel, object: pod(amd64Only, ofBerth)},
		"gated after another route": {found: clusterAutoscaler, label: apis.LabelConstrain, object: pod(amd64Only, ofBerth, split), terms: 2, gated: true},
	} {
		t.Run(name, func(t *testing.T) {
			namespace := &v1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: tc.object.GetNamespace(), Labels: map[string]string{tc.label: enabled}}}
			w := start(t, leaseOf(0), namespace, node("emulating", "linux", "arm64", "linux/amd64"))
			w.route, w.autoscalers = "/autodetect", func() autoscaler.Found { return tc.found }
			admitted := w.create(tc.object)
			if terms := workload.RequiredTerms(admitted.PodSpec); len(terms) != tc.terms || home.IsGated(admitted.Pod()) != tc.gated {
				t.Errorf("the terms are %v, and the gates %v", terms, admitted.PodSpec.SchedulingGates)
			}
			w.expectSameTemplate(admitted, w.create(admitted))
		})
	}
}

func TestAnotherRouteLeavesTheDoublingWhole(t *testing.T) {
	w := start(t, leaseOf(0))
	w.route = autoscaleRoute
	gated := w.create(pod(multi, ofBerth))
	w.route = constrainRoute
	w.expect(w.create(edited(gated, beside(arm64Only))), linuxARM64+" or "+linuxARM64)
}

func TestAPodWithAHomeCanBeCopiedAndAppliedAgain(t *testing.T) {
	w := start(t, leaseOf(0))
	w.route = autoscaleRoute
	file := pod(amd64Only, ofBerth)
	stored := w.create(file)
	given, _ := stored.Object.(*v1.Pod)
	home.Give(given, home.Home{Key: "zone", Domain: "a"}, v1.NodeSelectorTerm{MatchExpressions: []v1.NodeSelectorRequirement{{Key: "zone", Operator: v1.NodeSelectorOpIn, Values: []string{"a"}}}})
	home.Pin(given, home.ForStrict, nil)
	home.Ungate(given)
	w.expect(w.update(stored, file), linuxAMD64+",zone=a or "+linuxAMD64)

	copied := w.create(stored)
	if w.expect(copied, linuxAMD64+" or "+linuxAMD64); len(copied.PodSpec.NodeSelector) > 0 || home.Of(copied.Pod()).Key != "" {
		t.Errorf("the copy has the original's home: %v, %v", copied.PodSpec.NodeSelector, copied.PodMeta.Annotations)
	}
}

func TestALeaseThatCannotBeReadAgainStands(t *testing.T) {
	ends := time.Now().Add(time.Hour)
	for name, again := range map[string]func(context.Context) (time.Time, error){
		"an error": func(context.Context) (time.Time, error) { return time.Time{}, errors.New("too many requests") },
		"no answer": func(context.Context) (time.Time, error) {
			<-t.Context().Done()
			return time.Time{}, t.Context().Err()
		},
	} {
		var r recentTime
		r.last.Store(&reading{value: ends})
		if got := r.get(t.Context(), again); !got.Equal(ends) {
			t.Errorf("after %s it is %v", name, got)
		}
	}
}
