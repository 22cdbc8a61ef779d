package image

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	nodelisters "k8s.io/client-go/listers/node/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework"

	"github.com/berth-scheduler/berth/pkg/apis/config"
	"github.com/berth-scheduler/berth/pkg/internal/image/platform"
	"github.com/berth-scheduler/berth/pkg/internal/image/registry"
	"github.com/berth-scheduler/berth/pkg/internal/kube/reason"
	"github.com/berth-scheduler/berth/pkg/internal/upstream"
	"github.com/berth-scheduler/berth/test/testbed/images"
)

// refusalOn returns what the scheduler would say against the node, or "".
func refusalOn(t *testing.T, all Images, node *v1.Node) string {
	t.Helper()
	snapshot := upstream.NewSnapshot()
	snapshot.Load([]*v1.Node{node}, nil)
	if why := all.UnrunnableOn(snapshot.Nodes()); why != nil {
		return reason.Message(why)
	}
	message := all.Verdicts().For(snapshot.Node(node.Name)).Status().Message()
	if plain := all.Verdicts().Of(node).Status().Message(); plain != message {
		t.Errorf("the scheduler says %q, and the commands %q", message, plain)
	}
	return message
}

func expectRefusal(t *testing.T, name, got, want string) {
	t.Helper()
	if (got == "") != (want == "") || !strings.Contains(got, want) {
		t.Errorf("%s: the refusal is %q, want %q", name, got, want)
	}
}

func TestReasons(t *testing.T) {
	r := newRig(t, config.ImagePlatformArgs{AssumePlatforms: []string{amd64}})
	for name, tc := range map[string]struct {
		content images.Content
		want    string
	}{
		"fits":     {images.Index(amd64, arm64), ""},
		"other":    {images.Single(amd64), "are linux/arm64, but image \"IMAGE\" is built only for linux/amd64 (build it for linux/arm64 too"},
		"level":    {images.Index("linux/arm64/v9"), "their runtime picks none of those"},
		"missing":  {images.IndexOf(images.Single(arm64).As(arm64).Gone()), "missing from its registry"},
		"unstated": {images.IndexOf(images.Single(arm64), images.Single("").As(images.Attestation)), "states no platform for the manifest"},
		"empty":    {images.IndexOf(images.Single(arm64).As("/")), "an index with no platform in it"},
		"wrapped":  {images.IndexOf(images.Index()), "an index with no platform in it"},
		"wasm":     {images.Index("wasi/wasm"), "holds only Wasm"},
	} {
		image := r.push(name+":1", tc.content)
		expectRefusal(t, name, refusalOn(t, r.Check(t.Context(), podOf(image, "")), nodeOf(arm64)), strings.ReplaceAll(tc.want, "IMAGE", image))
	}
	expectRefusal(t, "a bad name", refusalOn(t, r.Check(t.Context(), podOf("A B", "")), nodeOf(arm64)), "cannot be pulled: its name is not a valid image reference (want")
	assumed := r.Check(t.Context(), podOf(r.server.Host+"/unknown:1", ""))
	expectRefusal(t, "assumed", refusalOn(t, assumed, nodeOf(arm64)), "is unknown (NotFound) and assumed to be only for linux/amd64 (let Berth read it")
	expectRefusal(t, "assumed, as a fact", refusalOn(t, assumed.Facts(), nodeOf(arm64)), "")
	expectRefusal(t, "on hold", reason.Message(OnHold{assumed.Failed()}), "does not have it (check the name and tag); onLookupFailure is Hold")

	many := podOf(r.server.Host+"/other:1", "spec: {initContainers: [{name: same, image: IMAGE, imagePullPolicy: Always}]}")
	if got := r.Check(t.Context(), many).Verdicts().Of(nodeOf(arm64)).Reasons(); len(got) != 1 {
		t.Errorf("one image in two uses gives %d reasons", len(got))
	}
	for i := range 2 * maxReasons {
		many.Spec.Containers = append(many.Spec.Containers, v1.Container{Image: r.push(fmt.Sprint("many:", i), images.Single(amd64))})
	}
	if got := r.Check(t.Context(), many).Verdicts().Of(nodeOf(arm64)).Reasons(); len(got) != maxReasons {
		t.Errorf("%d reasons", len(got))
	}
}

