// Package configfile reads the one KubeSchedulerConfiguration that serves the scheduler, the webhook and the command line.
package configfile

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/runtime"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
	schedconfig "k8s.io/kubernetes/pkg/scheduler/apis/config"

	"github.com/berth-scheduler/berth/pkg/apis"
	"github.com/berth-scheduler/berth/pkg/apis/config"
	"github.com/berth-scheduler/berth/pkg/internal/kube/textfile"
	"github.com/berth-scheduler/berth/pkg/internal/plugins/imageplatform"
	"github.com/berth-scheduler/berth/pkg/internal/plugins/wasmshim"
	"github.com/berth-scheduler/berth/pkg/internal/plugins/weightedspread"
	"github.com/berth-scheduler/berth/pkg/internal/upstream"
	"github.com/berth-scheduler/berth/pkg/profile"
)

const maxBytes = 4 << 20

// Config is a defaulted and validated configuration.
type Config struct {
	*schedconfig.KubeSchedulerConfiguration
	// Text is the file's one document, in plain UTF-8.
	Text []byte
}

// Load reads a file. With no path it returns the defaults.
func Load(path string) (*Config, error) {
	if path == "" {
		profile.InstallDefaults()
		defaults, err := upstream.DefaultConfig()
		return &Config{KubeSchedulerConfiguration: defaults}, err
	}
	text, err := textfile.ReadFile(path, maxBytes)
	if err != nil {
		return nil, err
	}
	c, err := Parse(text)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return c, nil
}

// Parse reads a file's text.
func Parse(text []byte) (*Config, error) {
	profile.InstallDefaults()
	if err := textfile.CheckObject(text); err != nil {
		return nil, err
	}
	documents := slices.Collect(textfile.Documents(text))
	if len(documents) != 1 {
		return nil, fmt.Errorf("want one KubeSchedulerConfiguration, found %d documents", len(documents))
	}
	if err := new(textfile.Aliases).Check(documents[0]); err != nil {
		return nil, err
	}
	text = documents[0].Text
	if utilyaml.IsJSONBuffer(text) && !json.Valid(text) {
		text = append([]byte("---\n"), text...) // Upstream takes YAML in flow style for JSON, unless it starts so.
	}
	decoded, err := upstream.DecodeConfig(text)
	if err != nil {
		return nil, err
	}
	return &Config{decoded, text}, validateArgs(decoded)
}

func validateArgs(c *schedconfig.KubeSchedulerConfiguration) error {
	var errs []error
	for i, p := range c.Profiles {
		for j, pc := range p.PluginConfig {
			var err error
			switch pc.Name {
			case imageplatform.Name:
				_, err = config.DecodeImagePlatformArgs(pc.Args)
			case wasmshim.Name:
				_, err = config.DecodeWasmShimArgs(pc.Args)
			case weightedspread.Name:
				_, err = config.DecodeWeightedSpreadArgs(pc.Args)
			default:
				// Upstream passes over these, and with them every setting under a misspelt name.
				if !upstream.IsInTree(pc.Name) {
					err = errors.New("no plugin of that name takes arguments")
				}
			}
			if err != nil {
				errs = append(errs, fmt.Errorf("profiles[%d].pluginConfig[%d] (%s): %w", i, j, pc.Name, err))
			}
		}
	}
	return errors.Join(errs...)
}

// Profile returns the profile of a scheduler name. For any other name it returns Berth's main
// one: the one named berth, or else the first.
func (c *Config) Profile(schedulerName string) *schedconfig.KubeSchedulerProfile {
	for _, name := range []string{schedulerName, apis.SchedulerName} {
		if i := slices.IndexFunc(c.Profiles, func(p schedconfig.KubeSchedulerProfile) bool { return p.SchedulerName == name }); i >= 0 {
			return &c.Profiles[i]
		}
	}
	return &c.Profiles[0]
}

// Rebalance returns the main profile's settings for moves, which are those of a hub.
func (c *Config) Rebalance() config.Rebalance {
	args, _ := config.DecodeWeightedSpreadArgs(Args(c.Profile(""), weightedspread.Name)) // Parse has checked them.
	return args.Rebalance
}

// Serves reports whether a scheduler name is one of the profiles.
func (c *Config) Serves(schedulerName string) bool {
	return c.Profile(schedulerName).SchedulerName == schedulerName
}

// Args returns a plugin's arguments in a profile, undecoded, or nil.
func Args(p *schedconfig.KubeSchedulerProfile, plugin string) runtime.Object {
	for _, pc := range p.PluginConfig {
		if pc.Name == plugin {
			return pc.Args
		}
	}
	return nil
}
