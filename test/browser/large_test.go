package browser

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"golang.org/x/sync/errgroup"
	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-scheduler/berth/manifests"
	"github.com/berth-scheduler/berth/pkg/apis"
	"github.com/berth-scheduler/berth/pkg/apis/v1alpha1"
	"github.com/berth-scheduler/berth/test/testbed"
)

const nodes, workloads, replicas, namespaces = 5000, 2000, 10, 40

// largeCluster has no controllers, kubelets or scheduler. Its pods are created on their nodes, seven of ten on spot.
func largeCluster(t testing.TB) *testbed.Cluster {
	ctx := t.Context()
	c, err := testbed.Start(ctx, testbed.Options{Sandbox: sandboxProgram, Berth: berthProgram, ControlPlaneOnly: true})
	must(t, err)
	t.Cleanup(c.Stop)
	must(t, errors.Join(c.Install(ctx), c.ApplyYAML(ctx, "", []byte(`{apiVersion: berth.dev/v1alpha1, kind: SchedulePolicy, metadata: {name: cheap}, spec: {
  resourceSelectors: {labelSelectors: [{}]},
  spreadConstraints: {topologyKey: berth.dev/capacity-type, percentageSplit: [{topologyValue: spot, percentage: 70}, {topologyValue: on-demand, percentage: 30}]}}}`))))
	each := func(n int, create func(i int) error) {
		var group errgroup.Group
		group.SetLimit(16)
		for i := range n {
			group.Go(func() error { return create(i) })
		}
		must(t, group.Wait())
	}
	each(namespaces, func(i int) error { return c.CreateNamespace(ctx, fmt.Sprint("team-", i), nil) })
	each(nodes, func(i int) error {
		capacity := map[bool]string{true: apis.CapacitySpot, false: apis.CapacityOnDemand}[i%10 < 7]
		node := testbed.Node(fmt.Sprint("node-", i), []string{"linux/amd64", "linux/arm64"}[i/10%2], apis.LabelCapacityType, capacity, v1.LabelTopologyZone, fmt.Sprint("zone-", i%3))
		node.Spec.Unschedulable = i%499 == 0
		return c.Apply(ctx, "", node)
	})
	each(workloads, func(i int) error { return addWorkload(ctx, c, i) })
	return c
}

// addWorkload gives it one move too. One in fifty is off target.
func addWorkload(ctx context.Context, c *testbed.Cluster, i int) error {
	namespace, name := fmt.Sprint("team-", i%namespaces), fmt.Sprint("app-", i)
	labels := map[string]string{"app": name}
	template := v1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: labels}, Spec: v1.PodSpec{SchedulerName: apis.SchedulerName, Containers: []v1.Container{{
		Name: "main", Image: testbed.SampleHost + "/multi:1",
		Resources: v1.ResourceRequirements{Requests: v1.ResourceList{v1.ResourceCPU: *resource.NewQuantity(int64(1+i%500%7), resource.DecimalSI)}},
	}}}}
	selector := &metav1.LabelSelector{MatchLabels: labels}
	deployment := &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: appsv1.DeploymentSpec{Replicas: new(int32(replicas)), Selector: selector, Template: template}}
	if err := c.Apply(ctx, namespace, deployment); err != nil {
		return err
	}
	under := func(name string, owner metav1.Object, kind string) metav1.ObjectMeta {
		return metav1.ObjectMeta{Name: name, Labels: labels, OwnerReferences: []metav1.OwnerReference{*metav1.NewControllerRef(owner, appsv1.SchemeGroupVersion.WithKind(kind))}}
	}
	set := &appsv1.ReplicaSet{ObjectMeta: under(name+"-1", deployment, "Deployment"), Spec: appsv1.ReplicaSetSpec{Replicas: new(int32(replicas)), Selector: selector, Template: template}}
	err := c.Apply(ctx, namespace, set)
	for j := 0; j < replicas && err == nil; j++ {
		pod := &v1.Pod{ObjectMeta: under(fmt.Sprint(set.Name, "-", j), set, "ReplicaSet"), Spec: *template.Spec.DeepCopy()}
		if pod.Spec.NodeName = fmt.Sprint("node-", (i*replicas+j)%nodes); i%50 == 0 && j == 0 {
			pod.Spec.NodeName = fmt.Sprint("node-", (i*replicas+9)%nodes)
		}
		err = c.Apply(ctx, namespace, pod)
	}
	then := metav1.NewMicroTime(time.Now().Add(-time.Duration(i*i) * 20 * time.Millisecond))
	move := &v1alpha1.PodMove{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec:       v1alpha1.PodMoveSpec{Workload: "Deployment/" + name, Cause: v1alpha1.MoveForDrift, From: apis.CapacityOnDemand, To: apis.CapacitySpot},
		Status:     v1alpha1.PodMoveStatus{Phase: v1alpha1.MoveSucceeded, StartTime: then, CompletionTime: then},
	}
	if i%333 == 1 {
		move.Status.Phase = v1alpha1.MoveUndone
	}
	return errors.Join(err, c.Apply(ctx, namespace, move))
}

// BenchmarkLargeCluster times a new dashboard from when it has read the cluster until the browser has loaded its page.
func BenchmarkLargeCluster(b *testing.B) {
	browser, cluster := startBrowser(b), largeCluster(b)
	prices, err := manifests.Examples.ReadFile("examples/prices.yaml")
	file := filepath.Join(b.TempDir(), "made-up-prices.yaml")
	must(b, errors.Join(err, os.WriteFile(file, prices, 0o600)))
	p, stop := newTab(browser, b, "http://127.0.0.1:"), func() {}
	for b.Loop() {
		b.StopTimer()
		p.do(chromedp.Navigate("about:blank"))
		stop()
		var address string
		address, stop = startDashboard(b, cluster.Kubeconfig, "--prices", file)
		b.StartTimer()
		p.do(chromedp.Navigate(address))
	}

	p.expect(shown("h1")+`+ " " + document.querySelectorAll(".tiles .tile").length`, `^40 of 2,000 workloads are off target 5000$`)
	p.expect(shown("#splits .shown"), `^Showing 12 of 2,000\.$`)
	p.inspect("large")
	p.do(chromedp.Focus(".tiles"))
	p.press(kb.ArrowDown + kb.ArrowRight)
	p.expect(shown("#readout"), `^node-\d+: `)
	p.search("app-1999" + kb.Tab + kb.Tab + kb.Enter)
	p.expect(shown("h1, .verdicts"), `^Deployment/app-1999 \| .* can take the pod`)
}
