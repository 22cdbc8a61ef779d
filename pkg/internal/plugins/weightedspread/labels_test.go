package weightedspread_test

import (
	"testing"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-scheduler/berth/pkg/apis"
	"github.com/berth-scheduler/berth/pkg/apis/v1alpha1"
	f "github.com/berth-scheduler/berth/pkg/internal/test/fixture"
)

func TestPlacementByCapacityTypeAndOtherValues(t *testing.T) {
	const gkeSpot = "cloud.google.com/gke-spot"
	gke := f.Objects{f.Node("a1", f.Label(gkeSpot, "true")), f.Node("a2")}
	by := func(key string, shares ...string) *v1alpha1.SchedulePolicy {
		return f.With(f.Policy("web", shares...), "spec: {spreadConstraints: {topologyKey: "+key+"}}")
	}
	for name, tc := range map[string]struct {
		nodes    f.Objects
		policy   *v1alpha1.SchedulePolicy
		workload f.Objects
		want     string
	}{
		"listed":           {gke, by(apis.LabelCapacityType, "spot=70", "on-demand=30"), pending(10), "a1:7 a2:3"},
		"discovered":       {gke, by(apis.LabelCapacityType), pending(6), "a1:3 a2:3"},
		"the second key":   {gke, f.With(f.Policy("web", "a=100"), "spec: {spreadConstraints: {evenAcross: berth.dev/capacity-type}}"), pending(6, preferA1), "a1:3 a2:3"},
		"the nodeSelector": {gke, f.With(f.Policy("web", "a=100"), "spec: {nodeSelector: {matchLabels: {berth.dev/capacity-type: on-demand}}}"), pending(4), "a2:4"},
		"an annotation": {
			gke, f.Policy("other"), pending(4, f.Annotation(apis.AnnotationSpreadOnto, "spot=1,*=3"), f.Annotation(apis.AnnotationSpreadKey, apis.LabelCapacityType)), "a1:1 a2:3",
		},
		"* has the nodes without the label": {gke, f.With(by(gkeSpot, "true=70", "*=30"), f.Strict), pending(10), "a1:7 a2:3"},
		"* has the values not listed, and their zones": {
			f.Racked("a1", "a2", "b1", "c2"), f.With(by(v1.LabelTopologyZone, "a=25", "*=75"), f.EvenAcrossRacks), pending(8, preferRack1), "a1:1 a2:1 b1:3 c2:3",
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f.Schedule(t, f.Cluster(tc.nodes, tc.workload, f.Objects{tc.policy})).Await("web", tc.want)
		})
	}
}

const preferA1 = "spec: {affinity: {nodeAffinity: {preferredDuringSchedulingIgnoredDuringExecution: [{weight: 100, preference: {matchFields: [{key: metadata.name, operator: In, values: [a1]}]}}]}}}"
