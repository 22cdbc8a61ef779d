// Package upstream puts Berth's plugins into the schedulers that Kubernetes' own integration tests and benchmarks build.
// hack/upstream-tests.sh makes those call the functions here in place of upstream's of the same names.
// It is no public interface.
package upstream

import (
	"context"
	"fmt"
	"maps"
	"os"
	"reflect"
	"slices"
	"testing"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/client-go/dynamic/dynamicinformer"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	configv1 "k8s.io/kube-scheduler/config/v1"
	"k8s.io/kubernetes/pkg/scheduler"
	schedconfig "k8s.io/kubernetes/pkg/scheduler/apis/config"
	"k8s.io/kubernetes/pkg/scheduler/apis/config/scheme"
	configtesting "k8s.io/kubernetes/pkg/scheduler/apis/config/testing"
	frameworkruntime "k8s.io/kubernetes/pkg/scheduler/framework/runtime"
	schedprofile "k8s.io/kubernetes/pkg/scheduler/profile"
	"k8s.io/utils/ptr"

	"github.com/berth-scheduler/berth/pkg/profile"
	"github.com/berth-scheduler/berth/pkg/testhook"
)

// The tests' images name public registries, which Berth must not ask.
const imageArgs = `{"allowedRegistries": ["127.0.0.1:1"]}`

// stock leaves Berth out, which shows whether a test fails by itself.
var stock = os.Getenv("BERTH_TEST_STOCK") != ""

// filters are in every profile, even one that disables all plugins but a few. DefaultSpread is wherever Berth's defaults put it.
var filters = []string{"ImagePlatform", "ImageTrial", "WasmShim", "WeightedSpread"}

func init() {
	if !stock {
		profile.InstallDefaults()
	}
}

// V1ToInternalWithDefaults completes a test's configuration.
func V1ToInternalWithDefaults(t *testing.T, config configv1.KubeSchedulerConfiguration) *schedconfig.KubeSchedulerConfiguration {
	if !stock {
		config = *withBerth(&config)
	}
	return configtesting.V1ToInternalWithDefaults(t, config)
}

// DefaultComponentConfig returns the configuration of a test that brings none.
func DefaultComponentConfig() (*schedconfig.KubeSchedulerConfiguration, error) {
	versioned, config := &configv1.KubeSchedulerConfiguration{}, &schedconfig.KubeSchedulerConfiguration{}
	if !stock {
		versioned = withBerth(versioned)
	}
	scheme.Scheme.Default(versioned)
	return config, scheme.Scheme.Convert(versioned, config, nil)
}

func withBerth(config *configv1.KubeSchedulerConfiguration) *configv1.KubeSchedulerConfiguration {
	config = config.DeepCopy()
	if len(config.Profiles) == 0 {
		config.Profiles = []configv1.KubeSchedulerProfile{{}}
	}
	for i := range config.Profiles {
		p := &config.Profiles[i]
		p.SchedulerName = ptr.To(ptr.Deref(p.SchedulerName, v1.DefaultSchedulerName))
		p.Plugins = ptr.To(ptr.Deref(p.Plugins, configv1.Plugins{}))
		for _, name := range filters {
			p.Plugins.MultiPoint.Enabled = append(p.Plugins.MultiPoint.Enabled, configv1.Plugin{Name: name})
		}
		p.PluginConfig = append(p.PluginConfig, configv1.PluginConfig{Name: "ImagePlatform", Args: runtime.RawExtension{Raw: []byte(imageArgs)}})
	}
	return config
}

// WithFrameworkOutOfTreeRegistry offers Berth's plugins beside a test's own.
func WithFrameworkOutOfTreeRegistry(own frameworkruntime.Registry) scheduler.Option {
	registry := frameworkruntime.Registry{}
	maps.Copy(registry, own)
	utilruntime.Must(profile.Register(registry))
	return scheduler.WithFrameworkOutOfTreeRegistry(registry)
}

// New builds a test's scheduler, and fails if one of its profiles would not put Berth to the test.
func New(ctx context.Context, client kubernetes.Interface, factory informers.SharedInformerFactory,
	dynamicFactory dynamicinformer.DynamicSharedInformerFactory, recorders schedprofile.RecorderFactory, opts ...scheduler.Option,
) (*scheduler.Scheduler, error) {
	if stock {
		return scheduler.New(ctx, client, factory, dynamicFactory, recorders, opts...)
	}
	defaults, err := DefaultComponentConfig()
	if err != nil {
		return nil, err
	}
	// The test's own options come later, and so prevail.
	opts = append([]scheduler.Option{scheduler.WithProfiles(defaults.Profiles...), WithFrameworkOutOfTreeRegistry(nil)}, opts...)
	sched, err := scheduler.New(ctx, client, factory, dynamicFactory, recorders, opts...)
	if err != nil {
		return nil, err
	}
	for name, framework := range sched.Profiles {
		for _, plugin := range filters {
			if !slices.ContainsFunc(framework.ListPlugins().Filter.Enabled, func(p schedconfig.Plugin) bool { return p.Name == plugin }) {
				return nil, fmt.Errorf("profile %q does not run %s", name, plugin)
			}
		}
	}
	testhook.SearchTwice(sched, option[int32](opts, "percentageOfNodesToScore"), option[[]schedconfig.KubeSchedulerProfile](opts, "profiles"))
	return sched, nil
}

// option returns what options leave in a field of their struct, which upstream does not export.
func option[T any](opts []scheduler.Option, field string) T {
	options := reflect.New(reflect.TypeFor[scheduler.Option]().In(0).Elem())
	for _, opt := range opts {
		reflect.ValueOf(opt).Call([]reflect.Value{options})
	}
	value := options.Elem().FieldByName(field)
	if value.Type() != reflect.TypeFor[T]() {
		panic(fmt.Sprintf("the scheduler's option %s is a %s", field, value.Type()))
	}
	return *(*T)(value.Addr().UnsafePointer())
}
