package cli

import (
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/berth-scheduler/berth/pkg/internal/command/live"
	"github.com/berth-scheduler/berth/pkg/internal/command/price"
	"github.com/berth-scheduler/berth/pkg/internal/command/savings"
)

// pricesFlag is --prices.
type pricesFlag struct{ cmd *cobra.Command }

func newPricesFlag(cmd *cobra.Command) pricesFlag {
	cmd.Flags().String("prices", "", "A YAML list of prices, such as \"- {nodeSelector: {berth.dev/capacity-type: spot}, perCPUHour: 0.01}\". The first match counts.")
	_ = cmd.MarkFlagFilename("prices", "yaml", "yml", "json")
	return pricesFlag{cmd}
}

// read returns nil if the flag was not given.
func (f pricesFlag) read() (*price.List, error) {
	flag := f.cmd.Flag("prices")
	if !flag.Changed {
		return nil, nil
	}
	list, err := price.ReadFile(flag.Value.String())
	if err != nil {
		return nil, fmt.Errorf("--prices: %w", err)
	}
	return list, nil
}

func newSavingsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "savings [--prices FILE] [-f FILE...] [--nodes FILE]",
		Short: "Show what is on spot and arm64, what more could move, and what that saves",
		Long: `Show, by namespace and workload, what share of the requested CPU is on spot and on arm64, what more
could move there, and what blocks the rest. With --prices, also show the cost now, the baseline of
on-demand amd64, and what is possible. Money is saved only when nodes go.

Berth need not be installed. With -f it answers for the cluster as berth plan would leave it, and with
--nodes it needs no cluster. It then counts every namespace, unless -n names one.

On a Karmada control plane it reads each Ready member, and gives the sum and a row for each.`,
		Example: `  berth savings -A --prices prices.yaml

  # With no cluster
  helm template shop ./chart | berth savings -f - --nodes nodes.yaml --prices prices.yaml`,
	}
	q, files, prices := newQuestion(cmd), newFileFlags(cmd), newPricesFlag(cmd)
	cmd.RunE = func(_ *cobra.Command, more []string) (err error) {
		if len(more) > 0 && len(files.manifests) == 0 {
			return fmt.Errorf("%q: savings takes no argument; give a file with -f, --nodes or --prices", more[0])
		}
		opts := savings.Options{Namespace: q.scope(), Progress: progress(cmd)}
		if opts.Prices, err = prices.read(); err != nil {
			return err
		}
		if len(files.nodes) == 0 {
			if reader := q.hub(cmd.Context()); reader != nil && len(files.manifests) > 0 {
				return errors.New("this is a Karmada control plane, which has no nodes: run berth savings -f against a member, or give --nodes")
			} else if reader != nil {
				return q.savingsOnHub(cmd, reader, opts)
			}
		}
		if len(files.manifests)+len(files.nodes) == 0 {
			return q.savingsNow(cmd, opts)
		}
		if !cmd.Flags().Changed("namespace") {
			opts.Namespace = ""
		}
		return withinMemory(func() error { return q.savingsOfFiles(cmd, files, more, opts) })
	}
	return cmd
}

func (q *question) savingsNow(cmd *cobra.Command, opts savings.Options) error {
	c, sim, err := q.simulate(cmd.Context(), live.Scope{Namespace: opts.Namespace, Room: true})
	if err != nil {
		return err
	}
	result, err := savings.Run(cmd.Context(), sim, c.cluster, opts)
	if err != nil {
		return err
	}
	result.Notes = append(c.Notes(), result.Notes...)
	return q.print(cmd, result, result.Notes)
}

func (q *question) savingsOnHub(cmd *cobra.Command, reader *live.Reader, opts savings.Options) error {
	c, fleet, err := q.readFleet(cmd.Context(), reader, opts.Namespace)
	if err != nil {
		return err
	}
	fleet.Wait()
	result, err := savings.OnHub(cmd.Context(), fleet.Copy().Members, c.registry, opts)
	if err != nil {
		return err
	}
	return q.print(cmd, result, result.Notes)
}

func (q *question) savingsOfFiles(cmd *cobra.Command, files *fileFlags, more []string, opts savings.Options) error {
	planned, err := q.planFiles(cmd, files, more, nil)
	if err != nil {
		return err
	}
	result, err := savings.Run(cmd.Context(), planned.Simulator, planned.Cluster, opts)
	if err != nil {
		return err
	}
	if len(planned.Pods) > 0 {
		result.Notes = append(result.Notes, "the manifests' pods count as being where berth plan would put them")
	}
	result.Notes = slices.Concat(planned.Notes, result.Notes)
	return q.print(cmd, result, result.Notes)
}
