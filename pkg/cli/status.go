package cli

import (
	"github.com/spf13/cobra"
	v1 "k8s.io/api/core/v1"

	"github.com/berth-scheduler/berth/pkg/apis/v1alpha1"
	"github.com/berth-scheduler/berth/pkg/internal/command/live"
	"github.com/berth-scheduler/berth/pkg/internal/command/render"
	"github.com/berth-scheduler/berth/pkg/internal/image"
)

// statusResult's JSON form is a public interface.
type statusResult struct {
	Splits []render.Split `json:"splits"`
	Notes  []string       `json:"notes,omitempty"`
}

func (r statusResult) Print(p *render.Printer) {
	if len(r.Splits) == 0 {
		p.Linef(render.Plain, "No split workloads found.")
	}
	for i, split := range r.Splits {
		if i > 0 {
			p.Blank()
		}
		p.Split(split)
	}
}

func newStatusCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Draw each split, actual against target",
		Long: `Draw each split, actual against target, whether a policy or an annotation asks for it.
In a bar █ is a pod within the target, ░ one that is lacking and ▓ one too many.`,
		Example: `  berth status -A
  berth status -n shop -o json`,
		Args: cobra.NoArgs,
	}
	q := newQuestion(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		ctx := cmd.Context()
		c, sim, err := q.simulate(ctx, live.Scope{Namespace: q.scope()})
		if err != nil {
			return err
		}
		result := statusResult{Splits: []render.Split{}}
		ours := func(pod *v1.Pod) bool { return c.config.Serves(pod.Spec.SchedulerName) }
		for _, tally := range sim.Tallies(ctx, ours, func(pod *v1.Pod) image.Images { return sim.Checks(pod).Check(ctx, pod) }) {
			result.Splits = append(result.Splits, withReason(render.SplitOf(tally), c.cluster.Policies))
		}
		result.Notes = c.Notes()
		_, invalid := sim.Resolver.AllMembers(ours)
		for _, workload := range invalid {
			result.Notes = append(result.Notes, workload.String())
		}
		return q.print(cmd, result, result.Notes)
	}
	return cmd
}

// withReason adds why a split is off target, if the scheduler has said so in its policy's status.
func withReason(split render.Split, policies []v1alpha1.SchedulePolicy) render.Split {
	for i := range policies {
		if split.Balanced || policies[i].Name != split.Policy {
			continue
		}
		for _, group := range policies[i].Status.Groups {
			if group.Namespace == split.Namespace && group.Name == split.Name && group.Reason != v1alpha1.ReasonOnTarget {
				split.Reason = group.Reason
			}
		}
	}
	return split
}
