package registry

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/berth-scheduler/berth/pkg/apis/config"
	"github.com/berth-scheduler/berth/test/testbed/images"
)

func TestPullSecrets(t *testing.T) {
	for _, auth := range []images.Auth{images.Basic, images.Bearer} {
		registry := startRegistry(t, auth, true)
		registry.SetPassword("ann", "pw")
		public, _ := registry.Push("app:1", images.Single(arm64))
		private, _ := registry.Push("private/app:1", images.Single(amd64))
		r := newRig(t, trusting(registry))
		r.setSecret("ann/good", registry.Host, "ann", "pw")
		r.setSecret("ann/stale", registry.Host, "ann", "old")
		r.setSecret("ann/elsewhere", registry.Host+"/other", "ann", "pw")
		r.setSecret("bob/good", registry.Host, "bob", "guess")
		r.secrets.Store("ann/unreadable", apierrors.NewForbidden(v1.Resource("secrets"), "unreadable", errors.New("no")))
		r.secrets.Store("ann/malformed", &v1.Secret{Type: v1.SecretTypeDockerConfigJson, Data: map[string][]byte{v1.DockerConfigJsonKey: []byte("{")}})
		as := func(namespace, image string, secrets ...string) Request {
			return Request{Image: image, Namespace: namespace, PullSecrets: secrets}
		}

		r.expect(as("ann", public, "missing", "unreadable", "malformed"), arm64)
		r.expect(as("ann", private, "elsewhere"), "Unauthorized")
		// A failure first, then an answer, and neither reaches the other tenant.
		r.expect(as("bob", private, "good"), "Unauthorized")
		r.expect(as("ann", private, "good"), amd64)
		r.time.Step(maxBackoff)
		r.expect(as("bob", private, "good"), "Unauthorized")
		r.expect(as("eve", private), "Unauthorized")
		r.expect(as("ann", private, "stale", "good"), amd64)

		registry.SetPassword("bob", "rotated")
		r.setSecret("bob/good", registry.Host, "bob", "rotated")
		r.time.Step(credentialsMaxAge)
		r.expect(as("bob", private, "good"), amd64)

		// The tokens are revoked and the API server is down, and the credentials that were read still serve.
		registry.SetPassword("other", "pw")
		registry.Push("private/app:1", images.Single(arm64))
		r.secrets.Store("bob/good", errors.New("connection refused"))
		r.time.Step(TagMaxAge)
		r.expect(as("bob", private, "good"), arm64)
	}
}

func TestTheLastGoodAnswerOutlivesARotationAndStaysWithItsTenant(t *testing.T) {
	registry := startRegistry(t, images.Basic, true)
	registry.SetPassword("ann", "pw")
	image, _ := registry.Push("private/app:1", images.Single(arm64))
	r := newRig(t, trusting(registry))
	as := func(namespace string) Request {
		return Request{Image: image, Namespace: namespace, PullSecrets: []string{"pull"}}
	}
	r.setSecret("ann/pull", registry.Host, "ann", "pw")
	r.setSecret("twin/pull", registry.Host, "ann", "pw")
	r.expect(as("ann"), arm64)
	r.expect(as("twin"), arm64) // From the cache.

	registry.SetFault(images.Fail(http.StatusBadGateway))
	for _, namespace := range []string{"ann", "twin", "bob"} {
		r.setSecret(namespace+"/pull", registry.Host, "ann", "rotated")
	}
	r.time.Step(TagMaxAge)
	r.expect(as("ann"), arm64)
	r.expect(as("twin"), arm64)
	r.expect(as("bob"), "ServerError")

	// With her Secret gone ann asks as anyone does, and that must not hand anyone her answer.
	registry.SetFault(nil)
	r.secrets.Delete("ann/pull")
	r.time.Step(TagMaxAge)
	r.expect(as("ann"), arm64)
	r.expect(Request{Image: image, Namespace: "ann"}, "Unauthorized")
	r.expect(as("eve"), "Unauthorized")
	if answer, ok := r.Peek(as("ann")); !ok || !answer.Stale {
		t.Errorf("the last good answer passes for a fresh one: %+v", answer)
	}
}

func TestAWaitingPodSparesItsSecretsAndItsOtherImages(t *testing.T) {
	registry := startRegistry(t, images.Open, false)
	good, _ := registry.Push("good:1", images.Single(arm64))
	r := newRig(t, trusting(registry))
	var reads atomic.Int32
	r.credentials.secrets = func(ctx context.Context, namespace, name string) (*v1.Secret, error) {
		reads.Add(1)
		return r.secret(ctx, namespace, name)
	}
	for second := range 20 {
		r.expect(Request{Image: good, Always: true, PullSecrets: []string{"pull"}, Again: true}, arm64)
		r.expect(Request{Image: fmt.Sprint(registry.Host, "/unpushed-", second), PullSecrets: []string{"pull"}, Again: true}, "NotFound")
		r.time.Step(time.Second)
	}
	if heads := registry.Manifests(http.MethodHead); reads.Load() != 4 || heads != 1 {
		t.Errorf("in 20 s the Secret was read %d times, and the good tag revalidated %d times", reads.Load(), heads)
	}
}

