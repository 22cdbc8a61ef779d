package fleet

import (
	"cmp"
	"context"
	"sync"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/berth-scheduler/berth/pkg/internal/configfile"
	"github.com/berth-scheduler/berth/pkg/internal/image"
	"github.com/berth-scheduler/berth/pkg/internal/image/registry"
	"github.com/berth-scheduler/berth/pkg/internal/simulate"
	"github.com/berth-scheduler/berth/pkg/internal/simulate/member"
	"github.com/berth-scheduler/berth/pkg/internal/spread/clusters"
)

// Caches reads members side by side, and waits only for those that it is asked about. It is not safe for concurrent use.
type Caches struct {
	ctx    context.Context
	view   *View
	config *configfile.Config
	reads  map[string]func() (*Cache, error)
}

// Cache is one member, and the objects that it was made from.
type Cache struct {
	*member.Cache
	Objects *simulate.Cluster
}

// Caches returns caches that are of use until the context ends. It reads no member yet.
func (v *View) Caches(ctx context.Context, config *configfile.Config) *Caches {
	return &Caches{ctx: ctx, view: v, config: config, reads: map[string]func() (*Cache, error){}}
}

// Prefetch begins to read the members that can run replicas of a workload, which must have a rule.
func (c *Caches) Prefetch(s *Subject) {
	counts := s.Counts()
	for _, m := range c.view.Members(s) {
		if m.SelectedBy(s.Rule) && Closed(m, counts, 1) == nil {
			c.begin(m.Name)
		}
	}
}

// Closed says why a member that has its count cannot have n replicas, whatever its nodes, or is nil.
// One that only takes nothing new keeps what it has.
func Closed(m clusters.Member, counts clusters.Counts, n int) *clusters.Obstacle {
	if m.Closed.Is(clusters.Tainted, clusters.NoAPI) && n <= counts[m.Name] {
		return nil
	}
	return m.Closed
}

// Begun reports whether a member has been read, or is being.
func (c *Caches) Begun(name string) bool {
	return c.reads[name] != nil
}

func (c *Caches) begin(name string) {
	if c.Begun(name) {
		return
	}
	var objects *simulate.Cluster
	var err error
	var reading sync.WaitGroup
	reading.Go(func() { objects, err = c.view.ReadMember(c.ctx, name) })
	c.reads[name] = sync.OnceValues(func() (*Cache, error) {
		if reading.Wait(); err != nil {
			return nil, err
		}
		cached, err := member.Open(c.ctx, c.config)
		if err != nil {
			return nil, err
		}
		for _, obj := range objects.Objects() {
			cached.Put(obj)
		}
		return &Cache{cached, objects}, nil
	})
}

// Of waits for a member's cache. The obstacle says why there is none.
func (c *Caches) Of(name string) (*Cache, *clusters.Obstacle) {
	c.begin(name)
	cached, err := c.reads[name]()
	if err != nil {
		return nil, &clusters.Obstacle{Kind: clusters.Unreadable, Detail: err.Error()}
	}
	return cached, nil
}

// LookUp returns the images of each workload, found with the pull secrets that it has on the hub.
func (v *View) LookUp(ctx context.Context, config *configfile.Config, opts registry.Options, subjects []*Subject, progress func(done, total int)) ([]image.Images, error) {
	checker, err := config.Checkers(opts)
	if err != nil {
		return nil, err
	}
	accounts := map[types.NamespacedName]*v1.ServiceAccount{}
	for _, obj := range v.Objects.Others {
		if account, ok := obj.(*v1.ServiceAccount); ok {
			accounts[types.NamespacedName{Namespace: account.Namespace, Name: account.Name}] = account
		}
	}
	images, done := make([]image.Images, len(subjects)), make(chan struct{})
	progress(0, len(subjects))
	for i, s := range subjects {
		account := accounts[types.NamespacedName{Namespace: s.Key.Namespace, Name: cmp.Or(s.PodSpec.ServiceAccountName, "default")}]
		go func() {
			images[i] = checker.Check(ctx, member.PodOf(s.Workload, account))
			done <- struct{}{}
		}()
	}
	for i := range subjects {
		<-done
		progress(i+1, len(subjects))
	}
	return images, nil
}
