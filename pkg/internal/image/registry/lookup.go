package registry

import (
	"context"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/berth-scheduler/berth/pkg/internal/image/platform"
)

const (
	// A passing failure is retried after pauses that double between these bounds: 3.75 s in all, for one step.
	minPause   = 250 * time.Millisecond
	maxPause   = 2 * time.Second
	maxRetries = 4
	// maxReprieves is how often a look-up's time stops while it waits for the quota of a registry that answers.
	maxReprieves = 4
)

// lookup is one query to an image's mirrors and registry, with its retries.
type lookup struct {
	client *Client
	query  *query
	flight *flight
	// sessions holds one for each attempt of the route, in order.
	sessions []*session
	// retryUntil is the time, on the client's clock, after which no retry starts.
	retryUntil time.Time
	// deadline ends the requests under way.
	deadline  time.Time
	reprieves int
}

// failures holds the error of each session that was tried, in the route's order.
type failures []failed

type failed struct {
	*session
	err error
}

// failure returns that of the last host. If one login there was told 404, that says more than the refusal of another.
func (all failures) failure() Failure {
	if len(all) == 0 {
		return NotAllowed
	}
	last := all[len(all)-1]
	if all.notFoundAt(last.endpoint.host) {
		return NotFound
	}
	return classify(last.err)
}

func (all failures) notFoundAt(host string) bool {
	return slices.ContainsFunc(all, func(f failed) bool { return f.endpoint.host == host && classify(f.err) == NotFound })
}

// nowhere reports whether the registry and each of its mirrors answered 404.
func (all failures) nowhere() bool {
	return slices.ContainsFunc(all, func(f failed) bool { return f.endpoint.mirrorOf == "" }) &&
		!slices.ContainsFunc(all, func(f failed) bool { return !all.notFoundAt(f.endpoint.host) })
}

func (f failed) unanswered() bool {
	return isPassing(f.err) || classify(f.err) == Timeout
}

// answered reports whether the last host has given its word. What a mirror before it does says nothing of the registry.
func (all failures) answered() bool {
	return slices.ContainsFunc(all, func(f failed) bool { return f.endpoint.host == all[len(all)-1].endpoint.host && !f.unanswered() })
}

func (all failures) steps() int {
	n := 0
	for _, f := range all {
		n += f.steps
	}
	return n
}

// request is something to ask of a session.
type request func(context.Context, *session) error

func untried(sessions []*session) failures {
	all := make(failures, len(sessions))
	for i, s := range sessions {
		all[i].session = s
	}
	return all
}

// round asks each session that is untried or has a passing failure, and returns the first that succeeds, or nil.
func (all failures) round(ctx context.Context, ask request) *session {
	down := map[string]error{}
	for i := range all {
		f := &all[i]
		if f.err != nil && !isPassing(f.err) {
			continue
		}
		if f.err = down[f.endpoint.host]; f.err != nil {
			continue
		}
		// A mirror that hangs must leave time for the hosts after it.
		deadline, _ := ctx.Deadline()
		share, cancel := context.WithTimeout(ctx, time.Until(deadline)/time.Duration(all[i:].hosts()))
		f.err = ask(share, f.session)
		cancel()
		if f.err == nil {
			return f.session
		}
		if failure := classify(f.err); failure == Timeout || failure == Unreachable {
			down[f.endpoint.host] = f.err
		}
	}
	return nil
}

func (all failures) hosts() int {
	hosts := sets.New[string]()
	for _, f := range all {
		hosts.Insert(f.endpoint.host)
	}
	return len(hosts)
}

// retryIn returns how soon the registries let a session with a passing failure be tried again, or false if none has one.
func (all failures) retryIn() (time.Duration, bool) {
	var waits []time.Duration
	for _, f := range all {
		if isPassing(f.err) {
			waits = append(waits, f.quietFor())
		}
	}
	if len(waits) == 0 {
		return 0, false
	}
	return slices.Min(waits), true
}

// first returns the first session for which the request succeeds, or nil and why each failed. It moves on at once
// after any error, and only when all have failed comes back to those whose failure may pass.
func (l *lookup) first(ctx context.Context, sessions []*session, ask request) (*session, failures) {
	all, clock := untried(sessions), l.client.clock
	for retries, pause, since := 0, minPause, time.Now(); ; pause = min(2*pause, maxPause) {
		steps := all.steps()
		bounded, cancel := context.WithDeadline(ctx, l.deadline)
		s := all.round(bounded, ask)
		cancel()
		if s != nil {
			l.client.answers.note(l.query.host())
			return s, nil
		}
		l.flight.soFar.CompareAndSwap(nil, &Answer{Failure: all.failure()})
		// A registry that answers in part, answers others or says when to come back is busy, and not down.
		if all.steps() > steps || (!all.answered() && l.client.answers.since(l.query.host(), since)) {
			retries, pause = 0, minPause
		}
		asked, passing := all.retryIn()
		if asked == 0 {
			retries++
		} else {
			l.reprieve(asked)
		}
		wait := max(pause, asked)
		if !passing || !l.flight.retries.Load() || retries > maxRetries || !clock.Now().Add(wait).Before(l.retryUntil) {
			if all.answered() {
				l.client.answers.note(l.query.host())
			}
			return nil, all
		}
		since = time.Now()
		clock.Sleep(wait)
	}
}

