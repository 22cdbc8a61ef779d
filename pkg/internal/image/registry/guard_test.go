package registry

import (
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	clocktesting "k8s.io/utils/clock/testing"

	"github.com/berth-scheduler/berth/pkg/apis/config"
	"github.com/berth-scheduler/berth/test/testbed/images"
)

var errNoNetwork = &net.OpError{Op: "dial", Err: errors.New("tests have no network")}

// dialLoopbackOnly keeps a broken guard from sending anything off this machine.
func dialLoopbackOnly(ctx context.Context, network, address string, permit func(netip.Addr) error) (net.Conn, error) {
	if !strings.HasPrefix(address, "127.0.0.1:") {
		return nil, errNoNetwork
	}
	return dialNetwork(ctx, network, address, permit)
}

// fakeNetwork resolves names from a table, and records what the guard would have let it connect to.
// It really connects only to the one registry that the test started.
type fakeNetwork struct {
	names    map[string]string
	registry string

	mu        sync.Mutex
	permitted []string
}

func (n *fakeNetwork) dial(ctx context.Context, network, address string, permit func(netip.Addr) error) (net.Conn, error) {
	if address == n.registry {
		return dialNetwork(ctx, network, address, permit)
	}
	host, _, _ := net.SplitHostPort(address)
	if resolved, ok := n.names[host]; ok {
		host = resolved
	}
	if err := permit(netip.MustParseAddr(host)); err != nil {
		return nil, err
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	n.permitted = append(n.permitted, host)
	return nil, errNoNetwork
}

func TestAddressGuard(t *testing.T) {
	registry := startRegistry(t, images.Open, true)
	for address, allowed := range map[string]bool{
		"169.254.7.7": false, "fe80::1": false, "::ffff:169.254.7.7": false, "0.0.0.0": false, "0.1.2.3": false, "::": false,
		"224.0.0.1": false, "ff02::1": false, "127.0.0.9": false, "::1": false, "10.1.2.3": true, "fd00::1": true, "192.0.2.1": true,
	} {
		for _, host := range []string{"name.example:5000", net.JoinHostPort(address, "5000")} {
			ways := map[string]images.Fault{
				"redirect": func(w http.ResponseWriter, r *http.Request) bool {
					http.Redirect(w, r, "https://"+host+"/", http.StatusFound)
					return true
				},
				"token service": func(w http.ResponseWriter, r *http.Request) bool {
					w.Header().Set("WWW-Authenticate", `Bearer realm="https://`+host+`/token"`)
					return images.Fail(http.StatusUnauthorized)(w, r)
				},
			}
			if _, err := ParseReference(host + "/app"); err == nil {
				ways["image"] = nil
			}
			for way, fault := range ways {
				network := &fakeNetwork{names: map[string]string{"name.example": address}, registry: registry.Host}
				client, err := New(trusting(registry), Options{dial: network.dial, Clock: clocktesting.NewFakeClock(time.Now())})
				if err != nil {
					t.Fatal(err)
				}
				image := host + "/app"
				registry.SetFault(fault)
				if fault != nil {
					image = registry.Host + "/app"
				}
				failure := client.Lookup(t.Context(), Request{Image: image}).Failure
				if (failure != ForbiddenAddress) != allowed || (len(network.permitted) > 0) != allowed {
					t.Errorf("%s to %s at %s: failure %s, connected to %v", way, host, address, string(failure), network.permitted)
				}
			}
		}
	}
}

func TestListingOpensOnlyLoopback(t *testing.T) {
	network := &fakeNetwork{names: map[string]string{"local.example": "127.0.0.9", "link.example": "169.254.7.7"}}
	args := trusting()
	args.Registries = []config.Registry{{Host: "local.example"}, {Host: "link.example"}}
	client, err := New(args, Options{dial: network.dial, Clock: clocktesting.NewFakeClock(time.Now())})
	if err != nil {
		t.Fatal(err)
	}
	for image, want := range map[string]Failure{"local.example/app": Unreachable, "local.example:81/app": ForbiddenAddress, "link.example/app": ForbiddenAddress} {
		if got := client.Lookup(t.Context(), Request{Image: image}).Failure; got != want {
			t.Errorf("%s: %s, want %s", image, string(got), string(want))
		}
	}
}

func TestTLSIsRequiredUnlessConfigured(t *testing.T) {
	plain, secure := startRegistry(t, images.Open, false), startRegistry(t, images.Open, true)
	args := trusting()
	args.Registries = []config.Registry{{Host: plain.Host}, {Host: secure.Host}}
	r := newRig(t, args)
	r.expect(Request{Image: plain.Host + "/app"}, "Insecure")
	r.expect(Request{Image: secure.Host + "/app"}, "Insecure")

	args.Registries[1].CABundle = secure.CA
	secure.SetFault(func(w http.ResponseWriter, req *http.Request) bool {
		http.Redirect(w, req, plain.URL()+req.URL.Path, http.StatusFound)
		return true
	})
	newRig(t, args).expect(Request{Image: secure.Host + "/app"}, "Insecure")
	expectRequests(t, plain, 0, 0)
}

func TestRedirects(t *testing.T) {
	registry, storage := startRegistry(t, images.Basic, true), startRegistry(t, images.Open, true)
	registry.SetPassword("ann", "pw")
	for hops, want := range map[int]string{maxRedirects: amd64, maxRedirects + 1: "OverLimit"} {
		image, _ := registry.Push("private/app:1", images.Single(amd64))
		registry.SetFault(func(w http.ResponseWriter, req *http.Request) bool {
			if strings.Contains(req.URL.Path, "/blobs/") {
				http.Redirect(w, req, storage.URL()+req.URL.Path+"?1", http.StatusTemporaryRedirect)
			}
			return strings.Contains(req.URL.Path, "/blobs/")
		})
		storage.SetFault(func(w http.ResponseWriter, req *http.Request) bool {
			if req.Header.Get("Authorization") != "" {
				t.Error("credentials followed a redirect to another host")
			}
			if hop, _ := strconv.Atoi(req.URL.RawQuery); hop < hops {
				http.Redirect(w, req, fmt.Sprint(req.URL.Path, "?", hop+1), http.StatusFound)
			} else {
				registry.Serve(w, req)
			}
			return true
		})
		r := newRig(t, trusting(registry, storage))
		r.setSecret("ann/pull", registry.Host, "ann", "pw")
		r.expect(Request{Image: image, Namespace: "ann", PullSecrets: []string{"pull"}}, want)
	}
}

func TestSizeLimit(t *testing.T) {
	registry := startRegistry(t, images.Open, false)
	const index = `{"manifests": [{"platform": {"os": "linux", "architecture": "amd64"}}]}`
	for size, want := range map[int]string{maxBodyBytes: amd64, maxBodyBytes + 1: "OverLimit"} {
		body := append([]byte(index), bytes.Repeat([]byte(" "), size-len(index))...)
		for _, fault := range []images.Fault{
			func(w http.ResponseWriter, _ *http.Request) bool { _, _ = w.Write(body); return true },
			func(w http.ResponseWriter, _ *http.Request) bool {
				w.Header().Set("Content-Encoding", "gzip")
				zipped := gzip.NewWriter(w)
				_, _ = zipped.Write(body)
				return zipped.Close() == nil
			},
		} {
			registry.SetFault(fault)
			newRig(t, trusting(registry)).expect(Request{Image: registry.Host + "/app"}, want)
		}
	}
}

func TestProxy(t *testing.T) {
	proxy := startRegistry(t, images.Open, false) // A request for an absolute URL finds the same store.
	proxy.Push("app:1", images.Index(arm64))
	t.Setenv("HTTP_PROXY", proxy.URL())
	t.Setenv("NO_PROXY", "direct.example")
	args := trusting()
	for _, host := range []string{"far.example", "direct.example", "169.254.7.7"} {
		args.Registries = append(args.Registries, config.Registry{Host: host, PlainHTTP: true})
	}
	r := newRig(t, args)
	r.expect(Request{Image: "far.example/app:1"}, arm64)
	r.expect(Request{Image: "direct.example/app:1"}, "Unreachable")
	r.expect(Request{Image: "169.254.7.7/app:1"}, "ForbiddenAddress")
	r.expect(Request{Image: proxy.Host + "/app:1"}, "ForbiddenAddress")
	expectRequests(t, proxy, 0, 1)
}
