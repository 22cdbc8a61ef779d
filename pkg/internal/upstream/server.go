package upstream

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"time"

	"github.com/spf13/cobra"
	utilfeature "k8s.io/apiserver/pkg/util/feature"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/tools/cache"
	cliflag "k8s.io/component-base/cli/flag"
	"k8s.io/component-base/cli/globalflag"
	"k8s.io/component-base/logs"
	logsapi "k8s.io/component-base/logs/api/v1"
	_ "k8s.io/component-base/logs/json/register"          // --logging-format=json
	_ "k8s.io/component-base/metrics/prometheus/clientgo" // The metrics that kube-scheduler's main adds.
	_ "k8s.io/component-base/metrics/prometheus/version"
	"k8s.io/component-base/term"
	"k8s.io/component-base/version/verflag"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/cmd/kube-scheduler/app"
	appconfig "k8s.io/kubernetes/cmd/kube-scheduler/app/config"
	"k8s.io/kubernetes/cmd/kube-scheduler/app/options"
	"k8s.io/kubernetes/pkg/scheduler"
	schedconfig "k8s.io/kubernetes/pkg/scheduler/apis/config"
	"k8s.io/kubernetes/pkg/scheduler/framework"
	frameworkruntime "k8s.io/kubernetes/pkg/scheduler/framework/runtime"

	"github.com/berth-scheduler/berth/pkg/internal/kube/textfile"
	"github.com/berth-scheduler/berth/pkg/internal/kube/version"
)

// Server is upstream's command, taken apart only as far as it takes to get at the scheduler between its
// set-up and its start.
type Server struct {
	// Scheduler and Config are set by Setup.
	Scheduler *scheduler.Scheduler
	Config    *schedconfig.KubeSchedulerConfiguration

	cmd       *cobra.Command
	opts      *options.Options
	completed *appconfig.CompletedConfig
	// follower is nil if the version was given by hand.
	follower *follower
}

// NewServer gives a command all of kube-scheduler's flags.
func NewServer(cmd *cobra.Command) *Server {
	opts := options.NewOptions()
	verflag.AddFlags(opts.Flags.FlagSet("global"))
	globalflag.AddGlobalFlags(opts.Flags.FlagSet("global"), cmd.Name(), logs.SkipLoggingConfigurationFlags())
	cmd.Flags().SetNormalizeFunc(cliflag.WordSepNormalizeFunc)
	for _, set := range opts.Flags.FlagSets {
		cmd.Flags().AddFlagSet(set)
	}
	columns, _, _ := term.TerminalSize(cmd.OutOrStdout())
	cliflag.SetUsageAndHelpFunc(cmd, *opts.Flags, columns)
	return &Server{cmd: cmd, opts: opts}
}

// ConfigFile returns the value of --config.
func (s *Server) ConfigFile() string {
	return s.opts.ConfigFile
}

// Setup builds the scheduler with more plugins. config and text are what was read from ConfigFile.
func (s *Server) Setup(ctx context.Context, config *schedconfig.KubeSchedulerConfiguration, text []byte, plugins frameworkruntime.Registry) error {
	opts := s.opts
	err := s.settle(ctx, config)
	if err != nil {
		return err
	}
	if opts.InformerName, err = cache.NewInformerName("kube-scheduler"); err != nil {
		return err
	}

	removeCopy, err := useCleanCopy(opts, text)
	if err != nil {
		return err
	}
	defer removeCopy()
	s.completed, s.Scheduler, err = app.Setup(ctx, opts, func(registry frameworkruntime.Registry) error { return registry.Merge(plugins) })
	if err != nil {
		return err
	}
	s.Config = &s.completed.ComponentConfig
	utilfeature.DefaultMutableFeatureGate.AddMetrics()
	opts.ComponentGlobalsRegistry.AddMetrics()
	return s.resumeIdentity()
}

