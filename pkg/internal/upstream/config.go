package upstream

import (
	"errors"
	"fmt"

	"k8s.io/apimachinery/pkg/runtime"
	configv1 "k8s.io/kube-scheduler/config/v1"
	schedconfig "k8s.io/kubernetes/pkg/scheduler/apis/config"
	"k8s.io/kubernetes/pkg/scheduler/apis/config/latest"
	"k8s.io/kubernetes/pkg/scheduler/apis/config/scheme"
	configdefaults "k8s.io/kubernetes/pkg/scheduler/apis/config/v1"
	"k8s.io/kubernetes/pkg/scheduler/apis/config/validation"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins"
)

// WrapConfigDefaults makes every configuration that this process reads pass through before, then
// upstream's defaults, and then after.
func WrapConfigDefaults(before, after func(*configv1.KubeSchedulerConfiguration)) {
	scheme.Scheme.AddTypeDefaultingFunc(&configv1.KubeSchedulerConfiguration{}, func(obj any) {
		if config, ok := obj.(*configv1.KubeSchedulerConfiguration); ok {
			before(config)
			configdefaults.SetObjectDefaults_KubeSchedulerConfiguration(config)
			after(config)
		}
	})
}

// DefaultConfig returns the configuration of a scheduler that is given none.
func DefaultConfig() (*schedconfig.KubeSchedulerConfiguration, error) {
	return latest.Default()
}

// DecodeConfig decodes, defaults and validates one document.
func DecodeConfig(text []byte) (*schedconfig.KubeSchedulerConfiguration, error) {
	obj, gvk, err := scheme.Codecs.UniversalDecoder().Decode(text, nil, nil)
	if runtime.IsMissingKind(err) || runtime.IsMissingVersion(err) || runtime.IsNotRegisteredError(err) {
		// The library's message would quote the whole file.
		return nil, errors.New("want apiVersion: kubescheduler.config.k8s.io/v1 and kind: KubeSchedulerConfiguration")
	}
	if err != nil {
		return nil, err
	}
	decoded, ok := obj.(*schedconfig.KubeSchedulerConfiguration)
	if !ok {
		return nil, fmt.Errorf("want a KubeSchedulerConfiguration, found %s", gvk.Kind)
	}
	decoded.APIVersion = gvk.GroupVersion().String()
	if err := validation.ValidateKubeSchedulerConfiguration(decoded); err != nil {
		return nil, err
	}
	return decoded, nil
}

// IsInTree reports whether kube-scheduler has a plugin of this name.
func IsInTree(plugin string) bool {
	return plugins.NewInTreeRegistry()[plugin] != nil
}
