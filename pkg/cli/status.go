package cli

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/berth-scheduler/berth/pkg/internal/command/live"
	"github.com/berth-scheduler/berth/pkg/internal/command/status"
)

func newStatusCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Show the totals, and each split against its target",
		Long: `Show the totals, the moves of the last day and whether Berth has a leader. Then draw each split that is
off target, with its cause, and give the others a line each. In a bar █ is a pod within the target,
░ one that is lacking and ▓ one too many.

On a Karmada control plane it shows the splits over clusters, as berth hub last reported them,
and the totals of each member.

Exit status: 0, or with --check 1 if a split is not known to be on target or Berth has no leader; 2 on an error.`,
		Example: `  berth status -A
  berth status -A --off-target --check
  berth status -n shop -o json`,
		Args: cobra.NoArgs,
	}
	q := newQuestion(cmd)
	offTarget := cmd.Flags().Bool("off-target", false, "List only the splits that are not on target. The totals are still those of all.")
	check := cmd.Flags().Bool("check", false, "Exit with 1 if a split is not known to be on target, or Berth has no leader.")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		result, berth, err := q.status(cmd.Context())
		if err != nil {
			return err
		}
		if *check && berth.Leader.State == live.LeaderUnknown {
			result.Notes = append(result.Notes, "--check judged the splits alone, since it is unknown whether Berth has a leader")
		}
		if *check && result.Totals.Workloads.Total == 0 {
			result.Notes = append(result.Notes, "--check found no split to judge")
		}
		if *offTarget {
			result = result.OffTarget()
		}
		switch err := q.print(cmd, result, result.Notes); {
		case err != nil || !*check:
			return err
		case berth.PodsHidden:
			return errors.New("nothing was checked, since you may not list pods")
		case !result.Passes():
			return errNo
		}
		return nil
	}
	return cmd
}

func (q *question) status(ctx context.Context) (result status.Result, berth live.Installation, err error) {
	reader := q.hub(ctx)
	if reader != nil {
		hub, err := reader.ReadHub(ctx, live.HubScope{Namespaces: []string{q.scope()}})
		if err != nil {
			return result, berth, err
		}
		berth = reader.HubInstallation(ctx, q.scope())
		result = status.OnHub(hub, berth)
	} else {
		c, sim, err := q.simulate(ctx, live.Scope{Namespace: q.scope()})
		if err != nil {
			return result, berth, err
		}
		reader, berth = c.Reader, c.Installation(ctx, c.config, q.scope())
		result = status.Run(ctx, sim, c.cluster, berth)
	}
	result.Notes = append(reader.Notes(), result.Notes...)
	return result, berth, nil
}
