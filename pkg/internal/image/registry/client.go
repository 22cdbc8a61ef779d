// Package registry turns an image reference into the image's platforms.
//
// Client is the front, and cache.go says how long its answers last. Behind it credentials.go finds the logins that
// a kubelet would try, slots.go and probes.go share out each host's capacity, lookup.go goes through mirrors and
// retries, session.go and token.go authenticate, identity.go falls back on a cloud's login, walk.go reads manifests,
// and guard.go limits where a request may go and how much may come back.
package registry

import (
	"context"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/google/go-containerregistry/pkg/authn"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/klog/v2"
	"k8s.io/utils/clock"

	"github.com/berth-scheduler/berth/pkg/apis/config"
	"github.com/berth-scheduler/berth/pkg/internal/image/platform"
	"github.com/berth-scheduler/berth/pkg/internal/image/registry/cloud"
	"github.com/berth-scheduler/berth/pkg/internal/kube/lru"
	"github.com/berth-scheduler/berth/pkg/internal/kube/metrics"
)

const (
	// maxWait is the longest anyone waits for an answer, however well the line moves, unless lookupTimeout is longer.
	maxWait = 5 * time.Minute
	// revalidationTimeout takes the place of lookupTimeout for whoever has an older answer at hand.
	revalidationTimeout = 2 * time.Second
)

// Request asks about an image on behalf of a pod.
type Request struct {
	Image       string
	Namespace   string
	PullSecrets []string
	// Always is true for the pull policy Always, under which a node sees a moved tag at once.
	Always bool
	// Again is true if the pod has had an answer and is waiting for a better one. It then backs off.
	Again bool
}

// Answer is what is known of an image. If Failure is empty it is the last good answer, however old.
type Answer struct {
	Digest  string
	Image   platform.Image
	Failure Failure
	// Stale is true if the registry could not confirm all of it just now.
	Stale bool
	// Missing is true if the registry has answered 404 since it last served the image.
	Missing bool
	// Versions holds the last few images of the repository that this tenant was told of, under any tag.
	Versions []Version
}

// Version is the platforms of one digest.
type Version struct {
	Digest string
	Image  platform.Image
}

// Options holds what a Client needs besides the plugin's arguments.
type Options struct {
	// Secrets reads pull secrets. Nil reads none.
	Secrets SecretGetter
	// Keychain is a person's docker login, for the command line. With one, a slow cloud login is waited for too.
	Keychain authn.Keychain
	// Nodes returns one node of each kind that the cluster has, in a steady order. Only the children of an index
	// that those would pick are checked. If it is nil, those that any node could pick are.
	Nodes func() []platform.Node
	// Clock ages answers and paces retries. It is the real one if nil.
	Clock clock.Clock
	// Background, if set, has the look-ups run there, so that nobody waits for one.
	Background *Background

	dial dialFunc
	// identityClient takes the place of the cloud libraries' own clients.
	identityClient *http.Client
}

// Client looks images up, and remembers the answers. It is safe for concurrent use.
type Client struct {
	timeout     time.Duration
	clock       clock.Clock
	nodes       func() []platform.Node
	credentials *credentials
	clouds      *cloud.Logins
	slots       slots
	probes      probes
	// answers is by registry.
	answers  progress
	guard    *guard
	grants   *lru.Cache[grantKey, grant]
	quiet    *lru.Cache[quietKey, time.Time]
	children *lru.Cache[childKey, child]
	// background is nil if callers wait.
	background *Background

	mu sync.Mutex
	// entries is shared by all who hold the same logins. A tenant's own entry outlives a change of those.
	entries, tenants *lru.Cache[cacheKey, entry]
	// versions is by tenant.
	versions *lru.Cache[string, []Version]
	flights  map[cacheKey]*flight
}

// flight is a look-up under way.
type flight struct {
	done chan struct{}
	// retries is true if someone is waiting who has had no answer yet.
	retries atomic.Bool
	// soFar is for whoever cannot wait for the end: the first failure, or an index whose children are being checked.
	soFar atomic.Pointer[Answer]
}

