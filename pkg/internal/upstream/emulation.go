package upstream

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	apiversion "k8s.io/apimachinery/pkg/version"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/kubernetes/cmd/kube-scheduler/app/options"
	schedconfig "k8s.io/kubernetes/pkg/scheduler/apis/config"
)

const (
	// builtMinor is the version of the Kubernetes code inside, which can emulate three versions before its own.
	builtMinor  = 37
	oldestMinor = builtMinor - 3

	emulatedVersionFlag = "emulated-version"
	// serverPatience is how long start-up waits for an API server that does not answer.
	serverPatience = 15 * time.Second
)

// followServer sets --emulated-version, unless the user has, to the API server's version. A scheduler that is
// newer than its server waits for ever for resources that are not there. The result is a notice for the log.
func followServer(ctx context.Context, flags *pflag.FlagSet, opts *options.Options, config *schedconfig.KubeSchedulerConfiguration) (string, error) {
	if flags.Changed(emulatedVersionFlag) || opts.WriteConfigTo != "" {
		return "", nil
	}
	kubeconfig := config.ClientConnection.Kubeconfig
	if opts.ConfigFile == "" {
		kubeconfig = opts.Deprecated.Kubeconfig
	}
	restConfig, err := clientcmd.BuildConfigFromFlags(opts.Master, kubeconfig)
	if err != nil {
		return "", fmt.Errorf("finding the API server (with --config, set clientConnection.kubeconfig there, not --kubeconfig): %w", err)
	}
	info, err := serverVersion(ctx, restConfig)
	if err != nil {
		return "", fmt.Errorf("asking the API server at %s for its version: %w", restConfig.Host, err)
	}
	emulate, notice, err := chooseEmulation(info)
	if emulate != "" {
		err = flags.Set(emulatedVersionFlag, emulate)
	}
	return notice, err
}

func serverVersion(ctx context.Context, config *rest.Config) (*apiversion.Info, error) {
	config = rest.CopyConfig(config)
	config.Timeout, config.ContentType = serverPatience/3, runtime.ContentTypeJSON
	client, err := discovery.NewDiscoveryClientForConfig(config)
	if err != nil {
		return nil, err
	}
	var info *apiversion.Info
	timedOut := wait.PollUntilContextTimeout(ctx, time.Second, serverPatience, true, func(context.Context) (bool, error) {
		info, err = client.ServerVersion()
		return err == nil, nil
	})
	return info, cmp.Or(err, timedOut)
}

// chooseEmulation reads the minor version and not gitVersion, which says v0.0.0 on a server built without a stamp.
func chooseEmulation(server *apiversion.Info) (emulate, notice string, err error) {
	text := cmp.Or(server.EmulationMinor, server.Minor)
	minor, err := strconv.Atoi(strings.TrimSuffix(text, "+"))
	switch {
	case err != nil:
		return "", "", fmt.Errorf("the API server gives its minor version as %q; set --%s", text, emulatedVersionFlag)
	case minor < oldestMinor:
		return "", "", fmt.Errorf("the API server is Kubernetes 1.%d, and this Berth supports 1.%d to 1.%d", minor, oldestMinor, builtMinor)
	case minor > builtMinor:
		return "", fmt.Sprintf("The API server is Kubernetes 1.%d, newer than the 1.%d in this Berth, which ignores newer scheduling features", minor, builtMinor), nil
	case minor < builtMinor:
		return fmt.Sprintf("1.%d", minor), fmt.Sprintf("Emulating Kubernetes 1.%d, the API server's version", minor), nil
	}
	return "", "", nil
}
