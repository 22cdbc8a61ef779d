package registry

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"k8s.io/component-base/metrics/testutil"

	"github.com/berth-scheduler/berth/pkg/apis/config"
	"github.com/berth-scheduler/berth/pkg/internal/kube/metrics"
	"github.com/berth-scheduler/berth/test/testbed/images"
)

const amd64, arm64 = "linux/amd64", "linux/arm64"

func TestConcurrentLookupsAreMerged(t *testing.T) {
	registry := startRegistry(t, images.Bearer, true)
	image, _ := registry.Push("app:1", images.Index(amd64))
	r := newRig(t, trusting(registry))
	var replicas sync.WaitGroup
	for i := range 500 {
		replicas.Go(func() { r.expect(Request{Image: image, Namespace: fmt.Sprint(i % 7)}, amd64) })
	}
	replicas.Wait()
	expectRequests(t, registry, 0, 1)
}

func TestTagsAreRevalidatedAndDigestsAreNot(t *testing.T) {
	registry := startRegistry(t, images.Open, false)
	image, sum := registry.Push("app:1", images.Index(amd64))
	r := newRig(t, trusting(registry))
	always, pinned := Request{Image: image, Always: true}, Request{Image: image + "@" + sum.String(), Always: true}
	r.expect(always, amd64)
	r.expect(pinned, amd64)
	r.time.Step(AlwaysMaxAge)
	r.expect(Request{Image: image}, amd64)
	expectRequests(t, registry, 0, 2)
	r.expect(always, amd64)
	expectRequests(t, registry, 1, 2)

	registry.Push("app:1", images.Index(arm64))
	r.time.Step(AlwaysMaxAge)
	r.expect(always, arm64)
	expectRequests(t, registry, 2, 3)
	r.time.Step(1000 * time.Hour)
	r.expect(pinned, amd64)
	r.expect(Request{Image: registry.Host + "/app@" + sum.String()}, amd64)
	expectRequests(t, registry, 2, 3)
}

func TestContentMustMatchItsDigest(t *testing.T) {
	registry := startRegistry(t, images.Open, false)
	_, sum := registry.Push("app:1", images.Index(amd64))
	registry.SetFault(func(w http.ResponseWriter, _ *http.Request) bool {
		_, _ = fmt.Fprint(w, `{"manifests": []}`)
		return true
	})
	newRig(t, trusting(registry)).expect(Request{Image: registry.Host + "/app@" + sum.String()}, "Malformed")
}

func TestOutage(t *testing.T) {
	registry := startRegistry(t, images.Open, false)
	known, _ := registry.Push("known:1", images.Index(amd64))
	unknown, _ := registry.Push("unknown:1", images.Index(arm64))
	r := newRig(t, trusting(registry))
	r.expect(Request{Image: known}, amd64)
	registry.SetFault(images.Fail(http.StatusInternalServerError))
	r.time.Step(TagMaxAge)
	r.expect(Request{Image: known}, amd64)
	if answer, _ := r.Peek(Request{Image: known}); !answer.Stale {
		t.Error("the last good answer passes for a fresh one")
	}

	before := len(registry.Requests())
	for range 8 { // Seconds 0, 1, 3 and 7 are due.
		r.expect(Request{Image: unknown, Again: true}, "ServerError")
		r.time.Step(time.Second)
	}
	if asked := len(registry.Requests()) - before; asked != 4 {
		t.Errorf("%d requests in 8 seconds of failure, want 4", asked)
	}
	registry.SetFault(nil)
	r.time.Step(maxBackoff)
	r.expect(Request{Image: unknown}, arm64)
	if r.Lookup(t.Context(), Request{Image: known}).Stale {
		t.Error("a confirmed answer is still stale")
	}
}

