package live

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"k8s.io/client-go/rest"

	f "github.com/berth-scheduler/berth/pkg/internal/test/fixture"
	"github.com/berth-scheduler/berth/test/testbed"
)

// podServer is an API server that has pods and nothing else.
type podServer struct {
	// refused holds a status by request, such as "watch /api/v1/pods". The status 0 hangs.
	refused sync.Map
	// events goes to a watch, which the empty one ends.
	events chan string
	lists  atomic.Int32
}

const allPods, shopPods = "/api/v1/pods", "/api/v1/namespaces/shop/pods"

func podJSON(name string) string {
	return fmt.Sprintf(`{"apiVersion": "v1", "kind": "Pod", "metadata": {"name": %q, "resourceVersion": "2", "managedFields": [{"manager": "kubectl"}]}}`, name)
}

func (s *podServer) send(verb, name string) {
	s.events <- fmt.Sprintf(`{"type": %q, "object": %s}`, verb, podJSON(name))
}

func (s *podServer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	verb := "get "
	if r.URL.Query().Has("watch") {
		verb = "watch "
	}
	w.Header().Set("Content-Type", "application/json")
	switch status, refused := s.refused.Load(verb + r.URL.Path); {
	case status == 0:
		<-r.Context().Done()
	case refused:
		w.WriteHeader(status.(int))
	case r.URL.Path == "/version":
	case r.URL.Path != allPods && r.URL.Path != shopPods:
		w.WriteHeader(http.StatusNotFound)
	case verb == "get ":
		s.lists.Add(1)
		fmt.Fprintf(w, `{"metadata": {"resourceVersion": "1"}, "items": [%s]}`, podJSON(map[string]string{allPods: "all", shopPods: "own"}[r.URL.Path]))
	default:
		for event := " "; event != ""; {
			fmt.Fprintln(w, event)
			w.(http.Flusher).Flush()
			select {
			case event = <-s.events:
			case <-r.Context().Done():
				return
			}
		}
	}
}

func (s *podServer) follow(t *testing.T) (*Cache, error) {
	s.events = make(chan string)
	server := httptest.NewServer(s)
	t.Cleanup(server.Close)
	reader, err := NewReader(&rest.Config{Host: server.URL})
	f.Must(t, err)
	return reader.follow(f.Context(t), Scope{Namespace: "shop", Room: true}, f.Config(t),
		pace{installation: time.Hour, ping: 10 * time.Millisecond, pingTimeout: time.Second, retry: time.Millisecond, relist: 500 * time.Millisecond})
}

// expectState waits until the cache has these pods, notes and fault.
func expectState(t *testing.T, c *Cache, want string) {
	t.Helper()
	f.Must(t, testbed.Until(t.Context(), func(context.Context) error {
		copied := c.Copy()
		var names []string
		for _, pod := range copied.Cluster.Pods {
			names = append(names, pod.Name+strings.Repeat("+managedFields", len(pod.ManagedFields)))
		}
		_, lost := c.Lost()
		if got := fmt.Sprint(names, copied.Notes, lost); !strings.HasPrefix(got, want) {
			return fmt.Errorf("got %s, want %s", got, want)
		}
		return nil
	}))
}

func TestCacheListsOnceAndThenWatches(t *testing.T) {
	s := &podServer{}
	c, err := s.follow(t)
	f.Must(t, err)
	expectState(t, c, "[all] [] <nil>")
	before := c.Version()
	s.send("ADDED", "added")
	expectState(t, c, "[added all] [] <nil>")
	s.send("DELETED", "all")
	expectState(t, c, "[added] [] <nil>")
	if s.lists.Load() != 1 || c.Version() == before {
		t.Errorf("pods were listed %d times, and the version went from %d to %d", s.lists.Load(), before, c.Version())
	}
}

func TestCacheTakesWhatTheUserMayRead(t *testing.T) {
	for want, refused := range map[string][]string{
		"[own] [no permission to list pods in other namespaces, so nodes look emptier than they are] <nil>": {"get " + allPods},
		"[] [no permission to list pods, so no running pod is known] <nil>":                                 {"get " + allPods, "get " + shopPods},
		"[all] [no permission to watch pods, so they are listed every 500ms] <nil>":                         {"watch " + allPods},
	} {
		s := &podServer{}
		for _, request := range refused {
			s.refused.Store(request, http.StatusForbidden)
		}
		c, err := s.follow(t)
		f.Must(t, err)
		expectState(t, c, want)
		if hidden, namespace := c.Copy().Installation.PodsHidden, c.Namespace(); hidden != (len(refused) == 2) || (namespace == "") != strings.HasPrefix(want, "[all]") {
			t.Errorf("with %q refused, the namespace is %q and PodsHidden is %t", refused, namespace, hidden)
		}
		s.refused.Clear()
		if strings.HasPrefix(want, "[]") { // Rights that come later are used.
			expectState(t, c, "[all] [] <nil>")
		}
	}
}

func TestCacheFailsIfItsFirstListDoes(t *testing.T) {
	s := &podServer{}
	s.refused.Store("get "+allPods, http.StatusInternalServerError)
	_, err := s.follow(t)
	f.Expect(t, fmt.Sprint(err), "listing pods")
}

func TestCacheSaysWhenItHasLostTheCluster(t *testing.T) {
	s := &podServer{}
	c, err := s.follow(t)
	f.Must(t, err)
	for _, status := range []int{http.StatusServiceUnavailable, http.StatusForbidden} {
		s.send("MODIFIED", "all")
		s.refused.Store("get "+allPods, status)
		s.refused.Store("watch "+allPods, status)
		s.events <- ""
		expectState(t, c, "[all] [] listing pods")
		s.refused.Clear()
		expectState(t, c, "[all] [] <nil>")
	}

	s.refused.Store("get /version", 0)
	expectState(t, c, "[all] [] the API server has not answered within 1s")
	s.refused.Clear()
	expectState(t, c, "[all] [] <nil>")
}
