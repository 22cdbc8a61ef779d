package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/berth-scheduler/berth/pkg/internal/command/audit"
	"github.com/berth-scheduler/berth/pkg/internal/command/live"
	"github.com/berth-scheduler/berth/pkg/internal/image/platform"
)

func newAuditCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "audit",
		Short: "List workloads against the cluster's platforms",
		Long: `List workloads against the cluster's platforms: which could land on a node that cannot run them, which
are on one now, and which can run on no node. With --platform, also which images block a move to
that platform, and what share of requested CPU could move today.`,
		Example: `  berth audit -A
  berth audit -A --platform linux/arm64`,
		Args: cobra.NoArgs,
	}
	q := newQuestion(cmd)
	var moveTo string
	cmd.Flags().StringVar(&moveTo, "platform", "", "A platform to move to, such as linux/arm64. The cluster need not have it yet.")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		var target *platform.Platform
		if moveTo != "" {
			parsed, err := platform.Parse(moveTo)
			if err != nil {
				return fmt.Errorf("--platform %q: %w", moveTo, err)
			}
			target = &parsed
		}
		c, sim, err := q.simulate(cmd.Context(), live.Scope{Namespace: q.scope()})
		if err != nil {
			return err
		}
		result, err := audit.Run(cmd.Context(), sim, c.cluster, sim.BerthNamespace, target, progress(cmd))
		if err != nil {
			return err
		}
		result.Notes = c.Notes()
		return q.print(cmd, result, result.Notes)
	}
	return cmd
}
