package wiring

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
	"github.com/berth-scheduler/berth/pkg/internal/upstream/nodetable"
)

// Plugins returns Berth's plugins, built from the parts.
func (p *Parts) Plugins() frameworkruntime.Registry {
	metrics.Register()
	table := nodetable.New() // A registry's profiles share one snapshot.
	index := narrow.NewIndex(table)
	indexOf := func(string) *narrow.Index { return index }
	return frameworkruntime.Registry{
		narrow.InterPodAffinity:  factory(p, indexOf, narrow.NewInterPodAffinity),
		narrow.PodTopologySpread: factory(p, indexOf, narrow.NewPodTopologySpread),
		defaultspread.Name:       factory(p, indexOf, defaultspread.New),
		imageplatform.Name:       factory(p, p.Checks, imageplatform.New),
		imagetrial.Name:          factory(p, p.Checks, imagetrial.New),
		wasmshim.Name:            factory(p, p.Checks, wasmshim.New),
		weightedspread.Name:      factory(p, p.Spread, weightedspread.Over(table)),
	}
}

// factory hands a plugin the part of its profile that it uses.
func factory[Part any](p *Parts, partOf func(profile string) Part,
	build func(context.Context, runtime.Object, fwk.Handle, Part) (fwk.Plugin, error),
) frameworkruntime.PluginFactory {
	return func(ctx context.Context, args runtime.Object, handle fwk.Handle) (fwk.Plugin, error) {
		if err := p.Connect(ctx, handle.SharedInformerFactory(), handle.KubeConfig()); err != nil {
			return nil, err
		}
		return build(ctx, args, handle, partOf(handle.ProfileName()))
	}
}