func TestANodeIsJudgedByTheCopyThatItHolds(t *testing.T) {
	r := newRig(t, config.ImagePlatformArgs{AssumePlatforms: []string{amd64}, Overrides: []config.Override{{Image: "*/stated", Platforms: []string{amd64}}}})
	both, broken := images.Index(amd64, arm64), images.IndexOf(images.Single(arm64).As(arm64).Gone())
	const unseen, before, now, noDigest, otherTag = "unseen", "before", "now", "", "other tag"
	for name, tc := range map[string]struct {
		before, now images.Content
		policy      v1.PullPolicy
		holds, want string
	}{
		"unseen":     {both, images.Single(amd64), v1.PullIfNotPresent, unseen, ""},
		"no-digest":  {both, images.Single(amd64), v1.PullIfNotPresent, noDigest, ""},
		"older":      {both, images.Single(amd64), v1.PullIfNotPresent, before, ""},
		"same":       {both, images.Single(amd64), v1.PullIfNotPresent, now, "built only for linux/amd64"},
		"older-too":  {images.Single("linux/s390x"), images.Single(amd64), v1.PullIfNotPresent, before, "built only for linux/amd64"},
		"always":     {both, images.Single(amd64), v1.PullAlways, before, "built only for linux/amd64"},
		"other-tag":  {both, images.Single(amd64), v1.PullIfNotPresent, otherTag, "built only for linux/amd64"},
		"lost-child": {images.Single(amd64), broken, v1.PullIfNotPresent, now, ""},
		"no-child":   {images.Single(amd64), broken, v1.PullIfNotPresent, otherTag, "missing from its registry"},
		"now-empty":  {both, images.Index(), v1.PullIfNotPresent, before, ""},
		"same-empty": {both, images.Index(), v1.PullIfNotPresent, now, "no platform in it"},
		"mended":     {images.Single(amd64), both, v1.PullIfNotPresent, before, "hold an earlier image"},
		"repulled":   {images.Single(amd64), both, v1.PullAlways, before, ""},
		"stated":     {both, both, v1.PullIfNotPresent, now, "built only for linux/amd64"},
	} {
		image, first := r.server.Push(name+":1", tc.before)
		pod := podOf(image, "")
		pod.Spec.Containers[0].ImagePullPolicy = tc.policy
		r.Check(t.Context(), pod)
		_, second := r.server.Push(name+":1", tc.now)
		r.time.Step(time.Hour)
		at := r.server.Host + "/" + name + "@"
		node := nodeOf(arm64, map[string][]string{
			unseen: {at + "sha256:" + strings.Repeat("a", 64), image}, before: {at + first.String(), image}, now: {at + second.String(), image},
			noDigest: {image}, otherTag: {at + first.String(), image + "0"},
		}[tc.holds]...)
		all := r.Check(t.Context(), pod)
		expectRefusal(t, name, refusalOn(t, all, node), tc.want)
		if matters := tc.policy == v1.PullIfNotPresent && tc.holds != otherTag && name != "stated"; all.HeldDifferently(nodeOf(arm64), node) != matters {
			t.Errorf("%s: the pull must wake the pod: %t", name, matters)
		}
	}
	unknown := r.server.Host + "/unknown:1"
	expectRefusal(t, "assumed", refusalOn(t, r.Check(t.Context(), podOf(unknown, "")), nodeOf(arm64, unknown)), "")
	sidecar := podOf(unknown, fmt.Sprintf("spec: {initContainers: [{name: i, image: %s/same:1}]}", r.server.Host))
	expectRefusal(t, "only one of two is held", refusalOn(t, r.Check(t.Context(), sidecar), nodeOf(arm64, unknown)), "same:1")
}

func TestWasmInAnImageLabelledAmd64(t *testing.T) {
	r := newRig(t, config.ImagePlatformArgs{})
	classes := cache.NewIndexer(cache.MetaNamespaceKeyFunc, nil)
	for _, handler := range []string{"spin", "crun", "runc"} {
		if err := classes.Add(&nodev1.RuntimeClass{ObjectMeta: metav1.ObjectMeta{Name: handler}, Handler: handler}); err != nil {
			t.Fatal(err)
		}
	}
	checks := NewChecks(nodelisters.NewRuntimeClassLister(classes), nil, nil, registry.Options{})
	checks.Checker = r.Checker
	if err := checks.EnableShims(&config.WasmShimArgs{}); err != nil {
		t.Fatal(err)
	}
	content := images.Content{Config: amd64, Entrypoint: []string{"/app.wasm"}}
	module, index := r.push("module:1", content), r.push("index:1", images.IndexOf(content.As(amd64)))
	native := r.push("native:1", images.Content{Config: amd64, Entrypoint: []string{"/app"}})
	nodes := []*v1.Node{nodeOf(amd64), nodeOf(arm64), nodeOf(windows), nodeOf(amd64)}
	for _, node := range nodes[:3] {
		node.Labels["wasm"] = "yes"
	}
	nodes[3].Name = "bare"
	for name, tc := range map[string]struct{ image, spec, want string }{
		"a Wasm class":       {module, "runtimeClassName: spin", "linux-amd64 linux-arm64"},
		"a free name":        {module, "runtimeClassName: crun", "linux-amd64 linux-arm64"},
		"runc":               {module, "runtimeClassName: runc", ""},
		"no class":           {module, "", "linux-amd64 bare"},
		"an index":           {index, "runtimeClassName: spin", "linux-amd64"},
		"a native program":   {native, "runtimeClassName: spin", "linux-amd64"},
		"native under crun":  {native, "runtimeClassName: crun", "linux-amd64 bare"},
		"a Wasm command":     {native, "runtimeClassName: spin, containers: [{image: IMAGE, command: [/x.wasm]}]", "linux-amd64 linux-arm64"},
		"a native command":   {module, "runtimeClassName: spin, containers: [{image: IMAGE, command: [/bin/sh]}]", "linux-amd64"},
		"both, in two roles": {module, "runtimeClassName: spin, initContainers: [{image: IMAGE, imagePullPolicy: IfNotPresent, command: [/bin/sh]}]", "linux-amd64"},
	} {
		pod := podOf(tc.image, "spec: {"+tc.spec+"}")
		all := checks.Check(t.Context(), pod)
		var got []string
		for _, node := range nodes {
			if checks.Usable(klog.Background(), pod, all)(node) {
				got = append(got, node.Name)
			}
		}
		if strings.Join(got, " ") != tc.want {
			t.Errorf("%s: fits %v, want %s", name, got, tc.want)
		}
	}
	if _, err := checks.Shim(podOf(module, "spec: {runtimeClassName: none}"), nil); err == nil || reason.In(reason.StatusOf(err))[0] != (NoRuntimeClass{"none"}) {
		t.Errorf("a missing class gives %v", err)
	}
}

