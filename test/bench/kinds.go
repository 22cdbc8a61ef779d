package main

import (
	"math"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-scheduler/berth/pkg/apis"
	"github.com/berth-scheduler/berth/test/testbed"
)

// kind is a kind of workload.
type kind struct {
	// replicas is the size of each workload, if not that of the flag.
	replicas int
	// distinct gives each workload requests of its own, and newImage also an image that Berth must look up.
	distinct, newImage bool
	// claims gives each workload a bound claim.
	claims bool
	// shape changes the pod. forStock adds what Berth does not need to be told.
	shape, forStock func(*v1.PodTemplateSpec)
	// check is given where one workload's pods landed, and so is checkBerth if Berth placed them.
	check, checkBerth func([]placed) error
}

var (
	large         = kind{replicas: math.MaxInt}
	threes        = kind{replicas: 3, distinct: true}
	ones          = kind{replicas: 1, distinct: true}
	strangers     = kind{replicas: 1, distinct: true, newImage: true}
	twenties      = kind{replicas: 20, distinct: true}
	claiming      = kind{replicas: 1, claims: true, check: nearTheVolume}
	cheap         = kind{replicas: 20, distinct: true, shape: under(cheapPolicy), forStock: hardSpread, check: evenOverZones, checkBerth: atHomeOnSpot}
	amd64Only     = kind{shape: useImage("amd64-only:1"), forStock: selectAMD64, check: allAMD64}
	private       = kind{shape: useImage("private/api:1"), forStock: selectAMD64, check: allAMD64}
	equal         = kind{shape: splitEqually, forStock: hardSpread, check: evenOverZones}
	ownSpread     = kind{shape: hardSpread, check: evenOverZones}
	softlyApart   = kind{shape: softAntiAffinity}
	strictlyApart = kind{shape: hardAntiAffinity, check: oneToAHost}
)

func peersOf(pod *v1.PodTemplateSpec) *metav1.LabelSelector {
	return &metav1.LabelSelector{MatchLabels: map[string]string{appLabel: pod.Labels[appLabel]}}
}

func useImage(name string) func(*v1.PodTemplateSpec) {
	return func(pod *v1.PodTemplateSpec) { pod.Spec.Containers[0].Image = testbed.SampleHost + "/" + name }
}

func under(policy string) func(*v1.PodTemplateSpec) {
	return func(pod *v1.PodTemplateSpec) { pod.Labels[policyLabel] = policy }
}

func splitEqually(pod *v1.PodTemplateSpec) {
	pod.Labels[policyLabel], pod.Labels[apis.LabelAutoscale] = equalPolicy, "disabled"
}

func selectAMD64(pod *v1.PodTemplateSpec) {
	pod.Spec.NodeSelector = map[string]string{v1.LabelArchStable: "amd64"}
}

func hardSpread(pod *v1.PodTemplateSpec) {
	pod.Spec.TopologySpreadConstraints = []v1.TopologySpreadConstraint{{
		MaxSkew: 1, TopologyKey: v1.LabelTopologyZone, WhenUnsatisfiable: v1.DoNotSchedule, LabelSelector: peersOf(pod),
	}}
}

func softAntiAffinity(pod *v1.PodTemplateSpec) {
	pod.Spec.Affinity = &v1.Affinity{PodAntiAffinity: &v1.PodAntiAffinity{PreferredDuringSchedulingIgnoredDuringExecution: []v1.WeightedPodAffinityTerm{{
		Weight: 100, PodAffinityTerm: v1.PodAffinityTerm{TopologyKey: v1.LabelHostname, LabelSelector: peersOf(pod)},
	}}}}
}

func hardAntiAffinity(pod *v1.PodTemplateSpec) {
	pod.Spec.Affinity = &v1.Affinity{PodAntiAffinity: &v1.PodAntiAffinity{RequiredDuringSchedulingIgnoredDuringExecution: []v1.PodAffinityTerm{{
		TopologyKey: v1.LabelHostname, LabelSelector: peersOf(pod),
	}}}}
}
