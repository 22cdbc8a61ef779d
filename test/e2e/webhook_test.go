package e2e

import (
	"crypto/tls"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/berth-scheduler/berth/pkg/apis"
	"github.com/berth-scheduler/berth/test/testbed"
	"github.com/berth-scheduler/berth/test/testbed/images"
)

const (
	jeopardy   = "jeopardy-nodeselector"
	linuxAMD64 = "os=linux,arch=amd64"
	ownTerms   = `affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [
  {matchExpressions: [{key: disk, operator: In, values: [ssd]}]}, {matchExpressions: [{key: disk, operator: In, values: [nvme]}]}]}}}`
)

// required writes a pod's required terms as "a=1,b=2|3 or a=4".
func required(spec *v1.PodSpec) string {
	if spec.Affinity == nil {
		return ""
	}
	var terms []string
	for _, term := range spec.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms {
		var parts []string
		for _, e := range term.MatchExpressions {
			parts = append(parts, strings.TrimPrefix(e.Key, "kubernetes.io/")+"="+strings.Join(e.Values, "|"))
		}
		terms = append(terms, strings.Join(parts, ","))
	}
	return strings.Join(terms, " or ")
}

func (e *env) expectRequired(spec *v1.PodSpec, want string) {
	e.Helper()
	if got := required(spec); got != want {
		e.Errorf("requires %q, want %q", got, want)
	}
}

// admitted returns a pod as the API server would store it.
func (e *env) admitted(p *v1.Pod) *v1.PodSpec {
	e.Helper()
	p.Namespace = e.ns
	e.must(e.Objects.Create(e.ctx, p, client.DryRunAll))
	return &p.Spec
}

func TestConstrainPods(t *testing.T) {
	e := setup(t, testbed.Node("amd", "linux/amd64"))
	r := e.registry(images.Open)
	mixed, _ := r.Push("mixed:1", images.Index("linux/amd64", "linux/arm64", "windows/amd64"))
	e.startWebhook()
	e.expectRequired(e.admitted(pod("unlabelled", amd64Only, stock)), "")
	e = e.in(e.namespace(apis.LabelConstrain))

	for want, p := range map[string]*v1.Pod{
		linuxAMD64:                      pod("p", multi, stock, beside(amd64Only)),
		"os=linux,arch=amd64|arm|arm64": pod("p", multi, beside("auto")),
		"os=linux,arch=amd64|arm64 or os=windows,arch=amd64":     pod("p", mixed),
		"disk=ssd," + linuxAMD64 + " or disk=nvme," + linuxAMD64: pod("p", amd64Only, spec(ownTerms)),
		"os=windows,arch=amd64":                                  pod("p", mixed, spec("os: {name: windows}")),
		"os=linux":                                               pod("p", wasmImage, labelled(v1.LabelOSStable, "linux")),
		"os=linux,arch=amd64|arm64":                              pod("p", mixed, beside(multi), annotated(apis.AnnotationConstrained, `{"platforms": [`+strings.Repeat(`"no/such label", `, 15_000)+`"a/b"]}`)),
		"os=linux,arch=arm64":                                    pod("p", r.Host+"/unknown:1", beside(arm64Only)),
	} {
		e.expectRequired(e.admitted(p), want)
	}
	for _, p := range []*v1.Pod{
		pod("wasm", wasmImage), pod("opted-out", amd64Only, labelled(apis.LabelConstrain, "disabled")),
		pod("mirror", amd64Only, spec("nodeName: amd"), annotated(v1.MirrorPodAnnotationKey, "x")),
	} {
		e.expectRequired(e.admitted(p), "")
		if p.Annotations[apis.AnnotationConstrained] != "" {
			t.Errorf("%s has a record", p.Name)
		}
	}
	for warning, p := range map[string]*v1.Pod{
		"are unknown: its registry does not have it":   pod("unknown", r.Host+"/unknown:1"),
		"no platform can run all the images":           pod("disjoint", amd64Only, beside(arm64Only)),
		`nodeName "amd" is linux/amd64 and cannot run`: pod("named", arm64Only, spec("nodeName: amd")),
		"nodeSelector rules out every platform":        pod("ruled-out", amd64Only, spec("nodeSelector: {kubernetes.io/arch: arm64}")),
	} {
		e.expectExit(e.kubectl(e.manifest(p), "create", "-f", "-"), 0, "created", "Warning: berth: ", warning)
	}
	if out := e.kubectl(e.manifest(pod("auto", "auto")), "create", "-f", "-"); out.stderr != "" {
		t.Errorf("the placeholder was looked up: %s", out)
	}

	optedOut := deployment("opted-out", 1, amd64Only)
	optedOut.Labels = map[string]string{apis.LabelConstrain: "disabled"}
	plain := deployment("plain", 1, amd64Only)
	e.apply(optedOut, plain)
	e.until(func() error { return contains(fmt.Sprint(len(e.pods("opted-out")), len(e.pods("plain"))), "1 1") })
	e.expectRequired(&plain.Spec.Template.Spec, "")
	e.expectRequired(&e.pods("plain")[0].Spec, linuxAMD64)
	e.expectRequired(&e.pods("opted-out")[0].Spec, "")
}

