package registry

import (
	"cmp"
	"context"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/remote/transport"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

// maxRetryAfter keeps one bad header from silencing a registry for good.
const maxRetryAfter = 6 * time.Hour

var manifestTypes = strings.Join([]string{
	string(types.OCIImageIndex), string(types.DockerManifestList),
	string(types.OCIManifestSchema1), string(types.DockerManifestSchema2),
}, ",")

var nowhere = name.MustParseReference("registry.invalid/none").Context().Registry

// session is the requests to one endpoint under one credential. Tokens and rate limits are kept
// by credential, so that one tenant's never serve or silence another.
type session struct {
	client   *Client
	endpoint endpoint
	login    authn.AuthConfig
}

type (
	grantKey struct{ repositoryURL, login string }
	quietKey struct{ host, login string }
)

// ask returns the image's platforms, which are the last ones if its tag has not moved.
func (s *session) ask(ctx context.Context, ref Reference, last Answer) (Answer, error) {
	if last.Digest != "" {
		if digest, err := s.digestOf(ctx, ref.identifier()); err != nil || digest == last.Digest {
			return Answer{Digest: last.Digest, Image: last.Image}, err
		}
	}
	digest, image, err := describe(ctx, s, ref.identifier())
	return Answer{Digest: digest, Image: image}, err
}

func (s *session) manifest(ctx context.Context, identifier string) ([]byte, error) {
	return s.get(ctx, s.endpoint.url("manifests", identifier))
}

func (s *session) blob(ctx context.Context, digest string) ([]byte, error) {
	return s.get(ctx, s.endpoint.url("blobs", digest))
}

// digestOf asks by HEAD, which Docker Hub does not count against its quota. It returns "" if the registry does not say.
func (s *session) digestOf(ctx context.Context, tag string) (string, error) {
	resp, err := s.do(ctx, http.MethodHead, s.endpoint.url("manifests", tag))
	if err != nil {
		return "", err
	}
	defer resp.Body.Close()
	switch resp.StatusCode {
	case http.StatusOK:
		return resp.Header.Get("Docker-Content-Digest"), nil
	case http.StatusMethodNotAllowed, http.StatusNotImplemented:
		return "", nil
	}
	return "", failureOf(resp.StatusCode)
}

func (s *session) get(ctx context.Context, url string) ([]byte, error) {
	resp, err := s.do(ctx, http.MethodGet, url)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return nil, failureOf(resp.StatusCode)
	}
	return io.ReadAll(resp.Body)
}

// do sends a request with what last opened the repository, and answers one challenge if that is refused.
func (s *session) do(ctx context.Context, method, url string) (*http.Response, error) {
	key := grantKey{s.endpoint.url("", ""), fingerprint(s.login)}
	grant, ok := s.client.grants.Get(key)
	if !ok {
		grant = authn.Anonymous
	}
	resp, err := s.send(ctx, method, url, grant)
	// A challenge from where a redirect led is not the registry's, and gets no credentials.
	if err != nil || resp.StatusCode != http.StatusUnauthorized || resp.Request.URL.Host != s.endpoint.host {
		return resp, err
	}
	resp.Body.Close()
	if grant, err = s.answer(ctx, resp.Header); err != nil {
		return nil, err
	}
	s.client.grants.Add(key, grant)
	return s.send(ctx, method, url, grant)
}

func (s *session) send(ctx context.Context, method, url string, grant authn.Authenticator) (*http.Response, error) {
	req, err := http.NewRequestWithContext(ctx, method, url, http.NoBody)
	if err != nil {
		return nil, InvalidName
	}
	req.Header.Set("Accept", manifestTypes)
	host, err := name.NewRegistry(s.endpoint.host)
	if err != nil {
		return nil, InvalidName
	}
	// With no challenge to answer, this transport only shows the grant, and only to that host.
	authorized, err := transport.FromToken(host, grant, s, &transport.Challenge{}, nil)
	if err != nil {
		return nil, err
	}
	return (&http.Client{Transport: authorized}).Do(req)
}

// answer returns what to show a registry that sent these headers with a 401.
func (s *session) answer(ctx context.Context, header http.Header) (authn.Authenticator, error) {
	login := authn.Anonymous
	if s.login != (authn.AuthConfig{}) {
		login = authn.FromConfig(s.login)
	}
	// Ping is go-containerregistry's only way in to its parser of challenges. Nothing is sent.
	challenge, err := transport.Ping(ctx, nowhere, refusal(header))
	if err != nil {
		return nil, err
	}
	if !strings.EqualFold(challenge.Scheme, "bearer") || s.login.RegistryToken != "" {
		if login == authn.Anonymous {
			return nil, Unauthorized
		}
		return login, nil
	}
	// The library refuses a token service at a private address unless it is the registry itself. The
	// guard judges addresses better, after resolving them, so the service is passed as the registry.
	realm, err := url.Parse(challenge.Parameters["realm"])
	if err != nil || realm.Host == "" {
		return nil, Malformed
	}
	service, err := name.NewRegistry(realm.Host)
	if err != nil {
		return nil, Malformed
	}
	challenge.Insecure = realm.Scheme == "http"
	scope := cmp.Or(challenge.Parameters["scope"], "repository:"+s.endpoint.repository+":pull")
	token, err := transport.Exchange(ctx, service, login, s, []string{scope}, challenge)
	if err != nil {
		return nil, err
	}
	return &authn.Bearer{Token: cmp.Or(token.AccessToken, token.Token)}, nil
}

// RoundTrip sends a request through the guard, unless the registry has asked this credential to wait.
func (s *session) RoundTrip(req *http.Request) (*http.Response, error) {
	key := quietKey{s.endpoint.host, fingerprint(s.login)}
	if until, ok := s.client.quiet.Get(key); ok && s.client.clock.Now().Before(until) {
		return nil, RateLimited
	}
	req.Header.Set("User-Agent", "berth")
	resp, err := s.client.guard.RoundTrip(req)
	if err == nil && (resp.StatusCode == http.StatusTooManyRequests || resp.StatusCode == http.StatusServiceUnavailable) {
		now := s.client.clock.Now()
		if wait := retryAfter(resp.Header.Get("Retry-After"), now); wait > 0 {
			s.client.quiet.Add(key, now.Add(wait))
		}
	}
	return resp, err
}

func retryAfter(header string, now time.Time) time.Duration {
	if seconds, err := strconv.ParseUint(header, 10, 64); err == nil {
		return time.Duration(min(seconds, uint64(maxRetryAfter/time.Second))) * time.Second
	}
	if date, err := http.ParseTime(header); err == nil {
		return min(date.Sub(now), maxRetryAfter)
	}
	return 0
}

// refusal is a transport that answers every request with a 401 and these headers.
type refusal http.Header

func (r refusal) RoundTrip(*http.Request) (*http.Response, error) {
	return &http.Response{StatusCode: http.StatusUnauthorized, Header: http.Header(r), Body: http.NoBody}, nil
}
