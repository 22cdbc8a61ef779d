package e2e

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/berth-scheduler/berth/manifests"
	"github.com/berth-scheduler/berth/pkg/apis"
	"github.com/berth-scheduler/berth/pkg/apis/v1alpha1"
	"github.com/berth-scheduler/berth/test/testbed"
	"github.com/berth-scheduler/berth/test/testbed/kubelet"
)

// installation is a running Berth with a split on target, which no upgrade may disturb.
type installation struct {
	*env
	leader, webhook *testbed.Process
	versions        string
	probes          int
}

// runInstalled starts the pods that have just been installed, with a program.
func (e *env) runInstalled(program string) *installation {
	e.UseBerth(program)
	i := &installation{env: e, leader: e.own(e.launch(e.rolledOut("scheduler")[0])), webhook: e.own(e.launch(e.rolledOut("webhook")[0]))}
	e.expectAnswer(i.webhook)
	e.applyPolicy(policy("web", "a=20,b=80", noSettle))
	e.apply(deployment("web", 10, multi))
	e.expectVerdict("web", "a:2 b:8", v1alpha1.ReasonOnTarget)
	e.expect("web", zone, "a:2 b:8")
	i.versions = i.podVersions()
	return i
}

func (i *installation) podVersions() string {
	var all []string
	for _, pod := range i.pods("web") {
		all = append(all, pod.Name+"@"+pod.ResourceVersion)
	}
	slices.Sort(all)
	return fmt.Sprint(all)
}

// expectWorking wants the leader to lead and schedule, and the webhook to answer.
func (i *installation) expectWorking() {
	i.Helper()
	i.probes++
	name := fmt.Sprint("probe-", i.probes)
	i.apply(pod(name, multi))
	i.until(func() error { return equal(i.pods(name)[0].Spec.NodeName != "", true) })
	i.berth = i.leader
	i.expectMetric(1, "berth_leader")
	i.expectAnswer(i.webhook)
}

// starting waits for a component's pod that is not ready, and returns it.
func (i *installation) starting(component string) (pod v1.Pod) {
	i.Helper()
	i.until(func() error {
		for _, pod = range i.podsOf(component) {
			if !podutil.IsPodReady(&pod) {
				return nil
			}
		}
		return fmt.Errorf("the %s has no new pod", component)
	})
	return pod
}

// roll makes a change that replaces the pods with a program's. The old ones work on beside the new ones, which take over as they go.
func (i *installation) roll(program string, change func()) {
	i.Helper()
	startAfter := func(delay string) {
		i.annotateNode("a1", kubelet.AnnotationStartAfter, delay)
		i.annotateNode("b1", kubelet.AnnotationStartAfter, delay)
	}
	startAfter("1h")
	change()
	i.expectWorking()
	i.UseBerth(program)
	leader, webhook := i.own(i.launch(i.starting("scheduler"))), i.own(i.launch(i.starting("webhook")))
	i.expectAnswer(webhook)
	i.expectWorking()
	leads, err := i.Metric(i.ctx, leader, "berth_leader")
	i.must(errors.Join(err, equal(leads, 0)))

	i.leader.Stop()
	i.webhook.Stop()
	startAfter("")
	i.rolledOut("scheduler")
	i.rolledOut("webhook")
	i.leader, i.webhook = leader, webhook
	i.expectWorking()
	i.nudge()
	i.must(equal(i.podVersions(), i.versions))
	i.expectEvictions(0)
}

// enforceAsAKS adds to every namespaceSelector what AKS's admissions enforcer does, and as that manager.
func (e *env) enforceAsAKS() {
	e.Helper()
	e.until(func() error {
		hooks := e.webhookConfiguration()
		for _, hook := range hooks.Webhooks {
			hook.NamespaceSelector.MatchExpressions = append(hook.NamespaceSelector.MatchExpressions,
				metav1.LabelSelectorRequirement{Key: "control-plane", Operator: metav1.LabelSelectorOpNotIn, Values: []string{"true"}},
				metav1.LabelSelectorRequirement{Key: "kubernetes.azure.com/managedby", Operator: metav1.LabelSelectorOpNotIn, Values: []string{"aks"}})
		}
		return e.Objects.Update(e.ctx, hooks, client.FieldOwner("admissionsenforcer"))
	})
}

