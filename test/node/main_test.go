// Package node tests Berth against a real kubelet and containerd. Only hack/test-node.sh runs it, in namespaces of its own.
package node

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/go-logr/logr"
	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/berth-scheduler/berth/test/testbed"
)

const (
	root      = "../.."
	nodeName  = "real"
	namespace = "test"
)

// programs holds pause, under the name of each architecture that it was built for.
var programs = os.Getenv("BERTH_NODE_PROGRAMS")

// env is a cluster with one real node, on which Berth runs.
type env struct {
	*testing.T
	*testbed.Cluster
	// lost holds the digests for which the registry answers 404.
	lost *sync.Map
}

func setup(t *testing.T) *env {
	if programs == "" {
		t.Skip("make test-node runs it")
	}
	ctrllog.SetLogger(logr.Discard())
	cluster, err := testbed.Start(t.Context(), testbed.Options{
		Sandbox: filepath.Join(root, "bin/berth-sandbox"), ControlPlaneOnly: true, APIServerArgs: []string{"--kubelet-preferred-address-types=InternalIP"},
	})
	e := &env{T: t, Cluster: cluster, lost: &sync.Map{}}
	e.must(err)
	t.Cleanup(e.Stop)
	e.Registry.SetFault(func(w http.ResponseWriter, r *http.Request) bool {
		_, lost := e.lost.Load(path.Base(r.URL.Path))
		if lost {
			http.NotFound(w, r)
		}
		return lost
	})
	e.logIn()
	containerd, kubelet, err := e.StartNode(t.Context(), testbed.NodeOptions{
		Name: nodeName, IP: os.Getenv("BERTH_NODE_IP"), PauseImage: e.push("pause", single("linux/amd64")),
	})
	t.Cleanup(func() {
		if t.Failed() && kubelet != nil {
			t.Logf("containerd ends:\n%s\nthe kubelet ends:\n%s", tail(containerd.Output()), tail(kubelet.Output()))
		}
	})
	e.must(err)
	info := e.node().Status.NodeInfo
	t.Logf("The node has kubelet %s and %s.", info.KubeletVersion, info.ContainerRuntimeVersion)
	e.must(e.CreateNamespace(t.Context(), namespace, nil))
	e.install()
	return e
}

func tail(log string) string {
	return log[max(len(log)-1500, 0):]
}

// Under Hold, an image that Berth could not read is never taken for one that it found to fit.
const values = `
image: {repository: %[1]s/berth, tag: "1"}
scheduler: {replicas: 1}
webhook: {replicas: 1}
env: [{name: KUBERNETES_SERVICE_HOST, value: %[2]q}, {name: KUBERNETES_SERVICE_PORT, value: %[3]q}]
config:
  profiles:
  - schedulerName: berth-by-default
    pluginConfig:
    - name: ImagePlatform
      args: {allowedRegistries: [%[1]q], registries: [{host: %[1]q, plainHTTP: true}]}
  - schedulerName: berth
    pluginConfig:
    - name: ImagePlatform
      args: {onLookupFailure: Hold, allowedRegistries: [%[1]q], registries: [{host: %[1]q, plainHTTP: true}]}
`

// install installs the chart, and stands in for what the cluster lacks: a pod network, Services, and the publisher of its CA.
func (e *env) install() {
	ctx := e.Context()
	e.push("berth", berth)
	e.must(e.CreateNamespace(ctx, testbed.Namespace, nil))
	e.must(e.Apply(ctx, testbed.Namespace, &v1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Name: "kube-root-ca.crt"}, Data: map[string]string{"ca.crt": string(e.Config.CAData)},
	}))
	server, err := url.Parse(e.Config.Host)
	e.must(err)
	helm := exec.Command(filepath.Join(root, "bin/helm"), "install", "berth", filepath.Join(root, "manifests/chart"), "--namespace", testbed.Namespace, "--values", "-")
	helm.Env = []string{"KUBECONFIG=" + e.Kubeconfig, "HOME=" + e.Dir}
	helm.Stdin = strings.NewReader(fmt.Sprintf(values, e.Registry.Host, server.Hostname(), server.Port()))
	if out, err := helm.CombinedOutput(); err != nil {
		e.Fatalf("helm install: %v\n%s", err, out)
	}
	for _, name := range []string{"berth-scheduler", "berth-webhook"} {
		d := &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: testbed.Namespace, Name: name}}
		e.must(e.Edit(ctx, d, func() { d.Spec.Template.Spec.HostNetwork = true }))
	}
	// The controllers start only now, and so make no pod that needs a network. The stock scheduler places Berth's own.
	_, err = e.StartControllers()
	e.must(err)
	_, err = e.StartStockScheduler(ctx)
	e.must(err)
	e.until(func(ctx context.Context) error {
		pods, err := e.Pods(ctx, testbed.Namespace, "")
		for _, pod := range pods {
			if len(pod.Status.ContainerStatuses) == 0 || !pod.Status.ContainerStatuses[0].Ready {
				logs, _ := filepath.Glob("/var/log/pods/*" + string(pod.UID) + "/*/0.log")
				for _, log := range logs {
					err = fmt.Errorf("it logged: %s", tail(string(e.read(log))))
				}
				return errors.Join(fmt.Errorf("%s is not ready: %v", pod.Name, &pod.Status), err)
			}
		}
		if err == nil && len(pods) != 2 {
			err = fmt.Errorf("Berth has %d pods", len(pods))
		}
		return err
	})
	e.must(e.RouteTo(ctx, &testbed.Process{Address: "127.0.0.1:8443"}))
}

func (e *env) node() *v1.Node {
	e.Helper()
	node, err := e.Client.CoreV1().Nodes().Get(e.Context(), nodeName, metav1.GetOptions{})
	e.must(err)
	return node
}

func (e *env) must(err error) {
	e.Helper()
	if err != nil {
		e.Fatal(err)
	}
}

func (e *env) until(condition func(context.Context) error) {
	e.Helper()
	e.must(testbed.Until(e.Context(), condition))
}

// run runs a subtest on the same cluster.
func (e *env) run(name string, test func(*env)) {
	e.Run(name, func(t *testing.T) { test(&env{T: t, Cluster: e.Cluster, lost: e.lost}) })
}
