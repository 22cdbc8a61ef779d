package main

import (
	"fmt"
	"math"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-scheduler/berth/pkg/apis"
	"github.com/berth-scheduler/berth/pkg/apis/v1alpha1"
	"github.com/berth-scheduler/berth/test/testbed"
)

const (
	multi     = testbed.SampleHost + "/multi:1"
	amd64Only = testbed.SampleHost + "/amd64-only:1"
)

var zones = []string{"zone-a", "zone-b", "zone-c"}

// contender is one scheduler at one task.
type contender struct {
	name      string
	scheduler string
	image     string
	// shape changes a pod, and policy is the split of a SchedulePolicy, if there is one.
	shape  func(*v1.Pod)
	policy *v1alpha1.SpreadConstraints
	// hanging is how many other pods wait for a registry that never answers.
	hanging int
	// check is given the nodes of one ReplicaSet's pods.
	check func([]*v1.Node) error
}

var contenders = []contender{
	{name: "stock, hard spread over 3 zones", scheduler: v1.DefaultSchedulerName, image: multi, shape: hardSpread, check: shares(1, 1, 1)},
	{name: "Berth, equal split over 3 zones", scheduler: apis.SchedulerName, image: multi, policy: splitOf(), check: shares(1, 1, 1)},
	{name: "Berth, 20/30/50", scheduler: apis.SchedulerName, image: multi, policy: splitOf(20, 30, 50), check: shares(20, 30, 50)},
	{name: "stock, amd64 node selector", scheduler: v1.DefaultSchedulerName, image: amd64Only, shape: selectAMD64, check: allAMD64},
	{name: "Berth, amd64-only image", scheduler: apis.SchedulerName, image: amd64Only, check: allAMD64},
	{name: "stock, no constraint", scheduler: v1.DefaultSchedulerName, image: multi, check: spreadOut},
	{name: "Berth, multi-platform image", scheduler: apis.SchedulerName, image: multi, check: spreadOut},
	{name: "Berth, the same beside 1,000 hanging images", scheduler: apis.SchedulerName, image: multi, hanging: 1000, check: spreadOut},
}

func hardSpread(pod *v1.Pod) {
	pod.Spec.TopologySpreadConstraints = []v1.TopologySpreadConstraint{{
		MaxSkew: 1, TopologyKey: v1.LabelTopologyZone, WhenUnsatisfiable: v1.DoNotSchedule, LabelSelector: &metav1.LabelSelector{MatchLabels: pod.Labels},
	}}
}

func selectAMD64(pod *v1.Pod) {
	pod.Spec.NodeSelector = map[string]string{v1.LabelArchStable: "amd64"}
}

func splitOf(percentages ...int32) *v1alpha1.SpreadConstraints {
	split := &v1alpha1.SpreadConstraints{TopologyKey: v1.LabelTopologyZone}
	for i, percentage := range percentages {
		split.PercentageSplit = append(split.PercentageSplit, v1alpha1.Share{TopologyValue: v1alpha1.LabelValue(zones[i]), Percentage: percentage})
	}
	return split
}

func countBy(nodes []*v1.Node, label string) map[string]int {
	counts := map[string]int{}
	for _, node := range nodes {
		counts[node.Labels[label]]++
	}
	return counts
}

func shares(a, b, c float64) func([]*v1.Node) error {
	return func(nodes []*v1.Node) error {
		counts := countBy(nodes, v1.LabelTopologyZone)
		for i, weight := range []float64{a, b, c} {
			if math.Abs(float64(counts[zones[i]])-float64(len(nodes))*weight/(a+b+c)) >= 1 {
				return fmt.Errorf("the split is %v, want %v:%v:%v", counts, a, b, c)
			}
		}
		return spreadOut(nodes)
	}
}

func allAMD64(nodes []*v1.Node) error {
	if counts := countBy(nodes, v1.LabelArchStable); counts["amd64"] != len(nodes) {
		return fmt.Errorf("the architectures are %v", counts)
	}
	return spreadOut(nodes)
}

// spreadOut catches speed that was won by heaping replicas up.
func spreadOut(nodes []*v1.Node) error {
	hosts, used := countBy(nodes, v1.LabelHostname), countBy(nodes, v1.LabelTopologyZone)
	if len(used) < len(zones) || len(hosts) < min(len(nodes), 200)/2 {
		return fmt.Errorf("%d pods are on only %d nodes, in %v", len(nodes), len(hosts), used)
	}
	return nil
}