// reprieve leaves a wait that the registry asked for out of the look-up's time, if others are using up its quota.
func (l *lookup) reprieve(wait time.Duration) {
	timeout := l.client.timeout
	if l.reprieves < maxReprieves && wait < timeout && l.client.answers.since(l.query.host(), time.Now().Add(-timeout)) {
		l.retryUntil, l.deadline = l.retryUntil.Add(wait), l.deadline.Add(wait)
		l.reprieves++
	}
}

// read returns the image's platforms, which are the last ones if its tag has not moved, and the session that served them.
func (l *lookup) read(ctx context.Context, last Answer) (Answer, *session) {
	var answer Answer
	identifier := l.query.ref.identifier()
	served, failures := l.first(ctx, l.sessions, func(ctx context.Context, s *session) (err error) {
		if last.Digest != "" && !s.tagMoved {
			digest, err := s.digestOf(ctx, identifier)
			if err != nil || digest == last.Digest {
				answer = Answer{Digest: last.Digest, Image: last.Image}
				return err
			}
			s.tagMoved = true
		}
		answer.Digest, answer.Image, err = describe(ctx, anyHost{s, l}, identifier)
		return err
	})
	if served == nil {
		answer = Answer{Failure: failures.failure()}
	}
	return answer, served
}

// anyHost is a session that gets the children it lacks from the image's other hosts, as containerd does.
type anyHost struct {
	*session
	lookup *lookup
}

func (a anyHost) manifest(ctx context.Context, identifier string) ([]byte, error) {
	raw, err := a.session.manifest(ctx, identifier)
	if err == nil || classify(err) != NotFound || identifier == a.lookup.query.ref.identifier() {
		return raw, err
	}
	all := untried(a.lookup.sessions)
	all[slices.Index(a.lookup.sessions, a.session)].err = err
	served := all.round(ctx, func(ctx context.Context, s *session) (err error) {
		raw, err = s.manifest(ctx, identifier)
		return err
	})
	switch {
	case served != nil:
		return raw, nil
	case all.nowhere():
		return nil, errNoChild
	}
	return nil, err
}

// child is what is known of a manifest that an index names.
type child struct {
	missing bool
	at      time.Time
}

type childKey struct{ tenant, digest string }

// checkChildren marks the entries of an index that a node would pick and no host has. It asks the endpoint that
// served the index first, and returns false if a child has to be asked about again.
func (l *lookup) checkChildren(ctx context.Context, image platform.Image, servedBy endpoint) (platform.Image, bool) {
	sessions := slices.Clone(l.sessions)
	if i := slices.IndexFunc(sessions, func(s *session) bool { return s.endpoint == servedBy }); i > 0 {
		sessions = slices.Concat(sessions[i:], sessions[:i])
	}
	missing, settled := sets.New[string](), true
	for _, digest := range l.picked(image) {
		key := childKey{l.query.tenant, digest}
		known, ok := l.client.children.Get(key)
		if !ok || (known.missing && l.client.clock.Since(known.at) >= childMaxAge) {
			served, failures := l.first(ctx, sessions, func(ctx context.Context, s *session) error {
				s.doubts404 = false
				_, err := s.digestOf(ctx, digest)
				return err
			})
			if served != nil || failures.nowhere() {
				known = child{served == nil, l.client.clock.Now()}
				l.client.children.Add(key, known)
			} else {
				settled = false
			}
		}
		if known.missing {
			missing.Insert(digest)
		}
	}
	if len(missing) > 0 || len(image.Missing()) > 0 {
		image = image.WithMissing(missing.Has)
	}
	return image, settled && len(image.Missing()) == 0
}

// picked returns the digests of the unread entries that some node would pull.
func (l *lookup) picked(image platform.Image) []string {
	nodes := l.query.nodes
	if l.client.nodes == nil {
		nodes = image.PlausibleNodes()
	}
	var digests []string
	for _, node := range nodes {
		if entry := image.Pick(node); entry != nil && entry.Digest != "" && !slices.Contains(digests, entry.Digest) {
			digests = append(digests, entry.Digest)
		}
	}
	return digests[:min(len(digests), maxFetches)]
}
