package registry

import (
	"context"
	"crypto/rand"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-scheduler/berth/pkg/internal/image/platform"
	"github.com/berth-scheduler/berth/test/testbed/images"
)

const lookupTimeout = 10 * time.Second

// pipes is a listener that is dialled in memory.
type pipes struct {
	conns  chan net.Conn
	closed chan struct{}
}

func (p *pipes) Accept() (net.Conn, error) {
	select {
	case conn := <-p.conns:
		return conn, nil
	case <-p.closed:
		return nil, net.ErrClosed
	}
}

func (p *pipes) Close() error   { close(p.closed); return nil }
func (p *pipes) Addr() net.Addr { return &net.TCPAddr{} }

// inVirtualTime runs a test whose client reaches the registries in memory, so that time passes only when all
// are waiting, and then at once. The rig's own clock is not used.
func inVirtualTime(t *testing.T, test func(t *testing.T, r *rig), registries ...*images.Registry) {
	synctest.Test(t, func(t *testing.T) {
		listeners := map[string]*pipes{}
		for _, registry := range registries {
			listener, server := &pipes{make(chan net.Conn), make(chan struct{})}, &http.Server{Handler: registry}
			listeners[registry.Host] = listener
			go func() { _ = server.Serve(listener) }()
			defer server.Close()
		}
		dial := func(_ context.Context, _, address string, _ func(netip.Addr) error) (net.Conn, error) {
			if listeners[address] == nil {
				return nil, errNoNetwork
			}
			near, far := net.Pipe()
			listeners[address].conns <- far
			return near, nil
		}
		args, r := trusting(registries...), &rig{t: t}
		args.LookupTimeout.Duration = lookupTimeout
		var err error
		if r.Client, err = New(args, Options{dial: dial, Secrets: r.secret}); err != nil {
			t.Fatal(err)
		}
		test(t, r)
		time.Sleep(time.Hour) // Look-ups outlast their callers.
	})
}

// burst looks n images up at once, and returns the number of each outcome and how long the last took.
func (r *rig) burst(n int, request func(i int) Request) (map[string]int, time.Duration) {
	var (
		mu  sync.Mutex
		all sync.WaitGroup
	)
	outcomes, began := map[string]int{}, time.Now()
	for i := range n {
		all.Go(func() {
			got := outcome(r.Lookup(r.t.Context(), request(i)))
			mu.Lock()
			defer mu.Unlock()
			outcomes[got]++
		})
	}
	all.Wait()
	return outcomes, time.Since(began)
}

func pushMany(registry *images.Registry, n int, content images.Content) func(int) Request {
	for i := range n {
		registry.Push(fmt.Sprintf("app-%d:1", i), content)
	}
	return func(i int) Request { return Request{Image: fmt.Sprintf("%s/app-%d:1", registry.Host, i), Always: true} }
}

// limited answers 429 to all but a few requests a second.
func limited(perSecond int, retryAfter string) images.Fault {
	var mu sync.Mutex
	served := map[int64]int{}
	return func(w http.ResponseWriter, req *http.Request) bool {
		mu.Lock()
		served[time.Now().Unix()]++
		over := served[time.Now().Unix()] > perSecond
		mu.Unlock()
		if over {
			w.Header().Set("Retry-After", retryAfter)
		}
		return over && images.Fail(http.StatusTooManyRequests)(w, req)
	}
}

func TestABurstOfNewImages(t *testing.T) {
	for name, tc := range map[string]struct {
		fault       images.Fault
		atLeast     map[string]int
		least, most time.Duration
	}{
		"slow":                  {images.Slow(300 * time.Millisecond), map[string]int{arm64: 300}, 4 * lookupTimeout, time.Minute},
		"limited":               {limited(40, ""), map[string]int{arm64: 300}, 2 * lookupTimeout, 2 * time.Minute},
		"limited, and says so":  {limited(40, "2"), map[string]int{arm64: 300}, 2 * lookupTimeout, 2 * time.Minute},
		"hung":                  {images.Hang, map[string]int{"Timeout": 300}, lookupTimeout, lookupTimeout},
		"too slow for all this": {images.Slow(2400 * time.Millisecond), map[string]int{arm64: 248, "Timeout": 1}, maxWait, maxWait},
	} {
		t.Run(name, func(t *testing.T) {
			registry := startRegistry(t, images.Bearer, false)
			request := pushMany(registry, 300, images.Single(arm64))
			registry.SetFault(tc.fault)
			inVirtualTime(t, func(t *testing.T, r *rig) {
				got, took := r.burst(300, request)
				for outcome, n := range tc.atLeast {
					if got[outcome] < n || took < tc.least || took > tc.most {
						t.Errorf("got %v after %v", got, took)
					}
				}
			}, registry)
		})
	}
}

