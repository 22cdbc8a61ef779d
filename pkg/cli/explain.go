package cli

import (
	"strings"

	"github.com/spf13/cobra"
	v1 "k8s.io/api/core/v1"

	"github.com/berth-scheduler/berth/pkg/internal/command/explain"
	"github.com/berth-scheduler/berth/pkg/internal/command/live"
	"github.com/berth-scheduler/berth/pkg/internal/kube/workload"
)

func newExplainCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "explain POD | KIND/NAME",
		Short: "Say why a pod is where it is, or is Pending",
		Long: `Say why a pod of any scheduler is where it is, or is Pending. For each kind of node it lists every
obstacle, and it ends with what to change for the nodes that come closest. Of a workload's
pods it takes a Pending one if there is any.

On a Karmada control plane it takes a workload, and says which rule selects it, what each member
has and should have, and why a member is passed over.`,
		Example: `  berth explain web-5d9c7b-x2x4q
  berth explain deployment/web -n shop -o yaml`,
		Args: cobra.RangeArgs(1, 2),
	}
	q := newQuestion(cmd)
	cmd.ValidArgsFunction = func(cmd *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
		if text, _, slash := strings.Cut(typed, "/"); slash {
			kind, _ := explain.ParseKind(text)
			return q.complete(cmd.Context(), strings.ToLower(kind)+"s", text+"/"), cobra.ShellCompDirectiveNoFileComp
		}
		kinds := []string{"deployment/", "statefulset/", "daemonset/", "replicaset/", "job/", "cronjob/"}
		return append(q.complete(cmd.Context(), "pods", ""), kinds...), cobra.ShellCompDirectiveNoFileComp | cobra.ShellCompDirectiveNoSpace
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		ctx := cmd.Context()
		target := explain.Target{Kind: workload.Pod, Namespace: q.scope(), Name: args[0]}
		if kind, name, ok := strings.Cut(strings.Join(args, "/"), "/"); ok {
			var err error
			if target.Kind, err = explain.ParseKind(kind); err != nil {
				return err
			}
			target.Name = name
		}
		if reader := q.hub(ctx); reader != nil {
			return q.explainOnHub(cmd, reader, target)
		}
		c, sim, err := q.simulate(ctx, live.Scope{Namespace: q.scope(), Room: true})
		if err != nil {
			return err
		}
		target.NamedItsNode = func(pod *v1.Pod) bool { return c.NamedItsNode(ctx, pod) }
		result, err := explain.New(sim, c.cluster).Run(ctx, target, progress(cmd))
		if err != nil {
			warn(cmd, c.Notes())
			return err
		}
		result.Notes = c.Notes()
		return q.print(cmd, result, result.Notes)
	}
	return cmd
}

func (q *question) explainOnHub(cmd *cobra.Command, reader *live.Reader, target explain.Target) error {
	c, hub, err := q.copyHub(cmd.Context(), reader, target.Namespace)
	if err != nil {
		return err
	}
	result, err := explain.OnHub(cmd.Context(), explain.HubInput{Hub: hub, Target: target, Config: c.config, Registry: c.registry, Progress: progress(cmd)})
	if err != nil {
		warn(cmd, c.Notes())
		return err
	}
	result.Notes = c.Notes()
	return q.print(cmd, result, result.Notes)
}
