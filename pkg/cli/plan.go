package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/spf13/cobra"
	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/berth-scheduler/berth/pkg/apis/v1alpha1"
	"github.com/berth-scheduler/berth/pkg/internal/command/live"
	"github.com/berth-scheduler/berth/pkg/internal/command/manifest"
	"github.com/berth-scheduler/berth/pkg/internal/command/plan"
	"github.com/berth-scheduler/berth/pkg/internal/command/price"
	"github.com/berth-scheduler/berth/pkg/internal/configfile"
	"github.com/berth-scheduler/berth/pkg/internal/image/registry"
	"github.com/berth-scheduler/berth/pkg/internal/simulate"
)

func newPlanCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "plan -f FILE... [--nodes FILE]",
		Short: "Show where the pods of manifests would land",
		Long: `Show where the pods of manifests would land, by running the scheduler's own profile over a copy
of the cluster, in which a workload replaces its running namesake. With --nodes it needs no cluster.

Given a policy, it also shows how many running pods the policy would move. With --prices it shows
what the manifests would change of the cost. It changes nothing.

On a Karmada control plane it divides each workload among the members as berth hub would, and
shows the pods by cluster.

Exit status: 0 if every pod fits, 1 if not, 2 for bad input.`,
		Example: `  # Against the live cluster
  helm template shop ./chart | berth plan -f -

  # In a CI job, against a saved list of nodes
  kubectl get nodes -o yaml > nodes.yaml
  berth plan -f deploy/ --nodes nodes.yaml`,
	}
	q, files, prices := newQuestion(cmd), newFileFlags(cmd), newPricesFlag(cmd)
	run := func(more []string) error {
		if len(files.manifests) == 0 {
			return errors.New("give manifests with -f FILE, -f FOLDER or -f -")
		}
		list, err := prices.read()
		if err != nil {
			return err
		}
		result, err := q.planFiles(cmd, files, more, list)
		if err != nil {
			return err
		}
		if err := q.print(cmd, result, result.Notes); err != nil || result.Fits() {
			return err
		}
		return errNo
	}
	cmd.RunE = func(_ *cobra.Command, more []string) error { return withinMemory(func() error { return run(more) }) }
	return cmd
}

// fileFlags are -f and --nodes.
type fileFlags struct{ manifests, nodes []string }

func newFileFlags(cmd *cobra.Command) *fileFlags {
	f := &fileFlags{}
	cmd.Flags().StringArrayVarP(&f.manifests, "filename", "f", nil, "A file or folder of manifests, or - for standard input. May be repeated.")
	cmd.Flags().StringArrayVar(&f.nodes, "nodes", nil, "A file or folder with the cluster's Nodes, and any pods already on them, in place of a live cluster.")
	return f
}

// planFiles reads the manifests and plans them. It takes more, since "-f *.yaml" leaves all but the first file as arguments.
func (q *question) planFiles(cmd *cobra.Command, files *fileFlags, more []string, prices *price.List) (*plan.Result, error) {
	reader := &manifest.Reader{Stdin: cmd.InOrStdin(), Namespace: q.namespace()}
	manifests, err := reader.Read(slices.Concat(files.manifests, more)...)
	if err != nil {
		return nil, err
	}
	if len(files.manifests) > 0 && reader.Documents == 0 {
		return nil, errors.New("the input holds no objects")
	}
	result, err := q.plan(cmd.Context(), plan.Input{Manifests: manifests, PassedOver: reader.PassedOver, Prices: prices, Progress: progress(cmd)}, reader, files.nodes)
	if err == nil {
		result.Notes = slices.Concat(reader.Notes, result.Notes)
	}
	return result, err
}