func TestAnUpgradeFromTheLastReleaseAndItsRollback(t *testing.T) {
	e := forRelease(t, zoned("a1", "b1")...)
	e.mayBeForbidden = true // After the rollback, the newer pods lack their newer rights.
	dir, released := e.release(lastRelease)
	e.mustHelm(e.chartConfig(""), "install", "berth", filepath.Join(dir, "manifests/chart"))
	i := e.runInstalled(released)
	e.applyPolicy(policy("edited", "a=100"))
	e.apply(deployment("edited", 2, multi))
	e.expect("edited", zone, "a:2")
	e.expectExit(e.run("", released, "pause"), 0)
	e.enforceAsAKS()

	e.expectExit(e.run("", "helm", "upgrade", "berth", "manifests/chart", "--namespace", testbed.Namespace, "--reuse-values"), 1, "--reset-then-reuse-values")
	e.must(contains(e.mustHelm("", "status", "berth"), "REVISION: 1\n", "STATUS: deployed"))
	i.roll(options.Berth, func() { e.upgrade("", "--reset-then-reuse-values", "--set=image.tag=next") })
	e.expectTakenForAPIServer()
	e.awaitPolicy(e.as("berth-scheduler"))
	e.expectMetric(1, "berth_paused")
	e.apply(policy("edited", "a=50,b=50"))
	e.expectVerdict("edited", "a:2 b:0", v1alpha1.ReasonPaused)
	e.applyPolicy(policy("edited", "a=100"))
	e.expectExit(e.cli("resume"), 0)

	before := e.webhookConfiguration()
	e.upgrade(e.chartConfig("lookupTimeout: 5s"))
	e.rolledOut("scheduler")
	e.rolledOut("webhook")
	hooks := e.webhookConfiguration()
	e.must(errors.Join(contains(e.storedConfig(), "lookupTimeout: 5s"), equal(hooks.Generation, before.Generation), equal(hooks.Annotations["admissions.enforcer/disabled"], "true"),
		contains(hooks.Webhooks[0].NamespaceSelector.String(), apis.LabelConstrain, "kube-system", "managedby")))

	// The first revision has the selectors as they were before AKS added to them.
	e.expectExit(e.cli("undo-moves"), 0)
	i.roll(released, func() { e.mustHelm("", "rollback", "berth", "1", "--force-conflicts") })
	e.applyPolicy(policy("web", "a=20,b=80"))
	e.expectVerdict("web", "a:2 b:8", v1alpha1.ReasonOnTarget)
}

// The first upgrade stores the bare routes in the release, so a client-side second one takes the paths away.
func TestTheSecondUpgradeKeepsSecretPathsThroughItsRollout(t *testing.T) {
	const asHelm3 = "--server-side=false"
	e := forRelease(t, zoned("a1")...)
	dir, _ := e.release(lastRelease)
	e.mustHelm(e.chartConfig(""), "install", "berth", filepath.Join(dir, "manifests/chart"), asHelm3)
	e.upgrade("", asHelm3, "--reset-then-reuse-values", "--set=image.tag=first")
	e.expectAnswer(e.own(e.launch(e.rolledOut("webhook")[0])))
	e.expectTakenForAPIServer()

	e.annotateNode("a1", kubelet.AnnotationStartAfter, "1h")
	e.upgrade("", asHelm3, "--reset-then-reuse-values", "--set=image.tag=second")
	e.until(func() error {
		return contains(e.webhookConfiguration().Webhooks[0].ClientConfig.Service.String(), "/constrain/")
	})
	e.expectTakenForAPIServer()
	e.must(equal(e.webhookConfiguration().Annotations["argocd.argoproj.io/sync-wave"], "1"))
}

func TestAnUpgradeFromTheLastReleaseByItsManifest(t *testing.T) {
	e := forRelease(t, zoned("a1", "b1")...)
	apply := func(manifest []byte, flags ...string) {
		e.Helper()
		e.expectExit(e.kubectl(string(manifest), append([]string{"apply", "-f", "-", "-n", ""}, flags...)...), 0)
	}
	dir, released := e.release(lastRelease)
	manifest, err := os.ReadFile(filepath.Join(dir, "manifests/install.yaml"))
	e.must(err)
	apply(manifest)
	stored := &v1.ConfigMap{ObjectMeta: ofRelease("berth")}
	e.edit(stored, func() {
		stored.Data["config.yaml"] += strings.NewReplacer("config:\n  ", "", "\n  ", "\n").Replace(e.chartConfig(""))
	})
	i := e.runInstalled(released)

	// These are the steps in CHANGELOG.md.
	i.roll(options.Berth, func() { apply(manifests.Install, "-l", "app.kubernetes.io/component notin (config, admission)") })
	apply(manifests.Install, "-l", "app.kubernetes.io/component=admission")
	e.expectTakenForAPIServer()
	e.awaitPolicy(e.as("berth-scheduler"))
	e.must(equal(e.storedConfig(), stored.Data["config.yaml"]))

	// A GitOps tool finds nothing to put back, whichever way it applies.
	before := e.webhookConfiguration().Generation
	for _, how := range []string{"--server-side=false", "--server-side"} {
		apply(manifests.Install, "-l", "app.kubernetes.io/component!=config", how)
		e.must(equal(e.webhookConfiguration().Generation, before))
	}
}