func TestReports(t *testing.T) {
	r := newRig(t, config.ImagePlatformArgs{Overrides: []config.Override{{Image: "stated", Platforms: []string{arm64}}}})
	for want, pod := range map[string]*v1.Pod{
		"linux/amd64, linux/arm64":                                      podOf(r.push("both:1", images.Index(amd64, arm64, images.Attestation)), ""),
		"linux/arm64 (the registry lacks the manifest for linux/arm64)": podOf(r.push("partial:1", images.IndexOf(images.Single(arm64).As(arm64).Gone())), ""),
		"none":                         podOf(r.push("empty:1", images.Index()), ""),
		"wasi/wasm (in an index":       podOf(r.push("wasm:1", images.Index("wasi/wasm")), ""),
		"linux/arm64 (by an override)": podOf("stated", ""),
		"unknown: its registry is not": podOf("elsewhere.test/app", ""),
		"not looked up":                podOf("", "spec: {containers: [{image: app, imagePullPolicy: Never}]}"),
		"not checked":                  podOf("app", "metadata: {annotations: {berth.dev/skip-platform-check: main}}"),
	} {
		if got := r.Check(t.Context(), pod).Report()[0].String(); !strings.HasPrefix(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestACycleSeesOneAnswer(t *testing.T) {
	r := newRig(t, config.ImagePlatformArgs{})
	r.server.SetFault(images.Fail(http.StatusNotFound))
	pinned := r.Check(context.Background(), podOf(r.server.Host+"/app:1", ""))
	var state fwk.CycleState = framework.NewCycleState()
	checks := NewChecks(nil, nil, nil, registry.Options{})
	if got, ok := checks.Images(state, &v1.Pod{}); !ok || got != nil || checks.Check(t.Context(), podOf("app", "")) != nil {
		t.Errorf("with the plugin off: %v", got)
	}
	Pin(state, pinned)
	if got, ok := checks.Images(state.Clone(), &v1.Pod{}); !ok || len(got.Failed()) != 1 {
		t.Errorf("after Pin: %v", got)
	}
}

// BenchmarkVerdicts is one cycle over 1,000 nodes, half of them refused, that each list 50 other images.
func BenchmarkVerdicts(b *testing.B) {
	var nodes []*v1.Node
	for i := range 1000 {
		node := nodeOf([]string{amd64, arm64}[i%2])
		node.Name = fmt.Sprint(i)
		for k := range 50 {
			node.Status.Images = append(node.Status.Images, v1.ContainerImage{Names: []string{fmt.Sprint("example.com/other:", k)}})
		}
		nodes = append(nodes, node)
	}
	snapshot := upstream.NewSnapshot()
	snapshot.Load(nodes, nil)
	all := Images{{Name: "example.com/app:1", Source: FromRegistry, Platforms: platform.Of(platform.New("linux", "amd64", "", "")), pullPolicy: v1.PullIfNotPresent}}
	b.ReportAllocs()
	for b.Loop() {
		verdicts, refused := all.Verdicts(), 0
		for _, node := range snapshot.Nodes() {
			if !verdicts.For(node).Status().IsSuccess() {
				refused++
			}
		}
		if refused != 500 {
			b.Fatalf("%d refused", refused)
		}
	}
}
