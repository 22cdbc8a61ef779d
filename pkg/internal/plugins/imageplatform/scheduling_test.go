package imageplatform_test

import (
	"fmt"
	"net/http"
	"sync"
	"testing"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-scheduler/berth/pkg/apis"
	"github.com/berth-scheduler/berth/pkg/internal/kube/workload"
	f "github.com/berth-scheduler/berth/pkg/internal/test/fixture"
	"github.com/berth-scheduler/berth/test/testbed/images"
)

// busy keeps all other scores slightly against the node arm.
var busy = f.Pod("busy", f.Multi, f.On("arm"), f.Requesting("1"))

func TestPlacement(t *testing.T) {
	const preferARM = "preferredPlatforms: [{platform: linux/arm64, weight: 100}]"
	const hasUnknown = "status: {images: [{names: [docker.io/library/unknown:latest]}]}"
	for name, tc := range map[string]struct {
		pod          *v1.Pod
		args, arm    string
		want, reason string
	}{
		"either will do":            {pod: f.Pod("p", f.Multi), want: "amd:1"},
		"one platform":              {pod: f.Pod("p", f.ARM64Only), want: "arm:1"},
		"an init container":         {pod: f.Pod("p", f.Multi, "spec: {initContainers: [{name: init, image: arm64-only}]}"), want: "arm:1"},
		"nothing in common":         {pod: f.Pod("p", f.AMD64Only, "spec: {initContainers: [{name: init, image: arm64-only}]}"), want: "Pending:1", reason: `1 node(s) are linux/amd64, but image "arm64-only" is built only for linux/arm64`},
		"an exempt container":       {pod: f.Pod("p", f.ARM64Only, f.Annotation(apis.AnnotationSkipPlatformCheck, "main")), want: "amd:1"},
		"no image's name":           {pod: f.Pod("p", "Not An Image!"), want: "Pending:1", reason: "cannot be pulled"},
		"unknown, and assumed":      {pod: f.Pod("p", f.Unknown), args: "assumePlatforms: [linux/arm64]", want: "arm:1"},
		"a preference":              {pod: f.Pod("p", f.Multi), args: preferARM, want: "arm:1"},
		"unknown, and a preference": {pod: f.Pod("p", f.Unknown), args: preferARM, want: "arm:1"},
		"unknown, and on a node":    {pod: f.Pod("p", f.Unknown), arm: hasUnknown, want: "arm:1"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := f.Schedule(t, f.Cluster(f.Objects{f.Node("amd"), f.ARMNode("arm", tc.arm), busy, tc.pod}), tc.args)
			s.Await("p", tc.want, tc.reason)
		})
	}
}

// registry returns a registry on loopback, and the arguments that let Berth ask it and no other.
func registry(t *testing.T) (*images.Registry, []string) {
	r := images.Start(images.Open, false)
	t.Cleanup(r.Close)
	return r, []string{fmt.Sprintf("{registries: [{host: %q, plainHTTP: true}], allowedRegistries: [%[1]q]}", r.Host)}
}

func TestAPodWaitsForItsLookUpAndDelaysNoOther(t *testing.T) {
	r, args := registry(t)
	name, _ := r.Push("app:1", images.Index("linux/arm64"))
	asked, answer := make(chan struct{}), make(chan struct{})
	ask := sync.OnceFunc(func() { close(asked) })
	r.SetFault(func(_ http.ResponseWriter, req *http.Request) bool {
		ask()
		select {
		case <-answer:
		case <-req.Context().Done():
		}
		return false
	})
	s := f.Schedule(t, f.Cluster(f.Objects{f.Node("amd"), f.ARMNode("arm"), busy, f.Pod("slow", name)}), args...)
	<-asked
	s.Apply(f.Pod("quick", f.Multi))
	s.Await("quick", "amd:1")
	s.Await("slow", "Queued:1")
	close(answer)
	s.Await("slow", "arm:1")
	f.Expect(t, s.Events(), "!FailedScheduling", "!ImagePlatformUnknown")
}

func TestAFailedLookUp(t *testing.T) {
	r, args := registry(t)
	cluster := f.Objects{f.Node("amd"), f.Pod("p", r.Host+"/missing:1")}
	f.Schedule(t, f.Cluster(cluster), args...).AwaitEvent("ImagePlatformUnknown: Placed without a full check")
	f.Schedule(t, f.Cluster(cluster), append(args, "onLookupFailure: Hold")...).Await("p", "Pending:1", "missing:1", "onLookupFailure is Hold")
}

func TestAPendingPodIsRetriedWhenThatMayHelp(t *testing.T) {
	for name, tc := range map[string]struct {
		change workload.Object
		want   string
	}{
		"a new node":          {f.ARMNode("arm"), "arm:1"},
		"a node's label":      {f.ARMNode("amd"), "amd:1"},
		"a node's annotation": {f.Node("amd", f.Annotation(apis.AnnotationExtraPlatforms, "linux/arm64")), "amd:1"},
		"the pod's image":     {f.Pod("p", f.Multi), "amd:1"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := f.Schedule(t, f.Cluster(f.Objects{f.Node("amd"), f.Pod("p", f.ARM64Only)}))
			s.Await("p", "Pending:1")
			s.Apply(tc.change)
			s.Await("p", tc.want)
		})
	}
}

func TestAPendingPodIsRetriedWhenANodesRuntimeChanges(t *testing.T) {
	r, args := registry(t)
	name, _ := r.Push("app:1", images.Index("linux/386"))
	s := f.Schedule(t, f.Cluster(f.Objects{f.Node("amd"), f.Pod("p", name)}), args...)
	s.Await("p", "Pending:1")
	s.Apply(f.Node("amd", `status: {nodeInfo: {containerRuntimeVersion: "containerd://1.7.0"}}`))
	s.Await("p", "amd:1")
}
