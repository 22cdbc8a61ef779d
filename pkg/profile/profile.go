// Package profile is the one entry point for building a scheduler with Berth's plugins:
//
//	profile.InstallDefaults()
//	command := app.NewSchedulerCommand(profile.Register, app.WithPlugin("Mine", mine.New))
//
// Such a scheduler places pods as "berth scheduler" does. The rebalancer, which also writes
// the status of policies, runs only in "berth scheduler". So does the lifting of Berth's
// scheduling gate: where Berth's webhook and an autoscaler run, label its namespaces berth.dev/autoscale=disabled.
// Nor does such a scheduler delete a pod that its node cannot run, or store what it learns from that.
package profile

import (
	frameworkruntime "k8s.io/kubernetes/pkg/scheduler/framework/runtime"

	"github.com/berth-scheduler/berth/pkg/internal/wiring"
)

// Register adds Berth's plugins to one scheduler's registry. It is an app.Option.
func Register(registry frameworkruntime.Registry) error {
	return registry.Merge(new(wiring.Parts).Plugins())
}
