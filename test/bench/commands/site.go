package main

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"

	appsv1 "k8s.io/api/apps/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/workqueue"

	"github.com/berth-scheduler/berth/manifests"
	"github.com/berth-scheduler/berth/pkg/apis"
	"github.com/berth-scheduler/berth/test/testbed"
)

const (
	replicas, podsPerNode = 10, 4
	workloadsPerNamespace = 50
	writers               = 16

	firstNamespace = "team-0"
	pendingPod     = "too-large"
)

// site is a cluster whose namespaces are handed to Berth, under the README's policy. No controller, kubelet or scheduler
// runs: its pods are created on their nodes, and its lease only looks held.
type site struct {
	*testbed.Cluster
	nodes int
	sets  []*appsv1.ReplicaSet
}

func newSite(ctx context.Context, nodes int) (*site, error) {
	cluster, err := testbed.Start(ctx, testbed.Options{Sandbox: filepath.Join(*binaries, "berth-sandbox"), Berth: berth(), ControlPlaneOnly: true})
	if err != nil {
		return nil, err
	}
	s := &site{Cluster: cluster, nodes: nodes, sets: make([]*appsv1.ReplicaSet, nodes*podsPerNode/replicas)}
	if err := s.fill(ctx); err != nil {
		s.Stop()
		return nil, err
	}
	return s, nil
}

func berth() string { return filepath.Join(*binaries, "berth") }

// fill installs Berth last, so that no pod waits for a webhook that is not there.
func (s *site) fill(ctx context.Context) error {
	for i := 0; i < len(s.sets); i += workloadsPerNamespace {
		if err := s.CreateNamespace(ctx, namespaceOf(i), map[string]string{apis.LabelSchedule: "enabled"}); err != nil {
			return err
		}
	}
	pending := &v1.Pod{ObjectMeta: metav1.ObjectMeta{Name: pendingPod}, Spec: deployment(pendingPod, 64_000, "multi").Spec.Template.Spec}
	pending.Spec.SchedulerName = apis.SchedulerName
	lease := &coordinationv1.Lease{
		ObjectMeta: metav1.ObjectMeta{Name: apis.SchedulerName},
		Spec:       coordinationv1.LeaseSpec{HolderIdentity: new("nobody"), RenewTime: new(metav1.NowMicro()), LeaseDurationSeconds: new(int32(24 * 3600))},
	}
	policy, err := manifests.Examples.ReadFile("examples/clouds/policy.yaml")
	return errors.Join(err, each(ctx, s.nodes, s.addNode), each(ctx, len(s.sets), s.addWorkload), s.Apply(ctx, firstNamespace, pending),
		s.Install(ctx), s.ApplyYAML(ctx, "", policy), s.Apply(ctx, metav1.NamespaceSystem, lease))
}

func namespaceOf(workload int) string { return fmt.Sprint("team-", workload/workloadsPerNamespace) }

// addNode makes seven of every ten nodes spot, and every other ten arm64.
func (s *site) addNode(ctx context.Context, i int) error {
	capacity := apis.CapacitySpot
	if i%10 >= 7 {
		capacity = apis.CapacityOnDemand
	}
	node := testbed.EKS.Pool(capacity, []string{"amd64", "arm64"}[i/10%2])[i%3]
	node.Name = fmt.Sprint("node-", i)
	node.Labels[v1.LabelHostname] = node.Name
	return s.Apply(ctx, "", node)
}

// addWorkload puts a Deployment's pods on ten nodes in a row, which is on target. One in fifty is not, and one in four is amd64-only.
func (s *site) addWorkload(ctx context.Context, i int) error {
	d := deployment(fmt.Sprint("app-", i), int64(100+i%900), []string{"amd64-only", "multi", "multi", "multi"}[i%4])
	d, err := s.Client.AppsV1().Deployments(namespaceOf(i)).Create(ctx, d, metav1.CreateOptions{})
	if err != nil {
		return err
	}
	set := &appsv1.ReplicaSet{ObjectMeta: childOf(d, "Deployment"), Spec: appsv1.ReplicaSetSpec{Replicas: d.Spec.Replicas, Selector: d.Spec.Selector, Template: d.Spec.Template}}
	set.Name, set.Spec.Template.Labels[appsv1.DefaultDeploymentUniqueLabelKey] = d.Name+"-1", "1"
	if s.sets[i], err = s.Client.AppsV1().ReplicaSets(d.Namespace).Create(ctx, set, metav1.CreateOptions{}); err != nil {
		return err
	}
	for j := 0; j < replicas && err == nil; j++ {
		pod, node := podOf(s.sets[i]), i*replicas+j
		if i%50 == 0 && j == 0 {
			node += replicas - 1
		}
		pod.Name, pod.Spec.SchedulerName, pod.Spec.NodeName = fmt.Sprint(set.Name, "-", j), apis.SchedulerName, fmt.Sprint("node-", node%s.nodes)
		_, err = s.Client.CoreV1().Pods(pod.Namespace).Create(ctx, pod, metav1.CreateOptions{})
	}
	return err
}

func deployment(name string, milliCPU int64, image string) *appsv1.Deployment {
	d := &appsv1.Deployment{TypeMeta: metav1.TypeMeta{APIVersion: "apps/v1", Kind: "Deployment"}, ObjectMeta: metav1.ObjectMeta{Name: name}}
	d.Spec.Replicas, d.Spec.Selector = new(int32(replicas)), &metav1.LabelSelector{MatchLabels: map[string]string{"app": name}}
	d.Spec.Template.Labels = d.Spec.Selector.MatchLabels
	d.Spec.Template.Spec.Containers = []v1.Container{{
		Name: "main", Image: testbed.SampleHost + "/" + image + ":1",
		Resources: v1.ResourceRequirements{Requests: v1.ResourceList{
			v1.ResourceCPU: *resource.NewMilliQuantity(milliCPU, resource.DecimalSI), v1.ResourceMemory: resource.MustParse("128Mi"),
		}},
	}}
	return d
}

// podOf returns a pod as a ReplicaSet's controller would send it.
func podOf(set *appsv1.ReplicaSet) *v1.Pod {
	pod := &v1.Pod{ObjectMeta: childOf(set, "ReplicaSet"), Spec: set.Spec.Template.Spec}
	pod.GenerateName, pod.Labels = set.Name+"-", set.Spec.Template.Labels
	return pod
}

func childOf(owner metav1.Object, kind string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: owner.GetNamespace(), OwnerReferences: []metav1.OwnerReference{*metav1.NewControllerRef(owner, appsv1.SchemeGroupVersion.WithKind(kind))}}
}

// each works on the numbers below n, several at a time, until one fails.
func each(ctx context.Context, n int, work func(context.Context, int) error) error {
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	workqueue.ParallelizeUntil(ctx, writers, n, func(i int) {
		if err := work(ctx, i); err != nil {
			fail(err)
		}
	})
	return context.Cause(ctx)
}
