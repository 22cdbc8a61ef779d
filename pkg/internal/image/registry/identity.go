package registry

import (
	"context"
	"net/http"
	"net/url"

	"github.com/berth-scheduler/berth/pkg/apis/config"
	"github.com/berth-scheduler/berth/pkg/internal/image/registry/cloud"
)

// newCloudLogins returns nil if the arguments turn them off.
func newCloudLogins(args *config.ImagePlatformArgs, opts Options, guard *guard) *cloud.Logins {
	if args.DisableCloudIdentity {
		return nil
	}
	return cloud.New(cloud.Options{
		Clock: opts.Clock, Personal: opts.Keychain != nil, Registries: guard, Client: opts.identityClient,
		// The rest of a look-up's time is for the registry, so that a login which hangs is not taken for its silence.
		Timeout: args.LookupTimeout.Duration * 3 / 4,
	})
}

// do sends a request. If the endpoint refuses the last of its logins, the session goes on with the cloud identity.
// So a public image never waits for one, and the cache, which goes by the route's logins, outlasts each token.
func (s *session) do(ctx context.Context, method, url string) (*http.Response, error) {
	resp, err := s.authenticated(ctx, method, url)
	if !s.last || s.usesCloud || s.client.clouds == nil || s.endpoint.scheme != "https" || !s.refused(resp, err) {
		return resp, err
	}
	login, ok := s.client.clouds.For(ctx, s.endpoint.host, s.audience)
	if !ok {
		return resp, err
	}
	if err == nil {
		resp.Body.Close()
	}
	s.usesCloud = true
	s.logIn(login)
	return s.authenticated(ctx, method, url)
}

// refused reports whether the endpoint or its token service denied access. A host that it redirects to does not count.
func (s *session) refused(resp *http.Response, err error) bool {
	if err != nil {
		return classify(err) == Unauthorized && s.challenge != nil && s.challenge.host == s.endpoint.host
	}
	return statusError(resp.StatusCode).failure() == Unauthorized && resp.Request.URL.Host == s.endpoint.host
}

// mayShowLoginTo keeps a cloud's login from any token service but that cloud's own.
func (s *session) mayShowLoginTo(realm *url.URL) bool {
	return !s.usesCloud || (realm.Scheme == "https" && cloud.ServiceAt(realm.Host) == cloud.ServiceAt(s.endpoint.host))
}
