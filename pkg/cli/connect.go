package cli

import (
	"cmp"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	componentconfig "k8s.io/component-base/config"

	"github.com/berth-scheduler/berth/pkg/internal/command/live"
)

// installation holds the flags of a command that acts on an installed Berth.
type installation struct {
	kube      *genericclioptions.ConfigFlags
	namespace string
}

// newInstallation takes the default of --request-timeout, where 0 is none.
func newInstallation(cmd *cobra.Command, timeout time.Duration) *installation {
	i := &installation{kube: genericclioptions.NewConfigFlags(true)}
	i.kube.CacheDir, i.kube.Namespace, *i.kube.Timeout = nil, nil, timeout.String()
	i.kube.AddFlags(cmd.Flags())
	cmd.Flags().StringVarP(&i.namespace, "namespace", "n", live.InstallNamespace, "The namespace that Berth is installed in.")
	return i
}

func (i *installation) client() (*kubernetes.Clientset, error) {
	config, err := i.kube.ToRESTConfig()
	if err != nil {
		return nil, err
	}
	config.QPS, config.Burst = 200, 400
	return kubernetes.NewForConfig(config)
}

// restConfigFor returns a server's way to the API server: that of a flag, of the configuration or else of the environment.
func restConfigFor(kubeconfig, context string, connection componentconfig.ClientConnectionConfiguration) (*rest.Config, error) {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = cmp.Or(kubeconfig, connection.Kubeconfig)
	config, err := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, &clientcmd.ConfigOverrides{CurrentContext: context}).ClientConfig()
	if err != nil {
		return nil, fmt.Errorf("finding the API server: %w", err)
	}
	config.QPS, config.Burst = connection.QPS, int(connection.Burst)
	return config, nil
}
