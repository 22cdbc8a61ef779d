package registry

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/berth-scheduler/berth/pkg/apis/config"
	"github.com/berth-scheduler/berth/pkg/internal/image/platform"
	"github.com/berth-scheduler/berth/test/testbed/images"
)

func mirrored(t *testing.T, origin, mirror *images.Registry) *rig {
	args := trusting(origin)
	args.Registries[0].Mirrors = []config.Mirror{{URL: mirror.URL()}}
	return newRig(t, args)
}

func cutAfter(body string) images.Fault {
	return func(w http.ResponseWriter, _ *http.Request) bool {
		if body != "" {
			w.Header().Set("Content-Length", "500")
			_, _ = fmt.Fprint(w, body)
			_ = http.NewResponseController(w).Flush()
		}
		panic(http.ErrAbortHandler)
	}
}

func TestAPassingFailureAtAnyStepIsRetried(t *testing.T) {
	registry := startRegistry(t, images.Bearer, false)
	image, _ := registry.Push("app:1", images.IndexOf(images.Single(arm64)))
	faults := map[string]images.Fault{"a cut connection": cutAfter(""), "a cut body": cutAfter("{")}
	for _, status := range []int{408, 429, 500, 502, 503, 504} {
		faults[fmt.Sprint(status)] = images.Fail(status)
	}
	for name, fault := range faults {
		for _, step := range []string{"/manifests/1", "/token", "/manifests/sha256", "/blobs/"} {
			registry.SetFault(images.Times(3, step, fault))
			if got := outcome(newRig(t, trusting(registry)).Lookup(t.Context(), Request{Image: image})); got != arm64 {
				t.Errorf("%s at %s: got %s", name, step, got)
			}
		}
	}

	var seen atomic.Int32
	registry.SetFault(func(w http.ResponseWriter, req *http.Request) bool {
		return seen.Add(1)%3 != 0 && faults["503"](w, req)
	})
	newRig(t, trusting(registry)).expect(Request{Image: image}, arm64)
}

func TestRetriesEnd(t *testing.T) {
	for status, want := range map[int]int{503: 1 + maxRetries, 400: 1, 403: 1, 404: 1, 501: 1} {
		registry := startRegistry(t, images.Open, false)
		registry.SetFault(images.Fail(status))
		r := newRig(t, trusting(registry))
		began := r.time.Now()
		r.expect(Request{Image: registry.Host + "/app:1"}, string(statusError(status).failure()))
		if asked := len(registry.Requests()); asked != want || r.time.Since(began) > 4*time.Second {
			t.Errorf("on %d: %d requests in %v", status, asked, r.time.Since(began))
		}
	}
}

func TestANameThatDoesNotResolveIsNotRetried(t *testing.T) {
	var dials atomic.Int32
	client, err := New(trusting(), Options{dial: func(context.Context, string, string, func(netip.Addr) error) (net.Conn, error) {
		dials.Add(1)
		return nil, &net.OpError{Op: "dial", Err: &net.DNSError{IsNotFound: true}}
	}})
	if err != nil {
		t.Fatal(err)
	}
	if got := client.Lookup(t.Context(), Request{Image: "none.example/app"}).Failure; got != Unreachable || dials.Load() != 1 {
		t.Errorf("got %s after %d dials", string(got), dials.Load())
	}
}

func TestAMirrorIsRetriedOnlyIfNoOtherHostAnswers(t *testing.T) {
	origin, mirror := startRegistry(t, images.Open, false), startRegistry(t, images.Open, false)
	both, _ := origin.Push("both:1", images.Single(amd64))
	mirror.Push("both:1", images.Single(arm64))
	mirror.Push("cached:1", images.Single(arm64))
	for image, want := range map[string]string{both: amd64, origin.Host + "/cached:1": arm64} {
		mirror.SetFault(images.Times(1, "", images.Fail(http.StatusServiceUnavailable)))
		mirrored(t, origin, mirror).expect(Request{Image: image}, want)
	}
}

func TestAnyRefusedTokenIsReplaced(t *testing.T) {
	for _, status := range []int{400, 401, 403, 404, 500} {
		registry := startRegistry(t, images.Bearer, false)
		first, _ := registry.Push("app:1", images.Single(amd64))
		second, _ := registry.Push("app:2", images.Single(arm64))
		var old atomic.Value
		registry.SetFault(func(_ http.ResponseWriter, req *http.Request) bool {
			old.Store(req.Header.Get("Authorization"))
			return false
		})
		r := newRig(t, trusting(registry))
		r.expect(Request{Image: first}, amd64)
		registry.SetFault(func(w http.ResponseWriter, req *http.Request) bool {
			return req.Header.Get("Authorization") == old.Load() && images.Fail(status)(w, req)
		})
		r.expect(Request{Image: second}, arm64)
	}
}

func TestARedirectsChallengeIsAnsweredWithoutCredentials(t *testing.T) {
	for _, auth := range []images.Auth{images.Basic, images.Bearer} {
		front, back := startRegistry(t, auth, true), startRegistry(t, images.Bearer, true)
		front.SetPassword("ann", "pw")
		back.Push("app:1", images.Single(arm64))
		back.Push("private/app:1", images.Single(arm64))
		back.SetPassword("ann", "pw")
		var shown atomic.Value
		front.SetFault(func(w http.ResponseWriter, req *http.Request) bool {
			if req.URL.Path == "/token" || req.Header.Get("Authorization") == "" {
				return false
			}
			shown.Store(req.Header.Get("Authorization"))
			http.Redirect(w, req, back.URL()+strings.Replace(req.URL.Path, "private/", "", 1), http.StatusTemporaryRedirect)
			return true
		})
		back.SetFault(func(_ http.ResponseWriter, req *http.Request) bool {
			if _, _, basic := req.BasicAuth(); basic || req.Header.Get("Authorization") == shown.Load() {
				t.Errorf("%s was shown the first host's password or token", req.URL.Path)
			}
			return false
		})
		r := newRig(t, trusting(front, back))
		r.setSecret("ann/pull", front.Host, "ann", "pw")
		r.expect(Request{Image: front.Host + "/private/app:1", Namespace: "ann", PullSecrets: []string{"pull"}}, arm64)
		r.expect(Request{Image: front.Host + "/private/private/app:1", Namespace: "ann", PullSecrets: []string{"pull"}}, "Unauthorized")
	}
}