func TestRetryAfterSilencesOneCredential(t *testing.T) {
	registry := startRegistry(t, images.Bearer, true)
	registry.SetPassword("ann", "pw")
	known, _ := registry.Push("known:1", images.Index(amd64))
	other, _ := registry.Push("other:1", images.Index(arm64))
	r := newRig(t, trusting(registry))
	r.setSecret("ann/pull", registry.Host, "ann", "pw")
	r.expect(Request{Image: known}, amd64)
	registry.SetFault(func(w http.ResponseWriter, req *http.Request) bool {
		w.Header().Set("Retry-After", "600")
		return images.Fail(http.StatusTooManyRequests)(w, req)
	})
	r.time.Step(TagMaxAge)
	r.expect(Request{Image: known}, amd64)
	registry.SetFault(nil)

	before := len(registry.Requests())
	r.time.Step(500 * time.Second)
	r.expect(Request{Image: known}, amd64)
	r.expect(Request{Image: other}, "RateLimited")
	if asked := registry.Requests()[before:]; len(asked) > 0 {
		t.Errorf("asked before the time was up: %v", asked)
	}
	r.expect(Request{Image: other, Namespace: "ann", PullSecrets: []string{"pull"}}, arm64)
	r.time.Step(100 * time.Second)
	r.expect(Request{Image: other}, arm64)
}

func TestRetryAfter(t *testing.T) {
	now := time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	for header, want := range map[string]time.Duration{
		"7": 7 * time.Second, "Thu, 01 Jan 2026 00:02:00 GMT": 2 * time.Minute, "99999999999999": maxRetryAfter, "-1": 0, "soon": 0,
	} {
		if got := retryAfter(header, now); got != want {
			t.Errorf("retryAfter(%q) = %v", header, got)
		}
	}
}

func TestSlowRegistriesTimeOut(t *testing.T) {
	drip := func(w http.ResponseWriter, r *http.Request) bool {
		for r.Context().Err() == nil {
			_, _ = fmt.Fprint(w, " ")
			_ = http.NewResponseController(w).Flush()
			<-time.After(10 * time.Millisecond)
		}
		return true
	}
	for _, fault := range []images.Fault{images.Hang, drip} {
		registry := startRegistry(t, images.Open, false)
		registry.SetFault(fault)
		args := trusting(registry)
		args.LookupTimeout.Duration = 100 * time.Millisecond
		newRig(t, args).expect(Request{Image: registry.Host + "/app:1"}, "Timeout")
	}
}

func TestABacklogDelaysNobodyElse(t *testing.T) {
	slow, healthy := startRegistry(t, images.Open, false), startRegistry(t, images.Open, false)
	sameHost, _ := slow.Push("fine:1", images.Index(amd64))
	otherHost, _ := healthy.Push("fine:1", images.Index(arm64))
	var hanging atomic.Int32
	slow.SetFault(func(w http.ResponseWriter, req *http.Request) bool {
		return strings.Contains(req.URL.Path, "/stuck") && hanging.Add(1) > 0 && images.Hang(w, req)
	})
	args := trusting(slow, healthy)
	args.LookupTimeout.Duration = time.Hour
	r := newRig(t, args)
	ctx, leave := context.WithCancel(t.Context())
	var waiters sync.WaitGroup
	flood := func(namespace string, wantHanging int32) {
		for i := range 200 {
			waiters.Go(func() {
				r.Lookup(ctx, Request{Image: fmt.Sprintf("%s/stuck-%s-%d", slow.Host, namespace, i), Namespace: namespace})
			})
		}
		eventually(t, "all are in line", func() bool {
			r.slots.mu.Lock()
			defer r.slots.mu.Unlock()
			line := r.slots.lines[lineKey{host: slow.Host, namespace: namespace}]
			return line != nil && line.users == 200 && hanging.Load() == wantHanging
		})
	}
	flood("a", slotsPerNamespace)
	r.expect(Request{Image: sameHost, Namespace: "b"}, amd64)
	flood("c", slotsPerHost)
	flood("d", slotsPerHost)
	r.expect(Request{Image: otherHost, Namespace: "a"}, arm64)

	leave()
	waiters.Wait()
	slow.Close()
	eventually(t, "nothing is left", func() bool {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.slots.mu.Lock()
		defer r.slots.mu.Unlock()
		return len(r.slots.lines)+len(r.flights) == 0
	})
}

