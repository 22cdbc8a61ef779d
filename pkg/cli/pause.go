package cli

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/client-go/kubernetes"

	"github.com/berth-scheduler/berth/pkg/apis"
	"github.com/berth-scheduler/berth/pkg/internal/command/live"
	"github.com/berth-scheduler/berth/pkg/internal/command/render"
	"github.com/berth-scheduler/berth/pkg/internal/spread"
)

func newPauseCommand() *cobra.Command {
	return withPause(true, &cobra.Command{
		Use:   "pause",
		Short: "Stop all moves, until berth resume",
		Long: `Stop all moves in a cluster, or on a hub, until "berth resume". Moves under way are undone with nothing
lost, and placeholders are deleted. New pods are still placed and split.

The pause is an annotation on Berth's namespace, so it outlives restarts and upgrades.`,
	})
}

func newResumeCommand() *cobra.Command {
	return withPause(false, &cobra.Command{
		Use:   "resume",
		Short: "Allow moves again",
		Long:  `End a pause. An edit that was made meanwhile is acted on at once.`,
	})
}

func withPause(paused bool, cmd *cobra.Command) *cobra.Command {
	berth := newInstallation(cmd, requestTimeout)
	cmd.Args, cmd.PreRun = cobra.NoArgs, silenceLibraries
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		config, err := berth.kube.restConfig()
		if err != nil {
			return err
		}
		reader, err := live.NewReader(config)
		if err != nil {
			return err
		}
		ctx, client := cmd.Context(), reader.Client
		var said string
		if err = berth.check(ctx, cmd, client); err == nil {
			said, err = setPaused(ctx, client, berth.namespace, paused)
		}
		if utilnet.IsTimeout(err) || apierrors.IsTimeout(err) {
			return fmt.Errorf("%w; it is not known whether moves are paused, so run it again, perhaps with a longer --request-timeout", err)
		}
		if err != nil {
			return err
		}
		render.NewPrinter(cmd.OutOrStdout()).Linef(render.Plain, "%s", said)
		tellOfLeader(cmd, reader, paused)
		return nil
	}
	return cmd
}

// tellOfLeader warns if nobody is known to act on the pause, or on its end.
func tellOfLeader(cmd *cobra.Command, reader *live.Reader, paused bool) {
	ctx, cancel := context.WithTimeout(cmd.Context(), requestTimeout)
	defer cancel()
	switch leader, out := reader.Leader(ctx), render.NewPrinter(cmd.OutOrStdout()); {
	case leader.State == live.LeaderUnknown:
		warn(cmd, []string{"it is unknown whether Berth has a leader to act on this: " + leader.Message})
	case leader.State == live.NoLeader && paused:
		out.Linef(render.Bad, "Berth has no leader, since %s. Moves under way are not undone until it has one.", leader.Message)
		if !reader.IsHub(ctx) {
			out.Linef(render.Plain, "berth undo-moves needs no leader, and undoes them now.")
		}
	case leader.State == live.NoLeader:
		out.Linef(render.Bad, "Berth has no leader, since %s. Nothing is moved until it has one.", leader.Message)
	}
}

func resumeIn(namespace string) string {
	if namespace == live.InstallNamespace {
		return "berth resume"
	}
	return "berth resume -n " + namespace
}

// setPaused returns what to tell the user.
func setPaused(ctx context.Context, client kubernetes.Interface, name string, paused bool) (string, error) {
	namespace, err := client.CoreV1().Namespaces().Get(ctx, name, metav1.GetOptions{})
	value, said := "null", "Moves are allowed again."
	switch {
	case apierrors.IsNotFound(err):
		return "", fmt.Errorf("the namespace %s does not exist: name Berth's own with -n, or create it if Berth runs outside the cluster", name)
	case err != nil:
		return "", err
	case paused && spread.IsPaused(namespace):
		return "Moves have been paused since " + namespace.Annotations[apis.AnnotationPaused] + ".", nil
	case paused:
		value, said = fmt.Sprintf("%q", time.Now().UTC().Format(time.RFC3339)), "Moves are paused for the Berth in "+name+", until "+resumeIn(name)+"."
	case !spread.IsPaused(namespace):
		return "Moves are not paused in " + name + ".", nil
	}
	patch := fmt.Appendf(nil, `{"metadata": {"annotations": {%q: %s}}}`, apis.AnnotationPaused, value)
	_, err = client.CoreV1().Namespaces().Patch(ctx, name, types.MergePatchType, patch, metav1.PatchOptions{})
	return said, err
}
