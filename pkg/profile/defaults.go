package profile

import (
	"cmp"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/runtime"
	configv1 "k8s.io/kube-scheduler/config/v1"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/names"
	"k8s.io/utils/ptr"

	"github.com/berth-scheduler/berth/pkg/apis"
	"github.com/berth-scheduler/berth/pkg/internal/plugins/defaultspread"
	"github.com/berth-scheduler/berth/pkg/internal/plugins/imageplatform"
	"github.com/berth-scheduler/berth/pkg/internal/plugins/imagetrial"
	"github.com/berth-scheduler/berth/pkg/internal/plugins/wasmshim"
	"github.com/berth-scheduler/berth/pkg/internal/plugins/weightedspread"
	"github.com/berth-scheduler/berth/pkg/internal/upstream"
)

const (
	// defaultSpreadWeight is PodTopologySpread's own.
	defaultSpreadWeight = 2
	// imagePlatformWeight lets a preference of 100 outweigh the spreading of replicas over hosts.
	imagePlatformWeight = 3
	// Upstream's 50 requests a second would bind fewer pods than Berth can place.
	defaultQPS   = 200
	defaultBurst = 400
)

var install sync.Once

// InstallDefaults makes every KubeSchedulerConfiguration that this process reads default to Berth's:
// the profile and the lease are named berth, and each profile gets Berth's plugins as it gets upstream's.
func InstallDefaults() {
	install.Do(func() { upstream.WrapConfigDefaults(setDefaults, setWeights) })
}

func setDefaults(config *configv1.KubeSchedulerConfiguration) {
	if len(config.Profiles) == 0 {
		config.Profiles = []configv1.KubeSchedulerProfile{{}}
	}
	if len(config.Profiles) == 1 && config.Profiles[0].SchedulerName == nil {
		config.Profiles[0].SchedulerName = ptr.To(apis.SchedulerName)
	}
	config.LeaderElection.ResourceName = cmp.Or(config.LeaderElection.ResourceName, apis.SchedulerName)
	config.ClientConnection.QPS = cmp.Or(config.ClientConnection.QPS, defaultQPS)
	config.ClientConnection.Burst = cmp.Or(config.ClientConnection.Burst, defaultBurst)
	// Upstream records a stack each time that a goroutine blocks.
	config.EnableContentionProfiling = cmp.Or(config.EnableContentionProfiling, new(false))
	for i := range config.Profiles {
		addPlugins(&config.Profiles[i])
	}
}

// setWeights needs the weights of upstream's plugins, and so follows upstream's defaults.
func setWeights(config *configv1.KubeSchedulerConfiguration) {
	for i := range config.Profiles {
		outweighOthers(config.Profiles[i].Plugins, config.Extenders)
	}
}

func addPlugins(profile *configv1.KubeSchedulerProfile) {
	if profile.Plugins == nil {
		profile.Plugins = &configv1.Plugins{}
	}
	plugins := profile.Plugins
	dropStandIn(plugins, names.InterPodAffinity)
	dropStandIn(plugins, names.PodTopologySpread)
	if !mentions(profile, names.InterPodAffinity) {
		addStandIn(plugins, names.InterPodAffinity)
	}
	if !mentions(profile, names.PodTopologySpread) && !disables(plugins.PreScore, defaultspread.Name) && !disables(plugins.Score, defaultspread.Name) &&
		enable(&plugins.MultiPoint, defaultspread.Name, ptr.To[int32](defaultSpreadWeight)) {
		// DefaultSpread serves the default constraints, so upstream's plugin is left with none.
		args := &configv1.PodTopologySpreadArgs{DefaultingType: configv1.ListDefaulting}
		args.SetGroupVersionKind(configv1.SchemeGroupVersion.WithKind(names.PodTopologySpread + "Args"))
		profile.PluginConfig = append(profile.PluginConfig, configv1.PluginConfig{Name: names.PodTopologySpread, Args: runtime.RawExtension{Object: args}})
		addStandIn(plugins, names.PodTopologySpread)
	}
	enable(&plugins.MultiPoint, imageplatform.Name, ptr.To[int32](imagePlatformWeight))
	enable(&plugins.MultiPoint, imagetrial.Name, nil)
	enable(&plugins.MultiPoint, wasmshim.Name, nil)
	// It goes last, because its Filter may hold nodes back only if no other follows.
	enabled := enable(&plugins.MultiPoint, weightedspread.Name, nil)
	if enabled {
		warnOnce(ptr.Deref(profile.SchedulerName, ""), keepScoring(plugins))
	}
	// To be listed there too is what puts a plugin before DefaultPreemption and DefaultBinder.
	for _, set := range []*configv1.PluginSet{&plugins.PostFilter, &plugins.Bind} {
		if enabled && !disables(*set, weightedspread.Name) && index(set.Enabled, weightedspread.Name) < 0 {
			set.Enabled = slices.Insert(set.Enabled, 0, configv1.Plugin{Name: weightedspread.Name})
		}
	}
}

