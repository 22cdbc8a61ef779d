package cli

import (
	"fmt"

	"github.com/spf13/cobra"
	"k8s.io/apiserver/pkg/server"
	"k8s.io/client-go/tools/cache"
	"k8s.io/component-base/version/verflag"
	"k8s.io/utils/ptr"

	"github.com/berth-scheduler/berth/pkg/apis"
	"github.com/berth-scheduler/berth/pkg/internal/configfile"
	"github.com/berth-scheduler/berth/pkg/internal/kube/autoscaler"
	"github.com/berth-scheduler/berth/pkg/internal/kube/metrics"
	"github.com/berth-scheduler/berth/pkg/internal/upstream"
	"github.com/berth-scheduler/berth/pkg/internal/wiring"
)

func newSchedulerCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "scheduler",
		GroupID: groupServers,
		Short:   "Run the scheduler",
		Long: `Run kube-scheduler with Berth's plugins in every profile. It takes all of kube-scheduler's flags.
With no configuration it serves the profile "berth". With no --emulated-version it follows
the version and the feature gates of the API server, and restarts itself when they change.`,
		Args: cobra.NoArgs,
	}
	s := upstream.NewServer(cmd)
	cmd.Flags().Lookup("leader-elect-resource-name").DefValue = apis.SchedulerName
	cmd.RunE = func(*cobra.Command, []string) error { return runScheduler(s) }
	return cmd
}

func runScheduler(s *upstream.Server) error {
	verflag.PrintAndExitIfRequested()
	configFile := s.ConfigFile() // Setup may replace it with a copy.
	config, err := configfile.Load(configFile)
	if err != nil {
		return err
	}
	ctx := server.SetupSignalContext()
	parts := &wiring.Parts{}
	if err := s.Setup(ctx, config.KubeSchedulerConfiguration, config.Text, parts.Plugins()); err != nil {
		return err
	}
	config = &configfile.Config{KubeSchedulerConfiguration: s.Config}
	upstream.SearchTwice(s.Scheduler, ptr.Deref(config.PercentageOfNodesToScore, 0), config.Profiles)
	if parts.Resolver != nil { // Unless every plugin of Berth's is disabled.
		detector, err := autoscaler.NewDetector(s.Handle().KubeConfig(), func(found autoscaler.Found) {
			parts.Resolver.SetAutoscalers(found)
			metrics.ShowAutoscalers(found.Karpenter, found.ClusterAutoscaler)
		})
		if err != nil {
			return fmt.Errorf("looking for autoscalers: %w", err)
		}
		go detector.Run(ctx)
		rebalancer, err := newRebalancer(ctx, parts, config, s)
		if err != nil {
			return fmt.Errorf("building the rebalancer: %w", err)
		}
		s.OnLeading(func() {
			go func() {
				// The rebalancer must know of an autoscaler, or it would delete the pods that are pinned for it.
				if cache.WaitForCacheSync(ctx.Done(), detector.HasSettled) {
					rebalancer.Run(ctx)
				}
			}()
		})
		healer, err := newHealer(parts, config, s.Handle())
		if err != nil {
			return fmt.Errorf("building the healer: %w", err)
		}
		if healer != nil {
			s.OnLeading(func() { healer.Start(ctx) })
		}
	}
	s.OnLeading(func() { metrics.Leader.Set(1) })
	go s.RestartOnChange(ctx, func() error {
		_, err := configfile.Load(configFile)
		return err
	})
	return s.Run(ctx)
}
