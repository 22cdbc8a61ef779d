package main

import "context"

// task is a row of the report.
type task struct {
	id, name string
	// stage prepares a race, and returns the part that is measured.
	stage     stage
	berthOnly bool
}

type stage func(context.Context, *race) (play, error)

// play returns how many pods the workloads asked for, once all of those are bound.
type play func(context.Context) (int, error)

const recoveryID = "recovery"

var tasks = []task{
	{id: "main/large", name: "one large workload", stage: burst(large)},
	{id: "main/threes", name: "workloads of three, each another size", stage: burst(threes)},
	{id: "main/ones", name: "workloads of one, each another size", stage: burst(ones)},
	{id: "main/images", name: "the same, each with a new image", stage: burst(strangers)},
	{id: "main/joining", name: "workloads of 20, and a node joins for every 20 pods", stage: whileNodesJoin(burst(twenties))},
	{id: "main/claims", name: "each with a bound claim in one zone", stage: burst(claiming)},
	{id: "main/homes", name: "split, with homes, of other sizes, while nodes join", stage: whileNodesJoin(burst(cheap))},
	{id: "main/mixed", name: "mixed, with nodes leaving, rollouts and moves", stage: mixed},
	{id: "more/amd64", name: "amd64-only image", stage: burst(amd64Only)},
	{id: "more/private", name: "private image", stage: burst(private)},
	{id: "more/equal", name: "equal split over zones, with no homes", stage: burst(equal)},
	{id: "more/spread", name: "own hard zone spread", stage: burst(ownSpread)},
	{id: "more/soft", name: "own soft anti-affinity", stage: burst(softlyApart)},
	{id: "more/hard", name: "own hard anti-affinity", stage: burst(strictlyApart)},
	// These two come last, since they raise the process's peak memory.
	{id: "more/hanging", name: "one large workload, beside 1,000 hanging images", stage: besideHanging(1000, burst(large)), berthOnly: true},
	{id: recoveryID, name: "a third of the nodes is lost", stage: loseAThird},
}

// warmUp has a new process fill its caches and open its connections.
var warmUp = task{id: "warm-up", stage: func(ctx context.Context, r *race) (play, error) {
	return r.stageBurst(ctx, append(r.draw(twenties, 20), r.draw(cheap, 20)...))
}}

func taskIDs() []string {
	ids := make([]string, len(tasks))
	for i, t := range tasks {
		ids[i] = t.id
	}
	return ids
}
