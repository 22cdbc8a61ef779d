package e2e

import (
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/berth-scheduler/berth/pkg/apis/v1alpha1"
)

// rollOut replaces a Deployment's pods, and returns how its ready ones were spread over a node label after each change.
func (e *env) rollOut(d *appsv1.Deployment, nodes []*v1.Node, label string) []map[string]int {
	e.Helper()
	e.expectRolledOut(d)
	pods, options := e.Client.CoreV1().Pods(e.ns), metav1.ListOptions{LabelSelector: "app=" + d.Name}
	list, err := pods.List(e.ctx, options)
	e.must(err)
	options.ResourceVersion = list.ResourceVersion
	changes, err := pods.Watch(e.ctx, options)
	e.must(err)
	defer changes.Stop()
	valueOf, ready, old := map[string]string{}, map[string]string{}, map[string]bool{}
	for _, node := range nodes {
		valueOf[node.Name] = node.Labels[label]
	}
	for _, pod := range list.Items {
		if pod.DeletionTimestamp == nil {
			ready[pod.Name], old[pod.Name] = valueOf[pod.Spec.NodeName], true
		}
	}
	e.edit(d, func() { d.Spec.Template.Spec.Containers[0].Image = amd64Only })
	e.expectRolledOut(d)
	var steps []map[string]int
	for len(old) > 0 {
		change := <-changes.ResultChan()
		pod, ok := change.Object.(*v1.Pod)
		if !ok {
			e.Fatalf("the watch ended with %v", change)
		}
		if change.Type == watch.Deleted || pod.DeletionTimestamp != nil {
			delete(old, pod.Name)
			delete(ready, pod.Name)
		} else if podutil.IsPodReady(pod) {
			ready[pod.Name] = valueOf[pod.Spec.NodeName]
		}
		counts := map[string]int{}
		for _, value := range ready {
			counts[value]++
		}
		steps = append(steps, counts)
	}
	return steps
}

func TestARolloutKeepsAPodInEveryZone(t *testing.T) {
	nodes := gridNodes()
	e := setup(t, nodes...).start()
	e.applyPolicy(policy("floors", "a=34;minReplicas: 1,b=33;minReplicas: 1,c=33;minReplicas: 1"))
	all := []*appsv1.Deployment{
		onto("a,b,c", deployment("plain", 3, multi)), deployment("floors", 3, multi), ontoGrid(deployment("grid", 3, multi)),
	}
	for _, d := range all {
		e.apply(d)
	}
	for _, d := range all {
		e.expect(d.Name, zone, "a:1 b:1 c:1")
		for _, counts := range e.rollOut(d, nodes, zone) {
			if len(counts) < 3 {
				t.Errorf("the rollout of %s passes through %s", d.Name, format(counts))
			}
		}
		e.expect(d.Name, zone, "a:1 b:1 c:1")
	}
	e.expectEvictions(0)
}

func TestAFloorThatARolloutEmptiedIsMendedAtOnce(t *testing.T) {
	nodes := zoned("d1", "s1")
	e := setup(t, holding(1, nodes[0]), nodes[1]).start()
	e.applyPolicy(policy("web", "d=0;minReplicas: 1,s=100", "rebalance: {settleTime: 1h}"))
	web := deployment("web", 3, multi)
	e.apply(web)
	e.expectVerdict("web", "d:1 s:2", "OnTarget")
	e.rollOut(web, nodes, zone)
	e.expect("web", zone, "d:1 s:2")
	var moves v1alpha1.PodMoveList
	e.must(e.Objects.List(e.ctx, &moves, client.InNamespace(e.ns)))
	if len(moves.Items) != 1 || moves.Items[0].Spec.Cause != v1alpha1.MoveForFloor {
		t.Errorf("the moves are %+v", moves.Items)
	}
}
