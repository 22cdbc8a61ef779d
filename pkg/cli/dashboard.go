package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/utils/clock"

	"github.com/berth-scheduler/berth/pkg/internal/command/dashboard"
	"github.com/berth-scheduler/berth/pkg/internal/command/live"
	"github.com/berth-scheduler/berth/pkg/internal/command/render"
	"github.com/berth-scheduler/berth/pkg/internal/image/registry"
)

// fileLookupTimeout is how long --output waits for registries.
const fileLookupTimeout = 20 * time.Second

func newDashboardCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "dashboard [--prices FILE] [--output FILE]",
		Short: "Show the totals, savings, nodes, splits and moves in a browser",
		Long: `Show what status, savings and explain answer as a web page, which follows the cluster until Ctrl-C.
It only reads, with your kubeconfig, and listens only on 127.0.0.1. With --output it writes
the page as one file instead, which holds no Secret and can be mailed.

It shows every namespace, unless -n names one or you may read only your own.
On a Karmada control plane it shows the fleet, member by member.`,
		Example: `  berth dashboard --prices prices.yaml
  berth dashboard -n shop --output shop.html`,
		Args: cobra.NoArgs,
	}
	q, prices := newUnprintedQuestion(cmd), newPricesFlag(cmd)
	file := cmd.Flags().StringP("output", "o", "", "Write the page to this file, or with - to standard output, and exit.")
	port := cmd.Flags().Uint16("port", 0, "The port to listen on. The default is a free one.")
	_ = cmd.MarkFlagFilename("output", "html")
	cmd.MarkFlagsMutuallyExclusive("output", "port")
	cmd.RunE = func(cmd *cobra.Command, _ []string) (err error) {
		if cmd.Flags().Changed("output") && (*file == "" || *file == "json" || *file == "yaml") {
			return fmt.Errorf("--output %q: want a file's name, such as berth.html; berth status and berth savings print JSON and YAML", *file)
		}
		d := &dashboard.Dashboard{PricesName: filepath.Base(cmd.Flag("prices").Value.String())}
		if d.Prices, err = prices.read(); err != nil {
			return err
		}
		if *file != "" {
			return q.writeDashboard(cmd, d, *file)
		}
		return q.serveDashboard(cmd, d, *port)
	}
	return cmd
}

// follow gives a dashboard its cluster, until the context ends. With once the first copy must be complete.
func (q *question) follow(ctx context.Context, d *dashboard.Dashboard, once bool) error {
	reader, err := q.connect()
	if err != nil {
		return err
	}
	if reader.IsHub(ctx) {
		return q.followFleet(ctx, reader, d, once)
	}
	if err := reader.FollowGates(ctx); err != nil {
		return err
	}
	c, err := q.configure(ctx, reader)
	if err != nil {
		return err
	}
	cache, err := reader.Follow(ctx, live.Scope{Namespace: q.namespace(), Room: true}, c.config)
	if err != nil {
		return err
	}
	d.Source, d.Config, d.Registry, d.NamedItsNode = cache, c.config, c.registry, reader.NamedItsNode
	d.Registry.Background, d.BerthNamespace = registry.NewBackground(ctx), reader.OwnNamespace(ctx)
	if d.Namespace = cache.Namespace(); *q.kube.Namespace != "" && !q.allNamespaces {
		d.Namespace = q.namespace()
	}
	return nil
}

func (q *question) followFleet(ctx context.Context, reader *live.Reader, d *dashboard.Dashboard, once bool) error {
	if *q.kube.Namespace != "" {
		d.Namespace = q.scope()
	}
	c, fleet, err := q.readFleet(ctx, reader, d.Namespace)
	if apierrors.IsForbidden(err) && d.Namespace != q.namespace() {
		d.Namespace = q.namespace()
		c, fleet, err = q.readFleet(ctx, reader, d.Namespace)
	}
	if err != nil {
		return err
	}
	if once {
		fleet.Wait()
	} else {
		go fleet.Follow(ctx)
	}
	d.Source, d.Config, d.Registry = fleet, c.config, c.registry
	d.Registry.Background = registry.NewBackground(ctx)
	return nil
}

func (q *question) writeDashboard(cmd *cobra.Command, d *dashboard.Dashboard, file string) error {
	if err := q.follow(cmd.Context(), d, true); err != nil {
		return err
	}
	page, err := d.File(cmd.Context(), fileLookupTimeout)
	if err != nil {
		return err
	}
	if file == "-" {
		_, err = cmd.OutOrStdout().Write(page)
		return err
	}
	if err := os.WriteFile(file, page, 0o666); err != nil {
		return fmt.Errorf("--output: %w", err)
	}
	render.NewPrinter(cmd.OutOrStdout()).Linef(render.Plain, "Wrote %s.", file)
	return nil
}

func (q *question) serveDashboard(cmd *cobra.Command, d *dashboard.Dashboard, port uint16) error {
	listener, err := dashboard.Listen(port)
	if err != nil {
		return fmt.Errorf("--port: %w", err)
	}
	defer listener.Close()
	if err := q.follow(cmd.Context(), d, false); err != nil {
		return err
	}
	ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	kubeconfig, _ := q.kube.ToRawKubeConfigLoader().RawConfig() // It has been read once.
	pages := dashboard.NewServer(ctx, d, clock.RealClock{}, cmp.Or(*q.kube.Context, kubeconfig.CurrentContext))
	go pages.Prepare()
	server := &http.Server{Handler: pages, ReadHeaderTimeout: 10 * time.Second}
	context.AfterFunc(ctx, func() { _ = server.Close() })
	render.NewPrinter(cmd.OutOrStdout()).Linef(render.Plain, "The dashboard is at http://%s/ until Ctrl-C.", listener.Addr())
	if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}
