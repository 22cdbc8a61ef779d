package upstream

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/pflag"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	utilversion "k8s.io/apimachinery/pkg/util/version"
	"k8s.io/apimachinery/pkg/util/wait"
	apiversion "k8s.io/apimachinery/pkg/version"
	utilfeature "k8s.io/apiserver/pkg/util/feature"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/component-base/featuregate"
	"k8s.io/klog/v2"
	"k8s.io/kubernetes/cmd/kube-scheduler/app/options"
	schedconfig "k8s.io/kubernetes/pkg/scheduler/apis/config"
)

const (
	// builtMinor is the version of the Kubernetes code inside, which can emulate three versions before its own.
	builtMinor  = 37
	oldestMinor = builtMinor - 3

	emulatedVersionFlag = "emulated-version"
	// serverTimeout is how long start-up waits for an API server that does not answer.
	serverTimeout = 15 * time.Second
)

// connect returns a client for the API server that the scheduler will use.
func connect(opts *options.Options, config *schedconfig.KubeSchedulerConfiguration) (*discovery.DiscoveryClient, error) {
	kubeconfig := config.ClientConnection.Kubeconfig
	if opts.ConfigFile == "" {
		kubeconfig = opts.Deprecated.Kubeconfig
	}
	restConfig, err := clientcmd.BuildConfigFromFlags(opts.Master, kubeconfig)
	if err != nil {
		return nil, fmt.Errorf("finding the API server (with --config, set clientConnection.kubeconfig there, not --kubeconfig): %w", err)
	}
	restConfig.ContentType = runtime.ContentTypeJSON
	// Each request has a connection of its own, so that all the servers behind one address are heard.
	restConfig.NextProtos = []string{"http/1.1"}
	restConfig.Wrap(func(next http.RoundTripper) http.RoundTripper { return closing{next} })
	return discovery.NewDiscoveryClientForConfig(restConfig)
}

type closing struct{ http.RoundTripper }

func (c closing) RoundTrip(request *http.Request) (*http.Response, error) {
	request = request.Clone(request.Context())
	request.Close = true
	return c.RoundTripper.RoundTrip(request)
}

// persist asks a server until it has answered, if only to refuse, or serverTimeout is over.
func persist[T any](ctx context.Context, ask func(context.Context) (T, error)) (answer T, err error) {
	timedOut := wait.PollUntilContextTimeout(ctx, time.Second, serverTimeout, true, func(ctx context.Context) (bool, error) {
		answer, err = ask(ctx)
		return err == nil || apierrors.IsForbidden(err) || apierrors.IsNotFound(err) || errors.Is(err, errNoGates), nil
	})
	return answer, cmp.Or(err, timedOut)
}

// followVersion sets --emulated-version, unless the user has, to the API server's version. A scheduler that is
// newer than its server waits for ever for resources that are not there. The result is a notice for the log.
func followVersion(ctx context.Context, flags *pflag.FlagSet, client *discovery.DiscoveryClient) (string, error) {
	if flags.Changed(emulatedVersionFlag) {
		return "", nil
	}
	info, err := persist(ctx, func(ctx context.Context) (*apiversion.Info, error) {
		ctx, cancel := context.WithTimeout(ctx, serverTimeout/3)
		defer cancel()
		return client.ServerVersionWithContext(ctx)
	})
	if err != nil {
		return "", fmt.Errorf("asking the API server at %s for its version: %w", client.RESTClient().Get().URL().Host, err)
	}
	emulate, notice, err := chooseEmulation(oldestOf(ctx, client, info))
	if emulate != "" {
		err = flags.Set(emulatedVersionFlag, emulate)
	}
	return notice, err
}

// oldestOf asks a few times more. In the middle of an upgrade only the older version has its resources on every server.
func oldestOf(ctx context.Context, client *discovery.DiscoveryClient, oldest *apiversion.Info) *apiversion.Info {
	ctx, cancel := context.WithTimeout(ctx, serverTimeout/3)
	defer cancel()
	for range 8 {
		if info, err := client.ServerVersionWithContext(ctx); err == nil && minorOf(info) < minorOf(oldest) {
			oldest = info
		}
	}
	return oldest
}

// minorOf is 0 for a server that gives no number.
func minorOf(server *apiversion.Info) int {
	minor, _ := strconv.Atoi(strings.TrimSuffix(cmp.Or(server.EmulationMinor, server.Minor), "+"))
	return minor
}

// followGates gives the scheduler the API server's feature gates. One that disagrees with its server breaks what
// the API promises: it binds half a gang, or a tainted device. It returns the gates that it changed.
func followGates(ctx context.Context, gates featuregate.MutableVersionedFeatureGate, client *discovery.DiscoveryClient) (gateSettings, error) {
	logger := klog.FromContext(ctx)
	server, err := persist(ctx, func(ctx context.Context) (*serverGates, error) { return readGates(ctx, client) })
	if err != nil {
		logger.Error(err, "Cannot read the API server's feature gates, so using the defaults; allow get on /metrics, or set --feature-gates as on the server")
		return nil, nil
	}
	changed, warnings, err := server.applyTo(gates)
	if err != nil {
		return nil, fmt.Errorf("taking the API server's feature gates: %w", err)
	}
	if len(changed) > 0 {
		logger.Info("Following the API server's feature gates where they differ from the defaults", "featureGates", changed.String())
	}
	for _, warning := range warnings {
		logger.Info("Warning: " + warning)
	}
	return changed, nil
}

// FollowServer gives a command that simulates the scheduler the version and the feature gates of an API server.
// It must be called before a configuration is read, since gates add plugins. The notes say what it could not follow.
func FollowServer(ctx context.Context, client *discovery.DiscoveryClient) (notes []string, err error) {
	gates := utilfeature.DefaultMutableFeatureGate
	ctx, cancel := context.WithTimeout(ctx, serverTimeout)
	defer cancel()
	if info, err := client.ServerVersionWithContext(ctx); err == nil {
		// Where the scheduler would refuse the server, a command can still answer.
		if emulate, _, _ := chooseEmulation(info); emulate != "" {
			if err := gates.SetEmulationVersion(utilversion.MustParse(emulate)); err != nil {
				return nil, err
			}
		}
	}
	server, err := readGates(ctx, client)
	if apierrors.IsForbidden(err) {
		return []string{"no permission to get /metrics, so the API server's feature gates are taken to be the defaults"}, nil
	}
	if err != nil {
		return []string{fmt.Sprintf("the API server's feature gates cannot be read, and are taken to be the defaults: %.200v", err)}, nil
	}
	_, notes, err = server.applyTo(gates)
	return notes, err
}

// chooseEmulation reads the minor version and not gitVersion, which says v0.0.0 on a server built without a stamp.
func chooseEmulation(server *apiversion.Info) (emulate, notice string, err error) {
	switch minor := minorOf(server); {
	case minor == 0:
		return "", "", fmt.Errorf("the API server gives its minor version as %q; set --%s", cmp.Or(server.EmulationMinor, server.Minor), emulatedVersionFlag)
	case minor < oldestMinor:
		return "", "", fmt.Errorf("the API server is Kubernetes 1.%d, and this Berth supports 1.%d to 1.%d", minor, oldestMinor, builtMinor)
	case minor > builtMinor:
		return "", fmt.Sprintf("The API server is Kubernetes 1.%d, newer than the 1.%d in this Berth, which ignores newer scheduling features", minor, builtMinor), nil
	case minor < builtMinor:
		return fmt.Sprintf("1.%d", minor), fmt.Sprintf("Emulating Kubernetes 1.%d, the API server's version", minor), nil
	}
	return "", "", nil
}
