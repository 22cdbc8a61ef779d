package registry

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/remote/transport"
)

// tokenTrusted is how long a pod that keeps asking for a missing image does so with the same token.
// It is under two of maxBackoff, so an image that only a new token can see is found within half a minute.
const tokenTrusted = 20 * time.Second

var nowhere = name.MustParseReference("registry.invalid/none").Context().Registry

// grant is what last opened a repository to a credential.
type grant struct {
	authn.Authenticator
	at time.Time
}

type grantKey struct{ repositoryURL, login string }

func (s *session) grantKey() grantKey {
	return grantKey{s.endpoint.url("", ""), fingerprint(s.login)}
}

// challenge is the headers of a 401, and the host that sent them.
type challenge struct {
	host   string
	header http.Header
}

// RoundTrip answers every request with the challenge.
func (c *challenge) RoundTrip(*http.Request) (*http.Response, error) {
	return &http.Response{StatusCode: http.StatusUnauthorized, Header: c.header, Body: http.NoBody}, nil
}

// mayBeRefusal reports whether an answer with no challenge in it may be due to an old token. Registries refuse
// one with all kinds of status, which a node never meets, since each of its pulls starts with none.
func (s *session) mayBeRefusal(resp *http.Response) bool {
	switch resp.StatusCode {
	case http.StatusOK, http.StatusTooManyRequests, http.StatusMethodNotAllowed, http.StatusNotImplemented:
		return false
	case http.StatusUnauthorized:
		return resp.Header.Get("WWW-Authenticate") == ""
	case http.StatusNotFound:
		return s.doubts404
	}
	return true
}

func (s *session) dropToken() {
	s.used = false
	delete(s.grants, s.endpoint.host)
	s.client.grants.Remove(s.grantKey())
}

// answerChallenge gets the grant that the challenge asks for. A host that a redirect led to gets no credentials.
func (s *session) answerChallenge(ctx context.Context) error {
	host, login := s.challenge.host, authn.AuthConfig{}
	if host == s.endpoint.host {
		login = s.login
	}
	granted, err := s.exchange(ctx, s.challenge, login)
	if err != nil {
		return err
	}
	s.grants[host], s.challenge = granted, nil
	s.steps++
	if host == s.endpoint.host {
		s.used = false
		s.client.grants.Add(s.grantKey(), grant{granted, s.client.clock.Now()})
	}
	return nil
}

// exchange returns the login itself, or a token for it if the challenge names a token service.
func (s *session) exchange(ctx context.Context, c *challenge, config authn.AuthConfig) (authn.Authenticator, error) {
	login := authn.Anonymous
	if config != (authn.AuthConfig{}) {
		login = authn.FromConfig(config)
	}
	// Ping is go-containerregistry's only way in to its parser of challenges. Nothing is sent.
	parsed, err := transport.Ping(ctx, nowhere, c)
	if err != nil {
		return nil, err
	}
	if !strings.EqualFold(parsed.Scheme, "bearer") || config.RegistryToken != "" {
		if login == authn.Anonymous {
			return nil, Unauthorized
		}
		return login, nil
	}
	// The library refuses a token service at a private address unless it is the registry itself. The
	// guard judges addresses better, after resolving them, so the service is passed as the registry.
	realm, err := url.Parse(parsed.Parameters["realm"])
	if err != nil || realm.Host == "" {
		return nil, Malformed
	}
	if c.host == s.endpoint.host {
		if s.audience = parsed.Parameters["service"]; !s.mayShowLoginTo(realm) {
			return nil, Unauthorized
		}
	}
	service, err := name.NewRegistry(realm.Host)
	if err != nil {
		return nil, Malformed
	}
	parsed.Insecure = realm.Scheme == "http"
	scope := cmp.Or(parsed.Parameters["scope"], "repository:"+s.endpoint.repository+":pull")
	token, err := transport.Exchange(ctx, service, login, s, []string{scope}, parsed)
	if refused, ok := errors.AsType[*transport.Error](err); ok {
		if refused.StatusCode == http.StatusNotFound {
			return nil, ServerError // It says nothing of the image.
		}
		return nil, statusError(refused.StatusCode)
	}
	if err != nil {
		return nil, err
	}
	return &authn.Bearer{Token: cmp.Or(token.AccessToken, token.Token)}, nil
}