// settle sets the emulated version, the logs and the feature gates, in that order. All else follows the gates.
func (s *Server) settle(ctx context.Context, config *schedconfig.KubeSchedulerConfiguration) (err error) {
	opts, gates := s.opts, utilfeature.DefaultMutableFeatureGate
	var client *discovery.DiscoveryClient
	var notice string
	byHand := s.cmd.Flags().Changed(emulatedVersionFlag)
	if opts.WriteConfigTo == "" {
		if client, err = connect(opts, config); err != nil {
			return err
		}
		if notice, err = followVersion(ctx, s.cmd.Flags(), client); err != nil {
			return err
		}
	}
	if err := opts.ComponentGlobalsRegistry.Set(); err != nil {
		return err
	}
	logs.InitLogs()
	if err := logsapi.ValidateAndApply(opts.Logs, gates); err != nil {
		return err
	}
	cliflag.PrintFlags(s.cmd.Flags())
	klog.InfoS("Starting Berth", "version", version.Berth(), "kubernetes", version.Kubernetes())
	if notice != "" {
		klog.Warning(notice)
	}
	if client == nil {
		return nil
	}
	own := gates.DeepCopy()
	changed, err := followGates(ctx, gates, client)
	if !byHand {
		s.follower = &follower{client: client, own: own, running: followed{emulated(), changed.String()}}
	}
	return err
}

// emulated returns the version that is emulated, or "" for the one inside.
func emulated() string {
	if minor := utilfeature.DefaultMutableFeatureGate.EmulationVersion().Minor(); minor < builtMinor {
		return fmt.Sprintf("1.%d", minor)
	}
	return ""
}

// Handle returns the handle of the first profile.
func (s *Server) Handle() fwk.Handle {
	return s.Scheduler.Profiles[s.Config.Profiles[0].SchedulerName]
}

// Run schedules until the context ends.
func (s *Server) Run(ctx context.Context) error {
	go reportUnsynced(ctx, s.completed.InformerFactory)
	if err := app.Run(ctx, s.completed, s.Scheduler); ctx.Err() == nil {
		return err
	}
	return nil
}

// useCleanCopy points upstream at a plain copy of a configuration file that it might not read as it was saved.
func useCleanCopy(opts *options.Options, text []byte) (remove func(), err error) {
	var saved []byte
	if !textfile.IsPipe(opts.ConfigFile) {
		saved, _ = os.ReadFile(opts.ConfigFile) // One that cannot be read again is copied.
	}
	if opts.ConfigFile == "" || bytes.Equal(bytes.TrimPrefix(saved, []byte("---")), text) {
		return func() {}, nil
	}
	file, err := os.CreateTemp("", "berth-config-")
	if err != nil {
		return nil, fmt.Errorf("copying %s as plain UTF-8: %w", opts.ConfigFile, err)
	}
	opts.ConfigFile = file.Name()
	_, err = file.Write(text)
	return func() { _ = os.Remove(file.Name()) }, errors.Join(err, file.Close())
}

// OnLeading calls start when this replica begins to schedule. Upstream has no hook for that, but only the
// leader takes pods from the queue, its caches have synced by then, and it exits when it stops leading.
func (s *Server) OnLeading(start func()) {
	next, once := s.Scheduler.NextEntity, sync.OnceFunc(start)
	s.Scheduler.NextEntity = func(logger klog.Logger) (framework.QueuedEntityInfo, error) {
		once()
		return next(logger)
	}
}

// reportUnsynced names what start-up is waiting for. Upstream waits for ever, and says nothing.
func reportUnsynced(ctx context.Context, factory informers.SharedInformerFactory) {
	const interval = 10 * time.Second
	for done := false; !done; {
		select {
		case <-ctx.Done():
			return
		case <-time.After(interval):
		}
		wait, cancel := context.WithTimeout(ctx, time.Second)
		states := factory.WaitForCacheSync(wait.Done())
		cancel()
		done = len(states) > 0
		for kind, synced := range states {
			if !synced {
				done = false
				klog.ErrorS(nil, "Not scheduling yet: a resource cannot be listed; check the scheduler's RBAC rules and --emulated-version", "type", kind.String())
			}
		}
	}
}
