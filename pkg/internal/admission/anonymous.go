package admission

import (
	"encoding/json"
	"slices"

	"k8s.io/apimachinery/pkg/runtime"
	schedconfig "k8s.io/kubernetes/pkg/scheduler/apis/config"

	"github.com/berth-scheduler/berth/pkg/apis/config"
	"github.com/berth-scheduler/berth/pkg/internal/configfile"
	"github.com/berth-scheduler/berth/pkg/internal/image/registry"
	"github.com/berth-scheduler/berth/pkg/internal/plugins/imageplatform"
)

// anonymousCheckers returns look-ups that have no login, and share no answer with those that do.
func anonymousCheckers(c *configfile.Config) (*configfile.Checkers, error) {
	stripped, err := withoutLogins(c)
	if err != nil {
		return nil, err
	}
	return stripped.Checkers(registry.Options{})
}

func withoutLogins(c *configfile.Config) (*configfile.Config, error) {
	stripped := &configfile.Config{KubeSchedulerConfiguration: c.DeepCopy()}
	for i := range stripped.Profiles {
		profile := &stripped.Profiles[i]
		args, err := config.DecodeImagePlatformArgs(configfile.Args(profile, imageplatform.Name))
		if err != nil {
			return nil, err
		}
		args.DockerConfigFile, args.CredentialProviders, args.DisableCloudIdentity = "", config.CredentialProviders{}, true
		text, err := json.Marshal(args)
		if err != nil {
			return nil, err
		}
		profile.PluginConfig = slices.Insert(profile.PluginConfig, 0, schedconfig.PluginConfig{Name: imageplatform.Name, Args: &runtime.Unknown{Raw: text}})
	}
	return stripped, nil
}

// answering returns the server as a request's caller may see it.
func (s *server) answering(c *change) *server {
	if c.fromAPIServer {
		return s
	}
	public := *s
	public.checkers, public.evidence = s.anonymous, nil
	return &public
}
