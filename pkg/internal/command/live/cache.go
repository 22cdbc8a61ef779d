package live

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"

	"github.com/berth-scheduler/berth/pkg/internal/command/fleet"
	"github.com/berth-scheduler/berth/pkg/internal/configfile"
	kubewatch "github.com/berth-scheduler/berth/pkg/internal/kube/watch"
	"github.com/berth-scheduler/berth/pkg/internal/kube/workload"
	"github.com/berth-scheduler/berth/pkg/internal/simulate"
)

// pace holds a cache's intervals.
type pace struct {
	// A watch on a server that hangs is merely quiet, so the server is pinged.
	ping, pingTimeout time.Duration
	// installation is the pause between looks at Berth's lease and namespace.
	installation time.Duration
	// retry is the first pause after an error, and relist the pause between lists of what cannot be watched.
	retry, relist time.Duration
}

var usualPace = pace{ping: 2 * time.Second, pingTimeout: 8 * time.Second, installation: 5 * time.Second, retry: 500 * time.Millisecond, relist: 30 * time.Second}

// Cache is a copy of a cluster that watches keep up to date. It is safe for concurrent use.
type Cache struct {
	reader  *Reader
	scope   Scope
	pace    pace
	sources []*source
	version atomic.Uint64

	mu sync.Mutex
	// faults holds the last error of each kind that is not being followed, and under "" that of the ping.
	faults map[string]error
	lostAt time.Time
	// installation was read at readAt.
	installation Installation
	readAt       time.Time
}

// Copy is a cache's content at one moment. Its objects must not be changed.
type Copy struct {
	Cluster      *simulate.Cluster
	Installation Installation
	// Notes says what is missing.
	Notes []string
	// Hub is nil but for a fleet. Cluster then holds the hub's own objects.
	Hub     *fleet.Hub
	Members []fleet.Copy
}

// Follow reads what Read would, and then watches it until the context ends.
func (r *Reader) Follow(ctx context.Context, scope Scope, config *configfile.Config) (*Cache, error) {
	return r.follow(ctx, scope, config, usualPace)
}