func TestConstrainDaemonSets(t *testing.T) {
	e := setup(t, mixedNodes()...)
	r := e.registry(images.Basic)
	r.SetPassword("ann", "pw")
	private, _ := r.Push("private/agent:1", images.Single("linux/amd64"))
	e.startWebhook()
	e.own(e.StartStockScheduler(e.ctx))
	e = e.in(e.namespace(apis.LabelConstrain))
	account := &v1.ServiceAccount{ObjectMeta: named("agent"), ImagePullSecrets: []v1.LocalObjectReference{{Name: "pull"}}}
	agent := daemonSet("agent", private, stock, spec("serviceAccountName: agent"))
	e.apply(pullSecret("pull", r.Host, "pw"), account, agent)
	e.expectRequired(&agent.Spec.Template.Spec, linuxAMD64)
	e.expect("agent", host, "amd:1")
	e.expectRequired(&e.pods("agent")[0].Spec, "") // The controller's own term, on the node's name, stands alone.
	e.apply(testbed.Node("amd2", "linux/amd64"), testbed.Node("arm2", "linux/arm64"))
	e.expect("agent", host, "amd:1 amd2:1")
}

func TestTheWebhookLeavesEmulatingAndUnlabelledNodesOpen(t *testing.T) {
	emulator, virtual := testbed.Node("qemu", "linux/arm64"), testbed.Node("virtual", "/")
	emulator.Annotations = map[string]string{apis.AnnotationExtraPlatforms: "linux/amd64"}
	virtual.Labels = nil
	e := setup(t, append(mixedNodes(), emulator)...)
	e.startWebhook()
	e.own(e.StartStockScheduler(e.ctx))
	e = e.in(e.namespace(apis.LabelConstrain))
	e.apply(virtual) // The webhook hears of this one while it runs.
	e.until(func() error { return contains(e.admitted(pod("p", amd64Only)).String(), "DoesNotExist") })
	file := e.manifest(daemonSet("agent", amd64Only, stock))
	for _, verb := range []string{"apply", "replace"} {
		e.expectExit(e.kubectl(file, verb, "-f", "-"), 0)
	}
	e.until(func() error {
		var nodes []string
		for _, p := range e.pods("agent") {
			nodes = append(nodes, p.Spec.NodeName)
		}
		return contains(fmt.Sprint(slices.Sorted(slices.Values(nodes))), "[amd qemu virtual]")
	})
	e.expectExit(e.kubectl("", "get", "daemonset/agent", "-o", "jsonpath=generation {.metadata.generation}."), 0, "generation 1.")

	// Plan foresees it, and that the Jeopardy route's nodeSelector shuts both.
	for label, want := range map[string]string{apis.LabelConstrain: "3/3", jeopardy: "1/1"} {
		e := e.in(e.namespace(label))
		e.expectExit(e.run(e.manifest(daemonSet("agent", amd64Only)), "berth", "plan", "-n", e.ns, "-f", "-"), 0, want)
	}
}