func TestA404SaysMoreThanAnotherLoginsRefusal(t *testing.T) {
	registry := startRegistry(t, images.Basic, true)
	registry.SetPassword("ann", "pw")
	r := newRig(t, trusting(registry))
	r.setSecret("ann/good", registry.Host, "ann", "pw")
	r.setSecret("ann/stale", registry.Host, "ann", "old")
	r.expect(Request{Image: registry.Host + "/private/none:1", Namespace: "ann", PullSecrets: []string{"good", "stale"}}, "NotFound")
}

func writeFile(t *testing.T, dir, name, content string) string {
	t.Helper()
	path := filepath.Join(dir, name)
	if err := os.WriteFile(path, []byte(content), 0o700); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestDockerConfigFile(t *testing.T) {
	registry := startRegistry(t, images.Basic, true)
	registry.SetPassword("ops", "pw")
	image, _ := registry.Push("private/app:1", images.Single(amd64))
	dir, args := t.TempDir(), trusting(registry)
	args.DockerConfigFile = writeFile(t, dir, "config.json", "secret, and not JSON")
	if _, err := New(args, Options{}); err == nil || strings.Contains(err.Error(), "secret") {
		t.Errorf("a malformed file gave %v", err)
	}
	writeFile(t, dir, "config.json", dockerConfig(registry.Host, "ops", "old"))
	r := newRig(t, args)
	r.expect(Request{Image: image}, "Unauthorized")
	writeFile(t, dir, "config.json", "\ufeff"+dockerConfig(registry.Host, "ops", "pw")+"\r\n")
	r.time.Step(credentialsMaxAge)
	r.expect(Request{Image: image}, amd64)

	registry.SetFault(images.Fail(http.StatusBadGateway))
	writeFile(t, dir, "config.json", dockerConfig(registry.Host, "ops", "rotated"))
	r.time.Step(TagMaxAge)
	r.expect(Request{Image: image}, amd64)
}

func TestCredentialProvider(t *testing.T) {
	registry := startRegistry(t, images.Bearer, true)
	registry.SetPassword("cloud", "pw")
	image, _ := registry.Push("private/app:1", images.Single(amd64))
	dir, args := t.TempDir(), trusting(registry)
	newRig(t, args).expect(Request{Image: image}, "Unauthorized")

	name := "provider-" + strings.ReplaceAll(registry.Host, ":", "-")
	writeFile(t, dir, name, fmt.Sprintf(`#!/bin/sh
echo '{"apiVersion": "credentialprovider.kubelet.k8s.io/v1", "kind": "CredentialProviderResponse", "cacheKeyType": "Registry",
  "auth": {%q: {"username": "cloud", "password": "pw"}}}'`, registry.Host))
	args.CredentialProviders = config.CredentialProviders{BinDir: dir, ConfigFile: writeFile(t, dir, "providers.yaml", fmt.Sprintf(`
apiVersion: kubelet.config.k8s.io/v1
kind: CredentialProviderConfig
providers:
- {name: %s, apiVersion: credentialprovider.kubelet.k8s.io/v1, matchImages: [%q], defaultCacheDuration: 0s}`, name, registry.Host))}
	t.Cleanup(func() { providers.registered = config.CredentialProviders{} })
	newRig(t, args).expect(Request{Image: image}, amd64)
	r := newRig(t, args) // As for a second profile.
	r.expect(Request{Image: image}, amd64)

	writeFile(t, dir, name, "#!/bin/sh\nexit 1")
	r.time.Step(TagMaxAge)
	if answer := r.Lookup(t.Context(), Request{Image: image}); outcome(answer) != amd64 || !answer.Stale {
		t.Errorf("after the provider failed: %+v", answer)
	}
}

func TestOneNamespacesSecretsDelayNoOther(t *testing.T) {
	registry := startRegistry(t, images.Open, false)
	image, _ := registry.Push("app:1", images.Single(amd64))
	var stuck atomic.Int32
	client, err := New(trusting(registry), Options{dial: dialLoopbackOnly, Secrets: func(ctx context.Context, namespace, name string) (*v1.Secret, error) {
		if namespace == "greedy" {
			stuck.Add(1)
			<-t.Context().Done()
		}
		return nil, cmp.Or(ctx.Err(), error(apierrors.NewNotFound(v1.Resource("secrets"), name)))
	}})
	if err != nil {
		t.Fatal(err)
	}
	for i := range 50 {
		go client.Lookup(t.Context(), Request{Image: fmt.Sprint(registry.Host, "/app-", i), Namespace: "greedy", PullSecrets: []string{"pull"}})
	}
	eventually(t, "the reads are under way", func() bool { return stuck.Load() >= readsPerNamespace })
	if answer := client.Lookup(t.Context(), Request{Image: image, Namespace: "other", PullSecrets: []string{"pull"}}); answer.Failure != "" || stuck.Load() > readsPerNamespace {
		t.Errorf("got %+v, beside %d reads for one namespace", answer, stuck.Load())
	}
}

func TestCredentialsAreMatchedWithTheirPort(t *testing.T) {
	for host, want := range map[string]string{"example.com:443": "example.com:443/app", dockerHubAPI: "docker.io/app"} {
		if got := (endpoint{host: host, repository: "app"}).name(); got != want {
			t.Errorf("%s is matched as %s", host, got)
		}
	}
}
