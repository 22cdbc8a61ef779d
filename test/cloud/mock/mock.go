// Package mock plays the registries and identity services of AWS, Google Cloud and Azure on loopback, under their
// real names. It starts only inside the network namespace that Isolate makes.
package mock

import (
	"context"
	"crypto/rand"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"k8s.io/client-go/util/cert"

	"github.com/berth-scheduler/berth/test/testbed/images"
)

// The registries. Each holds private/app:1 and public/app:1, for arm64 only, and ECR shows neither to strangers.
const (
	ECR              = "111122223333.dkr.ecr.eu-west-1.amazonaws.com"
	ECRDualStackFIPS = "111122223333.dkr-ecr-fips.us-east-2.on.aws"
	ArtifactRegistry = "europe-docker.pkg.dev"
	GCR              = "gcr.io"
	ACR              = "shop.azurecr.io"
	ACRRegional      = "shop.westus.geo.azurecr.io"
	// Stranger is no cloud's, though it answers as one.
	Stranger = "shop.azurecr.io.example.com"
)

const isolatedVariable = "BERTH_TEST_ISOLATED"

// Isolated reports whether this process is one that Isolate started.
func Isolated() bool {
	return os.Getenv(isolatedVariable) != ""
}

// Request is one request that a Cloud got.
type Request struct {
	Host, Path string
	// Tokens holds the kinds of the tokens that it carried.
	Tokens []string
}

// Cloud is all three clouds.
type Cloud struct {
	// Home is the home folder of the test, and all of its PATH.
	Home string

	t             *testing.T
	secure, plain *httptest.Server
	store         *images.Registry

	mu sync.Mutex
	// tokens holds the kind of each one that is valid.
	tokens   map[string]string
	requests []Request
	fault    images.Fault
	// nodeIdentity is true if the metadata servers have an identity to give.
	nodeIdentity bool
}

// certificate is one for the process, which reads the system's roots only once.
var certificate = sync.OnceValues(func() (certPEM, keyPEM []byte) {
	certPEM, keyPEM, _ = cert.GenerateSelfSignedCertKey(Stranger, nil, []string{
		ECR, ECRDualStackFIPS, ArtifactRegistry, GCR, ACR, ACRRegional, ecrAPI, ecrFIPSAPI, stsAPI, googleAPI, entraAPI,
	})
	return certPEM, keyPEM
})

// Start starts the clouds, and points the environment at them. The process has no identity yet.
func Start(t *testing.T) *Cloud {
	t.Helper()
	if !Isolated() {
		t.Fatal("call Isolate first")
	}
	c := &Cloud{t: t, Home: t.TempDir(), store: images.Start(images.Open, false), tokens: map[string]string{}}
	c.store.Push("private/app:1", images.Index("linux/arm64"))
	c.store.Push("public/app:1", images.Index("linux/arm64"))
	certPEM, keyPEM := certificate()
	pair, err := tls.X509KeyPair(certPEM, keyPEM)
	must(t, err)
	c.secure, c.plain = httptest.NewUnstartedServer(c), httptest.NewServer(c)
	c.secure.TLS = &tls.Config{Certificates: []tls.Certificate{pair}}
	c.secure.StartTLS()
	t.Cleanup(func() {
		for _, server := range []*httptest.Server{c.secure, c.plain} {
			server.Listener.Close()
			server.CloseClientConnections()
		}
		c.store.Close()
	})
	c.setenv("HOME", c.Home, "PATH", c.Home, "SSL_CERT_FILE", c.file("ca.pem", string(certPEM)),
		"AWS_CONFIG_FILE", filepath.Join(c.Home, ".aws/config"), "AWS_SHARED_CREDENTIALS_FILE", filepath.Join(c.Home, ".aws/credentials"),
		"AWS_EC2_METADATA_DISABLED", "true", "AWS_EC2_METADATA_SERVICE_ENDPOINT", c.plain.URL,
		"GCE_METADATA_HOST", c.plain.Listener.Addr().String(),
		"IDENTITY_ENDPOINT", c.plain.URL+"/azure", "IDENTITY_HEADER", "header")
	return c
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (c *Cloud) setenv(pairs ...string) {
	for pair := range slices.Chunk(pairs, 2) {
		c.t.Setenv(pair[0], pair[1])
	}
}

func (c *Cloud) file(name, text string) string {
	path := filepath.Join(c.Home, name)
	must(c.t, os.MkdirAll(filepath.Dir(path), 0o700))
	must(c.t, os.WriteFile(path, []byte(text), 0o700))
	return path
}

// Dial leads to the mock, whatever the address.
func (c *Cloud) Dial(ctx context.Context, network, address string) (net.Conn, error) {
	server := c.plain
	if strings.HasSuffix(address, ":443") {
		server = c.secure
	}
	return (&net.Dialer{}).DialContext(ctx, network, server.Listener.Addr().String())
}

// Proxy makes the mock the HTTPS proxy of the programs that start from now on.
func (c *Cloud) Proxy() {
	c.setenv("HTTPS_PROXY", c.plain.URL)
}

func (c *Cloud) tunnel(w http.ResponseWriter, r *http.Request) {
	server, err := c.Dial(r.Context(), "tcp", r.Host)
	if err != nil {
		return
	}
	defer server.Close()
	client, _, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	defer client.Close()
	_, _ = io.WriteString(client, "HTTP/1.1 200 OK\r\n\r\n")
	go func() { _, _ = io.Copy(client, server) }()
	_, _ = io.Copy(server, client)
}

// SetFault replaces the fault, which sees every request.
func (c *Cloud) SetFault(fault images.Fault) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.fault = fault
}

// Requests returns the requests so far that match.
func (c *Cloud) Requests(match func(Request) bool) []Request {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(c.requests), func(r Request) bool { return !match(r) })
}

// Issue returns a new token. A registry's password has its host as its kind.
func (c *Cloud) Issue(kind string) string {
	c.mu.Lock()
	defer c.mu.Unlock()
	token := TokenPrefix + rand.Text()
	c.tokens[token] = kind
	return token
}

// TokenPrefix starts every token.
const TokenPrefix = "TOKEN"

// ServeHTTP implements http.Handler.
func (c *Cloud) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.Method == http.MethodConnect {
		c.tunnel(w, r)
		return
	}
	_ = r.ParseForm() // A bad form carries no token.
	_, password, _ := r.BasicAuth()
	text := fmt.Sprint(r.Header, r.Form, password)
	seen := Request{Host: r.Host, Path: r.URL.Path}
	c.mu.Lock()
	for token, kind := range c.tokens {
		if strings.Contains(text, token) {
			seen.Tokens = append(seen.Tokens, kind)
		}
	}
	c.requests = append(c.requests, seen)
	fault, nodeIdentity := c.fault, c.nodeIdentity
	c.mu.Unlock()

	switch {
	case fault != nil && fault(w, r):
	case seen.ToRegistry():
		c.serveRegistry(w, r, seen)
	case r.TLS == nil && !nodeIdentity:
		http.NotFound(w, r)
	default:
		c.serveIdentity(w, r, seen)
	}
}

// ToRegistry reports whether the request went to a registry, and not to an identity service.
func (r Request) ToRegistry() bool {
	return slices.Contains([]string{ECR, ECRDualStackFIPS, ArtifactRegistry, GCR, ACR, ACRRegional, Stranger}, r.Host)
}

func (r Request) has(kind string) bool {
	return slices.Contains(r.Tokens, kind)
}
