package configfile

import (
	"context"
	"fmt"
	"slices"

	v1 "k8s.io/api/core/v1"
	schedconfig "k8s.io/kubernetes/pkg/scheduler/apis/config"

	"github.com/berth-scheduler/berth/pkg/apis/config"
	"github.com/berth-scheduler/berth/pkg/internal/image"
	"github.com/berth-scheduler/berth/pkg/internal/image/registry"
	"github.com/berth-scheduler/berth/pkg/internal/plugins/imageplatform"
)

// Checkers looks a pod's images up as its profile would, for programs that run no scheduler. It is safe for concurrent use.
type Checkers struct {
	config *Config
	// byProfile lacks the profiles that do not check images.
	byProfile map[string]*image.Checker
}

// Checkers returns the look-ups of the configuration's profiles.
func (c *Config) Checkers(opts registry.Options) (*Checkers, error) {
	checkers := &Checkers{config: c, byProfile: map[string]*image.Checker{}}
	for i := range c.Profiles {
		profile := &c.Profiles[i]
		if !c.ChecksImages(profile.SchedulerName) {
			continue
		}
		args, err := config.DecodeImagePlatformArgs(Args(profile, imageplatform.Name))
		if err == nil {
			checkers.byProfile[profile.SchedulerName], err = image.NewChecker(args, opts)
		}
		if err != nil {
			return nil, fmt.Errorf("profile %q: %w", profile.SchedulerName, err)
		}
	}
	return checkers, nil
}

// Check looks a pod's images up, and waits for the answer. It returns none if the pod's profile does not check images.
func (c *Checkers) Check(ctx context.Context, pod *v1.Pod) image.Images {
	if checker := c.byProfile[c.config.Profile(pod.Spec.SchedulerName).SchedulerName]; checker != nil {
		return checker.Check(ctx, pod)
	}
	return nil
}

// ChecksImages reports whether ImagePlatform filters nodes in the profile of a scheduler name, by the framework's rules for multiPoint.
func (c *Config) ChecksImages(schedulerName string) bool {
	lists := func(plugins []schedconfig.Plugin, name string) bool {
		return slices.ContainsFunc(plugins, func(p schedconfig.Plugin) bool { return p.Name == name })
	}
	plugins := c.Profile(schedulerName).Plugins
	disabled := lists(plugins.Filter.Disabled, imageplatform.Name) || lists(plugins.Filter.Disabled, "*")
	return lists(plugins.Filter.Enabled, imageplatform.Name) || (lists(plugins.MultiPoint.Enabled, imageplatform.Name) && !disabled)
}
