package e2e

import (
	"slices"
	"strings"
	"testing"

	v1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-scheduler/berth/pkg/apis"
	"github.com/berth-scheduler/berth/test/testbed"
	"github.com/berth-scheduler/berth/test/testbed/images"
)

// planned runs berth plan on a pod.
func (e *env) planned(p *v1.Pod) outcome {
	e.Helper()
	return e.run(e.manifest(p), "berth", "plan", "-n", e.ns, "-f", "-")
}

func TestADigestThatANodeListsIsRead(t *testing.T) {
	e := setup(t)
	r := e.registry(images.Basic)
	r.SetPassword("ann", "pw")
	_, earlier := r.Push("app:1", images.Single("linux/amd64"))
	image, _ := r.Push("app:1", images.Index("linux/amd64", "linux/arm64"))
	for name, digest := range map[string]string{"unfit": earlier.String(), "unread": "sha256:" + strings.Repeat("a", 64)} {
		node := testbed.Node(name, "linux/arm64", zone, name)
		node.Status.Images = []v1.ContainerImage{{Names: []string{r.Host + "/app@" + digest, image}, SizeBytes: 1}}
		e.apply(node)
	}
	onto := func(node string) *v1.Pod {
		return pod(node, image, spec("{imagePullSecrets: [{name: pull}], nodeSelector: {%s: %s}}", zone, node))
	}
	e.apply(pullSecret("pull", r.Host, "pw"), onto("unfit"))
	e.start().apply(onto("unread"))
	const why = "an earlier image"
	e.expectPending("unfit", why, "built only for linux/amd64")
	e.expectBound("unread", 1, "unread")
	e.expectExit(e.planned(onto("unfit")), 1, why)
	e.expectExit(e.planned(onto("unread")), 0)
}

func TestWindowsBuildsUnderOtherIsolation(t *testing.T) {
	e := setup(t, testbed.Node("win", "windows/amd64", v1.LabelWindowsBuild, "10.0.20348"))
	r := e.registry(images.Open)
	older, _ := r.Push("older:1", images.Single("windows/amd64:10.0.17763.1"))
	newer, _ := r.Push("newer:1", images.Single("windows/amd64:10.0.26100.1"))
	index, _ := r.Push("index:1", images.Index("windows/amd64:10.0.17763.1"))
	e.apply(&nodev1.RuntimeClass{ObjectMeta: named("rc"), Handler: "runhcs-wcow-hypervisor"})
	e.start().startWebhook()
	e = e.in(e.namespace(apis.LabelConstrain))
	const hostProcess = "securityContext: {windowsOptions: {hostProcess: true}}"
	for _, p := range []*v1.Pod{
		pod("of-the-pod", newer, spec("{hostNetwork: true, %s}", hostProcess)),
		pod("of-a-container", older, spec("{hostNetwork: true, containers: [{name: main, image: %q, %s}]}", older, hostProcess)),
		pod("hyper-v", older, withClass),
	} {
		e.expectExit(e.planned(p), 0)
		e.apply(p)
		e.expectBound(p.Name, 1, "win")
	}
	for _, p := range []*v1.Pod{pod("process", older), pod("newer", newer, withClass), pod("index", index, withClass)} {
		e.expectExit(e.planned(p), 1, "is built only for windows")
		e.apply(p)
		e.expectPending(p.Name, "is built only for windows")
	}
	if out := e.kubectl(e.manifest(pod("named", older, withClass, spec("nodeName: win"))), "create", "-f", "-"); out.code != 0 || out.stderr != "" {
		t.Errorf("the webhook objects: %s", out)
	}
}

func TestOddSpellingsOfANodesPlatform(t *testing.T) {
	e := setup(t, testbed.Node("odd", "linux/arm64", v1.LabelOSStable, "Linux", v1.LabelArchStable, "aarch64")).start()
	e.startWebhook()
	e = e.in(e.namespace(apis.LabelConstrain))
	for _, p := range []*v1.Pod{pod("plain", arm64Only), pod("with-os", arm64Only, spec("os: {name: linux}"))} {
		e.expectExit(e.planned(p), 0)
		e.apply(p)
		e.expectRequired(&p.Spec, "os=linux,arch=arm64 or os=Linux,arch=aarch64")
		e.expectBound(p.Name, 1, "odd")
	}
	e.expectRequired(e.admitted(pod("unfit", amd64Only)), linuxAMD64)
}

func TestAWasmPodToleratesArchTaints(t *testing.T) {
	tainted := withShim(testbed.Node("arm", "linux/arm64", "wasm", "yes"))
	tainted.Spec.Taints = []v1.Taint{{Key: v1.LabelArchStable, Value: "arm64", Effect: v1.TaintEffectNoSchedule}}
	e := setup(t, testbed.Node("amd", "linux/amd64"), tainted).start()
	e.startWebhook("--tolerate-arch-taints")
	e = e.in(e.namespace(apis.LabelConstrain))
	e.apply(spinClass(), deployment("hello", 1, wasmImage, withClass))
	e.expect("hello", host, "arm:1")
}

func TestCommandsKnowWhereTheWebhookNeverActs(t *testing.T) {
	e := setup(t, mixedNodes()...)
	for _, name := range []string{metav1.NamespaceSystem, "berth-system"} {
		e, namespace := e.in(name), &v1.Namespace{ObjectMeta: named(name)}
		e.edit(namespace, func() { namespace.Labels[apis.LabelConstrain] = "enabled" })
		web := deployment("web", 0, amd64Only, stock)
		t.Cleanup(func() {
			e.remove(web)
			e.edit(namespace, func() { delete(namespace.Labels, apis.LabelConstrain) })
		})
		e.apply(web)
		e.expectExit(e.run(e.manifest(daemonSet("agent", amd64Only)), "berth", "plan", "-n", name, "-f", "-"), 1, "the webhook never acts in "+name)
		if audit := e.cli("audit", "-n", name); !slices.ContainsFunc(strings.Split(audit.stdout, "\n"), func(row string) bool {
			return contains(row, "Deployment/web", "could land on linux/arm64") == nil
		}) {
			t.Errorf("audit sees no risk in %s: %s", name, audit)
		}
	}
}

func TestTheWebhookAsksNoRegistryWithoutImagePlatform(t *testing.T) {
	e := setup(t)
	r := e.registry(images.Open)
	image, _ := r.Push("app:1", images.Single("linux/amd64"))
	e.startWebhook("--kubeconfig", e.Kubeconfig, "--config", e.file("config.yaml", `{apiVersion: kubescheduler.config.k8s.io/v1, kind: KubeSchedulerConfiguration, profiles: [
  {schedulerName: berth, pluginConfig: [&args {name: ImagePlatform, args: {allowedRegistries: ["`+r.Host+`"], registries: [{host: "`+r.Host+`", plainHTTP: true}]}}]},
  {schedulerName: unchecked, pluginConfig: [*args], plugins: {multiPoint: {disabled: [{name: ImagePlatform}]}}}]}`))
	e = e.in(e.namespace(apis.LabelConstrain))
	before := len(r.Requests())
	e.expectRequired(e.admitted(pod("p", image, spec("schedulerName: unchecked"))), "")
	if asked := r.Requests()[before:]; len(asked) > 0 {
		t.Errorf("the registry was asked: %v", asked)
	}
	e.expectRequired(e.admitted(pod("p", image)), linuxAMD64)
}