func (r *Reader) follow(ctx context.Context, scope Scope, config *configfile.Config, pace pace) (*Cache, error) {
	c := &Cache{reader: r, scope: scope, pace: pace, faults: map[string]error{}}
	kinds := r.kinds(scope.Room)
	listed := make(chan error, len(kinds))
	for _, k := range kinds {
		s := &source{kind: k, owner: c, Store: cache.NewStore(cache.MetaNamespaceKeyFunc, cache.WithTransformer(dropManagedFields))}
		var once sync.Once
		s.listed = func(err error) { once.Do(func() { listed <- err }) }
		c.sources = append(c.sources, s)
		backoff := wait.Backoff{Duration: pace.retry, Cap: 16 * pace.retry, Factor: 2, Jitter: 0.5, Steps: math.MaxInt}
		from := kubewatch.ListThenWatch(&cache.ListWatch{ListWithContextFunc: s.list, WatchFuncWithContext: s.watch})
		go cache.NewReflectorWithOptions(from, nil, s, cache.ReflectorOptions{Name: k.name, Backoff: &backoff}).RunWithContext(ctx)
	}
	c.installation, c.readAt = r.state(ctx, config), time.Now()
	for range kinds {
		select {
		case err := <-listed:
			if err != nil {
				return nil, err
			}
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	go wait.UntilWithContext(ctx, c.ping, pace.ping)
	go func() {
		_ = wait.PollUntilContextCancel(ctx, pace.installation, false, func(ctx context.Context) (bool, error) {
			c.readInstallation(ctx, config)
			return false, nil
		})
	}()
	return c, nil
}

// readInstallation keeps the last state while the cluster is lost, as the stores do.
func (c *Cache) readInstallation(ctx context.Context, config *configfile.Config) {
	ctx, cancel := context.WithTimeout(ctx, c.pace.pingTimeout)
	defer cancel()
	now := c.reader.state(ctx, config)
	if _, lost := c.Lost(); lost != nil || ctx.Err() != nil {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if now.Leader != c.installation.Leader || now.PausedSince != c.installation.PausedSince {
		c.version.Add(1)
	}
	c.installation, c.readAt = now, time.Now()
}

func dropManagedFields(obj any) (any, error) {
	if object, ok := obj.(metav1.Object); ok {
		object.SetManagedFields(nil)
	}
	return obj, nil
}

func (c *Cache) ping(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, c.pace.pingTimeout)
	defer cancel()
	err := c.reader.server.RESTClient().Get().AbsPath("/version").MaxRetries(0).Do(ctx).Error()
	switch {
	case apierrors.IsForbidden(err): // That is an answer.
		err = nil
	case err != nil && ctx.Err() != nil:
		err = fmt.Errorf("the API server has not answered within %v", c.pace.pingTimeout)
	}
	c.report("", err)
}

func (c *Cache) report(name string, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if err == nil {
		delete(c.faults, name)
		return
	}
	if len(c.faults) == 0 {
		c.lostAt = time.Now()
	}
	c.faults[name] = err
}

// Lost returns why the copy is not being kept up to date, and since when. The error is nil if it is.
func (c *Cache) Lost() (since time.Time, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	err = c.faults[""]
	for _, s := range c.sources {
		err = cmp.Or(err, c.faults[s.name])
	}
	return c.lostAt, err
}

// Version is a number that changes whenever the copy does.
func (c *Cache) Version() uint64 {
	return c.version.Load()
}

// Namespace returns the one whose pods the cache has, or the empty name if it has all.
func (c *Cache) Namespace() string {
	if slices.ContainsFunc(c.sources, func(s *source) bool { return s.name == "pods" && s.access.Load().everywhere }) {
		return metav1.NamespaceAll
	}
	return c.scope.Namespace
}

// Copy returns the cluster as it is now.
func (c *Cache) Copy() Copy {
	c.mu.Lock()
	berth := c.installation
	berth.Now = berth.Now.Add(time.Since(c.readAt))
	c.mu.Unlock()
	cluster, notes, hidden := &simulate.Cluster{}, sets.New(c.reader.Notes()...), sets.New[string]()
	for _, s := range c.sources {
		access := s.access.Load()
		if notes.Insert(access.note); access.forbidden {
			hidden.Insert(s.name)
		}
		objects := kubewatch.Typed[workload.Object](s.List())
		slices.SortFunc(objects, simulate.ByName)
		for _, object := range objects {
			cluster.Add(object)
			notes.Insert(s.faultOf(object))
		}
	}
	berth.hide(hidden.HasAny)
	return Copy{Cluster: cluster, Installation: berth, Notes: sets.List(notes.Delete(""))}
}

// access is how much of a kind the user may read.
type access struct {
	everywhere, forbidden bool
	note                  string
}

// source is one kind: how a reflector lists and watches it, and the store that the reflector fills.
type source struct {
	kind
	cache.Store
	owner *Cache
	// listed is told how each list ended.
	listed func(error)
	access atomic.Pointer[access]

	// Only the reflector uses these. client is nil while the kind is absent or forbidden.
	client  *cache.ListWatch
	watched bool
}

// list settles for less than the scope only until it has once succeeded. After that a refusal is a fault,
// and no sign that the objects are gone: an API server that is starting refuses everything.
func (s *source) list(ctx context.Context, opts metav1.ListOptions) (list runtime.Object, err error) {
	if s.client != nil {
		if list, err = s.client.ListWithContext(ctx, opts); !apierrors.IsNotFound(err) {
			return list, s.failed("listing", err)
		}
		s.client = nil
	}
	var got access
	got.note, err = s.asPermitted(s.owner.scope, func(namespace string) (err error) {
		if list, err = s.in(namespace).ListWithContext(ctx, opts); err == nil {
			s.client, got.everywhere = s.in(namespace), namespace == metav1.NamespaceAll
		}
		got.forbidden = apierrors.IsForbidden(err)
		return err
	})
	if err != nil {
		s.owner.report(s.name, err)
		s.listed(err)
		return nil, err
	}
	if s.access.Store(&got); s.client == nil {
		return &metav1.List{}, nil
	}
	return list, nil
}

// failed reports an error, if it is one, and returns it.
func (s *source) failed(verb string, err error) error {
	if err != nil {
		err = fmt.Errorf("%s %s: %w", verb, s.name, err)
		s.owner.report(s.name, err)
		s.listed(err)
	}
	return err
}

var errListAgain = errors.New("it cannot be watched")

func (s *source) watch(ctx context.Context, opts metav1.ListOptions) (watch.Interface, error) {
	if s.client != nil {
		watcher, err := s.client.WatchWithContext(ctx, opts)
		if s.watched || !apierrors.IsForbidden(err) {
			if err == nil {
				s.watched = true
				s.owner.report(s.name, nil)
			}
			return watcher, s.failed("watching", err)
		}
		got := *s.access.Load()
		got.note = cmp.Or(got.note, fmt.Sprintf("no permission to watch %s, so they are listed every %v", s.name, s.owner.pace.relist))
		s.access.Store(&got)
	}
	s.owner.report(s.name, nil)
	select {
	case <-ctx.Done():
	case <-time.After(s.owner.pace.relist):
	}
	return nil, errListAgain
}

func (s *source) changed(err error) error {
	s.owner.version.Add(1)
	return err
}

func (s *source) Add(obj any) error    { return s.changed(s.Store.Add(obj)) }
func (s *source) Update(obj any) error { return s.changed(s.Store.Update(obj)) }
func (s *source) Delete(obj any) error { return s.changed(s.Store.Delete(obj)) }

func (s *source) Replace(objects []any, version string) error {
	err := s.changed(s.Store.Replace(objects, version))
	s.listed(err)
	return err
}
