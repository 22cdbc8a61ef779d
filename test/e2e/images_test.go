package e2e

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/berth-scheduler/berth/pkg/apis"
	"github.com/berth-scheduler/berth/pkg/apis/config"
	"github.com/berth-scheduler/berth/test/testbed"
	"github.com/berth-scheduler/berth/test/testbed/images"
)

func TestImagesDecideTheNode(t *testing.T) {
	e := setup(t, append(mixedNodes(), testbed.Node("win", "windows/amd64", v1.LabelWindowsBuild, "10.0.17763"))...)
	r := e.registry(images.Open)
	push := func(name string, content images.Content) string { image, _ := r.Push(name+":1", content); return image }
	moved, digest := r.Push("moved:1", images.Index("linux/arm64"))
	push("moved", images.Index("linux/amd64"))
	data := push("data", images.Single("linux/amd64"))
	e.settings.Images.Overrides = []config.Override{{Image: r.Host + "/data*"}}
	e.start()

	const toArm = "nodeSelector: {kubernetes.io/arch: arm64}"
	for name, tc := range map[string]struct {
		image  string
		traits []trait
		want   string
	}{
		"plain":    {arm64Only, nil, "arm:3"},
		"attested": {push("attested", images.Index("linux/amd64", images.Attestation)), nil, "amd:3"},
		"init":     {multi, []trait{spec("initContainers: [{name: i, image: %q}]", amd64Only)}, "amd:3"},
		"sidecar":  {multi, []trait{spec("initContainers: [{name: i, image: %q, restartPolicy: Always}]", amd64Only)}, "amd:3"},
		"windows":  {push("windows", images.Index("windows/amd64:10.0.17763.1")), nil, "win:3"},
		"pinned":   {moved + "@" + digest.String(), nil, "arm:3"},
		"unknown":  {r.Host + "/missing:1", []trait{beside(arm64Only)}, "arm"},
		"override": {data, []trait{spec(toArm)}, "arm"},
		"skipped":  {multi, []trait{beside(amd64Only), annotated(apis.AnnotationSkipPlatformCheck, "other, second"), spec(toArm)}, "arm"},
	} {
		e.apply(deployment(name, 3, tc.image, tc.traits...))
		if strings.Contains(tc.want, ":") {
			e.expect(name, host, tc.want)
		} else {
			e.expectBound(name, 3, tc.want)
		}
	}

	e.apply(pod("attested-2", r.Host+"/attested:1", spec(toArm)), pod("disjoint", amd64Only, beside(arm64Only)), pod("invalid", "Not/A Name"),
		pod("newer", push("newer", images.Index("windows/amd64:10.0.20348.9"))), pod("level", push("level", images.Index("linux/amd64/v3"))))
	e.expectPending("attested-2", `1 node(s) are linux/arm64, but image "`+r.Host+`/attested:1" is built only for linux/amd64 (`)
	e.expectPending("disjoint", `amd64-only:1" is built only for linux/amd64`, `arm64-only:1" is built only for linux/arm64`)
	e.expectPending("newer", "are windows(10.0.17763)/amd64", "built only for windows(10.0.20348)/amd64")
	e.expectPending("level", "their runtime picks none of those from an index")
	e.expectPending("invalid", "not a valid image reference")
}

// expectBound is for pods whose placement is right even though the simulated kubelet cannot run them.
func (e *env) expectBound(app string, n int, node string) {
	e.Helper()
	e.until(func() error {
		pods := e.pods(app)
		if len(pods) != n || slices.ContainsFunc(pods, func(p v1.Pod) bool { return p.Spec.NodeName != node }) {
			return fmt.Errorf("%s is not all on %s: %s", app, node, e.reasons(app))
		}
		return nil
	})
}

func TestImageVolumes(t *testing.T) {
	if options.APIServer != "" {
		t.Skip("older API servers have image volumes off")
	}
	e := setup(t, mixedNodes()...).start()
	volume := func(image string) trait { return spec("volumes: [{name: v, image: {reference: %q}}]", image) }
	e.apply(deployment("index", 3, multi, volume(testbed.SampleHost+"/blog:1")), deployment("single", 2, multi, volume(amd64Only)))
	e.expect("index", host, "amd:3")
	e.expect("single", host, "amd:1 arm:1")
}