func TestJeopardyRoute(t *testing.T) {
	e := setup(t, mixedNodes()...).start()
	e.startWebhook()
	e = e.in(e.namespace(jeopardy, apis.LabelConstrain))
	d, s, ds, j, c := deployment("d", 2, amd64Only), statefulSet("s", 1, amd64Only), daemonSet("ds", amd64Only), job("j", 1, amd64Only), cronJob("c", amd64Only)
	e.apply(d, s, ds, j, c)
	e.expect("d", host, "amd:2")
	p := e.pods("d")[0]
	for _, spec := range []v1.PodSpec{d.Spec.Template.Spec, s.Spec.Template.Spec, ds.Spec.Template.Spec, j.Spec.Template.Spec, c.Spec.JobTemplate.Spec.Template.Spec, p.Spec} {
		e.expectRequired(&spec, "os=linux")
		if fmt.Sprint(spec.NodeSelector) != "map[kubernetes.io/arch:amd64]" {
			t.Errorf("nodeSelector is %v", spec.NodeSelector)
		}
	}
	e.expectRequired(e.admitted(pod("p", multi)), "os=linux,arch=amd64|arm|arm64")

	// What is immutable must stay editable in its other fields.
	e.edit(&p, func() { p.Spec.Containers[0].Image = multi })
	e.edit(j, func() { j.Spec.Parallelism = ptr.To[int32](2) })
	e.expectRolledOut(d)
	sets := &appsv1.ReplicaSetList{}
	e.must(e.Objects.List(e.ctx, sets, client.InNamespace(e.ns)))
	if len(sets.Items) != 1 || required(&p.Spec) != "os=linux" {
		t.Errorf("%d ReplicaSets, and the edited pod requires %q", len(sets.Items), required(&p.Spec))
	}
}

func TestTheWebhookCausesNoRollout(t *testing.T) {
	e := setup(t)
	r := e.registry(images.Open)
	image, _ := r.Push("app:1", images.Single("linux/amd64"))
	old := deployment("old", 1, amd64Only)
	e.apply(old)
	webhook := e.startWebhook()
	namespace := &v1.Namespace{ObjectMeta: named(e.ns)}
	e.edit(namespace, func() { namespace.Labels[jeopardy] = "enabled" })
	e.until(func() error { return contains(required(e.admitted(pod("p", image))), "linux") })
	e.scale(old, 2)
	e.expectRequired(&old.Spec.Template.Spec, "")

	web := deployment("web", 1, image, spec(ownTerms))
	file := e.manifest(web)
	reread := func() *v1.PodSpec {
		web = &appsv1.Deployment{}
		e.must(e.Objects.Get(e.ctx, client.ObjectKey{Namespace: e.ns, Name: "web"}, web))
		return &web.Spec.Template.Spec
	}
	e.expectExit(e.kubectl(file, "apply", "-f", "-"), 0)
	first := reread()
	e.expectRequired(first, "disk=ssd,os=linux or disk=nvme,os=linux")

	// A new replica knows nothing, and the registry is down.
	webhook.Kill()
	r.SetFault(images.Fail(http.StatusBadGateway))
	e.startWebhook()
	for _, verb := range [][]string{{"apply"}, {"replace"}, {"apply", "--server-side", "--force-conflicts"}} {
		e.expectExit(e.kubectl(file, append(verb, "-f", "-")...), 0)
		if again := reread(); again.String() != first.String() {
			t.Errorf("%s changed the template to %s", verb, again)
		}
	}
	e.expectExit(e.kubectl("", "scale", "deploy/web", "--replicas=2"), 0)
	e.expectExit(e.kubectl("", "annotate", "deploy/web", "a=b"), 0)
	if again := reread(); again.String() != first.String() {
		t.Errorf("an edit beside the template changed it to %s", again)
	}
	e.expectExit(e.kubectl("", "set", "env", "deploy/web", "A=b"), 0, "are unknown")
	if spec := reread(); spec.NodeSelector[v1.LabelArchStable] != "amd64" {
		t.Errorf("an outage lifted the constraint: %v", spec.NodeSelector)
	}
	e.expectExit(e.kubectl("", "set", "image", "deploy/web", "main="+multi), 0)
	e.expectRequired(reread(), "disk=ssd,os=linux,arch=amd64|arm|arm64 or disk=nvme,os=linux,arch=amd64|arm|arm64")
	if len(reread().NodeSelector) > 0 {
		t.Errorf("the earlier nodeSelector stayed: %v", reread().NodeSelector)
	}
}

