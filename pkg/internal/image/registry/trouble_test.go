package registry

import (
	"fmt"
	"maps"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/berth-scheduler/berth/test/testbed/images"
)

// only limits a fault to the requests whose path holds a text. The others take 0.3 s.
func only(text string, fault images.Fault) images.Fault {
	return func(w http.ResponseWriter, req *http.Request) bool {
		if strings.Contains(req.URL.Path, text) {
			return fault(w, req)
		}
		return images.Slow(300*time.Millisecond)(w, req)
	}
}

// behind looks up good images that arrive after some called bad, and returns the outcomes of the good ones.
func (r *rig) behind(bad int, host string, good int, request func(int) Request) map[string]int {
	var ahead sync.WaitGroup
	defer ahead.Wait()
	ahead.Go(func() {
		r.burst(bad, func(i int) Request { return Request{Image: fmt.Sprintf("%s/bad-%d:1", host, i)} })
	})
	synctest.Wait()
	got, _ := r.burst(good, request)
	return got
}

func TestBadImagesAtTheHeadOfALineDoNotFreeIt(t *testing.T) {
	for name, fault := range map[string]images.Fault{"hung": images.Hang, "failing": images.Fail(http.StatusInternalServerError)} {
		registry := startRegistry(t, images.Open, false)
		request := pushMany(registry, 40, images.Single(arm64))
		registry.SetFault(only("/bad-", fault))
		inVirtualTime(t, func(t *testing.T, r *rig) {
			if got := r.behind(40, registry.Host, 40, request); got[arm64] != 40 {
				t.Errorf("behind %s images: %v", name, got)
			}
			if len(r.probes.waiting)+len(r.probes.running) > 0 {
				t.Errorf("left over: %v, %v", r.probes.waiting, r.probes.running)
			}
		}, registry)
	}
}

func TestOnlyTheRegistryCountsAsAnswering(t *testing.T) {
	for name, tc := range map[string]struct {
		origin, mirror images.Fault
		want           map[string]int
		most           time.Duration
	}{
		"its mirror is down":    {images.Fail(http.StatusForbidden), images.Fail(http.StatusServiceUnavailable), map[string]int{"Unauthorized": 40}, 2 * lookupTimeout},
		"only its mirror is up": {images.Hang, nil, map[string]int{"Timeout": 40}, lookupTimeout},
	} {
		origin, mirror := startRegistry(t, images.Open, false), startRegistry(t, images.Open, false)
		request := pushMany(origin, 40, images.Single(arm64))
		origin.SetFault(tc.origin)
		mirror.SetFault(tc.mirror)
		inVirtualTime(t, func(t *testing.T, r *rig) {
			r.credentials.hosts = mirrored(t, origin, mirror).credentials.hosts
			if got, took := r.burst(40, request); !maps.Equal(got, tc.want) || took > tc.most {
				t.Errorf("%s: got %v after %v", name, got, took)
			}
		}, origin, mirror)
	}
}

func TestRetryAfterSilencesOnlyTheHostThatSaidIt(t *testing.T) {
	registry, store := startRegistry(t, images.Open, false), startRegistry(t, images.Open, false)
	request := pushMany(registry, 2, images.Single(arm64))
	good, _ := registry.Push("good:1", images.Single(arm64))
	registry.SetFault(only("/app-", func(w http.ResponseWriter, req *http.Request) bool {
		http.Redirect(w, req, store.URL()+req.URL.Path, http.StatusTemporaryRedirect)
		return true
	}))
	store.SetFault(limited(0, "3600"))
	inVirtualTime(t, func(t *testing.T, r *rig) {
		began := time.Now()
		r.expect(request(0), "RateLimited")
		r.expect(request(1), "RateLimited")
		if asked := len(store.Requests()); asked != 1 || time.Since(began) > 0 {
			t.Errorf("the store got %d requests in %v", asked, time.Since(began))
		}
		r.expect(Request{Image: good}, arm64)
	}, registry, store)
}

func TestWaitingForAQuotaThatOthersUseIsNotTimed(t *testing.T) {
	for refusals, want := range map[int]string{3: arm64, 100: "RateLimited"} {
		registry := startRegistry(t, images.Open, false)
		registry.SetPassword("ann", "pw")
		image, _ := registry.Push("unlucky:1", images.Single(arm64))
		other := pushMany(registry, 60, images.Single(amd64))
		registry.SetFault(images.Times(refusals, "/unlucky", limited(0, "6")))
		inVirtualTime(t, func(t *testing.T, r *rig) {
			r.setSecret("ann/pull", registry.Host, "ann", "pw")
			var others sync.WaitGroup
			others.Go(func() {
				for i := range 60 {
					r.expect(Request{Image: other(i).Image, Namespace: "ann", PullSecrets: []string{"pull"}}, amd64)
					time.Sleep(time.Second)
				}
			})
			if got, took := r.burst(1, func(int) Request { return Request{Image: image} }); got[want] != 1 || took > time.Minute {
				t.Errorf("after %d refusals: %v in %v", refusals, got, took)
			}
			others.Wait()
		}, registry)
	}
}

func TestATokenThatExpiresDuringALookUpIsReplaced(t *testing.T) {
	for _, status := range []int{400, 401, 403} {
		registry := startRegistry(t, images.Bearer, false)
		image, _ := registry.Push("app:1", images.Single(arm64))
		var first atomic.Value
		registry.SetFault(func(w http.ResponseWriter, req *http.Request) bool {
			shown := req.Header.Get("Authorization")
			if shown != "" {
				first.CompareAndSwap(nil, shown)
			}
			return shown == first.Load() && strings.Contains(req.URL.Path, "/blobs/") && images.Fail(status)(w, req)
		})
		newRig(t, trusting(registry)).expect(Request{Image: image}, arm64)
	}
}

func TestAnImageThatOldTokensCannotSeeIsFoundWithinHalfAMinute(t *testing.T) {
	for pushed := time.Minute; pushed < 2*time.Minute; pushed += 7 * time.Second {
		registry := startRegistry(t, images.Bearer, false)
		image, _ := registry.Push("app:1", images.Single(arm64))
		inVirtualTime(t, func(t *testing.T, r *rig) {
			var blind sync.Map
			began := time.Now()
			registry.SetFault(func(w http.ResponseWriter, req *http.Request) bool {
				shown := req.Header.Get("Authorization")
				if shown != "" && time.Since(began) < pushed {
					blind.Store(shown, true)
				}
				_, hidden := blind.Load(shown)
				return hidden && images.Fail(http.StatusNotFound)(w, req)
			})
			for req := (Request{Image: image}); r.Lookup(t.Context(), req).Failure != ""; req.Again = true {
				time.Sleep(time.Second)
			}
			if late := time.Since(began) - pushed; late < 0 || late > 30*time.Second {
				t.Errorf("pushed after %v, and found %v later", pushed, late)
			}
		}, registry)
	}
}

func TestARefusalDoesNotProveThatAChildIsThere(t *testing.T) {
	registry := startRegistry(t, images.Open, false)
	image, _ := registry.Push("app:1", images.IndexOf(entryFor(amd64), entryFor(arm64).Gone()))
	registry.SetFault(images.Times(2, "sha256", images.Fail(http.StatusForbidden)))
	r := newRig(t, trusting(registry))
	r.expectRuns(image, amd64, arm64)
	r.time.Step(childMaxAge)
	r.expectRuns(image, amd64)
}
