package live

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/berth-scheduler/berth/pkg/internal/command/fleet"
	"github.com/berth-scheduler/berth/pkg/internal/configfile"
	"github.com/berth-scheduler/berth/pkg/internal/simulate"
	"github.com/berth-scheduler/berth/pkg/internal/spread/clusters"
)

// A fleet that is followed is read again after these pauses. The hub is lost if that takes longer than hubTimeout.
const (
	hubPause    = 5 * time.Second
	memberPause = 30 * time.Second
	hubTimeout  = 30 * time.Second
)

// Fleet is a copy of a hub and of its Ready members. Each member is read by itself, so none waits for another.
type Fleet struct {
	reader    *Reader
	namespace string
	config    *configfile.Config
	reading   sync.WaitGroup
	version   atomic.Uint64

	mu      sync.Mutex
	last    Copy
	members []*memberRead
	lost    error
	lostAt  time.Time
}

// memberRead is the last that was read of a member. ended is zero if that was not tried.
type memberRead struct {
	fleet.Copy
	running bool
	ended   time.Time
}

// ReadFleet reads a hub, for one namespace or with the empty name for all, and begins to read the members.
// A configuration takes the place of each member's own, and may be nil.
func (r *Reader) ReadFleet(ctx context.Context, namespace string, config *configfile.Config) (*Fleet, error) {
	f := &Fleet{reader: r, namespace: namespace, config: config}
	copied, err := f.readHub(ctx)
	if err != nil {
		return nil, err
	}
	f.update(ctx, copied)
	return f, nil
}

// Wait returns once each member has been read or given up. It is for a fleet that is not followed.
func (f *Fleet) Wait() {
	f.reading.Wait()
}

// Follow reads the fleet again and again, until the context ends.
func (f *Fleet) Follow(ctx context.Context) {
	_ = wait.PollUntilContextCancel(ctx, hubPause, false, func(ctx context.Context) (bool, error) {
		f.reread(ctx)
		return false, nil
	})
}

func (f *Fleet) reread(ctx context.Context) {
	limited, cancel := context.WithTimeout(ctx, hubTimeout)
	defer cancel()
	copied, err := f.readHub(limited)
	if err == nil {
		f.update(ctx, copied)
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.lost == nil {
		f.lostAt = time.Now()
	}
	f.lost = err
}

func (f *Fleet) readHub(ctx context.Context) (Copy, error) {
	r := f.reader.withoutNotes()
	hub, err := r.ReadHub(ctx, HubScope{Namespaces: []string{f.namespace}, Decides: true})
	if err != nil {
		return Copy{}, err
	}
	return Copy{Cluster: hub.Objects, Hub: &hub, Installation: r.HubInstallation(ctx, f.namespace), Notes: r.Notes()}, ctx.Err()
}

// update takes a copy of the hub, and begins to read the members that are due.
func (f *Fleet) update(ctx context.Context, copied Copy) {
	f.mu.Lock()
	defer f.mu.Unlock()
	defer f.version.Add(1)
	known := map[string]*memberRead{}
	for _, read := range f.members {
		known[read.Name] = read
	}
	f.last, f.members = copied, nil
	for _, m := range clusters.Members(copied.Hub.Clusters, schema.GroupVersionKind{}, nil) {
		read := known[m.Name]
		if m.Closed.Is(clusters.Lost) {
			f.members = append(f.members, &memberRead{Copy: fleet.Copy{Name: m.Name, LeftOut: m.Closed.String()}})
			continue
		}
		if read == nil || (!read.running && read.ended.IsZero()) {
			read = &memberRead{Copy: fleet.Copy{Name: m.Name, LeftOut: "has not answered yet"}}
		}
		if f.members = append(f.members, read); !read.running && time.Since(read.ended) >= memberPause {
			read.running = true
			f.reading.Go(func() { f.readMember(ctx, m.Name, read) })
		}
	}
}

func (f *Fleet) readMember(ctx context.Context, name string, into *memberRead) {
	copied := fleet.Copy{Name: name}
	err := f.reader.inMember(ctx, name, func(ctx context.Context, member *Reader) (err error) {
		// Read goes on without what is refused or absent, and a member without its pods would pass for an empty one.
		if _, err := member.Client.CoreV1().Pods(f.namespace).List(ctx, metav1.ListOptions{Limit: 1}); err != nil {
			return fmt.Errorf("listing pods: %w", err)
		}
		if copied.Config = f.config; f.config == nil {
			if copied.Config, err = member.Config(ctx); err != nil {
				return err
			}
		}
		if copied.Cluster, err = member.Read(ctx, Scope{Namespace: f.namespace, Room: true}); err != nil {
			return err
		}
		copied.BerthNamespace, copied.Secrets, copied.Notes = member.OwnNamespace(ctx), member.Secret, member.Notes
		copied.RoomHidden = member.hides(ctx, metav1.NamespaceAll, "nodes", "pods", "namespaces", "runtimeclasses", "priorityclasses")
		copied.RulesHidden = member.hides(ctx, f.namespace, append([]string{"poddisruptionbudgets"}, ruleKinds...)...)
		return ctx.Err()
	})
	if err != nil {
		copied = fleet.Copy{Name: name, LeftOut: "cannot be read: " + err.Error()}
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	*into = memberRead{Copy: copied, ended: time.Now()}
	f.version.Add(1)
}

// Copy returns the fleet as it was last read. Its hub answers for the members from their copies, and so at once.
func (f *Fleet) Copy() Copy {
	f.mu.Lock()
	defer f.mu.Unlock()
	copied, hub, byName := f.last, *f.last.Hub, map[string]fleet.Copy{}
	for _, read := range f.members {
		copied.Members, byName[read.Name] = append(copied.Members, read.Copy), read.Copy
	}
	hub.ReadMember = func(_ context.Context, name string) (*simulate.Cluster, error) {
		if m := byName[name]; m.Cluster == nil || m.RoomHidden {
			return nil, errors.New(cmp.Or(strings.TrimPrefix(m.LeftOut, "cannot be read: "), "no permission to list all that takes up room in it"))
		}
		return byName[name].Cluster, nil
	}
	copied.Hub = &hub
	return copied
}

// Version is a number that changes whenever something has been read.
func (f *Fleet) Version() uint64 {
	return f.version.Load()
}

// Lost returns why the hub could not be read the last time, and since when. The error is nil if it could.
func (f *Fleet) Lost() (since time.Time, err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.lostAt, f.lost
}