func TestAConstraintThatTheUserTakesOverStays(t *testing.T) {
	e := setup(t)
	e.startWebhook()
	const sameTerm = `affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [{matchExpressions: [
  {key: kubernetes.io/os, operator: In, values: [linux]}, {key: kubernetes.io/arch, operator: In, values: [amd64]}]}]}}}`
	for _, apply := range [][]string{{"apply", "-f", "-"}, {"apply", "--server-side", "-f", "-"}} {
		for label, pin := range map[string]trait{jeopardy: spec("nodeSelector: {kubernetes.io/arch: amd64}"), apis.LabelConstrain: spec(sameTerm)} {
			e := e.in(e.namespace(label))
			e.expectExit(e.kubectl(e.manifest(daemonSet("agent", amd64Only)), apply...), 0)
			for range 2 {
				e.expectExit(e.kubectl(e.manifest(daemonSet("agent", multi, pin)), apply...), 0)
				stored := &appsv1.DaemonSet{}
				e.must(e.Objects.Get(e.ctx, client.ObjectKey{Namespace: e.ns, Name: "agent"}, stored))
				spec := &stored.Spec.Template.Spec
				if pinned := spec.NodeSelector[v1.LabelArchStable] == "amd64" || strings.HasPrefix(required(spec), linuxAMD64+","); !pinned || stored.Generation != 2 {
					t.Errorf("%v under %s: generation %d has %v and %q", apply, label, stored.Generation, spec.NodeSelector, required(spec))
				}
			}
		}
	}
}

func TestImmutableObjectsCanBeAppliedAgain(t *testing.T) {
	e := setup(t)
	e.settings.LeaderElection.LeaderElect = ptr.To(false)
	e.startWebhook()
	e = e.in(e.namespace(jeopardy, apis.LabelSchedule))
	file := e.manifest(pod("p", amd64Only, stock, spec(ownTerms)), job("j", 1, amd64Only, spec(ownTerms)))
	for _, flags := range [][]string{nil, nil, {"--server-side", "--force-conflicts"}} {
		e.expectExit(e.kubectl(file, append([]string{"apply", "-f", "-"}, flags...)...), 0)
	}
	stored := e.pods("p")[0].Spec
	e.expectRequired(&stored, "disk=ssd,os=linux or disk=nvme,os=linux")
	if stored.SchedulerName != apis.SchedulerName {
		t.Errorf("the scheduler is %s", stored.SchedulerName)
	}
}

func TestScheduleRoute(t *testing.T) {
	e := setup(t, mixedNodes()...)
	e.startWebhook()
	leader := e.replica()
	e = e.in(e.namespace(apis.LabelSchedule))
	e.until(func() error { return contains(e.admitted(pod("p", multi, stock)).SchedulerName, apis.SchedulerName) })
	e.apply(deployment("web", 3, arm64Only, stock), daemonSet("agent", multi, stock))
	e.expect("web", host, "arm:3")
	e.until(func() error { return contains(fmt.Sprint(len(e.pods("agent"))), "2") })
	for _, spec := range []*v1.PodSpec{
		&e.pods("agent")[0].Spec,
		e.admitted(pod("p", multi, spec("schedulerName: other"))),
		e.admitted(pod("p", multi, stock, labelled(apis.LabelSchedule, "disabled"))),
		e.admitted(pod("p", multi, stock, spec("nodeName: amd"), annotated(v1.MirrorPodAnnotationKey, "x"))),
	} {
		if spec.SchedulerName == apis.SchedulerName {
			t.Errorf("taken over: %v", spec)
		}
	}
	leader.Kill()
	e.until(func() error {
		return contains(e.admitted(pod("p", multi, stock)).SchedulerName, v1.DefaultSchedulerName)
	})
}