func TestMirrors(t *testing.T) {
	origin, broken, hung, mirror := startRegistry(t, images.Basic, true), startRegistry(t, images.Open, false), startRegistry(t, images.Open, false), startRegistry(t, images.Open, true)
	origin.SetPassword("ann", "pw")
	broken.SetFault(images.Fail(http.StatusBadGateway))
	hung.SetFault(images.Hang)
	mirror.Push("cache/app:1", images.Index(arm64))
	origin.Push("app:1", images.Index(amd64))
	origin.Push("private/app:1", images.Index(amd64))
	withMirrors := func(urls ...string) *rig {
		args := trusting(origin, mirror)
		args.LookupTimeout.Duration = 4 * time.Second
		for _, url := range urls {
			args.Registries[0].Mirrors = append(args.Registries[0].Mirrors, config.Mirror{URL: url})
		}
		return newRig(t, args)
	}
	app := Request{Image: origin.Host + "/app:1"}
	withMirrors(broken.URL(), mirror.URL()+"/cache/").expect(app, arm64)
	if asked := mirror.Requests()[0]; asked.Query != "ns="+strings.Replace(origin.Host, ":", "%3A", 1) || len(origin.Requests()) > 0 {
		t.Errorf("the mirror was asked %+v, and the origin %v", asked, origin.Requests())
	}
	withMirrors(hung.URL()).expect(app, amd64)

	mirror.SetFault(func(w http.ResponseWriter, req *http.Request) bool {
		if req.Header.Get("Authorization") != "" {
			t.Error("the mirror was shown the origin's credentials")
		}
		w.Header().Set("WWW-Authenticate", `Basic realm="mirror"`)
		return images.Fail(http.StatusUnauthorized)(w, req)
	})
	r := withMirrors(mirror.URL())
	r.setSecret("ann/pull", origin.Host, "ann", "pw")
	r.expect(Request{Image: origin.Host + "/private/app:1", Namespace: "ann", PullSecrets: []string{"pull"}}, amd64)
}

func TestEndpoints(t *testing.T) {
	for mirror, want := range map[string]string{
		"https://m":          "https://m/v2/library/app",
		"https://m/p":        "https://m/v2/p/library/app https://m/p/v2/library/app",
		"https://m/v2/p/q":   "https://m/v2/p/q/library/app",
		"http://m:80/p/v2/":  "http://m:80/p/v2/library/app",
		"https://not-listed": "",
	} {
		h, err := newHosts(&config.ImagePlatformArgs{
			Registries:        []config.Registry{{Host: "index.docker.io", Mirrors: []config.Mirror{{URL: mirror}}}},
			AllowedRegistries: []string{"m", "m:80", "docker.io"},
		})
		ref, _ := ParseReference("app")
		var got []string
		for _, e := range h.endpoints(ref) {
			got = append(got, fmt.Sprintf("%s://%s%s/%s", e.scheme, e.host, e.root, e.repository))
		}
		want = strings.TrimSpace(want + " https://registry-1.docker.io/v2/library/app")
		if err != nil || strings.Join(got, " ") != want {
			t.Errorf("%s: got %v, %v", mirror, got, err)
		}
	}
}

func TestRefusedWithoutAsking(t *testing.T) {
	registry := startRegistry(t, images.Open, false)
	args := trusting(registry)
	args.AllowedRegistries = []string{"other.example"}
	r := newRig(t, args)
	metrics.Register()
	metrics.Lookups.Reset()
	for range 3 {
		if answer, known := r.Peek(Request{Image: registry.Host + "/app:1"}); !known || answer.Failure != NotAllowed {
			t.Errorf("a pod would wait for a look-up that asks nobody: got %+v, %t", answer, known)
		}
	}
	if counted, err := testutil.GetCounterMetricValue(metrics.Lookups.WithLabelValues(string(NotAllowed))); counted != 1 {
		t.Errorf("three pods of one image count as %v look-ups: %v", counted, err)
	}
	r.expect(Request{Image: registry.Host + "/app:1"}, "NotAllowed")
	for _, image := range []string{"", registry.Host + "/UPPER:1", "a b", "app:", "app@sha256:short", "https://host/app", strings.Repeat("a", 2000)} {
		r.expect(Request{Image: image}, "InvalidName")
	}
	expectRequests(t, registry, 0, 0)
}