func kind(text string) platform.Node {
	p, _ := platform.Parse(text)
	return platform.NodeFor(p)
}

func (r *rig) expectRuns(image string, want ...string) {
	r.t.Helper()
	answer := r.Lookup(r.t.Context(), Request{Image: image, Always: true})
	var got []string
	for _, p := range []string{amd64, arm64} {
		if answer.Image.RunsOn(kind(p)) {
			got = append(got, p)
		}
	}
	if fmt.Sprint(got) != fmt.Sprint(want) || answer.Failure != "" {
		r.t.Errorf("%s runs on %v, want %v; failure %q", image, got, want, string(answer.Failure))
	}
}

func entryFor(p string) images.Content { return images.Single(p).As(p) }

func TestAMissingChild(t *testing.T) {
	for name, lacking := range map[string]images.Content{
		"manifest":        entryFor(arm64).Gone(),
		"nested-index":    images.Index(arm64).As(arm64).Gone(),
		"nested-manifest": images.IndexOf(entryFor(arm64).Gone()).As(arm64),
	} {
		t.Run(name, func(t *testing.T) {
			origin, mirror := startRegistry(t, images.Open, false), startRegistry(t, images.Open, false)
			broken := images.IndexOf(entryFor(amd64), lacking)
			lacking.Missing = false
			if lacking.IsIndex {
				lacking.Children = []images.Content{entryFor(arm64)}
			}
			whole := images.IndexOf(entryFor(amd64), lacking)
			image, _ := origin.Push("app:1", broken)
			mirror.Push("app:1", broken)
			r := newRig(t, trusting(origin))
			r.expectRuns(image, amd64)
			mirrored(t, origin, mirror).expectRuns(image, amd64)

			origin.Push("app:1", whole)
			mirrored(t, origin, mirror).expectRuns(image, amd64, arm64)
			r.time.Step(AlwaysMaxAge)
			r.expectRuns(image, amd64)
			r.time.Step(childMaxAge)
			r.expectRuns(image, amd64, arm64)
		})
	}
	registry := startRegistry(t, images.Open, false)
	image, _ := registry.Push("app:1", images.IndexOf(images.Single(amd64).Gone()))
	newRig(t, trusting(registry)).expectRuns(image)
}

func TestOnly404MakesAChildMissing(t *testing.T) {
	origin, mirror := startRegistry(t, images.Open, false), startRegistry(t, images.Open, false)
	content := images.IndexOf(entryFor(amd64), entryFor(arm64).Gone())
	image, _ := origin.Push("app:1", content)
	mirror.Push("app:1", content)
	for _, status := range []int{400, 403, 405, 429, 500} {
		origin.SetFault(images.Times(100, "sha256", images.Fail(status)))
		newRig(t, trusting(origin)).expectRuns(image, amd64, arm64)
		mirrored(t, origin, mirror).expectRuns(image, amd64, arm64)
	}
	onlyMirror := trusting(origin)
	onlyMirror.Registries[0].Mirrors, onlyMirror.AllowedRegistries = []config.Mirror{{URL: mirror.URL()}}, []string{mirror.Host}
	newRig(t, onlyMirror).expectRuns(image, amd64, arm64) // The registry that may not be asked may have it.

	r := newRig(t, trusting(origin))
	origin.SetFault(images.Times(100, "sha256", images.Fail(http.StatusBadGateway)))
	r.expectRuns(image, amd64, arm64)
	origin.SetFault(images.Times(3, "sha256", images.Fail(http.StatusBadGateway)))
	r.time.Step(childMaxAge)
	r.expectRuns(image, amd64)
}

func TestChildrenAreAskedAboutOnceAndOnlyIfANodePicksThem(t *testing.T) {
	registry := startRegistry(t, images.Bearer, false)
	content := images.IndexOf(entryFor(amd64), entryFor(arm64).Gone(), entryFor("linux/s390x"), entryFor("linux/amd64/v3"), entryFor("wasi/wasm"), entryFor(images.Attestation))
	image, _ := registry.Push("app:1", content)
	alias, _ := registry.Push("app:2", content)
	expect := func(children, heads, gets int) {
		t.Helper()
		expectRequests(t, registry, heads, gets)
		if got := registry.Children(); got != children {
			t.Errorf("%d HEAD for children, want %d", got, children)
		}
	}
	r := newRig(t, trusting(registry))
	nodes := []platform.Node{kind(amd64)}
	r.nodes = func() []platform.Node { return nodes }
	r.expectRuns(image, amd64, arm64)
	expect(1, 0, 1)

	nodes = []platform.Node{kind(amd64), kind(arm64)}
	if _, ok := r.Peek(Request{Image: image}); ok {
		t.Error("the answer passes for one about a new kind of node")
	}
	r.expectRuns(image, amd64)
	expect(2, 0, 1)
	r.time.Step(AlwaysMaxAge)
	r.expectRuns(image, amd64)
	r.expectRuns(alias, amd64)
	expect(2, 1, 2)

	newRig(t, trusting(registry)).expectRuns(image, amd64) // With no cluster, s390x counts too.
	expect(5, 1, 3)
}
