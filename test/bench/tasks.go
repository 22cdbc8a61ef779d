package main

import (
	"fmt"
	"maps"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-scheduler/berth/pkg/apis/v1alpha1"
	"github.com/berth-scheduler/berth/test/testbed"
)

const (
	multi     = testbed.SampleHost + "/multi:1"
	amd64Only = testbed.SampleHost + "/amd64-only:1"
)

var zones = []string{"zone-a", "zone-b", "zone-c"}

// task is a kind of new pod.
type task struct {
	name string
	// replicas is the size of each ReplicaSet, if not that of the flag.
	replicas int
	// shape changes the pod of the nth ReplicaSet. forStock adds what Berth does not need to be told.
	shape    func(pod *v1.Pod, n int)
	forStock func(pod *v1.Pod, n int)
	// policy is the split of Berth's SchedulePolicy, if there is one.
	policy *v1alpha1.SpreadConstraints
	// hanging is how many other pods wait for a registry that never answers. Only Berth runs such a task.
	hanging int
	// check is given the nodes of one ReplicaSet's pods.
	check func([]*v1.Node) error
}

// race is one contender at one task.
type race struct {
	task
	contender contender
}

var tasks = []task{
	{name: "plain"},
	{name: "many workloads of three replicas", replicas: 3},
	{name: "amd64-only image", shape: useAMD64Image, forStock: selectAMD64, check: allAMD64},
	{name: "private image", shape: usePrivateImage, forStock: selectAMD64, check: allAMD64},
	{name: "equal split over zones", forStock: hardSpread, policy: &v1alpha1.SpreadConstraints{TopologyKey: v1.LabelTopologyZone}, check: evenOverZones},
	{name: "own hard zone spread", shape: hardSpread, check: evenOverZones},
	{name: "own soft anti-affinity", shape: softAntiAffinity},
	{name: "own hard anti-affinity", shape: hardAntiAffinity, check: oneToAHost},
	{name: "three replicas, each workload of another size", replicas: 3, shape: ownSize},
	{name: "plain, beside 1,000 hanging images", hanging: 1000},
}

func peersOf(pod *v1.Pod) *metav1.LabelSelector {
	return &metav1.LabelSelector{MatchLabels: map[string]string{"app": pod.Labels["app"]}}
}

func useAMD64Image(pod *v1.Pod, _ int) {
	pod.Spec.Containers[0].Image = amd64Only
}

func usePrivateImage(pod *v1.Pod, _ int) {
	pod.Spec.Containers[0].Image = testbed.SampleHost + "/private/api:1"
}

func selectAMD64(pod *v1.Pod, _ int) {
	pod.Spec.NodeSelector = map[string]string{v1.LabelArchStable: "amd64"}
}

func ownSize(pod *v1.Pod, n int) {
	pod.Spec.Containers[0].Resources.Requests[v1.ResourceMemory] = resource.MustParse(fmt.Sprint(129+n, "Mi"))
}

func hardSpread(pod *v1.Pod, _ int) {
	pod.Spec.TopologySpreadConstraints = []v1.TopologySpreadConstraint{{
		MaxSkew: 1, TopologyKey: v1.LabelTopologyZone, WhenUnsatisfiable: v1.DoNotSchedule, LabelSelector: peersOf(pod),
	}}
}

func softAntiAffinity(pod *v1.Pod, _ int) {
	pod.Spec.Affinity = &v1.Affinity{PodAntiAffinity: &v1.PodAntiAffinity{PreferredDuringSchedulingIgnoredDuringExecution: []v1.WeightedPodAffinityTerm{{
		Weight: 100, PodAffinityTerm: v1.PodAffinityTerm{TopologyKey: v1.LabelHostname, LabelSelector: peersOf(pod)},
	}}}}
}

func hardAntiAffinity(pod *v1.Pod, _ int) {
	pod.Spec.Affinity = &v1.Affinity{PodAntiAffinity: &v1.PodAntiAffinity{RequiredDuringSchedulingIgnoredDuringExecution: []v1.PodAffinityTerm{{
		TopologyKey: v1.LabelHostname, LabelSelector: peersOf(pod),
	}}}}
}

func countBy(nodes []*v1.Node, label string) map[string]int {
	counts := map[string]int{}
	for _, node := range nodes {
		counts[node.Labels[label]]++
	}
	return counts
}

// zoneSkew returns by how many pods the fullest zone exceeds the emptiest.
func zoneSkew(nodes []*v1.Node) int {
	counts := countBy(nodes, v1.LabelTopologyZone)
	for _, zone := range zones {
		counts[zone] += 0
	}
	sorted := slices.Sorted(maps.Values(counts))
	return sorted[len(sorted)-1] - sorted[0]
}

// doubledUp returns how many pods came to a host that had a peer.
func doubledUp(nodes []*v1.Node) int {
	return len(nodes) - len(countBy(nodes, v1.LabelHostname))
}

func evenOverZones(nodes []*v1.Node) error {
	if zoneSkew(nodes) > 1 {
		return fmt.Errorf("the zones have %v", countBy(nodes, v1.LabelTopologyZone))
	}
	return nil
}

func allAMD64(nodes []*v1.Node) error {
	if counts := countBy(nodes, v1.LabelArchStable); counts["amd64"] != len(nodes) {
		return fmt.Errorf("the architectures are %v", counts)
	}
	return nil
}

func oneToAHost(nodes []*v1.Node) error {
	if n := doubledUp(nodes); n > 0 {
		return fmt.Errorf("%d pods share a host with a peer", n)
	}
	return nil
}
