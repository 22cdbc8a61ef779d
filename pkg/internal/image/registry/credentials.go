package registry

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/google/go-containerregistry/pkg/authn"
	"golang.org/x/sync/singleflight"
	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/klog/v2"
	"k8s.io/kubernetes/pkg/credentialprovider"
	"k8s.io/kubernetes/pkg/credentialprovider/secrets"
	"k8s.io/utils/clock"

	"github.com/berth-scheduler/berth/pkg/apis/config"
	"github.com/berth-scheduler/berth/pkg/internal/kube/lru"
)

const (
	// credentialsMaxAge lets a burst of replicas share one read of their Secrets, and a rotation show soon.
	// It holds for a Secret and again for the routes that are made from it.
	credentialsMaxAge = time.Second
	// waitingMaxAge takes its place for a pod that keeps asking.
	waitingMaxAge = 5 * time.Second
	// readsPerNamespace keeps a namespace with many Secrets from filling the API client's queue.
	readsPerNamespace = 2
	secretsCached     = 128
)

// SecretGetter reads one Secret by name.
type SecretGetter func(ctx context.Context, namespace, name string) (*v1.Secret, error)

// attempt is one credential to try at one endpoint. The zero login is anonymous.
type attempt struct {
	endpoint endpoint
	login    authn.AuthConfig
	// last is true if the route has no other login to try there after this one.
	last bool
}

// route is every attempt for one repository on behalf of one tenant, in order.
type route struct {
	attempts []attempt
	// logins identifies the credentials. Whoever holds the same ones may share answers.
	logins string
	readAt time.Time
}

func fingerprint(logins ...authn.AuthConfig) string {
	sum := sha256.New()
	for _, l := range logins {
		_, _ = fmt.Fprintf(sum, "%q%q%q%q%q", l.Username, l.Password, l.Auth, l.IdentityToken, l.RegistryToken)
	}
	return string(sum.Sum(nil))
}

// credentials finds the logins that a kubelet would try.
type credentials struct {
	hosts            *hosts
	timeout          time.Duration
	clock            clock.PassiveClock
	secrets          SecretGetter
	keychain         authn.Keychain
	dockerConfigFile string
	useProviders     bool

	routes  *lru.Cache[string, *route]
	reading singleflight.Group
	recent  *lru.Cache[types.NamespacedName, secretRead]
	reads   slots
	// answers is by namespace.
	answers progress
}

type secretRead struct {
	secret *v1.Secret
	err    error
	at     time.Time
}

func (q *query) credentialsMaxAge() time.Duration {
	if q.Again {
		return waitingMaxAge
	}
	return credentialsMaxAge
}

func (c *credentials) secret(ctx context.Context, name types.NamespacedName, maxAge time.Duration) (*v1.Secret, error) {
	leave, err := c.reads.enter(ctx, lineKey{namespace: name.Namespace}, readsPerNamespace)
	if err != nil {
		return nil, err
	}
	defer leave()
	read, ok := c.recent.Get(name)
	if !ok || c.clock.Since(read.at) >= maxAge {
		ctx, cancel := context.WithTimeout(ctx, c.timeout)
		defer cancel()
		if read.secret, read.err = c.secrets(ctx, name.Namespace, name.Name); ctx.Err() == nil {
			c.answers.note(name.Namespace)
		}
		read.at = c.clock.Now()
		c.recent.Add(name, read)
	}
	return read.secret, read.err
}

func newCredentials(args *config.ImagePlatformArgs, hosts *hosts, opts Options) (*credentials, error) {
	c := &credentials{
		hosts: hosts, timeout: args.LookupTimeout.Duration, clock: opts.Clock, secrets: opts.Secrets, keychain: opts.Keychain,
		dockerConfigFile: args.DockerConfigFile,
		useProviders:     args.CredentialProviders.ConfigFile != "",
		routes:           lru.New[string, *route](cacheSize),
		recent:           lru.New[types.NamespacedName, secretRead](secretsCached),
		reads:            slots{lines: map[lineKey]*line{}},
		answers:          newProgress(),
	}
	if _, err := c.operatorKeyring(); err != nil {
		return nil, fmt.Errorf("args.dockerConfigFile: %w", err)
	}
	if c.useProviders {
		if err := registerProviders(args.CredentialProviders); err != nil {
			return nil, fmt.Errorf("args.credentialProviders: %w", err)
		}
	}
	return c, nil
}

