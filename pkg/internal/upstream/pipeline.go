package upstream

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/runtime"
	utilfeature "k8s.io/apiserver/pkg/util/feature"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"
	"k8s.io/dynamic-resource-allocation/resourceslice/tracker"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/features"
	schedconfig "k8s.io/kubernetes/pkg/scheduler/apis/config"
	schedcache "k8s.io/kubernetes/pkg/scheduler/backend/cache"
	"k8s.io/kubernetes/pkg/scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/dynamicresources"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/names"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/nodevolumelimits"
	frameworkruntime "k8s.io/kubernetes/pkg/scheduler/framework/runtime"
	schedmetrics "k8s.io/kubernetes/pkg/scheduler/metrics"
	"k8s.io/kubernetes/pkg/scheduler/util/assumecache"
)

// Sources is where upstream's plugins read all but nodes and pods.
type Sources struct {
	options []frameworkruntime.Option
	// synced is for the caches that follow informers, and so fill after them.
	synced []cache.DoneChecker
	// scheduler is the cache of the one that runs, or nil.
	scheduler schedcache.Cache
}

// WaitForSync waits until the sources have all that the informers listed. The informers must have started.
func (s Sources) WaitForSync(ctx context.Context) {
	cache.WaitFor(ctx, "", s.synced...)
}

// Sources returns those of the scheduler.
func (s *Server) Sources() Sources {
	handle := s.Handle()
	return Sources{scheduler: s.Scheduler.Cache, options: []frameworkruntime.Option{
		frameworkruntime.WithClientSet(handle.ClientSet()),
		frameworkruntime.WithInformerFactory(handle.SharedInformerFactory()),
		frameworkruntime.WithSharedDRAManager(handle.SharedDRAManager()),
		frameworkruntime.WithSharedCSIManager(handle.SharedCSIManager()),
		frameworkruntime.WithPodGroupManager(handle.PodGroupManager()),
	}}
}

// OfflineSources returns sources for a cluster that no scheduler runs on.
func OfflineSources(ctx context.Context, client kubernetes.Interface, factory informers.SharedInformerFactory) (Sources, error) {
	gates, resources := utilfeature.DefaultFeatureGate, factory.Resource().V1()
	claims := assumecache.NewAssumeCache(klog.FromContext(ctx), resources.ResourceClaims().Informer(), "ResourceClaim", "", nil)
	devices, err := tracker.StartTracker(ctx, tracker.Options{
		EnableConsumableCapacity: gates.Enabled(features.DRAConsumableCapacity),
		EnableDeviceTaintRules:   gates.Enabled(features.DRADeviceTaintRules),
		SliceInformer:            resources.ResourceSlices(),
		TaintInformer:            resources.DeviceTaintRules(),
	})
	if err != nil {
		return Sources{}, err
	}
	options := []frameworkruntime.Option{
		frameworkruntime.WithClientSet(client),
		frameworkruntime.WithInformerFactory(factory),
		frameworkruntime.WithSharedDRAManager(dynamicresources.NewDRAManager(ctx, claims, devices, factory)),
		frameworkruntime.WithSharedCSIManager(nodevolumelimits.NewCSIManager(factory.Storage().V1().CSINodes().Lister())),
		// It stays empty, since a pipeline takes pods one by one. Plugins ask for it when they are built.
		frameworkruntime.WithPodGroupManager(schedcache.NewEmptySnapshot()),
	}
	claimsHandler := claims.AddEventHandler(cache.ResourceEventHandlerFuncs{})
	return Sources{options: options, synced: []cache.DoneChecker{devices.HasSyncedChecker(), claimsHandler.HasSyncedChecker()}}, nil
}

// NewCycleState returns the state for one pod's way through a pipeline.
func NewCycleState() fwk.CycleState {
	return framework.NewCycleState()
}

// Pipeline is one profile's plugins, in the framework's order.
type Pipeline struct {
	PreFilters []fwk.PreFilterPlugin
	Filters    []fwk.FilterPlugin
	PreScores  []fwk.PreScorePlugin
	Scores     []fwk.ScorePlugin
	Weights    map[string]int64
}

// NewPipeline builds a profile's plugins over a snapshot, in a framework that never runs them.
// It must be called before the informers start.
func NewPipeline(ctx context.Context, config *schedconfig.KubeSchedulerProfile, more frameworkruntime.Registry, snapshot *Snapshot, sources Sources) (*Pipeline, error) {
	schedmetrics.Register() // The framework's constructor expects it.
	snapshot.scheduler = sources.scheduler
	opts := append(slices.Clone(sources.options),
		frameworkruntime.WithSnapshotSharedLister(snapshot.inner),
		frameworkruntime.WithMutableSnapshotLister(snapshot.inner),
		frameworkruntime.WithPodNominator(noNominees{}),
		frameworkruntime.WithLogger(klog.FromContext(ctx).V(4)))
	registry := plugins.NewInTreeRegistry()
	if err := registry.Merge(more); err != nil {
		return nil, err
	}
	built := map[string]fwk.Plugin{}
	for name, build := range registry {
		registry[name] = func(ctx context.Context, args runtime.Object, handle fwk.Handle) (fwk.Plugin, error) {
			if name == names.DynamicResources {
				handle = renamedHandle{handle}
			}
			plugin, err := build(ctx, args, handle)
			built[name] = plugin
			return plugin, err
		}
	}
	bare, err := frameworkruntime.NewFramework(ctx, registry, config, opts...)
	if err != nil {
		return nil, err
	}
	order := bare.ListPlugins()
	p := &Pipeline{
		PreFilters: pick[fwk.PreFilterPlugin](built, order.PreFilter),
		Filters:    pick[fwk.FilterPlugin](built, order.Filter),
		PreScores:  pick[fwk.PreScorePlugin](built, order.PreScore),
		Scores:     pick[fwk.ScorePlugin](built, order.Score),
		Weights:    map[string]int64{},
	}
	for _, plugin := range order.Score.Enabled {
		p.Weights[plugin.Name] = int64(plugin.Weight)
	}
	return p, nil
}

// renamedHandle is for a plugin that names an index after its profile, which the scheduler's own instance has done already.
type renamedHandle struct{ fwk.Handle }

func (h renamedHandle) ProfileName() string { return h.Handle.ProfileName() + "/simulated" }

func pick[P fwk.Plugin](built map[string]fwk.Plugin, set schedconfig.PluginSet) []P {
	var picked []P
	for _, enabled := range set.Enabled {
		for _, name := range []string{StandInFor(enabled.Name), enabled.Name} {
			if plugin, ok := built[name].(P); ok {
				picked = append(picked, plugin)
				break
			}
		}
	}
	return picked
}

// Searcher is a filter whose answer is a matter of rule and not of taste. A simulator that hurries goes on while it searches.
type Searcher interface {
	Searching(fwk.CycleState) bool
}

// noNominees stands in for the queue that a pipeline does not have.
type noNominees struct{ fwk.PodNominator }

func (noNominees) NominatedPodsForNode(string) []fwk.PodInfo { return nil }