func TestARegistryThatStopsAnsweringFreesItsLine(t *testing.T) {
	for name, fault := range map[string]images.Fault{"hung": images.Hang, "failing": images.Fail(http.StatusBadGateway)} {
		broken, healthy := startRegistry(t, images.Open, false), startRegistry(t, images.Open, false)
		request, elsewhere := pushMany(broken, 300, images.Single(arm64)), pushMany(healthy, 300, images.Single(amd64))
		broken.SetFault(images.Slow(300 * time.Millisecond))
		healthy.SetFault(images.Slow(300 * time.Millisecond))
		inVirtualTime(t, func(t *testing.T, r *rig) {
			const breaks = 12100 * time.Millisecond
			time.AfterFunc(breaks, func() { broken.SetFault(fault) })
			go func() {
				if got, took := r.burst(300, elsewhere); got[amd64] != 300 || took > 23*time.Second {
					t.Errorf("%s: the other registry gave %v after %v", name, got, took)
				}
			}()
			if got, took := r.burst(300, request); got[arm64] != 160 || took > breaks+lookupTimeout {
				t.Errorf("%s: got %v after %v", name, got, took)
			}
		}, broken, healthy)
	}
}

func TestABurstOfMovedTagsIsFollowed(t *testing.T) {
	registry := startRegistry(t, images.Open, false)
	request := pushMany(registry, 100, images.Single(arm64))
	inVirtualTime(t, func(t *testing.T, r *rig) {
		r.burst(100, request)
		time.Sleep(AlwaysMaxAge)
		pushMany(registry, 100, images.Single(amd64))
		registry.SetFault(images.Slow(300 * time.Millisecond))
		if got, _ := r.burst(100, request); got[amd64] != 100 {
			t.Errorf("from a slow registry: %v", got)
		}
		time.Sleep(AlwaysMaxAge)
		registry.SetFault(images.Hang)
		if got, took := r.burst(100, request); got[amd64] != 100 || took != revalidationTimeout {
			t.Errorf("from a hung registry: %v after %v", got, took)
		}
	}, registry)
}

func TestABurstOfChildrenForANewKindOfNodeIsChecked(t *testing.T) {
	registry := startRegistry(t, images.Open, false)
	request := pushMany(registry, 100, images.IndexOf(entryFor(amd64), entryFor(arm64).Gone()))
	inVirtualTime(t, func(t *testing.T, r *rig) {
		r.nodes = func() []platform.Node { return []platform.Node{kind(amd64)} }
		r.burst(100, request)
		r.nodes = func() []platform.Node { return []platform.Node{kind(amd64), kind(arm64)} }
		registry.SetFault(images.Slow(300 * time.Millisecond))
		if r.burst(100, request); registry.Children() != 200 {
			t.Errorf("%d children were asked about", registry.Children())
		}
	}, registry)
}

func TestTheLineForSecretsIsNotTimed(t *testing.T) {
	registry := startRegistry(t, images.Basic, false)
	registry.SetPassword("ann", "pw")
	image, _ := registry.Push("private/app:1", images.Single(arm64))
	inVirtualTime(t, func(t *testing.T, r *rig) {
		r.setSecret("ann/pull", registry.Host, "ann", "pw")
		r.credentials.secrets = func(ctx context.Context, namespace, _ string) (*v1.Secret, error) {
			time.Sleep(300 * time.Millisecond)
			return r.secret(ctx, namespace, "pull")
		}
		got, took := r.burst(100, func(i int) Request {
			return Request{Image: image, Namespace: "ann", PullSecrets: []string{fmt.Sprint(i)}}
		})
		if got[arm64] != 100 || took <= lookupTimeout {
			t.Errorf("got %v after %v", got, took)
		}
	}, registry)
}

