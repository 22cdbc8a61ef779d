package registry

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	lru "github.com/hashicorp/golang-lru/v2"
	"golang.org/x/sync/singleflight"
	authenticationv1 "k8s.io/api/authentication/v1"
	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/klog/v2"
	"k8s.io/kubernetes/pkg/credentialprovider"
	"k8s.io/kubernetes/pkg/credentialprovider/plugin"
	"k8s.io/kubernetes/pkg/credentialprovider/secrets"
	"k8s.io/utils/clock"

	"github.com/berth-scheduler/berth/pkg/apis/config"
	"github.com/berth-scheduler/berth/pkg/internal/textfile"
)

// credentialsMaxAge lets a burst of replicas share one read of their Secrets, and a rotation show soon.
const credentialsMaxAge = 2 * time.Second

// SecretGetter reads one Secret by name.
type SecretGetter func(ctx context.Context, namespace, name string) (*v1.Secret, error)

// attempt is one credential to try at one endpoint. The zero login is anonymous.
type attempt struct {
	endpoint endpoint
	login    authn.AuthConfig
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
	clock            clock.PassiveClock
	secrets          SecretGetter
	keychain         authn.Keychain
	dockerConfigFile string
	useProviders     bool

	routes  *lru.Cache[string, *route]
	reading singleflight.Group
}

func newCredentials(args *config.ImagePlatformArgs, hosts *hosts, opts Options) (*credentials, error) {
	c := &credentials{
		hosts: hosts, clock: opts.clock, secrets: opts.Secrets, keychain: opts.Keychain,
		dockerConfigFile: args.DockerConfigFile,
		useProviders:     args.CredentialProviders.ConfigFile != "",
		routes:           newLRU[string, *route](cacheSize),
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

func routeKey(ref Reference, req Request) string {
	key := ref.host + "/" + ref.repository
	if len(req.PullSecrets) > 0 {
		key += fmt.Sprintf(" %q %q", req.Namespace, req.PullSecrets)
	}
	return key
}

// cached returns the route if it can be had without waiting.
func (c *credentials) cached(ref Reference, req Request) (*route, bool) {
	r, ok := c.routes.Get(routeKey(ref, req))
	changes := len(req.PullSecrets) > 0 || c.dockerConfigFile != "" || c.useProviders
	return r, ok && (!changes || c.clock.Since(r.readAt) < credentialsMaxAge)
}

// route returns the route, or the last one known if reading Secrets and running providers fails or takes too long.
func (c *credentials) route(ctx context.Context, ref Reference, req Request, timeout time.Duration) *route {
	last, fresh := c.cached(ref, req)
	if fresh {
		return last
	}
	key := routeKey(ref, req)
	done := c.reading.DoChan(key, func() (any, error) {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), timeout)
		defer cancel()
		r, err := c.read(ctx, ref, req)
		if err != nil && last != nil {
			r.attempts, r.logins = last.attempts, last.logins
		}
		c.routes.Add(key, r)
		return r, nil
	})
	select {
	case result := <-done:
		r, _ := result.Val.(*route)
		return r
	case <-ctx.Done():
		return last
	}
}

// read always returns a route. The error says that it may lack a Secret that does exist.
func (c *credentials) read(ctx context.Context, ref Reference, req Request) (*route, error) {
	keyring, err := c.keyring(ctx, req)
	r := &route{}
	var all []authn.AuthConfig
	// Each endpoint gets the credentials for its own name, so a mirror never sees its registry's.
	for _, e := range c.hosts.endpoints(ref) {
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
			r.attempts = append(r.attempts, attempt{e, login})
			all = append(all, login)
		}
	}
	r.logins, r.readAt = fingerprint(all...), c.clock.Now()
	return r, err
}

// keyring holds the pod's pull secrets, in order, and then the operator's credentials.
func (c *credentials) keyring(ctx context.Context, req Request) (credentialprovider.DockerKeyring, error) {
	logger := klog.FromContext(ctx).WithValues("namespace", req.Namespace)
	var found []v1.Secret
	var errs []error
	for _, secretName := range req.PullSecrets {
		if c.secrets == nil || secretName == "" {
			continue
		}
		secret, err := c.secrets(ctx, req.Namespace, secretName)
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
		logger.V(2).Info("Going on without pull secrets: one of them is malformed", "secrets", req.PullSecrets)
		return operator, errors.Join(errs...)
	}
	return credentialprovider.UnionDockerKeyring{own, operator}, errors.Join(errs...)
}

// operatorKeyring reads the docker config anew each time, because a mounted Secret changes in place.
func (c *credentials) operatorKeyring() (credentialprovider.UnionDockerKeyring, error) {
	var keyring credentialprovider.UnionDockerKeyring
	if c.useProviders {
		keyring = append(keyring, plugin.NewExternalCredentialProviderDockerKeyring("", "", "", ""))
	}
	if c.dockerConfigFile == "" {
		return keyring, nil
	}
	data, err := textfile.ReadFile(c.dockerConfigFile, maxBodyBytes)
	if err != nil {
		return keyring, err
	}
	var file credentialprovider.DockerConfigJSON
	if json.Unmarshal(data, &file) != nil {
		return keyring, fmt.Errorf("%s is not a docker config.json", c.dockerConfigFile)
	}
	fromFile := &credentialprovider.BasicDockerKeyring{}
	fromFile.Add(nil, file.Auths)
	return slices.Insert(keyring, 0, credentialprovider.DockerKeyring(fromFile)), nil
}

// personalLogin returns the docker login of the person at the command line, if there is one.
func (c *credentials) personalLogin(ctx context.Context, e endpoint) []authn.AuthConfig {
	if c.keychain == nil {
		return nil
	}
	repository, err := name.NewRepository(e.name())
	if err != nil {
		return nil
	}
	authenticator, err := authn.Resolve(ctx, c.keychain, repository)
	if err != nil || authenticator == authn.Anonymous {
		return nil
	}
	login, err := authn.Authorization(ctx, authenticator)
	if err != nil {
		return nil
	}
	return []authn.AuthConfig{*login}
}

// providers guards the kubelet's table of credential providers, which is one for the whole process.
var providers struct {
	sync.Mutex
	registered config.CredentialProviders
}

func registerProviders(want config.CredentialProviders) error {
	providers.Lock()
	defer providers.Unlock()
	if providers.registered == want {
		return nil
	}
	if providers.registered.ConfigFile != "" {
		return errors.New("every profile that has them must name the same ones")
	}
	unsupported := errors.New("ServiceAccount tokens are not passed to credential providers")
	err := plugin.RegisterCredentialProviderPlugins(want.ConfigFile, want.BinDir,
		func(string, string, *authenticationv1.TokenRequest) (*authenticationv1.TokenRequest, error) {
			return nil, unsupported
		},
		func(string, string) (*v1.ServiceAccount, error) { return nil, unsupported })
	if err == nil {
		providers.registered = want
	}
	return err
}
