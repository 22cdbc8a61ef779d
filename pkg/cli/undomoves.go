package cli

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/berth-scheduler/berth/pkg/internal/command/live"
	"github.com/berth-scheduler/berth/pkg/internal/command/render"
	"github.com/berth-scheduler/berth/pkg/internal/controller/autoscale"
	"github.com/berth-scheduler/berth/pkg/internal/controller/history"
	"github.com/berth-scheduler/berth/pkg/internal/controller/rebalance"
	"github.com/berth-scheduler/berth/pkg/internal/kube/phrase"
	"github.com/berth-scheduler/berth/pkg/internal/move"
)

func newUndoMovesCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "undo-moves",
		Short: "Undo the moves under way, before removing or rolling back Berth",
		Long: `Keep the scheduler from moving pods for a while, and return every pod that is being moved to its
ReplicaSet. Also ungate the pods behind Berth's scheduling gate, and delete its placeholders.
Scheduling goes on. It works whether or not the scheduler runs, and "helm uninstall" runs it.

Exit status: 0 once nothing is left, 2 if that could not be brought about.`,
		Example: `  berth undo-moves && helm rollback berth -n berth-system`,
		Args:    cobra.NoArgs,
		PreRun:  silenceLibraries,
	}
	berth := newInstallation(cmd, 0)
	hold := cmd.Flags().Duration("hold", 10*time.Minute, "How long the scheduler is to start no move. 0s ends an earlier hold.")
	timeout := cmd.Flags().Duration("timeout", time.Minute, "How long to keep trying.")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		client, err := berth.client()
		if err != nil {
			return err
		}
		config, err := berth.kube.restConfig()
		if err != nil {
			return err
		}
		moves, err := history.NewClient(config)
		if err != nil {
			return err
		}
		ctx, cancel := context.WithTimeout(cmd.Context(), *timeout)
		defer cancel()
		if reader, err := live.NewReader(config); err == nil && reader.IsHub(ctx) {
			return errors.New("the server is a Karmada control plane, so nothing was changed: berth pause undoes a hub's moves, and undo-moves needs a member's kubeconfig")
		}
		if err := berth.check(ctx, cmd, client); err != nil {
			return err
		}
		out, until := render.NewPrinter(cmd.OutOrStdout()), time.Now().Add(*hold)
		switch err := rebalance.HoldMoves(ctx, client, berth.namespace, until); {
		case apierrors.IsNotFound(err) && *hold > 0:
			warn(cmd, []string{fmt.Sprintf("Berth is not installed in %s, so a scheduler that runs elsewhere may start new moves and make new placeholders (stop it first)", berth.namespace)})
		case err != nil:
			return fmt.Errorf("holding the scheduler's moves: %w", err)
		case *hold <= 0:
			out.Linef(render.Good, "The scheduler may move pods again.")
			return nil
		default:
			out.Linef(render.Plain, "The scheduler starts no move until %s.", until.Format(time.RFC3339))
		}
		// The first round frees pods that must not wait for the moves. The second finds what came before the hold was heard of.
		cleared := autoscale.NewCleared()
		_ = cleared.Clear(ctx, client, berth.namespace)
		err = rebalance.UndoMoves(ctx, client, moves, func(action move.Action) {
			switch action.Verb {
			case move.Restore:
				out.Linef(render.Plain, "Returned pod %s/%s to ReplicaSet %s.", action.Pod.Namespace, action.Pod.Name, action.Move.Spec.Controller.Name)
			case move.Remove:
				out.Linef(render.Plain, "Evicted pod %s/%s, whose ReplicaSet is gone.", action.Pod.Namespace, action.Pod.Name)
			}
		})
		if err != nil {
			return fmt.Errorf("moves may still be under way: %w", err)
		}
		if err := cleared.Clear(ctx, client, berth.namespace); err != nil {
			return fmt.Errorf("pods may still be gated, or placeholders left: %w", err)
		}
		if released, deleted := len(cleared.Ungated), len(cleared.Deleted); released+deleted > 0 {
			out.Linef(render.Plain, "Released %s and deleted %s.", phrase.Count(released, "gated pod"), phrase.Count(deleted, "placeholder"))
		}
		out.Linef(render.Good, "No move is under way.")
		return nil
	}
	return cmd
}
