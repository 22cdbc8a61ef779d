// Package scale makes the clusters with which benchmarks show how a cost grows.
package scale

import (
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/berth-scheduler/berth/pkg/apis"
	"github.com/berth-scheduler/berth/pkg/apis/v1alpha1"
	"github.com/berth-scheduler/berth/test/testbed"
)

// Size is a cluster's dimensions.
type Size struct {
	name                          string
	Nodes, Pods, Groups, Policies int
}

// Sizes is a base, each dimension in turn ten times as large, and all of them at once.
// The last two have all pods in one group, where a cost in the square of a group's size would show.
var Sizes = []Size{
	{"base", 500, 2000, 100, 10},
	{"nodes", 5000, 2000, 100, 10},
	{"pods", 500, 20000, 100, 10},
	{"groups", 500, 2000, 1000, 10},
	{"policies", 500, 2000, 100, 100},
	{"all", 5000, 20000, 1000, 100},
	{"one-group", 500, 2000, 1, 1},
	{"one-group-pods", 500, 20000, 1, 1},
}

func (s Size) String() string { return s.name }

// Objects returns nodes in the zones 0 and 1, policies that split 20/80, and a ReplicaSet for each group.
func (s Size) Objects() []runtime.Object {
	var objects []runtime.Object
	for i := range s.Nodes {
		node := testbed.Node(fmt.Sprint("node-", i), "linux/amd64", v1.LabelTopologyZone, fmt.Sprint(i%2))
		node.Status.Allocatable = node.Status.Capacity
		objects = append(objects, node)
	}
	for i := range s.Policies {
		policy := &v1alpha1.SchedulePolicy{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("policy-", i), UID: types.UID(fmt.Sprint("policy-", i)), ResourceVersion: "1"}}
		policy.Spec.ResourceSelectors.LabelSelectors = []v1alpha1.LabelSelector{{MatchLabels: map[string]v1alpha1.LabelValue{"policy": v1alpha1.LabelValue(fmt.Sprint(i))}}}
		policy.Spec.SpreadConstraints = v1alpha1.SpreadConstraints{
			TopologyKey: v1.LabelTopologyZone, PercentageSplit: []v1alpha1.Share{{TopologyValue: "0", Percentage: 20}, {TopologyValue: "1", Percentage: 80}},
		}
		objects = append(objects, policy)
	}
	for i := range s.Groups {
		name := fmt.Sprint("group-", i)
		labels := map[string]string{"app": name, "policy": fmt.Sprint(i % s.Policies)}
		objects = append(objects, &appsv1.ReplicaSet{
			ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: name, UID: types.UID(name)},
			Spec: appsv1.ReplicaSetSpec{
				Replicas: ptr.To(int32(s.Pods / s.Groups)), Selector: &metav1.LabelSelector{MatchLabels: labels},
				Template: v1.PodTemplateSpec{
					ObjectMeta: metav1.ObjectMeta{Labels: labels},
					Spec:       v1.PodSpec{SchedulerName: apis.SchedulerName, Containers: []v1.Container{{Name: "main", Image: "app:1", ImagePullPolicy: v1.PullNever}}},
				},
			},
		})
	}
	return objects
}
