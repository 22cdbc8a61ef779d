// Package registry turns an image reference into the image's platforms.
//
// Client is the cache in front. Behind it credentials.go finds the logins that a kubelet would try,
// turns.go shares out each host's capacity, session.go authenticates, walk.go reads manifests, and
// guard.go limits where a request may go and how much may come back.
package registry

import (
	"context"
	"sync"
	"time"

	"github.com/google/go-containerregistry/pkg/authn"
	lru "github.com/hashicorp/golang-lru/v2"
	"k8s.io/klog/v2"
	"k8s.io/utils/clock"

	"github.com/berth-scheduler/berth/pkg/apis/config"
	"github.com/berth-scheduler/berth/pkg/internal/image/platform"
	"github.com/berth-scheduler/berth/pkg/internal/kube/metrics"
)

const (
	cacheSize = 10_000
	// A tag is revalidated after one of these ages, depending on the pod's pull policy.
	alwaysMaxAge = 3 * time.Second
	tagMaxAge    = time.Minute
	// revalidationPatience is the longest anyone waits for a registry while an older answer is at hand.
	revalidationPatience = 2 * time.Second
	// A failed look-up is not repeated for a time that doubles between these bounds.
	minBackoff = time.Second
	maxBackoff = 30 * time.Second
)

// Request asks about an image on behalf of a pod.
type Request struct {
	Image       string
	Namespace   string
	PullSecrets []string
	// Always is true for the pull policy Always, under which a node sees a moved tag at once.
	Always bool
}

// Answer is what is known of an image. If Failure is empty it is the last good answer, however old.
type Answer struct {
	Digest  string
	Image   platform.Image
	Failure Failure
	// Stale is true if the registry could not confirm it just now.
	Stale bool
	// Missing is true if the registry has answered 404 since it last served the image.
	Missing bool
}

// Options holds what a Client needs besides the plugin's arguments.
type Options struct {
	// Secrets reads pull secrets. Nil reads none.
	Secrets SecretGetter
	// Keychain is a person's docker login, for the command line.
	Keychain authn.Keychain

	// Clock is the real one if nil.
	Clock clock.Clock

	dial dialFunc
}

// Client looks images up, and remembers the answers. It is safe for concurrent use.
type Client struct {
	timeout     time.Duration
	clock       clock.PassiveClock
	credentials *credentials
	turns       turns
	guard       *guard
	grants      *lru.Cache[grantKey, authn.Authenticator]
	quiet       *lru.Cache[quietKey, time.Time]

	mu      sync.Mutex
	entries *lru.Cache[cacheKey, entry]
	// flights holds, for each look-up under way, a channel that is closed when it ends.
	flights map[cacheKey]chan struct{}
}

// cacheKey includes the credentials, so that no tenant gets an answer or a failure that was another's.
type cacheKey struct {
	ref    Reference
	logins string
}

type entry struct {
	answer Answer
	// checkedAt is when the last look-up ended, and backoff is non-zero if it failed.
	checkedAt time.Time
	backoff   time.Duration
}

func (e entry) known() bool {
	return e.answer.Digest != ""
}

// New returns a client for validated arguments.
func New(args *config.ImagePlatformArgs, opts Options) (*Client, error) {
	if opts.Clock == nil {
		opts.Clock = clock.RealClock{}
	}
	if opts.dial == nil {
		opts.dial = dialNetwork
	}
	hosts, err := newHosts(args)
	if err != nil {
		return nil, err
	}
	credentials, err := newCredentials(args, hosts, opts)
	if err != nil {
		return nil, err
	}
	return &Client{
		timeout:     args.LookupTimeout.Duration,
		clock:       opts.Clock,
		credentials: credentials,
		turns:       turns{lines: map[lineKey]*line{}},
		guard:       newGuard(hosts, opts.dial),
		grants:      newLRU[grantKey, authn.Authenticator](cacheSize / 10),
		quiet:       newLRU[quietKey, time.Time](cacheSize),
		entries:     newLRU[cacheKey, entry](cacheSize),
		flights:     map[cacheKey]chan struct{}{},
	}, nil
}

func newLRU[K comparable, V any](size int) *lru.Cache[K, V] {
	cache, _ := lru.New[K, V](size) // It fails only on a size below 1.
	return cache
}

// Peek returns what Lookup would, if that needs no waiting.
func (c *Client) Peek(req Request) (Answer, bool) {
	ref, err := ParseReference(req.Image)
	if err != nil {
		return Answer{Failure: InvalidName}, true
	}
	route, ok := c.credentials.cached(ref, req)
	if !ok {
		return Answer{}, false
	}
	e, fresh := c.cached(keyOf(ref, route), req)
	if fresh {
		metrics.CacheRequests.WithLabelValues("hit").Inc()
	}
	return e.answer, fresh
}