func TestRefusedPodsArePlacedOnceTheyCanBe(t *testing.T) {
	e := setup(t, testbed.Node("amd", "linux/amd64"), testbed.Node("pi", "linux/arm", apis.LabelArchVariant, "v6"))
	r := e.registry(images.Open)
	v7, _ := r.Push("v7:1", images.Single("linux/arm/v7"))
	x86, _ := r.Push("x86:1", images.Index("linux/386"))
	power, _ := r.Push("power:1", images.Single("linux/ppc64le"))
	e.start()
	edited, skipped := pod("edited", power), pod("skipped", power, spec("nodeSelector: {kubernetes.io/arch: amd64}"))
	for _, step := range []struct {
		pod    *v1.Pod
		change func()
		node   string
	}{
		{pod("new-node", arm64Only), func() { e.apply(testbed.Node("arm", "linux/arm64")) }, "arm"},
		{pod("label", v7), func() { e.editNode("pi", func(n *v1.Node) { n.Labels[apis.LabelArchVariant] = "v7" }) }, "pi"},
		{edited, func() { e.edit(edited, func() { edited.Spec.Containers[0].Image = amd64Only }) }, "amd"},
		{skipped, func() {
			e.edit(skipped, func() { skipped.Annotations = map[string]string{apis.AnnotationSkipPlatformCheck: "*"} })
		}, "amd"},
		{pod("annotation", power), func() {
			e.editNode("arm", func(n *v1.Node) { n.Annotations = map[string]string{apis.AnnotationExtraPlatforms: "linux/ppc64le"} })
		}, "arm"},
		{pod("runtime", x86), func() {
			e.editStatus("amd", func(s *v1.NodeStatus) { s.NodeInfo.ContainerRuntimeVersion = "containerd://1.7.0" })
		}, "amd"},
	} {
		e.apply(step.pod)
		e.expectPending(step.pod.Name, "is built only for")
		step.change()
		e.expectBound(step.pod.Name, 1, step.node)
	}
}

func (e *env) editStatus(name string, change func(*v1.NodeStatus)) {
	e.Helper()
	node := &v1.Node{}
	e.must(e.Objects.Get(e.ctx, client.ObjectKey{Name: name}, node))
	change(&node.Status)
	e.must(e.Objects.Status().Update(e.ctx, node))
}

func TestOneFetchForManyReplicasAndOneMoreWhenTheTagMoves(t *testing.T) {
	e := setup(t, holding(600, testbed.Node("amd", "linux/amd64")), testbed.Node("arm", "linux/arm64"))
	r := e.registry(images.Bearer)
	image, _ := r.Push("app:1", images.Index("linux/amd64"))
	e.start().apply(deployment("many", 500, image))
	e.expect("many", host, "amd:500")
	if gets := r.Manifests(http.MethodGet); gets != 1 || e.metric("berth_image_lookups_total", "Success") < 1 ||
		e.metric("berth_image_cache_requests_total", "hit") == 0 || e.metric("berth_image_lookup_duration_seconds_count") == 0 {
		t.Fatalf("%d manifest fetches, or a metric is missing", gets)
	}

	// A pod that comes within 3 s of the last look-up is refused at first, and nothing but that answer's age wakes it.
	for _, step := range []struct{ node, arch string }{{"arm", "arm64"}, {"amd", "amd64"}} {
		r.Push("app:1", images.Index("linux/"+step.arch, "linux/s390x"))
		e.apply(pod(step.node, image, pulled(v1.PullAlways), spec("nodeSelector: {kubernetes.io/arch: %s}", step.arch)))
		e.expect(step.node, host, step.node+":1")
	}
	if heads, gets := r.Manifests(http.MethodHead), r.Manifests(http.MethodGet)-1; heads < 2 || gets != 2 {
		t.Errorf("following the tag twice took %d HEAD and %d GET", heads, gets)
	}
}

func TestPullSecrets(t *testing.T) {
	e := setup(t, mixedNodes()...)
	r := e.registry(images.Bearer)
	r.SetPassword("ann", "PASSWORD")
	public, _ := r.Push("app:1", images.Single("linux/arm64"))
	private, _ := r.Push("private/app:1", images.Single("linux/arm64"))
	e.settings.Images.OnLookupFailure = config.Hold
	e.start()
	other := e.in(e.namespace())
	using := func(names string) trait { return spec("imagePullSecrets: [%s]", names) }

	other.apply(pullSecret("good", r.Host, "GUESS"), pod("refused", private, using("{name: good}")))
	other.expectPending("refused", "refused access")
	e.apply(pullSecret("stale", r.Host, "old"), pullSecret("good", r.Host, "PASSWORD"),
		pod("public", public, using("{name: missing}")), pod("private", private, using("{name: stale}, {name: good}")))
	e.expect("public", host, "arm:1")
	e.expect("private", host, "arm:1")
	other.apply(pod("anonymous", private))
	other.expectPending("anonymous", "refused access")
	if strings.Contains(other.reasons("refused")+e.berth.Output(), "GUESS") {
		t.Error("a password got out")
	}

	other.apply(pullSecret("good", r.Host, "PASSWORD"))
	other.expect("refused", host, "arm:1")
	for _, call := range e.calls() {
		if call.Resource == "secrets" && call.Verb != "get" {
			t.Errorf("Secrets are only to be fetched by name: %+v", call)
		}
	}
}

