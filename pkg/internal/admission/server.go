package admission

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/http"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"
	"k8s.io/utils/clock"

	"github.com/berth-scheduler/berth/pkg/internal/configfile"
	"github.com/berth-scheduler/berth/pkg/internal/image/evidence"
	"github.com/berth-scheduler/berth/pkg/internal/image/registry"
	"github.com/berth-scheduler/berth/pkg/internal/kube/autoscaler"
	"github.com/berth-scheduler/berth/pkg/internal/kube/metrics"
	"github.com/berth-scheduler/berth/pkg/internal/spread"
)

// Options configures the webhook.
type Options struct {
	Config *configfile.Config
	REST   *rest.Config
	// Namespace is the webhook's own, where it keeps its certificate and changes nothing.
	Namespace string
	Listen    string
	// With no CertFile the webhook makes its own certificate.
	CertFile, KeyFile string
	// WriteConfiguration makes a webhook with a CertFile keep the paths and the listed CAs of its configuration, as one without does.
	WriteConfiguration bool

	TolerateArchTaints bool
	WasmRuntimeClass   string
}

type server struct {
	Options
	cluster  *cluster
	nodes    *nodeCache
	paths    *secretPaths
	policies *spread.PolicyCache
	// anonymous takes the place of checkers for any caller but the API server.
	checkers, anonymous *configfile.Checkers
	// evidence is nil for those callers.
	evidence    *evidence.Ledger
	autoscalers func() autoscaler.Found
}

func newServer(opts Options, client kubernetes.Interface) (*server, error) {
	metrics.Register()
	nodes, err := newNodeCache(client)
	if err != nil {
		return nil, err
	}
	checkers, err := opts.Config.Checkers(registry.Options{Secrets: registry.SecretsFrom(client)})
	if err != nil {
		return nil, err
	}
	anonymous, err := anonymousCheckers(opts.Config)
	if err != nil {
		return nil, err
	}
	return &server{
		Options: opts, cluster: newCluster(client), nodes: nodes, paths: &secretPaths{}, checkers: checkers, anonymous: anonymous,
		evidence: evidence.NewLedger(evidence.Cluster{}, clock.RealClock{}), autoscalers: func() autoscaler.Found { return autoscaler.Found{} },
	}, nil
}

func (s *server) watchPolicies(ctx context.Context, sources spread.Sources) (err error) {
	factory := informers.NewSharedInformerFactory(s.cluster.client, 0)
	s.policies, err = spread.NewPolicyCache(klog.FromContext(ctx), factory, sources)
	factory.Start(ctx.Done())
	return err
}

// Run serves until the context ends, and then finishes the requests under way.
func Run(ctx context.Context, opts Options) error {
	client, err := kubernetes.NewForConfig(opts.REST)
	if err != nil {
		return err
	}
	s, err := newServer(opts, client)
	if err != nil {
		return err
	}
	records, err := evidence.NewClient(opts.REST)
	if err != nil {
		return err
	}
	stored := records.Informer()
	if err := s.evidence.Watch(stored); err != nil {
		return err
	}
	policies, err := spread.NewClient(opts.REST)
	if err != nil {
		return err
	}
	if err := s.watchPolicies(ctx, policies.Sources()); err != nil {
		return err
	}
	detector, err := autoscaler.NewDetector(opts.REST, nil)
	if err != nil {
		return err
	}
	s.autoscalers = detector.Found
	listener, err := (&net.ListenConfig{}).Listen(ctx, "tcp", opts.Listen)
	if err != nil {
		return err
	}
	defer listener.Close()
	writer, writes := newConfigurationWriter(client, opts.Namespace, s.paths), opts.CertFile == "" || opts.WriteConfiguration
	var certs *certificates
	if opts.CertFile != "" {
		certs, err = fromFiles(ctx, opts)
	} else {
		certs, err = selfManaged(ctx, opts, client, writer)
	}
	if err != nil {
		return err
	}
	httpServer := &http.Server{
		Handler: s.handler(func() bool {
			return (!writes || writer.written.Load()) && s.nodes.settled() && stored.HasSynced() && s.policies.HasSynced() && detector.HasSettled()
		}),
		TLSConfig:   &tls.Config{GetCertificate: certs.get, MinVersion: tls.VersionTLS12},
		ReadTimeout: defaultTimeout, WriteTimeout: 2 * defaultTimeout, IdleTimeout: 2 * time.Minute,
	}
	klog.FromContext(ctx).Info("Serving admission requests", "address", listener.Addr())

	group, ctx := errgroup.WithContext(ctx)
	go s.nodes.run(ctx)
	go detector.Run(ctx)
	go stored.RunWithContext(ctx)
	group.Go(func() error { return certs.run(ctx) })
	if writes {
		group.Go(func() error { return writer.run(ctx) })
	}
	group.Go(func() error {
		if err := httpServer.ServeTLS(listener, "", ""); !errors.Is(err, http.ErrServerClosed) {
			return err
		}
		return nil
	})
	group.Go(func() error {
		<-ctx.Done()
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), defaultTimeout)
		defer cancel()
		return httpServer.Shutdown(ctx)
	})
	return group.Wait()
}