// Lookup returns what is known of an image once it is up to date, or when the context ends.
func (c *Client) Lookup(ctx context.Context, req Request) Answer {
	ref, err := ParseReference(req.Image)
	if err != nil {
		return Answer{Failure: InvalidName}
	}
	route := c.credentials.route(ctx, ref, req, c.timeout)
	if route == nil {
		return Answer{Failure: Timeout}
	}
	key := keyOf(ref, route)
	e, fresh := c.cached(key, req)
	if fresh {
		metrics.CacheRequests.WithLabelValues("hit").Inc()
		return e.answer
	}
	if e.known() {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, revalidationPatience)
		defer cancel()
	}
	err = c.refresh(ctx, key, route, req)

	e, _ = c.entries.Peek(key)
	result := "miss"
	if e.known() && (err != nil || e.backoff > 0) {
		result, e.answer.Stale = "stale", true
	}
	metrics.CacheRequests.WithLabelValues(result).Inc()
	if !e.known() && (err != nil || e.answer.Failure == "") {
		return Answer{Failure: Timeout}
	}
	return e.answer
}

func keyOf(ref Reference, route *route) cacheKey {
	if ref.digest != "" {
		ref.tag = ""
	}
	return cacheKey{ref, route.logins}
}

// cached returns the entry for a key, and whether it is too recent to ask again.
func (c *Client) cached(key cacheKey, req Request) (entry, bool) {
	e, ok := c.entries.Get(key)
	age := c.clock.Since(e.checkedAt)
	switch {
	case !ok:
		return e, false
	case e.backoff > 0:
		return e, age < e.backoff
	case key.ref.digest != "":
		return e, true
	case req.Always:
		return e, age < alwaysMaxAge
	}
	return e, age < tagMaxAge
}

// refresh waits for a look-up of the key, and starts one if none is under way. A caller waits for its
// turn in its own name, so it is never held up in another namespace's line. Once started, a look-up
// runs to its end even if its callers leave: the next pod will want the answer.
func (c *Client) refresh(ctx context.Context, key cacheKey, route *route, req Request) error {
	c.mu.Lock()
	done := c.flights[key]
	c.mu.Unlock()
	if done == nil {
		release, err := c.turns.take(ctx, canonicalHost(key.ref.host), req.Namespace)
		if err != nil {
			return err
		}
		done = c.start(context.WithoutCancel(ctx), key, route, req, release)
		if done == nil {
			return nil
		}
	}
	select {
	case <-done:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// start uses a turn for a look-up, unless someone else's began or ended during the wait for it.
func (c *Client) start(ctx context.Context, key cacheKey, route *route, req Request, release func()) chan struct{} {
	c.mu.Lock()
	defer c.mu.Unlock()
	last, fresh := c.cached(key, req)
	if done := c.flights[key]; fresh || done != nil {
		release()
		return done
	}
	done := make(chan struct{})
	c.flights[key] = done
	go func() {
		defer close(done)
		defer release()
		next := c.update(ctx, key.ref, route, last)
		c.mu.Lock()
		defer c.mu.Unlock()
		c.entries.Add(key, next)
		delete(c.flights, key)
	}()
	return done
}

// update runs a look-up and returns the entry that follows last.
func (c *Client) update(ctx context.Context, ref Reference, route *route, last entry) entry {
	began := time.Now()
	answer := c.ask(ctx, ref, route, last.answer)
	metrics.LookupDuration.Observe(time.Since(began).Seconds())
	if answer.Failure == "" {
		metrics.Lookups.WithLabelValues("Success").Inc()
		return entry{answer: answer, checkedAt: c.clock.Now()}
	}
	metrics.Lookups.WithLabelValues(string(answer.Failure)).Inc()
	klog.FromContext(ctx).V(2).Info("Image look-up failed", "registry", ref.host, "repository", ref.repository, "failure", string(answer.Failure))
	missing := answer.Failure == NotFound || last.answer.Missing
	if last.known() {
		answer = last.answer
		answer.Stale = true
	}
	answer.Missing = missing
	return entry{answer: answer, checkedAt: c.clock.Now(), backoff: min(max(2*last.backoff, minBackoff), maxBackoff)}
}

// ask makes each attempt in turn, and reports the last one's failure if none succeeds.
func (c *Client) ask(ctx context.Context, ref Reference, route *route, last Answer) Answer {
	deadline := time.Now().Add(c.timeout)
	failure, down := NotAllowed, ""
	for i, a := range route.attempts {
		if a.endpoint.host == down {
			continue
		}
		// A mirror that hangs must leave time for the hosts after it.
		allowance := time.Until(deadline) / time.Duration(hostsIn(route.attempts[i:]))
		attemptCtx, cancel := context.WithTimeout(ctx, allowance)
		answer, err := (&session{client: c, endpoint: a.endpoint, login: a.login}).ask(attemptCtx, ref, last)
		cancel()
		if err == nil {
			return answer
		}
		failure = classify(err)
		if failure == Timeout || failure == Unreachable {
			down = a.endpoint.host
		}
	}
	return Answer{Failure: failure}
}

func hostsIn(attempts []attempt) int {
	hosts := map[string]bool{}
	for _, a := range attempts {
		hosts[a.endpoint.host] = true
	}
	return len(hosts)
}