func TestACallersDeadlineHolds(t *testing.T) {
	onHead := func(w http.ResponseWriter, req *http.Request) bool {
		return req.Method == http.MethodHead && images.Hang(w, req)
	}
	for want, fault := range map[string]images.Fault{"Timeout": images.Hang, "ServerError": images.Fail(http.StatusBadGateway), arm64: onHead} {
		registry := startRegistry(t, images.Open, false)
		image, _ := registry.Push("app:1", images.Index(arm64))
		registry.SetFault(fault)
		inVirtualTime(t, func(t *testing.T, r *rig) {
			ctx, cancel := context.WithTimeout(t.Context(), time.Second)
			defer cancel()
			began := time.Now()
			if got := outcome(r.Lookup(ctx, Request{Image: image})); got != want || time.Since(began) != time.Second {
				t.Errorf("got %s after %v, want %s", got, time.Since(began), want)
			}
		}, registry)
	}
}

// spacing records when something was asked. Requests at one instant are one query.
type spacing struct {
	mu    sync.Mutex
	times []time.Time
}

func (s *spacing) note() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if n := len(s.times); n == 0 || time.Now().After(s.times[n-1]) {
		s.times = append(s.times, time.Now())
	}
}

func (s *spacing) expect(t *testing.T, what string, from time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.times) == 0 || s.times[len(s.times)-1].Before(from) {
		t.Errorf("%s: not asked any more", what)
	}
	for i := 1; i < len(s.times); i++ {
		if gap := s.times[i].Sub(s.times[i-1]); s.times[i].After(from) && gap < 5*time.Second {
			t.Errorf("%s: asked again after %v", what, gap)
			return
		}
	}
}

func TestWaitingPodsBackOffThoughEveryTokenIsNew(t *testing.T) {
	for _, status := range []int{http.StatusNotFound, http.StatusForbidden, http.StatusServiceUnavailable} {
		registry := startRegistry(t, images.Open, false)
		image, _ := registry.Push("app:1", images.Single(arm64))
		var requests, reads spacing
		registry.SetFault(func(w http.ResponseWriter, req *http.Request) bool {
			requests.note()
			return images.Fail(status)(w, req)
		})
		inVirtualTime(t, func(t *testing.T, r *rig) {
			r.credentials.secrets = func(ctx context.Context, namespace, name string) (*v1.Secret, error) {
				reads.note()
				r.setSecret("ann/pull", registry.Host, "ann", rand.Text())
				return r.secret(ctx, namespace, name)
			}
			var pods sync.WaitGroup
			var placed atomic.Int32
			began := time.Now()
			for i := range 10 {
				pods.Go(func() {
					time.Sleep(time.Duration(i) * 130 * time.Millisecond)
					req := Request{Image: image, Namespace: "ann", PullSecrets: []string{"pull"}}
					for ; time.Since(began) < 5*time.Minute; req.Again = true {
						if r.Lookup(t.Context(), req).Failure == "" {
							placed.Add(1)
							return
						}
						time.Sleep(time.Second)
					}
				})
			}
			time.Sleep(2 * time.Minute)
			requests.expect(t, fmt.Sprint("the registry, on ", status), began.Add(20*time.Second))
			reads.expect(t, fmt.Sprint("the Secret, on ", status), began.Add(20*time.Second))
			registry.SetFault(nil)
			time.Sleep(maxBackoff + time.Second)
			if placed.Load() != 10 {
				t.Errorf("on %d: %d pods have their answer", status, placed.Load())
			}
			pods.Wait()
		}, registry)
	}
}

func TestRetryAfterIsWaitedOutIfThereIsTime(t *testing.T) {
	for seconds, tc := range map[string]struct {
		want string
		took time.Duration
	}{"7": {arm64, 7 * time.Second}, "11": {"RateLimited", 0}} {
		registry := startRegistry(t, images.Open, false)
		request := pushMany(registry, 1, images.Single(arm64))
		registry.SetFault(images.Times(1, "", limited(0, seconds)))
		inVirtualTime(t, func(t *testing.T, r *rig) {
			if got, took := r.burst(1, request); got[tc.want] != 1 || took != tc.took {
				t.Errorf("Retry-After: %s gave %v after %v", seconds, got, took)
			}
		}, registry)
	}
}

func TestAHungMirrorIsNotAskedAboutChildren(t *testing.T) {
	origin, mirror := startRegistry(t, images.Open, false), startRegistry(t, images.Open, false)
	request := pushMany(origin, 1, images.Index(amd64, arm64))
	mirror.SetFault(images.Hang)
	inVirtualTime(t, func(t *testing.T, r *rig) {
		r.credentials.hosts = mirrored(t, origin, mirror).credentials.hosts
		if got, took := r.burst(1, request); got[amd64+" and "+arm64] != 1 || took != lookupTimeout/2 || origin.Children() != 2 {
			t.Errorf("got %v after %v", got, took)
		}
	}, origin, mirror)
}
