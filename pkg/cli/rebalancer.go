package cli

import (
	"cmp"
	"context"
	"errors"
	"os"
	"strings"
	"time"

	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/utils/clock"
	ctrlclient "sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/berth-scheduler/berth/pkg/apis/config"
	"github.com/berth-scheduler/berth/pkg/internal/command/live"
	"github.com/berth-scheduler/berth/pkg/internal/configfile"
	"github.com/berth-scheduler/berth/pkg/internal/controller/history"
	"github.com/berth-scheduler/berth/pkg/internal/controller/rebalance"
	"github.com/berth-scheduler/berth/pkg/internal/controller/status"
	"github.com/berth-scheduler/berth/pkg/internal/kube/autoscaler"
	"github.com/berth-scheduler/berth/pkg/internal/simulate"
	"github.com/berth-scheduler/berth/pkg/internal/spread"
	"github.com/berth-scheduler/berth/pkg/internal/upstream"
	"github.com/berth-scheduler/berth/pkg/internal/wiring"
)

const (
	requestTimeout = 10 * time.Second
	// namespaceFile is in every pod that has a ServiceAccount's token.
	namespaceFile = "/var/run/secrets/kubernetes.io/serviceaccount/namespace"
)

// newRebalancer is for a scheduler that has been built and not started.
func newRebalancer(ctx context.Context, parts *wiring.Parts, file *configfile.Config, s *upstream.Server) (*rebalance.Controller, error) {
	handle := s.Handle()
	// Clients of its own, so that its writes and the scheduler's bindings do not wait for each other.
	restConfig := rest.CopyConfig(handle.KubeConfig())
	restConfig.Timeout = requestTimeout
	client, clientErr := kubernetes.NewForConfig(restConfig)
	owners, ownersErr := ctrlclient.New(restConfig, ctrlclient.Options{})
	policies, policiesErr := spread.NewClient(restConfig)
	moves, movesErr := history.NewClient(restConfig)
	sim, simErr := simulate.New(ctx, parts, file, s.Sources())
	// Pods are ungated as fast as they are made, and the API server's own fairness is the only limit.
	gateConfig := rest.CopyConfig(restConfig)
	gateConfig.QPS = -1
	gateClient, gateErr := kubernetes.NewForConfig(gateConfig)
	if err := errors.Join(clientErr, gateErr, ownersErr, policiesErr, movesErr, simErr); err != nil {
		return nil, err
	}
	sim.BerthNamespace = ownNamespace()
	profiles := map[string]*config.WeightedSpreadArgs{}
	for _, p := range file.Profiles {
		profiles[p.SchedulerName] = parts.Spread(p.SchedulerName).Args
	}
	return rebalance.New(rebalance.Options{
		Informers: handle.SharedInformerFactory(), Resolver: parts.Resolver, Simulator: sim, Profiles: profiles, Namespace: ownNamespace(),
		Client: client, GateClient: gateClient, Moves: moves, Owners: rebalance.ReadOwners(owners), Events: handle.EventRecorder(), Clock: clock.RealClock{},
		Status:         status.NewUpdater(parts.Resolver, policies, handle.EventRecorder(), clock.RealClock{}),
		ScaleUpRefused: autoscaler.Refusals(ctx, handle.ClientSet()),
	}), nil
}

// ownNamespace is the pod's, or outside a pod the one that Berth is installed in by default.
func ownNamespace() string {
	name, _ := os.ReadFile(namespaceFile)
	return cmp.Or(strings.TrimSpace(string(name)), live.InstallNamespace)
}
