package sandbox

import (
	"context"
	"fmt"
	"io"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-scheduler/berth/pkg/apis"
	"github.com/berth-scheduler/berth/test/testbed"
	"github.com/berth-scheduler/berth/test/testbed/walkthrough"
)

const demoIntro = `
Nodes: w1 (amd64, zone-a), w2 (arm64, zone-b), w3 (arm, zone-b, has the spin shim), and a tainted control-plane.
Each example runs once under each scheduler. "w1:3" is three pods running on w1. Pods take a moment to start.
`

// demo plays every step under both schedulers, and prints what it reads back.
func demo(ctx context.Context, c *testbed.Cluster, _ testbed.Options, out io.Writer) error {
	stock := &walkthrough.Run{Cluster: c, Scheduler: v1.DefaultSchedulerName}
	berth := &walkthrough.Run{Cluster: c, Scheduler: apis.SchedulerName}
	text, chapter := demoIntro, ""
	row := func(name, left, right string) { text += fmt.Sprintf("%-17s %-48s %s\n", name, left, right) }
	var failing [2]int
	for _, step := range walkthrough.Steps {
		if err := walkthrough.Prepare(ctx, step, stock, berth); err != nil {
			return fmt.Errorf("preparing %s: %w", step.File, err)
		}
		var outcomes [2][]walkthrough.Outcome
		for i, run := range []*walkthrough.Run{stock, berth} {
			var err error
			if outcomes[i], err = run.Play(ctx, step); err != nil {
				return fmt.Errorf("%s under %s: %w", step.File, run.Scheduler, err)
			}
			for _, outcome := range outcomes[i] {
				for _, pods := range outcome.Failing {
					failing[i] += pods
				}
			}
		}
		if step.Chapter != chapter {
			chapter, text = step.Chapter, text+"\n"
			row(chapter, "STOCK SCHEDULER", "BERTH")
		}
		text += fmt.Sprintf("  %s (%s)\n", step.Title, step.File)
		for i, outcome := range outcomes[0] {
			row("    "+outcome.Workload, outcome.String(), outcomes[1][i].String())
		}
		if step.Continues {
			row("", fmt.Sprint("fewest available: ", stock.Extremes.FewestAvailable), fmt.Sprint("fewest available: ", berth.Extremes.FewestAvailable))
		}
		if _, err := io.WriteString(out, text); err != nil {
			return err
		}
		text = ""
	}
	_, err := fmt.Fprintf(out, "\nPods left failing on their node: %d under the stock scheduler, %d under Berth.\n", failing[0], failing[1])
	return err
}
