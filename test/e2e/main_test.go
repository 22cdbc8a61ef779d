// Package e2e tests the built programs against a real control plane. The tests share one, and run one at a time.
package e2e

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/go-logr/logr"
	v1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/berth-scheduler/berth/pkg/apis"
	"github.com/berth-scheduler/berth/pkg/apis/v1alpha1"
	"github.com/berth-scheduler/berth/test/testbed"
	"github.com/berth-scheduler/berth/test/testbed/images"
)

var (
	root     string
	options  testbed.Options
	shared   *testbed.Cluster
	sequence int
)

func TestMain(m *testing.M) {
	klog.SetLogger(logr.Discard())
	ctrllog.SetLogger(logr.Discard())
	if err := startShared(); err != nil {
		log.Fatal(err)
	}
	defer shared.Stop()
	m.Run()
}

func startShared() (err error) {
	if root, err = filepath.Abs("../.."); err != nil {
		return err
	}
	if out, err := exec.Command("make", "-C", root, "build", "bin/helm").CombinedOutput(); err != nil {
		return fmt.Errorf("building: %w\n%s", err, out)
	}
	options = testbed.Options{
		Sandbox: filepath.Join(root, "bin/berth-sandbox"), Berth: filepath.Join(root, "bin/berth"), Audit: true,
		APIServer: os.Getenv("BERTH_TEST_APISERVER"),
	}
	ctx := context.Background()
	if shared, err = testbed.Start(ctx, options); err != nil {
		return err
	}
	if err = shared.Install(ctx); err != nil {
		shared.Stop()
	}
	return err
}

// env is one test's part of a cluster: a namespace, and for the time being every node and policy.
type env struct {
	*testing.T
	*testbed.Cluster
	ctx       context.Context
	ns        string
	settings  *testbed.Settings
	berth     *testbed.Process
	auditFrom int64
	// mayBeForbidden is set by a test that takes rights away.
	mayBeForbidden bool
}

// setup gives a test the shared cluster with these nodes, and no scheduler yet.
func setup(t *testing.T, nodes ...*v1.Node) *env {
	t.Helper()
	e := newEnv(t, shared)
	t.Cleanup(func() {
		for _, kind := range []client.Object{&v1.Node{}, &v1alpha1.SchedulePolicy{}, &nodev1.RuntimeClass{}} {
			e.must(e.Objects.DeleteAllOf(e.ctx, kind))
		}
		e.must(e.Objects.DeleteAllOf(e.ctx, &v1alpha1.NamespacedSchedulePolicy{}, client.InNamespace(e.ns)))
		// One that has run out would tell the next test's commands that there is no leader.
		e.must(client.IgnoreNotFound(e.Client.CoordinationV1().Leases(metav1.NamespaceSystem).Delete(e.ctx, apis.SchedulerName, metav1.DeleteOptions{})))
	})
	e.ns = e.namespace()
	for _, node := range nodes {
		e.apply(node)
	}
	return e
}

// setupAlone gives a test a cluster of its own, with nothing installed.
func setupAlone(t *testing.T) *env {
	t.Helper()
	cluster, err := testbed.Start(t.Context(), options)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(cluster.Stop)
	e := newEnv(t, cluster)
	e.ns = "test"
	e.must(e.CreateNamespace(e.ctx, e.ns, nil))
	return e
}

func newEnv(t *testing.T, cluster *testbed.Cluster) *env {
	e := &env{T: t, Cluster: cluster, ctx: context.WithoutCancel(t.Context()), settings: cluster.Settings(), auditFrom: cluster.AuditOffset()}
	e.settings.Spread.Rebalance.EvictionsPerMinute = 6000
	t.Cleanup(func() {
		for _, call := range e.calls() {
			if call.Status == http.StatusForbidden && !e.mayBeForbidden && call.Name != policyProbe {
				t.Errorf("the installed RBAC rules forbid %+v", call)
			}
		}
	})
	return e
}

// namespace creates one more, with these labels set to enabled.
func (e *env) namespace(enabled ...string) string {
	sequence++
	name, labels := fmt.Sprint("test-", sequence), map[string]string{}
	for _, label := range enabled {
		labels[label] = "enabled"
	}
	e.must(e.CreateNamespace(e.ctx, name, labels))
	e.Cleanup(func() {
		e.must(e.Empty(e.ctx, name))
		_ = e.Objects.DeleteAllOf(e.ctx, &v1alpha1.PodMove{}, client.InNamespace(name)) // A release may have no such kind.
	})
	return name
}

