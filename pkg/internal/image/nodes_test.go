package image

import (
	"context"
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/tools/cache"
	cachetesting "k8s.io/client-go/tools/cache/testing"

	"github.com/berth-scheduler/berth/pkg/apis/config"
	"github.com/berth-scheduler/berth/pkg/internal/image/platform"
	"github.com/berth-scheduler/berth/pkg/internal/image/registry"
	"github.com/berth-scheduler/berth/test/testbed/images"
)

func TestAPodWaitsForTheChildThatANewKindOfNodePicks(t *testing.T) {
	cluster := cachetesting.NewFakeControllerSource()
	informer := cache.NewSharedInformer(cluster, &v1.Node{}, 0)
	kinds, err := NodeKinds(informer)
	if err != nil {
		t.Fatal(err)
	}
	go informer.RunWithContext(t.Context())
	join := func(name, platform string, wantKinds int) {
		node := nodeOf(platform)
		node.Name = name
		cluster.Add(node)
		if wait.PollUntilContextTimeout(t.Context(), time.Millisecond, time.Minute, true, func(context.Context) (bool, error) {
			_, stored, _ := informer.GetStore().GetByKey(name)
			return stored && len(kinds()) == wantKinds, nil
		}) != nil {
			t.Fatalf("after %s joined, the kinds are %v", name, kinds())
		}
	}
	r := newRig(t, config.ImagePlatformArgs{})
	checker, err := NewChecker(r.Args, registry.Options{Nodes: kinds, Clock: r.time})
	if err != nil {
		t.Fatal(err)
	}
	woken := make(chan struct{})
	tracker := NewTracker(t.Context(), checker, func(*v1.Pod) { woken <- struct{}{} })
	pod := podOf(r.push("app:1", images.IndexOf(images.Single(amd64).As(amd64), images.Single(arm64).As(arm64).Gone())), "")

	join("a", amd64, 1)
	tracker.Refresh(pod)
	<-woken
	join("b", amd64, 1)
	if _, ok := tracker.Refresh(pod); !ok || r.server.Children() != 1 {
		t.Fatalf("a node of a known kind holds the pod up, or %d children were asked about", r.server.Children())
	}
	join("c", arm64, 2)
	if _, ok := tracker.Refresh(pod); ok {
		t.Fatal("the pod may go to the new node unchecked")
	}
	<-woken
	if tracker.Last(pod.UID).Fit(platform.NodeOf(nodeOf(arm64))) {
		t.Error("the new node fits")
	}
}
