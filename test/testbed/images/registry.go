// Package images is an OCI registry on loopback for the sandbox and the tests. It can demand passwords
// and tokens, misbehave on request, and tell what it was asked.
package images

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/google/go-containerregistry/pkg/registry"
)

// Auth is how a registry asks for a password.
type Auth int

// The schemes.
const (
	Open Auth = iota
	Basic
	// Bearer demands a token for every repository, and hands anyone one for the public ones.
	Bearer
)

// Request is one request that a registry got.
type Request struct {
	Method, Path, Query string
	// User is empty if the request carried no valid credentials, and Authorized says whether it was let through.
	User       string
	Authorized bool
}

// Fault answers a request in the registry's place, and returns false to let it through.
type Fault func(w http.ResponseWriter, r *http.Request) bool

// Registry is a running registry.
type Registry struct {
	// Host is its address, and CA the PEM of its certificate if it has one.
	Host, CA string

	server *httptest.Server
	store  http.Handler
	auth   Auth
	stop   context.CancelFunc

	mu        sync.Mutex
	passwords map[string]string
	tokens    map[string]string
	fault     Fault
	requests  []Request
}

// PrivatePrefix starts the repositories that need a password, where a registry asks for any.
const PrivatePrefix = "private/"

// Start starts a registry.
func Start(auth Auth, useTLS bool) *Registry {
	quiet := log.New(io.Discard, "", 0)
	r := &Registry{store: registry.New(registry.Logger(quiet)), auth: auth, passwords: map[string]string{}, tokens: map[string]string{}}
	running, stop := context.WithCancel(context.Background())
	r.stop = stop
	r.server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		// A fault may hang until its request ends, which closing the registry must bring about.
		ctx, cancel := context.WithCancel(req.Context())
		defer cancel()
		defer context.AfterFunc(running, cancel)()
		r.ServeHTTP(w, req.WithContext(ctx))
	}))
	r.server.Config.ErrorLog = quiet
	if useTLS {
		r.server.StartTLS()
		r.CA = string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: r.server.Certificate().Raw}))
	} else {
		r.server.Start()
	}
	r.Host = r.server.Listener.Addr().String()
	return r
}

// URL returns the registry's scheme and address.
func (r *Registry) URL() string {
	return r.server.URL
}

// Close stops the registry.
func (r *Registry) Close() {
	r.stop()
	r.server.Close()
}

// SetPassword lets a user in, and revokes the tokens handed out so far.
func (r *Registry) SetPassword(user, password string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.passwords[user] = password
	clear(r.tokens)
}

// SetFault replaces the fault. Nil mends the registry.
func (r *Registry) SetFault(fault Fault) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.fault = fault
}

// Hang is a fault that never answers.
func Hang(_ http.ResponseWriter, r *http.Request) bool {
	<-r.Context().Done()
	return true
}

// Slow returns a fault that lets each request through after a delay.
func Slow(delay time.Duration) Fault {
	return func(_ http.ResponseWriter, r *http.Request) bool {
		select {
		case <-time.After(delay):
			return false
		case <-r.Context().Done():
			return true
		}
	}
}

// Times returns a fault that strikes the first n requests whose path holds a text.
func Times(n int, text string, fault Fault) Fault {
	var seen atomic.Int64
	return func(w http.ResponseWriter, r *http.Request) bool {
		return strings.Contains(r.URL.Path, text) && seen.Add(1) <= int64(n) && fault(w, r)
	}
}

// Fail returns a fault that answers with a status, and with a text that must never reach an event.
func Fail(status int) Fault {
	return func(w http.ResponseWriter, _ *http.Request) bool {
		http.Error(w, "REPLY-OF-THE-REGISTRY", status)
		return true
	}
}

// Requests returns the requests so far.
func (r *Registry) Requests() []Request {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.requests)
}

// Manifests returns how many authorized requests with a method there were for manifests, besides those that Children counts.
func (r *Registry) Manifests(method string) int {
	return len(slices.DeleteFunc(r.Requests(), func(q Request) bool {
		return !q.Authorized || q.Method != method || !strings.Contains(q.Path, "/manifests/") || q.isChild()
	}))
}

// Children returns how many authorized HEAD requests there were for a manifest by its digest.
func (r *Registry) Children() int {
	return len(slices.DeleteFunc(r.Requests(), func(q Request) bool { return !q.Authorized || !q.isChild() }))
}

func (q Request) isChild() bool {
	return q.Method == http.MethodHead && strings.Contains(q.Path, "/manifests/sha256:")
}

// ServeHTTP answers as the registry does on its own address.
func (r *Registry) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	r.mu.Lock()
	user, valid := r.identify(req)
	private := strings.HasPrefix(req.URL.Path, "/v2/"+PrivatePrefix)
	authorized := r.auth == Open || (valid && (user != "" || !private))
	r.requests = append(r.requests, Request{req.Method, req.URL.Path, req.URL.RawQuery, user, authorized})
	fault := r.fault
	r.mu.Unlock()

	switch {
	case fault != nil && fault(w, req):
	case !authorized && r.auth == Bearer && req.URL.Path != "/token":
		w.Header().Set("WWW-Authenticate", fmt.Sprintf(`Bearer realm="%s/token",service="test"`, r.URL()))
		w.WriteHeader(http.StatusUnauthorized)
	case !authorized:
		w.Header().Set("WWW-Authenticate", `Basic realm="test"`)
		w.WriteHeader(http.StatusUnauthorized)
	case req.URL.Path == "/token":
		token := rand.Text()
		r.mu.Lock()
		r.tokens[token] = user
		r.mu.Unlock()
		_ = json.NewEncoder(w).Encode(map[string]string{"token": token})
	default:
		r.store.ServeHTTP(w, req)
	}
}

// identify returns who sent a request, and false if what it carries does not get it in, even as nobody.
func (r *Registry) identify(req *http.Request) (string, bool) {
	if r.auth == Bearer && req.URL.Path != "/token" {
		user, ok := r.tokens[strings.TrimPrefix(req.Header.Get("Authorization"), "Bearer ")]
		return user, ok
	}
	user, password, given := req.BasicAuth()
	if !given {
		return "", true
	}
	if want, ok := r.passwords[user]; !ok || want != password {
		return "", false
	}
	return user, true
}

// Serve answers from the store, with no authentication and no faults.
func (r *Registry) Serve(w http.ResponseWriter, req *http.Request) {
	r.store.ServeHTTP(w, req)
}

// Read returns what the store holds under a repository's "manifests/REF" or "blobs/DIGEST", without a request.
func (r *Registry) Read(repository, path string) ([]byte, bool) {
	recorder := httptest.NewRecorder()
	r.Serve(recorder, httptest.NewRequest(http.MethodGet, "/v2/"+repository+"/"+path, http.NoBody))
	return recorder.Body.Bytes(), recorder.Code == http.StatusOK
}
