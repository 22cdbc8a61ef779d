// Package cloud logs in to the registries of AWS, Google Cloud and Azure with the identity that the process has.
//
// A login takes two steps. The cloud's library finds the identity, and that is traded for a token which opens only
// registries. Neither is written to disk, and no library runs until a login to its cloud is asked for.
package cloud

import (
	"context"
	"net/http"
	"os"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/google/go-containerregistry/pkg/authn"
	"k8s.io/klog/v2"
	"k8s.io/utils/clock"

	"github.com/berth-scheduler/berth/pkg/internal/kube/lru"
)

const tokensKept = 256

// Options holds what Logins needs.
type Options struct {
	Clock clock.PassiveClock
	// Timeout is the wait for an identity that is known to exist, and for a registry's token.
	Timeout time.Duration
	// Personal is true on a command line, where a login may take a slow program such as az.
	Personal bool
	// Registries carries the requests to registries.
	Registries http.RoundTripper
	// Client, if set, takes the place of the libraries' own.
	Client *http.Client
}

// Logins hands out logins to the clouds' registries. It is safe for concurrent use.
type Logins struct {
	opts          Options
	aws           renewed[*aws.Config]
	google, azure renewed[string]
	tokens        *lru.Cache[tokenKey, *renewed[authn.AuthConfig]]
}

// tokenKey names what one token opens.
type tokenKey struct {
	ecr     ecrEndpoint
	acrHost string
}

// New returns logins that have asked nobody yet.
func New(opts Options) *Logins {
	tokens := lru.New[tokenKey, *renewed[authn.AuthConfig]](tokensKept)
	return &Logins{opts: opts, tokens: tokens}
}

// For returns the login for a host, or false if it is no cloud's or there is no identity for it. The audience is
// the service that the host's challenge names, if any.
func (l *Logins) For(ctx context.Context, host, audience string) (authn.AuthConfig, bool) {
	host = canonical(host)
	ctx = klog.NewContext(ctx, klog.FromContext(ctx).WithValues("registry", host))
	ctx, cancel := context.WithTimeout(ctx, l.opts.Timeout)
	defer cancel()
	switch ServiceAt(host) {
	case ECR:
		return l.ecrLogin(ctx, host)
	case ArtifactRegistry:
		return l.googleLogin(ctx)
	case ACR:
		return l.acrLogin(ctx, host, audience)
	}
	return authn.AuthConfig{}, false
}

// identityWait is short unless there is a sign of an identity, such as one of these environment variables.
func (l *Logins) identityWait(variables ...string) wait {
	declared := slices.ContainsFunc(variables, func(name string) bool { return os.Getenv(name) != "" })
	return wait{clock: l.opts.Clock, timeout: l.opts.Timeout, expected: declared || l.opts.Personal}
}

func (l *Logins) token(ctx context.Context, key tokenKey, fetch fetch[authn.AuthConfig]) (authn.AuthConfig, bool) {
	token, ok := l.tokens.Get(key)
	if !ok {
		token = &renewed[authn.AuthConfig]{}
		if other, raced, _ := l.tokens.PeekOrAdd(key, token); raced {
			token = other
		}
	}
	return token.get(ctx, wait{clock: l.opts.Clock, timeout: l.opts.Timeout, expected: true}, fetch)
}
