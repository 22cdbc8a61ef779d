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
		client, err := berth.client()
		if err != nil {
			return err
		}
		ctx := cmd.Context()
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
		render.NewPrinter(cmd.OutOrStdout()).Linef(render.Good, "%s", said)
		return nil
	}
	return cmd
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
