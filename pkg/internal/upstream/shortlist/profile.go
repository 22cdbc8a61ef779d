package shortlist

import (
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	schedconfig "k8s.io/kubernetes/pkg/scheduler/apis/config"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/names"
)

// profile is what a shortlist must know of a profile's configuration.
type profile struct {
	plugins       *schedconfig.Plugins
	addedAffinity *v1.NodeAffinity
	formula       formula
}

func newProfile(plugins *schedconfig.Plugins, configs []schedconfig.PluginConfig) *profile {
	p := &profile{plugins: plugins}
	weightOf := func(name string) int32 {
		if i := index(plugins.Score, name); i >= 0 {
			return max(plugins.Score.Enabled[i].Weight, 1)
		}
		return 0
	}
	for _, config := range configs {
		switch args := config.Args.(type) {
		case *schedconfig.NodeAffinityArgs:
			p.addedAffinity = args.AddedAffinity
		case *schedconfig.NodeResourcesFitArgs:
			p.formula.setFit(weightOf(names.NodeResourcesFit), args.ScoringStrategy)
		case *schedconfig.NodeResourcesBalancedAllocationArgs:
			p.formula.setBalance(weightOf(names.NodeResourcesBalancedAllocation), args.Resources)
		}
	}
	return p
}

func index(set schedconfig.PluginSet, name string) int {
	return slices.IndexFunc(set.Enabled, func(p schedconfig.Plugin) bool { return p.Name == name })
}

func (p *profile) filters(name string) bool {
	return index(p.plugins.Filter, name) >= 0
}

// coveredBy reports whether a survey knows of every plugin with a say in this cycle what its answers depend on.
func (p *profile) coveredBy(survey *Survey, skipped sets.Set[string]) bool {
	unknown := func(plugin schedconfig.Plugin) bool {
		_, known := survey.relations[plugin.Name]
		return !known
	}
	// A profile that has its own idea of these two keeps upstream's search, and with it upstream's batching.
	return !unknown(schedconfig.Plugin{Name: names.InterPodAffinity}) && !unknown(schedconfig.Plugin{Name: names.PodTopologySpread}) &&
		p.filters(names.NodeResourcesFit) && !slices.ContainsFunc(p.plugins.Score.Enabled, unknown) &&
		!slices.ContainsFunc(p.plugins.Filter.Enabled, func(plugin schedconfig.Plugin) bool { return unknown(plugin) && !skipped.Has(plugin.Name) })
}
