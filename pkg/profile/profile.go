// Package profile is the one entry point for building a scheduler with Berth's plugins:
//
//	profile.InstallDefaults()
//	command := app.NewSchedulerCommand(profile.Register, app.WithPlugin("Mine", mine.New))
//
// Such a scheduler places pods as "berth scheduler" does. The rebalancer, which also writes
// the status of policies, runs only in "berth scheduler". So does the lifting of Berth's
// scheduling gate: in a namespace labelled berth.dev/autoscale, pods would stay gated.
package profile

import (
	"context"

	"k8s.io/apimachinery/pkg/runtime"
	fwk "k8s.io/kube-scheduler/framework"
	frameworkruntime "k8s.io/kubernetes/pkg/scheduler/framework/runtime"

	"github.com/berth-scheduler/berth/pkg/internal/kube/metrics"
	"github.com/berth-scheduler/berth/pkg/internal/plugins/defaultspread"
	"github.com/berth-scheduler/berth/pkg/internal/plugins/imageplatform"
	"github.com/berth-scheduler/berth/pkg/internal/plugins/imagetrial"
	"github.com/berth-scheduler/berth/pkg/internal/plugins/wasmshim"
	"github.com/berth-scheduler/berth/pkg/internal/plugins/weightedspread"
	"github.com/berth-scheduler/berth/pkg/internal/upstream/narrow"
	"github.com/berth-scheduler/berth/pkg/internal/wiring"
)

// Register adds Berth's plugins to one scheduler's registry. It is an app.Option.
func Register(registry frameworkruntime.Registry) error {
	return registry.Merge(Plugins(&wiring.Parts{}))
}

// Plugins returns Berth's plugins, built from the given parts. It is for Berth's own commands.
func Plugins(shared *wiring.Parts) frameworkruntime.Registry {
	metrics.Register()
	index := narrow.NewIndex()
	indexOf := func(string) *narrow.Index { return index } // A registry's profiles share one snapshot.
	return frameworkruntime.Registry{
		narrow.InterPodAffinity:  factory(shared, indexOf, narrow.NewInterPodAffinity),
		narrow.PodTopologySpread: factory(shared, indexOf, narrow.NewPodTopologySpread),
		defaultspread.Name:       factory(shared, indexOf, defaultspread.New),
		imageplatform.Name:       factory(shared, shared.Checks, imageplatform.New),
		imagetrial.Name:          factory(shared, shared.Checks, imagetrial.New),
		wasmshim.Name:            factory(shared, shared.Checks, wasmshim.New),
		weightedspread.Name:      factory(shared, shared.Spread, weightedspread.New),
	}
}

// factory hands a plugin the part of its profile that it uses.
func factory[Part any](shared *wiring.Parts, partOf func(profile string) Part,
	build func(context.Context, runtime.Object, fwk.Handle, Part) (fwk.Plugin, error),
) frameworkruntime.PluginFactory {
	return func(ctx context.Context, args runtime.Object, handle fwk.Handle) (fwk.Plugin, error) {
		if err := shared.Connect(ctx, handle.SharedInformerFactory(), handle.KubeConfig()); err != nil {
			return nil, err
		}
		return build(ctx, args, handle, partOf(handle.ProfileName()))
	}
}