// enable puts a plugin at the end of a set, unless the set disables it. A weight in the set is kept.
func enable(set *configv1.PluginSet, name string, weight *int32) bool {
	if i := index(set.Enabled, name); i >= 0 {
		weight = cmp.Or(set.Enabled[i].Weight, weight)
		set.Enabled = slices.Delete(set.Enabled, i, i+1)
	} else if disables(*set, name) {
		return false
	}
	set.Enabled = append(set.Enabled, configv1.Plugin{Name: name, Weight: weight})
	return true
}

func index(plugins []configv1.Plugin, name string) int {
	return slices.IndexFunc(plugins, func(p configv1.Plugin) bool { return p.Name == name })
}

func disables(set configv1.PluginSet, name string) bool {
	return index(set.Disabled, name) >= 0 || index(set.Disabled, "*") >= 0
}

// mentions reports whether a profile has its own idea of one of upstream's plugins, which must then mean what it means upstream.
func mentions(profile *configv1.KubeSchedulerProfile, name string) bool {
	plugins := profile.Plugins
	for _, set := range []configv1.PluginSet{plugins.MultiPoint, plugins.PreFilter, plugins.Filter, plugins.PreScore, plugins.Score} {
		if index(set.Enabled, name) >= 0 || index(set.Disabled, name) >= 0 {
			return true
		}
	}
	return slices.ContainsFunc(profile.PluginConfig, func(c configv1.PluginConfig) bool { return c.Name == name })
}

// outweighOthers gives ImageTrial more than all other scorers together, and WeightedSpread more than those and it.
// A weight that the profile states is kept.
func outweighOthers(plugins *configv1.Plugins, extenders []configv1.Extender) {
	total := int32(1)
	for _, plugin := range slices.Concat(plugins.MultiPoint.Enabled, plugins.Score.Enabled) {
		if plugin.Name != weightedspread.Name && plugin.Name != imagetrial.Name {
			total += max(ptr.Deref(plugin.Weight, 0), 1) // A scorer with no weight has 1.
		}
	}
	for _, extender := range extenders {
		total += int32(extender.Weight)
	}
	trial := total
	if stated := weigh(plugins, weightedspread.Name, 0); stated > 0 {
		trial = min(max(stated-total, 1), total)
	}
	weigh(plugins, weightedspread.Name, total+weigh(plugins, imagetrial.Name, trial))
}

// weigh gives a plugin a weight wherever it has none, and returns the one that counts, or 0 if the plugin is not enabled.
func weigh(plugins *configv1.Plugins, name string, weight int32) (counts int32) {
	for _, set := range [][]configv1.Plugin{plugins.MultiPoint.Enabled, plugins.Score.Enabled} {
		if i := index(set, name); i >= 0 {
			if counts = cmp.Or(ptr.Deref(set[i].Weight, 0), weight); counts > 0 {
				set[i].Weight = new(counts)
			}
		}
	}
	return counts
}
