package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"time"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/apiserver/pkg/server"
	"k8s.io/apiserver/pkg/server/healthz"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/events"
	"k8s.io/client-go/tools/leaderelection"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
	componentconfig "k8s.io/component-base/config"
	"k8s.io/component-base/logs"
	"k8s.io/component-base/metrics/legacyregistry"
	"k8s.io/klog/v2"
	"k8s.io/utils/clock"

	"github.com/berth-scheduler/berth/pkg/apis"
	"github.com/berth-scheduler/berth/pkg/internal/command/live"
	"github.com/berth-scheduler/berth/pkg/internal/configfile"
	"github.com/berth-scheduler/berth/pkg/internal/controller/hub"
	"github.com/berth-scheduler/berth/pkg/internal/spread/clusters"
)

type hubFlags struct {
	configFile, kubeconfig, context, listen, leaseNamespace string
	resources                                               []string
	leaderElect                                             bool
}

func newHubCommand() *cobra.Command {
	var f hubFlags
	cmd := &cobra.Command{
		Use:     "hub",
		GroupID: groupServers,
		Short:   "Split workloads over the members of a Karmada control plane",
		Long: `Split workloads over the members of a Karmada control plane, as a SchedulePolicy with a clusterSelector
or the annotation berth.dev/spread-clusters asks. Karmada copies the objects and sums their status.`,
		Example: `  berth hub --kubeconfig karmada.kubeconfig`,
		Args:    cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			initLogs()
			return f.run(server.SetupSignalContext())
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&f.kubeconfig, "kubeconfig", "", "The way to Karmada's API server. Overrides the configuration's clientConnection.kubeconfig.")
	flags.StringVar(&f.context, "context", "", "The kubeconfig's context, if not its current one.")
	flags.StringVar(&f.configFile, "config", "", "A scheduler configuration, for its registries and plugins.")
	flags.StringSliceVar(&f.resources, "resources", clusters.DefaultResources, "The namespaced kinds that rules may select.")
	flags.BoolVar(&f.leaderElect, "leader-elect", false, "Act only while holding the lease "+apis.HubName+", so that several hubs can run.")
	flags.StringVar(&f.leaseNamespace, "leader-elect-resource-namespace", live.InstallNamespace, "Berth's namespace on Karmada's API server, which holds the lease and a pause.")
	flags.StringVar(&f.listen, "listen", "", "An address to serve /metrics and /healthz on, over plain HTTP. By default no port is opened.")
	logs.AddFlags(flags)
	return cmd
}

// initLogs keeps the names and values that loggers carry, which InitLogs alone drops.
func initLogs() {
	logs.InitLogs()
	klog.EnableContextualLogging(true)
}

func (f *hubFlags) run(ctx context.Context) error {
	config, err := configfile.Load(f.configFile)
	if err != nil {
		return err
	}
	restConfig, err := restConfigFor(f.kubeconfig, f.context, config.ClientConnection)
	if err != nil {
		return err
	}
	client, err := kubernetes.NewForConfig(restConfig)
	if err != nil {
		return err
	}
	broadcaster := events.NewBroadcaster(&events.EventSinkImpl{Interface: client.EventsV1()})
	defer broadcaster.Shutdown()
	h, err := hub.New(ctx, hub.Options{
		REST: restConfig, Config: config, Resources: f.resources, Namespace: f.leaseNamespace, Events: broadcaster.NewRecorder(scheme.Scheme, apis.HubName), Clock: clock.RealClock{},
	})
	if err := cmp.Or(err, broadcaster.StartRecordingToSinkWithContext(ctx)); err != nil {
		return err
	}
	if f.listen != "" {
		if err := serveMetrics(f.listen); err != nil {
			return err
		}
	}
	if !f.leaderElect {
		h.Run(ctx)
		return nil
	}
	// Without this the elector would fail to create its lease for ever.
	byName := metav1.ListOptions{FieldSelector: fields.OneTermEqualSelector(metav1.ObjectNameField, f.leaseNamespace).String()}
	if found, err := client.CoreV1().Namespaces().List(ctx, byName); err == nil && len(found.Items) == 0 {
		return fmt.Errorf("the lease's namespace %q does not exist on Karmada (create it, or give --leader-elect-resource-namespace)", f.leaseNamespace)
	}
	return lead(ctx, restConfig, config.LeaderElection, f.leaseNamespace, h.Run)
}

// serveMetrics serves for as long as the process runs.
func serveMetrics(address string) error {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return err
	}
	mux := http.NewServeMux()
	mux.Handle("/metrics", legacyregistry.Handler())
	healthz.InstallHandler(mux)
	go func() {
		klog.ErrorS((&http.Server{Handler: mux, ReadHeaderTimeout: 10 * time.Second}).Serve(listener), "Stopped serving metrics")
	}()
	return nil
}

// lead runs a function while it holds the hub's lease. Losing the lease is an error, so that the process starts afresh.
func lead(ctx context.Context, restConfig *rest.Config, timing componentconfig.LeaderElectionConfiguration, namespace string, run func(context.Context)) error {
	host, _ := os.Hostname() // The UUID alone tells hubs apart.
	lock, err := resourcelock.NewFromKubeconfig(resourcelock.LeasesResourceLock, namespace, apis.HubName,
		resourcelock.ResourceLockConfig{Identity: host + "_" + string(uuid.NewUUID())}, restConfig, timing.RenewDeadline.Duration)
	if err != nil {
		return err
	}
	elector, err := leaderelection.NewLeaderElector(leaderelection.LeaderElectionConfig{
		Lock: lock, Name: apis.HubName, ReleaseOnCancel: true,
		LeaseDuration: timing.LeaseDuration.Duration, RenewDeadline: timing.RenewDeadline.Duration, RetryPeriod: timing.RetryPeriod.Duration,
		Callbacks: leaderelection.LeaderCallbacks{OnStartedLeading: run, OnStoppedLeading: func() {}},
	})
	if err != nil {
		return err
	}
	if elector.Run(ctx); ctx.Err() == nil {
		return errors.New("lost the lease " + namespace + "/" + apis.HubName)
	}
	return nil
}