func TestOperatorCredentialsServeWithoutTheRightToReadSecrets(t *testing.T) {
	e := setup(t, mixedNodes()...)
	e.mayBeForbidden = true
	binding := &rbacv1.ClusterRoleBinding{ObjectMeta: named("berth-scheduler-pull-secrets")}
	var subjects []rbacv1.Subject
	e.edit(binding, func() { subjects, binding.Subjects = binding.Subjects, nil })
	t.Cleanup(func() { e.edit(binding, func() { binding.Subjects = subjects }) })

	fromFile, fromCloud := e.registry(images.Basic), e.registry(images.Bearer)
	fromFile.SetPassword("ops", "pw")
	fromCloud.SetPassword("cloud", "pw")
	first, _ := fromFile.Push("private/app:1", images.Single("linux/arm64"))
	second, _ := fromCloud.Push("private/app:1", images.Single("linux/amd64"))
	provider := e.file("provider", fmt.Sprintf(`#!/bin/sh
echo '{"apiVersion": "credentialprovider.kubelet.k8s.io/v1", "kind": "CredentialProviderResponse", "cacheKeyType": "Registry",
  "auth": {%q: {"username": "cloud", "password": "pw"}}}'`, fromCloud.Host))
	e.settings.Images.DockerConfigFile = e.file("docker.json", dockerConfig(fromFile.Host, "ops", "pw"))
	e.settings.Images.CredentialProviders = config.CredentialProviders{BinDir: strings.TrimSuffix(provider, "provider"), ConfigFile: e.file("providers.yaml", fmt.Sprintf(
		`apiVersion: kubelet.config.k8s.io/v1
kind: CredentialProviderConfig
providers: [{name: provider, apiVersion: credentialprovider.kubelet.k8s.io/v1, matchImages: [%q], defaultCacheDuration: 1h}]`, fromCloud.Host))}
	e.settings.Images.OnLookupFailure = config.Hold
	secret := spec("imagePullSecrets: [{name: unreadable}]")
	e.start().apply(pod("file", first, secret), pod("cloud", second, secret))
	e.expect("file", host, "arm:1")
	e.expect("cloud", host, "amd:1")
	if !slices.ContainsFunc(e.calls(), func(c testbed.Call) bool { return c.Resource == "secrets" && c.Status == http.StatusForbidden }) {
		t.Error("the right was not taken away")
	}
	// The command line must not run what the cluster's configuration names.
	e.expectExit(e.cli("explain", "-n", e.ns, "cloud"), 0, "unknown: its registry refused access", "your docker login stands in")
}

func TestUnknownImagesAreAllowed(t *testing.T) {
	preloaded := testbed.Node("arm", "linux/arm64")
	preloaded.Status.Images = []v1.ContainerImage{{Names: []string{"docker.io/library/preloaded:1"}, SizeBytes: 1}}
	e := setup(t, testbed.Node("amd", "linux/amd64"), preloaded)
	r := e.registry(images.Open)
	r.SetFault(images.Hang)
	hanging, _ := r.Push("app:1", images.Index("linux/amd64", "linux/arm64"))
	e.settings.Images.LookupTimeout.Duration = 500 * time.Millisecond
	e.settings.Images.Overrides = []config.Override{{Image: multi, Platforms: []string{"linux/amd64", "linux/arm64"}}} // No look-up has to be that quick.
	e.start().apply(deployment("never", 2, "preloaded:1", pulled(v1.PullNever), beside(multi)), pod("hanging", hanging, spec("nodeSelector: {kubernetes.io/arch: amd64}")))
	e.expect("never", host, "arm:2")
	e.expect("hanging", host, "amd:1")
	e.expectEvents("ImagePlatformUnknown", 1, "did not answer within lookupTimeout")
	e.apply(pod("unlisted", "preloaded:1"))
	e.expect("unlisted", host, "arm:1")
	e.expectEvents("ImagePlatformUnknown", 2, "not among allowedRegistries")
	e.expectEvents("FailedScheduling", 0)
}

func TestAssumedAndPreferredPlatforms(t *testing.T) {
	e := setup(t, mixedNodes()...)
	e.settings.Images.AssumePlatforms = []string{"linux/amd64"}
	e.settings.Images.PreferredPlatforms = []config.PreferredPlatform{{Platform: "linux/arm64", Weight: 100}}
	e.start().apply(deployment("unknown", 4, "elsewhere.test/app:1"), deployment("multi", 4, multi), deployment("amd", 2, amd64Only))
	e.expect("unknown", host, "amd:4")
	e.expect("multi", host, "arm:4")
	e.expect("amd", host, "amd:2")
}

