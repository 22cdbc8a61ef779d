package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/berth-scheduler/berth/test/testbed"
	"github.com/berth-scheduler/berth/test/testbed/images"
)

func TestABurstOfNewImagesAtASlowRegistry(t *testing.T) {
	e := setup(t, holding(300, testbed.Node("amd", "linux/amd64")), holding(300, testbed.Node("arm", "linux/arm64")))
	r := e.registry(images.Open)
	var pods []client.Object
	for i := range 300 {
		// Two to one, so that spreading alone cannot get it right.
		app, content := "arm", images.Single("linux/arm64")
		if i%3 == 0 {
			app, content = "amd", images.Index("linux/amd64")
		}
		image, _ := r.Push(fmt.Sprintf("app-%d:1", i), content)
		pods = append(pods, pod(fmt.Sprint("app-", i), image, labelled("app", app)))
	}
	r.SetFault(images.Slow(300 * time.Millisecond))
	e.must(e.Configure(e.ctx, e.settings))
	plan := e.cli("plan", "-n", e.ns, "-f", e.file("pods.yaml", e.manifest(pods...)))
	e.expectExit(plan, 0, "300 of 300 pods fit")
	rows := strings.Join(strings.Fields(plan.stdout), " ")
	for i := range pods {
		want := map[bool]string{true: "1 .", false: ". 1"}[i%3 == 0]
		e.must(contains(rows, fmt.Sprintf("Pod/app-%d 1/1 %s", i, want)))
	}

	e.apply(pods...) // Before the scheduler starts, so that it meets them all at once.
	e.start()
	e.expect("amd", host, "amd:100")
	e.expect("arm", host, "arm:200")
	e.expectEvents("ImagePlatformUnknown", 0)
	e.expectEvents("FailedScheduling", 0)
}

func TestAPassingFailureMisplacesNoPod(t *testing.T) {
	e := setup(t, mixedNodes()...)
	r := e.registry(images.Bearer)
	e.start()
	for name, fault := range map[string]images.Fault{
		"manifest": images.Times(2, "/manifests/", images.Fail(http.StatusTooManyRequests)),
		"token":    images.Times(2, "/token", images.Fail(http.StatusServiceUnavailable)),
		"config":   images.Times(2, "/blobs/", func(http.ResponseWriter, *http.Request) bool { panic(http.ErrAbortHandler) }),
	} {
		image, _ := r.Push(name+":1", images.Single("linux/arm64"))
		r.SetFault(fault)
		e.apply(deployment(name, 4, image))
		e.expect(name, host, "arm:4")
	}
	e.expectEvents("ImagePlatformUnknown", 0)
}

func TestAKubeletsOwnRulesDecideTheNode(t *testing.T) {
	k3s := testbed.Node("k3s", "linux/arm")
	k3s.Status.NodeInfo.ContainerRuntimeVersion = "containerd://2.1.5-k3s1"
	e := setup(t, append(mixedNodes(), k3s, testbed.Node("win", "windows/amd64"))...)
	r := e.registry(images.Open)
	push := func(name string, content images.Content) string { image, _ := r.Push(name+":1", content); return image }
	amd, arm := images.Single("linux/amd64"), images.Single("linux/arm64")
	both, partial := push("both", images.Index("linux/amd64", "windows/amd64")), push("partial", images.IndexOf(amd.As("linux/amd64"), arm.As("linux/arm64").Gone()))
	e.start().apply(
		deployment("field", 3, both, spec("os: {name: windows}")), deployment("label", 3, both, labelled(v1.LabelOSStable, "linux")),
		deployment("unknown", 3, "elsewhere.test/app:1", spec("os: {name: windows}")), deployment("partial", 3, partial),
		deployment("v6", 2, push("v6", images.Index("linux/arm/v6"))), pod("odd", push("odd", images.IndexOf(amd, amd.As(images.Attestation)))))
	for app, want := range map[string]string{"field": "win:3", "label": "amd:3", "unknown": "win:3", "partial": "amd:3", "v6": "k3s:2"} {
		e.expect(app, host, want)
	}
	e.expectPending("odd", "states no platform for the manifest that would fit")
	e.expectExit(e.cli("explain", "-n", e.ns, "deploy/partial"), 0, "is linux/arm64, but the manifest that image", "missing from its registry")
	e.expectExit(e.cli("explain", "-n", e.ns, "deploy/field"), 0, `is linux, but the pod's spec.os is "windows"`)
}

func TestANodeThatHoldsATagDoesNotPullIt(t *testing.T) {
	e := setup(t, mixedNodes()...)
	r := e.registry(images.Open)
	_, earlier := r.Push("app:1", images.Index("linux/amd64", "linux/arm64"))
	image, current := r.Push("app:1", images.Single("linux/amd64"))
	holds := func(digest fmt.Stringer) {
		e.editStatus("arm", func(s *v1.NodeStatus) {
			s.Images = []v1.ContainerImage{{Names: []string{r.Host + "/app@" + digest.String(), image}, SizeBytes: 1}}
		})
	}
	toArm := spec("nodeSelector: {kubernetes.io/arch: arm64}")
	holds(current)
	e.start().apply(pod("cached", image, toArm), pod("always", image, toArm, pulled(v1.PullAlways)))
	e.expectPending("cached", "is built only for linux/amd64")
	holds(earlier)
	e.expect("cached", host, "arm:1")
	e.expectPending("always", "is built only for linux/amd64")
	if out := e.cli("explain", "-n", e.ns, "cached"); strings.Contains(out.stdout, "cannot run it") || !strings.Contains(out.stdout, "(arm) can take the pod") {
		t.Errorf("explain disagrees: %s", out)
	}
}
