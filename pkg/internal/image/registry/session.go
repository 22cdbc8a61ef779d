package registry

import (
	"context"
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/remote/transport"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"k8s.io/apimachinery/pkg/util/sets"
)

const (
	// maxRetryAfter keeps one bad header from silencing a registry for good.
	maxRetryAfter = 6 * time.Hour
	// minQuiet follows any 429, or new look-ups would use up the quota that the refused one is waiting for.
	minQuiet = time.Second
	// maxKeptBytes is the size up to which a document is kept for a retry.
	maxKeptBytes = 64 << 10
)

var manifestTypes = strings.Join([]string{
	string(types.OCIImageIndex), string(types.DockerManifestList),
	string(types.OCIManifestSchema1), string(types.DockerManifestSchema2),
}, ",")

// session is one look-up's requests to one endpoint under one credential. It keeps what they have gained, so
// that a retry goes on from the step that failed. Tokens and rate limits outlast it, and are kept by
// credential, so that one tenant's never serve or silence another.
type session struct {
	client *Client
	attempt
	// again is the request's Again.
	again bool
	// usesCloud is true once the cloud identity has taken the place of the attempt's login.
	usesCloud bool
	// audience is the service that the endpoint's latest challenge named.
	audience string

	// grants holds what to show each host: the endpoint's, and those that it redirects to.
	grants map[string]authn.Authenticator
	// used is true while the endpoint's grant is a token that has served a request, here or in an earlier look-up.
	used bool
	// doubts404 is true if a 404 may be that token's fault, as where a registry hides what it refuses.
	doubts404 bool
	// challenge is the 401 that has yet to be answered, if any.
	challenge *challenge
	// documents holds the small ones that were read, by URL.
	documents map[string][]byte
	// tagMoved is true once a HEAD has failed to confirm the last digest.
	tagMoved bool
	// asked is the host of the latest request: the endpoint's, its token service's, or one that it redirects to.
	asked string
	// steps counts the gains.
	steps int
}

type quietKey struct{ host, login string }

func (c *Client) newSession(a attempt, again bool) *session {
	s := &session{client: c, attempt: a, again: again, documents: map[string][]byte{}}
	s.logIn(a.login)
	return s
}

// logIn starts over with a login, and with what last opened the repository to it.
func (s *session) logIn(login authn.AuthConfig) {
	s.login, s.grants, s.challenge, s.used = login, map[string]authn.Authenticator{}, nil, false
	if kept, ok := s.client.grants.Get(s.grantKey()); ok {
		s.grants[s.endpoint.host] = kept.Authenticator
		_, s.used = kept.Authenticator.(*authn.Bearer)
		s.doubts404 = !s.again || s.client.clock.Since(kept.at) >= tokenTrusted
	}
}

func (s *session) manifest(ctx context.Context, identifier string) ([]byte, error) {
	return s.get(ctx, s.endpoint.url("manifests", identifier))
}

func (s *session) blob(ctx context.Context, digest string) ([]byte, error) {
	return s.get(ctx, s.endpoint.url("blobs", digest))
}

// digestOf asks by HEAD, which Docker Hub does not count against its quota. It returns "" if the registry does not say.
func (s *session) digestOf(ctx context.Context, identifier string) (string, error) {
	resp, err := s.do(ctx, http.MethodHead, s.endpoint.url("manifests", identifier))
	if err != nil {
		return "", err
	}
	defer resp.Body.Close()
	switch resp.StatusCode {
	case http.StatusOK:
		s.steps++
		return resp.Header.Get("Docker-Content-Digest"), nil
	case http.StatusMethodNotAllowed, http.StatusNotImplemented:
		return "", nil
	}
	return "", statusError(resp.StatusCode)
}

func (s *session) get(ctx context.Context, url string) ([]byte, error) {
	if body, ok := s.documents[url]; ok {
		return body, nil
	}
	resp, err := s.do(ctx, http.MethodGet, url)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return nil, statusError(resp.StatusCode)
	}
	body, err := io.ReadAll(resp.Body)
	if err == nil && len(body) <= maxKeptBytes {
		s.documents[url] = body
		s.steps++
	}
	return body, err
}

// authenticated sends a request with what last opened the repository. It replaces a token that is refused, and answers
// one challenge from each host that the request leads to.
func (s *session) authenticated(ctx context.Context, method, url string) (*http.Response, error) {
	answered := sets.New[string]()
	for {
		if s.challenge != nil {
			answered.Insert(s.challenge.host)
			if err := s.answerChallenge(ctx); err != nil {
				return nil, err
			}
		}
		resp, err := s.send(ctx, method, url)
		if err != nil {
			return nil, err
		}
		switch host := resp.Request.URL.Host; {
		case s.used && host == s.endpoint.host && s.mayBeRefusal(resp):
			s.dropToken()
		case resp.StatusCode == http.StatusUnauthorized && !answered.Has(host) && len(answered) <= maxRedirects:
			s.challenge = &challenge{host, resp.Header}
			s.steps++
		default:
			if resp.StatusCode == http.StatusOK {
				_, s.used = s.grants[s.endpoint.host].(*authn.Bearer)
				s.doubts404 = false
			}
			return resp, nil
		}
		resp.Body.Close()
	}
}

func (s *session) send(ctx context.Context, method, url string) (*http.Response, error) {
	req, err := http.NewRequestWithContext(ctx, method, url, http.NoBody)
	if err != nil {
		return nil, InvalidName
	}
	req.Header.Set("Accept", manifestTypes)
	var authorized http.RoundTripper = s
	for host, grant := range s.grants {
		registry, err := name.NewRegistry(host)
		if err != nil {
			return nil, Malformed
		}
		// With no challenge to answer, this transport only shows the grant, and only to that host.
		if authorized, err = transport.FromToken(registry, grant, authorized, &transport.Challenge{}, nil); err != nil {
			return nil, err
		}
	}
	return (&http.Client{Transport: authorized}).Do(req)
}

func (s *session) quietKey() quietKey {
	return quietKey{s.asked, fingerprint(s.login)}
}

// quietFor returns how much longer the host of the latest request has asked this credential to wait.
func (s *session) quietFor() time.Duration {
	until, _ := s.client.quiet.Get(s.quietKey())
	return max(until.Sub(s.client.clock.Now()), 0)
}

// RoundTrip sends a request through the guard, unless its host has asked this credential to wait.
func (s *session) RoundTrip(req *http.Request) (*http.Response, error) {
	s.asked = req.URL.Host
	if s.quietFor() > 0 {
		return nil, RateLimited
	}
	req.Header.Set("User-Agent", "berth")
	resp, err := s.client.guard.RoundTrip(req)
	if err == nil && (resp.StatusCode == http.StatusTooManyRequests || resp.StatusCode == http.StatusServiceUnavailable) {
		now := s.client.clock.Now()
		wait := retryAfter(resp.Header.Get("Retry-After"), now)
		if resp.StatusCode == http.StatusTooManyRequests {
			wait = max(wait, minQuiet)
		}
		if wait > s.quietFor() {
			s.client.quiet.Add(s.quietKey(), now.Add(wait))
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
