// Package cli is the berth command.
package cli

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/component-base/logs"

	"github.com/berth-scheduler/berth/pkg/internal/command/render"
)

// The exit codes of the commands that answer a question. The servers exit with 1 on any error.
const (
	exitNo       = 1
	exitBadInput = 2
)

// errNo ends a command that has printed its answer, which was no.
var errNo = errors.New("no")

const (
	groupServers   = "servers"
	groupQuestions = "questions"
)

// Main runs the command that the process's arguments name, and returns its exit code.
func Main() int {
	defer logs.FlushLogs()
	root := newRootCommand()
	// kubectl asks a program of this name to complete the arguments of "kubectl berth".
	if program() == "kubectl_complete-berth" {
		root.SetArgs(append([]string{cobra.ShellCompRequestCmd}, os.Args[1:]...))
	}
	ran, err := root.ExecuteC()
	if err == nil {
		return 0
	}
	if errors.Is(err, errNo) {
		return exitNo
	}
	for line := range strings.SplitSeq("error: "+strings.TrimSpace(err.Error()), "\n") {
		fmt.Fprintln(os.Stderr, render.Clean(strings.ReplaceAll(line, "\t", "  ")))
	}
	if ran.GroupID == groupServers {
		return 1
	}
	return exitBadInput
}

func program() string {
	return strings.TrimSuffix(filepath.Base(os.Args[0]), ".exe")
}

func newRootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "berth",
		Short: "A Kubernetes scheduler for mixed clusters",
		Long: `Berth is kube-scheduler with more plugins. It keeps pods off nodes that lack their
image's platform or their Wasm shim, and splits replicas by weight. A pod chooses it with
"schedulerName: berth".`,
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w (see %s --help)", err, cmd.CommandPath())
	})
	root.AddGroup(&cobra.Group{ID: groupQuestions, Title: "Questions (these only read):"}, &cobra.Group{ID: groupServers, Title: "Servers:"})
	root.AddCommand(newPlanCommand(), newExplainCommand(), newStatusCommand(), newSavingsCommand(), newDashboardCommand(), newAuditCommand(), newImageCommand(),
		newSchedulerCommand(), newWebhookCommand(), newHubCommand(), newPauseCommand(), newResumeCommand(), newUndoMovesCommand(), newVersionCommand())
	if strings.HasPrefix(program(), "kubectl") {
		root.Annotations = map[string]string{cobra.CommandDisplayNameAnnotation: "kubectl berth"}
		for _, cmd := range root.Commands() {
			cmd.Example = strings.ReplaceAll(cmd.Example, " berth ", " kubectl berth ")
		}
	}
	return root
}
