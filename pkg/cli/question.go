package cli

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/go-logr/logr"
	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/klog/v2"

	"github.com/berth-scheduler/berth/pkg/internal/command/live"
	"github.com/berth-scheduler/berth/pkg/internal/command/plan"
	"github.com/berth-scheduler/berth/pkg/internal/command/render"
	"github.com/berth-scheduler/berth/pkg/internal/configfile"
	"github.com/berth-scheduler/berth/pkg/internal/image/registry"
	"github.com/berth-scheduler/berth/pkg/internal/simulate"
)

// output is the -o flag.
type output string

func (o *output) String() string { return string(*o) }
func (*output) Type() string     { return "format" }

func (o *output) Set(value string) error {
	if value != "json" && value != "yaml" {
		return errors.New("want json or yaml")
	}
	*o = output(value)
	return nil
}

func (o *output) addTo(cmd *cobra.Command) {
	cmd.Flags().VarP(o, "output", "o", "Print json or yaml.")
	_ = cmd.RegisterFlagCompletionFunc("output", cobra.FixedCompletions([]string{"json", "yaml"}, cobra.ShellCompDirectiveNoFileComp))
}

// printable is an answer that also has a JSON form.
type printable interface {
	Print(*render.Printer)
}

// print writes an answer, and the notes on what it lacks to standard error.
func (o *output) print(cmd *cobra.Command, answer printable, notes []string) error {
	defer warn(cmd, notes)
	if *o == "" {
		answer.Print(render.NewPrinter(cmd.OutOrStdout()))
		return nil
	}
	if long, ok := answer.(*plan.Result); ok {
		return long.WriteData(cmd.OutOrStdout(), *o == "yaml")
	}
	return render.Data(cmd.OutOrStdout(), *o == "yaml", answer)
}

func warn(cmd *cobra.Command, notes []string) {
	for _, note := range notes {
		render.NewPrinter(cmd.ErrOrStderr()).Linef(render.Caution, "note: %s", note)
	}
}

func progress(cmd *cobra.Command) func(done, total int) {
	return render.Progress(cmd.ErrOrStderr(), "Looking up images")
}

// silenceLibraries keeps the scheduler's logging, which quotes the cluster's text, off a person's terminal.
func silenceLibraries(*cobra.Command, []string) {
	klog.SetLogger(logr.Discard())
}

// question is what the commands that ask about a cluster have in common: kubectl's flags, and Berth's configuration.
type question struct {
	output
	kube          *kubeFlags
	configFile    string
	allNamespaces bool
}

func newQuestion(cmd *cobra.Command) *question {
	q := newUnprintedQuestion(cmd)
	q.addTo(cmd)
	return q
}

// newUnprintedQuestion leaves out -o.
func newUnprintedQuestion(cmd *cobra.Command) *question {
	q := &question{kube: newKubeFlags(0)}
	cmd.GroupID, cmd.PreRun = groupQuestions, silenceLibraries
	q.kube.addTo(cmd)
	cmd.Flags().StringVar(&q.configFile, "config", "", "A scheduler configuration to use in place of the installed Berth's.")
	cmd.Flags().BoolVarP(&q.allNamespaces, "all-namespaces", "A", false, "Look in every namespace.")
	_ = cmd.RegisterFlagCompletionFunc("context", func(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
		config, _ := q.kube.ToRawKubeConfigLoader().RawConfig()
		return slices.Sorted(maps.Keys(config.Contexts)), cobra.ShellCompDirectiveNoFileComp
	})
	_ = cmd.RegisterFlagCompletionFunc("namespace", func(cmd *cobra.Command, _ []string, _ string) ([]string, cobra.ShellCompDirective) {
		return q.complete(cmd.Context(), "namespaces", ""), cobra.ShellCompDirectiveNoFileComp
	})
	return q
}

// complete returns the names of a resource's objects, or none if they cannot be had.
func (q *question) complete(ctx context.Context, resource, prefix string) []string {
	silenceLibraries(nil, nil)
	reader, err := q.connect()
	if err != nil {
		return nil
	}
	names := reader.Names(ctx, resource, q.namespace())
	for i := range names {
		names[i] = prefix + render.Clean(names[i])
	}
	return names
}

// namespace is the one of -n or of the context.
func (q *question) namespace() string {
	if name, _, err := q.kube.ToRawKubeConfigLoader().Namespace(); err == nil {
		return name
	}
	if *q.kube.Namespace != "" {
		return *q.kube.Namespace
	}
	return metav1.NamespaceDefault
}

// scope is namespace, or empty with -A.
func (q *question) scope() string {
	if q.allNamespaces {
		return metav1.NamespaceAll
	}
	return q.namespace()
}

// hasCluster reports whether anything says where a cluster is. Without that kubectl's flags would try localhost:8080.
func (q *question) hasCluster() bool {
	raw, err := q.kube.ToRawKubeConfigLoader().RawConfig()
	if err != nil || len(raw.Clusters) > 0 || *q.kube.APIServer != "" {
		return true
	}
	config, err := q.kube.ToRESTConfig()
	return err == nil && config.Host != clientcmd.ClusterDefaults.Server
}

func (q *question) connect() (*live.Reader, error) {
	if !q.hasCluster() {
		return nil, errors.New("no cluster is configured: set KUBECONFIG or give --kubeconfig (plan and savings can do without one, given --nodes)")
	}
	config, err := q.kube.restConfig()
	if err != nil {
		return nil, err
	}
	return live.NewReader(config)
}

// copied is a copy of the live cluster.
type copied struct {
	*live.Reader
	cluster  *simulate.Cluster
	config   *configfile.Config
	registry registry.Options
}

func (q *question) copyCluster(ctx context.Context, scope live.Scope) (*copied, error) {
	reader, err := q.connect()
	if err != nil {
		return nil, err
	}
	if scope.Room {
		if err := reader.FollowGates(ctx); err != nil {
			return nil, err
		}
	}
	c, err := q.configure(ctx, reader)
	if err == nil {
		c.cluster, err = reader.Read(ctx, scope)
	}
	return c, err
}

// configure returns a copy that has its configuration, and no objects yet.
func (q *question) configure(ctx context.Context, reader *live.Reader) (c *copied, err error) {
	c = &copied{Reader: reader, registry: registry.Options{Secrets: reader.Secret, Keychain: authn.DefaultKeychain}}
	if q.configFile != "" {
		c.config, err = configfile.Load(q.configFile)
	} else {
		c.config, err = reader.Config(ctx)
	}
	return c, err
}

func (q *question) simulate(ctx context.Context, scope live.Scope) (*copied, *simulate.Simulator, error) {
	c, err := q.copyCluster(ctx, scope)
	if err != nil {
		return nil, nil, err
	}
	sim, err := simulate.Open(ctx, c.cluster, c.config, c.registry)
	if err != nil {
		return nil, nil, err
	}
	sim.BerthNamespace = c.OwnNamespace(ctx)
	return c, sim, nil
}
