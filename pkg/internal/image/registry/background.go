package registry

import (
	"context"
	"encoding/json"
	"fmt"
	"sync"
	"time"

	"github.com/berth-scheduler/berth/pkg/apis/config"
	"github.com/berth-scheduler/berth/pkg/internal/kube/lru"
)

// A Background asks again, if it is asked itself, once an answer or a failure is this old.
const (
	backgroundMaxAge        = 10 * time.Minute
	backgroundFailureMaxAge = time.Minute
)

// Background is for a program that judges one copy of a cluster after another, and must not wait for a registry.
// Its clients give the last answer at once, or the failure Pending, and look the image up meanwhile. The answers
// outlast each copy. It is safe for concurrent use.
type Background struct {
	ctx context.Context

	mu sync.Mutex
	// clients is by their arguments.
	clients map[string]*Client
	answers *lru.Cache[backgroundKey, *backgroundEntry]
	// pending counts the requests that have had no answer yet, and ended the look-ups that have ended.
	pending, ended int
}

type backgroundKey struct {
	client  *Client
	request string
}

type backgroundEntry struct {
	answer  Answer
	expires time.Time
	running bool
}

// NewBackground returns one whose look-ups end with the context.
func NewBackground(ctx context.Context) *Background {
	return &Background{ctx: ctx, clients: map[string]*Client{}, answers: lru.New[backgroundKey, *backgroundEntry](10 * cacheSize)}
}

// Progress returns how many requests have had no answer yet, and how many look-ups have ended so far.
func (b *Background) Progress() (pending, ended int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.pending, b.ended
}

func (b *Background) client(args *config.ImagePlatformArgs, opts Options) (*Client, error) {
	key, err := json.Marshal(args)
	if err != nil {
		return nil, err
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if c := b.clients[string(key)]; c != nil {
		return c, nil
	}
	opts.Background, opts.Nodes = nil, nil // The nodes are those of one copy.
	c, err := New(args, opts)
	if err == nil {
		c.background, b.clients[string(key)] = b, c
	}
	return c, err
}

func (b *Background) answer(c *Client, req Request) Answer {
	key := backgroundKey{c, req.Image}
	if len(req.PullSecrets) > 0 {
		key.request += fmt.Sprintf(" %q %q", req.Namespace, req.PullSecrets)
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	e, known := b.answers.Get(key)
	if !known {
		e = &backgroundEntry{answer: Answer{Failure: Pending}}
		b.answers.Add(key, e)
		b.pending++
	}
	if !e.running && !c.clock.Now().Before(e.expires) {
		e.running = true
		go b.renew(c, req, e)
	}
	return e.answer
}

func (b *Background) renew(c *Client, req Request, e *backgroundEntry) {
	answer, maxAge := c.await(b.ctx, req), backgroundMaxAge
	if answer.Failure != "" || answer.Stale {
		maxAge = backgroundFailureMaxAge
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.ended++; e.answer.Failure == Pending {
		b.pending--
	}
	*e = backgroundEntry{answer: answer, expires: c.clock.Now().Add(maxAge)}
}
