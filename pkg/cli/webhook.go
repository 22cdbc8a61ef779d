package cli

import (
	"github.com/spf13/cobra"
	"k8s.io/apiserver/pkg/server"
	"k8s.io/component-base/logs"

	"github.com/berth-scheduler/berth/pkg/internal/admission"
	"github.com/berth-scheduler/berth/pkg/internal/command/live"
	"github.com/berth-scheduler/berth/pkg/internal/configfile"
)

func newWebhookCommand() *cobra.Command {
	var opts admission.Options
	var configFile, kubeconfig string
	cmd := &cobra.Command{
		Use:     "webhook",
		GroupID: groupServers,
		Short:   "Run the admission webhook",
		Long: `Run the admission webhook, which writes the platforms of a pod's images into its node affinity,
and hands whole namespaces to the scheduler. With no --tls-cert-file it makes, stores and
renews its own certificate.`,
		Example: `  berth webhook --config config.yaml --listen :8443`,
		Args:    cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			initLogs()
			var err error
			if opts.Config, err = configfile.Load(configFile); err != nil {
				return err
			}
			if opts.REST, err = restConfigFor(kubeconfig, "", opts.Config.ClientConnection); err != nil {
				return err
			}
			return admission.Run(server.SetupSignalContext(), opts)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&configFile, "config", "", "The scheduler's configuration file.")
	flags.StringVar(&kubeconfig, "kubeconfig", "", "Overrides the configuration's clientConnection.kubeconfig.")
	flags.StringVar(&opts.Listen, "listen", ":8443", "The address to serve HTTPS on.")
	flags.StringVar(&opts.Namespace, "namespace", live.InstallNamespace, "The webhook's own namespace, where it keeps its certificate and changes nothing.")
	flags.StringVar(&opts.CertFile, "tls-cert-file", "", "A PEM certificate, reloaded when it changes.")
	flags.StringVar(&opts.KeyFile, "tls-private-key-file", "", "The certificate's PEM key.")
	flags.BoolVar(&opts.WriteConfiguration, "write-configuration", false,
		"With --tls-cert-file, keep the secret paths of the webhook configuration \"berth\", and copy its annotation berth.dev/trusted-cas to its caBundle.")
	flags.BoolVar(&opts.WriteConfiguration, "write-ca-bundle", false, "The same as --write-configuration.")
	flags.BoolVar(&opts.TolerateArchTaints, "tolerate-arch-taints", false, "Tolerate kubernetes.io/arch taints where every image is known to fit.")
	flags.StringVar(&opts.WasmRuntimeClass, "wasm-runtime-class", "", "The RuntimeClass for Wasm pods that name none.")
	cmd.MarkFlagsRequiredTogether("tls-cert-file", "tls-private-key-file")
	logs.AddFlags(flags)
	return cmd
}
