package profile

import (
	"fmt"
	"sync"

	"k8s.io/klog/v2"
	configv1 "k8s.io/kube-scheduler/config/v1"

	"github.com/berth-scheduler/berth/pkg/internal/plugins/weightedspread"
)

// keepScoring exempts WeightedSpread from a "*" at score and preScore, since it is by scoring that it picks a domain.
// It returns what the profile's author should know, or "".
func keepScoring(plugins *configv1.Plugins) string {
	const name = weightedspread.Name
	if index(plugins.Score.Disabled, name) >= 0 && index(plugins.Score.Enabled, name) < 0 {
		return fmt.Sprintf("disables %s at score, so its pods will not keep to their splits", name)
	}
	warning := ""
	for _, point := range []struct {
		name string
		set  *configv1.PluginSet
	}{{"preScore", &plugins.PreScore}, {"score", &plugins.Score}} {
		if index(point.set.Disabled, "*") >= 0 && index(point.set.Enabled, name) < 0 {
			point.set.Enabled = append(point.set.Enabled, configv1.Plugin{Name: name})
			warning = fmt.Sprintf("disables all plugins at %s, but %s stays enabled there, because splits need it. It scores only pods that are split. "+
				"List it as enabled to end this warning, or disable it under multiPoint to do without splits", point.name, name)
		}
	}
	return warning
}

// warned holds the warnings so far. A configuration is defaulted each time that it is read.
var warned sync.Map

func warnOnce(profile, warning string) {
	if _, said := warned.LoadOrStore(profile+warning, true); !said && warning != "" {
		klog.Warningf("Profile %q %s", profile, warning)
	}
}
