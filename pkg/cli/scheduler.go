package cli

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apiserver/pkg/server"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/tools/cache"
	cliflag "k8s.io/component-base/cli/flag"
	"k8s.io/component-base/cli/globalflag"
	"k8s.io/component-base/compatibility"
	"k8s.io/component-base/featuregate"
	"k8s.io/component-base/logs"
	logsapi "k8s.io/component-base/logs/api/v1"
	_ "k8s.io/component-base/logs/json/register"          // --logging-format=json
	_ "k8s.io/component-base/metrics/prometheus/clientgo" // The metrics that kube-scheduler's main adds.
	_ "k8s.io/component-base/metrics/prometheus/version"
	"k8s.io/component-base/term"
	"k8s.io/component-base/version/verflag"
	"k8s.io/klog/v2"
	"k8s.io/kubernetes/cmd/kube-scheduler/app"
	"k8s.io/kubernetes/cmd/kube-scheduler/app/options"
	"k8s.io/kubernetes/pkg/scheduler"
	"k8s.io/kubernetes/pkg/scheduler/framework"
	frameworkruntime "k8s.io/kubernetes/pkg/scheduler/framework/runtime"
	"k8s.io/utils/ptr"

	"github.com/berth-scheduler/berth/pkg/apis"
	"github.com/berth-scheduler/berth/pkg/internal/configfile"
	"github.com/berth-scheduler/berth/pkg/internal/controller/rebalance"
	"github.com/berth-scheduler/berth/pkg/internal/kube/version"
	"github.com/berth-scheduler/berth/pkg/internal/wiring"
	"github.com/berth-scheduler/berth/pkg/plugins/weightedspread"
	"github.com/berth-scheduler/berth/pkg/profile"
)

// newSchedulerCommand is upstream's command, taken apart only as far as it takes to get at the scheduler
// between its set-up and its start.
func newSchedulerCommand() *cobra.Command {
	opts := options.NewOptions()
	cmd := &cobra.Command{
		Use:     "scheduler",
		GroupID: groupServers,
		Short:   "Run the scheduler",
		Long: `Run kube-scheduler with Berth's plugins in every profile. It takes all of kube-scheduler's flags.
With no configuration it serves the profile "berth". With no --emulated-version it follows
the version of the API server.`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return runScheduler(cmd, opts) },
	}
	verflag.AddFlags(opts.Flags.FlagSet("global"))
	globalflag.AddGlobalFlags(opts.Flags.FlagSet("global"), cmd.Name(), logs.SkipLoggingConfigurationFlags())
	cmd.Flags().SetNormalizeFunc(cliflag.WordSepNormalizeFunc)
	for _, set := range opts.Flags.FlagSets {
		cmd.Flags().AddFlagSet(set)
	}
	cmd.Flags().Lookup("leader-elect-resource-name").DefValue = apis.SchedulerName
	columns, _, _ := term.TerminalSize(cmd.OutOrStdout())
	cliflag.SetUsageAndHelpFunc(cmd, *opts.Flags, columns)
	return cmd
}

func runScheduler(cmd *cobra.Command, opts *options.Options) error {
	verflag.PrintAndExitIfRequested()
	config, err := configfile.Load(opts.ConfigFile)
	if err != nil {
		return err
	}
	ctx := server.SetupSignalContext()
	// Feature gates follow the emulated version, and all else follows the gates, so it is settled first.
	notice, err := followServer(ctx, cmd.Flags(), opts, config)
	if err != nil {
		return err
	}
	if err := opts.ComponentGlobalsRegistry.Set(); err != nil {
		return err
	}
	gates := opts.ComponentGlobalsRegistry.FeatureGateFor(compatibility.DefaultKubeComponent)
	logs.InitLogs()
	if err := logsapi.ValidateAndApply(opts.Logs, gates); err != nil {
		return err
	}
	cliflag.PrintFlags(cmd.Flags())
	klog.InfoS("Starting Berth", "version", version.Berth(), "kubernetes", version.Kubernetes())
	if notice != "" {
		klog.Warning(notice)
	}
	if opts.InformerName, err = cache.NewInformerName("kube-scheduler"); err != nil {
		return err
	}

	removeCopy, err := useCleanCopy(opts, config)
	if err != nil {
		return err
	}
	shared := &wiring.Services{}
	completed, sched, err := app.Setup(ctx, opts, func(registry frameworkruntime.Registry) error { return registry.Merge(profile.Plugins(shared)) })
	removeCopy()
	if err != nil {
		return err
	}
	if mutable, ok := gates.(featuregate.MutableFeatureGate); ok {
		mutable.AddMetrics()
	}
	opts.ComponentGlobalsRegistry.AddMetrics()

	config = &configfile.Config{KubeSchedulerConfiguration: &completed.ComponentConfig}
	weightedspread.SearchWantedDomainFirst(sched, ptr.Deref(config.PercentageOfNodesToScore, 0))
	rebalancer, err := rebalance.New(ctx, shared, config, sched.Profiles[config.Profiles[0].SchedulerName])
	if err != nil {
		return fmt.Errorf("building the rebalancer: %w", err)
	}
	if rebalancer != nil {
		onLeading(sched, func() { go rebalancer.Run(ctx) })
	}
	go reportUnsynced(ctx, completed.InformerFactory)
	if err := app.Run(ctx, completed, sched); ctx.Err() == nil {
		return err
	}
	return nil
}

// useCleanCopy points upstream at a plain copy of a configuration file that it might not read as it was saved.
func useCleanCopy(opts *options.Options, config *configfile.Config) (remove func(), err error) {
	saved, err := os.ReadFile(opts.ConfigFile)
	if opts.ConfigFile == "" || (err == nil && bytes.Equal(bytes.TrimPrefix(saved, []byte("---")), config.Text)) {
		return func() {}, nil
	}
	file, err := os.CreateTemp("", "berth-config-")
	if err != nil {
		return nil, fmt.Errorf("copying %s as plain UTF-8: %w", opts.ConfigFile, err)
	}
	opts.ConfigFile = file.Name()
	_, err = file.Write(config.Text)
	return func() { _ = os.Remove(file.Name()) }, errors.Join(err, file.Close())
}

// onLeading calls start when this replica begins to schedule. Upstream has no hook for that, but only the
// leader takes pods from the queue, its caches have synced by then, and it exits when it stops leading.
func onLeading(sched *scheduler.Scheduler, start func()) {
	next, once := sched.NextEntity, sync.OnceFunc(start)
	sched.NextEntity = func(logger klog.Logger) (framework.QueuedEntityInfo, error) {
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