func TestHeldPodsAreReleasedAndOutagesRiddenOut(t *testing.T) {
	e := setup(t, mixedNodes()...)
	r := e.registry(images.Bearer)
	image, _ := r.Push("app:1", images.Index("linux/arm64"))
	r.SetFault(images.Fail(http.StatusInternalServerError))
	e.settings.Images.OnLookupFailure = config.Hold
	e.start().apply(pod("held", image))
	e.expectPending("held", "its registry answered with an error", "Hold")
	if text := e.reasons("held") + fmt.Sprint(e.events("FailedScheduling")) + e.berth.Output(); strings.Contains(text, "REPLY") {
		t.Errorf("the registry's reply got out: %s", text)
	}
	r.SetFault(func(w http.ResponseWriter, req *http.Request) bool { // Back, behind a redirect.
		if req.URL.RawQuery == "" {
			http.Redirect(w, req, req.URL.Path+"?moved", http.StatusTemporaryRedirect)
		}
		return req.URL.RawQuery == ""
	})
	e.expect("held", host, "arm:1")

	r.SetFault(func(w http.ResponseWriter, req *http.Request) bool {
		w.Header().Set("Retry-After", "3600")
		return images.Fail(http.StatusTooManyRequests)(w, req)
	})
	before, tries := len(r.Requests()), 0
	e.until(func() error {
		tries++
		name := fmt.Sprint("limited-", tries)
		e.apply(pod(name, image, pulled(v1.PullAlways)))
		e.expect(name, host, "arm:1")
		if e.metric("berth_image_lookups_total", "RateLimited") < 2 {
			return errors.New("Berth has not wanted to ask twice yet")
		}
		return nil
	})
	if asked := r.Requests()[before:]; len(asked) != 1 {
		t.Errorf("asked again before Retry-After: %v", asked)
	}
}

func TestAHangingRegistryDelaysNobodyElse(t *testing.T) {
	e := setup(t, mixedNodes()...)
	r := e.registry(images.Open)
	r.SetFault(images.Hang)
	e.settings.Images.LookupTimeout.Duration = time.Hour
	e.start()
	for i := range 100 {
		e.apply(pod(fmt.Sprint("stuck-", i), fmt.Sprintf("%s/app-%d:1", r.Host, i)))
	}
	e.expectMetric(100, "berth_image_waiting_pods")
	e.apply(deployment("fine", 3, arm64Only))
	e.expect("fine", host, "arm:3")
	if asked := len(r.Requests()); asked > 8 {
		t.Errorf("one namespace has %d look-ups at one host", asked)
	}
	e.expectEvents("FailedScheduling", 0)
	e.must(e.Empty(e.ctx, e.ns))
	e.expectMetric(0, "berth_image_waiting_pods")
}

func TestUnlistedLoopbackIsNotCalled(t *testing.T) {
	e := setup(t, mixedNodes()...)
	r := images.Start(images.Open, true)
	defer r.Close()
	e.settings.Images.AllowedRegistries = append(e.settings.Images.AllowedRegistries, r.Host)
	e.start().apply(pod("app", r.Host+"/app:1"))
	e.expectEvents("ImagePlatformUnknown", 1, "unlisted loopback address")
	if asked := r.Requests(); len(asked) > 0 {
		t.Errorf("asked %v", asked)
	}
}

func TestImageCommand(t *testing.T) {
	e := setup(t)
	r := images.Start(images.Basic, false)
	defer r.Close()
	r.SetPassword("me", "pw")
	image, digest := r.Push("private/app:1", images.Index("linux/amd64", "linux/arm/v7", images.Attestation))
	e.expectExit(e.cli("image", image), 1, "no trusted TLS certificate")
	e.expectExit(e.cli("image", "--plain-http", image), 1, "refused access")
	e.file("config.json", dockerConfig(r.Host, "me", "pw"))
	e.expectExit(e.cli("image", "--plain-http", image), 0, digest.String()+"   linux/amd64, linux/arm/v7\n")
	e.expectExit(e.cli("image", "--plain-http", "-o", "json", image, r.Host+"/missing"), 1, `"digest": "`+digest.String(), `"linux/arm/v7"`, `"failure": "NotFound"`)
	e.expectExit(e.cli("image", "\x1b[2J"), 2, `"\x1b[2J": its name is not a valid`)
	e.expectExit(e.cli("image"), 2, "at least 1 arg")
}