// New returns a client for validated arguments.
func New(args *config.ImagePlatformArgs, opts Options) (*Client, error) {
	if opts.Background != nil {
		return opts.Background.client(args, opts)
	}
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
	guard := newGuard(hosts, opts.dial)
	startCounters()
	return &Client{
		timeout:     args.LookupTimeout.Duration,
		clock:       opts.Clock,
		nodes:       opts.Nodes,
		credentials: credentials,
		clouds:      newCloudLogins(args, opts, guard),
		slots:       slots{lines: map[lineKey]*line{}},
		probes:      probes{waiting: map[string][]*caller{}, running: sets.New[string]()},
		answers:     newProgress(),
		guard:       guard,
		grants:      lru.New[grantKey, grant](cacheSize / 10),
		quiet:       lru.New[quietKey, time.Time](cacheSize),
		children:    lru.New[childKey, child](2 * cacheSize),
		entries:     lru.New[cacheKey, entry](cacheSize),
		tenants:     lru.New[cacheKey, entry](cacheSize),
		versions:    lru.New[string, []Version](cacheSize / versionsKept),
		flights:     map[cacheKey]*flight{},
	}, nil
}

// Peek returns what Lookup would, if that needs no waiting.
func (c *Client) Peek(req Request) (Answer, bool) {
	q, err := c.parse(req)
	if err != nil {
		return Answer{Failure: InvalidName}, true
	}
	if route, ok := c.credentials.cached(q); ok {
		if e, _ := c.entries.Get(cacheKey{q.ref, route.logins}); e.fresh(q, c.clock.Now()) {
			return hit(c.remember(q, e)), true
		}
	}
	if len(c.credentials.hosts.endpoints(q.ref)) > 0 {
		return Answer{}, false
	}
	// There is nobody to ask. The entry only keeps each pod from counting as a look-up.
	if e, _ := c.entries.Get(cacheKey{ref: q.ref}); !e.fresh(q, c.clock.Now()) {
		metrics.Lookups.WithLabelValues(string(NotAllowed)).Inc()
		c.entries.Add(cacheKey{ref: q.ref}, e.afterFailure(NotAllowed, c.clock.Now()))
	}
	return Answer{Failure: NotAllowed}, true
}

// Lookup returns what is known of an image once it is up to date. It gives up when the registry has answered
// nobody for lookupTimeout, after maxWait, or when the context ends.
func (c *Client) Lookup(ctx context.Context, req Request) Answer {
	if c.background != nil {
		return c.background.answer(c, req)
	}
	return c.await(ctx, req)
}

func (c *Client) await(ctx context.Context, req Request) Answer {
	q, err := c.parse(req)
	if err != nil {
		return Answer{Failure: InvalidName}
	}
	own, _ := c.tenants.Get(cacheKey{q.ref, q.tenant})
	if q.Again && own.fresh(q, c.clock.Now()) {
		return hit(c.withVersions(q, own.answer))
	}
	ctx, cancel := context.WithTimeout(ctx, max(maxWait, c.timeout))
	defer cancel()
	route := c.credentials.route(ctx, q, c.timeoutFor(own.known()))
	if route == nil {
		return miss(c.withVersions(q, unconfirmed(own, nil)))
	}
	key := cacheKey{q.ref, route.logins}
	e, _ := c.entries.Get(key)
	if e.fresh(q, c.clock.Now()) {
		return hit(c.remember(q, e))
	}
	f, ended := c.refresh(ctx, q, route, own.known() || e.known())
	if e, ok := c.entries.Peek(key); ok && (ended || e.fresh(q, c.clock.Now())) {
		return miss(c.remember(q, e))
	}
	if e.confirmedAt.After(own.confirmedAt) {
		own = e
	}
	return miss(c.withVersions(q, unconfirmed(own, f)))
}

func (c *Client) timeoutFor(hasAnswer bool) time.Duration {
	if hasAnswer {
		return min(revalidationTimeout, c.timeout)
	}
	return c.timeout
}

func hit(answer Answer) Answer {
	metrics.CacheRequests.WithLabelValues("hit").Inc()
	return answer
}

func miss(answer Answer) Answer {
	result := "miss"
	if answer.Stale {
		result = "stale"
	}
	metrics.CacheRequests.WithLabelValues(result).Inc()
	return answer
}

