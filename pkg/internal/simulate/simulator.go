// Package simulate runs a scheduler's real profiles over a copy of a cluster. It is how plan, explain,
// audit and the rebalancer know what the scheduler would do without a second set of rules.
//
// It calls the plugins that a bare framework built, and only those of the scheduling cycle that change
// nothing. So it binds nothing, reserves nothing, and touches no metric or event. It does not preempt.
package simulate

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	schedconfig "k8s.io/kubernetes/pkg/scheduler/apis/config"
	schedcache "k8s.io/kubernetes/pkg/scheduler/backend/cache"
	"k8s.io/kubernetes/pkg/scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/names"
	frameworkruntime "k8s.io/kubernetes/pkg/scheduler/framework/runtime"
	schedmetrics "k8s.io/kubernetes/pkg/scheduler/metrics"

	"github.com/berth-scheduler/berth/pkg/internal/configfile"
	"github.com/berth-scheduler/berth/pkg/internal/kube/workload"
	"github.com/berth-scheduler/berth/pkg/internal/wiring"
	"github.com/berth-scheduler/berth/pkg/profile"
)

// Simulator holds a copy of a cluster's nodes and pods. Everything else it reads from the services'
// informers. It is not safe for concurrent use.
type Simulator struct {
	Services *wiring.Services
	Config   *configfile.Config

	snapshot *schedcache.Snapshot
	// nodes is in order of name, and start is where the next search for feasible ones begins.
	nodes     []fwk.NodeInfo
	start     int
	pipelines map[string]*pipeline
}

// pipeline is one profile's plugins, in the framework's order.
type pipeline struct {
	preFilters []fwk.PreFilterPlugin
	filters    []fwk.FilterPlugin
	preScores  []fwk.PreScorePlugin
	scores     []fwk.ScorePlugin
	weights    map[string]int64
}

// New builds the profiles. It must be called before the services' informers start. The options
// give upstream's plugins their client and their managers of devices and volumes.
func New(ctx context.Context, shared *wiring.Services, config *configfile.Config, opts ...frameworkruntime.Option) (*Simulator, error) {
	schedmetrics.Register() // The framework's constructor expects it.
	s := &Simulator{Services: shared, Config: config, snapshot: schedcache.NewEmptySnapshot(), pipelines: map[string]*pipeline{}}
	opts = append(opts,
		frameworkruntime.WithInformerFactory(shared.Informers),
		frameworkruntime.WithSnapshotSharedLister(s.snapshot),
		frameworkruntime.WithMutableSnapshotLister(s.snapshot),
		frameworkruntime.WithLogger(klog.FromContext(ctx).V(4)))
	for i := range config.Profiles {
		p, err := newPipeline(ctx, shared, &config.Profiles[i], opts)
		if err != nil {
			return nil, fmt.Errorf("profile %q: %w", config.Profiles[i].SchedulerName, err)
		}
		s.pipelines[config.Profiles[i].SchedulerName] = p
	}
	return s, nil
}

func newPipeline(ctx context.Context, shared *wiring.Services, config *schedconfig.KubeSchedulerProfile, opts []frameworkruntime.Option) (*pipeline, error) {
	registry := plugins.NewInTreeRegistry()
	if err := registry.Merge(profile.Plugins(shared)); err != nil {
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
	p := &pipeline{
		preFilters: pick[fwk.PreFilterPlugin](built, order.PreFilter),
		filters:    pick[fwk.FilterPlugin](built, order.Filter),
		preScores:  pick[fwk.PreScorePlugin](built, order.PreScore),
		scores:     pick[fwk.ScorePlugin](built, order.Score),
		weights:    map[string]int64{},
	}
	for _, plugin := range order.Score.Enabled {
		p.weights[plugin.Name] = int64(plugin.Weight)
	}
	return p, nil
}

// renamedHandle is for a plugin that names an index after its profile, which the scheduler's own instance has done already.
type renamedHandle struct{ fwk.Handle }

func (h renamedHandle) ProfileName() string { return h.Handle.ProfileName() + "/simulated" }

func pick[P fwk.Plugin](built map[string]fwk.Plugin, set schedconfig.PluginSet) []P {
	var picked []P
	for _, enabled := range set.Enabled {
		if plugin, ok := built[enabled.Name].(P); ok {
			picked = append(picked, plugin)
		}
	}
	return picked
}

// Profile returns the services of the profile that speaks for a pod. Berth's main one speaks for other schedulers' pods.
func (s *Simulator) Profile(pod *v1.Pod) *wiring.Profile {
	return s.Services.Profile(s.Config.Profile(pod.Spec.SchedulerName).SchedulerName)
}

// Load replaces the copy of the cluster. Pods that are on none of the nodes, or have finished, are left out.
func (s *Simulator) Load(nodes []*v1.Node, pods []*v1.Pod) error {
	exists := make(map[string]bool, len(nodes))
	for _, node := range nodes {
		exists[node.Name] = true
	}
	pods = slices.DeleteFunc(slices.Clone(pods), func(pod *v1.Pod) bool {
		return !exists[pod.Spec.NodeName] || workload.Finished(pod)
	})
	*s.snapshot = *schedcache.NewSnapshot(pods, nodes)
	if err := s.snapshot.StartMutations(); err != nil {
		return err
	}
	listed, err := s.snapshot.List()
	s.nodes = slices.SortedFunc(slices.Values(listed), func(a, b fwk.NodeInfo) int { return cmp.Compare(a.Node().Name, b.Node().Name) })
	return err
}

// Nodes returns the nodes and what is on them, in order of name.
func (s *Simulator) Nodes() []fwk.NodeInfo {
	return s.nodes
}

// Node returns a node of the copy, or nil.
func (s *Simulator) Node(name string) fwk.NodeInfo {
	node, _ := s.snapshot.Get(name)
	return node
}

// Add puts a pod on the node that it names, if there is one.
func (s *Simulator) Add(pod *v1.Pod) error {
	if s.Node(pod.Spec.NodeName) == nil {
		return nil
	}
	info, err := framework.NewPodInfo(pod)
	if err != nil {
		return err
	}
	return s.snapshot.AddPod(info, pod.Spec.NodeName)
}

// Remove takes a pod off its node, if it is on one.
func (s *Simulator) Remove(ctx context.Context, pod *v1.Pod) error {
	node := s.Node(pod.Spec.NodeName)
	if node == nil || !slices.ContainsFunc(node.GetPods(), func(p fwk.PodInfo) bool { return p.GetPod().UID == pod.UID }) {
		return nil
	}
	return s.snapshot.RemovePod(klog.FromContext(ctx), pod, pod.Spec.NodeName)
}
