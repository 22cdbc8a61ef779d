// Package clusterautoscaler is a model of Cluster Autoscaler's scale-up: upstream's filters over each group's template
// node. It knows nothing of Berth. It leaves out scale-down, affinity between pods, volumes and the time that nodes take to boot.
package clusterautoscaler

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	corehelpers "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/klog/v2"
	"k8s.io/kubernetes/pkg/scheduler"
	"k8s.io/kubernetes/pkg/scheduler/framework"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/berth-scheduler/berth/test/testbed"
)

const scanInterval = 300 * time.Millisecond

// Group is a pool of like nodes, which has its template's name and may grow by Max nodes.
type Group struct {
	Template *v1.Node
	Max      int
}

// Model grows, in each scan, the first group that would hold a Pending pod, as the priority expander does.
type Model struct {
	cluster *testbed.Cluster

	mu     sync.Mutex
	groups []Group
	bought map[string]int
}

// New returns a model that has bought nothing.
func New(cluster *testbed.Cluster, groups ...Group) *Model {
	return &Model{cluster: cluster, groups: groups, bought: map[string]int{}}
}

// Bought returns how many nodes each group has gained.
func (m *Model) Bought() map[string]int {
	m.mu.Lock()
	defer m.mu.Unlock()
	return maps.Clone(m.bought)
}

// SetMax changes a group's limit.
func (m *Model) SetMax(name string, nodes int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.groups[slices.IndexFunc(m.groups, func(g Group) bool { return g.Template.Name == name })].Max = nodes
}

// Run works until the context ends or a request fails, and then deletes its status.
func (m *Model) Run(ctx context.Context) error {
	status := &v1.ConfigMap{ObjectMeta: metav1.ObjectMeta{
		Namespace: metav1.NamespaceSystem, Name: "cluster-autoscaler-status",
		Annotations: map[string]string{"cluster-autoscaler.kubernetes.io/last-updated": time.Now().UTC().String()},
	}}
	if err := m.cluster.Objects.Create(ctx, status); err != nil {
		return err
	}
	lasting := context.WithoutCancel(ctx)
	err := wait.PollUntilContextCancel(ctx, scanInterval, true, func(context.Context) (bool, error) { return false, m.scan(lasting) })
	if wait.Interrupted(err) {
		err = nil
	}
	return errors.Join(err, m.cluster.Objects.Delete(lasting, status))
}

func (m *Model) scan(ctx context.Context) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	pending, err := m.homeless(ctx)
	if err != nil {
		return err
	}
	for _, group := range m.groups {
		var added []*framework.NodeInfo
		for _, pod := range pending {
			if fresh := infoOf(group.Template); !place(pod, added...) && m.bought[group.Template.Name]+len(added) < group.Max && place(pod, fresh) {
				added = append(added, fresh)
			}
		}
		if len(added) > 0 {
			return m.grow(ctx, group, len(added))
		}
	}
	for _, pod := range pending {
		event := &v1.Event{
			ObjectMeta:     metav1.ObjectMeta{Namespace: pod.Namespace, Name: string(pod.UID)},
			InvolvedObject: v1.ObjectReference{APIVersion: "v1", Kind: "Pod", Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID},
			Type:           v1.EventTypeNormal, Reason: "NotTriggerScaleUp", Message: "pod didn't trigger scale-up", Source: v1.EventSource{Component: "cluster-autoscaler"},
		}
		if err := client.IgnoreAlreadyExists(m.cluster.Objects.Create(ctx, event)); err != nil {
			return err
		}
	}
	return nil
}

// homeless returns the pods that a scheduler has refused, and for which the nodes that are there or starting have no room.
func (m *Model) homeless(ctx context.Context) ([]*v1.Pod, error) {
	var nodes v1.NodeList
	var pods v1.PodList
	if err := errors.Join(m.cluster.Objects.List(ctx, &nodes), m.cluster.Objects.List(ctx, &pods)); err != nil {
		return nil, err
	}
	var infos []*framework.NodeInfo
	for _, node := range nodes.Items {
		info := infoOf(&node)
		for _, pod := range pods.Items {
			if pod.Spec.NodeName == node.Name {
				info.AddPod(&pod)
			}
		}
		infos = append(infos, info)
	}
	var pending []*v1.Pod
	for _, pod := range pods.Items {
		if pod.Spec.NodeName == "" && pod.DeletionTimestamp == nil && testbed.Unschedulable(&pod) != "" && !place(&pod, infos...) {
			pending = append(pending, &pod)
		}
	}
	return pending, nil
}

func (m *Model) grow(ctx context.Context, group Group, nodes int) error {
	for range nodes {
		m.bought[group.Template.Name]++
		node := group.Template.DeepCopy()
		node.Name = fmt.Sprint(node.Name, "-", m.bought[node.Name])
		node.Labels[v1.LabelHostname] = node.Name
		if err := m.cluster.Apply(ctx, "", node); err != nil {
			return err
		}
	}
	return nil
}

// infoOf returns a node as it is when it is Ready and empty.
func infoOf(node *v1.Node) *framework.NodeInfo {
	node, info := node.DeepCopy(), framework.NewNodeInfo()
	node.Status.Allocatable = node.Status.Capacity
	node.Spec.Taints = slices.DeleteFunc(node.Spec.Taints, func(taint v1.Taint) bool { return taint.Key == v1.TaintNodeNotReady })
	info.SetNode(node)
	return info
}

// place puts a pod on the first of the nodes that passes the filters, and reports whether one does.
func place(pod *v1.Pod, nodes ...*framework.NodeInfo) bool {
	hard := func(taint *v1.Taint) bool { return taint.Effect != v1.TaintEffectPreferNoSchedule }
	for _, node := range nodes {
		_, tainted := corehelpers.FindMatchingUntoleratedTaint(klog.Background(), node.Node().Spec.Taints, pod.Spec.Tolerations, hard, false)
		if !tainted && len(scheduler.AdmissionCheck(pod, node, false)) == 0 {
			node.AddPod(pod)
			return true
		}
	}
	return false
}
