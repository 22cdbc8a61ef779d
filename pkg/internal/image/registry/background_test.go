package registry

import (
	"net/http"
	"testing"
	"time"

	clocktesting "k8s.io/utils/clock/testing"

	"github.com/berth-scheduler/berth/test/testbed/images"
)

func TestBackgroundNeverWaitsAndOutlastsItsClients(t *testing.T) {
	registry, release := startRegistry(t, images.Open, false), make(chan struct{})
	name, _ := registry.Push("app:1", images.Single("linux/arm64"))
	registry.SetFault(func(http.ResponseWriter, *http.Request) bool {
		select {
		case <-release:
		case <-t.Context().Done():
		}
		return false
	})
	background, clock := NewBackground(t.Context()), clocktesting.NewFakeClock(time.Now())
	// Each question comes through a new client, as it does from each copy of a cluster.
	expect := func(want string, wantPending, wantEnded int) {
		t.Helper()
		eventually(t, "the look-ups have ended", func() bool { _, ended := background.Progress(); return ended == wantEnded })
		client, err := New(trusting(registry), Options{Clock: clock, dial: dialLoopbackOnly, Background: background})
		if err != nil {
			t.Fatal(err)
		}
		got := outcome(client.Lookup(t.Context(), Request{Image: name, Always: true}))
		if pending, _ := background.Progress(); got != want || pending != wantPending {
			t.Fatalf("got %s with %d pending, want %s with %d", got, pending, want, wantPending)
		}
	}
	expect("Pending", 1, 0)
	expect("Pending", 1, 0)
	close(release)
	expect("linux/arm64", 0, 1)

	registry.Push("app:1", images.Single("linux/amd64"))
	clock.Step(backgroundMaxAge - time.Second)
	expect("linux/arm64", 0, 1)
	expectRequests(t, registry, 0, 1)
	clock.Step(time.Second)
	expect("linux/arm64", 0, 1)
	expect("linux/amd64", 0, 2)
}
