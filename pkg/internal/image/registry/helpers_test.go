package registry

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/wait"
	clocktesting "k8s.io/utils/clock/testing"

	"github.com/berth-scheduler/berth/pkg/apis/config"
	"github.com/berth-scheduler/berth/test/testbed/images"
)

// rig is a client with a clock that the test moves, and the Secrets that it can read.
type rig struct {
	*Client
	t       *testing.T
	time    *clocktesting.FakeClock
	secrets sync.Map
}

func startRegistry(t *testing.T, auth images.Auth, useTLS bool) *images.Registry {
	r := images.Start(auth, useTLS)
	t.Cleanup(r.Close)
	return r
}

// trusting returns arguments that list the registries.
func trusting(registries ...*images.Registry) *config.ImagePlatformArgs {
	args := &config.ImagePlatformArgs{LookupTimeout: config.Duration{Duration: time.Minute}}
	for _, r := range registries {
		args.Registries = append(args.Registries, config.Registry{Host: r.Host, PlainHTTP: r.CA == "", CABundle: r.CA})
	}
	return args
}

func newRig(t *testing.T, args *config.ImagePlatformArgs) *rig {
	t.Helper()
	r := &rig{t: t, time: clocktesting.NewFakeClock(time.Now())}
	var err error
	if r.Client, err = New(args, Options{Clock: r.time, dial: dialLoopbackOnly, Secrets: r.secret}); err != nil {
		t.Fatal(err)
	}
	return r
}

func (r *rig) secret(_ context.Context, namespace, name string) (*v1.Secret, error) {
	switch stored, _ := r.secrets.Load(namespace + "/" + name); stored := stored.(type) {
	case *v1.Secret:
		return stored, nil
	case error:
		return nil, stored
	}
	return nil, apierrors.NewNotFound(v1.Resource("secrets"), name)
}

func dockerConfig(host, user, password string) string {
	return fmt.Sprintf(`{"auths": {%q: {"username": %q, "password": %q}}}`, host, user, password)
}

// setSecret takes the Secret's namespace/name.
func (r *rig) setSecret(key, host, user, password string) {
	r.secrets.Store(key, &v1.Secret{Type: v1.SecretTypeDockerConfigJson, Data: map[string][]byte{v1.DockerConfigJsonKey: []byte(dockerConfig(host, user, password))}})
}

// expect looks an image up, and wants its platforms or the name of a failure.
func (r *rig) expect(req Request, want string) {
	r.t.Helper()
	if got := outcome(r.Lookup(r.t.Context(), req)); got != want {
		r.t.Errorf("%+v: got %s, want %s", req, got, want)
	}
}

func outcome(answer Answer) string {
	return cmp.Or(string(answer.Failure), answer.Image.String())
}

func expectRequests(t *testing.T, r *images.Registry, heads, gets int) {
	t.Helper()
	if h, g := r.Manifests("HEAD"), r.Manifests("GET"); h != heads || g != gets {
		t.Errorf("manifests got %d HEAD and %d GET, want %d and %d", h, g, heads, gets)
	}
}

func eventually(t *testing.T, what string, condition func() bool) {
	t.Helper()
	if wait.PollUntilContextTimeout(t.Context(), time.Millisecond, time.Minute, true, func(context.Context) (bool, error) { return condition(), nil }) != nil {
		t.Fatal("gave up waiting until", what)
	}
}