// plan answers on a hub, on one cluster or on the nodes of files. Its notes begin with what could not be read.
func (q *question) plan(ctx context.Context, in plan.Input, reader *manifest.Reader, nodeFiles []string) (*plan.Result, error) {
	if len(nodeFiles) == 0 {
		if hub := q.hub(ctx); hub != nil {
			return q.planOnHub(ctx, in, hub)
		}
	}
	source, err := q.clusterFor(ctx, &in, reader, nodeFiles)
	if err != nil {
		return nil, err
	}
	result, err := plan.Run(ctx, in)
	if err != nil || source == nil {
		return result, err
	}
	result.Notes = append(source.Notes(), result.Notes...)
	if result.MovesPods() && source.PausedSince(ctx) != "" {
		result.Notes = append(result.Notes, "moves are paused, so no pod would move before berth resume")
	}
	return result, nil
}

func (q *question) planOnHub(ctx context.Context, in plan.Input, reader *live.Reader) (*plan.Result, error) {
	if in.Prices != nil {
		return nil, errors.New("--prices is for one cluster, and this is a Karmada control plane: plan against a member")
	}
	defer liftMemoryLimit()() // Members are read in the course of the plan.
	namespaces := sets.New[string]()
	for _, m := range in.Manifests {
		namespaces.Insert(m.GetNamespace())
	}
	own := sets.List(namespaces.Delete(""))
	scope := own
	if slices.ContainsFunc(in.Manifests, func(m manifest.Object) bool { _, is := m.Object.(*v1alpha1.SchedulePolicy); return is }) {
		scope = []string{metav1.NamespaceAll}
	}
	var notes []string
	c, hub, err := q.copyHub(ctx, reader, scope...)
	if apierrors.IsForbidden(err) && !slices.Equal(scope, own) {
		own = sets.List(namespaces.Insert(q.namespace()))
		notes = append(notes, "no permission to list every namespace's bindings, so the preview is of "+strings.Join(own, ", ")+" alone")
		c, hub, err = q.copyHub(ctx, reader, own...)
	}
	if err != nil {
		return nil, err
	}
	in.Config, in.Registry = c.config, c.registry
	result, err := plan.OnHub(ctx, hub, in)
	if err == nil {
		result.Notes = slices.Concat(notes, c.Notes(), result.Notes)
	}
	return result, err
}

// clusterFor fills in the cluster to plan on. It returns the reader of a live one, and nil for one from files.
func (q *question) clusterFor(ctx context.Context, in *plan.Input, reader *manifest.Reader, nodeFiles []string) (*live.Reader, error) {
	isNode := func(m manifest.Object) bool { _, ok := m.Object.(*v1.Node); return ok }
	if len(nodeFiles) == 0 && (q.hasCluster() || !slices.ContainsFunc(in.Manifests, isNode)) {
		defer liftMemoryLimit()()
		c, err := q.copyCluster(ctx, live.Scope{Namespace: q.namespace(), Room: true})
		if err != nil {
			return nil, err
		}
		if len(c.cluster.Nodes) == 0 && !slices.ContainsFunc(in.Manifests, isNode) && len(c.Notes()) > 0 {
			return nil, fmt.Errorf("no node could be read, so give --nodes:\n%s", strings.Join(c.Notes(), "\n"))
		}
		in.Cluster, in.Config, in.Registry, in.BerthNamespace = c.cluster, c.config, c.registry, c.OwnNamespace(ctx)
		return c.Reader, nil
	}
	objects, err := reader.Read(nodeFiles...)
	if err != nil {
		return nil, err
	}
	in.PassedOver = reader.PassedOver
	if !slices.ContainsFunc(objects, isNode) && !slices.ContainsFunc(in.Manifests, isNode) {
		return nil, fmt.Errorf("%s: holds no Node", nodeFiles[0])
	}
	in.Cluster, in.Registry = &simulate.Cluster{}, registry.Options{Keychain: authn.DefaultKeychain}
	for _, obj := range objects {
		in.Cluster.Add(obj.Object)
	}
	in.Config, err = configfile.Load(q.configFile)
	return nil, err
}