// unconfirmed returns the best answer for someone who stopped waiting. The flight may be nil.
func unconfirmed(last entry, f *flight) Answer {
	answer := Answer{Failure: Timeout}
	if f != nil && f.soFar.Load() != nil {
		answer = *f.soFar.Load()
	}
	if answer.Failure != "" {
		return last.afterFailure(answer.Failure, time.Time{}).answer
	}
	answer.Stale = true
	return answer
}

// refresh waits for a look-up, starts one if none is under way, and reports whether it has ended. A caller waits
// for a slot in its own name, so it is never held up in another namespace's line. Once started, a look-up
// runs to its end even if its callers leave: the next pod will want the answer.
func (c *Client) refresh(ctx context.Context, q *query, route *route, hasAnswer bool) (*flight, bool) {
	ctx, cancel := c.answers.while(ctx, q.host(), c.timeoutFor(hasAnswer))
	defer cancel()
	c.mu.Lock()
	f := c.flights[cacheKey{q.ref, route.logins}]
	c.mu.Unlock()
	if f == nil {
		release, err := c.slotOrProbe(ctx, q.host(), q.Namespace)
		if err != nil {
			return nil, false
		}
		if f = c.start(context.WithoutCancel(ctx), q, route, release); f == nil {
			return nil, true
		}
	}
	if !q.Again {
		f.retries.Store(true)
	}
	if hasAnswer { // That the registry answers others is no reason to wait for a look-up that it does not answer.
		ctx, cancel = context.WithTimeout(ctx, revalidationTimeout)
		defer cancel()
	}
	select {
	case <-f.done:
		return f, true
	case <-ctx.Done():
		return f, false
	}
}

// start uses a slot for a look-up, unless someone else's began or ended during the wait for it.
func (c *Client) start(ctx context.Context, q *query, route *route, release func()) *flight {
	c.mu.Lock()
	defer c.mu.Unlock()
	key := cacheKey{q.ref, route.logins}
	last, _ := c.entries.Get(key)
	if f := c.flights[key]; f != nil || last.fresh(q, c.clock.Now()) {
		release()
		return f
	}
	f := &flight{done: make(chan struct{})}
	f.retries.Store(!q.Again)
	c.flights[key] = f
	go func() {
		defer close(f.done)
		defer release()
		next := c.update(ctx, q, route, f, last)
		c.mu.Lock()
		defer c.mu.Unlock()
		c.entries.Add(key, next)
		delete(c.flights, key)
	}()
	return f
}

// update runs a look-up and returns the entry that follows e.
func (c *Client) update(ctx context.Context, q *query, route *route, f *flight, e entry) entry {
	began := c.clock.Now()
	defer func() { metrics.LookupDuration.Observe(c.clock.Since(began).Seconds()) }()
	l := &lookup{client: c, query: q, flight: f, retryUntil: began.Add(c.timeoutFor(e.known())), deadline: time.Now().Add(c.timeout)}
	for _, a := range route.attempts {
		l.sessions = append(l.sessions, c.newSession(a, q.Again))
	}

	last := e.answer
	if e.recheckDue(began) && len(last.Image.Missing()) > 0 {
		last = Answer{} // The child that is missing may be one that has to be read.
	}
	if last.Digest == "" || !e.referenceFresh(q, began) {
		answer, served := l.read(ctx, last)
		if served == nil {
			metrics.Lookups.WithLabelValues(string(answer.Failure)).Inc()
			klog.FromContext(ctx).V(2).Info("Image look-up failed", "registry", q.ref.host, "repository", q.ref.repository, "failure", string(answer.Failure))
			return e.afterFailure(answer.Failure, c.clock.Now())
		}
		if answer.Digest != last.Digest {
			e = entry{}
		}
		e.answer, e.servedBy, e.backoff = answer, served.endpoint, 0
		e.confirmedAt, e.checkedAt = c.clock.Now(), c.clock.Now()
	}
	metrics.Lookups.WithLabelValues("Success").Inc()

	if unchecked := last.Digest != e.answer.Digest; !e.answer.Image.Direct && (unchecked || !e.fresh(q, c.clock.Now())) {
		f.soFar.Store(new(e.answer))
		var settled bool
		e.answer.Image, settled = l.checkChildren(ctx, e.answer.Image, e.servedBy)
		if e.nodes, e.recheckAt = q.nodes, (time.Time{}); !settled {
			e.recheckAt = c.clock.Now().Add(childMaxAge)
		}
	}
	return e
}
