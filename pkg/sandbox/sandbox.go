// Package sandbox is the berth-sandbox command.
package sandbox

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	"k8s.io/klog/v2"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/berth-scheduler/berth/manifests"
	"github.com/berth-scheduler/berth/test/testbed"
	"github.com/berth-scheduler/berth/test/testbed/component"
)

// Main runs the command that the process's arguments name, and returns its exit code.
func Main() int {
	if code, ok := component.Main(); ok {
		return code
	}
	klog.SetLogger(logr.Discard())
	ctrllog.SetLogger(logr.Discard())
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	signal.Ignore(syscall.SIGPIPE) // A closed pipe must not end it before it has cleaned up.
	if err := newCommand().ExecuteContext(ctx); err != nil && ctx.Err() == nil {
		fmt.Fprintln(os.Stderr, "error:", err)
		return 1
	}
	return 0
}

func newCommand() *cobra.Command {
	var opts testbed.Options
	var cloud string
	var chosen scene // It is set once the flags have been read.
	with := func(use func(context.Context, *testbed.Cluster, testbed.Options, io.Writer) error) func(*cobra.Command, []string) error {
		return func(cmd *cobra.Command, _ []string) (err error) {
			if chosen, err = sceneOf(cloud); err != nil {
				return err
			}
			if err := findPrograms(&opts); err != nil {
				return err
			}
			cmd.PrintErrln("Starting etcd, the API server, the controllers, a registry, the stock scheduler and Berth on loopback...")
			cluster, err := testbed.Start(cmd.Context(), opts)
			if err != nil {
				return err
			}
			defer cluster.Stop()
			if err := populate(cmd.Context(), cluster, chosen); err != nil {
				return err
			}
			return use(cmd.Context(), cluster, opts, cmd.OutOrStdout())
		}
	}
	root := &cobra.Command{
		Use:   "berth-sandbox",
		Short: "Run a mixed cluster with Berth on loopback, until Ctrl-C",
		Long: `Run a real Kubernetes control plane with Berth and simulated nodes, all on loopback, until Ctrl-C.
"berth-sandbox kubectl" is kubectl.`,
		Args: cobra.NoArgs, SilenceErrors: true, SilenceUsage: true,
		CompletionOptions: cobra.CompletionOptions{DisableDefaultCmd: true},
		RunE:              with(chosen.stayUp),
	}
	root.Flags().StringVar(&cloud, "cloud", "", "Simulate the nodes of eks, gke or aks, with two Deployments already running on them.")
	root.PersistentFlags().StringVar(&opts.Berth, "berth", "", "The berth program. The default is the one beside this program, or else on PATH.")
	root.PersistentFlags().StringVar(&opts.APIServer, "kube-apiserver", "", "A kube-apiserver to run in place of the built-in one.")
	root.AddCommand(&cobra.Command{Use: "demo", Short: "Run the walkthroughs under the stock scheduler and under Berth", Args: cobra.NoArgs, RunE: with(demo)})
	root.AddCommand(newFleetCommand(&opts))
	return root
}

func findPrograms(opts *testbed.Options) (err error) {
	if opts.Sandbox, err = os.Executable(); err != nil {
		return err
	}
	candidates := []string{filepath.Join(filepath.Dir(opts.Sandbox), "berth"), "berth"}
	if opts.Berth != "" {
		candidates = []string{opts.Berth}
	}
	for _, candidate := range candidates {
		if opts.Berth, err = exec.LookPath(candidate); err == nil {
			opts.Berth, err = filepath.Abs(opts.Berth)
			return err
		}
	}
	return fmt.Errorf("finding the berth program (install it beside this one, or give --berth): %w", err)
}

// populate adds the stock scheduler, a scene and Berth.
func populate(ctx context.Context, c *testbed.Cluster, s scene) error {
	if _, err := c.StartStockScheduler(ctx); err != nil {
		return err
	}
	if err := errors.Join(s.add(ctx, c), c.CreateNamespace(ctx, "default", nil), c.Install(ctx)); err != nil {
		return err
	}
	if _, err := c.StartScheduler(ctx); err != nil {
		return err
	}
	webhook, err := c.StartWebhook(ctx)
	if err != nil {
		return err
	}
	return c.RouteTo(ctx, webhook)
}

// furnish gives a folder the examples, a configuration that leads to the cluster's registry, and bin with kubectl and berth.
func furnish(dir string, c *testbed.Cluster, opts testbed.Options) error {
	in := func(name string) string { return filepath.Join(dir, name) }
	config, err := c.Settings().YAML()
	kubectl := fmt.Sprintf("#!/bin/sh\nexec '%s' kubectl \"$@\"\n", strings.ReplaceAll(opts.Sandbox, "'", `'\''`))
	return errors.Join(err, os.CopyFS(dir, manifests.Examples), os.WriteFile(in("config.yaml"), config, 0o600), os.Mkdir(in("bin"), 0o700),
		os.WriteFile(in("bin/kubectl"), []byte(kubectl), 0o700), os.Symlink(opts.Berth, in("bin/berth")))
}

func (s *scene) stayUp(ctx context.Context, c *testbed.Cluster, opts testbed.Options, out io.Writer) error {
	if err := furnish(c.Dir, c, opts); err != nil {
		return err
	}
	_, _ = fmt.Fprintf(out, `
The sandbox is up. In another terminal:

  cd %s
  export KUBECONFIG=$PWD/kubeconfig PATH=$PWD/bin:$PATH

%s
To watch it in a browser, run this there. The prices are made up.

  berth dashboard --prices examples/prices.yaml

The logs are in that folder too. Ctrl-C here stops everything and removes it.
`, c.Dir, s.suggestions)
	return supervise(ctx, c.Failed)
}

// supervise waits until the context ends or something has failed.
func supervise(ctx context.Context, failed func() error) error {
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(time.Second):
			if err := failed(); err != nil {
				return err
			}
		}
	}
}
