package image

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/tools/cache"
	cachetesting "k8s.io/client-go/tools/cache/testing"

	"github.com/berth-scheduler/berth/pkg/apis/config"
	"github.com/berth-scheduler/berth/test/testbed/images"
)

// listingsOf returns the listings of some nodes, and the cluster that they follow.
func listingsOf(t testing.TB, nodes ...*v1.Node) (*Listings, *cachetesting.FakeControllerSource) {
	t.Helper()
	cluster := cachetesting.NewFakeControllerSource()
	for i, node := range nodes {
		node.Name = fmt.Sprint(i)
		cluster.Add(node.DeepCopy())
	}
	informer := cache.NewSharedIndexInformer(cluster, &v1.Node{}, 0, cache.Indexers{})
	listings, err := NewListings(informer)
	if err != nil {
		t.Fatal(err)
	}
	go informer.RunWithContext(t.Context())
	<-informer.HasSyncedChecker().Done()
	return listings, cluster
}

func sum(n int) string {
	return fmt.Sprintf("sha256:%064d", n)
}

func TestADigestThatANodeListsIsRead(t *testing.T) {
	both, other := images.Index(amd64, arm64), images.Single("linux/s390x")
	for name, tc := range map[string]struct {
		held   images.Content
		fate   string
		policy v1.PullPolicy
		asked  bool
		want   string
	}{
		"unfit":          {held: images.Single(amd64), asked: true, want: "hold an earlier image"},
		"an unfit index": {held: images.Index(amd64), asked: true, want: "hold an earlier image"},
		"fit":            {held: images.Single(arm64), asked: true},
		"dropped":        {held: other, fate: "dropped", asked: true},
		"the registry's": {held: both},
		"pulled again":   {held: other, policy: v1.PullAlways},
		"of another tag": {held: other, fate: "retagged"},
	} {
		r := newRig(t, config.ImagePlatformArgs{})
		_, held := r.server.Push("app:1", tc.held)
		pod := podOf(r.push("app:1", both), "")
		node := nodeOf(arm64, r.server.Host+"/app@"+held.String(), pod.Spec.Containers[0].Image)
		switch tc.fate {
		case "dropped":
			r.server.Delete("app", held.String())
		case "retagged":
			node.Status.Images[0].Names[1] += "0"
		}
		if tc.policy != "" {
			pod.Spec.Containers[0].ImagePullPolicy = tc.policy
		}
		r.copies.listings, _ = listingsOf(t, node)
		expectRefusal(t, name, refusalOn(t, r.Check(t.Context(), pod), node), tc.want)
		if asked := slices.ContainsFunc(r.server.Requests(), func(q images.Request) bool { return strings.HasSuffix(q.Path, held.String()) }); asked != tc.asked {
			t.Errorf("%s: the digest was asked for: %t", name, asked)
		}
		if tc.policy == "" {
			r.time.Step(unreadFor / 2)
			next, ok := r.Peek(pod)
			if !ok {
				t.Errorf("%s: the next pod waits", name)
			}
			expectRefusal(t, name+", for the next pod", refusalOn(t, next, node), tc.want)
		}
	}
}

func TestListedDigestsCostOnlySoMuch(t *testing.T) {
	r := newRig(t, config.ImagePlatformArgs{})
	image := r.push("app:1", images.Single(arm64))
	var nodes []*v1.Node
	for i := range 3 * maxCopies {
		nodes = append(nodes, nodeOf(arm64, r.server.Host+"/app@"+sum(i), image))
	}
	r.copies.listings, _ = listingsOf(t, nodes...)
	for i, step := range []struct {
		fault images.Fault
		want  int
	}{{nil, maxCopies}, {images.Fail(http.StatusForbidden), maxCopies}, {nil, 2 * maxCopies}} {
		r.server.SetFault(step.fault)
		r.Check(t.Context(), podOf(image, ""))
		asked := slices.DeleteFunc(r.server.Requests(), func(q images.Request) bool { return !strings.Contains(q.Path, "/manifests/sha256:0000") })
		if len(asked) != step.want {
			t.Errorf("step %d: %d requests for digests so far, want %d", i, len(asked), step.want)
		}
		r.time.Step(time.Hour)
	}
}

func TestListingsFollowTheNodes(t *testing.T) {
	first, second := "docker.io/library/app@"+sum(1), "app@"+sum(2)
	a := nodeOf(amd64, first, "docker.io/library/app:latest", "example.com/app@"+sum(3), "example.com/app:latest")
	b, c := a.DeepCopy(), nodeOf(amd64, second, "app:latest")
	listings, cluster := listingsOf(t, a, b)
	c.Name = "c"
	for i, step := range []struct {
		change func()
		want   []string
	}{
		{func() {}, []string{first}},
		{func() { cluster.Delete(a); cluster.Add(c.DeepCopy()) }, []string{second, first}},
		{func() { b.Status.Images = nil; cluster.Modify(b) }, []string{second}},
		{func() { cluster.Delete(c) }, nil},
	} {
		step.change()
		var got []string
		if wait.PollUntilContextTimeout(t.Context(), time.Millisecond, wait.ForeverTestTimeout, true, func(context.Context) (bool, error) {
			got = listings.others(Image{Name: "app", Digest: sum(0)})
			return slices.Equal(got, step.want), nil
		}) != nil {
			t.Fatalf("step %d: got %q, want %q", i, got, step.want)
		}
	}
	if len(listings.counts) > 0 {
		t.Errorf("left over: %v", listings.counts)
	}
}

// BenchmarkListings is what a pod pays where 5,000 nodes each list 50 images, and its own with the registry's digest.
func BenchmarkListings(b *testing.B) {
	var listed []v1.ContainerImage
	for k := range 50 {
		listed = append(listed, v1.ContainerImage{Names: []string{fmt.Sprint("example.com/app-", k, "@", sum(k)), fmt.Sprint("example.com/app-", k, ":1")}})
	}
	nodes := make([]*v1.Node, 5000)
	for i := range nodes {
		nodes[i] = &v1.Node{Status: v1.NodeStatus{Images: listed}}
	}
	listings, _ := listingsOf(b, nodes...)
	image := Image{Name: "example.com/app-0:1", Digest: sum(0)}
	listings.others(image)
	b.ReportAllocs()
	for b.Loop() {
		if others := listings.others(image); others != nil {
			b.Fatal(others)
		}
	}
}