// cached returns the route if it can be had without waiting.
func (c *credentials) cached(q *query) (*route, bool) {
	r, ok := c.routes.Get(q.tenant)
	changes := len(q.PullSecrets) > 0 || c.dockerConfigFile != "" || c.useProviders
	return r, ok && (!changes || c.clock.Since(r.readAt) < q.credentialsMaxAge())
}

// route returns the route, or the last one known if reading Secrets and running providers fails or takes too long.
func (c *credentials) route(ctx context.Context, q *query, timeout time.Duration) *route {
	last, fresh := c.cached(q)
	if fresh {
		return last
	}
	done := c.reading.DoChan(q.tenant, func() (any, error) {
		ctx, cancel := c.answers.while(context.WithoutCancel(ctx), q.Namespace, c.timeout)
		defer cancel()
		r, err := c.read(ctx, q)
		if err != nil && last != nil {
			r.attempts, r.logins = last.attempts, last.logins
		}
		c.routes.Add(q.tenant, r)
		return r, nil
	})
	waiting, cancel := c.answers.while(ctx, q.Namespace, timeout)
	defer cancel()
	select {
	case result := <-done:
		r, _ := result.Val.(*route)
		return r
	case <-waiting.Done():
		return last
	}
}

// read always returns a route. The error says that it may lack a Secret that does exist.
func (c *credentials) read(ctx context.Context, q *query) (*route, error) {
	r, endpoints := &route{readAt: c.clock.Now()}, c.hosts.endpoints(q.ref)
	if len(endpoints) == 0 {
		return r, nil
	}
	keyring, err := c.keyring(ctx, q)
	var all []authn.AuthConfig
	// Each endpoint gets the credentials for its own name, so a mirror never sees its registry's.
	for _, e := range endpoints {
		var logins []authn.AuthConfig
		matched, _ := keyring.Lookup(e.name())
		for _, m := range matched {
			logins = append(logins, authn.AuthConfig{Username: m.Username, Password: m.Password})
		}
		logins = append(logins, c.personalLogin(ctx, e)...)
		if len(logins) == 0 {
			logins = []authn.AuthConfig{{}}
		}
		for _, login := range slices.Compact(logins) {
			r.attempts = append(r.attempts, attempt{endpoint: e, login: login})
			all = append(all, login)
		}
		r.attempts[len(r.attempts)-1].last = true
	}
	r.logins, r.readAt = fingerprint(all...), c.clock.Now()
	return r, err
}

// keyring holds the pod's pull secrets, in order, and then the operator's credentials.
func (c *credentials) keyring(ctx context.Context, q *query) (credentialprovider.DockerKeyring, error) {
	logger := klog.FromContext(ctx).WithValues("namespace", q.Namespace)
	var found []v1.Secret
	var errs []error
	for _, secretName := range q.PullSecrets {
		if c.secrets == nil || secretName == "" {
			continue
		}
		secret, err := c.secret(ctx, types.NamespacedName{Namespace: q.Namespace, Name: secretName}, q.credentialsMaxAge())
		if err != nil {
			logger.V(2).Info("Going on without a pull secret", "secret", secretName, "err", err)
			if !apierrors.IsNotFound(err) && !apierrors.IsForbidden(err) {
				errs = append(errs, err)
			}
			continue
		}
		found = append(found, *secret)
	}
	operator, err := c.operatorKeyring()
	if err != nil {
		logger.Error(err, "Going on without dockerConfigFile")
		errs = append(errs, err)
	}
	own, err := secrets.MakeDockerKeyring(found, &credentialprovider.BasicDockerKeyring{})
	if err != nil {
		// The error is left out because it may quote the Secret.
		logger.V(2).Info("Going on without pull secrets: one of them is malformed", "secrets", q.PullSecrets)
		return operator, errors.Join(errs...)
	}
	return credentialprovider.UnionDockerKeyring{own, operator}, errors.Join(errs...)
}

// SecretsFrom reads Secrets one by one, which takes no right but get.
func SecretsFrom(client kubernetes.Interface) SecretGetter {
	return func(ctx context.Context, namespace, name string) (*v1.Secret, error) {
		return client.CoreV1().Secrets(namespace).Get(ctx, name, metav1.GetOptions{})
	}
}
