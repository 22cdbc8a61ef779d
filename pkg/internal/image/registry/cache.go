package registry

import (
	"fmt"
	"slices"
	"time"

	"github.com/berth-scheduler/berth/pkg/internal/image/platform"
)

// A tag is revalidated after one of these ages, depending on the pod's pull policy.
const (
	AlwaysMaxAge = 3 * time.Second
	TagMaxAge    = time.Minute
)

const (
	cacheSize = 10_000
	// childMaxAge is how long a missing child of an index is taken to stay so.
	childMaxAge = time.Minute
	// A failed look-up is not repeated for a time that doubles between these bounds.
	minBackoff = time.Second
	maxBackoff = 12 * time.Second
	// versionsKept is how many of a repository's digests are remembered.
	versionsKept = 8
)

// query is a request, parsed.
type query struct {
	Request
	ref Reference
	// tenant names the repository and where the credentials for it come from, whatever they are just now.
	// Pods with no pull secrets are one tenant, since they are all lent the same.
	tenant string
	// nodes holds the kinds of node that the cluster has.
	nodes []platform.Node
}

func (c *Client) parse(req Request) (*query, error) {
	ref, err := ParseReference(req.Image)
	if err != nil {
		return nil, err
	}
	if ref.digest != "" {
		ref.tag = ""
	}
	q := &query{Request: req, ref: ref, tenant: ref.host + "/" + ref.repository}
	if len(req.PullSecrets) > 0 {
		q.tenant += fmt.Sprintf(" %q %q", req.Namespace, req.PullSecrets)
	}
	if c.nodes != nil {
		q.nodes = c.nodes()
	}
	return q, nil
}

func (q *query) host() string {
	return canonicalHost(q.ref.host)
}

// cacheKey says whose an answer is, so that no tenant gets an answer or a failure that was another's.
// The owner is a set of logins in Client.entries, and a tenant in Client.tenants.
type cacheKey struct {
	ref   Reference
	owner string
}

type entry struct {
	answer Answer
	// confirmedAt is when a registry last served the answer, and servedBy which.
	confirmedAt time.Time
	servedBy    endpoint
	// checkedAt is when the last look-up ended, and backoff is non-zero if it failed.
	checkedAt time.Time
	backoff   time.Duration
	// nodes holds the kinds of node for which an index's children were checked. If recheckAt is set, some child
	// was missing or got no answer.
	nodes     []platform.Node
	recheckAt time.Time
}

func (e entry) known() bool {
	return e.answer.Digest != ""
}

// fresh reports whether the entry is too recent to ask again.
func (e entry) fresh(q *query, now time.Time) bool {
	return e.referenceFresh(q, now) && (e.backoff > 0 || e.answer.Image.Direct || (slices.Equal(e.nodes, q.nodes) && !e.recheckDue(now)))
}

func (e entry) referenceFresh(q *query, now time.Time) bool {
	age := now.Sub(e.checkedAt)
	switch {
	case e.checkedAt.IsZero():
		return false
	case e.backoff > 0:
		return age < e.backoff
	case q.ref.digest != "":
		return true
	case q.Always && q.Again:
		return age < maxBackoff
	case q.Always:
		return age < AlwaysMaxAge
	}
	return age < TagMaxAge
}

func (e entry) recheckDue(now time.Time) bool {
	return !e.recheckAt.IsZero() && !now.Before(e.recheckAt)
}

// afterFailure returns the entry that follows a failed look-up. The last good answer stands.
func (e entry) afterFailure(failure Failure, now time.Time) entry {
	e.answer.Stale, e.answer.Missing = e.known(), e.answer.Missing || failure == NotFound
	if !e.known() {
		e.answer.Failure = failure
	}
	e.checkedAt, e.backoff = now, doubled(e.backoff)
	return e
}

func doubled(backoff time.Duration) time.Duration {
	return min(max(2*backoff, minBackoff), maxBackoff)
}

// merge returns a tenant's entry, given the one for its present logins. Those know nothing of what the tenant was
// told under earlier ones, nor of how long it has been failing.
func (e entry) merge(present entry) entry {
	if present.backoff == 0 {
		return present
	}
	if e.confirmedAt.After(present.confirmedAt) {
		missing := e.answer.Missing || (present.answer.Missing && present.checkedAt.After(e.confirmedAt))
		present.answer, present.confirmedAt = e.answer, e.confirmedAt
		present.answer.Stale, present.answer.Missing = true, missing
	}
	if present.checkedAt.After(e.checkedAt) {
		e.backoff = doubled(e.backoff)
	}
	present.backoff = max(present.backoff, e.backoff)
	return present
}

// remember files the entry for a tenant's present logins as the tenant's own, and returns the tenant's answer.
func (c *Client) remember(q *query, present entry) Answer {
	c.mu.Lock()
	defer c.mu.Unlock()
	key := cacheKey{q.ref, q.tenant}
	own, _ := c.tenants.Peek(key)
	own = own.merge(present)
	if own.known() {
		versions, _ := c.versions.Get(q.tenant)
		if !slices.ContainsFunc(versions, func(v Version) bool { return v.Digest == own.answer.Digest }) {
			versions = append([]Version{{own.answer.Digest, own.answer.Image}}, versions[:min(len(versions), versionsKept-1)]...)
			c.versions.Add(q.tenant, versions)
		}
	}
	c.tenants.Add(key, own)
	return c.withVersions(q, own.answer)
}

func (c *Client) withVersions(q *query, answer Answer) Answer {
	answer.Versions, _ = c.versions.Peek(q.tenant)
	return answer
}
