package fleet

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/berth-scheduler/berth/test/testbed"
)

// TestKarmada shows that the fleet works with nothing of Berth's running.
func TestKarmada(t *testing.T) {
	t.Run("its scheduler divides a Deployment", func(t *testing.T) { karmadaDivides(setup(t)) })
	t.Run("the proxy acts as its caller", func(t *testing.T) { karmadaProxies(setup(t)) })
	t.Run("a cut member is lost and returns", func(t *testing.T) { karmadaLosesCutMember(setup(t)) })
	t.Run("a hung member answers only its own clients", func(t *testing.T) { karmadaWaitsForHungMember(setup(t)) })
}

const dividedByKarmada = `
apiVersion: policy.karmada.io/v1alpha1
kind: PropagationPolicy
metadata: {name: web}
spec:
  resourceSelectors: [{apiVersion: apps/v1, kind: Deployment, name: web}]
  placement:
    clusterAffinity: {clusterNames: [a, b]}
    replicaScheduling: {replicaSchedulingType: Divided, replicaDivisionPreference: Weighted}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  replicas: 4
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      containers: [{name: main, image: ` + testbed.SampleHost + `/multi:1}]
`

func karmadaDivides(e *env) {
	e.must(e.Hub.ApplyYAML(e.ctx, e.ns, []byte(dividedByKarmada)))
	e.until(func() error {
		var web appsv1.Deployment
		err := e.Hub.Objects.Get(e.ctx, client.ObjectKey{Namespace: e.ns, Name: "web"}, &web)
		if err == nil && web.Status.ReadyReplicas != 4 {
			err = fmt.Errorf("the hub shows %d ready pods, want 4", web.Status.ReadyReplicas)
		}
		return errors.Join(err, e.runs("a", "app=web", 2), e.runs("b", "app=web", 2), e.runs("c", "app=web", 0))
	})
}

// visitorRole takes a rule's group, resource and verbs.
const visitorRole = `
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: visitor}
rules: [{apiGroups: [%q], resources: [%s], verbs: [%s]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: visitor}
roleRef: {kind: ClusterRole, name: visitor}
subjects: [{kind: User, name: visitor}]
`

func karmadaProxies(e *env) {
	a := e.Member("a")
	hubFrom, memberFrom := e.Hub.AuditOffset(), a.AuditOffset()
	kubeconfig, err := e.Hub.KubeconfigForUser("visitor")
	e.must(err)
	config, err := clientcmd.BuildConfigFromFlags("", kubeconfig)
	e.must(err)
	proxy := kubernetes.NewForConfigOrDie(a.Proxy(config)).CoreV1()
	if _, err := proxy.Nodes().List(e.ctx, metav1.ListOptions{}); !apierrors.IsForbidden(err) {
		e.Fatalf("a user with no role listed nodes: %v", err)
	}

	e.must(e.Hub.ApplyYAML(e.ctx, "", fmt.Appendf(nil, visitorRole, "cluster.karmada.io", "clusters/proxy", "get")))
	e.must(a.ApplyYAML(e.ctx, "", fmt.Appendf(nil, visitorRole, "", "nodes", "list, watch")))
	var nodes *v1.NodeList
	e.until(func() (err error) {
		nodes, err = proxy.Nodes().List(e.ctx, metav1.ListOptions{})
		return err
	})
	if len(nodes.Items) != 2 || nodes.Items[0].Name != "a-1" {
		e.Errorf("got the nodes %v, want a-1 and a-2", nodes.Items)
	}

	ctx, cancel := context.WithTimeout(e.ctx, testbed.Timeout)
	defer cancel()
	watcher, err := proxy.Nodes().Watch(ctx, metav1.ListOptions{ResourceVersion: nodes.ResourceVersion})
	e.must(err)
	e.Cleanup(func() { e.must(a.ResetNodes(e.ctx)) })
	e.must(a.Apply(e.ctx, "", testbed.Node("a-3", "linux/arm64")))
	change := <-watcher.ResultChan()
	if node, ok := change.Object.(*v1.Node); !ok || node.Name != "a-3" {
		e.Errorf("the watch gave %v, want the node a-3", change)
	}

	if _, err := proxy.Pods(e.ns).List(e.ctx, metav1.ListOptions{}); !apierrors.IsForbidden(err) {
		e.Errorf("the member's roles did not keep the user from pods: %v", err)
	}
	e.until(func() error {
		return errors.Join(refusedVisitor(e.Hub, hubFrom, "clusters/proxy"), refusedVisitor(a.Cluster, memberFrom, "pods"))
	})
}

func refusedVisitor(c *testbed.Cluster, auditFrom int64, resource string) error {
	calls, err := c.Calls(auditFrom)
	if err == nil && !slices.ContainsFunc(calls, func(call testbed.Call) bool {
		return call.Account == "visitor" && call.Resource == resource && call.Status == http.StatusForbidden
	}) {
		err = fmt.Errorf("the audit log has no refusal of %s: %+v", resource, calls)
	}
	return err
}

func karmadaLosesCutMember(e *env) {
	b := e.Member("b")
	b.Cut()
	e.must(b.AwaitReady(e.ctx, false))
	if ready, err := e.Member("a").Ready(e.ctx); !ready {
		e.Errorf("another member is not Ready either: %v", err)
	}
	e.must(b.Restore())
	e.must(b.AwaitReady(e.ctx, true))
}

func karmadaWaitsForHungMember(e *env) {
	c := e.Member("c")
	proxy := kubernetes.NewForConfigOrDie(c.Proxy(e.Hub.Config)).CoreV1()
	e.must(c.Hang())
	ctx, cancel := context.WithTimeout(e.ctx, time.Second)
	defer cancel()
	if _, err := proxy.Nodes().List(ctx, metav1.ListOptions{}); !errors.Is(err, context.DeadlineExceeded) {
		e.Errorf("a call through the proxy did not hang: %v", err)
	}
	_, err := c.Client.CoreV1().Nodes().List(e.ctx, metav1.ListOptions{})
	e.must(err)
	e.must(c.Restore())
	_, err = proxy.Nodes().List(e.ctx, metav1.ListOptions{})
	e.must(err)
}
