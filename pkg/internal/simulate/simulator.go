// Package simulate runs a scheduler's real profiles over a copy of a cluster. It is how plan, explain,
// audit and the rebalancer know what the scheduler would do without a second set of rules.
//
// It calls the plugins that a bare framework built, and only those of the scheduling cycle that change
// nothing. So it binds nothing, reserves nothing, and raises no event. It models preemption only for a split that asks for it.
package simulate

import (
	"context"
	"fmt"

	v1 "k8s.io/api/core/v1"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/tools/cache"

	"github.com/berth-scheduler/berth/pkg/internal/configfile"
	"github.com/berth-scheduler/berth/pkg/internal/image"
	"github.com/berth-scheduler/berth/pkg/internal/image/evidence"
	"github.com/berth-scheduler/berth/pkg/internal/spread"
	"github.com/berth-scheduler/berth/pkg/internal/upstream"
	"github.com/berth-scheduler/berth/pkg/internal/wiring"
)

// Simulator holds a copy of a cluster's nodes and pods. Everything else it reads from informers.
// It is not safe for concurrent use.
type Simulator struct {
	*upstream.Snapshot
	Config   *configfile.Config
	Resolver *spread.Resolver
	Evidence *evidence.Ledger
	// Moves is for a simulator from Open.
	Moves Moves
	// Hurry makes Place weigh the scheduler's preferences among fewer nodes. What fits, and each split, stay as they are.
	Hurry bool

	profiles map[string]*simulatedProfile
	// BerthNamespace is where the webhook runs, and so never acts. It may be empty.
	BerthNamespace string
	// start is where the next search for feasible nodes begins.
	start int
	// places is by the identity of a rule, for that version of the nodes.
	places        map[string]*places
	placesVersion int64
	// pods is the store of the factory's informer, for a simulator from Open.
	pods    cache.Store
	factory informers.SharedInformerFactory
}

type simulatedProfile struct {
	*upstream.Pipeline
	checks *image.Checks
	spread *spread.Profile
	// last is the pod of its latest cycle, or nil.
	last *v1.Pod
}

// New builds the profiles from parts that a scheduler may share. It must be called before the informers start.
func New(ctx context.Context, parts *wiring.Parts, config *configfile.Config, sources upstream.Sources) (*Simulator, error) {
	s := &Simulator{Snapshot: upstream.NewSnapshot(), Config: config, Resolver: parts.Resolver, Evidence: parts.Evidence, factory: parts.Informers, profiles: map[string]*simulatedProfile{}}
	for i := range config.Profiles {
		name := config.Profiles[i].SchedulerName
		pipeline, err := upstream.NewPipeline(ctx, &config.Profiles[i], parts.Plugins(), s.Snapshot, sources)
		if err != nil {
			return nil, fmt.Errorf("profile %q: %w", name, err)
		}
		s.profiles[name] = &simulatedProfile{pipeline, parts.Checks(name), parts.Spread(name), nil}
	}
	return s, nil
}

// Unload frees the copy of the cluster. Plugins keep indexes of it, which they follow only in a cycle, so each profile runs its last again.
func (s *Simulator) Unload(ctx context.Context) {
	s.Load(nil, nil)
	for _, profile := range s.profiles {
		if profile.last != nil {
			_, _ = s.begin(ctx, profile.last, nil, nil, nil)
			profile.last = nil
		}
	}
}

// profileOf returns the profile that speaks for a pod. Berth's main one speaks for other schedulers' pods.
func (s *Simulator) profileOf(pod *v1.Pod) *simulatedProfile {
	return s.profiles[s.Config.Profile(pod.Spec.SchedulerName).SchedulerName]
}

// Checks returns the image checks that apply to a pod. Unlike the simulator they are safe for concurrent use.
func (s *Simulator) Checks(pod *v1.Pod) *image.Checks {
	return s.profileOf(pod).checks
}

// Rebalances reports whether the profile of a pod lets the rebalancer move it.
func (s *Simulator) Rebalances(pod *v1.Pod) bool {
	args := s.profileOf(pod).spread.Args
	return args != nil && args.Rebalance.Enabled
}