// in returns the same environment for another namespace.
func (e *env) in(namespace string) *env {
	other := *e
	other.ns = namespace
	return &other
}

func (e *env) must(err error) {
	e.Helper()
	if err != nil {
		e.Fatal(err)
	}
}

func (e *env) until(condition func() error) {
	e.Helper()
	e.must(testbed.Until(e.ctx, func(context.Context) error { return condition() }))
}

var crashed = regexp.MustCompile(`(?m)^panic:|^fatal error:|Observed a panic`)

// own ends a process with the test, and shows its log if the test failed.
func (e *env) own(p *testbed.Process, err error) *testbed.Process {
	e.Helper()
	if p != nil {
		e.Cleanup(func() {
			p.Kill()
			if out := p.Output(); crashed.MatchString(out) || e.T.Failed() {
				e.Errorf("%s ends:\n%s", filepath.Base(p.Log), out[max(len(out)-4000, 0):])
			}
		})
	}
	e.must(err)
	return p
}

// start runs Berth's scheduler with the test's settings, alone and so without an election.
func (e *env) start() *env {
	e.Helper()
	e.must(e.Configure(e.ctx, e.settings))
	e.berth = e.own(e.StartScheduler(e.ctx, "--leader-elect=false"))
	return e
}

// replica runs a scheduler that stands for election, with a lease that runs out soon.
func (e *env) replica() *testbed.Process {
	e.Helper()
	e.must(e.Configure(e.ctx, e.settings))
	return e.own(e.StartScheduler(e.ctx, "--leader-elect-lease-duration=5s", "--leader-elect-renew-deadline=4s", "--leader-elect-retry-period=300ms"))
}

func (e *env) startWebhook(args ...string) *testbed.Process {
	e.Helper()
	e.must(e.Configure(e.ctx, e.settings))
	webhook := e.own(e.StartWebhook(e.ctx, args...))
	e.must(e.RouteTo(e.ctx, webhook))
	return webhook
}

// registry starts a registry that the kubelets pull from and that Berth, if it has not started yet, may ask.
func (e *env) registry(auth images.Auth) *images.Registry {
	r := images.Start(auth, auth != images.Open)
	e.Cleanup(r.Close)
	e.settings.Trust(r)
	e.Kubelets.PullFrom(r.Host, r)
	return r
}

// outcome is how a command ended.
type outcome struct {
	stdout, stderr string
	code           int
}

func (o outcome) String() string {
	return fmt.Sprintf("exit %d\n%s%s", o.code, o.stdout, o.stderr)
}

// run runs a program from bin, as an administrator with no files of its own.
func (e *env) run(stdin, program string, args ...string) outcome {
	e.Helper()
	if !filepath.IsAbs(program) {
		program = filepath.Join(root, "bin", program)
	}
	var stdout, stderr strings.Builder
	cmd := exec.Command(program, args...)
	cmd.Dir, cmd.Stdin, cmd.Stdout, cmd.Stderr = root, strings.NewReader(stdin), &stdout, &stderr
	cmd.Env = []string{"KUBECONFIG=" + e.Kubeconfig, "HOME=" + e.Dir, "TMPDIR=" + e.Dir, "PATH=" + e.Dir, "DOCKER_CONFIG=" + e.Path(e.ns)}
	if err := cmd.Run(); cmd.ProcessState == nil {
		e.Fatal(err)
	}
	return outcome{stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()}
}

func (e *env) cli(args ...string) outcome {
	e.Helper()
	return e.run("", "berth", args...)
}

func (e *env) kubectl(stdin string, args ...string) outcome {
	e.Helper()
	return e.run(stdin, "berth-sandbox", append([]string{"kubectl", "-n", e.ns}, args...)...)
}

// expectExit wants an exit code, and output that holds all the texts.
func (e *env) expectExit(o outcome, code int, texts ...string) {
	e.Helper()
	if err := contains(o.String(), texts...); err != nil || o.code != code {
		e.Errorf("want exit %d and %q, got %s", code, texts, o)
	}
}

func contains(text string, wants ...string) error {
	for _, want := range wants {
		if !strings.Contains(text, want) {
			return fmt.Errorf("%q is not in %q", want, text)
		}
	}
	return nil
}

func (e *env) file(name, content string) string {
	e.Helper()
	path := e.Path(filepath.Join(e.ns, name))
	e.must(os.MkdirAll(filepath.Dir(path), 0o700))
	e.must(os.WriteFile(path, []byte(content), 0o700))
	return path
}
