package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	componentconfig "k8s.io/component-base/config"

	"github.com/berth-scheduler/berth/pkg/internal/command/live"
	"github.com/berth-scheduler/berth/pkg/internal/kube/textfile"
)

// kubeFlags are kubectl's flags. The timeout is kept from client-go until it has found the cluster, since it
// would take one for a kubeconfig, and not try a pod's service account.
type kubeFlags struct {
	*genericclioptions.ConfigFlags
	timeout string
}

// newKubeFlags takes the default of --request-timeout, where 0 is none.
func newKubeFlags(timeout time.Duration) *kubeFlags {
	k := &kubeFlags{ConfigFlags: genericclioptions.NewConfigFlags(true), timeout: timeout.String()}
	k.CacheDir, k.Timeout = nil, nil // Nothing here is cached.
	return k
}

func (k *kubeFlags) addTo(cmd *cobra.Command) {
	k.AddFlags(cmd.Flags())
	cmd.PersistentPreRunE = func(*cobra.Command, []string) error { return k.checkFiles() }
	cmd.Flags().StringVar(&k.timeout, "request-timeout", k.timeout, "How long one request to the API server may take, such as 30s or 2m. 0 is no limit.")
}

// checkFiles holds kubeconfigs to the limits of other input, since client-go would parse any amount. Other faults are left to it.
func (k *kubeFlags) checkFiles() error {
	const maxBytes = 16 << 20
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = *k.KubeConfig
	for _, path := range rules.GetLoadingPrecedence() {
		if textfile.IsPipe(path) {
			continue
		}
		text, err := textfile.ReadFile(path, maxBytes)
		if _, unopened := errors.AsType[*fs.PathError](err); err != nil && !unopened {
			return err
		}
		if err := new(textfile.Aliases).Check(textfile.Document{Line: 1, Text: text}); err != nil {
			return fmt.Errorf("%s: %w", path, err)
		}
	}
	return nil
}

func (k *kubeFlags) restConfig() (*rest.Config, error) {
	config, err := k.ToRESTConfig()
	if err != nil || k.timeout == "" {
		return config, err
	}
	if config.Timeout, err = clientcmd.ParseTimeout(k.timeout); err != nil {
		return nil, fmt.Errorf("--request-timeout: %w", err)
	}
	return config, nil
}

// installation holds the flags of a command that acts on an installed Berth.
type installation struct {
	kube      *kubeFlags
	namespace string
	force     bool
}

func newInstallation(cmd *cobra.Command, timeout time.Duration) *installation {
	i := &installation{kube: newKubeFlags(timeout)}
	i.kube.Namespace = nil
	i.kube.addTo(cmd)
	cmd.Flags().StringVarP(&i.namespace, "namespace", "n", live.InstallNamespace, "The namespace that Berth is installed in.")
	cmd.Flags().BoolVar(&i.force, "force", false, "Take that namespace for Berth's without checking, as for one that the chart or install.yaml did not install.")
	return i
}

// check comes before any change, so that a command which is given the wrong namespace makes none.
func (i *installation) check(ctx context.Context, cmd *cobra.Command, client kubernetes.Interface) error {
	if i.force {
		return nil
	}
	notes, err := live.CheckNamespace(ctx, client, i.namespace)
	warn(cmd, notes)
	if wrong, ok := errors.AsType[*live.WrongNamespace](err); ok {
		return fmt.Errorf("%w, so nothing was changed: run berth %s -n %s, or add --force if Berth does run in %s", err, cmd.Name(), cmp.Or(wrong.Own, live.InstallNamespace), wrong.Named)
	}
	return err
}

func (i *installation) client() (*kubernetes.Clientset, error) {
	config, err := i.kube.restConfig()
	if err != nil {
		return nil, err
	}
	config.QPS, config.Burst = 200, 400
	return kubernetes.NewForConfig(config)
}

// restConfigFor returns a server's way to the API server: that of a flag, of the configuration or else of the environment.
func restConfigFor(kubeconfig, contextName string, connection componentconfig.ClientConnectionConfiguration) (*rest.Config, error) {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = cmp.Or(kubeconfig, connection.Kubeconfig)
	config, err := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, &clientcmd.ConfigOverrides{CurrentContext: contextName}).ClientConfig()
	if err != nil {
		return nil, fmt.Errorf("finding the API server: %w", err)
	}
	config.QPS, config.Burst = connection.QPS, int(connection.Burst)
	return config, nil
}
