package dashboard

import (
	"context"
	"fmt"
	"hash/crc32"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"k8s.io/utils/clock"
)

const (
	// maxAge renews a report of a cluster that is still, since moves and images' answers age.
	maxAge = time.Minute
	// pauseFactor makes a report stand for a multiple of the time that it took, so that a large cluster leaves the machine usable.
	pauseFactor = 3
)

// Server works out a report only when a page is asked for, so it costs little while nobody looks.
type Server struct {
	http.Handler
	dashboard *Dashboard
	ctx       context.Context
	clock     clock.PassiveClock
	// contextName is the kubeconfig's.
	contextName string

	mu   sync.Mutex
	last *report
	// inputs is what the last report was made of, and it may be renewed from renewable on.
	inputs          inputs
	made, renewable time.Time
}

type inputs struct {
	cluster uint64
	lookups int
}

// NewServer returns one that serves until the context ends. Its pages show the name of the kubeconfig's context.
func NewServer(ctx context.Context, d *Dashboard, clock clock.PassiveClock, contextName string) *Server {
	mux := http.NewServeMux()
	s := &Server{Handler: guard(mux), dashboard: d, ctx: ctx, clock: clock, contextName: contextName}
	mux.HandleFunc("GET /{$}", s.serve)
	mux.HandleFunc("GET /workloads/{namespace}/{kind}/{name}", s.serve)
	return s
}

// Prepare makes the first report, and so starts the look-ups of images, while the user is opening a browser.
func (s *Server) Prepare() {
	s.mu.Lock()
	defer s.mu.Unlock()
	_ = s.renew() // A request tries again, and shows the error.
}

// guard keeps other sites from reading the pages. One whose name is made to resolve to loopback still sends that name.
func guard(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		for name, value := range map[string]string{
			"Content-Security-Policy": contentPolicy + "; connect-src 'self'; frame-ancestors 'none'", "Cache-Control": "no-store",
			"Cross-Origin-Resource-Policy": "same-origin", "Referrer-Policy": "no-referrer", "X-Content-Type-Options": "nosniff",
		} {
			w.Header().Set(name, value)
		}
		if host := (&url.URL{Host: r.Host}).Hostname(); !slices.Contains([]string{"127.0.0.1", "localhost", "::1"}, strings.ToLower(host)) {
			http.Error(w, "The dashboard answers only as 127.0.0.1 or localhost.", http.StatusForbidden)
			return
		}
		next.ServeHTTP(w, r)
	})
}

// Listen takes a port on loopback, or any free one for 0.
func Listen(port uint16) (net.Listener, error) {
	return net.Listen("tcp", fmt.Sprint("127.0.0.1:", port))
}

func (s *Server) serve(w http.ResponseWriter, r *http.Request) {
	p, code := s.answer(r)
	w.Header().Set("ETag", p.Version)
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.WriteHeader(code)
	if code != http.StatusNotModified && p.draw(w, func(w workloadName) string { return "/" + w.Path() }) != nil {
		panic(http.ErrAbortHandler) // A part of a page must not pass for the whole.
	}
}

// answer returns a page that can be drawn without the lock.
func (s *Server) answer(r *http.Request) (p *page, code int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	p = &page{Context: s.contextName}
	p.Failure = s.renew()
	p.report = s.last
	p.LostAt, p.Lost = s.dashboard.Source.Lost()
	p.Version = fmt.Sprintf(`"%x-%x"`, s.made.UnixNano(), crc32.ChecksumIEEE(fmt.Append(nil, p.Lost, p.Failure)))
	switch code = http.StatusOK; {
	case r.Header.Get("If-None-Match") == p.Version:
		code = http.StatusNotModified
	case p.Failure != nil:
		code = http.StatusInternalServerError
	case r.PathValue("name") == "":
		p.Overview = true
	default:
		w := s.last.workload(r.Context(), workloadName{r.PathValue("namespace"), r.PathValue("kind") + "/" + r.PathValue("name")})
		if p.Workloads = []*workloadPage{w}; !w.Exists && len(w.Moves) == 0 {
			code = http.StatusNotFound
		}
	}
	return p, code
}

// renew makes a new report if one is due.
func (s *Server) renew() error {
	began, now := s.clock.Now(), inputs{cluster: s.dashboard.Source.Version()}
	_, now.lookups = s.dashboard.progress()
	if s.last != nil && (began.Before(s.renewable) || (now == s.inputs && began.Sub(s.made) < maxAge)) {
		return nil
	}
	fresh, err := s.dashboard.report(s.ctx)
	if err != nil {
		return err
	}
	if s.last != nil {
		s.last.close()
	}
	s.last, s.inputs, s.made = fresh, now, s.clock.Now()
	s.renewable = s.made.Add(pauseFactor * s.made.Sub(began))
	return nil
}