func TestWebhookOptionsAreOffByDefault(t *testing.T) {
	e := setup(t)
	e.mayBeForbidden = true // The chart grants the right to read the class only when it sets the flag.
	class := spinClass()
	class.Scheduling = &nodev1.Scheduling{NodeSelector: map[string]string{"wasm": "yes"}}
	e.apply(class)
	e = e.in(e.namespace(apis.LabelConstrain))
	tolerated := func(p *v1.Pod) (values []string) {
		for _, toleration := range e.admitted(p).Tolerations {
			if toleration.Key == v1.LabelArchStable {
				values = append(values, toleration.Value)
			}
		}
		return values
	}
	e.startWebhook()
	if len(tolerated(pod("p", multi))) > 0 || e.admitted(pod("p", wasmImage)).RuntimeClassName != nil {
		t.Error("an option is on")
	}
	e.startWebhook("--tolerate-arch-taints", "--wasm-runtime-class=rc")
	if got := fmt.Sprint(tolerated(pod("p", multi)), tolerated(pod("p", amd64Only)), tolerated(pod("p", multi, beside("elsewhere.test/app")))); got != "[amd64 arm arm64] [amd64] []" {
		t.Errorf("tolerated: %s", got)
	}
	if spec := e.admitted(pod("p", wasmImage)); ptr.Deref(spec.RuntimeClassName, "") != "rc" || spec.NodeSelector["wasm"] != "yes" || e.admitted(pod("p", multi)).RuntimeClassName != nil {
		t.Errorf("the Wasm pod got %v", spec)
	}
}

func TestTheWebhookFailsOpen(t *testing.T) {
	e := setup(t)
	r := e.registry(images.Open)
	r.SetFault(images.Hang)
	e.settings.Images.LookupTimeout.Duration = time.Hour
	webhook := e.startWebhook()
	e = e.in(e.namespace(apis.LabelConstrain))
	// Had the API server given up on it, there would be neither the warning nor the constraint.
	e.expectExit(e.kubectl(e.manifest(pod("p", r.Host+"/app:1", beside(amd64Only))), "create", "-f", "-", "-o", "yaml"), 0, "did not answer", "- amd64")
	webhook.Kill()
	e.expectRequired(e.admitted(pod("q", amd64Only)), "")
}

func (e *env) post(p *testbed.Process, path, contentType, body string) string {
	e.Helper()
	transport := &http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}}
	defer transport.CloseIdleConnections()
	resp, err := (&http.Client{Transport: transport}).Post("https://"+p.Address+path, contentType, strings.NewReader(body))
	e.must(err)
	defer resp.Body.Close()
	text, err := io.ReadAll(resp.Body)
	e.must(err)
	return resp.Status + " " + string(text)
}

func TestWebhookRequests(t *testing.T) {
	e := setup(t)
	webhook := e.startWebhook()
	object := fmt.Sprintf(`{"metadata": {}, "spec": {"containers": [{"name": "a", "image": %q}]}}`, amd64Only)
	for body, want := range map[string]string{
		review("shop", object):                                            `"patchType":"JSONPatch"`,
		review(metav1.NamespaceSystem, object):                            `"allowed":true}`,
		review(testbed.Namespace, object):                                 `"allowed":true}`,
		review("shop", `{"spec": 7}`):                                     "400 Bad Request the request does not hold a valid Pod",
		review("shop", `{"spec": {"overhead": {"cpu": "1e-100000000"}}}`): `"allowed":true,"warnings":["berth: `,
		"{":                          "400 Bad Request the body is not an AdmissionReview",
		"{}":                         "400 Bad Request",
		strings.Repeat(" ", 7<<20+1): "413 Request Entity Too Large the request is larger than the limit of 7 MiB",
	} {
		e.must(contains(e.post(webhook, "/constrain", "application/json", body), want))
	}
	e.must(contains(e.post(webhook, "/schedule", "text/plain", "{}"), "415"))
	for _, path := range []string{"/", "/jeopardy-nodeselector", "/healthz"} {
		if body, err := e.Get(e.ctx, webhook, path); err != nil || !slices.ContainsFunc([]string{"ok", "/jeopardy-nodeselector/multiarch"}, func(s string) bool { return strings.Contains(string(body), s) }) {
			t.Errorf("GET %s: %s, %v", path, body, err)
		}
	}
}
